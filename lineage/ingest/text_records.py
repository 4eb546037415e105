"""A text file as blocks of whole lines, and records as text, which every format is read into."""

import io
import json
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Protocol

import pyarrow as pa

from lineage.encoding import WESTERN, encoding_of
from lineage.ingest import data_file
from lineage.ingest.data_file import DataFile, open_file
from lineage.model import DataType, LineageError, Loading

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


_END_OF_DOS_FILE = "\x1a"
_RETURN_COMES_FIRST = re.compile(r"[^\r\n]*+\r++[^\n]")
_UTF_8_AS_WESTERN = re.compile("Ã[¡-¿„–œŸ‰]|Â[\xa0-¿]|â€|â‚¬")


@dataclass(frozen=True, slots=True)
class Block:
    data: bytes
    """Every line ends in a line feed."""
    line: int
    """The number of the first line."""
    count: int
    position: int
    """How much of the file's size has been read."""

    def lines(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]

    def line_at(self, offset: int) -> int:
        return self.line + self.data.count(b"\n", 0, offset)

    def from_line(self, line: int) -> "Block":
        skipped = min(max(line - self.line, 0), self.count)
        data = self.data.split(b"\n", skipped)[-1] if skipped else self.data
        return Block(data, self.line + skipped, self.count - skipped, self.position)


class TextFile:
    is_as_saved = True
    """False if its lines are made from a file that is laid out otherwise."""

    def __init__(self, file: DataFile, loading: Loading) -> None:
        self._file = file
        self.encoding_fix = loading.fix(
            "save it as UTF-8", "set `encoding` to its own, such as windows-1250 or shift_jis"
        )
        with open_file(file) as opened:
            chunks = (
                part
                if part[-1:].isascii()
                else part + opened.content.readline(data_file.RECORD_BYTES)
                for part in opened.chunks()
            )
            start = next(chunks, b"")
            self.encoding = encoding_of(chain([start], chunks), loading.encoding)
        self._may_be_mixed = self.encoding == WESTERN and not loading.encoding
        # Otherwise RECORD counts line feeds alone, as sed does.
        self.newline = None if _ends_lines_with_returns(start, self.encoding) else "\n"

    def blocks(self) -> Generator[Block, None, None]:
        """Read from the start. Raises LineageError for bytes that are not text in the encoding."""
        line = 1
        with open_file(self._file) as opened:
            try:
                # Bytes that do not decode pass as surrogates, so that `encode` tells their place.
                stream = io.TextIOWrapper(
                    opened.content, self.encoding, "surrogateescape", self.newline
                )
                for text in self._texts(stream):
                    opened.check_expansion()
                    may_be_mixed = self._may_be_mixed and any(sign in text for sign in "ÃÂâ")
                    if may_be_mixed and (found := _UTF_8_AS_WESTERN.search(text)):
                        message = f"this line is in UTF-8, and other lines are in {WESTERN}"
                        line += text.count("\n", 0, found.start())
                        raise self._file.fault(message, line, self.encoding_fix)
                    data = self._whole_lines(text, line).encode()
                    block = Block(data, line, data.count(b"\n"), opened.stored.tell())
                    yield block
                    line += block.count
            except UnicodeEncodeError as error:
                raise self._undecodable(line + error.object.count("\n", 0, error.start)) from None
            except UnicodeError:
                raise self._undecodable() from None
            except (LookupError, ValueError):
                message = f'there is no encoding "{self.encoding}"'
                raise self._file.fault(message, fix=self.encoding_fix) from None

    def _texts(self, stream: IO[str]) -> Iterator[str]:
        while text := stream.read(data_file.CHUNK_BYTES):
            yield text + stream.readline(data_file.RECORD_BYTES)

    def _whole_lines(self, text: str, line: int) -> str:
        if len(text) - text.rfind("\n", 0, -1) > data_file.RECORD_BYTES:
            message = f"this line is longer than {data_file.RECORD_SIZE}, the limit"
            line += text.count("\n", 0, -1)
            raise self._file.fault(message, line, "write one record on each line")
        if line == 1:
            text = text.removeprefix("\ufeff")
        if not text.endswith("\n"):
            text = text.removesuffix(_END_OF_DOS_FILE) + "\n"
        return text.replace("\r\n", "\n") if "\r" in text else text

    def _undecodable(self, line: int = 0) -> LineageError:
        message = f"this {'line' if line else 'file'} is not valid {self.encoding} text"
        return self._file.fault(message, line, self.encoding_fix)


def _ends_lines_with_returns(start: bytes, encoding: str) -> bool:
    """As an old Mac does, whose spreadsheets still put line feeds inside a cell."""
    try:
        text = start.decode(encoding, "ignore")
    except (LookupError, ValueError):
        return False  # reading the file reports it
    return "\n" not in text or (
        bool(_RETURN_COMES_FIRST.match(text)) and text.count("\r") > text.count("\n")
    )
