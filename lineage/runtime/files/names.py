"""Matching the names that a model uses to the names in a file."""

import fnmatch
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property


def fold(name: str) -> str:
    """A name without its letter case and padding."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def loosely(name: str) -> str:
    """A name in which spaces, hyphens, dots, stars and underscores are alike."""
    return re.sub(r"[ _*.-]+", "_", fold(name))


def glob_pattern(glob: str) -> re.Pattern[str]:
    """Only `*` is special, because headers hold brackets and question marks."""
    return re.compile(fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", fold(glob))))


@dataclass(frozen=True)
class Expected:
    """What a table wants of a file. When it names nothing, the file speaks for itself."""

    names: tuple[str, ...] = ()
    """In declared order."""
    optional: frozenset[str] = frozenset()
    typed: frozenset[str] = frozenset()
    """Those that are not text."""
    globs: tuple[str, ...] = ()
    discreet: bool = False
    """Some column is redacted, so a message may not quote a field whose column is in doubt."""

    @cached_property
    def required(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in self.optional)


class Columns:
    """The names in one file."""

    def __init__(self, names: Sequence[str], expected: Expected) -> None:
        self.names = names
        self._wanted = set(expected.names)
        self._wanted_folded = set(map(fold, expected.names))
        self._folded = [fold(name) for name in names]
        self._by_key: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._by_key.setdefault(loosely(name), []).append(position)

    def named(self, name: str) -> list[int]:
        """The positions that could be this column. One that another name fits better is not."""
        alike = self._by_key.get(loosely(name), [])
        same = [at for at in alike if self._folded[at] == fold(name)]
        free = [at for at in same if self.names[at] == name or self.names[at] not in self._wanted]
        return free or same or [at for at in alike if self._folded[at] not in self._wanted_folded]

    def matching(self, glob: str) -> list[int]:
        """In natural order, so that an array does not depend on the order of the file's columns."""
        pattern = glob_pattern(glob)
        found = [at for at, name in enumerate(self._folded) if pattern.fullmatch(name)]
        return sorted(found, key=lambda at: re.sub(r"\d+", _padded, self._folded[at]))


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)
