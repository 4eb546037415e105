"""`lineage graph`: every table, column and edge."""

from pathlib import Path

import click

from lineage.cli.options import format_option, load, model_options
from lineage.cli.results import print_document, print_graph
from lineage.graph import build_graph


@click.command("graph")
@model_options
@format_option("json", "csv", "dot", "svg", "mermaid", "openlineage")
@click.option(
    "--namespace",
    default="default",
    show_default=True,
    help="The namespace of jobs and datasets in OpenLineage events.",
)
def command(models: tuple[Path, ...], dialect: str, output_format: str, namespace: str) -> None:
    """Print the whole graph.

    \b
    Example:
      lineage graph -m models/climate --format csv > edges.csv
    """
    graph = build_graph(load(models, dialect))
    if output_format == "openlineage":
        from lineage.graph.formats import openlineage

        print_document(openlineage.render(graph, namespace))
    else:
        print_graph(graph, None, output_format)
