"""A file's records as text, which is what every format is read into."""

import hashlib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from lineage.model import DataType
from lineage.runtime.files import limits
from lineage.runtime.files.datafile import DataFile
from lineage.runtime.files.names import fold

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


class Source(Protocol):
    """A file of any format, opened far enough to know its columns."""

    names: Sequence[str]
    header_line: int
    encoding: str
    kinds: Mapping[int, DataType]
    """The types that the format itself gives to columns, by position."""

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        """Read from the start. `types` says what columns will become, by position."""
        ...


def check_width(file: DataFile, width: int, line: int = 0) -> None:
    if width > limits.COLUMNS:
        message = f"this file has more than {limits.COLUMNS:,} columns, the limit"
        raise file.fault(message, line, "split it, or nest the columns in one JSON value")


def text_bytes(texts: pa.Array) -> bytes:
    """All the values end to end, without visiting them one by one."""
    _, offsets, data = texts.buffers()
    if not len(texts) or data is None:
        return b""
    ends = memoryview(offsets).cast("B")[: 4 * (texts.offset + len(texts) + 1)].cast("i")
    return bytes(data[ends[texts.offset] : ends[-1]])


class RecordsDigest:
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
