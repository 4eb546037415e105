"""One file, read for one table as a stream of typed batches."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest.ambiguous_values import ColumnConventions, FileConventions
from lineage.ingest.computed_columns import Formula
from lineage.ingest.data_file import DataFile
from lineage.ingest.file_formats import open_records
from lineage.ingest.match_columns import (
    MatchedColumns,
    default_text,
    expected_columns,
    fold,
    match_columns,
    source_of,
    stored_columns,
    type_of,
)
from lineage.ingest.missing_values import with_nulls
from lineage.ingest.parse_values import arrow_type, convert
from lineage.ingest.text_records import BadValue, Records, RecordSource, quoted, text_bytes
from lineage.model import Column, DataType, LineageError, Loading, Table, fault
from lineage.model.datatype import TEXT
from lineage.model.loading import (
    ColumnPerValue,
    Computed,
    EachValue,
    FileColumn,
    FileColumns,
    FileName,
    RecordNumber,
    Stamp,
)

_PLAIN_VALUES = ColumnConventions(native=True)
"""For text that the model or Python wrote, not the file."""


class Delivered(NamedTuple):
    """What the Stamp columns hold, in a file that lacks them."""

    load: str
    time: str
    row: str
    """What stands before the line number."""


_LINE_DIGITS = 12


@dataclass
class _Batch:
    records: Records
    """As the file has them."""
    nulled: Records
    """With NULL for `NA` and the like, in the columns whose types or settings say so."""
    chosen: Mapping[str, str]
    """The value that each EachValue column has in these rows."""
    built: dict[str, pa.Array | None] = field(default_factory=dict)
    """None while a column is being built."""


class RowBuilder:
    def __init__(
        self,
        file: DataFile,
        table: Table,
        source: RecordSource,
        matched: MatchedColumns,
        delivered: Delivered | None,
    ) -> None:
        self._file, self._names, self._matched = file, source.names, matched
        self._columns, self._delivered = stored_columns(table), delivered
        self._loading = loading = table.loading or Loading()
        self._redacted = set(map(fold, loading.redacted))
        self._conventions = FileConventions(file, source, loading, matched.types)
        self._now = datetime.now(UTC)
        self.nulls = Counter[str]()
        """By column, how many texts such as `NA` became NULL."""
        self._formulas = {
            column.name: Formula(column, column.source, type_of(column))
            for column in self._columns
            if isinstance(column.source, Computed)
        }

    def arrays(self, records: Records) -> Iterator[list[pa.Array]]:
        """The table's columns, once for each EachValue. Raises the fault on the earliest line."""
        columns = list(records.columns)
        for at, datatype in self._matched.types.items():
            columns[at] = with_nulls(columns[at], datatype, self._loading)
        nulled = replace(records, columns=columns)
        self._conventions.observe(nulled)
        ranges = {c.name: c.source.values for c in self._columns if isinstance(c.source, EachValue)}
        for values in product(*ranges.values()):
            batch = _Batch(records, nulled, dict(zip(ranges, values, strict=True)))
            arrays, faults = [], []
            for column in self._columns:
                try:
                    arrays.append(self._column(column, batch))
                except LineageError as error:
                    faults.append(error)
            if faults:
                raise min(faults, key=_line_of)
            yield arrays

    def _column(self, column: Column, batch: _Batch) -> pa.Array:
        if column.name in batch.built:
            if (known := batch.built[column.name]) is None:
                message = f'"{column.name}" is computed from itself'
                raise fault(message, column.location, "make it read other columns")
            return known
        batch.built[column.name] = None
        try:
            values = self._values(column, batch)
        finally:
            del batch.built[column.name]
        if column.not_null and values.null_count:
            line = batch.records.lines[pc.index(values.is_null(), True).as_py()].as_py()
            message = f'column "{column.name}" is empty, but it is NOT NULL'
            raise self._file.fault(message, line, "fill in the value, or allow NULL in the column")
        batch.built[column.name] = values
        return values

    def _values(self, column: Column, batch: _Batch) -> pa.Array:
        positions = self._matched.positions
        match source_of(column):
            case FileColumn(name) if name in positions:
                return self._field(column, positions[name], type_of(column), batch)
            case Stamp(part="row") if self._delivered:
                lines = pc.utf8_lpad(batch.records.lines.cast(pa.string()), _LINE_DIGITS, "0")
                return pc.binary_join_element_wise(self._delivered.row, lines, "")
            case Stamp(part=part) if self._delivered:
                return self._constant(column, getattr(self._delivered, part), batch)
            case ColumnPerValue(pattern):
                name = pattern.replace("{}", next(iter(batch.chosen.values()), ""))
                if name in positions:
                    return self._field(column, positions[name], type_of(column), batch)
            case FileColumns(pattern):
                element = type_of(column).element or TEXT
                group = self._matched.groups[pattern]
                return _zipped([self._field(column, at, element, batch) for at in group])
            case FileName():
                return self._constant(column, self._file.name, batch)
            case RecordNumber():
                return self._record_numbers(column, batch)
            case EachValue():
                return self._constant(column, batch.chosen[column.name], batch)
            case Computed() as source:
                return self._computed(column, source, batch)
        return self._constant(column, default_text(column, self._now), batch)

    def _field(self, column: Column, position: int, datatype: DataType, batch: _Batch) -> pa.Array:
        texts = self._texts(column, position, datatype, batch)
        try:
            return convert(texts, datatype, self._conventions.of_column(position, batch.nulled))
        except BadValue as bad:
            raise self._fault(column, bad, batch, [texts], [self._names[position]]) from None

    def _texts(self, column: Column, position: int, datatype: DataType, batch: _Batch) -> pa.Array:
        given, texts = batch.records.columns[position], batch.nulled.columns[position]
        if datatype != self._matched.types[position]:  # another column reads the field too
            texts = with_nulls(given, datatype, self._loading)
        self.nulls[column.name] += texts.null_count - given.null_count
        return texts

    def _constant(self, column: Column, text: str | None, batch: _Batch) -> pa.Array:
        texts = pa.array([text], pa.string())
        return pa.repeat(self._convert_plain(column, texts, batch)[0], len(batch.records.lines))

    def _record_numbers(self, column: Column, batch: _Batch) -> pa.Array:
        try:
            return batch.records.lines.cast(arrow_type(type_of(column)))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return self._convert_plain(column, batch.records.lines.cast(pa.string()), batch)

    def _computed(self, column: Column, source: Computed, batch: _Batch) -> pa.Array:
        inputs = [self._column(self._parameter(column, name), batch) for name in source.parameters]
        fields = (batch.records.columns[self._matched.positions[n]] for n in source.file_columns)
        inputs += [with_nulls(texts, TEXT, self._loading) for texts in fields]
        names = (*source.parameters, *source.file_columns)
        try:
            results = self._formulas[column.name].results(inputs, len(batch.records.lines))
        except BadValue as bad:
            raise self._fault(column, bad, batch, inputs, names) from None
        if results.type != pa.string():
            return results
        texts = with_nulls(results, type_of(column), self._loading)
        self.nulls[column.name] += texts.null_count - results.null_count
        return self._convert_plain(column, texts, batch, names)

    def _parameter(self, column: Column, name: str) -> Column:
        for other in self._columns:
            if fold(other.name) == fold(name):
                return other
        message = f'"{column.name}" is computed from "{name}", which is not a loaded column'
        raise fault(message, column.location, "name a column that is not generated")

    def _convert_plain(
        self, column: Column, texts: pa.Array, batch: _Batch, names: Sequence[str] = ()
    ) -> pa.Array:
        try:
            return convert(texts, type_of(column), _PLAIN_VALUES)
        except BadValue as bad:
            raise self._fault(column, bad, batch, [texts], names) from None

    def _fault(
        self,
        column: Column,
        bad: BadValue,
        batch: _Batch,
        inputs: Sequence[pa.Array],
        names: Sequence[str],
    ) -> LineageError:
        found = (values[bad.index].as_py() for values in inputs)
        value = ", ".join("NULL" if each is None else quoted(str(each)) for each in found)
        if not value or self._redacted & set(map(fold, (column.name, *names))):
            value = "the value"
        is_renamed = column.name not in self._formulas and names
        origin = f' from "{names[0]}"' if is_renamed and fold(names[0]) != fold(column.name) else ""
        message = f'column "{column.name}" ({type_of(column)}){origin}: {value} {bad.reason}'
        return self._file.fault(message, batch.records.lines[bad.index].as_py(), bad.fix)


def _line_of(error: LineageError) -> int:
    place = error.diagnostics[0].location
    return place.line if place else 0


def _zipped(columns: Sequence[pa.Array]) -> pa.Array:
    """One array for each row, of that row's value in each column."""
    width, rows = len(columns), len(columns[0])
    items = pa.arange(0, width * rows)
    row = pc.divide(items, width)
    order = pc.add(pc.multiply(pc.subtract(items, pc.multiply(row, width)), rows), row)
    offsets = pa.arange(0, width * rows + 1, width).cast(pa.int32())
    return pa.ListArray.from_arrays(offsets, pa.concat_arrays(columns).take(order))


class _RecordsDigest:
    """A hash of the values, which neither the order of columns nor the size of batches changes."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._values = [hashlib.sha256() for _ in names]
        self._lengths = [0] * len(names)
        self._filled: set[int] = set()

    def add(self, records: Records) -> None:
        for position, texts in enumerate(records.columns):
            if values := text_bytes(texts):
                self._values[position].update(values)
                self._filled.add(position)
            lengths = pc.binary_length(texts)
            if lengths.null_count:
                lengths = lengths.fill_null(0)
            packed = lengths.buffers()[1].slice(4 * lengths.offset, 4 * len(lengths))
            self._lengths[position] = zlib.crc32(packed, self._lengths[position])

    def hexdigest(self) -> str:
        columns = sorted(
            (fold(self._names[at]), self._values[at].hexdigest(), self._lengths[at])
            for at in self._filled
        )
        return hashlib.sha256(ascii(columns).encode()).hexdigest()


class Summary(NamedTuple):
    rows: int
    digest: str | None
    """Equal for files with the same records, and None without any."""
    dropped: Mapping[str, int]
    """How many rows were left out because they are no records, by reason."""
    encoding: str
    nulls: Mapping[str, int]
    """By column, how many texts such as `NA` became NULL."""


def _no_progress(_: int) -> None:
    """Unlike a lambda, it can be pickled."""


@dataclass(eq=False)
class Reading:
    """Iterate over it for the batches, in constant memory. Bad data raises LineageError.

    A column that the table does not name is left out.
    """

    file: DataFile
    table: Table
    progress: Callable[[int], object] = _no_progress
    """Gets counts of bytes that add up to `file.size`."""
    delivered: Delivered | None = None
    summary: Summary = field(init=False, repr=False)
    """Set after the last batch."""

    @property
    def schema(self) -> pa.Schema:
        return _opener(self.table).schema

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        source, matched = _opener(self.table).open(self.file)
        builder = RowBuilder(self.file, self.table, source, matched, self.delivered)
        digest, dropped = _RecordsDigest(source.names), Counter[str]()
        rows = position = 0
        for records in source.records(matched.types):
            dropped.update(records.dropped)
            if not len(records.lines):
                continue
            digest.add(records)
            for arrays in builder.arrays(records):
                rows += len(records.lines)
                yield pa.RecordBatch.from_arrays(arrays, schema=self.schema)
            self.progress(records.position - position)
            position = records.position
        self.progress(self.file.size - position)
        found = digest.hexdigest() if rows else None
        self.summary = Summary(rows, found, dropped, source.encoding, +builder.nulls)


class _Opener:
    """Works out once what a table's files have in common, since there may be thousands."""

    def __init__(self, table: Table) -> None:
        self._table, self._expected = table, expected_columns(table)
        self.schema = pa.schema([(c.name, arrow_type(type_of(c))) for c in stored_columns(table)])
        self._matched: dict[object, MatchedColumns] = {}

    def open(self, file: DataFile) -> tuple[RecordSource, MatchedColumns]:
        source = open_records(file, self._table.loading or Loading(), self._expected)
        if (key := (tuple(source.names), file.accepted)) not in self._matched:
            self._matched[key] = match_columns(file, source, self._table, self._expected)
        return source, self._matched[key]


_opener = lru_cache(maxsize=1)(_Opener)


def unordered_digest(file: DataFile, table: Table) -> int:
    """Equal, within one process, for files with the same records in any order."""
    source, matched = _opener(table).open(file)
    names, total = [*map(fold, source.names)], 0
    for records in source.records(matched.types):
        rows = zip(*(texts.to_pylist() for texts in records.columns), strict=True)
        total += sum(hash(frozenset(zip(names, row, strict=True))) for row in rows)
    return total
