"""Once a run's steps are linked: dropping the idle ones, and ordering and placing the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter
from heapq import heappop, heappush

from lineage.graph_search import reachable
from lineage.model import Project, TableKind
from lineage.model.versions import STEP_MARK, ScriptStep
from lineage.sql.fingerprints import checksum


def with_steps_in_order(project: Project, is_strict: bool) -> Project:
    """Unless it `is_strict`, a check that cannot be made is left out."""
    tables, steps = project.tables, project.script_steps
    readers: dict[str, list[str]] = defaultdict(list)
    for name, table in tables.items():
        for other in table.inputs:
            readers[other].append(name)
    for name, step in steps.items():
        readers[step.of].append(name) if step.of and step.of != name else None
    gaps, spoilt = [], set[str]()
    for gap in (*project.gaps, *project.not_run):
        reached = reachable(
            gap.writes,
            lambda name: (
                readers[name]
                if _is_step(name, project)
                or name in gap.writes
                and any(n in steps for n in readers[name])
                else ()
            ),
        )
        own = [name for name in reached if not _is_step(name, project)]
        spoilt |= {name for name in reached if name in steps and gap.changes_rows}
        if (
            gap.changes_rows
            and is_strict
            and any(n in steps and steps[n].is_check for n in reached)
        ):
            own += (
                n for n, t in tables.items() if n not in steps and t.kind is not TableKind.EXTERNAL
            )
        if own or not gap.writes:
            gaps.append(replace(gap, writes=tuple(dict.fromkeys(own))))
    ends = (
        name
        for name in tables
        if name not in steps
        or (
            name not in spoilt
            and (steps[name].is_check or (steps[name].of and not STEP_MARK.search(steps[name].of)))
        )
    )
    kept = reachable(ends, lambda name: tables[name].inputs)
    order = list(_in_order({n: t.inputs for n, t in tables.items() if n in kept}, steps))
    last_reader = {other: name for name in order for other in tables[name].inputs}
    placed: dict[str, ScriptStep] = {}
    for name in (name for name in order if name in steps):
        step = steps[name]
        takes_over = step.edits and last_reader.get(step.earlier) == name and step.earlier in placed
        working = (
            placed[step.earlier].working if takes_over else f"_lineage_step_{checksum(name)[:12]}"
        )
        placed[name] = replace(step, working=working)
    return replace(
        project,
        tables={name: tables[name] for name in order},
        script_steps=placed,
        gaps=tuple(gaps),
        not_run=(),
        errors=tuple(gap.error for gap in gaps if gap.is_error and gap.error),
    )


def _is_step(name: str, project: Project) -> bool:
    return name in project.script_steps or name not in project.tables


def _in_order(
    inputs: Mapping[str, tuple[str, ...]], steps: Mapping[str, ScriptStep]
) -> Iterator[str]:
    """Steps in the order of their statements, and each table as soon as it can be built."""
    places = {name: place for place, name in enumerate(inputs)}
    sorter = TopologicalSorter(
        {n: [i for i in own if places[i] < places[n]] for n, own in inputs.items()}
    )
    sorter.prepare()
    ready: list[tuple[int, bool, int, str]] = []
    while sorter.is_active():
        for name in sorter.get_ready():
            step = steps.get(name)
            heappush(
                ready,
                (
                    step.statement.number if step else -1,
                    bool(step and step.edits),
                    places[name],
                    name,
                ),
            )
        yield (name := heappop(ready)[-1])
        sorter.done(name)
