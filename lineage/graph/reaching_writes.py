"""Which of a table's writes a statement can see. Compilers call these reaching definitions.

A set of writes is an integer with a bit for each, so a loop is followed by going round until no
set grows. Sessions have no order among themselves: where several write one table, each starts
from whatever any of them may leave.
"""

from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from lineage.model import UNKNOWN_COLUMNS
from lineage.model.versions import Effect, Version

Moment = tuple[str, int] | None
"""A session and a number in it. None for the time when all scripts have ended."""

STORED = 1
"""The bit of the rows that were there before: raw ones, or those of an earlier run."""
_ADDS = (Effect.REPLACE, Effect.INSERT, Effect.VIEW)


class History:
    """The versions of one table."""

    def __init__(self, versions: Sequence[Version]) -> None:
        self.versions = sorted(versions, key=lambda v: (not v.is_first, v.session, v.number))
        self.writes = [version for version in self.versions if version.effect is not Effect.JOIN]
        self.is_view = self.writes[0].effect is Effect.VIEW
        self.gets_rows = any(one.effect in _ADDS and one.rows for one in self.writes)
        self.is_loaded = any(one.effect is Effect.LOAD for one in self.writes)
        self.is_raw = self.is_loaded or not self.gets_rows
        last = {one.session: one for one in self.writes}
        self.sessions = list(last)
        others = [one for one in last.values() if not one.is_first]
        self.is_ordered = len(others) < 2 and not any(one.is_scheduled for one in last.values())
        if others and len(last) > 1 and _empties(others[0]):  # a script that tears all down
            self.is_ordered = False
        self._updates: dict[str, list[int]] = {}
        self._of_all: list[int] = []
        self.written: dict[str, str] = {}
        """The columns to which any write gives values, by their names in lower case."""
        for at, one in enumerate(self.versions):
            columns = one.rows.columns if one.rows and one.effect is not Effect.DELETE else ()
            names = [column.name for column in columns if column.derivations]
            self.written.update((name.lower(), name) for name in names)
            for name in names if one.effect is Effect.UPDATE else ():
                self._updates.setdefault(name.lower(), []).append(at)
            if one.effect not in (Effect.UPDATE, Effect.DELETE):
                self._of_all.append(at)
        self._reaching: dict[str, Reaching] = {}

    @cached_property
    def is_steady(self) -> bool:
        """Every statement sees it as it is in the end."""
        return len(self.writes) == 1 and self.gets_rows

    def of(self, column: str | None) -> "Reaching":
        """The writes that decide this column; with None, the rows."""
        key = "" if column is None else column.lower()
        key = key if not key or key in self._updates else UNKNOWN_COLUMNS
        if key not in self._reaching:
            own = {*self._updates.get(key, ()), *self._updates.get(UNKNOWN_COLUMNS, ())}
            if column is None:
                own = {at for at, one in enumerate(self.versions) if one.effect is Effect.DELETE}
            versions = [self.versions[at] for at in sorted((*self._of_all, *own))]
            self._reaching[key] = Reaching(versions, self)
        return self._reaching[key]


def _empties(version: Version) -> bool:
    return version.effect is Effect.REPLACE and not version.rows


_Rule = tuple[Collection[int], int, int]
"""The set after a version: the places in its session that it follows, the bits that it keeps of
their sets, and its own bit."""


class Reaching:
    def __init__(self, versions: list[Version], history: History) -> None:
        self.versions, self.history = versions, history
        self._numbers: dict[str, list[int]] = {session: [] for session in history.sessions}
        for version in versions:
            self._numbers.setdefault(version.session, []).append(version.number)
        self._after = {name: [0] * (len(numbers) + 1) for name, numbers in self._numbers.items()}
        """For each session: the set at its start, and after each of its versions."""
        self._rules: dict[str, list[_Rule]] = {name: [] for name in self._numbers}
        self.last = self._ends = 0
        self._telling = STORED * history.is_raw
        """The bits of the writes that bring sources."""
        goes_round = not history.is_ordered
        for at, one in enumerate(versions):
            self._rules[one.session].append(self._rule(one, at))
            goes_round |= one.effect is Effect.JOIN and max(one.moments) >= one.number
            if one.guard or one.effect is Effect.LOAD or (one.rows and one.rows.inputs):
                self._telling |= 2 << at
        while self._go_round() and goes_round:
            pass

    def _rule(self, version: Version, at: int) -> _Rule:
        numbers, before = self._numbers[version.session], len(self._rules[version.session])
        if version.effect is Effect.JOIN:
            return {bisect(numbers, moment) for moment in version.moments}, -1, 0
        is_whole = version.effect is Effect.UPDATE and not version.partial
        kept = 0 if is_whole or version.effect is Effect.REPLACE else -1
        for number in version.ends:
            if (earlier := bisect(numbers, number)) and numbers[earlier - 1] == number:
                kept &= ~(1 << (at - before + earlier))
        return (before,), kept, 2 << at

    def _go_round(self) -> bool:
        """Says whether any set grew."""
        history, first, has_grown = self.history, self.history.writes[0], False
        is_changed_first = first.effect in (Effect.UPDATE, Effect.DELETE)
        end, ends = STORED * (is_changed_first or not history.is_ordered), 0
        for session, after in self._after.items():
            is_first = first.is_first and session == first.session and not first.is_scheduled
            after[0] = end if history.is_ordered or is_first else STORED | self.last
            for place, (earlier, kept, found) in enumerate(self._rules[session], 1):
                for one in earlier:
                    found |= after[one] & kept
                if found != after[place]:
                    after[place], has_grown = found, True
            end, ends = after[-1], ends | after[-1]
        last, self._ends = end if history.is_ordered else ends, ends
        has_grown, self.last = has_grown or last != self.last, last
        return has_grown

    def at(self, moment: Moment) -> int:
        """A statement that comes before all rows reads those that the table gets later."""
        if not moment:
            return self.last
        if moment[0] not in self._numbers:  # by its name, it may run before the last session
            return self._ends if moment[0] < self.history.sessions[-1] else self.last
        return self._after[moment[0]][bisect(self._numbers[moment[0]], moment[1])] or self.last

    def is_last(self, moment: Moment) -> bool:
        """Whether it has the same sources at this moment as in the end."""
        return not (self.at(moment) ^ self.last) & self._telling

    def listed(self, bits: int) -> Iterator[Version | None]:
        """Earliest first, with None for STORED."""
        skipped = (bits & -bits).bit_length() - 1
        digits, at = bin(bits >> skipped)[:1:-1] if bits else "", -1
        while (at := digits.find("1", at + 1)) >= 0:
            yield self.versions[skipped + at - 1] if skipped + at else None
