"""Spreadsheets. Each sheet is a file of its own, and RECORD is the row's number."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from io import BytesIO
from itertools import groupby, islice
from types import NoneType
from typing import Any
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from lineage.encoding import UTF_8
from lineage.ingest.data_file import WORKBOOKS, DataFile, check_expansion, open_file
from lineage.ingest.delimited import HEAD_LINES, Grid, filled_rows
from lineage.ingest.match_columns import ExpectedColumns, expected_columns, loosely
from lineage.ingest.stored_numbers import clock_text, number_texts
from lineage.ingest.text_records import BATCH_CELLS, Records
from lineage.ingest.xlsx_cells import as_code, code_formats
from lineage.model import DataType, LineageError, Loading, Table


def sheets_of(file: DataFile) -> list[DataFile]:
    """The file itself, unless it is a workbook that can be opened."""
    if file.extension in WORKBOOKS:
        with suppress(LineageError), _opened(file) as (book, _):
            names = [one.name for one in book.sheets_metadata if "WorkSheet" in str(one.typ)]
            return [replace(file, name=f"{file.name}/{name}", sheet=name) for name in names]
    return [file]


def sheets_for(table: Table, name: str, files: list[DataFile]) -> list[DataFile]:
    """Of each workbook: the sheet of this name, or else those that have a column of the table."""
    expected = expected_columns(table)

    def fits(file: DataFile) -> bool:
        with suppress(LineageError):
            names = Sheet(file, table.loading or Loading(), expected).names
            return not {*map(loosely, names)}.isdisjoint(map(loosely, expected.names))
        return True

    kept: list[DataFile] = []
    for _, group in groupby(files, lambda file: file.whole_name):
        sheets = list(group)
        named = [one for one in sheets if loosely(one.sheet) == name]
        kept += named or (sheets[1:] and list(filter(fits, sheets))) or sheets
    return kept


@contextmanager
def _opened(file: DataFile) -> Iterator[tuple[Any, zipfile.ZipFile | None]]:
    """The workbook, and the zip archive that it is, if it is one."""
    from python_calamine import CalamineError, CalamineWorkbook

    with open_file(file) as opened:
        content = b"".join(opened.chunks())
        packed = zipfile.ZipFile(BytesIO(content)) if content.startswith(b"PK") else None
        expanded = sum(part.file_size for part in packed.infolist()) if packed else 0
        check_expansion(file.name, len(content), expanded, "if you trust it, save it as CSV")
        try:
            yield CalamineWorkbook.from_filelike(BytesIO(content)), packed
        except (CalamineError, KeyError, ParseError) as error:
            message = f"this workbook is encrypted, damaged or too large: {error}"
            raise file.fault(message, fix="save it again as .xlsx, without a password") from None


class Sheet(Grid):
    encoding = UTF_8

    def __init__(self, file: DataFile, loading: Loading, expected: ExpectedColumns) -> None:
        with _opened(file) as (book, packed):
            self._sheet = book.get_sheet_by_name(file.sheet, load_merged_cells=False)
            self._formats = code_formats(file, packed) if packed else {}
        self._types: Mapping[int, DataType] = {}
        head = zip(*islice(self._cells(), HEAD_LINES), strict=True)
        rows = zip(*(_texts(cells, None).fill_null("").to_pylist() for cells in head), strict=True)
        # Its first rows are laid out as those of any delimited file.
        start = [",".join(map(_quoted, row)) for row in rows]
        has_text = any(line.strip('", \t\xa0') for line in start) or len(start) == HEAD_LINES
        loading = replace(loading, delimiter=",", quoting="minimal")
        super().__init__(
            file, loading if has_text else replace(loading, header=False), expected, start
        )
        self.delimiter = ""

    def _cells(self) -> Iterator[list[Any]]:
        """From row 1, and from the first column that is used. A code keeps its leading zeros."""
        first = self._sheet.start[1] if self._sheet.start else 0
        for row, cells in enumerate(
            self._sheet.iter_rows(preserve_errors=True, empty_as_none=True)
        ):
            for column, pattern in self._formats.get(row, {}).items():
                at, wanted = column - first, self._types.get(column - first)
                is_whole = 0 <= at < len(cells) and type(cells[at]) is float and not cells[at] % 1
                if is_whole and cells[at] >= 0 and not (wanted and wanted.is_number):
                    cells[at] = as_code(cells[at], pattern)
            yield cells

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        self._types = types
        return super().records(types)

    def _rows(self) -> Iterator[Records]:
        line = self._layout.first_line
        rest = islice(self._cells(), line - 1, None)
        while rows := list(islice(rest, BATCH_CELLS // max(len(self.names), 10))):
            by_column = list(zip(*rows, strict=True))
            if len(by_column) != len(self.names):
                message = f"this sheet has {len(by_column)} columns, not {len(self.names)}"
                raise self._file.fault(message, line, "name its columns in the first row")
            columns = [_texts(cells, self._types.get(at)) for at, cells in enumerate(by_column)]
            native = frozenset(at for at, cells in enumerate(by_column) if _is_native(cells))
            lines, line = pa.arange(line, line + len(rows)), line + len(rows)
            position = self._file.size * (line - 1) // (self._sheet.end[0] + 1)
            if (kept := filled_rows(columns)) is not None:
                columns, lines = [texts.filter(kept) for texts in columns], lines.filter(kept)
            records = Records(columns, lines, position, native)
            self._refuse_second_header(records)
            yield records


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[\r\n]+", " ", text.replace('"', '""')) + '"'


def _is_native(cells: Sequence[Any]) -> bool:
    """A decimal comma in a cell of text must not change what a number's point means."""
    return str not in set(map(type, cells)) or any(type(c) is float and c % 1 for c in cells)


def _texts(cells: Sequence[Any], wanted: DataType | None) -> pa.Array:
    kinds = set(map(type, cells)) - {NoneType}
    if kinds <= {float, int}:
        return number_texts(pa.array(cells, pa.float64()), wanted)
    if kinds == {str} and "" not in cells:
        return pa.array(cells, pa.string())
    numbers = pa.array((cell for cell in cells if type(cell) is float), pa.float64())
    shown = iter(number_texts(numbers, wanted).to_pylist())
    return pa.array((next(shown) if type(c) is float else _text(c) for c in cells), pa.string())


def _text(cell: Any) -> str | None:
    if isinstance(cell, timedelta):
        return clock_text(cell.total_seconds())
    if isinstance(cell, bool):
        return str(cell).upper()
    return None if cell is None else str(getattr(cell, "value", cell)) or None  # an error has one
