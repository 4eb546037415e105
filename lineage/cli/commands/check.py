"""`lineage check`: every diagnostic, description coverage, and a team's own limits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import click

from lineage.cli.options import read_model, settings_options
from lineage.cli.output import LAYER_COLOURS, print_styled, report, styled, tell
from lineage.graph import Node, build_graph
from lineage.graph.coverage import (
    Coverage,
    coverage,
    coverage_below,
    undescribed_columns,
    unread_columns,
)
from lineage.graph.tags import broken_layer_rules, tag_in_layer
from lineage.model import Diagnostics, Layer, Location
from lineage.model.diagnostics import counted, first_names
from lineage.readers.settings import Settings
from lineage.readers.short_report import closing_lines


def _tags_and_layers(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, Layer]]:
    pairs = [value.rpartition(":")[::2] for value in values]
    if not all(tag and layer.lower() in list(Layer) for tag, layer in pairs):
        raise click.BadParameter("write a tag, a colon and bronze, silver or gold, as in pii:gold")
    return [(tag, Layer(layer.lower())) for tag, layer in pairs]


@click.command("check")
@settings_options(select=True)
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
@click.option("--passed-over", is_flag=True, help="Print only the files that are no model.")
def command(
    settings: Settings,
    forbidden: list[tuple[str, Layer]],
    min_coverage: float,
    layer_rules: bool,
    unread: bool,
    undescribed: bool,
    passed_over: bool,
) -> None:
    """Report a model's faults, and how much is described.

    \b
    Example:
      lineage check --min-coverage 80 --layer-rules
    """
    if unread + undescribed + passed_over > 1:
        raise click.UsageError("give --unread, --undescribed or --passed-over, not several")
    graph = build_graph(read_model(settings := settings.for_showing()))
    project, part, names = graph.project, graph, None
    if settings.select:
        from lineage.graph.select_tables import links, own_part, selected, with_faults_of, within

        part = own_part(graph, names := selected(graph, settings.select))
        # A fault further up could hide a tag.
        project = with_faults_of(project, within(names, links(graph)[0]) if forbidden else names)
    report(sorted((*project.warnings, *project.errors), key=lambda d: d.location or Location("")))
    for name, kind in project.passed_over.items() if passed_over else ():
        print_styled([styled(f"{name}: {kind}")])
    for line in closing_lines(project, settings):
        tell(line)
    if project.errors or passed_over:
        raise click.exceptions.Exit(bool(project.errors))
    covered = coverage(part)
    nodes = undescribed_columns(part) if undescribed else unread_columns(part)
    if unread or undescribed:
        print_styled(styled(str(node)) for node in nodes)
    else:
        print_styled((*coverage_lines(covered), *unread_lines(nodes)))

    failures = Diagnostics()
    failures.add(*coverage_below(covered["all"], min_coverage))
    for tag, layer in forbidden:
        failures.add(*tag_in_layer(graph, tag, layer, names))
    if layer_rules:
        failures.add(*broken_layer_rules(part))
    failures.settle(graph.project.texts)
    if not (unread or undescribed):
        warnings = len(project.warnings)
        said = counted(warnings, "warning") if warnings else "no warnings"
        print_styled(("", styled(f"No errors, {said}.", "yellow" if warnings else "green")))


_TABLES_SHOWN = 20
_COLUMNS_SHOWN = 5


def coverage_lines(coverage: Mapping[str, Coverage]) -> Iterator[str]:
    yield styled(f"{'Described':<10}{'tables':>16}{'columns':>20}{'coverage':>10}", bold=True)
    colours = {layer.value: colour for layer, colour in LAYER_COLOURS.items()}
    for name, found in coverage.items():
        tables = f"{found.described_tables:,} of {found.tables:,}"
        columns = f"{found.described_columns:,} of {found.columns:,}"
        percent = math.floor(found.percent * 10) / 10  # never rounded up to a threshold
        yield (
            styled(f"{name:<10}", colours.get(name)) + f"{tables:>16}{columns:>20}{percent:>9.1f}%"
        )


def unread_lines(nodes: Sequence[Node]) -> Iterator[str]:
    if not nodes:
        return
    yield from ("", styled(f"Bronze columns that nothing reads: {len(nodes):,}", bold=True))
    tables = [list(group) for _, group in groupby(nodes, lambda node: node.table)]
    yield from map(_unread_line, tables[:_TABLES_SHOWN])
    if len(tables) > _TABLES_SHOWN or max(map(len, tables)) > _COLUMNS_SHOWN:
        yield styled("  --unread lists them all", dim=True)


def _unread_line(nodes: list[Node]) -> str:
    names = first_names([str(node.column) for node in nodes], _COLUMNS_SHOWN)
    return f"  {styled(nodes[0].table, LAYER_COLOURS[Layer.BRONZE])}: {styled(names)}"
