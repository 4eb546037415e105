"""Fields side by side, as a `layout` places them; and files of any kind that have an FTS."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from lineage.encoding import UTF_8
from lineage.ingest import data_file
from lineage.ingest.data_file import DataFile, open_file
from lineage.ingest.delimited import Delimited
from lineage.ingest.fts import Fts, own_name, read_fts
from lineage.ingest.match_columns import ExpectedColumns, fold
from lineage.ingest.text_records import Block, Records, RecordSource, TextFile
from lineage.model import DataType, Loading
from lineage.model.diagnostics import counted
from lineage.model.loading import Doubt, Field


class FixedWidth:
    header_line = 0
    delimiter = ""

    def __init__(self, file: DataFile, loading: Loading, fts: Fts | None = None) -> None:
        self._file, self._loading, self._fts = file, loading, fts
        self._layout = loading.layout
        self.names: Sequence[str] = [field.name for field in self._layout]
        self.kinds: Mapping[int, DataType] = {}
        self._length = max(field.last for field in self._layout)
        stated = (fts and fts.number("Exact File Record Length")) or self._length
        self._lengths = sorted({self._length, stated})
        self.text = _without_line_ends(file, loading, stated) or TextFile(file, loading)
        self.encoding = self.text.encoding
        self._counts_bytes: bool | None = None
        """Whether positions count bytes of UTF-8 and not letters. None while all is ASCII."""

    def spans(self, line: str) -> list[tuple[int, int]]:
        """Where each field is among the characters of a line."""
        data = line.encode()
        ends = [(field.first - 1, field.last) for field in self._layout]
        if self._shows_bytes(pa.array([line])):
            ends = [(_letters(data[:start]), _letters(data[:end])) for start, end in ends]
        return [(min(start, len(line)), min(end, len(line))) for start, end in ends]

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        batches = (self._records(block, types) for block in self.text.blocks())
        return _counted(self._file, self._loading, self._fts, batches)

    def _records(self, block: Block, types: Mapping[int, DataType]) -> Records:
        texts = pc.split_pattern(pa.array([block.data], pa.string()), "\n").flatten()[:-1]
        lines = pa.arange(block.line, block.line + block.count)
        kept = pc.invert(pc.or_(pc.utf8_is_space(texts), pc.equal(texts, "")))
        if block.line == 1 and (self._loading.header or self._is_header(texts[0].as_py())):
            kept = pc.and_(kept, pc.greater(lines, 1))
        if kept.false_count:
            texts, lines = texts.filter(kept), lines.filter(kept)
        is_ascii = block.data.isascii()
        if self._counts_bytes is None and not is_ascii:
            self._counts_bytes = self._shows_bytes(texts)
        units = texts.view(pa.binary()) if is_ascii or self._counts_bytes else texts
        cut = pc.utf8_slice_codeunits if units is texts else pc.binary_slice
        lengths = pc.utf8_length(texts) if units is texts else pc.binary_length(texts)
        self._check_lengths(texts, lengths, lines)
        columns = []
        for at, field in enumerate(self._layout):
            try:
                cells = cut(units, field.first - 1, field.last).cast(pa.string())
            except pa.ArrowInvalid:
                message = f'a letter lies across the edge of "{field.name}", in or after this line'
                raise self._file.fault(message, block.line, self.text.encoding_fix) from None
            columns.append(self._values(pc.ascii_trim(cells, " "), field, types.get(at)))
        native = (at for at, field in enumerate(self._layout) if field.decimals or self._fts)
        return Records(columns, lines, block.position, frozenset(native))

    def _is_header(self, line: str) -> bool:
        words = fold(line).split()
        return self._loading.header is None and words == list(map(fold, self.names))

    def _shows_bytes(self, texts: pa.Array) -> bool:
        """Programs pad to a number of letters or of bytes, and the lines' lengths show which."""
        in_bytes, in_letters = (
            pc.is_in(measure(texts), pa.array(self._lengths)).true_count
            for measure in (pc.binary_length, pc.utf8_length)
        )
        return bool(self.encoding == UTF_8 and in_bytes > in_letters)

    def _check_lengths(self, texts: pa.Array, lengths: pa.Array, lines: pa.Array) -> None:
        """Without an FTS, lines may be padded, or may all have lost their trailing spaces."""
        wrong = pc.invert(pc.is_in(lengths, pa.array(self._lengths)))
        if wrong.true_count and not self._fts and self.text.is_as_saved:
            trimmed = pc.ascii_rtrim(texts, " ")
            spaces = pc.subtract(pc.binary_length(texts), pc.binary_length(trimmed))
            wrong = pc.greater(pc.subtract(lengths, spaces), self._length)
            if pc.sum(spaces).as_py():
                wrong = pc.or_(wrong, pc.less(lengths, self._length))
            else:
                for field in self._layout:  # a number that is aligned to the right must be whole
                    piece = pc.utf8_slice_codeunits(texts, field.first - 1, field.last)
                    is_number = pc.match_substring_regex(piece, r"^ +-?[\d.]+$")
                    wrong = pc.or_(wrong, pc.and_(is_number, pc.less(lengths, field.last)))
        if wrong.true_count:
            at = pc.index(wrong, True).as_py()
            giver = self._fts.file.name if self._fts else "the layout"
            message = f"this record has {lengths[at]} characters, but {giver} gives {self._length}"
            fix = "correct the record, or the layout; each line is one whole record"
            raise self._file.fault(message, lines[at].as_py(), fix)

    def _values(self, cells: pa.Array, field: Field, wanted: DataType | None) -> pa.Array:
        if count := field.decimals:
            digits = pc.replace_substring_regex(cells, r"^([-+]?)(\d+)$", rf"\1{'0' * count}\2")
            implied = rf"^([-+]?)0*(\d+)(\d{{{count}}})$"
            cells = pc.replace_substring_regex(digits, implied, r"\1\2.\3")
        if self._fts and wanted and wanted.name == "date":
            cells = pc.if_else(pc.equal(cells, "00000000"), ".", cells)
            if self._fts.date_pattern:
                cells = pc.replace_substring_regex(cells, *self._fts.date_pattern)
        return pc.if_else(pc.equal(cells, ""), pa.scalar(None, pa.string()), cells)


def _letters(data: bytes) -> int:
    return len(data.decode(errors="ignore"))


def _without_line_ends(file: DataFile, loading: Loading, length: int) -> TextFile | None:
    """For a file whose records follow each other at once, as a mainframe writes them."""
    with open_file(file) as opened:
        start = opened.content.read(max(data_file.CHUNK_BYTES, 8 * length)).rstrip(b"\r\n\x1a")
    if len(start) < 2 * length or b"\n" in start or b"\r" in start:
        return None

    class Unbroken(TextFile):
        is_as_saved = False

        def _texts(self, stream: IO[str]) -> Iterator[str]:
            size = (data_file.CHUNK_BYTES // length + 1) * length
            while text := stream.read(size).rstrip("\r\n\x1a"):
                yield "".join(f"{text[at : at + length]}\n" for at in range(0, len(text), length))

    return Unbroken(file, loading)


def open_with_fts(file: DataFile, loading: Loading, expected: ExpectedColumns) -> RecordSource:
    """The model may use a field's short name or its long one."""
    assert file.fts
    fts, wanted = read_fts(file.fts), set(map(fold, expected.names))
    layout = tuple(
        place._replace(name=long)
        if fold(place.name) not in wanted and fold(long) in wanted
        else place
        for place, long, *_ in fts.fields
    )
    if fts.is_fixed and file.extension != ".csv":
        return FixedWidth(file, replace(loading, layout=layout, header=None), fts)

    class Counted(Delimited):
        def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
            return _counted(file, loading, fts, super().records(types))

    start = next((block.data[:200] for block in TextFile(file, loading).blocks()), b"")
    words = re.findall(r"\w+", start.decode(errors="ignore").upper())[:1]
    is_named = any({f.long_name.upper(), f.place.name.upper()} & {*words} for f in fts.fields)
    names = tuple(field.name for field in layout)
    return Counted(file, replace(loading, file_columns=names, header=is_named), expected)


def _counted(
    file: DataFile, loading: Loading, fts: Fts | None, batches: Iterator[Records]
) -> Iterator[Records]:
    """The last of several parts also checks their sum."""
    found = 0
    for records in batches:
        found += len(records.lines)
        yield records
    if not fts or Doubt.COUNTS in file.accepted:
        return

    def check(found: int, given: int | None, holder: str = "this file has") -> None:
        if given not in (None, found):
            raise file.fault(
                f"{holder} {counted(found, 'record')}, but {fts.file.name} gives {given:,}",
                fix=f"copy all of it again; if it is a sample, run with --accept {Doubt.COUNTS}",
            )

    def count(part: DataFile) -> int:
        part = replace(part, fts=file.fts, accepted=frozenset(Doubt))
        batches = open_with_fts(part, loading, ExpectedColumns()).records({})
        return fts.rows_of(part) or sum(len(records.lines) for records in batches)

    check(found, fts.rows_of(file))
    *others, last = file.parts or [file]
    if own_name(file) == own_name(last) and fts.rows is not None:
        holder = f"this file and the {len(others)} before it have" if others else "this file has"
        check(found + sum(map(count, others)), fts.rows, holder)
