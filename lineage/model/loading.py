"""How a Bronze table and its columns are read from files."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal

FILE, RECORD = "_file", "_record"
"""The hidden columns of a loaded table that declares no FILE or RECORD."""


class Doubt(StrEnum):
    """What a run stops to ask about, unless `--accept` names it."""

    REPEATS = "repeats"
    """A new file has records of another."""
    TOTALS = "totals"
    """A row may be a total, a footnote or a record."""
    HEADERS = "headers"
    """A header may be an optional column's name, misspelt."""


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
    quoting: Literal["minimal", "all", "nonnumeric", "none"] = "minimal"
    encoding: str | None = None
    delimiter: str | None = None
    date_format: str | None = None
    """A strptime format, which settles dates such as 03/04/2021."""
    decimal_mark: Literal[".", ","] | None = None
    """Settles numbers such as 1,234."""
    optional: tuple[str, ...] = ()
    """Columns that a file may lack, although they have no default."""
    redacted: tuple[str, ...] = ()
    """Columns of the files whose values no message may show."""
    has_settings: bool = False
    """Whether the user can give the settings above. A `CREATE TABLE` has no place for them."""

    def fix(self, in_file: str, by_setting: str) -> str:
        """What to do about bad data: change the file, or a setting."""
        first = "" if self.has_settings else "define the table in YAML and "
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
