"""What a column comes from, and what depends on it.

A table's rows are a node of their own. A filter, a join key or a group key leads to them, and they
lead to whole-table reads such as COUNT(*) and to the rows of each table that selects from them.
"""

from typing import NamedTuple

from lineage.graph.column_graph import Edge, Graph, Node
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
    edges = [edge for arc in graph.columns.pred[node].values() for edge in arc["edges"]]
    if node.column is None:
        edges += [_row_link(source, node.table) for source in graph.row_sources[node.table]]
    return edges


def edges_out_of(graph: Graph, node: Node) -> list[Edge]:
    edges = [edge for arc in graph.columns.succ[node].values() for edge in arc["edges"]]
    if node.column is None:
        readers = graph.tables.succ[node.table]
        edges += [_row_link(node.table, r) for r in readers if node.table in graph.row_sources[r]]
    return edges


def _row_link(source: str, target: str) -> Edge:
    return Edge(Node(source, None), Node(target, None), EdgeKind.IDENTITY)
