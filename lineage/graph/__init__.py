"""The column graph, and the questions that it answers."""

from lineage.graph.core import Edge, Graph, Node, build_graph

__all__ = ["Edge", "Graph", "Node", "build_graph"]
