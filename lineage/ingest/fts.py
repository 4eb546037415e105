"""The File Transfer Summary that CMS sends with an extract: its fields and its record count."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from lineage.ingest.data_file import DataFile, without_compression
from lineage.ingest.text_records import TextFile
from lineage.model import DataType, LineageError, Loading
from lineage.model.loading import Field

_RULE = re.compile(r"(?m)^ *-+(?: +-+){3,} *$")
_KINDS = ("CHAR", "NUM", "DATE", "DATETIME", "TIME")
_EXTRACT = re.compile(r"mbsf_abcd|mbsf_ab|mbsf_d|medpar|.+?(?=_res\w+_req)")
_COUNT = r"(\d{1,3}(?:,\d{3})+|\d+)(?![\d,])"


class FtsField(NamedTuple):
    place: Field
    long_name: str
    type: DataType
    label: str


@dataclass(frozen=True)
class Fts:
    file: DataFile
    text: str
    fields: Sequence[FtsField]
    is_fixed: bool

    def says(self, key: str, value: str = r"(.*\S)") -> str:
        """What follows a key and its colon. Both are patterns."""
        found = re.search(rf"(?im)^[ \t]*{key}[^:\n]*:[ \t]*{value}", self.text)
        return found[1] if found else ""

    def number(self, key: str) -> int | None:
        written = self.says(key, _COUNT)
        return int(written.replace(",", "")) if written else None

    @property
    def rows(self) -> int | None:
        """In all its files. Medicaid's gives them as those of a file called `total`."""
        given = self.number("Exact File Quantity")
        return self.number("Data File: +total +Rows") if given is None else given

    @cached_property
    def date_pattern(self) -> tuple[str, str] | None:
        """A pattern and its replacement that put the year first, if its note has it last."""
        found = re.search(r"DATE fields .*\b(MM\W?DD|DD\W?MM)\W?(CC|YY)YY", self.text)
        order = r"\3-\1-\2" if found and found[1].startswith("M") else r"\3-\2-\1"
        return (r"^(\d\d)\D?(\d\d)\D?(\d{4})$", order) if found else None

    def rows_of(self, file: DataFile) -> int | None:
        """Where it lists its files, each with its own count."""
        name = re.escape(own_name(file))
        found = re.search(rf"(?i)\b{name}\b[ (]*(?:Rows: *{_COUNT}|{_COUNT} +Rows)", self.text)
        return int((found[1] or found[2]).replace(",", "")) if found else None


def read_fts(file: DataFile) -> Fts:
    """Raises LineageError."""
    text = _text(file)
    fix = "copy it again, or move it out of the data folder"
    if not (rule := _RULE.search(text)):
        raise file.fault("this FTS file has no table of fields", fix=fix)
    starts = [0, *(run.start() + 1 for run in re.finditer("- +-", rule[0])), None]
    has_starts = "start" in text[: rule.start()].rstrip().rpartition("\n\n")[2].lower()
    fields: list[FtsField] = []
    for line, row in enumerate(text[rule.end() :].split("\n"), text.count("\n", 0, rule.end()) + 1):
        number, *cells = (row[start:end].strip() for start, end in pairwise(starts))
        try:
            if number.isdecimal():
                fields.append(_field(cells, has_starts, fields[-1].place.last if fields else 0))
        except (ValueError, IndexError):
            raise file.fault("this field's name, type or width is missing", line, fix) from None
    fts = Fts(file, text, fields, has_starts)
    if not fields or fts.number("Columns in File") not in (None, len(fields)):
        message = f"this FTS file describes {len(fields)} fields, and not all the file's columns"
        raise file.fault(message, fix=fix)
    form = fts.says("Format").lower()
    return replace(fts, is_fixed="fixed" in form or (has_starts and not form))


def _field(cells: Sequence[str], has_starts: bool, before: int) -> FtsField:
    """One or two names, a type, a start or a SAS format, `w.d`, and a label."""
    at = 2 if cells[2].upper() in _KINDS else 1
    kind, (*details, size, label) = _KINDS[_KINDS.index(cells[at].upper())], cells[at + 1 :]
    first = int(details[0]) if has_starts else before + 1
    if not has_starts and (form := re.fullmatch(r"([$A-Z]*)(\d+\.\d*)", "".join(details))):
        is_date = re.fullmatch("DATE|.*YY.*", form[1])
        kind, size = "CHAR" if "$" in form[1] else "DATE" if is_date else kind, form[2]
    width, _, decimals = size.partition(".")
    place = Field(cells[at - 1] or cells[0], first, first + int(width) - 1, int(decimals or 0))
    whole = "integer" if int(width) < 10 else "bigint"
    types = {
        "CHAR": DataType("varchar", (int(width),)),
        # A narrow table cuts 13.10 to 13.1, so the scale is no limit.
        "NUM": DataType("numeric" if place.decimals or int(width) > 18 else whole),
        "DATETIME": DataType("timestamp"),
    }
    return FtsField(place, cells[0], types.get(kind) or DataType(kind.lower()), label)


def _text(file: DataFile) -> str:
    return "".join(block.data.decode() for block in TextFile(file, Loading()).blocks())


def own_name(file: DataFile) -> str:
    return without_compression(PurePosixPath(file.moved_to or file.name).name).lower()


def table_name_of(file: DataFile) -> str:
    """The year is that of its folder, or else the one that ends its name."""
    stem, folder = own_name(file).removesuffix(".fts"), PurePosixPath(file.name).parent.name
    places = (folder or file.path.parent.name, stem.rpartition("_")[2])
    year = next((place for place in places if re.fullmatch(r"(19|20)\d\d", place)), "")
    if medicaid := re.match("maxdata_(ps|ip)_", stem):  # all its years are one table
        return medicaid[1]
    return f"{kind[0]}_{year}".rstrip("_") if (kind := _EXTRACT.match(stem)) else stem


def with_fts(files: Sequence[DataFile]) -> list[DataFile]:
    """Each of the files, with the FTS in its folder that has its name or lists it.

    A numbered part, such as `claims_001.dat`, goes with `claims.fts`.
    """
    summaries = {file: _text(file).lower() for file in files if file.extension == ".fts"}
    parts: dict[DataFile, list[DataFile]] = {}
    for file in (f for f in files if f.extension in (".dat", ".csv", ".txt", ".fwf", "")):
        name, folder = own_name(file), file.name.rpartition("/")[0]
        near = {own_name(f)[:-4]: f for f in summaries if f.name.rpartition("/")[0] == folder}
        stem = PurePosixPath(name).stem
        named = (near.get(stem), near.get(re.sub(r"[-_.]\d{1,3}$|\d{3}$", "", stem)))
        listing = (f for f in near.values() if "." in name and name in summaries[f].split())
        if fts := next(filter(None, (*named, *listing)), None):
            parts.setdefault(fts, []).append(file)
    found = {}
    for fts, group in parts.items():
        layout = _fixed_layout(fts)
        for file in group:
            own = "" if file.extension == ".csv" else layout
            alike = tuple(other for other in group if other.extension == file.extension)
            found[file] = replace(file, fts=fts, parts=alike, fts_layout=own)
    return [found.get(file, file) for file in files]


def _fixed_layout(file: DataFile) -> str:
    """What decides the values, so without labels and counts. Databases store its hash."""
    try:
        fts = read_fts(file)
    except LineageError:  # it is told if a table reads the files
        return ""
    places = [tuple(field.place) for field in fts.fields]
    return repr((places, fts.date_pattern)) if fts.is_fixed else ""
