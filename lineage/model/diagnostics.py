"""Faults in a model or its data (where, what, and what to do), and phrases for messages."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

from lineage.model.masking import MaskedLines, masked_text


@dataclass(frozen=True, slots=True, order=True)
class Location:
    file: str
    line: int = 0
    """Counted from 1; 0 stands for the whole file."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, slots=True)
class Diagnostic:
    message: str
    location: Location | None = None
    fix: str = ""
    severity: Literal["error", "warning"] = "error"
    code: str = ""
    """The name of this class of fault, in languages that name them."""
    excerpt: str = ""

    def __str__(self) -> str:
        head = [self.location, self.severity, self.code, masked_text(self.message)]
        lines = [": ".join(str(part) for part in head if part)]
        margin = str(self.location.line) if self.location and self.excerpt else ""
        if margin:
            lines.append(f"  {margin} | {self.excerpt}")
        if self.fix:
            lines.append(f"  {' ' * len(margin)} = {masked_text(self.fix)}")
        return "\n".join(lines)


class LineageError(Exception):
    """One batch of diagnostics, of which at least one is an error."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def fault(message: str, location: Location | None = None, fix: str = "") -> LineageError:
    """The exception for a single error."""
    return LineageError(Diagnostic(message, location, fix))


class Diagnostics:
    """Collects faults, so that the user gets all of them in one batch."""

    def __init__(self) -> None:
        self._found: dict[Diagnostic, None] = {}

    def __iter__(self) -> Iterator[Diagnostic]:
        return iter(self._found)

    def add(self, *diagnostics: Diagnostic) -> None:
        self._found.update(dict.fromkeys(diagnostics))

    def error(self, message: str, location: Location | None, fix: str, code: str = "") -> None:
        self.add(Diagnostic(message, location, fix, "error", code))

    def warn(self, message: str, location: Location | None, fix: str) -> None:
        self.add(Diagnostic(message, location, fix, "warning"))

    def forget(self, files: Container[str]) -> None:
        self._found = {
            one: None for one in self if not (one.location and one.location.file in files)
        }

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Record a LineageError that the block raises, and go on after the block."""
        try:
            yield
        except LineageError as error:
            self.add(*error.diagnostics)

    def settle(
        self, texts: Mapping[str, str], allowed: Container[Diagnostic] = ()
    ) -> tuple[Diagnostic, ...]:
        """Return the batch in file order, each quoting its line of `texts`.

        Raises LineageError with the whole batch if there is an error that is not `allowed`.
        """
        places = {found.location.file for found in self if found.location}
        lines = {name: MaskedLines(name, texts[name]) for name in places & texts.keys()}
        ordered = sorted(self, key=lambda found: found.location or Location(""))
        batch = tuple(_with_excerpt(found, lines) for found in ordered)
        if any(found.severity == "error" and found not in allowed for found in ordered):
            raise LineageError(*batch)
        return batch


_EXCERPT_WIDTH = 160


def _with_excerpt(found: Diagnostic, lines: Mapping[str, MaskedLines]) -> Diagnostic:
    at = found.location
    if found.excerpt or not at or at.file not in lines:
        return found
    text = lines[at.file].line(at.line).rstrip()
    cut = text if len(text) <= _EXCERPT_WIDTH else text[:_EXCERPT_WIDTH] + "…"
    return replace(found, excerpt=cut)


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A fix that offers the nearest known names.

    >>> did_you_mean("tmxx", ["tmmx", "date"])
    'did you mean "tmmx"?'
    """
    spellings = {candidate.lower(): candidate for candidate in known}
    nearest = [f'"{spellings[match]}"' for match in get_close_matches(name.lower(), spellings)]
    return f"did you mean {' or '.join(nearest)}?" if nearest else otherwise


_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

UNDESCRIBED = "Built by lineage."
"""The comment that a table without a description has in a database."""


def counted(count: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def first_names(names: Sequence[str], most: int) -> str:
    """The first few, and a count of the others.

    >>> first_names(["a", "b", "c"], 2)
    'a, b and 1 more'
    """
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that it cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
