"""`lineage column`: what one column comes from, or what depends on it."""

from pathlib import Path

import click

from lineage.cli.column_tree import ColumnTree
from lineage.cli.graph_output import print_graph
from lineage.cli.options import allow_gaps_option, format_option, loaded_with_gaps, model_options
from lineage.cli.output import line_width, print_styled
from lineage.graph import Node, build_graph, downstream, find_column, upstream


@click.command("column")
@click.argument("name")
@model_options
@click.option("--downstream", "forward", is_flag=True, help="Show what depends on the column.")
@click.option("--depth", type=click.IntRange(min=0), metavar="N", help="Stop after N hops.")
@format_option("tree", "json", "csv", "dot", "svg", "mermaid")
@allow_gaps_option
def command(
    name: str,
    models: tuple[Path, ...],
    dialect: str,
    forward: bool,
    depth: int | None,
    output_format: str,
    allow_gaps: bool,
) -> None:
    """Show how a column is computed, step by step.

    NAME is COLUMN, TABLE.COLUMN or SCHEMA.TABLE.COLUMN, in any letter case.

    \b
    Example:
      lineage column customers.total
    """
    with loaded_with_gaps(models, dialect, allow_gaps) as project:
        table, column = find_column(project, name)
        graph = build_graph(project)
        walk = (downstream if forward else upstream)(graph, Node(table.name, column.name), depth)
        if output_format == "tree":
            print_styled(ColumnTree(graph, walk, line_width()).lines())
        else:
            print_graph(graph, walk, output_format)
