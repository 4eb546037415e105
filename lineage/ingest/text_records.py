"""A file's records as text, which is what every format is read into."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

from lineage.ingest import data_file
from lineage.ingest.data_file import DataFile
from lineage.model import DataType

BATCH_CELLS = 500_000


@dataclass(frozen=True, slots=True)
class Records:
    columns: Sequence[pa.Array]
    """Text, one array for each of the source's names."""
    lines: pa.Array
    position: int
    """How much of the file's size has been read."""
    native: frozenset[int] = frozenset()
    """The columns that the format itself gave as numbers, which no setting may reinterpret."""
    dropped: Mapping[str, int] = field(default_factory=dict)
    """How many rows were left out because they are no records, by reason."""


class RecordSource(Protocol):
    """A file of any format, opened far enough to know its columns. See `file_formats.FORMATS`."""

    names: Sequence[str]
    header_line: int
    """0 without one."""
    encoding: str
    delimiter: str
    """Empty in a format that has none."""
    kinds: Mapping[int, DataType]
    """The types that the format itself gives to columns, by position."""

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        """Read from the start. `types` says what columns will become, by position."""
        ...


def check_width(file: DataFile, width: int, line: int = 0) -> None:
    if width > data_file.COLUMNS:
        message = f"this file has more than {data_file.COLUMNS:,} columns, the limit"
        raise file.fault(message, line, "split it, or nest the columns in one JSON value")


def text_bytes(texts: pa.Array) -> bytes:
    """All the values end to end, without visiting them one by one."""
    _, offsets, data = texts.buffers()
    if not len(texts) or data is None:
        return b""
    ends = memoryview(offsets).cast("B")[: 4 * (texts.offset + len(texts) + 1)].cast("i")
    return bytes(data[ends[texts.offset] : ends[-1]])


_SHOWN = 80


class BadValue(Exception):
    """`reason` continues a sentence that starts with the value, and never quotes the value."""

    def __init__(self, reason: str, fix: str = "", index: int = 0) -> None:
        super().__init__(reason)
        self.reason = reason
        self.fix = fix or "correct the value, or change the column's type"
        self.index = index
        """The value's place in its batch."""


class Ambiguous(BadValue):
    """A value that a setting would settle."""


def quoted(value: str) -> str:
    return json.dumps(value[:_SHOWN] + "…" * (len(value) > _SHOWN), ensure_ascii=False)
