"""A text file as blocks of whole lines, in UTF-8 with plain line ends."""

import io
import re
from collections.abc import Generator
from dataclasses import dataclass
from itertools import chain

from lineage.encoding import WESTERN, encoding_of
from lineage.ingest import data_file
from lineage.ingest.data_file import DataFile, open_file
from lineage.model import LineageError, Loading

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
        self._newline = None if _ends_lines_with_returns(start, self.encoding) else "\n"

    def blocks(self) -> Generator[Block, None, None]:
        """Read from the start. Raises LineageError for bytes that are not text in the encoding."""
        line = 1
        with open_file(self._file) as opened:
            try:
                # Bytes that do not decode pass as surrogates, so that `encode` tells their place.
                stream = io.TextIOWrapper(
                    opened.content, self.encoding, "surrogateescape", self._newline
                )
                while text := stream.read(data_file.CHUNK_BYTES):
                    text += stream.readline(data_file.RECORD_BYTES)
                    opened.check_expansion()
                    if self._may_be_mixed and (found := _UTF_8_AS_WESTERN.search(text)):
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
