"""The types of a file's columns, for `lineage introspect`.

A type is chosen only if loading accepts every value, and the value stays what it was: `02138`,
`+4930123` and `1E5` are codes.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import parse_numbers
from lineage.ingest.ambiguous_values import MOMENTS, ColumnConventions, FileConventions
from lineage.ingest.data_file import MEGABYTE, DataFile
from lineage.ingest.missing_values import with_nulls
from lineage.ingest.parse_values import convert
from lineage.ingest.text_records import (
    Ambiguous,
    BadValue,
    Records,
    RecordSource,
    quoted,
    text_bytes,
)
from lineage.ingest.value_shapes import Shapes
from lineage.model import DataType, Diagnostics, Loading, Location
from lineage.model.datatype import VARCHAR

_WHOLE = r"[-−]?(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)"
_EXACT = (
    r"[-−]?((0|[1-9]\d*|[1-9]\d{0,2}([,' \xa0\u202f]\d{3})+)([.,]\d+)?"
    r"|[1-9]\d{0,2}(\.\d{3})+,\d+|\.\d+)"
    r"|\([\d.,]+[.,]\d+\)|[\d.,]+[.,]\d+-"
)
_SHAPES = {
    DataType("integer"): _WHOLE,
    DataType("bigint"): _WHOLE,
    DataType("numeric"): _EXACT,
    DataType("double precision"): (
        r"-?(0|[1-9]\d{0,14})?\.\d+([eE][-+]?\d+)?|-?(0|[1-9]\d{0,14})([eE][-+]\d+)?"
        r"|(?i:nan|-?inf(inity)?)"
    ),
    DataType("boolean"): r"(?i:true|false)",
    DataType("date"): r".*[^\d].*",
    DataType("timestamp"): r".*[^\d].*",
    DataType("timestamptz"): r".*[^\d].*",
    DataType("time"): r"\d\d:\d\d:\d\d(\.\d+)?",
}
"""In order of preference, with what a value must look like before it is tried."""
_ZONED = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$")
_NUMERIC, _DATE = DataType("numeric"), DataType("date")
_WIDER = {
    "integer": ("bigint", "numeric", "double precision"),
    "numeric": ("double precision",),
    "date": ("timestamp", "timestamptz"),
    "timestamp": ("timestamptz",),
}
"""These take what a type takes, if it has their shape too."""
_BATCH_BYTES = 32 * MEGABYTE
_BATCH_ROWS = 20_000
_LONGEST_UNIT = 5
_UNITS = BadValue("stands above nothing but numbers", "if this line gives units, remove it")


class _TypeGuess:
    """The types that every value so far fits. `given` is what the file's format says."""

    def __init__(self, given: DataType | None, loading: Loading) -> None:
        self._loading = loading
        self._given = given if given and not given.is_text else None
        # A JSON string may be a date, but it is no number even if it looks like one.
        shaped = [each for each in _SHAPES if not given or each.name in MOMENTS]
        self.types = [self._given] if self._given else shaped
        self.has_values = bool(self._given)
        self.characters: set[str] = set("0" if self._given else "")
        """Those of the values' shapes."""
        self.doubt: tuple[int, str, BadValue] | None = None
        """The line and value that keep the column text, if the user can do something about it."""
        self._first: tuple[pa.Array, pa.Array, ColumnConventions, ColumnConventions] | None = None

    def add(
        self, texts: pa.Array, lines: pa.Array, number: ColumnConventions, date: ColumnConventions
    ) -> None:
        """The first record is judged last, by `finish`, since it may be a row of units."""
        if not self.types:
            return
        self.has_values = self.has_values or bool(text_bytes(texts).strip())
        texts = with_nulls(texts, self.types[0], self._loading)
        if self._first is None:
            self._first = pa.array([texts[0].as_py()], pa.string()), lines[:1], number, date
            texts, lines = texts[1:], lines[1:]
        self._narrow(texts, lines, number, date)

    def finish(self) -> None:
        if self._first:
            texts, lines, *_ = self._first
            others_are_numbers = self.type.is_number
            self._narrow(*self._first)
            if (
                others_are_numbers
                and self.type == VARCHAR
                and not re.search(r"\d", texts[0].as_py())
            ):
                self.doubt = lines[0].as_py(), texts[0].as_py(), _UNITS

    def _narrow(
        self, texts: pa.Array, lines: pa.Array, number: ColumnConventions, date: ColumnConventions
    ) -> None:
        values = pc.utf8_trim_whitespace(texts)
        is_filled = pc.binary_length(values).cast(pa.bool_())
        if not (values := values.filter(is_filled)):
            return
        # The first value rules out most types, and all of them in most columns of text.
        self._keep_shapes([values[0].as_py()])
        if self.types and not self._given:
            self._keep_shapes(Shapes(values).examples)
        proven: set[str] = set()
        for datatype in (each for each in list(self.types) if each.name not in proven):
            try:
                convert(values, datatype, number if datatype.is_number else date)
                proven.update(_WIDER.get(datatype.name, ()))
            except BadValue as bad:
                self.types.remove(datatype)
                if isinstance(bad, Ambiguous):
                    line = lines.filter(is_filled)[bad.index].as_py()
                    if not self.doubt or line < self.doubt[0]:
                        self.doubt = line, values[bad.index].as_py(), bad

    def _keep_shapes(self, examples: list[str]) -> None:
        if not self._given:
            self.types = [each for each in self.types if _have_shape(examples, each)]
        self.characters.update(*examples)

    @property
    def type(self) -> DataType:
        has_digits = any(map(str.isdigit, self.characters))
        fitting = (each for each in self.types if has_digits or not each.is_number)
        return next(fitting, VARCHAR) if self.characters else VARCHAR


def _larger(batches: Iterator[Records]) -> Iterator[Records]:
    """A batch of a wide file has too few rows to be worth a call for each column."""
    held: list[Records] = []
    rows = size = 0
    for records in batches:
        if held and (rows > _BATCH_ROWS or size > _BATCH_BYTES or records.native != held[0].native):
            yield _joined(held)
            held, rows, size = [], 0, 0
        if len(records.lines):
            held.append(records)
            rows += len(records.lines)
            size += sum(texts.get_total_buffer_size() for texts in records.columns)
    if held:
        yield _joined(held)


def _joined(batches: list[Records]) -> Records:
    parts = zip(*((*records.columns, records.lines) for records in batches), strict=True)
    *columns, lines = map(pa.concat_arrays, parts)
    return replace(batches[0], columns=columns, lines=lines)


def infer_types(
    file: DataFile, source: RecordSource, loading: Loading, diagnostics: Diagnostics
) -> Mapping[int, DataType | None]:
    """By position; None for a column without values. An ambiguous column stays text."""
    positions = range(len(source.names))
    guesses = {at: _TypeGuess(source.kinds.get(at), loading) for at in positions}
    as_numbers = FileConventions(file, source, loading, dict.fromkeys(positions, _NUMERIC))
    as_dates = FileConventions(file, source, loading, dict.fromkeys(positions, _DATE))
    for records in _larger(source.records(source.kinds)):
        for at, guess in guesses.items():
            conventions = as_numbers.of_column(at, records), as_dates.of_column(at, records)
            guess.add(records.columns[at], records.lines, *conventions)
    for guess in guesses.values():
        guess.finish()
    types = {at: guess.type for at, guess in guesses.items()}
    for at, guess in guesses.items():
        if guess.doubt and types[at] == VARCHAR:
            line, value, doubt = guess.doubt
            # Warnings get saved beside the model, so they show a unit, but no record's value.
            is_unit = doubt is _UNITS and len(value) <= _LONGEST_UNIT and value.islower()
            shown = quoted(value) if is_unit else "this line's value"
            message = f"column {_named(source, at)} is left as text: {shown} {doubt.reason}"
            diagnostics.warn(message, Location(file.name, line), doubt.fix)
    numeric = [at for at in positions if types[at].is_number]
    commas, points = ({at for at in numeric if mark in guesses[at].characters} for mark in ",.")
    if not loading.decimal_mark:
        for at in _unsafe(source, as_numbers, commas, points):
            types[at] = VARCHAR
            message = f"column {_named(source, at)} is left as text: its decimal mark is ambiguous"
            diagnostics.warn(message, Location(file.name), parse_numbers.mark_fix(loading))
    return {at: types[at] if guesses[at].has_values else None for at in positions}


def _named(source: RecordSource, position: int) -> str:
    return f'"{source.names[position]}"' if source.names[position] else str(position + 1)


def _unsafe(
    source: RecordSource, conventions: FileConventions, with_commas: set[int], with_points: set[int]
) -> set[int]:
    """Where commas part the fields, "1,2" may be a list. Elsewhere it puts 1.234 in doubt."""
    decimal = {at for at in with_commas if parse_numbers.COMMA in conventions.evidence[at]}
    if source.delimiter == ",":
        return decimal
    is_doubtful = decimal or (with_points and conventions.doubts_points(with_points))
    return {at for at in with_points if is_doubtful and len(conventions.evidence[at]) != 1}


def _have_shape(examples: list[str], datatype: DataType) -> bool:
    if datatype.name in ("date", "timestamp") and any(map(_ZONED.search, examples)):
        return False
    return all(map(re.compile(_SHAPES[datatype], re.ASCII).fullmatch, examples))
