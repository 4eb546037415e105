"""What a file's name says: whether it holds data, what it is called, and which globs match it."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from lineage.ingest.data_file import (
    ARCHIVE_ENDINGS,
    WORKBOOKS,
    DataFile,
    extension_of,
    is_archive,
    without_compression,
)
from lineage.ingest.file_formats import FORMATS, UNREADABLE

_NOTES = (".md", ".rst", ".sql", ".yaml", ".yml", ".cwl", ".py", ".r", ".sh", ".sas", ".fts")
_ORIGINALS = UNREADABLE | {*WORKBOOKS, ".sas7bdat", ".xpt", ".bz2", ".xz", ".zst", ".zstd"}


def without_originals(files: list[DataFile]) -> list[DataFile]:
    """An original beside its export, as `a.xlsx` or `a.csv.gpg` beside `a.csv`, adds no rows.

    Of a `.dat` file and a CSV made from it, the FTS describes the first.
    """
    have_dat = {file.fts for file in files if file.fts and file.extension == ".dat"}
    files = [file for file in files if file.extension == ".dat" or file.fts not in have_dat]
    split = {file.name: file.whole_name.rpartition(".") for file in files}
    read = {name for name, parts in split.items() if f".{parts[2].lower()}" not in _ORIGINALS}
    exported = read | set(map(stem_of, read))
    return [f for f in files if f.name in read or split[f.name][0] not in exported]


def stem_of(name: str) -> str:
    """A file's name without its format and compression: `a` for `a.csv.gz`."""
    ending = next((end for end in ARCHIVE_ENDINGS if name.lower().endswith(end)), "")
    bare = name[: -len(ending)] if ending else without_compression(name)
    if extension_of(bare) in UNREADABLE:  # it may be a wrapping, as in `a.csv.gpg`
        return stem_of(bare.rpartition(".")[0])
    return bare.rpartition(".")[0] if extension_of(bare) in FORMATS.keys() - {""} else bare


def looks_like_data(name: str) -> bool:
    """Nested archives and other formats count: reading them fails, so no data is passed over."""
    extension = extension_of(name)
    is_data = extension in FORMATS or extension in UNREADABLE or is_archive(name)
    return is_data and not is_note(name)


def is_note(name: str) -> bool:
    extension = extension_of(name)
    own = name.lower().split("/")[-2 if extension in WORKBOOKS else -1 :]
    is_readme = any(PurePosixPath(part).stem in ("readme", "license") for part in own)
    is_prose = extension in ("", ".txt", *WORKBOOKS) or extension not in FORMATS
    return extension in _NOTES or (is_readme and is_prose)


def matches(name: str, pattern: tuple[str, ...]) -> bool:
    """A glob in which `*` stays within one folder and `**` crosses any number."""
    parts = name.casefold().split("/")
    reached = {0}
    for piece in pattern:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(parts) and fnmatchcase(parts[i], piece)}
        if not reached:
            return False
    return len(parts) in reached
