"""The rows of some files on their way to an engine, and the proof that the files stood still."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from lineage.db import Engine
from lineage.ingest import DataFile, Delivered, Reading, Summary, content_hash, read_file
from lineage.model import LineageError, Table
from lineage.model.loading import Doubt
from lineage.runtime.bookkeeping.ledger import deliveries
from lineage.runtime.context import Context


class Content(NamedTuple):
    """A file, as the run first saw it."""

    status: object
    digest: str


def contents(engine: Engine, files: Sequence[DataFile]) -> dict[DataFile, Content]:
    statuses = [_status(file) for file in files]
    digests = engine.each(content_hash, [file.anywhere for file in files])
    return dict(zip(files, map(Content, statuses, digests), strict=True))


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
        for file in self._files:
            self._progress.reading(file.name, file.size)
            delivered = self._delivered.get(file.name)
            reading = read_file(file, self._table, self._progress.advance, delivered)
            yield from reading
            self.finish(file, reading.summary)

    def readings(self) -> dict[DataFile, Reading]:
        return {
            file: read_file(file.anywhere, self._table, delivered=self._delivered.get(file.name))
            for file in self._files
        }

    def finish(self, file: DataFile, summary: Summary) -> None:
        if _status(file) != self._files[file].status:
            message = "this file changed while it was being loaded"
            raise file.fault(message, fix="run again when it is complete")


class FileDelivery(FilePreview):
    """As they are loaded."""

    def __init__(self, context: Context, table: Table, files: Mapping[DataFile, Content]) -> None:
        super().__init__(context, table, files)
        digests = {file.name: content.digest for file, content in files.items()}
        self._delivered = deliveries(context.ledger, table, digests)
        loaded = context.ledger.files.get(table.name, {})
        self._names = {entry.records_hash: name for name, entry in loaded.items()}
        self.read: dict[DataFile, Summary] = {}

    def finish(self, file: DataFile, summary: Summary) -> None:
        super().finish(file, summary)
        first = self._names.setdefault(summary.digest, file.name)
        if summary.digest and first != file.name and Doubt.REPEATS not in file.accepted:
            raise copy_fault(file, first, self._table)
        self.read[file] = summary


def copy_fault(file: DataFile, first: str, table: Table) -> LineageError:
    return file.fault(
        f"this file would give {table.name} the records of {first} again",
        fix=f"remove this copy; if both files are right, run with --accept {Doubt.REPEATS}",
    )
