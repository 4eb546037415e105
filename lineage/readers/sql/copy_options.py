"""The file and the options of a COPY in PostgreSQL or DuckDB."""

import codecs
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from lineage.model import Column, Loading, fault
from lineage.model.loading import Copy, FileColumn
from lineage.readers.sql.cursor import Cursor, phrases
from lineage.readers.sql.psql_commands import FOLDER

_DECOMPRESSES = re.compile(
    r"(?:(?:gzip|pigz|bzip2|xz|zstd) +-(?:dc|cd|d +-c|c +-d)|(?:gunzip|bunzip2|unxz) +-c"
    r"""|(?:g?z|bz|xz|zstd)cat)[ <]+"?([\w./:-]+\.(?:gz|bz2|xz|zst))"?"""
)
"""Such a program is not run either: we read its file."""
_OLD_OPTIONS = ("FORCE NOT NULL", "FORCE NULL", "USING DELIMITERS")
_SYNONYMS = {
    **dict.fromkeys(("delim", "sep", "separator", "delimiters", "using_delimiters"), "delimiter"),
    "nullstr": "null",
    "dateformat": "date_format",
}
_WITHOUT_EFFECT = phrases(
    "freeze log_verbosity auto_detect sample_size compression parallel max_line_size buffer_size "
    "new_line array"
)
_FORMATS = {"text": "text", "csv": "csv", "parquet": "parquet", "json": "json", "ndjson": "json"}


def read_copy(cursor: Cursor, columns: tuple[str, ...]) -> Copy:
    """From after FROM. Raises LineageError that names what keeps it from being run."""
    file, at = cursor.file, cursor.start
    depth = max(len(PurePath(file.inner_name).parts), 1)
    folders = tuple(file.path.absolute().parents)[:depth] if file.path else ()
    copy = Copy(_source(cursor), at, folders, columns=columns)
    given: dict[str, Any] = {}
    while cursor.take("WITH", ",") or cursor:
        if cursor.peek() == "(":
            for item in cursor.group().items():
                given |= _option(item, item.identifier().lower(), in_parentheses=True)
        elif cursor.take(FOLDER):
            folder = cursor.string()
            copy = replace(copy, path=copy.path and posixpath.join(folder, copy.path))
        elif cursor:
            name = cursor.take(*_OLD_OPTIONS).replace(" ", "_") or cursor.identifier()
            given |= _option(cursor, name.lower(), in_parentheses=False)
    if not copy.path:
        given["skip"] = cursor.tokens[-1].line
    if not cursor.traits.psql_commands:  # DuckDB looks at the file, and takes "" for NULL too
        given = {"force_null": () if given.get("force_not_null") else ("*",), **given}
    elif given.setdefault("format", "text") == "text":
        given = {"header": False, "delimiter": "\t", "null": ("\\N",), **given}
    else:
        given = {"header": False, "delimiter": ",", **given}
    if "quote" in given or cursor.traits.psql_commands:
        given["escape"] = given.get("escape") or given.get("quote", copy.quote)
    return replace(copy, **given)


def _source(cursor: Cursor) -> str:
    if cursor.take("STDIN"):
        return ""
    if cursor.take("PROGRAM"):
        if found := _DECOMPRESSES.fullmatch(cursor.string().strip()):
            return found[1]
        raise fault("a program, and none is ever run")
    path = cursor.string() if cursor.at_string() else ""
    if not path or "://" in path:
        raise fault("a source that is no local file")
    return path


def _option(cursor: Cursor, name: str, in_parentheses: bool) -> dict[str, Any]:
    name = _SYNONYMS.get(name, name)
    cursor.take("AS", "=")
    if name in ("force_null", "force_not_null"):
        return {name: _columns(cursor)}
    if name == "csv" or (name in ("header", "freeze") and not in_parentheses):
        return {"format": name} if name == "csv" else {name: True} if name == "header" else {}
    texts = [token.text for token in cursor.tokens[cursor.at :] if token.text not in ("[", "]")]
    value = texts[0] if texts else "true"
    cursor.skip()
    word = value.lower()
    match name:
        case "format" if word in _FORMATS:
            return {name: _FORMATS[word]}
        case "header" if word in ("match", "true", "on", "1", "false", "off", "0"):
            return {name: word if word == "match" else word in ("true", "on", "1")}
        case "delimiter" if len(value := value.replace("\\t", "\t")) == 1:
            return {name: value}
        case "quote" | "escape" if len(value) < 2:
            return {name: value}
        case "null":
            return {name: tuple(texts[:: 2 if in_parentheses else len(texts) + 1])}
        case "date_format":
            return {name: value}
        case "skip" if value.isdecimal():
            return {name: int(value)}
        case "encoding" if encoding := _encoding(word):
            return {name: encoding}
        case _ if name in _WITHOUT_EFFECT or (name, word) == ("on_error", "stop"):
            return {}
    raise fault(f"its option {name.upper()}, which is not followed")


def _columns(cursor: Cursor) -> tuple[str, ...]:
    listed = cursor.part(cursor.at + 1, -1) if cursor.peek() in ("(", "[") else cursor
    names = [listed.take("*") or _column(listed)]
    while listed.take(","):
        names.append(_column(listed))
    return tuple(names)


def _column(cursor: Cursor) -> str:
    return cursor.string().lower() if cursor.at_string() else cursor.identifier()


def _encoding(name: str) -> str | None:
    """Python's name for one of PostgreSQL's."""
    others = {"sql_ascii": "utf-8", "unicode": "utf-8", "koi8r": "koi8-r", "koi8u": "koi8-u"}
    try:
        return codecs.lookup(others.get(name) or re.sub(r"^win(?=\d)", "cp", name)).name
    except (LookupError, ValueError):
        return None


def loading_of(
    columns: Sequence[Column], loads: Sequence[tuple[Copy, Sequence[Column]]], folder: Path | None
) -> Loading:
    """`loads` has each COPY of a table, with the columns that the table had by then."""
    if not loads:
        return Loading(data_folder=folder)
    long = {c.name: c.source.name for c in columns if isinstance(c.source, FileColumn)}
    listed = [copy.columns or [c.name for c in then if not c.generated] for copy, then in loads]
    copies = tuple(
        replace(copy, columns=tuple(long.get(name, name) for name in names))
        for (copy, _), names in zip(loads, listed, strict=True)
    )
    left_out = (c.name for c in columns if not all(c.name in names for names in listed))
    return Loading(
        data_folder=folder,
        copies=copies,
        null=(),
        decimal_mark=".",
        date_format=next((copy.date_format for copy in copies if copy.date_format), None),
        optional=tuple(long.get(name, name) for name in left_out),
    )
