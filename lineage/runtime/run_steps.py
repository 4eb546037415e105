"""Computing the steps of scripts, when a table that is made from them must be built."""

from collections import Counter, deque
from collections.abc import Iterable

from lineage.compiler.checks import Check
from lineage.compiler.working_tables import ROW, Deleted, Matched, StepStatements, last_uses
from lineage.db import Engine, EngineError
from lineage.db.change_statements import Drop, Truncate
from lineage.model import LineageError, Project, fault
from lineage.runtime.explain_failure import first_offender
from lineage.runtime.name_matches import name_matches


class StepRunner:
    """They run in their order, since a version may overwrite the one before it."""

    def __init__(self, engine: Engine, project: Project, steps: Iterable[StepStatements]) -> None:
        self._engine, self._project, self._waiting = engine, project, deque(steps)
        self._places = {name: place for place, name in enumerate(project.tables)}
        self._ends = {working: self._places[name] for working, name in last_uses(project).items()}
        self._made: dict[str, None] = {}
        self.deleted = Counter[str]()
        """By table, the rows that its statements have taken out."""

    def prepare(self, name: str) -> None:
        """Compute all steps before a table, if it reads any."""
        if not self._project.script_steps.keys().isdisjoint(self._project.tables[name].inputs):
            self._run_until(self._places[name])

    def finish(self, has_changed: bool) -> None:
        """The remaining steps give no rows, but the run must stop if one fails."""
        if has_changed or any(one.step.is_check and one.step.of for one in self._waiting):
            self._run_until(len(self._places))
        self._drop_before(len(self._places))

    def _run_until(self, end: int) -> None:
        while self._waiting and (place := self._places[self._waiting[0].table.name]) < end:
            self._drop_before(place)
            own = self._waiting.popleft()
            try:
                self._run(own)
            except EngineError as error:
                raise _failure(own, own.named(error.message), error.fix) from None

    def _drop_before(self, place: int) -> None:
        for working in [one for one in self._made if self._ends[one] < place]:
            del self._made[working]
            # PostgreSQL gives the space of a dropped table back only at the commit.
            self._engine.apply(*[Truncate(working)] * self._engine.is_shared, Drop(working))

    def _run(self, own: StepStatements) -> None:
        for action in own.actions:
            if isinstance(action, Deleted):
                self.deleted[own.step.of] += self._engine.value(action.query)
            elif isinstance(action, Check | Matched):
                self._require(own, action)
            else:
                self._engine.apply(action)
        self._made |= {} if own.step.is_check else {own.step.working: None}

    def _require(self, own: StepStatements, action: Check | Matched) -> None:
        check = action.check if isinstance(action, Matched) else action
        if not (found := first_offender(self._engine, own.sql, check.offenders, [])):
            return
        if isinstance(action, Matched):
            matches = " and ".join(name_matches(self._engine, own, action.edits, found.value(ROW)))
            fix = "make the source give one row for each, as with DISTINCT ON or GROUP BY"
            raise _failure(own, f"{check.problem}: it is matched by {matches}", fix)
        names = [name for name in found.row if not name.startswith(("_lineage", "lineage_"))]
        shown = f": {found.key(names)}" if names and not (own.step.is_check and own.step.of) else ""
        raise _failure(own, f"{check.problem}{shown}")


def _failure(own: StepStatements, problem: str, fix: str = "") -> LineageError:
    statement = own.step.statement
    subject = (
        statement.verb
        if own.step.is_check and own.step.of
        else f"{statement.verb} {statement.target}"
    )
    return fault(
        f"{subject} stops the run: {problem}",
        statement.location,
        fix or "correct the data, or the statement",
    )
