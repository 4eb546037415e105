"""Tags, which go wherever their column's value flows or steers."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from lineage.graph.change_impact import idle_edges
from lineage.graph.column_graph import Edge, Graph, Node
from lineage.graph.walks import edges_out_of
from lineage.model import Gap, Project
from lineage.reachable import reachable


class Tag(NamedTuple):
    name: str
    origin: Node
    """The column on which it is written; with no column, the whole table."""
    flows: bool
    """False if the origin only steers: its value decides something here, but does not arrive."""


def flowing_tags(graph: Graph) -> dict[Node, list[Tag]]:
    """The tags of each column, and of each table whose rows a tagged column decides.

    A DISTINCT or UNION that can merge no rows decides nothing, so its row edges pass no tag.
    """
    found: dict[Node, list[Tag]] = {}
    origins = list(_origins(graph))
    idle = idle_edges(graph) if origins else set()

    def fed(node: Node) -> Iterator[Node]:
        return (edge.target for edge in edges_out_of(graph, node) if edge.kind.flows)

    for origin, names, starts in origins:
        flowing = reachable(starts, fed)
        for node in reachable(starts, lambda node: _steered(graph, node, idle)):
            found.setdefault(node, []).extend(Tag(name, origin, node in flowing) for name in names)
    return found


def tags_through_gaps(graph: Graph, starts: Iterable[Node]) -> dict[Node, Gap]:
    """Where a tag on these nodes could also get to, each with a gap on the way.

    A table that only gaps name has one node, its rows.
    """
    project, idle = graph.project, idle_edges(graph) if graph.project.gaps else set()
    found: dict[Node, Gap | None] = dict.fromkeys(starts)
    queue, passed = list(found), set[int]()
    for node in queue if project.gaps else ():
        is_known = node.table in project.tables
        steps = [(n, found[node]) for n in (_steered(graph, node, idle) if is_known else ())]
        for gap in project.gaps_reading(node.table):
            if id(gap) not in passed:
                passed.add(id(gap))
                steps += ((target, gap) for target in _decided_by(gap, project))
        for target, through in steps:
            if target not in found:
                found[target] = through
                queue.append(target)
    return {node: gap for node, gap in found.items() if gap}


def _decided_by(gap: Gap, project: Project) -> Iterator[Node]:
    for name in gap.writes:
        columns = project.tables[name].by_name if name in project.tables else ()
        yield from (Node(name, column) for column in (None, *columns) if gap.decides(name, column))


def _steered(graph: Graph, node: Node, idle: Container[Edge]) -> Iterator[Node]:
    yield from (edge.target for edge in edges_out_of(graph, node) if edge not in idle)
    if node.column is None:
        # Whether a subquery of this table finds a row reveals what chose the table's rows.
        for name in graph.project.tables[node.table].by_name:
            for edge in edges_out_of(graph, Node(node.table, name)):
                reader = edge.target.table
                if reader != node.table and node.table not in graph.row_sources[reader]:
                    yield edge.target


def _origins(graph: Graph) -> Iterator[tuple[Node, tuple[str, ...], list[Node]]]:
    for table in graph.project.tables.values():
        if table.tags:
            everything = [Node(table.name, name) for name in (None, *table.by_name)]
            yield Node(table.name, None), table.tags, everything
        for column in table.columns:
            if column.tags:
                yield Node(table.name, column.name), column.tags, [Node(table.name, column.name)]
