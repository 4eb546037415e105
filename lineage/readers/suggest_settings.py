"""When much of the SQL fails: the dialect or the variables that were tried, and mend it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from lineage.model import LineageError, Project, TableKind
from lineage.model.diagnostics import counted
from lineage.readers import SQL_DIALECTS, read_project
from lineage.readers.settings import Settings
from lineage.readers.sql.fill_variables import placeholders

_MOST_FILES, _MOST_CHARACTERS, _MOST_VARIABLES = 8, 40_000, 20
"""A sample is read once for each dialect."""


def suggestions(project: Project, settings: Settings) -> Iterator[str]:
    places = [one.location for one in project.errors if one.location]
    failing = Counter(at.file for at in places if at.file.lower().endswith(".sql"))
    tables = (t for t in project.tables.values() if t.kind is not TableKind.EXTERNAL)
    sound = sum(not any(gap.is_error for gap in project.gaps_into(t.name)) for t in tables)
    if not failing or 4 * failing.total() < sound:
        return
    names = sorted(failing.keys() & project.texts.keys())
    spread = names[:: len(names) // _MOST_FILES + 1]
    sample = {name: _start(project.texts[name], len(spread)) for name in spread}
    trial = replace(settings, dialects={})
    before = _errors(sample, trial)
    uses = (name for file in names for name in placeholders(project.texts[file], trial.dialect))
    wanted = [name for name, _ in Counter(uses).most_common(_MOST_VARIABLES)]
    filled = trial.overridden(vars={name: "x" for name in wanted if name not in trial.vars})
    # Of dialects that do equally well, the given one wins, and then the first.
    counts = {}
    for dialect in (trial.dialect, *SQL_DIALECTS):
        if dialect not in counts and 0 not in counts.values():
            counts[dialect] = _errors(sample, replace(filled, dialect=dialect))
    dialect = min(counts, key=lambda name: counts[name] * (1 if name == trial.dialect else 2))
    if not before or 2 * counts[dialect] > before:
        return
    flags = [f"--dialect {dialect}"] * (dialect != trial.dialect)
    if wanted and _errors(sample, replace(trial, dialect=dialect)) > counts[dialect]:
        flags += (f"--var {name}=VALUE" for name in wanted if name not in trial.vars)
    some = "those files" if len(spread) == len(failing) else "a sample of those files"
    yield (
        f"Try {' '.join(flags)}: in {some}, that leaves {counts[dialect] or 'none'} of "
        f"{counted(before, 'error')}."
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
