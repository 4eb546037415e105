"""From files as they are saved to the SQL that the server would get."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from lineage.model import Diagnostics
from lineage.readers.definitions import SourceFile, read_files
from lineage.readers.find_files import dialect_of, matches
from lineage.readers.settings import Settings
from lineage.readers.sql.fill_variables import filled
from lineage.readers.sql.psql_commands import PsqlSession
from lineage.readers.watched_paths import is_file
from lineage.sql.dialects import traits_of

_INCLUDES = re.compile(r"\\i(r|nclude\w*)?\s")
_DEFINES = re.compile(r"\b(ALTER|COPY|CREATE|DELETE|INSERT|MERGE|UPDATE)\b", re.IGNORECASE)
SCRIPT_SUFFIXES = (".sql", ".psql", ".pgsql", ".ddl")


def prepared(
    files: list[SourceFile], settings: Settings, texts: dict[str, str]
) -> dict[str, list[SourceFile]]:
    """By dialect, the scripts that no other includes. Adds what it reads to `texts`."""
    by_name = {os.path.normpath(file.name): file for file in files}
    from_disk = cache(lambda path: next(iter(read_files([path], Diagnostics())), None))

    def find(path: str, origin: SourceFile, is_relative: bool) -> SourceFile | None:
        for place in _places(path, origin, is_relative, by_name):
            found = by_name.get(place)
            is_script = origin.path and place.lower().endswith(SCRIPT_SUFFIXES)
            if not found and is_script and is_file(Path(place)):
                if matches(settings.exclude, os.path.normpath(path), Path(place), settings):
                    return SourceFile(place, "")
                found = from_disk(Path(place))
            if found:
                texts.setdefault(found.name, found.text)
                text = filled(found.text, settings.vars, dialect_of(origin, settings))
                return replace(found, text=text, other_languages=origin.other_languages)
        return None

    scripts: dict[str, list[SourceFile]] = {}
    included: set[str] = set()
    seen: dict[tuple[str, str], str] = {}
    for file in sorted(files, key=lambda file: not _INCLUDES.search(file.text)):
        if file.name in included:
            continue
        dialect = dialect_of(file, settings)
        script = replace(file, text=filled(file.text, settings.vars, dialect))
        if traits_of(dialect).psql_commands:
            script = (session := PsqlSession(settings.vars, find)).run(script)
            included |= {other.name for other in session.included}
        if settings.vars:  # a run tells by the texts whether the model may have changed
            texts |= {one.name: one.text for one in script.with_included()}
        scripts.setdefault(dialect, []).append(script)
    return {
        dialect: [
            _without_repeats(script, script.name, seen)
            for script in sorted(group, key=lambda script: script.name)
            if script.name not in included
        ]
        for dialect, group in scripts.items()
    }


def _places(
    path: str, origin: SourceFile, is_relative: bool, names: dict[str, SourceFile]
) -> Iterator[str]:
    """`\\i` starts at the folder in which psql was started, which we can only guess."""
    folders = list(map(str, PurePosixPath(origin.name).parents))
    for folder in (*folders[:1], ".") if is_relative else (*folders, "."):
        yield os.path.normpath(Path(folder, path))
    tail = [
        part for part in PurePosixPath(path).parts if part not in ("..", "/") and part[0] != ":"
    ]
    ends = (zip(tail[::-1], Path(name).parts[::-1], strict=False) for name in names)
    alike = [name for name, end in zip(names, ends, strict=True) if all(a == b for a, b in end)]
    if tail and len(alike) == 1:
        yield alike[0]


def _without_repeats(script: SourceFile, top: str, seen: dict[tuple[str, str], str]) -> SourceFile:
    """A file that several scripts include defines its tables once."""
    included = {}
    for line, other in script.included.items():
        is_repeat = seen.setdefault((other.name, other.text), top) != top
        is_dropped = is_repeat and _DEFINES.search(other.text)
        kept = "".join(_SESSION.findall(other.text)) if is_dropped else other.text
        included[line] = _without_repeats(replace(other, text=kept), top, seen)
    return replace(script, included=included)


_SESSION = re.compile(r"(?im)^SET\s+search_path\b[^;\n]*;|\n")
