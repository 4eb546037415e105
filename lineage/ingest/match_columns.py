"""Which of a file's columns each column of a table reads, and when two names are alike."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import product

from sqlglot import exp

from lineage.ingest import parse_values
from lineage.ingest.data_file import DataFile
from lineage.ingest.text_records import RecordSource
from lineage.model import (
    Column,
    DataType,
    Diagnostics,
    Loading,
    Location,
    Table,
    array_of,
    did_you_mean,
    fault,
)
from lineage.model.datatype import BIGINT, TEXT
from lineage.model.loading import (
    POSITION,
    ColumnPerValue,
    Computed,
    Doubt,
    EachValue,
    FileColumn,
    FileColumns,
    FileName,
    FileSource,
    RecordNumber,
    Stamp,
)
from lineage.sql.natural_order import naturally

_LISTED = 8


@lru_cache(maxsize=1 << 14)
def fold(name: str) -> str:
    """A name without its letter case and padding."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


@lru_cache(maxsize=1 << 14)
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


class _Header:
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
        if not alike and name.startswith(POSITION):
            return [at for at in range(len(self.names)) if name == f"{POSITION}{at}"]
        same = [at for at in alike if self._folded[at] == fold(name)]
        free = [at for at in same if self.names[at] == name or self.names[at] not in self._wanted]
        return free or same or [at for at in alike if self._folded[at] not in self._wanted_folded]

    def matching(self, glob: str) -> list[int]:
        """In natural order, so that an array does not depend on the order of the file's columns."""
        pattern = glob_pattern(glob)
        found = [at for at, name in enumerate(self._folded) if pattern.fullmatch(name)]
        return sorted(found, key=lambda at: naturally(self._folded[at]))


def stored_columns(table: Table) -> list[Column]:
    return [column for column in table.columns if column.generated is None]


def record_columns(table: Table) -> list[str]:
    """Those that hold what a record says, rather than where or when it came."""
    return [
        column.name
        for column in stored_columns(table)
        if not isinstance(source_of(column), FileName | RecordNumber | Stamp | None)
        and column.name != table.validation.duplicate_flag
        and not reads_clock(column)
    ]


def type_of(column: Column) -> DataType:
    datatype = column.type or (BIGINT if isinstance(column.source, RecordNumber) else TEXT)
    if isinstance(column.source, FileColumns) and datatype.name != "array":
        return array_of(datatype)
    return datatype


def source_of(column: Column) -> FileSource | None:
    """None for a column that validation fills."""
    return column.source or (None if column.decided_by else FileColumn(column.name))


def _names_read(table: Table) -> Iterator[tuple[str, Column, DataType]]:
    ranges = (c.source.values for c in table.columns if isinstance(c.source, EachValue))
    values = next(ranges, ())
    for column in stored_columns(table):
        match source_of(column):
            case FileColumn(name):
                yield name, column, type_of(column)
            case ColumnPerValue(pattern):
                for value in values:
                    yield pattern.replace("{}", value), column, type_of(column)
            case Computed(file_columns=names):
                yield from ((name, column, TEXT) for name in names)


def expected_columns(table: Table) -> ExpectedColumns:
    loading = table.loading or Loading()
    read = list(_names_read(table))
    needed = {n for n, c, _ in read if c.default is None or isinstance(c.source, Computed)}
    needed -= set(loading.optional)
    names = tuple(dict.fromkeys(name for name, _, _ in read))
    return ExpectedColumns(
        names,
        optional=frozenset(names) - needed,
        typed=frozenset(name for name, _, datatype in read if not datatype.is_text),
        globs=tuple(c.source.pattern for c in table.columns if isinstance(c.source, FileColumns)),
        has_redacted=bool(loading.redacted),
    )


@dataclass(frozen=True, slots=True)
class MatchedColumns:
    positions: Mapping[str, int]
    """By the name that the model uses. An optional column that the file lacks has none."""
    groups: Mapping[str, list[int]]
    """By glob."""
    types: Mapping[int, DataType]


def match_columns(
    file: DataFile, source: RecordSource, table: Table, expected: ExpectedColumns
) -> MatchedColumns:
    """Raises LineageError for every column that is missing or repeated."""
    columns = _Header(source.names, expected)
    found = {name: columns.named(name) for name in expected.names}
    groups = {glob: columns.matching(glob) for glob in expected.globs}
    diagnostics, place = Diagnostics(), Location(file.name, source.header_line)
    repeated = [name for name, positions in found.items() if len(positions) > 1]
    for group in groups.values():
        names = [fold(source.names[at]) for at in group]
        repeated += [name for name in names if names.count(name) > 1]
    for name in repeated:
        diagnostics.error(f'the column "{name}" is repeated', place, "rename or remove one")
    missing = [name for name in expected.required if not found[name]]
    missing += [glob for glob, group in groups.items() if not group]
    if not any(found.values()) and not groups:
        missing = list(expected.required or expected.names)
    used = {at for positions in found.values() for at in positions}
    if missing:
        diagnostics.error(
            _lacks(missing, table), place, _fix_for_missing(missing[0], used, source, table)
        )
    elif Doubt.HEADERS not in file.accepted and (absent := [n for n in found if not found[n]]):
        used.update(*groups.values())
        spare = [name for at, name in enumerate(source.names) if at not in used]
        for name, near in _misspelt(absent, spare, table):
            diagnostics.error(
                f'{_lacks([name], table)}, but has "{near}", which no column reads',
                place,
                f'if that is "{name}", rename it; if not, run with --accept {Doubt.HEADERS}',
            )
    diagnostics.settle({})
    positions = {name: at[0] for name, at in found.items() if at}
    types: dict[int, DataType] = {}
    for name, _, datatype in _names_read(table):
        if name in positions and types.get(positions[name], TEXT).is_text:
            types[positions[name]] = datatype
    for column in table.columns:
        if isinstance(column.source, FileColumns):
            types |= dict.fromkeys(groups[column.source.pattern], type_of(column).element or TEXT)
    return MatchedColumns(positions, groups, types)


def _misspelt(absent: list[str], spare: list[str], table: Table) -> Iterator[tuple[str, str]]:
    """A file's own `load_id` is no attempt at the `_load_id` that the loader supplies."""
    stamps = {c.source.name for c in table.columns if isinstance(c.source, Stamp)}
    for name, near in product(absent, spare):
        if (name not in stamps or near.startswith("_")) and may_be_misspelt(name, near):
            yield name, near


def _lacks(missing: list[str], table: Table) -> str:
    listed = ", ".join(f'"{name}"' for name in missing[:_LISTED])
    more = f" and {len(missing) - _LISTED} more" if len(missing) > _LISTED else ""
    return f"this file lacks the column{'s' * (len(missing) > 1)} {listed}{more} of {table.name}"


def _fix_for_missing(missing: str, used: set[int], source: RecordSource, table: Table) -> str:
    if not used and source.header_line:
        return (table.loading or Loading()).fix(
            "name the columns on its first line, with commas between them",
            "set `delimiter` or `header: false`",
        )
    spare = [name for at, name in enumerate(source.names) if used and at not in used]
    return did_you_mean(missing, spare, "add it to the file, or correct its name in the model")


_NOW = ("now", "transaction_timestamp", "statement_timestamp", "clock_timestamp")


def default_text(column: Column, now: datetime) -> str | None:
    """Raises LineageError for a default that only a database could work out."""
    if column.type and column.type.name == "date":
        now = now.replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        return _constant(column.default, now.astimezone(UTC)) if column.default else None
    except ValueError:
        raise fault(
            f'a file lacks the column "{column.name}", whose default is not a constant',
            column.location,
            "add the column to the file, or make it a generated column",
        ) from None


def reads_clock(column: Column) -> bool:
    """Whether a file that lacks the column gets another value each day."""
    days = (datetime(2000, 1, day, tzinfo=UTC) for day in (1, 2))
    try:
        return bool(column.default and len({_constant(column.default, day) for day in days}) > 1)
    except ValueError:
        return False


def _constant(node: exp.Expr, now: datetime) -> str | None:
    match node:
        case exp.Null():
            return None
        case exp.Literal():
            return node.name
        case exp.Boolean():
            return str(node.this).lower()
        case exp.Neg(this=exp.Literal() as number):
            return f"-{number.name}"
        case exp.Paren() | exp.Cast():
            return _constant(node.this, now)
        case exp.Array():
            return parse_values.dumps([_constant(item, now) for item in node.expressions])
        case exp.CurrentDate():
            return now.date().isoformat()
        case exp.CurrentTimestamp() | exp.Localtimestamp():
            return now.isoformat()
        case exp.Anonymous() if node.name.lower() in _NOW:
            return now.isoformat()
    raise ValueError(node)
