"""When much of the SQL fails: the dialect or the variables that were tried, and mend it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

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
    trials = list(_trials(set(failing), "", project, settings)) if is_general else []
    for folder, count in () if trials else folders.most_common(_MOST_FOLDERS):
        files = {file for file in failing if _folder(file) == folder}
        trials += _trials(files, folder, project, settings) if folder and count >= _MANY else ()
    if trials:
        flags = " ".join(dict.fromkeys(flag for trial in trials for flag in trial.flags))
        tried, before, after = (sum(trial[at] for trial in trials) for at in range(3))
        yield (
            f"In {counted(tried, 'file')} that we tried, these options leave {after or 'none'} of "
            f"{counted(before, 'error')}: {flags}"
        )


class _Trial(NamedTuple):
    files: int
    errors_before: int
    errors_after: int
    flags: list[str]


def _folder(file: str) -> str:
    """As a glob. Repositories keep the ports of their SQL in folders named after the engines."""
    folders = PurePosixPath(file).parent.parts
    named = (name for name in folders if _DIALECT_NAME.search(name))
    return next((f"{name}/" for name in (*named, *folders[-1:])), "")


def _trials(files: set[str], glob: str, project: Project, settings: Settings) -> Iterator[_Trial]:
    """The best, if it halves the errors."""
    names = sorted(files)
    spread = names[:: len(names) // _MOST_FILES + 1]
    sample = {name: _start(project.texts[name], len(spread)) for name in spread}
    given = dialect_of(SourceFile(names[0], "", Path(names[0])), settings)
    plain = replace(settings, dialect=given, dialects={})
    uses = Counter(name for file in names for name in placeholders(project.texts[file], given))
    wanted = [name for name, _ in uses.most_common(_MOST_VARIABLES) if name not in plain.vars]
    filled = plain.overridden(vars={name: name.replace(".", "_") for name in wanted})
    counts: dict[str, int] = {}
    for dialect in (*(name for name in SQL_DIALECTS if name in glob.lower()), given, *SQL_DIALECTS):
        if dialect not in counts and 0 not in counts.values():
            counts[dialect] = _errors(sample, replace(filled, dialect=dialect))
    # Another must do much better than the given dialect, or the one that the path names.
    first = next(iter(counts))
    best = min(counts, key=lambda name: counts[name] * (1 if name in (first, given) else 2))
    if not (before := _errors(sample, plain)) or 2 * counts[best] > before:
        return
    flags = [f"--dialect {f'{glob}=' * bool(glob)}{best}"] * (best != given)
    if wanted and _errors(sample, replace(plain, dialect=best)) > counts[best]:
        flags += (f"--var {name}=VALUE" for name in wanted)
    yield _Trial(len(spread), before, counts[best], flags)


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
