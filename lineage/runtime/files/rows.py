"""A table's rows, from one batch of a file's records."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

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
from lineage.runtime.files.binding import Binding, source_of, stored_columns, type_of
from lineage.runtime.files.compute import Formula
from lineage.runtime.files.datafile import DataFile
from lineage.runtime.files.defaults import default_text
from lineage.runtime.files.names import fold
from lineage.runtime.files.records import Records, Source
from lineage.runtime.files.spelling import Spelling
from lineage.runtime.files.survey import Survey
from lineage.runtime.files.unfit import Unfit, quoted
from lineage.runtime.files.values import arrow_type, convert

_OURS = Spelling(native=True)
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
    chosen: Mapping[str, str]
    """The value that each EachValue column has in these rows."""
    built: dict[str, pa.Array | None] = field(default_factory=dict)
    """None while a column is being built."""

    def __len__(self) -> int:
        return len(self.records.lines)


class RowBuilder:
    def __init__(
        self,
        file: DataFile,
        table: Table,
        source: Source,
        binding: Binding,
        delivered: Delivered | None,
    ) -> None:
        self._file, self._table, self._names, self._binding = file, table, source.names, binding
        self._columns, self._delivered = stored_columns(table), delivered
        loading = table.loading or Loading()
        self._redacted = set(map(fold, loading.redacted))
        self._survey = Survey(file, source, loading, binding.types)
        self._now = datetime.now(UTC)
        self._formulas = {
            column.name: Formula(column, column.source)
            for column in self._columns
            if isinstance(column.source, Computed)
        }

    def arrays(self, records: Records) -> Iterator[list[pa.Array]]:
        """The table's columns, once for each EachValue. Raises the fault on the earliest line."""
        self._survey.notice(records)
        ranges = {c.name: c.source.values for c in self._columns if isinstance(c.source, EachValue)}
        for values in product(*ranges.values()):
            batch = _Batch(records, dict(zip(ranges, values, strict=True)))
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
        positions = self._binding.positions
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
                group = self._binding.groups[pattern]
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
        texts = batch.records.columns[position]
        try:
            return convert(texts, datatype, self._survey.spelling(position, batch.records))
        except Unfit as unfit:
            raise self._fault(column, unfit, batch, [texts], [self._names[position]]) from None

    def _constant(self, column: Column, text: str | None, batch: _Batch) -> pa.Array:
        texts = pa.array([text], pa.string())
        return pa.repeat(self._ours(column, texts, batch)[0], len(batch))

    def _record_numbers(self, column: Column, batch: _Batch) -> pa.Array:
        try:
            return batch.records.lines.cast(arrow_type(type_of(column)))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return self._ours(column, batch.records.lines.cast(pa.string()), batch)

    def _computed(self, column: Column, source: Computed, batch: _Batch) -> pa.Array:
        inputs = [self._column(self._parameter(column, name), batch) for name in source.parameters]
        inputs += [batch.records.columns[self._binding.positions[n]] for n in source.file_columns]
        names = (*source.parameters, *source.file_columns)
        try:
            texts = self._formulas[column.name].texts(inputs, len(batch))
        except Unfit as unfit:
            raise self._fault(column, unfit, batch, inputs, names) from None
        return self._ours(column, texts, batch, names)

    def _parameter(self, column: Column, name: str) -> Column:
        for other in self._columns:
            if fold(other.name) == fold(name):
                return other
        message = f'"{column.name}" is computed from "{name}", which is not a loaded column'
        raise fault(message, column.location, "name a column that is not generated")

    def _ours(
        self, column: Column, texts: pa.Array, batch: _Batch, names: Sequence[str] = ()
    ) -> pa.Array:
        try:
            return convert(texts, type_of(column), _OURS)
        except Unfit as unfit:
            raise self._fault(column, unfit, batch, [texts], names) from None

    def _fault(
        self,
        column: Column,
        unfit: Unfit,
        batch: _Batch,
        inputs: Sequence[pa.Array],
        names: Sequence[str],
    ) -> LineageError:
        found = (values[unfit.index].as_py() for values in inputs)
        value = ", ".join("NULL" if each is None else quoted(str(each)) for each in found)
        if not value or self._redacted & set(map(fold, (column.name, *names))):
            value = "the value"
        is_renamed = column.name not in self._formulas and names
        origin = f' from "{names[0]}"' if is_renamed and fold(names[0]) != fold(column.name) else ""
        message = f'column "{column.name}" ({type_of(column)}){origin}: {value} {unfit.reason}'
        return self._file.fault(message, batch.records.lines[unfit.index].as_py(), unfit.fix)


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
