"""What a trace finds. Every value from the data is text, or None for NULL."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from itertools import groupby
from typing import Any, Literal, NamedTuple

Values = Mapping[str, str | None]
Origins = frozenset[tuple[str, str]]
"""The tables' columns that a value was computed from."""
_FOR_PAGES = ("via", "origins", "largest", "spans", "columns_of")
"""The fields that the JSON leaves out."""


class Part(StrEnum):
    """What a record is to a cell."""

    SUPPLIED = "supplied"
    DISAGREEING = "disagreeing"
    """It gave `MIN`, `MAX` or the like another value than the one that won."""
    BEATEN = "beaten"
    BEHIND = "behind"
    """It is behind the cell in any other way, as a join partner is."""


class Paging(NamedTuple):
    """How much to fetch of a cell's records, and of the rows on the way."""

    size: int = 5
    whole: int = 200
    """A table's records are all read if they are no more than this."""
    is_story: bool = True
    """Whether to tell the disagreeing records, and to fetch all that names each row."""
    only: tuple[str, str] | None = None
    """A `Part` or "rows", and a table: the one list that is wanted, from `start`."""
    start: int = 0


@dataclass(frozen=True, slots=True)
class RawLine:
    """A record as its file has it."""

    text: str | None = None
    """None in a format without lines, and where a column is redacted."""
    fields: Values = field(default_factory=dict)
    note: str = ""
    """What is wrong with the file. It follows the file's name."""
    spans: tuple[tuple[str, int, int], ...] = ()
    """Each field's name, with where it starts and ends in `text`. Other text has no name."""
    columns_of: Mapping[str, Origins] = field(default_factory=dict)
    """By the folded name of each field that is loaded, the columns that it goes into."""


@dataclass(frozen=True, slots=True)
class Record:
    """A row of a table that no query makes, with the values that were read from it."""

    table: str
    file: str | None
    record: int | None
    values: Values
    """All that it has, if neither a key nor a line names it."""
    key: Values = field(default_factory=dict)
    supplied: bool = False
    """A value of it flowed into the cell, or chose the constant that did."""
    supplying: tuple[str, ...] = ()
    """The columns that hold those values, or a disagreeing one."""
    raw: RawLine | None = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.record}" if self.file else _row_of(self.table, self.key)


@dataclass(frozen=True, slots=True)
class Listing:
    """A page of the records of one table that have one part in a cell."""

    part: Part
    table: str
    total: int
    start: int
    records: tuple[Record, ...]
    largest: str = ""
    """The column by whose size they are in order, if not by their lines."""
    files: tuple[tuple[str, int, int, int], ...] = ()
    """If the table was not read whole: each file, its count, and its first and last line."""


def _row_of(table: str, key: Values) -> str:
    named = ", ".join(f"{name}={'NULL' if text is None else text}" for name, text in key.items())
    return f"{table} ({named})" if key else table


@dataclass(frozen=True, slots=True)
class Stale:
    """A row or a cell in which a table differs from what its query gives now."""

    table: str
    key: Values
    state: Literal["changed", "gone", "lacking"]
    column: str | None = None
    stored: str | None = None
    computed: str | None = None

    def __str__(self) -> str:
        held = Operand(self.column or "", self.stored)
        given = "NULL" if self.computed is None else self.computed
        said = {
            "changed": f"holds {held}, but its query now gives {given}",
            "gone": "is a row that its query no longer gives",
            "lacking": "is a row that its query now gives, and that the table lacks",
        }
        return f"{_row_of(self.table, self.key)} {said[self.state]}"


@dataclass(frozen=True, slots=True)
class Operand:
    name: str
    value: str | None
    is_quoted: bool = False
    is_argument: bool = False
    """Of a call, where `=` would read as a comparison."""
    via: str = field(default="", compare=False)
    """Names it to a trace of its own."""
    origins: Origins = field(default=frozenset(), compare=False)

    def __str__(self) -> str:
        shown = f"'{self.value}'" if self.is_quoted else self.value
        sign = ":" if self.is_argument else " ="
        return f"{self.name}{sign} {'NULL' if self.value is None else shown}"


@dataclass(frozen=True, slots=True)
class Worked:
    """An expression on the way to a cell, as it was computed for one row."""

    table: str
    column: str
    """Empty for the argument of an aggregate or a window."""
    parts: tuple[str | Operand, ...]
    value: str | None
    more: int = 0
    """For how many other values of its operands it was computed, beyond those that are listed."""
    via: str = field(default="", compare=False)
    origins: Origins = field(default=frozenset(), compare=False)

    @property
    def text(self) -> str:
        return "".join(map(str, self.parts))


@dataclass(frozen=True, slots=True)
class Change:
    """What one of a script's statements did to one row."""

    table: str
    column: str
    """Empty where the row was deleted."""
    effect: str
    """One of insert, update and delete."""
    verb: str
    file: str
    line: int
    routine: str = ""
    calls: tuple[str, ...] = ()
    """The places of the calls that led to the routine, outermost first."""
    key: Values = field(default_factory=dict)
    before: str | None = None
    after: str | None = None
    is_known: bool = True
    """False if the values come out otherwise each time, as with `now()`."""
    overwrites: bool = False
    """The new value is not made from the old one."""
    is_cell: bool = False
    """It set the cell that is traced, and not one on the way."""
    more: int = 0
    """To how many other rows it did the like, beyond those that are listed."""
    origins: Origins = field(default=frozenset(), compare=False)

    @property
    def place(self) -> str:
        called = "".join(f", called at {place}" for place in reversed(self.calls))
        return f"{self.file}:{self.line}" + (f", in {self.routine}" * bool(self.routine)) + called


@dataclass(frozen=True, slots=True)
class Formula:
    column: str
    expressions: tuple[str, ...]
    """Several for a UNION; none for a column that is loaded."""


@dataclass(frozen=True, slots=True)
class Step:
    """The rows of one table that are behind a cell."""

    table: str
    columns: tuple[Formula, ...]
    rows: int
    sample: tuple[Values, ...]
    """The first rows: their keys, and the columns that matter."""
    inputs: tuple[str, ...]
    """The tables of the steps that these rows were made from."""
    largest: str = ""


@dataclass(frozen=True, slots=True)
class Trace:
    cell: str
    where: str
    value: str | None
    steps: tuple[Step, ...]
    """From the cell's table back to Bronze."""
    records: tuple[Record, ...]
    beaten: tuple[Record, ...] = ()
    """Lines that lost to one of the records, as duplicates do. They are not behind the cell."""
    doubts: tuple[str, ...] = ()
    """Why it is not exact. The records may be too many; with `gaps`, also too few."""
    gaps: tuple[str, ...] = ()
    """Those of the doubts that are about what was not followed."""
    worked: tuple[Worked, ...] = ()
    """From the cell back to its suppliers."""
    unmarked: tuple[str, ...] = ()
    """Why some of the suppliers may not be marked."""
    stale: tuple[Stale, ...] = ()
    lines_not_read: int = 0
    """How many more records would have a `raw` line, if there were no limit."""
    lists: tuple[Listing, ...] = ()
    """With `Paging`. Then `records` and `beaten` have only these pages of a table with many."""
    path: Origins = frozenset()
    """The columns that the value flowed through."""
    through: tuple[tuple[str, Operand], ...] = ()
    """The values that `via` led to, each with its table. All else is about the last of them."""
    changes: tuple[Change, ...] = ()
    """The statements that set the cell and the cells on its way, in the order in which they ran."""

    def count(self, *parts: Part, table: str | None = None) -> int:
        """The records of these `lists`."""
        lists = (one for one in self.lists if table in (None, one.table))
        return sum(one.total for one in lists if one.part in parts)

    @property
    def exact(self) -> bool:
        return not self.doubts

    @property
    def suppliers(self) -> tuple[Record, ...]:
        return tuple(record for record in self.records if record.supplied)

    @property
    def file_notes(self) -> tuple[str, ...]:
        listed = (record for one in self.lists for record in one.records)
        raws = ((record.file, record.raw) for record in (*self.records, *listed))
        return tuple(dict.fromkeys(f"{file} {raw.note}" for file, raw in raws if raw and raw.note))


@dataclass(frozen=True, slots=True)
class Reached:
    table: str
    rows: int
    sample: tuple[Values, ...]
    columns: tuple[str, ...] | None
    """None when the line is behind whole rows, and not only behind these columns of them."""
    inputs: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Stopped:
    table: str
    reason: str
    detail: str = ""
    kept: Values | None = None
    """The row that was kept in its place."""
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Journey:
    """Where one record went."""

    file: str | None
    record: int | None
    reached: tuple[Reached, ...]
    stopped: tuple[Stopped, ...]
    doubts: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    stale: tuple[Stale, ...] = ()
    table: str | None = None
    """With `key`, for a record that was named by its table."""
    key: Values = field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    """What later statements did to the rows that it reached, and to the values that it gave."""

    @property
    def place(self) -> str:
        return Record(self.table or "", self.file, self.record, {}, self.key).place

    @property
    def exact(self) -> bool:
        return not self.doubts


def ranges(lines: Iterable[int]) -> list[str]:
    """Sorted line numbers, with each run written once.

    >>> ranges([2, 3, 4, 9])
    ['2-4', '9']
    """
    runs = groupby(enumerate(lines), key=lambda pair: pair[1] - pair[0])
    spans = ([line for _, line in run] for _, run in runs)
    return [f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]


def trace_document(trace: Trace) -> dict[str, Any]:
    return {
        "cell": trace.cell,
        "where": trace.where,
        "value": trace.value,
        "exact": trace.exact,
        "doubts": trace.doubts,
        "gaps": trace.gaps,
        "stale": [asdict(one) for one in trace.stale],
        "steps": [_members(step) for step in trace.steps],
        "changes": [_members(one) for one in trace.changes],
        "unmarked": trace.unmarked,
        "worked": [_members(one) | {"text": one.text} for one in trace.worked],
        "records": [
            _record(record) | {"supplied": record.supplied, "supplying": record.supplying}
            for record in trace.records
        ],
        "lines_not_read": trace.lines_not_read,
        "beaten": [_record(record) for record in trace.beaten],
    }


def _members(value: Change | Step | Worked | RawLine) -> dict[str, Any]:
    return asdict(value, dict_factory=lambda pairs: {n: v for n, v in pairs if n not in _FOR_PAGES})


def _record(record: Record) -> dict[str, Any]:
    found = {name: getattr(record, name) for name in ("table", "key", "file", "record", "values")}
    return found | {"raw": _members(record.raw)} if record.raw else found


def journey_document(journey: Journey) -> dict[str, Any]:
    return (
        {"exact": journey.exact} | asdict(journey) | {"changes": [*map(_members, journey.changes)]}
    )


DELETED = "deleted"
"""The reason of a stop at a DELETE, at a MERGE that deletes, or at a TRUNCATE."""

# Why it may give too many rows. Each follows a table's name.
ALIKE = "has rows that cannot be told apart by any column that comes out the same each time"
CHANGING = "computes the value from something that changes each time"
SEVERAL_ROWS = "calls a function that returns several rows"
TIED = "has rows that tie in an order that decides between them"
VOLATILE = "has a volatile condition, or takes first rows without an order"
