"""Printing the graph, or a walk through it, in a chosen format."""

from importlib import import_module

from lineage.cli.output import print_document
from lineage.graph import Graph, Walk


def print_graph(graph: Graph, walk: Walk | None, output_format: str) -> None:
    if output_format in ("dot", "svg"):
        print_document(_drawing(graph, walk, output_format).rstrip("\n") + "\n")
    else:
        print_document(import_module(f"lineage.graph.formats.{output_format}").render(graph, walk))


def _drawing(graph: Graph, walk: Walk | None, output_format: str) -> str:
    from lineage.dictionary.diagrams import column_diagram, table_diagram, to_dot, to_svg

    if walk:
        diagram = column_diagram(graph, walk.edges, walk.start)
    elif output_format == "dot":
        diagram = column_diagram(graph, graph.edges())
    else:  # thousands of columns make no picture
        diagram = table_diagram(graph, fold=True)
    return to_dot(diagram) if output_format == "dot" else to_svg(diagram)
