"""Printing: results go to standard output, and all else to standard error."""

import codecs
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

import click

from lineage.model import Diagnostic, Layer
from lineage.model.diagnostics import printable

LAYER_COLOURS = {Layer.BRONZE: 173, Layer.SILVER: 103, Layer.GOLD: 178}
STANDARD_OUTPUT = "standard output"
"""The file name in the OSError of a result that could not be written."""
SETTINGS = "lineage.settings"
"""Their key in the `meta` of click's context."""

_SEVERITY_COLOURS = {"error": "red", "warning": "yellow"}
_IN_ASCII = str.maketrans(
    {"…": "...", "→": "->"} | dict(zip("│├└─╌·↑↓◀", "||`-.-^v<", strict=True))
)


def styled(
    text: str, colour: str | int | None = None, *, bold: bool = False, dim: bool = False
) -> str:
    """Users' text on one line, unable to drive the terminal."""
    safe = printable(text).replace("\n", "\\n").replace("\t", "\\t")
    if not safe or not (colour or bold or dim):
        return safe
    return click.style(safe, fg=colour, bold=bold or None, dim=dim or None)


def line_width() -> int | None:
    """None for a file or a pipe, where no line is broken."""
    import shutil  # it brings three libraries of compression with it

    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def print_styled(lines: Iterable[str]) -> None:
    """A result for people: lines of `styled` text, in the terminal's colours and encoding."""
    text = "".join(f"{line}\n" for line in lines)
    _write(text if _shows_colour(sys.stdout) else click.unstyle(text), sys.stdout.encoding)


def print_document(text: str) -> None:
    """A result for programs: exact UTF-8. Only a terminal gets it without control characters."""
    if sys.stdout.isatty():
        _write(printable(text), sys.stdout.encoding)
    else:
        _write(text, "utf-8")


def tell(text: str) -> None:
    """Progress, or a hint."""
    click.echo(_safe(text), err=True)


def _safe(text: str) -> str:
    """A message may quote SQL that was filled with a secret variable."""
    context = click.get_current_context(silent=True)
    settings = context and context.meta.get(SETTINGS)
    return printable(settings.without_secrets(text) if settings else text)


def report(diagnostics: Iterable[Diagnostic]) -> None:
    for found in diagnostics:
        report_text(str(found), found.severity)


def report_text(text: str, severity: str) -> None:
    """A diagnostic's text or, without a severity, a hint."""
    if not severity:
        tell(text)
        return
    # With a line break in it, a name could pass for the start of another diagnostic.
    text, label = re.sub(r"\n(?! )", "\n    ", _safe(text)), f"{severity}:"
    coloured = click.style(label, fg=_SEVERITY_COLOURS[severity], bold=True)
    click.echo(text.replace(label, coloured, 1), err=True, color=_shows_colour(sys.stderr))


def _shows_colour(stream: TextIO) -> bool:
    is_wanted = bool(os.environ.get("FORCE_COLOR")) or stream.isatty()
    return is_wanted and not os.environ.get("NO_COLOR")


def _write(text: str, encoding: str) -> None:
    codecs.register_error("lineage", _stand_in)
    rest = memoryview(text.encode(encoding, "lineage"))
    try:
        while rest:  # under PYTHONUNBUFFERED, a disk that fills takes a part and raises nothing
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        error.filename = STANDARD_OUTPUT
        raise


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    """For what an encoding lacks: a tree's lines in ASCII, and any other letter as an escape."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return lacking.translate(_IN_ASCII).encode("ascii", "backslashreplace").decode(), error.end


def print_columns(
    headings: Sequence[str], rows: Sequence[Sequence[object]], *, thousands: str = ""
) -> None:
    """One line a row, however narrow the terminal. Numbers are set to the right."""
    from decimal import Decimal

    from rich.cells import cell_len

    def padded(text: str, width: int, is_number: bool) -> str:
        padding = " " * (width - cell_len(text))
        return padding + text if is_number else text + padding

    numbers = (int, float, Decimal)
    lines = [[_text(value, thousands) for value in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(type(row[at]) in numbers for row in rows) for at in range(len(headings))]
    print_styled("  ".join(map(padded, line, widths, numeric)).rstrip() for line in lines)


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
