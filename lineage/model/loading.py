"""How a Bronze table and its columns are read from files."""

import re
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple, Self

from lineage.model.diagnostics import Location

FILE, RECORD = "_file", "_record"
"""The hidden columns of a loaded table that declares no FILE or RECORD."""
DELIVERY = "@"
"""In a FILE such as `beds.csv@2`, before the number of a further delivery under one name."""
POSITION = "column #"
"""Before a number, it names the file's column at that position, from 0."""


class Doubt(StrEnum):
    """What a run stops to ask about, unless `--accept` names it."""

    REPEATS = "repeats"
    """A new file has records of another."""
    TOTALS = "totals"
    """A row may be a total, a footnote or a record."""
    HEADERS = "headers"
    """A header may be an optional column's name, misspelt."""
    COUNTS = "counts"
    """A file has another number of records than its FTS gives."""


class Field(NamedTuple):
    """A field of fixed width. Positions count from 1."""

    name: str
    first: int
    last: int
    decimals: int = 0
    """How many of a number's digits are decimals, if it has no point."""

    @classmethod
    def at(cls, name: str, place: str) -> Self:
        """Raises ValueError.

        >>> Field.at("paid", "21-28 .2")
        Field(name='paid', first=21, last=28, decimals=2)
        """
        found = re.fullmatch(r"(\d{1,7})(?: *- *(\d{1,7})(?: *\.(\d\d?))?)?", place.strip())
        if not (name and found and 0 < int(found[1]) <= int(found[2] or found[1])):
            raise ValueError("write a first and a last position, from 1, as in 6-20 or 21-28 .2")
        return cls(name, int(found[1]), int(found[2] or found[1]), int(found[3] or 0))

    @property
    def place(self) -> str:
        return f"{self.first}-{self.last}" + f" .{self.decimals}" * bool(self.decimals)


@dataclass(frozen=True, slots=True)
class Copy:
    """What a COPY statement says of its file. What is None is taken from the file itself."""

    path: str
    """As it is written, after any `\\cd`. Empty for data that follows in the script."""
    location: Location
    folders: tuple[Path, ...] = ()
    """The script's folder, and those above it up to the model's."""
    skip: int = 0
    """The lines before the header or the first record."""
    columns: tuple[str, ...] = ()
    format: str | None = None
    """text, csv, json or parquet."""
    header: bool | Literal["match"] | None = None
    delimiter: str | None = None
    null: tuple[str, ...] = ("",)
    quote: str = '"'
    escape: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    force_null: tuple[str, ...] = ()
    force_not_null: tuple[str, ...] = ()
    """In both, `*` stands for all columns."""

    @property
    def options(self) -> str:
        """What decides how a file is read, whichever file it is."""
        return ", ".join(
            f"{field.name} {value!r}"
            for field in fields(self)[4:]
            if (value := getattr(self, field.name)) != field.default
        )


@dataclass(frozen=True, slots=True)
class Loading:
    """The files of a table. A setting that is None is taken from the file itself."""

    files: tuple[str, ...] = ()
    """Globs under the data folder; without any, files are found by the table's name."""
    files_of: str | None = None
    """Another table, whose files fill this one too."""
    data_folder: Path | None = None
    """Where the files are when the user names no folder: `data` beside the model."""
    header: bool | None = None
    file_columns: tuple[str, ...] = ()
    """The file's columns in order, for a file without a header."""
    quoting: Literal["minimal", "all", "nonnumeric", "none", "backslash"] = "minimal"
    encoding: str | None = None
    delimiter: str | None = None
    date_format: str | None = None
    """A strptime format, which settles dates such as 03/04/2021."""
    decimal_mark: Literal[".", ","] | None = None
    """Settles numbers such as 1,234."""
    null: tuple[str, ...] | None = None
    """The texts that mean NULL in any column. Unless it is (), `NA` does in all but text."""
    layout: tuple[Field, ...] = ()
    """For files of fixed width."""
    copies: tuple[Copy, ...] = ()
    """The statements that name its files, which are then not found by the table's name."""
    raw_of: str = ""
    """It holds the raw rows of this table, which statements then change. Files go by that name."""
    optional: tuple[str, ...] = ()
    """Columns that a file may lack, although they have no default."""
    redacted: tuple[str, ...] = ()
    """Columns of the files whose values no message may show."""
    has_settings: bool = False
    """Whether the model has a place for the settings above. If not, `lineage.toml` has."""

    def fix(self, in_file: str, by_setting: str) -> str:
        """What to do about bad data: change the file, or a setting."""
        first = "" if self.has_settings else "for this table in lineage.toml, "
        return f"{in_file}, or {first}{by_setting}"


@dataclass(frozen=True, slots=True)
class FileColumn:
    """The file's column of this name."""

    name: str


@dataclass(frozen=True, slots=True)
class Stamp(FileColumn):
    """As FileColumn; where a file lacks the column, the loader says which delivery this is."""

    part: Literal["load", "time", "row"]


@dataclass(frozen=True, slots=True)
class FileColumns:
    """An array of all the file's columns that match a glob such as `diag_cd_*`."""

    pattern: str


@dataclass(frozen=True, slots=True)
class FileName:
    """FILE: the file's path, relative to the data folder."""


@dataclass(frozen=True, slots=True)
class RecordNumber:
    """RECORD: the physical line on which the record starts."""


@dataclass(frozen=True, slots=True)
class Computed:
    """A Python expression whose `{1}`, `{2}` count through `parameters`, then `file_columns`."""

    code: str
    parameters: tuple[str, ...] = ()
    """Columns of this table."""
    file_columns: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class EachValue:
    """One record becomes a row for each of these values."""

    values: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ColumnPerValue:
    """The file's column named by `pattern`, with `{}` replaced by the row's EachValue."""

    pattern: str


FileSource = (
    FileColumn | FileColumns | FileName | RecordNumber | Computed | EachValue | ColumnPerValue
)
