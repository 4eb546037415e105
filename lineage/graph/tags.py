"""Tags, which go wherever their column's value flows or steers."""

from collections.abc import Iterator
from typing import NamedTuple

from lineage.graph.core import Graph, Node
from lineage.graph.deduplication import idle_edges
from lineage.graph.walks import edges_out_of, reachable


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

    def steered(node: Node) -> Iterator[Node]:
        yield from (edge.target for edge in edges_out_of(graph, node) if edge not in idle)
        if node.column is None:
            yield from _looking_into(graph, node.table)

    for origin, names, starts in origins:
        flowing = reachable(starts, fed)
        for node in reachable(starts, steered):
            found.setdefault(node, []).extend(Tag(name, origin, node in flowing) for name in names)
    return found


def _origins(graph: Graph) -> Iterator[tuple[Node, tuple[str, ...], list[Node]]]:
    for table in graph.project.tables.values():
        if table.tags:
            everything = [Node(table.name, name) for name in (None, *table.by_name)]
            yield Node(table.name, None), table.tags, everything
        for column in table.columns:
            if column.tags:
                yield Node(table.name, column.name), column.tags, [Node(table.name, column.name)]


def _looking_into(graph: Graph, table: str) -> Iterator[Node]:
    """What subqueries of this table feed: whether they find a row reveals what chose its rows."""
    for name in graph.project.tables[table].by_name:
        for edge in graph.outputs(Node(table, name)):
            reader = edge.target.table
            if reader != table and table not in graph.row_sources[reader]:
                yield edge.target
