"""Once a run's steps are linked: dropping the idle ones, and ordering and placing the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter
from heapq import heappop, heappush

from lineage.graph_search import reachable
from lineage.model import Gap, Project, TableKind
from lineage.model.versions import STEP_MARK, ScriptStep
from lineage.sql.fingerprints import checksum


def with_steps_in_order(project: Project, is_strict: bool) -> Project:
    """Unless it `is_strict`, a check that cannot be made is left out."""
    tables, steps = project.tables, project.script_steps
    gaps, spoilt = _on_stored_tables(project, is_strict)

    def is_needed(name: str) -> bool:
        """A variable only counts if it is read, but any statement on a table may fail."""
        step = steps.get(name)
        may_fail = not step or step.is_check or (step.of and not STEP_MARK.search(step.of))
        return bool(may_fail) and name not in spoilt

    kept = reachable(filter(is_needed, tables), lambda name: tables[name].inputs)
    order = list(_in_order({n: t.inputs for n, t in tables.items() if n in kept}, steps))
    last_reader = {other: name for name in order for other in tables[name].inputs}
    placed: dict[str, ScriptStep] = {}
    for name, step in ((name, steps[name]) for name in order if name in steps):
        working = f"_lineage_step_{checksum(name)[:12]}"
        if step.edits and last_reader.get(step.earlier) == name:
            working = placed[step.earlier].working
        placed[name] = replace(step, working=working)
    unstored = {name: replace(tables[name], kind=TableKind.EPHEMERAL) for name in placed}
    tables = {name: tables[name] for name in order} | unstored
    for gap in (gap for gap in gaps if gap.is_error):  # so that `run --table` knows its readers
        for table in (tables[name] for name in gap.writes if not tables[name].loading):
            inputs = {*table.inputs, *(() if table.query else gap.reads)} - {table.name}
            tables[table.name] = replace(table, inputs=tuple(sorted(inputs)))
    errors = tuple(gap.error for gap in gaps if gap.is_error and gap.error)
    return replace(
        project, tables=tables, script_steps=placed, gaps=gaps, not_run=(), errors=errors
    )


def _on_stored_tables(project: Project, is_strict: bool) -> tuple[tuple[Gap, ...], set[str]]:
    """The gaps, each naming the tables that its steps lead to; and the steps that they spoil."""
    steps, following = project.script_steps, defaultdict[str, list[str]](list)
    for name, table in project.tables.items():
        for other in steps.keys() & table.inputs:
            following[other].append(name)
        if name in steps:
            following[steps[name].of].append(name)
    stored = [n for n, t in project.tables.items() if n not in steps]
    ours = [name for name in stored if project.tables[name].kind is not TableKind.EXTERNAL]
    gaps, spoilt, is_stored = [], set[str](), set(stored).__contains__
    for gap in (*project.gaps, *project.not_run):
        reached = reachable(gap.writes, following.__getitem__)
        own = steps.keys() & reached if gap.changes_rows else set()
        is_unchecked = is_strict and any(steps[name].is_check for name in own)
        writes = tuple(ours if is_unchecked else filter(is_stored, reached))
        reads = tuple(filter(is_stored, reachable(gap.reads, lambda name: _behind(name, project))))
        gaps += [replace(gap, reads=reads, writes=writes)] if writes or not gap.writes else []
        spoilt |= own
    return tuple(gaps), spoilt


def _behind(name: str, project: Project) -> tuple[str, ...]:
    return project.tables[name].inputs if name in project.script_steps else ()


def _in_order(
    inputs: Mapping[str, tuple[str, ...]], steps: Mapping[str, ScriptStep]
) -> Iterator[str]:
    """Steps in the order of their statements, and each table as soon as it can be built."""
    places = {name: place for place, name in enumerate(inputs)}
    before = {name: [i for i in own if places[i] < places[name]] for name, own in inputs.items()}
    sorter, ready = TopologicalSorter(before), list[tuple[tuple[int, ...], str]]()
    sorter.prepare()
    while sorter.is_active():
        for name in sorter.get_ready():
            turn = (step.statement.number, len(step.edits)) if (step := steps.get(name)) else (-1,)
            heappush(ready, ((*turn, places[name]), name))
        yield (name := heappop(ready)[1])
        sorter.done(name)
