"""A JSON array of records, as the JSON Lines that it stands for."""

import json
import re
from collections.abc import Iterator
from typing import IO

from lineage.ingest import data_file
from lineage.ingest.data_file import DataFile, open_file
from lineage.ingest.text_records import TextFile
from lineage.model import Loading

_BETWEEN = re.compile(r"[ \t\r\n\ufeff]*([][,]?)[ \t\r\n]*")
_LINE_END = re.compile(r"\r?\n\s*")
_END_OF = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode


def json_text(file: DataFile, loading: Loading) -> TextFile:
    with open_file(file) as opened:
        is_array = opened.content.read(1024).lstrip(b" \t\r\n\0\xef\xbb\xbf\xfe\xff")[:1] == b"["
    return (_ArrayText if is_array else TextFile)(file, loading)


class _ArrayText(TextFile):
    """Each record is put on the line where it starts.

    Once two are seen to start on one line, later readings number the records from 1 instead.
    """

    is_as_saved = False
    _shares_lines = False

    def _texts(self, stream: IO[str]) -> Iterator[str]:
        parts: list[str] = []
        written = size = 0
        by_position = self._shares_lines
        for line, record in self._records(stream):
            self._shares_lines |= line <= written
            skipped = 0 if by_position else max(line - written - 1, 0)
            parts += "\n" * skipped, _LINE_END.sub(" ", record), "\n"
            written, size = written + skipped + 1, size + len(record)
            if size > data_file.CHUNK_BYTES:
                yield "".join(parts)
                parts, size = [], 0
        yield from ["".join(parts)] if parts else ()

    def _records(self, stream: IO[str]) -> Iterator[tuple[int, str]]:
        text, at, line, wanted, has_ended = "", 0, 1, "[", False
        while True:
            gap = _BETWEEN.match(text, at)
            assert gap
            start, mark = gap.end(), gap[1]
            place = line + text.count("\n", at, start)
            problem = "it ends before its closing bracket"
            if mark == "]" or text[start : start + 1] == "]":
                rest = text[start + (mark != "]") :] + stream.read(data_file.CHUNK_BYTES)
                if not rest.strip(" \t\r\n\x1a"):
                    return
                problem, has_ended = "more follows its closing bracket", True
            elif mark != wanted and start < len(text):
                problem, has_ended = "a comma is missing between two records", True
            elif mark:
                try:
                    at = _END_OF(text, start)[1]
                except RecursionError:
                    problem, has_ended = "a record is nested too deeply", True
                except json.JSONDecodeError as error:
                    if error.pos < len(text) and not error.msg.startswith("Unterminated"):
                        problem = error.msg.lower().removesuffix(" at")
                    place += text.count("\n", start, error.pos)
                else:
                    yield place, text[start:at]
                    line, wanted = place + text.count("\n", start, at), ","
                    continue
            if len(text) - at > data_file.RECORD_BYTES:
                problem += f", or a record is larger than {data_file.RECORD_SIZE}, the limit"
            elif not has_ended and (more := stream.read(data_file.CHUNK_BYTES)):
                text, at = text[at:] + more, 0
                continue
            fix = "write one array of objects, or one object on each line"
            raise self._file.fault(f"this JSON array is not valid: {problem}", place, fix)
