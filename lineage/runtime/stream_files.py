"""The rows of files on their way to an engine, with a check that no file changes meanwhile."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import pyarrow as pa

from lineage.db import Engine
from lineage.ingest import DataFile, Delivered, Reading, Summary, content_hash
from lineage.ingest.delimited import Grid
from lineage.ingest.file_formats import open_records
from lineage.ingest.match_columns import expected_columns
from lineage.model import LineageError, Table
from lineage.model.loading import Doubt, Stamp
from lineage.runtime.bookkeeping.ledger import Ledger, LoadEntry, utc_now
from lineage.runtime.context import Context

SUPPLIED_ROW_ID = "[0-9]{8}-[0-9]{4}-[0-9]{12}"
"""The load, the revision and the line. Padded, so that they sort as numbers."""
_BATCH_BYTES = 1 << 19
"""Smaller batches are joined, since an engine pays for each."""
_TICK = timedelta(microseconds=1)


class Content(NamedTuple):
    """A file, as the run first saw it."""

    status: object
    digest: str


def contents(engine: Engine, files: Sequence[DataFile]) -> dict[DataFile, Content]:
    statuses = [_status(file) for file in files]
    digests = engine.each(content_hash, [file.anywhere for file in files])
    return dict(zip(files, map(Content, statuses, digests), strict=True))


def is_read_by_position(file: DataFile, table: Table) -> bool:
    """Whether the order of the table's columns decides which of the file's values each gets."""
    if not table.loading or table.loading.file_columns:
        return False
    records = open_records(file, table.loading, expected_columns(table))
    return isinstance(records, Grid) and not records.header_line


def _status(file: DataFile) -> object:
    """Changes when the file is written to, moved or replaced."""
    try:
        status = file.path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


class FilePreview:
    """The batches of several files, one file after the other, without the stamps of a load."""

    def __init__(self, context: Context, table: Table, files: Mapping[DataFile, Content]) -> None:
        self._progress, self._table, self._files = context.progress, table, files
        self._delivered: Mapping[str, Delivered] = {}

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        held: list[pa.RecordBatch] = []
        size = 0
        for batch in self._batches():
            held.append(batch)
            if (size := size + batch.get_total_buffer_size()) > _BATCH_BYTES:
                yield pa.concat_batches(held) if held[1:] else batch
                held, size = [], 0
        yield from [pa.concat_batches(held)] if held else ()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        for file in self._files:
            self._progress.reading(file.name, file.size)
            delivered = self._delivered.get(file.name)
            reading = Reading(file, self._table, self._progress.advance, delivered)
            yield from reading
            self.finish(file, reading.summary)

    def readings(self) -> dict[DataFile, Reading]:
        return {
            file: Reading(file.anywhere, self._table, delivered=self._delivered.get(file.name))
            for file in self._files
        }

    def finish(self, file: DataFile, summary: Summary) -> None:
        if _status(file) != self._files[file].status:
            message = "this file changed while it was being loaded"
            raise file.fault(message, fix="run again when it is complete")


class FileDelivery(FilePreview):
    """As they are loaded. Each is added to `read` when it ends."""

    def __init__(
        self,
        context: Context,
        table: Table,
        files: Mapping[DataFile, Content],
        read: dict[DataFile, Summary] | None = None,
    ) -> None:
        super().__init__(context, table, files)
        digests = {file.name: content.digest for file, content in files.items()}
        self._delivered = deliveries(context.ledger, table, digests)
        loaded = context.ledger.files.get(table.name, {})
        self._names = {entry.records_hash: name for name, entry in loaded.items()}
        self._read = {} if read is None else read

    def finish(self, file: DataFile, summary: Summary) -> None:
        super().finish(file, summary)
        first = self._names.setdefault(summary.digest, file.name)
        if summary.digest and first != file.name and Doubt.REPEATS not in file.accepted:
            raise copy_fault(file, first, self._table)
        self._read[file] = summary


def copy_fault(file: DataFile, first: str, table: Table) -> LineageError:
    return file.fault(
        f"this file would give {table.name} the records of {first} again",
        fix=f"remove this copy; if both files are right, run with --accept {Doubt.REPEATS}",
    )


def deliveries(
    ledger: Ledger,
    table: Table,
    digests: Mapping[str, str],
    in_place_of: Mapping[str, str] | None = None,
) -> dict[str, Delivered]:
    """The ingestion columns of each file, given the hash of its content, if the table has any.

    A file keeps its number and its time for good, so a reload orders the rows as before. New
    content under its name is a new revision, whose lines have new row ids. `in_place_of` names,
    for a new file, the one in whose place it comes as a new revision.
    """
    if not any(isinstance(column.source, Stamp) for column in table.columns):
        return {}
    loads: dict[str, tuple[int, datetime]] = {}
    revisions: dict[int, dict[tuple[str, str], int]] = {}
    for entry in (entry for entry in ledger.read(LoadEntry) if entry.table_name == table.name):
        loads[entry.file] = entry.load, entry.loaded_at
        revisions.setdefault(entry.load, {})[entry.file, entry.content_hash] = entry.revision
    loads = {new: loads[old] for new, old in (in_place_of or {}).items() if old in loads} | loads
    now = utc_now()
    latest = max((at for _, at in loads.values()), default=datetime.min)
    found, entries = {}, []
    for file, digest in digests.items():
        if file not in loads:
            latest = max(now, latest + _TICK)
            loads[file] = len(revisions) + 1, latest
        load, at = loads[file]
        known = revisions.setdefault(load, {})
        if (file, digest) not in known:
            known[file, digest] = len(known) + 1
            entries.append(LoadEntry(table.name, file, digest, load, len(known), at))
        row = f"{load:08}-{known[file, digest]:04}-"
        found[file] = Delivered(f"{load:08}", at.isoformat(" "), row)
    ledger.add(entries)
    return found
