"""`lineage column`: what one column comes from, or what depends on it."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click

from lineage.cli.commands.graph import print_graph
from lineage.cli.indexed_model import indexed_graph
from lineage.cli.options import allow_gaps_option, end_with_counts, format_option, settings_options
from lineage.cli.output import LAYER_COLOURS, line_width, print_styled, report_text, styled
from lineage.graph import Edge, Node, Tag, Walk, downstream, upstream
from lineage.graph.column_formulas import in_order
from lineage.graph.column_graph import edges_into, edges_out_of, parallel_edges
from lineage.graph.exports import kinds_label
from lineage.graph.find_by_name import column_named
from lineage.graph.reached_consumers import reached_consumers
from lineage.graph.table_facts import FactGraph
from lineage.graph.value_paths import ValuePaths, value_reads
from lineage.graph_search import reachable
from lineage.model import Gap, TableKind
from lineage.model.diagnostics import counted, first_names
from lineage.model.edges import Statement
from lineage.readers.settings import Settings


@click.command("column")
@click.argument("name")
@settings_options()
@click.option("--downstream", "forward", is_flag=True, help="Show what depends on the column.")
@click.option("--depth", type=click.IntRange(min=0), metavar="N", help="Stop after N hops.")
@click.option(
    "--all",
    "is_whole",
    is_flag=True,
    help="In the tree, also show each copy, and the filters, keys and tests that only steer.",
)
@format_option("tree", "json", "csv", "dot", "svg", "mermaid")
@allow_gaps_option
def command(
    name: str,
    settings: Settings,
    forward: bool,
    depth: int | None,
    is_whole: bool,
    output_format: str,
    allow_gaps: bool,
) -> None:
    """Show how a column is computed, step by step.

    The tree follows the value, and folds runs of plain copies. Other formats hold everything.

    NAME is COLUMN, TABLE.COLUMN or SCHEMA.TABLE.COLUMN, in any letter case.

    \b
    Example:
      lineage column customers.total
    """
    graph, index = indexed_graph(settings)
    for part in index.report:
        report_text(*part)
    listings = graph.contents.listings
    tables = {table: [table, *one.dbt_names] for table, one in listings.items()}
    start = Node(*column_named(tables, {t: one.columns for t, one in listings.items()}, name))
    walk = (downstream if forward else upstream)(graph, start, depth)
    if output_format == "tree":
        print_styled(ColumnTree(graph, walk, depth, is_whole).lines())
    else:
        is_drawn = output_format in ("dot", "svg")  # a diagram opens every table that it is given
        print_graph(
            graph.only({n.table for n in walk.nodes}) if is_drawn else graph, walk, output_format
        )
    end_with_counts(len(graph.project.gaps), index.errors, allow_gaps)


_DEEPEST = 12
"""Past this many levels a branch starts again at the margin, below."""
_NARROWEST_TEXT, _MOST_NAMED = 30, 6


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
    def __init__(self, graph: FactGraph, walk: Walk, depth: int | None, is_whole: bool) -> None:
        self._graph, self._whole, self._width = graph, walk, line_width()
        self._values = _paths_around(graph, walk)
        self._is_whole = is_whole
        self._folds = not (is_whole or walk.downstream) and depth is None
        self._walk = walk = walk if is_whole else self._values.within(walk, depth, self._folds)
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
            if self._folds and (copies := self._values.run(node).copies - 1) > 0:
                head += styled(
                    f"  and {copies:,} more {'copies' if copies > 1 else 'copy'}", dim=True
                )
            yield f"{head}  {styled('… goes on', dim=True)}" if cut else head
            yield from self._formulas(node, guides)
            stack += self._branches(node, guides)

    def _goes_on(self, node: Node) -> bool:
        if not self._is_whole:
            values = self._values
            return bool((values.outputs if self._walk.downstream else values.inputs).get(node))
        return bool(self._edges(node))

    def _edges(self, node: Node) -> Sequence[Edge]:
        return (edges_out_of if self._walk.downstream else edges_into)(self._graph, node)

    def _title(self, node: Node) -> str:
        table, layer = self._graph.facts[node.table], self._graph.layers[node.table]
        colour = LAYER_COLOURS[layer]
        facts = ["external" if table.kind is TableKind.EXTERNAL else layer.value]
        if node.column is None:
            name = styled("rows of ", bold=True) + styled(node.table, colour)
        else:
            name = styled(f"{node.table}.", colour) + styled(node.column, colour, bold=True)
            if data_type := table.by_name[node.column].type:
                facts.insert(0, data_type)
        return f"{name}  {styled(' · '.join(facts), dim=True)}"

    def _about(self, node: Node) -> Iterator[str]:
        notes, column = [], self._graph.facts[node.table].by_name[node.column or ""]
        if column.description:
            text, origin = column.description
            notes.append(" ".join(text.split()) + (f" (from {origin})" if origin != node else ""))
        notes += (*_tag_notes(node, column.tags), str(column.location))
        sources = self._values.sources(node)
        raw = [one for one in sources.last(node, sources.count(node)) if one != node]
        if not (self._walk.downstream or set(raw) <= set(self._values.inputs[node])):
            how = "from" if self._values.flows_from_raw(node) else "chosen by testing"
            names = [f"rows of {one}" if one.column is None else str(one) for one in raw]
            listed = first_names(names, _MOST_NAMED)
            notes.append(f"{how} {counted(len(raw), 'raw column')}: {listed}")
        for note in notes:
            yield from self._wrapped(node, "", note, None)

    def _formulas(self, node: Node, guides: str) -> Iterator[str]:
        table = self._graph.facts[node.table]
        if node.column is None:
            rules = table.rules if self._is_whole else ()
            texts = [*dict.fromkeys(r.text + _place(r.statement) for r in rules)]
        else:
            column = table.by_name[node.column]
            ways = in_order(table.name, column.ways, table.rules) + column.notes
            texts = []
            for way in ways:
                is_bare = way.sql.rpartition(".")[2] == node.column and node in self._values.copies
                if is_bare and len(ways) == 1 and not (way.parts or way.statement):
                    continue  # its edge says all there is to say
                sources = f"  -- from {', '.join(way.tables)}" if way.tables and ways[1:] else ""
                texts.append(f"{'= ' * way.is_value}{way.sql}{_place(way.statement) or sources}")
                texts += (f"  where {name} = {sql}" for name, sql in way.parts)
        for text in texts:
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
        flag = self._graph.facts[start.table].duplicate_flag
        reached = reached_consumers(self._graph.project, self._whole.nodes)
        is_told = reached if self._walk.downstream else start.column == flag
        if not (self._edges(start) or self._gaps(start) or is_told):
            note = "Nothing reads it." if self._walk.downstream else "It reads no other column."
            yield styled(f"  {note}", dim=True)
        if reached and self._walk.downstream:
            yield from ("", "It reaches:", *(styled(f"  {c.kind} {c.name}") for c in reached))
        if not self._is_whole:
            yield from self._steering()
        if any(not edge.kind.flows for edge in self._walk.edges):
            yield from ("", styled("── the value flows   ╌╌ it only steers", dim=True))
        if any(edge.uncertain for edge in self._walk.edges):
            yield styled(
                "uncertain: the name could also belong to another table, or is in a gap", dim=True
            )

    def _steering(self) -> Iterator[str]:
        """What the tree leaves out, by table."""
        path = self._values.within(self._whole, None, folds=False).nodes
        left_out = [node for node in self._whole.nodes if node not in path]
        tables: dict[str, list[str]] = {}
        for node in left_out:
            tables.setdefault(node.table, []).append(node.column or "(rows)")
        if not tables:
            return
        verb = "It also steers" if self._walk.downstream else "It is also steered by"
        yield from (
            "",
            styled(f"{verb} {counted(len(tables), 'table')}; --all shows how:", dim=True),
        )
        for name, columns in [*tables.items()][:_MOST_NAMED]:
            yield styled(f"  {name}: {first_names(columns, _MOST_NAMED)}", dim=True)
        if len(tables) > _MOST_NAMED:
            yield styled(f"  and {counted(len(tables) - _MOST_NAMED, 'more table')}", dim=True)
        if gaps := {gap for node in left_out for gap in self._gaps(node)}:
            yield styled(f"  with {counted(len(gaps), 'gap')} among them", "red")


def _paths_around(graph: FactGraph, walk: Walk) -> ValuePaths:
    """For the walk, the columns just past its ends, and all that the start's value comes from."""

    def inputs(node: Node) -> list[Node]:
        reads = value_reads(graph.project.tables[node.table].by_name[node.column or ""])
        return [Node(read.table, read.column) for read in reads if read.column is not None]

    past = (edge.target for n in walk.nodes if walk.downstream for edge in edges_out_of(graph, n))
    nodes = (
        n for n in (*walk.nodes, *past, *reachable([walk.start], inputs)) if n.column is not None
    )
    return ValuePaths(graph, {n: graph.facts[n.table].by_name[n.column or ""].role for n in nodes})


def _place(statement: Statement | None) -> str:
    if not statement:
        return ""
    routine = f", in {statement.routine}" if statement.routine else ""
    return f"  -- {statement.verb} {statement.target} at {statement.location}{routine}"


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
