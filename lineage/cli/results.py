"""Printing the graph, or a walk through it, in a chosen format."""

import os
import shutil
import sys
from collections.abc import Iterable
from importlib import import_module

import click

from lineage.cli.output import printable
from lineage.graph import Graph, Walk


def print_document(text: str) -> None:
    """Exactly as it is for a file or a pipe; a terminal gets no control characters."""
    click.echo(printable(text) if sys.stdout.isatty() else text, nl=False, color=True)


def print_styled(lines: Iterable[str]) -> None:
    """Lines of `styled` text, in colour on a terminal."""
    colour = (
        False if os.environ.get("NO_COLOR") else True if os.environ.get("FORCE_COLOR") else None
    )
    click.echo("\n".join(lines), color=colour)


def styled(
    text: str, colour: str | int | None = None, *, bold: bool = False, dim: bool = False
) -> str:
    """Users' text on one line, unable to drive the terminal."""
    safe = printable(text).replace("\n", "\\n")
    if not safe or not (colour or bold or dim):
        return safe
    return click.style(safe, fg=colour, bold=bold or None, dim=dim or None)


def line_width() -> int | None:
    """None for a file or a pipe, where no line is broken."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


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
