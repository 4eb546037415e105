"""Rows as aligned text."""

from collections.abc import Sequence
from decimal import Decimal

from rich.cells import cell_len

from lineage.cli.output import print_styled, styled

_NUMBERS = (int, float, Decimal)


def print_columns(
    headings: Sequence[str], rows: Sequence[Sequence[object]], *, thousands: str = ""
) -> None:
    """One line a row, however narrow the terminal. Numbers are set to the right."""
    lines = [[_text(value, thousands) for value in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(type(row[at]) in _NUMBERS for row in rows) for at in range(len(headings))]
    print_styled("  ".join(map(_padded, line, widths, numeric)).rstrip() for line in lines)


def _padded(text: str, width: int, is_number: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if is_number else text + padding


def _text(value: object, thousands: str) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case int():
            return format(value, thousands)
        case float():
            return repr(round(value, 6) or value)
    return styled(str(value))
