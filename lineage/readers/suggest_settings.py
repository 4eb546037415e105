"""When much of the SQL fails: the dialect or the variables that were tried, and mend it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from lineage.model import LineageError, Project, TableKind
from lineage.model.diagnostics import counted
from lineage.readers import SQL_DIALECTS, read_project
from lineage.readers.definitions import SourceFile
from lineage.readers.find_files import dialect_of
from lineage.readers.settings import Settings
from lineage.readers.sql.fill_variables import placeholders

_MOST_FILES, _MOST_CHARACTERS, _MOST_VARIABLES = 8, 40_000, 20
"""A sample is read once for each dialect."""
_MOST_FOLDERS, _MANY = 3, 5
_DIALECT_NAME = re.compile("|".join((*SQL_DIALECTS, "mssql", "sql.?server")), re.IGNORECASE)


def suggestions(project: Project, settings: Settings) -> Iterator[str]:
    """For the whole model if much of it fails, and else for the folders with most errors."""
    places = (one.location.file for one in project.errors if one.location)
    failing = [file for file in places if file.lower().endswith(".sql") and file in project.texts]
    tables = (t for t in project.tables.values() if t.kind is not TableKind.EXTERNAL)
    sound = sum(not any(gap.is_error for gap in project.gaps_into(t.name)) for t in tables)
    folders = Counter(map(_folder, failing))
    has_ports = sum(bool(_DIALECT_NAME.search(folder)) for folder in folders) > 1
    is_general = failing and 4 * len(failing) >= sound and not has_ports
    if is_general and (found := _suggestion(set(failing), "", project, settings)):
        yield found
        return
    for folder, count in folders.most_common(_MOST_FOLDERS):
        files = {file for file in failing if _folder(file) == folder}
        if folder and count >= _MANY and (found := _suggestion(files, folder, project, settings)):
            yield found


def _folder(file: str) -> str:
    """As a glob. Repositories keep the ports of their SQL in folders named after the engines."""
    folders = PurePosixPath(file).parent.parts
    named = (name for name in folders if _DIALECT_NAME.search(name))
    return next((f"{name}/" for name in (*named, *folders[-1:])), "")


def _suggestion(files: set[str], glob: str, project: Project, settings: Settings) -> str:
    names = sorted(files)
    spread = names[:: len(names) // _MOST_FILES + 1]
    sample = {name: _start(project.texts[name], len(spread)) for name in spread}
    given = dialect_of(SourceFile(names[0], "", Path(names[0])), settings)
    plain = replace(settings, dialect=given, dialects={})
    uses = Counter(name for file in names for name in placeholders(project.texts[file], given))
    wanted = [name for name, _ in uses.most_common(_MOST_VARIABLES) if name not in plain.vars]
    filled = plain.overridden(vars={name: name.replace(".", "_") for name in wanted})
    counts: dict[str, int] = {}
    for dialect in (given, *sorted(SQL_DIALECTS, key=lambda name: name not in names[0].lower())):
        if dialect not in counts and 0 not in counts.values():
            counts[dialect] = _errors(sample, replace(filled, dialect=dialect))
    # Another dialect must do much better than the given one.
    best = min(counts, key=lambda name: counts[name] * (1 if name == given else 2))
    if not (before := _errors(sample, plain)) or 2 * counts[best] > before:
        return ""
    flags = [f"--dialect {f'{glob}=' * bool(glob)}{best}"] * (best != given)
    if wanted and _errors(sample, replace(plain, dialect=best)) > counts[best]:
        flags += (f"--var {name}=VALUE" for name in wanted)
    return (
        f"In {counted(len(spread), 'file')} that we tried, these options leave "
        f"{counts[best] or 'none'} of {counted(before, 'error')}: {' '.join(flags)}"
    )


def _start(text: str, files: int) -> str:
    """Whole statements, up to this file's share."""
    end = re.compile(r";[ \t]*\n\s*\n(?=\S)|\Z").search(text, _MOST_CHARACTERS // files)
    return text[: end.end() if end else None]


def _errors(sample: Mapping[str, str], settings: Settings) -> int:
    """Each file alone, since a table that two of them define is not the dialect's fault."""
    count = 0
    for name, text in sample.items():
        try:
            count += len(read_project(settings, given={name: text}).errors)
        except LineageError as error:
            count += sum("defines no table" not in one.message for one in error.diagnostics)
    return count
