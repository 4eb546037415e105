"""What a column comes from, and what depends on it.

A table's rows are a node of their own. A filter, a join key or a group key leads to them, and they
lead to whole-table reads such as COUNT(*) and to the rows of each table that selects from them.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lineage.graph.core import Edge, Graph, Node
from lineage.model import EdgeKind


class Walk(NamedTuple):
    start: Node
    downstream: bool
    nodes: dict[Node, int]
    """Each with its fewest hops from the start, nearest first."""
    edges: list[Edge]


def upstream(graph: Graph, start: Node, depth: int | None = None) -> Walk:
    """All that `start` is computed from or steered by, within `depth` hops."""
    return _walk(graph, Walk(start, False, {start: 0}, []), depth)


def downstream(graph: Graph, start: Node, depth: int | None = None) -> Walk:
    """All that `start` feeds or steers, and the tables whose rows it decides."""
    return _walk(graph, Walk(start, True, {start: 0}, []), depth)


def _walk(graph: Graph, walk: Walk, depth: int | None) -> Walk:
    queue = [walk.start]
    for node in queue:
        if walk.nodes[node] == depth:
            break
        for edge in edges_out_of(graph, node) if walk.downstream else edges_into(graph, node):
            walk.edges.append(edge)
            far = edge.target if walk.downstream else edge.source
            if far not in walk.nodes:
                walk.nodes[far] = walk.nodes[node] + 1
                queue.append(far)
    return walk


def edges_into(graph: Graph, node: Node) -> list[Edge]:
    edges = graph.inputs(node)
    if node.column is None:
        edges += [_row_link(source, node.table) for source in graph.row_sources[node.table]]
    return edges


def edges_out_of(graph: Graph, node: Node) -> list[Edge]:
    edges = graph.outputs(node)
    if node.column is None:
        readers = graph.tables.succ[node.table]
        edges += [_row_link(node.table, r) for r in readers if node.table in graph.row_sources[r]]
    return edges


def _row_link(source: str, target: str) -> Edge:
    return Edge(Node(source, None), Node(target, None), EdgeKind.IDENTITY)


class Impact:
    """What may hold other values after a change.

    This is more than lies downstream: when a table's rows change, so do all of its columns, and a
    key decides the rows of a table that drops or journals those that fail its checks.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._checked: dict[Node, list[Node]] = {}
        for key, rows in _key_checks(graph):
            self._checked.setdefault(key, []).append(rows)

    def of(self, changed: Iterable[Node]) -> set[Node]:
        """The changed nodes, and all that they affect."""
        reached = set(changed)
        queue = list(reached)
        for node in queue:
            for affected in self._next(node):
                if affected not in reached:
                    reached.add(affected)
                    queue.append(affected)
        return reached

    def _next(self, node: Node) -> Iterator[Node]:
        yield from (edge.target for edge in edges_out_of(self._graph, node))
        yield from self._checked.get(node, ())
        if node.column is None:
            names = self._graph.project.tables[node.table].by_name
            yield from (Node(node.table, name) for name in names)


def impact(graph: Graph, changed: Iterable[Node]) -> set[Node]:
    """The changed nodes, and all that they affect."""
    return Impact(graph).of(changed)


def _key_checks(graph: Graph) -> Iterator[tuple[Node, Node]]:
    """Each column that a key check reads, with the rows that the check decides."""
    for table in graph.project.tables.values():
        if table.validation.action == "stop":
            continue
        keys = [Node(table.name, name) for name in table.primary_key]
        for foreign in table.foreign_keys:
            keys += [Node(table.name, name) for name in foreign.columns]
            keys += [Node(foreign.table, name) for name in foreign.referenced]
        for decided in filter(None, (table.name, table.validation.journal)):
            if decided in graph.project.tables:
                yield from ((key, Node(decided, None)) for key in keys)
