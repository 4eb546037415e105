"""The graph, or one walk through it, in forms that other tools read. One module for each."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from lineage.graph.column_graph import Edge, Graph, Walk
from lineage.graph.reached_consumers import reached_consumers

if TYPE_CHECKING:
    from lineage.model.dbt_nodes import Consumer


def exported_edges(graph: Graph, walk: Walk | None) -> list[Edge]:
    """The graph's edges, or those of them that the walk follows."""
    return list(graph.edges()) if walk is None else [e for e in walk.edges if not e.links_rows]


def exported_consumers(graph: Graph, walk: Walk | None) -> "list[Consumer]":
    """All of them, or those that a walk downstream reaches."""
    if walk is None:
        return [consumer for _, consumer in sorted(graph.project.consumers.items())]
    return reached_consumers(graph.project, walk.nodes) if walk.downstream else []


def kinds_label(edges: Iterable[Edge]) -> str:
    labels = (
        "from" if edge.links_rows else f"{edge.kind}{' (uncertain)' * edge.uncertain}"
        for edge in edges
    )
    return ", ".join(dict.fromkeys(labels))
