"""What calamine does not tell of an .xlsx sheet: leading zeros, and formulas without a value."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import fromstring

from lineage.ingest import data_file
from lineage.ingest.data_file import DataFile

_CELL = rb'<(?:\w+:)?c (?=[^>]*\br="([A-Z]+)(\d+)")'
_FORMULA = _CELL + rb'(?![^>]*t="str")[^>]*><f\b(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v>%b</v>)?</c>'
_PADDED = re.compile(r"0[0-]*0")


def code_formats(file: DataFile, book: zipfile.ZipFile) -> Mapping[int, Mapping[int, str]]:
    """By row and column, both from 0: formats such as `00000`, which show a number as a code.

    Raises LineageError for a formula that was never calculated, as libraries write them.
    """
    if "xl/workbook.xml" not in book.namelist():
        return {}
    styles = _padded_styles(book)
    styled = re.compile(_CELL + rb'[^>]*\bs="(%b)"' % b"|".join(styles))
    # XlsxWriter saves 0 for each formula, and leaves it to Excel to calculate them.
    is_left_to_excel = b'calcId="124519" fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
    not_calculated = re.compile(_FORMULA % (b"0?" * is_left_to_excel))
    formats: dict[int, dict[int, str]] = defaultdict(dict)
    for cells in _whole_cells(book, file.sheet):
        if b"<f" in cells and (found := not_calculated.search(cells)):
            message = f"the formula in {(found[1] + found[2]).decode()} was never calculated"
            raise file.fault(message, int(found[2]), "open the workbook, and save it again")
        for letters, row, style in styled.findall(cells) if styles else ():
            column = sum((letter - 64) * 26**n for n, letter in enumerate(letters[::-1]))
            formats[int(row) - 1][column - 1] = styles[style]
    return formats


def as_code(number: float, pattern: str) -> str:
    """The first group takes any digits that are left over.

    >>> as_code(1602.0, "00000"), as_code(123456.0, "00-00")
    ('01602', '1234-56')
    """
    digits = list(f"{int(number):0{pattern.count('0')}}")
    shown = [digits.pop() if sign == "0" else sign for sign in reversed(pattern)]
    return "".join((*digits, *reversed(shown)))


def _padded_styles(book: zipfile.ZipFile) -> dict[bytes, str]:
    if "xl/styles.xml" not in book.namelist():
        return {}
    styles = fromstring(book.read("xl/styles.xml"))
    patterns = {
        one.get("numFmtId"): re.sub(r'\[.*?]|[\\"]|;.*', "", one.get("formatCode", ""))
        for one in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (patterns.get(one.get("numFmtId"), "") for one in styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % at: pattern for at, pattern in enumerate(used) if _PADDED.fullmatch(pattern)}


def _whole_cells(book: zipfile.ZipFile, sheet: str) -> Iterator[bytes]:
    """The sheet's XML, in pieces that end where a cell does."""
    sheets = fromstring(book.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    links = {v for s in sheets if s.get("name") == sheet for k, v in s.items() if k.endswith("}id")}
    for link in fromstring(book.read("xl/_rels/workbook.xml.rels")):
        if link.get("Id") in links:
            target, rest = link.get("Target", "").lstrip("/").removeprefix("xl/"), b""
            with book.open(f"xl/{target}") as xml:
                while chunk := xml.read(data_file.CHUNK_BYTES):
                    cells, end, rest = (rest + chunk).rpartition(b"c>")
                    yield cells + end
