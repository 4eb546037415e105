"""When much of the SQL fails: the dialect or the variables that were tried, and mend it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lineage.model import EdgeKind, LineageError, Project, TableKind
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


def suggestions(failing: list[str], project: Project, settings: Settings) -> Iterator[str]:
    """For the whole model if much of it fails, and else for the folders with most errors.

    `failing` has the file of each syntax error.
    """
    failing = [file for file in failing if file in project.texts]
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
        tried, before, after = map(sum, zip(*(trial[:3] for trial in trials), strict=True))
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
    named = [name for name in SQL_DIALECTS if name in glob.lower()]
    scores: dict[str, _Score] = {}
    for dialect in dict.fromkeys((*named, given, *SQL_DIALECTS)):
        scores[dialect] = score = _score(sample, replace(filled, dialect=dialect))
        if dialect in (*named, given):  # another must do much better than these
            scores[dialect] = score._replace(weight=score.errors / 2)
            if not score.errors:
                break
    best = min(scores, key=scores.__getitem__)
    before, after = _score(sample, plain).errors, scores[best].errors
    flags = [f"--dialect {f'{glob}=' * bool(glob)}{best}"] * (best != given)
    if wanted and _score(sample, replace(plain, dialect=best)).errors > after:
        flags += (f"--var {name}=VALUE" for name in wanted)
    if before and 2 * after <= before:
        yield _Trial(len(spread), before, after, flags)


def _start(text: str, files: int) -> str:
    """Whole statements, up to this file's share."""
    text = text[: 2 * _MOST_CHARACTERS]
    end = re.compile(r";\s*\n(?=\S)|\Z").search(text, _MOST_CHARACTERS // files)
    return text[: end.end() if end else None]


class _Score(NamedTuple):
    """The least is the best."""

    weight: float
    gaps: int
    copies: int
    """Negated. A dialect that only happens to parse the text finds fewer columns copied."""
    errors: int


def _score(sample: Mapping[str, str], settings: Settings) -> _Score:
    """Each file alone, since a table that two of them define is not the dialect's fault."""
    errors = gaps = copies = 0
    for name, text in sample.items():
        with suppress(LineageError):  # it defines nothing
            project = read_project(settings, given={name: text})
            errors, gaps = errors + len(project.errors), gaps + len(project.gaps)
            reads = (r for t in project.tables.values() for c in t.columns for r in c.reads)
            copies += sum(read.kind is EdgeKind.IDENTITY for read in reads)
    return _Score(errors, gaps, -copies, errors)
