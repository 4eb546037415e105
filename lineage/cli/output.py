"""Writing to the terminal."""

import re
from collections.abc import Iterable

import click

from lineage.model import Diagnostic

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {"error": "red", "warning": "yellow"}


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that it cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def report(diagnostics: Iterable[Diagnostic]) -> None:
    for found in diagnostics:
        label = f"{found.severity}:"
        coloured = click.style(label, fg=_COLOURS[found.severity], bold=True)
        click.echo(printable(str(found)).replace(label, coloured, 1), err=True)
