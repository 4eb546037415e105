"""A text file as blocks of whole lines, in UTF-8 with plain line ends."""

import codecs
import json
import re
from collections.abc import Generator
from dataclasses import dataclass
from itertools import chain

from lineage.runtime.files import limits
from lineage.runtime.files.datafile import DataFile, open_file

_FIX = "set `encoding` to the file's own, such as utf-8, windows-1252 or shift_jis"
# In Western text, accented letters neither pair up as UTF-8 does nor fill whole words.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]|[\x80-\xff]{4}")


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


def blocks(file: DataFile, encoding: str | None) -> Generator[Block, None, None]:
    decoder = _Decoder(file, encoding)
    line, rest, line_end = 1, b"", b""
    with open_file(file) as opened:
        for chunk in chain(opened.chunks(), [b""]):
            data = rest + decoder.to_utf8(chunk, line)
            line_end = line_end or _line_end(data)
            if not chunk:
                # DOS programs end a file with Ctrl-Z.
                data = data.removesuffix(b"\x1a")
                data += line_end if data else b""
            # A carriage return at the very end may be half of a line end.
            cut = data.rfind(line_end, 0, len(data) - (line_end == b"\r" and bool(chunk))) + 1
            cut += line_end == b"\r" and data[cut : cut + 1] == b"\n"
            data, rest = _with_line_feeds(data[:cut], line_end), data[cut:]
            if data:
                block = Block(data, line, data.count(b"\n"), opened.stored.tell())
                yield block
                line += block.count
            if len(rest) > limits.RECORD_BYTES:
                size = limits.RECORD_BYTES // limits.MEGABYTE
                message = f"this line is longer than {size} MB, the limit"
                raise file.fault(message, line, "write one record on each line")


def _line_end(start: bytes) -> bytes:
    """A carriage return alone ends a line only in a file that has them throughout."""
    lone = start.count(b"\r") - start.count(b"\r\n")
    return b"\r" if lone > start.count(b"\n") and re.match(rb"[^\r\n]*\r++(?!\n)", start) else b"\n"


def _with_line_feeds(data: bytes, line_end: bytes) -> bytes:
    if b"\r" not in data:
        return data
    return data.replace(b"\r\n", b"\n").replace(line_end, b"\n")


class _Decoder:
    """ASCII passes as it is, so the first chunk with other bytes settles the encoding."""

    def __init__(self, file: DataFile, encoding: str | None) -> None:
        self._file = file
        self._encoding = encoding
        self._guessed = False
        self._decoder: codecs.IncrementalDecoder | None = None

    def to_utf8(self, chunk: bytes, line: int) -> bytes:
        if line == 1 and not self._decoder and (marked := json.detect_encoding(chunk)) != "utf-8":
            self._encoding = marked
        if not self._encoding:
            if chunk.isascii():
                return chunk
            from bs4 import UnicodeDammit

            sample = chunk[: chunk.rfind(b"\n") + 1] if chunk[-1:] >= b"\x80" else chunk
            found = UnicodeDammit(sample or chunk, user_encodings=["utf-8", "windows-1252"])
            self._guessed = found.original_encoding != "utf-8"
            self._encoding = "windows-1252" if self._guessed else "utf-8"
        if self._guessed and (odd := _NOT_WESTERN.search(chunk)):
            message = "the encoding is unclear: this file is neither all UTF-8 nor all Windows-1252"
            raise self._file.fault(message, line + chunk.count(b"\n", 0, odd.start()), _FIX)
        return self._decode(chunk, self._encoding, line)

    def _decode(self, chunk: bytes, encoding: str, line: int) -> bytes:
        try:
            b"a".decode(encoding, "ignore")  # refuses codecs that are not for text
            self._decoder = self._decoder or codecs.getincrementaldecoder(encoding)()
            return self._decoder.decode(chunk, final=not chunk).encode()
        except LookupError:
            raise self._file.fault(f'there is no encoding "{encoding}"', fix=_FIX) from None
        except UnicodeError as error:
            before = chunk[: getattr(error, "start", 0)].decode(encoding, "ignore")
            message = f"this line is not valid {encoding} text"
            raise self._file.fault(message, line + before.count("\n"), _FIX) from None
