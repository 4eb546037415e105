"""`lineage graph`: every table, column and edge."""

from pathlib import Path

import click

from lineage.cli.graph_output import print_graph
from lineage.cli.options import format_option, load, model_options
from lineage.cli.output import print_document
from lineage.graph import build_graph


@click.command("graph")
@model_options
@format_option("json", "csv", "dot", "svg", "mermaid", "openlineage")
@click.option(
    "--namespace",
    metavar="NAME",
    default="default",
    show_default=True,
    help="The namespace of jobs and datasets in OpenLineage events.",
)
def command(models: tuple[Path, ...], dialect: str, output_format: str, namespace: str) -> None:
    """Print every table, column and edge.

    \b
    Example:
      lineage graph --format csv > edges.csv
    """
    graph = build_graph(load(models, dialect))
    if output_format == "openlineage":
        from lineage.graph.formats import openlineage

        print_document(openlineage.render(graph, namespace))
    else:
        print_graph(graph, None, output_format)
