"""What a trace finds. Every value from the data is text, or None for NULL."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

Values = Mapping[str, str | None]


@dataclass(frozen=True, slots=True)
class Record:
    """A line of a raw file, with the values that were read from it."""

    table: str
    file: str
    record: int
    values: Values
    supplied: bool = False
    """MIN, MAX or an order picked this record's value."""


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

    @property
    def exact(self) -> bool:
        return not self.doubts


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
    """Where one line went."""

    file: str
    record: int
    reached: tuple[Reached, ...]
    stopped: tuple[Stopped, ...]
    doubts: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()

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
        "steps": [asdict(step) for step in trace.steps],
        "records": [_record(record) | {"supplied": record.supplied} for record in trace.records],
        "beaten": [_record(record) for record in trace.beaten],
    }


def _record(record: Record) -> dict[str, Any]:
    return {
        "table": record.table,
        "file": record.file,
        "record": record.record,
        "values": record.values,
    }


def journey_document(journey: Journey) -> dict[str, Any]:
    return {"exact": journey.exact} | asdict(journey)
