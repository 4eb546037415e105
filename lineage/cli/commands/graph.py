"""`lineage graph`: every table, column and edge."""

from importlib import import_module
from pathlib import Path

import click

from lineage.cli.options import format_option, load, model_options
from lineage.graph import build_graph


@click.command("graph")
@model_options
@format_option("json", "csv", "dot", "svg", "mermaid", "openlineage")
def command(models: tuple[Path, ...], dialect: str, output_format: str) -> None:
    """Print the whole graph.

    \b
    Example:
      lineage graph -m models/climate --format csv > edges.csv
    """
    graph = build_graph(load(models, dialect))
    click.echo(import_module(f"lineage.graph.formats.{output_format}").render(graph), nl=False)
