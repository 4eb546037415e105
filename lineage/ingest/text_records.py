"""A text file as blocks of whole lines, and records as text, which every format is read into."""

import codecs
import io
import json
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Protocol

import pyarrow as pa

from lineage.encoding import UTF_8, WESTERN, encoding_of
from lineage.ingest import data_file
from lineage.ingest.data_file import DataFile, Opened, open_file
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


_END_OF_DOS_FILE = b"\x1a"
_RETURN_COMES_FIRST = re.compile(r"[^\r\n]*+\r++[^\n]")
_UTF_8_AS_WESTERN = re.compile(
    "Ã(?:„|–|œ|Ÿ|‰)|â€|â‚¬|".encode() + b"\xc3\x83\xc2[\xa1-\xbf]|\xc3\x82\xc2[\xa0-\xbf]"
)
"""As these characters are in UTF-8. The bytes are `Ã` or `Â` before one of `¡` to `¿`."""
_KEPT_BYTES = 1 << 16
"""A smaller file is read only once."""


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
            is_whole = opened.content is opened.stored and len(start) == file.size < _KEPT_BYTES
        self._kept = start if is_whole else None
        self._may_be_mixed = self.encoding == WESTERN and not loading.encoding
        # Otherwise RECORD counts line feeds alone, as sed does.
        self.newline = None if _ends_lines_with_returns(start, self.encoding) else "\n"

    def blocks(self) -> Generator[Block, None, None]:
        """Read from the start. Raises LineageError for bytes that are not text in the encoding."""
        line = 1
        with self._open() as opened:
            try:
                for data in self._as_utf_8(opened):
                    opened.check_expansion()
                    if self._may_be_mixed and (found := _UTF_8_AS_WESTERN.search(data)):
                        message = f"this line is in UTF-8, and other lines are in {WESTERN}"
                        line += data.count(b"\n", 0, found.start())
                        raise self._file.fault(message, line, self.encoding_fix)
                    data = self._whole_lines(data, line)
                    if not data.isascii() and (at := _first_invalid(data)) >= 0:
                        raise self._undecodable(line + data.count(b"\n", 0, at))
                    block = Block(data, line, data.count(b"\n"), opened.stored.tell())
                    yield block
                    line += block.count
            except UnicodeError:
                raise self._undecodable() from None
            except (LookupError, ValueError):
                message = f'there is no encoding "{self.encoding}"'
                raise self._file.fault(message, fix=self.encoding_fix) from None

    def _open(self) -> AbstractContextManager[Opened]:
        if self._kept is None:
            return open_file(self._file)
        content = io.BytesIO(self._kept)
        return nullcontext(Opened(self._file, content, content))

    def _as_utf_8(self, opened: Opened) -> Iterator[bytes]:
        """Bytes that do not decode pass as surrogates, and so stay invalid."""
        content = opened.content
        if self.is_as_saved and self.newline and self.encoding == UTF_8:
            yield from (part + content.readline(data_file.RECORD_BYTES) for part in opened.chunks())
            return
        with io.TextIOWrapper(content, self.encoding, "surrogateescape", self.newline) as stream:
            yield from (text.encode(errors="surrogatepass") for text in self._texts(stream))

    def _texts(self, stream: IO[str]) -> Iterator[str]:
        while text := stream.read(data_file.CHUNK_BYTES):
            yield text + stream.readline(data_file.RECORD_BYTES)

    def _whole_lines(self, data: bytes, line: int) -> bytes:
        if len(data) - data.rfind(b"\n", 0, -1) > data_file.RECORD_BYTES:
            message = f"this line is longer than {data_file.RECORD_SIZE}, the limit"
            line += data.count(b"\n", 0, -1)
            raise self._file.fault(message, line, "write one record on each line")
        if line == 1:
            data = data.removeprefix(codecs.BOM_UTF8)
        if not data.endswith(b"\n"):
            data = data.removesuffix(_END_OF_DOS_FILE) + b"\n"
        return data.replace(b"\r\n", b"\n") if b"\r" in data else data

    def _undecodable(self, line: int = 0) -> LineageError:
        message = f"this {'line' if line else 'file'} is not valid {self.encoding} text"
        return self._file.fault(message, line, self.encoding_fix)


def _first_invalid(data: bytes) -> int:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return error.start
    return -1


def _ends_lines_with_returns(start: bytes, encoding: str) -> bool:
    """As an old Mac does, whose spreadsheets still put line feeds inside a cell."""
    try:
        text = start.decode(encoding, "ignore")
    except (LookupError, ValueError):
        return False  # reading the file reports it
    return "\n" not in text or (
        bool(_RETURN_COMES_FIRST.match(text)) and text.count("\r") > text.count("\n")
    )
