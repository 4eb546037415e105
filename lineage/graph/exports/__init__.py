"""The graph, or one walk through it, in forms that other tools read. One module for each."""

from collections.abc import Iterable

from lineage.graph.column_graph import Edge, Graph, Walk


def exported_edges(graph: Graph, walk: Walk | None) -> list[Edge]:
    """The graph's edges, or those of them that the walk follows."""
    return list(graph.edges()) if walk is None else [e for e in walk.edges if not e.links_rows]


def kinds_label(edges: Iterable[Edge]) -> str:
    labels = (
        "from" if edge.links_rows else f"{edge.kind}{' (uncertain)' * edge.uncertain}"
        for edge in edges
    )
    return ", ".join(dict.fromkeys(labels))
