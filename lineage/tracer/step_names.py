"""Showing a script's steps under the names of their tables. The tracer knows each by its own."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from lineage.graph_search import reachable
from lineage.model import Project, Table
from lineage.model.project import name_parts
from lineage.model.versions import STEP_MARK
from lineage.tracer.results import DELETED, Journey, Operand, Origins, Trace, Worked

_Told = TypeVar("_Told", Trace, Journey)


def as_shown(table: Table) -> Table:
    """The raw rows of a table that a script changes, under that table's name."""
    if not (table.loading and table.loading.raw_of):
        return table
    schema, relation = name_parts(table.loading.raw_of)
    return replace(table, schema=schema, relation=relation)


class StepNames:
    def __init__(self, project: Project) -> None:
        self._project, steps = project, project.script_steps
        self._names = {
            name: one.of if one.of and not STEP_MARK.search(one.of) else one.statement.target
            for name, one in steps.items()
        }
        for name, table in project.tables.items() if steps else ():
            self._names |= {name: shown} if (shown := as_shown(table).name) != name else {}
        names = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, names)))

    def of(self, table: str) -> str:
        return self._names.get(table, table)

    def is_table(self, table: str) -> bool:
        """False for a variable, the test of an IF, and the like."""
        step = self._project.script_steps.get(table)
        return not step or step.of == self._names[table]

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: self.of(found[0]), text) if self._names else text

    def texts(self, texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self.text, texts)))

    def origins(self, columns: Iterable[tuple[str, str]]) -> Origins:
        """With all that flows into those of steps, since only other tables have tags."""

        def inputs(node: tuple[str, str]) -> Iterator[tuple[str, str]]:
            step = node[0] in self._project.script_steps and self._project.tables[node[0]]
            reads = step.by_name[node[1]].reads if step and node[1] in step.by_name else ()
            return ((one.table, one.column) for one in reads if one.column and one.kind.flows)

        found = ((self.of(table), column) for table, column in reachable(columns, inputs))
        return frozenset(one for one in found if one[0] in self._project.tables)

    def inputs(
        self, inputs: Mapping[str, Sequence[str]], shown: Iterable[str]
    ) -> dict[str, tuple[str, ...]]:
        """For each table that is `shown`, the nearest such inputs of all its versions."""
        found: dict[str, set[str]] = {name: set() for name in shown}

        def is_shown(name: str) -> bool:
            return self.is_table(name) and self.of(name) in found

        for name in filter(is_shown, inputs):
            behind = reachable(
                inputs[name], lambda one: () if is_shown(one) else inputs.get(one, ())
            )
            found[self.of(name)].update(map(self.of, filter(is_shown, behind)))
        return {name: tuple(sorted(own - {name})) for name, own in found.items()}

    def in_trace(self, trace: Trace) -> Trace:
        if not self._names:
            return trace
        return replace(
            self._in_reasons(trace),
            worked=tuple(map(self._worked, trace.worked)),
            unmarked=self.texts(trace.unmarked),
            path=frozenset((self.of(t), column) for t, column in trace.path if self.is_table(t)),
            through=tuple((self.of(table), self._operand(one)) for table, one in trace.through),
        )

    def in_journey(self, journey: Journey) -> Journey:
        """A table has the rows that it is left with; a temporary one, those that it last had."""
        if not self._names:
            return journey
        reached = {
            self.of(one.table): one
            for one in journey.reached
            if self.is_table(one.table)
            and (one.table not in self._names or self.of(one.table) not in self._project.tables)
        }
        own = {one.table: one.inputs for one in journey.reached}
        inputs = self.inputs(own, reached)
        inputs |= {self.of(name): () for name in own if not own[name]}
        stopped = []
        ended = {self.of(one.table) for one in journey.stopped if one.reason == DELETED}
        ended.update(name for name, one in reached.items() if one.columns is None)
        for stop in journey.stopped:
            table = self.of(stop.table)
            if stop.table in self._names and table in ended and stop.reason != DELETED:
                continue  # another statement took it
            before = self.inputs({**own, "": stop.inputs}, [*reached, ""])[""]
            stopped.append(replace(stop, table=table, detail=self.text(stop.detail), inputs=before))
        return replace(
            self._in_reasons(journey),
            reached=tuple(replace(one, table=n, inputs=inputs[n]) for n, one in reached.items()),
            stopped=tuple(stopped),
        )

    def _in_reasons(self, told: _Told) -> _Told:
        return replace(
            told,
            doubts=self.texts(told.doubts),
            gaps=self.texts(told.gaps),
            stale=tuple(replace(one, table=self.of(one.table)) for one in told.stale),
            changes=tuple(
                replace(one, table=self.of(one.table), origins=self.origins(one.origins))
                for one in told.changes
            ),
        )

    def _operand(self, one: Operand) -> Operand:
        return replace(one, name=self.text(one.name), origins=self.origins(one.origins))

    def _worked(self, one: Worked) -> Worked:
        parts = (self.text(p) if isinstance(p, str) else self._operand(p) for p in one.parts)
        return replace(
            one, table=self.of(one.table), parts=(*parts,), origins=self.origins(one.origins)
        )
