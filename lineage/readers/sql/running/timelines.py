"""The versions of one table in their order, and which of them a statement sees."""

import re
from bisect import bisect
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, groupby
from os.path import commonprefix

from sqlglot import exp

from lineage.model import TableKind
from lineage.model.versions import Effect
from lineage.readers.sql.combine_inserts import is_default, values_of
from lineage.readers.sql.run_order import Place
from lineage.readers.sql.running.new_rows import numbered_calls
from lineage.readers.sql.script_table import ColumnEdit, ScriptTable, Write
from lineage.sql.names import call_name

CONVERTS = "ALTER TABLE"
"""The verb of the write that ALTER COLUMN ... USING makes."""
_STRUCTURE = {"declared_type", "generated", "name", "not_null"}
_NUMBER = re.compile(r"\d+")


@dataclass(eq=False)
class Planned:
    """One statement's writes to a table, or one change of its columns."""

    writes: list[Write]
    edits: int
    """How many edits of the table's columns it includes."""
    alters: ColumnEdit | None = None
    name: str = ""


class Timeline:
    def __init__(self, table: ScriptTable, writes: list[Write]) -> None:
        self.table, self.versions = table, list[Planned]()
        self.writes = sorted(writes, key=lambda w: (w.place.file != table.place.file, w.place[0]))
        self._by_file: dict[str, tuple[list[int], list[int]]] = {}
        """The numbers of each file's writes, and the places of their versions."""
        for place, group in groupby(self.writes, lambda w: (w.place.file, w.place.moment)):
            own = list(group)
            seen = 0 if own[0] is table.definition else own[0].edits_seen
            seen = len(table.edits) if seen is None else seen
            self._add_alters(seen)
            numbers, places = self._by_file.setdefault(place[0], ([], []))
            numbers.append(own[0].place.number)
            places.append(len(self.versions))
            if own[0].verb == CONVERTS and table.edits[seen:]:
                self.versions.append(Planned(own, seen + 1, table.edits[seen]))
            else:
                self.versions.append(
                    Planned(own, max([seen, *(v.edits for v in self.versions[-1:])]))
                )
        self._add_alters(len(table.edits))

    def _add_alters(self, end: int) -> None:
        for at in range(self.versions[-1].edits if self.versions else end, end):
            edit = self.table.edits[at]
            if edit.changes is None or not _STRUCTURE.isdisjoint(edit.changes):
                self.versions.append(Planned([], at + 1, edit))

    def seen_at(self, place: Place, edits_seen: int | None = None) -> int:
        """How many versions there are by then. Files without an order count as earlier."""
        count = len(self.versions)
        for file, (numbers, places) in self._by_file.items():
            if have_order(file, place.file) and (at := bisect(numbers, place.moment)) < len(
                numbers
            ):
                count = min(count, places[at])
        while count and edits_seen is not None and not (last := self.versions[count - 1]).writes:
            assert last.alters
            if last.edits <= edits_seen or not have_order(last.alters.location.file, place.file):
                break
            count -= 1
        return count

    def unordered(self) -> tuple[Write, str] | None:
        """A write whose outcome depends on the order of its file and this other one, if unknown."""
        by_file: dict[str, list[Write]] = {}
        for write in self.writes:
            by_file.setdefault(write.place.file, []).append(write)
        for first, second in combinations(by_file, 2):
            comes_first = first == self.table.place.file or all(map(only_adds, by_file[first]))
            tears_down = all(map(empties, by_file[second]))
            if not have_order(first, second) and (tears_down or not comes_first):
                return by_file[second][0], first
        return None


def only_adds(write: Write) -> bool:
    sets_values = write.conflict and (write.conflict.replaces or write.conflict.update.columns)
    return write.effect in (Effect.INSERT, Effect.LOAD) and not sets_values


def empties(write: Write) -> bool:
    return write.effect is Effect.REPLACE and not write.query.args


@lru_cache(maxsize=1 << 16)
def have_order(one: str, other: str) -> bool:
    """Whether two files are one, or their paths first differ in a number.

    >>> have_order("2_load/b.sql", "10_fix/a.sql"), have_order("1/load.sql", "1/fix.sql")
    (True, False)
    """
    start = len(commonprefix([one, other]).rstrip("0123456789"))  # noqa: RUF071
    first, second = (_NUMBER.match(name, start) for name in (one, other))
    is_numbered = bool(first and second and first[0] != second[0])
    return is_numbered or Place(file=one).session == Place(file=other).session


def effective_changes(table: ScriptTable) -> list[Write]:
    """The table's changes, but for those that empty it before it has got its first rows."""
    writes = sorted(table.all_writes, key=lambda write: write.place.number)
    first = next((w for w in writes if not empties(w)), None)
    start = first.place.number if first and (only_adds(first) or first.conflict) else 0
    return [w for w in table.changes if w.place.number >= start or not empties(w)]


def effective_writes(table: ScriptTable) -> list[Write]:
    return [*table.writes, *effective_changes(table)]


def takes_numbers(write: Write, table: ScriptTable) -> bool:
    """Whether a sequence may give values to its rows."""
    if write is table.definition:
        return table.kind is TableKind.TABLE and bool(numbered_calls(write.query))
    if not any(call_name(call) == "nextval" for call in table.default_calls()):
        return bool(numbered_calls(write.query))
    own = table.own_columns
    values = values_of(write.query)
    width = len(values.expressions[0].expressions if values else write.query.selects)
    is_whole = write.copy or (write.query.is_star and not values and not write.by_name)
    listed = write.copy.columns if write.copy else write.columns
    given = listed or [column.name for column in (own if is_whole else own[:width])]
    numbered = [c.name for c in own if c.default and numbered_calls(c.default)]
    numbered += (edit.column for edit in table.edits if (edit.changes or {}).get("default"))
    is_known = len(own) == len(table.columns) and {*numbered} <= {*given}
    is_asked = numbered_calls(write.query) or any(map(is_default, write.query.find_all(exp.Var)))
    return write.verb != "LOAD" and bool(is_asked or not is_known)


def trigger_events(write: Write) -> set[str]:
    """The events for which the write would fire a trigger."""
    if write.verb in (CONVERTS, "LOAD") or write.verb.startswith("CREATE"):
        return set()
    if write.conflict:
        return {"INSERT"} if only_adds(write) else {"INSERT", "UPDATE"}
    return {
        "INSERT" if only_adds(write) else write.verb if empties(write) else write.effect.upper()
    }
