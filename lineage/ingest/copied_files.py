"""A file that a COPY statement names, read as COPY reads it.

Columns go by position, an empty string is not NULL, and every line is a record.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest.csv_style import CsvStyle, csv
from lineage.ingest.data_file import RECORD_BYTES, DataFile
from lineage.ingest.delimited import Delimited
from lineage.ingest.delimited_layout import VALUE, Layout, find_layout
from lineage.ingest.match_columns import ExpectedColumns, fold
from lineage.ingest.text_records import Block, Records, text_bytes
from lineage.model import DataType, Loading
from lineage.model.loading import Copy

_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))", re.DOTALL)
_LETTERS = dict(zip(b"bfnrtv", b"\b\f\n\r\t\v", strict=True))


@dataclass(frozen=True, slots=True, kw_only=True)
class CopyStyle(CsvStyle):
    """Unless it is `quoted`, this is PostgreSQL's text format, which has backslashes."""

    copy: Copy

    def reader(self, lines: Iterator[str], strict: bool) -> Iterator[list[str]]:
        """A cell that is NULL is None."""
        d, q, e = map(re.escape, (self.delimiter, self.copy.quote, self.copy.escape or ""))
        inside = f"{q}(?:{e}[{e}{q}]|[^{q}])*+{q}" if self.quoted else r"\\."
        special = q if self.quoted else r"\\"
        field = re.compile(f"(?s)((?:[^{d}{special}]++|{inside})*+){d}")
        whole = re.compile(f"(?s)(?:[^{special}]++|{inside})*+")
        reopened = self.copy.quote if self.quoted else ""

        def value(raw: str) -> Any:
            if raw in self.copy.null:
                return None
            if not self.quoted:
                return _ESCAPE.sub(_escaped, raw.encode()).decode() if "\\" in raw else raw
            return re.sub(inside, unquoted, raw) if reopened in raw else raw

        def unquoted(found: re.Match[str]) -> str:
            return re.sub(f"{e}([{e}{q}])", r"\1", found[0][1:-1])

        for line in lines:
            parts, size = [line], 0
            while not whole.fullmatch(reopened * bool(size) + parts[-1][:-1]):
                parts.append(next(lines, ""))
                if not parts[-1] or (size := size + len(parts[-1])) > RECORD_BYTES:
                    raise csv.Error("field limit" if parts[-1] else "end of data")
            try:
                yield list(map(value, field.findall("".join(parts)[:-1] + self.delimiter)))
            except UnicodeError:
                raise csv.Error("its escapes give bytes that are not UTF-8") from None


def _escaped(found: re.Match[bytes]) -> bytes:
    octal, hexadecimal, other = found.groups()
    if other:
        return bytes([_LETTERS.get(other[0], other[0])])
    return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF])


class Copied(Delimited):
    is_literal = True

    def __init__(self, file: DataFile, loading: Loading, expected: ExpectedColumns) -> None:
        assert file.copy
        self._copy = copy = file.copy
        super().__init__(
            file, replace(loading, encoding=copy.encoding or loading.encoding), expected
        )

    def _find_layout(self, start: list[str], expected: ExpectedColumns) -> Layout:
        copy, start = self._copy, start[self._copy.skip :]
        delimiter, has_header = copy.delimiter, copy.header
        if not delimiter or copy.escape is None:
            given = Loading(header=False, file_columns=copy.columns, delimiter=delimiter)
            found = find_layout(self._file, start, given, ExpectedColumns(copy.columns)).style
            delimiter = found.delimiter
            copy = replace(copy, escape=copy.escape or ("\\" if found.escaped else '"'))
        style = CopyStyle(delimiter, copy.format != "text" and bool(copy.quote), copy=copy)
        self._copy, first = copy, list[str]()
        with suppress(csv.Error):
            rows = style.reader((f"{line}\n" for line in start), strict=False)
            first = [cell or "" for cell in next(rows, [])]
        is_named = list(map(fold, first)) == list(map(fold, copy.columns))
        if has_header == "match" and not is_named:
            message = f"the header is not {', '.join(copy.columns)}, as HEADER MATCH asks"
            raise self._file.fault(message, copy.skip + 1, f"correct it, or {copy.location}")
        if has_header is None:
            typed = [c for n, c in zip(copy.columns, first, strict=False) if n in expected.typed]
            is_word = (
                c.isidentifier() and c.lower() not in ("true", "false", "t", "f") for c in typed
            )
            has_header = is_named or (any(is_word) and not any(map(VALUE.fullmatch, typed)))
        return Layout(style, copy.columns, 0, copy.skip + 1 + bool(has_header))

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        for records in self._rows():
            named = zip(self.names, records.columns, strict=True)
            yield replace(records, columns=[self._forced(*column) for column in named])

    def _forced(self, name: str, texts: pa.Array) -> pa.Array:
        copy = self._copy
        values = texts.fill_null(copy.null[0]) if {name, "*"} & {*copy.force_not_null} else texts
        if {name, "*"} & {*copy.force_null}:
            is_null = pc.is_in(texts, pa.array(copy.null))
            return pc.if_else(is_null, pa.scalar(None, pa.string()), values)
        return values

    def _body(self, waiting: list[Block]) -> Iterator[Block]:
        """A line of `\\.` ends the data, unless it is inside quotes."""
        for block in super()._body(waiting):
            end = (b"\n" + block.data).find(b"\n\\.\n")
            if end < 0 or (self.style.quoted and block.data.count(b'"', 0, end) % 2):
                yield block
                continue
            if end:
                yield replace(block, data=block.data[:end], count=block.line_at(end) - block.line)
            return

    def _parse_regular(self, block: Block, null: Sequence[str] = ()) -> Records | None:
        copy = self._copy
        if (copy.quote, copy.escape) != ('"', '"') or b"\n\n" in b"\n" + block.data:
            return None
        records = super()._parse_regular(block, copy.null)
        if (
            records
            and not self.style.quoted
            and any(b"\\" in text_bytes(c) for c in records.columns)
        ):
            return None
        return records
