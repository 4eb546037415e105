"""One file, read for one table as a stream of typed batches."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import pyarrow as pa

from lineage.model import Loading, Table
from lineage.runtime.files.binding import bind, expectation, stored_columns, type_of
from lineage.runtime.files.datafile import DataFile
from lineage.runtime.files.formats import open_source
from lineage.runtime.files.names import fold
from lineage.runtime.files.records import RecordsDigest
from lineage.runtime.files.rows import Delivered, RowBuilder
from lineage.runtime.files.values import arrow_type

Progress = Callable[[int], object]


class Summary(NamedTuple):
    rows: int
    digest: str | None
    """Equal for files with the same records, and None without any."""
    dropped: Mapping[str, int]
    """How many rows were left out because they are no records, by reason."""
    encoding: str


class Reading:
    """Iterate over it for the batches. Bad data raises LineageError."""

    summary: Summary
    """Set after the last batch."""

    def __init__(
        self, file: DataFile, table: Table, progress: Progress, delivered: Delivered | None
    ) -> None:
        self._file, self._table, self._progress, self._delivered = file, table, progress, delivered
        self.schema = pa.schema([(c.name, arrow_type(type_of(c))) for c in stored_columns(table)])

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        file, table = self._file, self._table
        expected = expectation(table)
        source = open_source(file, table.loading or Loading(), expected)
        binding = bind(file, source, table, expected)
        builder = RowBuilder(file, table, source, binding, self._delivered)
        digest, dropped = RecordsDigest(source.names), Counter[str]()
        rows = position = 0
        for records in source.records(binding.types):
            dropped.update(records.dropped)
            if not len(records.lines):
                continue
            digest.add(records)
            for arrays in builder.arrays(records):
                rows += len(records.lines)
                yield pa.RecordBatch.from_arrays(arrays, schema=self.schema)
            self._progress(records.position - position)
            position = records.position
        self._progress(file.size - position)
        self.summary = Summary(rows, digest.hexdigest() if rows else None, dropped, source.encoding)


def unordered_digest(file: DataFile, table: Table) -> int:
    """Equal, within one process, for files with the same records in any order."""
    expected = expectation(table)
    source = open_source(file, table.loading or Loading(), expected)
    names, total = [*map(fold, source.names)], 0
    for records in source.records(bind(file, source, table, expected).types):
        rows = zip(*(texts.to_pylist() for texts in records.columns), strict=True)
        total += sum(hash(frozenset(zip(names, row, strict=True))) for row in rows)
    return total


def _unheard(_: int) -> None:
    """Unlike a lambda, it can be pickled."""


def read_file(
    file: DataFile, table: Table, progress: Progress = _unheard, delivered: Delivered | None = None
) -> Reading:
    """Read a file in constant memory. A column that the table does not name is left out.

    `progress` gets counts of bytes that add up to `file.size`.
    """
    return Reading(file, table, progress, delivered)
