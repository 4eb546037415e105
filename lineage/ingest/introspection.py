"""Bronze tables that describe data files.

A type is chosen only if loading accepts every value, and the value stays what it was: `02138`,
`+4930123` and `1E5` are codes.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import parse_numbers
from lineage.ingest.ambiguous_values import MOMENTS, ColumnConventions, FileConventions
from lineage.ingest.data_file import DataFile, files_in, printable_name
from lineage.ingest.delimited import Grid
from lineage.ingest.discovery import (
    completed,
    described_files,
    looks_like_data,
    stem_of,
    walk,
    without_originals,
)
from lineage.ingest.file_formats import open_records
from lineage.ingest.fts_tables import fts_tables
from lineage.ingest.match_columns import ExpectedColumns, fold, loosely
from lineage.ingest.parse_values import convert
from lineage.ingest.sas import Sas
from lineage.ingest.text_records import Ambiguous, BadValue, RecordSource, quoted, text_bytes
from lineage.ingest.usable_names import TAKEN, usable_names
from lineage.model import (
    Column,
    DataType,
    Diagnostic,
    Diagnostics,
    Layer,
    Loading,
    Location,
    Table,
    fault,
)
from lineage.model.datatype import BIGINT, VARCHAR
from lineage.model.loading import FileColumn, FileName, RecordNumber


@dataclass(frozen=True, slots=True)
class Introspection:
    tables: tuple[Table, ...]
    data_folder: Path
    warnings: tuple[Diagnostic, ...]


def introspect(paths: Sequence[Path], settings: Loading) -> Introspection:
    """One table for each file or archive member, which loads it from `data_folder`.

    Raises LineageError with a diagnostic for each file that cannot be read.
    """
    folder, files = _files(paths)
    summaries = {f.fts or f: None for f in files if f.fts or f.extension == ".fts"}
    files = [file for file in files if not file.fts and file not in summaries]
    stems = list(map(_stem, files))
    # The user may well name the enclosing `data` folder instead.
    anywhere = "**/" if "data" in folder.parent.parts and folder.name != "data" else ""
    tops = Counter(stem_of(file.name.partition("/")[0]).casefold() for file in files)
    diagnostics = Diagnostics()
    tables: list[Table | None] = [*fts_tables(list(summaries), anywhere)]
    for file, stem, name in zip(files, stems, usable_names(stems, "table", ()), strict=True):
        is_found = name == stem.casefold() and "/" not in file.name and looks_like_data(file.name)
        is_found &= file.extension not in (".sas7bdat", ".xpt")  # one often lies beside the other
        glob = anywhere + re.sub(r"[*?[]", r"[\g<0>]", file.name)
        globs = () if is_found and tops[name] == 1 and not anywhere else (glob,)
        with diagnostics.collecting():
            tables.append(_table(file, name, replace(settings, files=globs), diagnostics))
    warnings = diagnostics.settle({})
    if not any(tables):
        raise fault("there is no data file in it, nor a sheet with data", Location(str(paths[0])))
    return Introspection(tuple(filter(None, tables)), folder, warnings)


def _files(paths: Sequence[Path]) -> tuple[Path, list[DataFile]]:
    """With the folder from which they are named."""
    given = list(dict.fromkeys(Path(os.path.normpath(path.absolute())) for path in paths))
    folder = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in given]))

    def named(paths: Iterable[Path]) -> dict[str, Path]:
        return {printable_name(path.relative_to(folder).as_posix()): path for path in paths}

    found = named(one for path in given for one in (walk(path) if path.is_dir() else [path]))
    parents = {path.parent for path in found.values()}
    described = described_files(
        named(one for parent in parents for one in sorted(parent.glob("*")))
    )
    files = [f for name, path in found.items() for f in completed(files_in(path, name), described)]
    is_named = {file: file.path in given and not file.member for file in files}
    data = without_originals([f for f in files if looks_like_data(f.name) or f.extension == ".fts"])
    return folder, list(dict.fromkeys([*filter(is_named.get, files), *data]))


def _stem(file: DataFile) -> str:
    """A sheet that has no name of its own gets that of its workbook."""
    path = PurePosixPath(file.name)
    if not file.sheet:
        return stem_of(path.name)
    unnamed = re.fullmatch(r"(?i)(?:sheet|tabelle|feuil|hoja|foglio|лист)? ?(\d*)", file.sheet)
    return (
        f"{stem_of(path.parent.name)} {unnamed[1] * (unnamed[1] != '1')}" if unnamed else file.sheet
    )


def _table(file: DataFile, name: str, loading: Loading, diagnostics: Diagnostics) -> Table | None:
    source = open_records(file, loading, ExpectedColumns(has_redacted=True))
    if not source.names and file.sheet:
        return None
    if not source.names:
        raise file.fault("this file has no records to take columns from", fix="leave it out")
    types = infer_types(file, source, loading, diagnostics)
    names = usable_names(source.names, "column", TAKEN)
    kept = [at for at, header in enumerate(source.names) if header or types[at]]
    headers = [source.names[at].replace("*", "_") for at in kept]
    is_named = all(map(fold, headers)) and len(set(map(loosely, headers))) == len(headers)
    if isinstance(source, Grid):
        loading = replace(loading, header=bool(source.header_line))
        if not is_named:
            loading = replace(
                loading, file_columns=tuple(names), delimiter=source.delimiter or None
            )
            headers = [names[at] for at in kept]
    elif len(set(map(fold, headers)) - {""}) < len(headers):
        message = "a column has no name, or two have names that differ only in case or spaces"
        raise file.fault(message, fix="rename it in the file")
    place = Location(file.name)
    about, labels = (source.description, source.labels) if isinstance(source, Sas) else ("", {})
    columns = [
        Column(
            names[at], place, types[at] or VARCHAR, labels.get(at, ""), source=FileColumn(header)
        )
        for at, header in zip(kept, headers, strict=True)
    ]
    columns.append(Column("file", place, VARCHAR, source=FileName()))
    columns.append(Column("record", place, BIGINT, source=RecordNumber()))
    table = Table(None, name, place, columns=tuple(columns), loading=loading, layer=Layer.BRONZE)
    return replace(table, description=about)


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
_UNITS = BadValue("stands above nothing but numbers", "if this line gives units, remove it")


class _TypeGuess:
    """The types that every value so far fits. `given` is what the file's format says."""

    def __init__(self, given: DataType | None) -> None:
        self._given = given if given and not given.is_text else None
        # A JSON string may be a date, but it is no number even if it looks like one.
        shaped = [each for each in _SHAPES if not given or each.name in MOMENTS]
        self.types = [self._given] if self._given else shaped
        self.has_digits = self.has_values = bool(self._given)
        self.doubt: tuple[int, str, BadValue] | None = None
        """The line and value that keep the column text, if the user can do something about it."""
        self._first: tuple[pa.Array, pa.Array, ColumnConventions, ColumnConventions] | None = None

    def add(
        self, texts: pa.Array, lines: pa.Array, number: ColumnConventions, date: ColumnConventions
    ) -> None:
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
            others_are_numbers = self.type.is_number
            self._narrow(*self._first)
            if others_are_numbers and self.type == VARCHAR and not _any(texts, r"\d"):
                self.doubt = lines[0].as_py(), texts[0].as_py(), _UNITS

    def _narrow(
        self, texts: pa.Array, lines: pa.Array, number: ColumnConventions, date: ColumnConventions
    ) -> None:
        values = pc.utf8_trim_whitespace(texts.unique().drop_null())
        values = values.filter(pc.not_equal(values, ""))
        self.has_values |= bool(len(values))
        self.has_digits = self.has_digits or _any(values, r"\d")
        for datatype in list(self.types):
            try:
                if not self._given and not _have_shape(values, datatype):
                    raise BadValue("has another shape")
                convert(values, datatype, number if datatype.is_number else date)
            except BadValue as bad:
                self.types.remove(datatype)
                if isinstance(bad, Ambiguous):
                    value = values[bad.index].as_py()
                    index = pc.index(pc.utf8_trim_whitespace(texts), value).as_py()
                    line = lines[index].as_py()
                    if not self.doubt or line < self.doubt[0]:
                        self.doubt = line, value, bad

    @property
    def type(self) -> DataType:
        fitting = (each for each in self.types if self.has_digits or not each.is_number)
        return next(fitting, VARCHAR) if self.has_values else VARCHAR


def infer_types(
    file: DataFile, source: RecordSource, loading: Loading, diagnostics: Diagnostics
) -> Mapping[int, DataType | None]:
    """By position; None for a column without values. An ambiguous column stays text."""
    positions = range(len(source.names))
    guesses = {at: _TypeGuess(source.kinds.get(at)) for at in positions}
    as_numbers = FileConventions(file, source, loading, dict.fromkeys(positions, _NUMERIC))
    as_dates = FileConventions(file, source, loading, dict.fromkeys(positions, _DATE))
    with_commas: set[int] = set()
    with_points: set[int] = set()
    for records in source.records(source.kinds):
        for at, guess in guesses.items() if len(records.lines) else ():
            texts = records.columns[at]
            conventions = as_numbers.of_column(at, records), as_dates.of_column(at, records)
            guess.add(texts, records.lines, *conventions)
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
    numeric = {at for at in positions if types[at].is_number}
    if not loading.decimal_mark:
        for at in _unsafe(source, as_numbers, numeric & with_commas, numeric & with_points):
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


def _have_shape(values: pa.Array, datatype: DataType) -> bool:
    if datatype.name in ("date", "timestamp") and _any(values, _ZONED):
        return False
    return not pc.match_substring_regex(values, f"^(?:{_SHAPES[datatype]})$").false_count


def _any(values: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(values, pattern).true_count)
