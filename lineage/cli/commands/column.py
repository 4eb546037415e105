"""`lineage column`: what one column comes from, or what depends on it."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from lineage.cli.commands.graph import print_graph
from lineage.cli.options import allow_gaps_option, format_option, loaded_with_gaps, model_options
from lineage.cli.output import LAYER_COLOURS, line_width, print_styled, styled
from lineage.graph import (
    Edge,
    Graph,
    Node,
    Tag,
    Walk,
    build_graph,
    descriptions,
    downstream,
    expressions,
    find_column,
    flowing_tags,
    upstream,
)
from lineage.graph.column_graph import edges_into, edges_out_of, parallel_edges
from lineage.graph.exports import kinds_label
from lineage.graph.shown_sql import rule_text
from lineage.model import Gap, TableKind


@click.command("column")
@click.argument("name")
@model_options
@click.option("--downstream", "forward", is_flag=True, help="Show what depends on the column.")
@click.option("--depth", type=click.IntRange(min=0), metavar="N", help="Stop after N hops.")
@format_option("tree", "json", "csv", "dot", "svg", "mermaid")
@allow_gaps_option
def command(
    name: str,
    models: tuple[Path, ...],
    dialect: str,
    forward: bool,
    depth: int | None,
    output_format: str,
    allow_gaps: bool,
) -> None:
    """Show how a column is computed, step by step.

    NAME is COLUMN, TABLE.COLUMN or SCHEMA.TABLE.COLUMN, in any letter case.

    \b
    Example:
      lineage column customers.total
    """
    with loaded_with_gaps(models, dialect, allow_gaps) as project:
        table, column = find_column(project, name)
        graph = build_graph(project)
        walk = (downstream if forward else upstream)(graph, Node(table.name, column.name), depth)
        if output_format == "tree":
            print_styled(ColumnTree(graph, walk, line_width()).lines())
        else:
            print_graph(graph, walk, output_format)


_DEEPEST = 12
"""Past this many levels a branch starts again at the margin, below."""
_NARROWEST_TEXT = 30


class _Branch(NamedTuple):
    node: Node
    edges: list[Edge]
    guides: str
    """What stands to the left of its siblings."""
    is_last: bool
    distance: int

    @property
    def flows(self) -> bool:
        return any(edge.kind.flows for edge in self.edges)


class ColumnTree:
    def __init__(self, graph: Graph, walk: Walk, width: int | None) -> None:
        self._graph, self._walk, self._width = graph, walk, width
        self._children: dict[Node, list[tuple[Node, list[Edge]]]] = {}
        for (source, target), edges in parallel_edges(walk.edges).items():
            near, far = (source, target) if walk.downstream else (target, source)
            self._children.setdefault(near, []).append((far, edges))
        self._opened: set[Node] = set()
        self._roots = {walk.start: None}

    def lines(self) -> Iterator[str]:
        roots = [self._walk.start]
        for root in roots:
            self._opened.add(root)
            if root == self._walk.start:
                yield self._title(root)
                yield from self._about(root)
            else:
                yield from ("", f"{self._title(root)}  {styled('continued', dim=True)}")
            yield from self._formulas(root, "")
            stack = self._branches(root, "")
            while stack:
                yield from self._branch(stack.pop(), stack, roots)
        yield from self._footer()

    def _branches(self, node: Node, guides: str) -> list[_Branch]:
        """Values before steering, and reversed, as a stack wants them."""
        distance = self._walk.nodes[node] + 1
        found = [_Branch(*child, guides, False, distance) for child in self._children.get(node, ())]
        found.sort(key=lambda branch: (not branch.flows, branch.node.column is None))
        return [branch._replace(is_last=not i) for i, branch in enumerate(reversed(found))]

    def _branch(self, branch: _Branch, stack: list[_Branch], roots: list[Node]) -> Iterator[str]:
        node = branch.node
        stem = ("└" if branch.is_last else "├") + ("── " if branch.flows else "╌╌ ")
        colour = "green" if branch.flows else "magenta"
        if any(edge.uncertain for edge in branch.edges):
            colour = "red"
        head = styled(branch.guides, dim=True) + styled(
            stem, None if branch.flows else colour, dim=branch.flows
        )
        head += f"{self._title(node)}  {styled(kinds_label(branch.edges), colour)}"
        guides = branch.guides + ("    " if branch.is_last else "│   ")
        has_more = node in self._children
        if node in self._opened or branch.distance > self._walk.nodes[node]:
            where = "↑ see above" if node in self._opened else "↓ see below"
            yield f"{head}  {styled(where, dim=True)}" if has_more else head
        elif has_more and len(guides) >= 4 * _DEEPEST:
            if node not in self._roots:
                self._roots[node] = None
                roots.append(node)
            yield f"{head}  {styled('↓ see below', dim=True)}"
        else:
            self._opened.add(node)
            cut = not has_more and self._goes_on(node)
            yield f"{head}  {styled('… goes on', dim=True)}" if cut else head
            yield from self._formulas(node, guides)
            stack += self._branches(node, guides)

    def _goes_on(self, node: Node) -> bool:
        return bool((edges_out_of if self._walk.downstream else edges_into)(self._graph, node))

    def _title(self, node: Node) -> str:
        table, layer = self._graph.project.tables[node.table], self._graph.layers[node.table]
        colour = LAYER_COLOURS[layer]
        facts = ["external" if table.kind is TableKind.EXTERNAL else layer.value]
        if node.column is None:
            name = styled("rows of ", bold=True) + styled(node.table, colour)
        else:
            name = styled(f"{node.table}.", colour) + styled(node.column, colour, bold=True)
            if data_type := table.by_name[node.column].type:
                facts.insert(0, str(data_type))
        return f"{name}  {styled(' · '.join(facts), dim=True)}"

    def _about(self, node: Node) -> Iterator[str]:
        notes = []
        if described := descriptions(self._graph).get(node):
            origin = f" (from {described.origin})" if described.origin != node else ""
            notes.append(" ".join(described.text.split()) + origin)
        notes += _tag_notes(node, flowing_tags(self._graph).get(node, []))
        notes.append(
            str(self._graph.project.tables[node.table].by_name[node.column or ""].location)
        )
        for note in notes:
            yield from self._wrapped(node, "", note, None)

    def _formulas(self, node: Node, guides: str) -> Iterator[str]:
        table = self._graph.project.tables[node.table]
        if node.column is None:
            texts = [rule_text(rule, table) for rule in table.row_rules]
        else:
            ways = expressions(table, table.by_name[node.column])
            texts = []
            for way in ways:
                if way.sql == node.column and len(ways) == 1 and not way.steps:
                    continue  # its edge says all there is to say
                sources = f"  -- from {', '.join(way.tables)}" if way.tables and ways[1:] else ""
                texts.append(f"= {way.sql}{sources}")
                texts += (f"  where {name} = {sql}" for name, sql in way.steps)
        for text in dict.fromkeys(texts):
            yield from self._wrapped(node, guides, text, "cyan")
        for gap in self._gaps(node):
            label = "may be read by a gap at" if self._walk.downstream else "gap at"
            yield from self._wrapped(node, guides, f"{label} {gap}", "red")

    def _gaps(self, node: Node) -> tuple[Gap, ...]:
        """Where the walk may go on unseen."""
        if self._walk.downstream:
            return self._graph.project.gaps_reading(node.table)
        return self._graph.project.gaps_deciding(*node)

    def _wrapped(self, node: Node, guides: str, text: str, colour: str | None) -> Iterator[str]:
        margin = guides + ("│ " if node in self._children else "  ")
        lines = [text]
        if self._width:
            room = max(self._width - len(margin), _NARROWEST_TEXT)
            hang = "  " if colour else ""
            lines = textwrap.wrap(text, room, subsequent_indent=hang, break_on_hyphens=False)
        return (styled(margin, dim=True) + styled(line, colour) for line in lines)

    def _footer(self) -> Iterator[str]:
        start = self._walk.start
        if not (self._walk.edges or self._goes_on(start) or self._gaps(start)):
            note = "Nothing reads it." if self._walk.downstream else "It reads no other column."
            yield styled(f"  {note}", dim=True)
        if any(not edge.kind.flows for edge in self._walk.edges):
            yield from ("", styled("── the value flows   ╌╌ it only steers", dim=True))
        if any(edge.uncertain for edge in self._walk.edges):
            yield styled(
                "uncertain: the name could also belong to another table, or is in a gap", dim=True
            )


def _tag_notes(node: Node, tags: list[Tag]) -> Iterator[str]:
    for name in dict.fromkeys(tag.name for tag in tags):
        note = f"tag {name}"
        inherited = [tag for tag in tags if tag.name == name and tag.origin != node]
        for how, flows in (("from", True), ("steered by", False)):
            origins = [t.origin for t in inherited if t.flows == flows]
            if origins:
                more = f" and {len(origins) - 1} more" if origins[1:] else ""
                note += f", {how} {origins[0]}{more}"
        yield note
