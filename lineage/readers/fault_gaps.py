"""Making gaps of the errors that readers of YAML report, so that each costs only its tables."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from lineage.model import Diagnostic, Diagnostics, Gap, Location, Project, TableKind
from lineage.readers.definitions import Definitions, Part
from lineage.readers.linking import link

_NAME = re.compile(r"[\w.]+")


def link_with_gaps(
    definitions: Definitions, diagnostics: Diagnostics, texts: Mapping[str, str]
) -> Project:
    """Link, and make a gap of each error that is none yet. Lowering a table may find more."""
    known = {gap.error for gap in definitions.gaps}
    errors = [one for one in diagnostics if one.severity == "error" and one not in known]
    early = list(gaps_of(errors, definitions))
    # A table may be lost to a fault in something that it needs, such as a file that was not read.
    lost = definitions.broken - {name for gap in (*definitions.gaps, *early) for name in gap.writes}
    unread = {gap.error for gap in early if gap.changes_rows and not gap.writes}
    definitions.gaps += (
        replace(gap, writes=(*gap.writes, *sorted(lost)))
        if gap.error in unread or not unread
        else gap
        for gap in early
    )
    project = link(definitions, Diagnostics(), texts, allow_gaps=True)
    known |= {*errors, *(gap.error for gap in project.gaps)}
    late = (one for one in diagnostics if one.severity == "error" and one not in known)
    # A file that was not read may define any of the tables that nothing else does.
    externals = tuple(n for n, table in project.tables.items() if table.kind is TableKind.EXTERNAL)
    gaps = [
        replace(gap, writes=(*gap.writes, *externals)) if gap.error in unread else gap
        for gap in (*project.gaps, *gaps_of(late, definitions))
    ]
    diagnostics.add(*project.warnings, *project.errors)
    said = dict.fromkeys(diagnostics.settle(project.texts, set(diagnostics)))
    return replace(
        project,
        gaps=tuple(sorted(gaps, key=lambda gap: gap.location)),
        warnings=tuple(one for one in said if one.severity == "warning"),
        errors=tuple(one for one in said if one.severity == "error"),
    )


def gaps_of(errors: Iterable[Diagnostic], definitions: Definitions) -> Iterator[Gap]:
    """An error is of the parts that have its line, or else of its whole file."""
    names = {table.name for table in definitions.tables} | definitions.broken

    @cache
    def parts_of(file: str) -> list[Part]:
        own = (part for part in definitions.parts if part.values[0].file.name == file)
        return [Part([one for v in part.values for one in v.within()], part.tables) for part in own]

    for error in errors:
        in_file = parts_of((at := error.location or Location("")).file)
        parts = [part for part in in_file if any(one.has(at) for one in part.values)] or in_file
        writes = {name: None for part in parts for name in part.tables}
        words = {
            word
            for part in definitions.parts
            if writes.keys() & part.tables
            for whole in part.values
            for value in whole.within()
            for word in (_NAME.findall(value.text().lower()) if value.tag == "str" else ())
        }
        reads = (n for n in sorted(names) if n not in writes and _is_among(n.lower(), words))
        is_script = at.file.lower().endswith(".sql") and not parts
        yield Gap.of_error(
            error,
            at,
            reads=tuple(reads),
            writes=tuple(writes),
            reads_any=is_script,
            writes_any=is_script,
            changes_rows=not at.file.lower().endswith(".cwl"),
        )


def _is_among(name: str, words: Collection[str]) -> bool:
    return name in words or name.rpartition(".")[2] in words
