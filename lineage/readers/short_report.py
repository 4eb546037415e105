"""A model's faults in a few lines: some of each kind, what was passed over, and what would help."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from lineage.model import Diagnostic, Project
from lineage.model.diagnostics import counted
from lineage.readers.settings import Settings

_ALL_UP_TO = 10
_KINDS = 4
_EXAMPLES = {"error": 2, "warning": 1}
_OF_SYNTAX = re.compile(r"does not parse|template|never closed")
_WORD = re.compile(r'"[^"]*"|[\w.$#@-]+')


def short_report(project: Project, settings: Settings) -> Iterator[Diagnostic | str]:
    """Faults and sentences, in the order to show them."""
    names = {*project.tables, *(name for gap in project.gaps for name in gap.tables)}
    groups = (project.warnings, project.errors)
    for group in groups:
        yield from group if len(group) <= _ALL_UP_TO else _by_kind(group, names)
    if any(len(group) > _ALL_UP_TO for group in groups):
        said = (counted(len(group), group[0].severity) for group in groups[::-1] if group)
        yield f"{' and '.join(said)} in all; `lineage check` lists them."
    yield from closing_lines(project, settings)


def closing_lines(project: Project, settings: Settings) -> Iterator[str]:
    if kinds := Counter(project.passed_over.values()).most_common():
        counts = ", ".join(f"{kind} ({count:,})" for kind, count in kinds)
        yield f"Passed over: {counts}; `lineage check --passed-over` lists them."
    # Only such errors start a trial, since it reads the SQL many times over.
    places = (one.location for one in project.errors if _OF_SYNTAX.search(one.message))
    if failing := [at.file for at in places if at and at.file.lower().endswith(".sql")]:
        from lineage.readers.suggest_settings import suggestions

        yield from suggestions(failing, project, settings)


def _by_kind(faults: tuple[Diagnostic, ...], names: Collection[str]) -> Iterator[Diagnostic | str]:
    kinds: dict[tuple[str, ...], list[Diagnostic]] = {}
    for one in faults:
        kinds.setdefault(kind_of(one, names), []).append(one)
    severity, ranked = faults[0].severity, sorted(kinds.values(), key=len, reverse=True)
    for kind in ranked[:_KINDS]:
        yield from kind[: _EXAMPLES[severity]]
        if rest := kind[_EXAMPLES[severity] :]:
            yield f"... and {len(rest):,} more of this kind"
    if others := ranked[_KINDS:]:
        count = counted(sum(map(len, others)), severity)
        yield f"... and {count} of {counted(len(others), 'other kind')}"


def kind_of(fault: Diagnostic, names: Collection[str]) -> tuple[str, ...]:
    """The first words of its message that are ours, and not the model's."""
    words = _WORD.findall(fault.message.partition(":")[0])
    ours = (word for word in words if word.isalpha() and word.islower() and word not in names)
    return tuple(ours)[:4]
