"""`lineage check`: every diagnostic, description coverage, and a team's own limits."""

from pathlib import Path

import click

from lineage.cli.coverage_text import coverage_lines, unread_lines
from lineage.cli.options import load, model_options
from lineage.cli.output import print_styled, styled
from lineage.graph import build_graph
from lineage.graph.coverage import coverage, coverage_below, undescribed_columns, unread_columns
from lineage.graph.layer_rules import broken_layer_rules, tag_in_layer
from lineage.model import Diagnostics, Layer
from lineage.model.wording import counted


def _tags_and_layers(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, Layer]]:
    pairs = [value.rpartition(":")[::2] for value in values]
    if not all(tag and layer.lower() in list(Layer) for tag, layer in pairs):
        raise click.BadParameter("write a tag, a colon and bronze, silver or gold, as in pii:gold")
    return [(tag, Layer(layer.lower())) for tag, layer in pairs]


@click.command("check")
@model_options
@click.option(
    "--forbid-tag",
    "forbidden",
    multiple=True,
    metavar="TAG:LAYER",
    callback=_tags_and_layers,
    help="Fail if the tag reaches the layer. May be repeated.",
)
@click.option(
    "--min-coverage",
    type=click.FloatRange(0, 100),
    default=0,
    metavar="PERCENT",
    help="Fail if fewer of the columns have a description.",
)
@click.option("--layer-rules", is_flag=True, help="Fail if a layer breaks the medallion rules.")
@click.option("--unread", is_flag=True, help="Print only the Bronze columns that nothing reads.")
@click.option("--undescribed", is_flag=True, help="Print only the columns without a description.")
def command(
    models: tuple[Path, ...],
    dialect: str,
    forbidden: list[tuple[str, Layer]],
    min_coverage: float,
    layer_rules: bool,
    unread: bool,
    undescribed: bool,
) -> None:
    """Report a model's faults, and how much is described.

    \b
    Example:
      lineage check --min-coverage 80 --layer-rules
    """
    if unread and undescribed:
        raise click.UsageError("give --unread or --undescribed, not both")
    graph = build_graph(load(models, dialect))
    covered = coverage(graph)
    if unread or undescribed:
        nodes = unread_columns(graph) if unread else undescribed_columns(graph)
        print_styled(styled(str(node)) for node in nodes)
    else:
        print_styled((*coverage_lines(covered), *unread_lines(unread_columns(graph))))

    failures = Diagnostics()
    failures.add(*coverage_below(covered["all"], min_coverage))
    for tag, layer in forbidden:
        failures.add(*tag_in_layer(graph, tag, layer))
    if layer_rules:
        failures.add(*broken_layer_rules(graph))
    failures.settle(graph.project.texts)
    if not (unread or undescribed):
        warnings = len(graph.project.warnings)
        said = counted(warnings, "warning") if warnings else "no warnings"
        print_styled(("", styled(f"No errors, {said}.", "yellow" if warnings else "green")))
