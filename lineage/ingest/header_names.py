"""Matching the names that a model uses to the names in a file."""

import fnmatch
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from lineage.sql.natural_order import naturally


def fold(name: str) -> str:
    """A name without its letter case and padding."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def loosely(name: str) -> str:
    """A name in which spaces, hyphens, dots, stars and underscores are alike."""
    return re.sub(r"[ _*.-]+", "_", fold(name))


def may_be_misspelt(name: str, found: str) -> bool:
    """`diag_3` and `diag_4` are no slip of the pen, nor are two short names.

    >>> [may_be_misspelt("amount", n) for n in ("amout", "Amount (USD)", "aomunt", "discount")]
    [True, True, True, False]
    """
    meant, typed = (re.sub(r"[\W_]", "", fold(each)) for each in (name, found))
    if meant == typed or loosely(re.sub(r"\s*[(\[].*", "", found)) == loosely(name):
        return True
    numbers = re.findall(r"\d+", meant), re.findall(r"\d+", typed)
    if all(numbers) and [*map(int, numbers[0])] != [*map(int, numbers[1])]:
        return False
    short, long = sorted((meant, typed), key=len)
    if re.fullmatch(r"[a-z][^\Waeiou\d]{2,}", short) and re.fullmatch(".{0,4}".join(short), long):
        return True  # as `amt` or `qty`
    if len(meant) == len(typed) > 3:
        slips = sum(a != b for a, b in zip(meant, typed, strict=True))
        if slips == 1 or (slips == 2 and sorted(meant) == sorted(typed)):
            return True
    return SequenceMatcher(None, meant, typed).ratio() >= 0.8


def glob_pattern(glob: str) -> re.Pattern[str]:
    """Only `*` is special, because headers hold brackets and question marks."""
    return re.compile(fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", fold(glob))))


@dataclass(frozen=True)
class ExpectedColumns:
    """What a table wants of a file. When it names nothing, the file speaks for itself."""

    names: tuple[str, ...] = ()
    """In declared order."""
    optional: frozenset[str] = frozenset()
    typed: frozenset[str] = frozenset()
    """Those that are not text."""
    globs: tuple[str, ...] = ()
    has_redacted: bool = False
    """Some column is redacted, so a message may not quote a field whose column is in doubt."""

    @cached_property
    def required(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in self.optional)


class Columns:
    """The names in one file."""

    def __init__(self, names: Sequence[str], expected: ExpectedColumns) -> None:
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
        return sorted(found, key=lambda at: naturally(self._folded[at]))
