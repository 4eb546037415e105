"""Tags, which go wherever their column's value flows or steers."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from lineage.graph.core import Edge, Graph, Node
from lineage.graph.deduplication import duplicate_edges
from lineage.graph.walks import edges_out_of


class Tag(NamedTuple):
    name: str
    origin: Node
    """The column on which it is written; with no column, the whole table."""
    flows: bool
    """False if the origin only steers: its value decides something here, but does not arrive."""


def flowing_tags(graph: Graph) -> dict[Node, list[Tag]]:
    """The tags of each column, and of each table whose rows a tagged column decides.

    Removing duplicates reveals nothing of a value, so the row edges of DISTINCT pass no tag.
    """
    found: dict[Node, list[Tag]] = {}
    origins = list(_origins(graph))
    tables = graph.project.tables.values() if origins else ()
    silent = {edge for table in tables for edge in duplicate_edges(table)}
    for origin, names, starts in origins:
        flowing = _reach(graph, starts, lambda edge: edge.kind.flows)
        for node in _reach(graph, starts, lambda edge: edge not in silent):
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


def _reach(graph: Graph, starts: list[Node], passes: Callable[[Edge], bool]) -> dict[Node, None]:
    reached = dict.fromkeys(starts)
    queue = list(starts)
    for node in queue:
        for edge in edges_out_of(graph, node):
            if passes(edge) and edge.target not in reached:
                reached[edge.target] = None
                queue.append(edge.target)
    return reached
