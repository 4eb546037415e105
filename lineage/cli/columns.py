"""Rows as aligned text."""

from collections.abc import Sequence
from decimal import Decimal

import click

from lineage.cli.output import printable

_NUMBERS = (int, float, Decimal)


def print_columns(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """One line a row, however narrow the terminal. Numbers are set to the right."""
    lines = [[_text(value) for value in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    justify = [
        str.rjust if any(type(row[at]) in _NUMBERS for row in rows) else str.ljust
        for at in range(len(headings))
    ]
    for line in lines:
        cells = zip(justify, line, widths, strict=True)
        click.echo("  ".join(fit(text, width) for fit, text, width in cells).rstrip())


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(round(value, 6) or value)
    if isinstance(value, bool):
        return str(value).lower()
    return "NULL" if value is None else printable(str(value)).replace("\n", "\\n")
