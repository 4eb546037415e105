"""The type of each column of a file, from all its values.

A type is chosen only if loading accepts every value, and the value stays what it was: `02138`,
`+4930123` and `1E5` are codes.
"""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from lineage.model import DataType, Diagnostics, Loading, Location
from lineage.model.datatype import VARCHAR
from lineage.runtime.files import numbers
from lineage.runtime.files.datafile import DataFile
from lineage.runtime.files.delimited import Delimited
from lineage.runtime.files.records import Source, text_bytes
from lineage.runtime.files.spelling import MOMENTS, Spelling, is_number
from lineage.runtime.files.survey import Survey
from lineage.runtime.files.unfit import Ambiguous, Unfit, quoted
from lineage.runtime.files.values import convert

_WHOLE = r"[-−]?(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)"
_EXACT = (
    r"[-−]?((0|[1-9]\d*|[1-9]\d{0,2}([,' \x{a0}\x{202f}]\d{3})+)([.,]\d+)?"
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
_ZONED = r":\d\d(\.\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$"
_NUMERIC, _DATE = DataType("numeric"), DataType("date")
_LONGEST_UNIT = 5
_UNITS = Unfit("stands above nothing but numbers", "if this line gives units, remove it")


class _Guess:
    """The types that every value so far fits. `given` is what the file's format says."""

    def __init__(self, given: DataType | None) -> None:
        self._given = given if given and not given.is_text else None
        # A JSON string may be a date, but it is no number even if it looks like one.
        shaped = [each for each in _SHAPES if not given or each.name in MOMENTS]
        self.types = [self._given] if self._given else shaped
        self.has_digits = self.has_values = bool(self._given)
        self.doubt: tuple[int, str, Unfit] | None = None
        """The line and value that keep the column text, if the user can do something about it."""
        self._first: tuple[pa.Array, pa.Array, Spelling, Spelling] | None = None

    def add(self, texts: pa.Array, lines: pa.Array, number: Spelling, date: Spelling) -> None:
        """The first record is judged last, by `finish`, since it may be a row of units."""
        if self._first is None:
            self._first = pa.array([texts[0].as_py()], pa.string()), lines[:1], number, date
            texts, lines = texts[1:], lines[1:]
        if self.types and texts.null_count < len(texts):
            self._narrow(texts, lines, number, date)
        self.has_values |= not self.types

    def finish(self) -> None:
        if self._first:
            texts, lines, *_ = self._first
            others_are_numbers = is_number(self.type)
            self._narrow(*self._first)
            if others_are_numbers and self.type == VARCHAR and not _any(texts, r"\d"):
                self.doubt = lines[0].as_py(), texts[0].as_py(), _UNITS

    def _narrow(self, texts: pa.Array, lines: pa.Array, number: Spelling, date: Spelling) -> None:
        values = pc.utf8_trim_whitespace(texts.unique().drop_null())
        values = values.filter(pc.not_equal(values, ""))
        self.has_values |= bool(len(values))
        self.has_digits = self.has_digits or _any(values, r"\d")
        for datatype in list(self.types):
            try:
                if not self._given and not _have_shape(values, datatype):
                    raise Unfit("has another shape")
                convert(values, datatype, number if is_number(datatype) else date)
            except Unfit as unfit:
                self.types.remove(datatype)
                if isinstance(unfit, Ambiguous):
                    value = values[unfit.index].as_py()
                    index = pc.index(pc.utf8_trim_whitespace(texts), value).as_py()
                    line = lines[index].as_py()
                    if not self.doubt or line < self.doubt[0]:
                        self.doubt = line, value, unfit

    @property
    def type(self) -> DataType:
        fitting = (each for each in self.types if self.has_digits or not is_number(each))
        return next(fitting, VARCHAR) if self.has_values else VARCHAR


def infer_types(
    file: DataFile, source: Source, loading: Loading, diagnostics: Diagnostics
) -> Mapping[int, DataType | None]:
    """By position; None for a column without values. An ambiguous column stays text."""
    positions = range(len(source.names))
    guesses = {at: _Guess(source.kinds.get(at)) for at in positions}
    as_numbers = Survey(file, source, loading, dict.fromkeys(positions, _NUMERIC))
    as_dates = Survey(file, source, loading, dict.fromkeys(positions, _DATE))
    with_commas: set[int] = set()
    with_points: set[int] = set()
    for records in source.records(source.kinds):
        for at, guess in guesses.items() if len(records.lines) else ():
            texts = records.columns[at]
            spellings = as_numbers.spelling(at, records), as_dates.spelling(at, records)
            guess.add(texts, records.lines, *spellings)
            if guess.types:
                with_commas |= {at} if b"," in text_bytes(texts) else set()
                with_points |= {at} if b"." in text_bytes(texts) else set()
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
    numeric = {at for at in positions if is_number(types[at])}
    if not loading.decimal_mark:
        for at in _unsafe(source, as_numbers, numeric & with_commas, numeric & with_points):
            types[at] = VARCHAR
            message = f"column {_named(source, at)} is left as text: its decimal mark is ambiguous"
            diagnostics.warn(message, Location(file.name), numbers.mark_fix(loading))
    return {at: types[at] if guesses[at].has_values else None for at in positions}


def _named(source: Source, position: int) -> str:
    return f'"{source.names[position]}"' if source.names[position] else str(position + 1)


def _unsafe(
    source: Source, survey: Survey, with_commas: set[int], with_points: set[int]
) -> set[int]:
    """Where commas part the fields, "1,2" may be a list. Elsewhere it puts 1.234 in doubt."""
    decimal = {at for at in with_commas if numbers.COMMA in survey.evidence[at]}
    if isinstance(source, Delimited) and source.delimiter == ",":
        return decimal
    is_doubtful = decimal or (with_points and survey.doubts_points(with_points))
    return {at for at in with_points if is_doubtful and len(survey.evidence[at]) != 1}


def _have_shape(values: pa.Array, datatype: DataType) -> bool:
    if datatype.name in ("date", "timestamp") and _any(values, _ZONED):
        return False
    return not pc.match_substring_regex(values, f"^(?:{_SHAPES[datatype]})$").false_count


def _any(values: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(values, pattern).true_count)
