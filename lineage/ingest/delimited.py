"""CSV and its kin, with the physical line of every record.

Arrow parses each block that is provably regular. Any other goes through Python's strict reader,
which either copes or says exactly what is wrong.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import reduce
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from lineage.ingest import data_file
from lineage.ingest.csv_style import csv, is_well_quoted
from lineage.ingest.data_file import DataFile
from lineage.ingest.delimited_layout import Layout, find_layout
from lineage.ingest.match_columns import ExpectedColumns, fold
from lineage.ingest.text_records import Block, Records, TextFile, check_width, quoted, text_bytes
from lineage.ingest.totals_rows import without_totals
from lineage.model import DataType, LineageError, Loading
from lineage.model.diagnostics import counted

EMPTY_ROW = "EMPTY ROW"

HEAD_LINES = 1000


class Grid(ABC):
    """Rows that people may have laid out, with titles, a header and totals."""

    def __init__(
        self, file: DataFile, loading: Loading, expected: ExpectedColumns, start: list[str]
    ) -> None:
        self._file, self._loading = file, loading
        self._layout = layout = self._find_layout(start, expected)
        self.style = layout.style
        self.names: Sequence[str] = [name.strip() for name in layout.names]
        self.header_line = layout.header_line
        self.delimiter = layout.style.delimiter
        self.kinds: Mapping[int, DataType] = {}
        check_width(file, len(self.names), self.header_line)
        self._header = [name.strip() for name in layout.header]

    def _find_layout(self, start: list[str], expected: ExpectedColumns) -> Layout:
        return find_layout(self._file, start, self._loading, expected)

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        return without_totals(self._file, self._rows)

    @abstractmethod
    def _rows(self) -> Iterator[Records]: ...

    def _refuse_second_header(self, records: Records) -> None:
        """Files that were joined need not agree on the header's letter case, padding or quotes."""
        if len(self._header) < 2:
            return
        longest = self._header.index(max(self._header, key=len))
        texts = records.columns[longest]
        if self._header[longest].encode().lower() not in text_bytes(texts).lower():
            return
        bare = pc.utf8_trim(pc.utf8_trim_whitespace(texts), '"\ufeff ')
        alike = pc.equal(pc.utf8_lower(bare), self._header[longest].lower()).fill_null(False)
        for index in pc.indices_nonzero(alike).to_pylist():
            cells = (fold(column[index].as_py() or "").strip('"') for column in records.columns)
            if all(cell == fold(name) for cell, name in zip(cells, self._header, strict=True)):
                fix = "remove this line, or put the joined files in a folder named after the table"
                line = records.lines[index].as_py()
                raise self._file.fault("the header is repeated here", line, fix)


class Delimited(Grid):
    is_literal = False
    """Whether an empty row is a record, and an empty string a value."""

    def __init__(self, file: DataFile, loading: Loading, expected: ExpectedColumns) -> None:
        self._file, self._has_redacted = file, expected.has_redacted
        self.text = TextFile(file, loading)
        self.encoding = self.text.encoding
        start = self._first_lines()
        super().__init__(file, loading, expected, start)
        if self.header_line:
            self._check_header(start[self.header_line - 1 : self._layout.first_line - 1])

    def _first_lines(self) -> list[str]:
        """And any later ones of the first block that show how it escapes a quote."""
        lines: list[bytes] = []
        with closing(self.text.blocks()) as found:
            for block in found:
                lines += block.data.split(b"\n", -1 if b'\\"' in block.data else HEAD_LINES)[:-1]
                if len(lines) >= HEAD_LINES or block.line > 1:
                    break
        if lines and b"\0" in lines[0]:
            message = "this is not a text file, or it is UTF-16 without a byte-order mark"
            raise self._file.fault(message, fix=self.text.encoding_fix)
        return [line.decode() for line in lines]

    def _check_header(self, lines: Sequence[str]) -> None:
        try:
            list(self.style.reader((f"{line}\n" for line in lines), strict=True))
        except csv.Error as error:
            raise self._malformed(error, self.header_line) from None

    def _rows(self) -> Iterator[Records]:
        put_back: list[Block] = []
        blocks = self._body(put_back)
        for block in blocks:
            records = self._parse_regular(block)
            if not records and self.style.quoted and (parts := _before_open_quote(block)):
                block, rest = parts
                put_back.append(rest)
                records = self._parse_regular(block)
            if not records:
                records, rest = self._parse_strictly(block, blocks)
                put_back.append(rest)
            self._refuse_second_header(records)
            if len(records.lines) or records.dropped:
                yield records

    def _body(self, waiting: list[Block]) -> Iterator[Block]:
        """The blocks below the header. One that the caller adds to `waiting` comes next."""
        for whole in self.text.blocks():
            whole = whole.from_line(self._layout.first_line)
            waiting.append(replace(whole, data=self.style.with_doubled_quotes(whole.data)))
            while waiting:
                if (block := waiting.pop()).count:
                    yield block

    def _parse_regular(self, block: Block, null: Sequence[str] = ("",)) -> Records | None:
        data, style = block.data, self.style
        has_quotes = style.quoted and b'"' in data
        if style.spaced or len(style.delimiter.encode()) > 1 or b"\r" in data:
            return None
        if data.startswith("\ufeff".encode()):  # Arrow would drop it
            return None
        if not self.is_literal and (columns := style.few_columns(block, len(self.names))):
            return _without_empty_rows(columns, block)
        if has_quotes and not is_well_quoted(data, style.delimiter):
            return None
        names = list(map(str, range(len(self.names))))
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=style.delimiter,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                    ignore_empty_lines=False,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=null,
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=not self.is_literal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        if self.is_literal:
            return Records(columns, _lines(block, columns), block.position)
        return _without_empty_rows(columns, block)

    def _parse_strictly(self, block: Block, further: Iterator[Block]) -> tuple[Records, Block]:
        """Reads on into further blocks only to finish a quoted value, and gives back the rest."""
        start = next_line = block.line
        end, last = block.line + block.count, block

        def feed() -> Iterator[str]:
            nonlocal next_line, last
            for last in chain([block], further):
                for line in last.lines():
                    next_line += 1
                    yield line + "\n"

        rows, lines, empty = [], [], 0
        try:
            style = replace(self.style, escaped="") if self.style.escaped else self.style
            for row in style.reader(feed(), strict=True):
                if self._is_record(row):
                    if len(row) != len(self.names):
                        raise self._ragged(row, start)
                    rows.append(row)
                    lines.append(start)
                elif len(row) > 1 or len(self.names) == 1:
                    empty += 1
                start = next_line
                if next_line >= end:
                    break
        except csv.Error as error:
            raise self._malformed(error, start) from None
        fields = zip(*rows, strict=True) if rows else [()] * len(self.names)
        empty_text = "" if self.is_literal else None
        columns = [
            pa.array([empty_text if cell == "" else cell for cell in cells], pa.string())
            for cells in fields
        ]
        numbers, rest = pa.array(lines, pa.int64()), last.from_line(next_line)
        return Records(columns, numbers, last.position, dropped=_empty_rows(empty)), rest

    def _is_record(self, row: list[str]) -> bool:
        if self.is_literal:
            return len(row) > 1 or len(self.names) == 1 or bool(row[0])
        return bool("".join(row).strip())

    def _ragged(self, row: list[str], line: int) -> LineageError:
        width = len(self.names)
        owner = "the header has" if self.header_line else "the table expects"
        message = f"this row has {counted(len(row), 'field')}, but {owner} {width}"
        if len(row) < width:
            message += f': it ends before column "{self.names[len(row)]}"'
        elif not self._has_redacted:
            extra = quoted(row[width] or "")
            message += f': {extra} follows the last column, "{self.names[-1]}"'
        fix = self._loading.fix(
            "correct the row, quote what holds the delimiter", "set `delimiter`"
        )
        if self._file.copy:
            fix = f"correct the row, or the columns and options at {self._file.copy.location}"
        elif not self.style.quoted and '"' in "".join(row):
            fix = "the model says that this file has no quoting; set `quoting: minimal` if it has"
        elif self.header_line and (line, len(row)) == (self._layout.first_line, width + 1):
            fix += "; if rows start with R's row names, start the header with a delimiter"
        return self._file.fault(message, line, fix)

    def _malformed(self, error: Exception, line: int) -> LineageError:
        fix = self._loading.fix(
            "close the quote, double each one inside it", "set `quoting` to none or backslash"
        )
        causes = {
            "end of data": ("a quote opens in this row and is never closed", fix),
            "field limit": (
                f"a quote is not closed within {data_file.RECORD_SIZE}, the limit",
                fix,
            ),
            "expected after": ("a quote in this row is not closed at its field's end", fix),
            "new-line": ("this row holds a stray carriage return", "remove it, or quote the value"),
        }
        found = (cause for sign, cause in causes.items() if sign in str(error))
        message, fix = next(found, (f"this row cannot be read: {error}", "correct the row"))
        return self._file.fault(message, line, fix)


def _before_open_quote(block: Block) -> tuple[Block, Block] | None:
    """Splits off the record in whose quoted value a block ends, so that the rest is regular."""
    data = block.data
    cut, quotes = len(data), data.count(b'"')
    while quotes % 2:
        start = data.rfind(b"\n", 0, data.rfind(b'"', 0, cut)) + 1
        cut, quotes = start, quotes - data.count(b'"', start, cut)
    if cut in (0, len(data)):
        return None
    line = block.line_at(cut)
    return replace(block, data=data[:cut], count=line - block.line), block.from_line(line)


def _lines(block: Block, columns: list[pa.Array]) -> pa.Array:
    rows = len(columns[0])
    lines = pa.arange(block.line, block.line + rows)
    if rows == block.count:
        return lines
    inside = reduce(pc.add, (pc.count_substring(texts, "\n").fill_null(0) for texts in columns))
    return pc.add(lines, pc.subtract(pc.cumulative_sum(inside), inside))


def _empty_rows(count: int) -> dict[str, int]:
    return {EMPTY_ROW: count} if count else {}


def filled_rows(columns: list[pa.Array]) -> pa.Array | None:
    """Which rows have a value. None if all have."""
    empty = None
    for texts in columns:
        blank = pc.utf8_is_space(texts).fill_null(True)
        empty = blank if empty is None else pc.and_(empty, blank)
        if not empty.true_count:
            return None
    return pc.invert(empty)


def _without_empty_rows(columns: list[pa.Array], block: Block) -> Records:
    lines, kept = _lines(block, columns), filled_rows(columns)
    if kept is None:
        return Records(columns, lines, block.position)
    count, empty = kept.false_count, pc.invert(kept)
    if len(columns) > 1:  # in a file of one column, a blank line may stand for a NULL
        texts = block.data.split(b"\n")
        count = sum(bool(texts[line - block.line]) for line in lines.filter(empty).to_pylist())
    columns = [values.filter(kept) for values in columns]
    return Records(columns, lines.filter(kept), block.position, dropped=_empty_rows(count))
