"""`lineage graph`: every table, column and edge."""

from importlib import import_module

import click

from lineage.cli.options import allow_gaps_option, format_option, settings_options, shown_project
from lineage.cli.output import print_document, report
from lineage.graph import Graph, Walk, build_graph
from lineage.readers.settings import Settings


@click.command("graph")
@settings_options(select=True)
@format_option("json", "csv", "dot", "svg", "mermaid", "openlineage")
@click.option(
    "--namespace",
    metavar="NAME",
    default="default",
    show_default=True,
    help="The namespace of jobs and datasets in OpenLineage events.",
)
@click.option(
    "--database",
    metavar="NAME",
    default="",
    help="In OpenLineage names, the database of tables for which the model names none.",
)
@allow_gaps_option
def command(
    settings: Settings,
    output_format: str,
    namespace: str,
    database: str,
    allow_gaps: bool,
) -> None:
    """Print every table, column and edge.

    \b
    Example:
      lineage graph --format csv > edges.csv
    """
    with shown_project(settings, allow_gaps) as project:
        graph = build_graph(project)
        if output_format == "openlineage":
            from lineage.graph.exports import openlineage

            report(openlineage.warnings(graph, namespace, database))
            print_document(openlineage.render(graph, namespace, database))
        else:
            print_graph(graph, None, output_format)


def print_graph(graph: Graph, walk: Walk | None, output_format: str) -> None:
    if output_format in ("dot", "svg"):
        print_document(_drawing(graph, walk, output_format).rstrip("\n") + "\n")
    else:
        print_document(import_module(f"lineage.graph.exports.{output_format}").render(graph, walk))


def _drawing(graph: Graph, walk: Walk | None, output_format: str) -> str:
    from lineage.dictionary.diagrams import column_diagram, table_diagram, to_dot, to_svg

    if walk:
        diagram = column_diagram(graph, walk.edges, walk.start)
    elif output_format == "dot":
        diagram = column_diagram(graph, graph.edges())
    else:  # thousands of columns make no picture
        diagram = table_diagram(graph)
    return to_dot(diagram) if output_format == "dot" else to_svg(diagram)
