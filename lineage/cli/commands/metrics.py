"""`lineage metrics`: ask a mart."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal

import click

from lineage.cli.options import db_option, format_option, load, settings_options
from lineage.cli.output import print_columns, print_document
from lineage.compiler.metric_queries import MetricRequest, Predicate
from lineage.graph.exports.csv import csv_text
from lineage.model import Project
from lineage.model.quality import TIME_GRAINS
from lineage.readers.settings import Settings


@click.command("metrics")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--by", multiple=True, metavar="DIMENSION", help="Group by this. May be repeated.")
@click.option(
    "--where",
    multiple=True,
    metavar="FILTER",
    help='As in "rule = x", "run_day >= 2025-03-01" or "entity in a,b". May be repeated.',
)
@click.option("--grain", type=click.Choice(TIME_GRAINS), help="For the dimensions of date roles.")
@click.option("--order-by", multiple=True, metavar="NAME", help="Write -NAME to descend.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="The most rows to give.")
@settings_options()
@db_option
@format_option("text", "csv", "json")
def command(
    names: Sequence[str],
    by: Sequence[str],
    where: Sequence[str],
    grain: str | None,
    order_by: Sequence[str],
    limit: int | None,
    settings: Settings,
    db: str,
    output_format: str,
) -> None:
    """Compute metrics by dimensions. Without a NAME, list the metrics.

    \b
    Example:
      lineage metrics quality_rows_failed --by entity rule
    """
    from lineage.runtime.query_metrics import query_metrics

    if not names and (by or where or grain or order_by or limit is not None):
        raise click.UsageError("name a metric; `lineage metrics` alone lists them")
    filters = [predicate(text) for text in where]
    project = load(settings)
    if not names:
        _print(("metric", "dimensions", "description"), _listing(project), output_format)
        return
    # Click gives an option one value, so the other words after --by arrive among the names.
    known = {name for mart in project.marts.values() for name in (*mart.dimensions, "metric_time")}
    later = [name for name in names[1:] if by and name in known and name not in project.metrics]
    dimensions = [name.strip() for listed in (*by, *later) for name in listed.split(",")]
    metrics = [name for name in names if name not in later]
    request = MetricRequest(metrics, dimensions, filters, grain, order_by, limit)
    _print(*query_metrics(project, request, db), output_format)


def _listing(project: Project) -> list[tuple[object, ...]]:
    def dimensions(metric: str) -> str:
        marts = (mart for mart in project.marts.values() if metric in mart.measures)
        return " ".join(dict.fromkeys(name for mart in marts for name in mart.dimensions))

    return [(name, dimensions(name), one.description) for name, one in project.metrics.items()]


def _print(columns: Sequence[str], rows: list[tuple[object, ...]], output_format: str) -> None:
    if output_format == "text":
        print_columns(columns, rows)
    elif output_format == "csv":
        print_document(csv_text(columns, rows))
    else:
        objects = [dict(zip(columns, row, strict=True)) for row in rows]
        print_document(json.dumps(objects, indent=2, default=_as_json) + "\n")


def _as_json(value: object) -> object:
    """A decimal is a number where that loses no digit."""
    if not isinstance(value, Decimal):
        return str(value)
    if value == value.to_integral_value():
        return int(value)
    return float(value) if Decimal(str(float(value))) == value else f"{value:f}"


_OPERATORS = {
    ">=": "gte",
    "<=": "lte",
    "!=": "ne",
    "=": "eq",
    ">": "gt",
    "<": "lt",
    " not in ": "not_in",
    " in ": "in",
    " like ": "like",
    " ilike ": "ilike",
    " is null$": "is_null",
    " is not null$": "is_null",
}


def predicate(text: str) -> Predicate:
    """Raises click.BadParameter if the text has none of the operators."""
    for sign, op in _OPERATORS.items():
        if found := re.fullmatch(rf"(?is)\s*(\w+)\s*{sign}(.*)", text):
            parts = found[2].strip().strip("()").split(",") if op.endswith("in") else [found[2]]
            values = [re.sub(r"(?s)^'(.*)'$", r"\1", part.strip()) for part in parts]
            return Predicate(found[1], op, ["not" not in sign] if op == "is_null" else values)
    signs = ", ".join(sign.strip(" $") for sign in _OPERATORS)
    raise click.BadParameter(
        f"write a dimension, one of {signs}, and a value", param_hint="--where"
    )
