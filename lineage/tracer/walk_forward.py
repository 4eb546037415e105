"""From one record forward to the rows that it is behind, one operator at a time.

`FORWARD_RULES` says for each operator which of its rows those are, given those of its inputs.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.graph.shown_sql import sql_text
from lineage.model import Location, Project, Table
from lineage.model.diagnostics import counted
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, KEY_FAULT, PRIMARY_KEY, ROW_ID
from lineage.model.versions import ScriptStep
from lineage.sql import trees
from lineage.tracer import results
from lineage.tracer.forward_search import AllReached, ForwardSearch, ReachedRows, appended, is_among
from lineage.tracer.operators import kinds as op
from lineage.tracer.operators.edits import ways
from lineage.tracer.operators.rows_and_columns import Definition, Rows, Variable
from lineage.tracer.operators.split_tables import tables_read
from lineage.tracer.query_runner import QueryRunner, listed_rows, named, sample
from lineage.tracer.rejected_lines import rule_stop
from lineage.tracer.results import Reached, Stopped
from lineage.tracer.row_changes import Version
from lineage.tracer.rowsets import RowSet, is_on_line
from lineage.tracer.stale_rows import left_behind, naming_columns, stale_rows
from lineage.tracer.windows import forward_through_windows


def _is_looked_up(stored: op.Source) -> bool:
    """Whether computing the table's rows again may not give what it holds."""
    rows = stored.definition.rows
    is_inexact = rows and (rows.is_superset or isinstance(rows, op.Opaque))
    return bool(is_inexact) or any(variable.stability for variable in stored.columns)


class RecordFollower:
    """Is shown the tables in dependency order, and notes where the record got and stopped."""

    def __init__(
        self,
        runner: QueryRunner,
        project: Project,
        line: Location | None,
        dropped: Mapping[str, Mapping[str, int]],
    ) -> None:
        self.dropped = dropped
        self.runner = runner
        self.project = project
        self.line = line
        self.search = ForwardSearch(runner, FORWARD_RULES)
        self.reached: dict[str, Reached] = {}
        self.stopped: list[Stopped] = []
        self.doubts: list[str] = []
        self.stale: list[results.Stale] = []
        self.changes: list[results.Change] = []
        self._given: set[tuple[str, str]] = set()
        """The columns into which the values of the record's table flow."""

    def follow(
        self, definition: Definition, starts: Sequence[str], given: RowSet | None = None
    ) -> None:
        """The record is a line of the tables `starts`, or else the row that is `given`."""
        table = self.runner.current_table = definition.table
        assert table is not None
        names = {variable: name for name, variable in definition.outputs.items()}
        stored = op.Source(definition, trees.stored(table), names, is_whole=False)
        self.search.ends, self.search.doubts = [], []
        checked = self.project.tables[table.journal_of or table.name]
        is_fed = checked.ruleset and any(f.table in starts for f in checked.ruleset.feeds)
        if given:
            all_reached = [ReachedRows(given.renamed(stored.columns))]
        elif definition.rows:
            all_reached = self._derived(stored, table, is_fed=bool(is_fed))
        elif checked.ruleset:
            all_reached = self._rejected(stored, checked) if is_fed else []
        else:
            all_reached = self._loaded(stored, table, checked) if checked.name in starts else []
        self.search.known[definition] = all_reached
        for column in table.columns if all_reached and self.project.script_steps else ():
            flows = {(one.table, one.column) for one in column.reads if one.kind.flows}
            if given or table.loading or not self._given.isdisjoint(flows):
                self._given.add((table.name, column.name))
        if all_reached:
            self.reached[table.name] = self._reached(stored, table, all_reached)
        self.doubts += [f"{table.name} {why}" for why in self.search.doubts]

    def _on_line(self, stored: op.Source, *more: exp.Expr) -> list[ReachedRows]:
        assert self.line is not None
        file, record = stored.origin
        is_line = is_on_line(file, record, self.line)
        return self.search.kept(ReachedRows(op.Filter(stored, (*is_line, *more))), stored.columns)

    def _rejected(self, stored: op.Source, checked: Table) -> list[ReachedRows]:
        """A reject from before the file was replaced is not the record that is on its line now."""
        assert checked.ruleset
        feeds = {feed.table for feed in checked.ruleset.feeds}
        same = [
            trees.equals(stored.definition.outputs[ROW_ID].node(), trees.literal(row[ROW_ID] or ""))
            for loaded, all_reached in self.search.known.items()
            if all_reached and loaded.table and loaded.table.name in feeds
            for row in sample(self.runner, all_reached[0].rows, named(loaded.outputs, [ROW_ID]))[1]
        ]
        return self._on_line(stored, *same[:1])

    def _loaded(self, stored: op.Source, table: Table, checked: Table) -> list[ReachedRows]:
        columns = stored.definition.outputs
        all_reached = self._on_line(stored)
        if all_reached and table.journal_of:
            verdict = [columns[name] for name in KEY_FAULT]
            self.stopped.append(
                _key_fault(self.runner, checked, all_reached[0].rows, verdict, columns)
            )
        elif not all_reached and (dropped := self.dropped.get(table.name)):
            counts = ", ".join(f"{reason} {count:,}" for reason, count in dropped.items())
            detail = f"no row has this line; of this file's rows, the key checks dropped: {counts}"
            self.stopped.append(Stopped(table.name, "IGNORE", detail))
        return all_reached

    def _derived(self, stored: op.Source, table: Table, *, is_fed: bool) -> list[ReachedRows]:
        definition = stored.definition
        assert definition.rows is not None
        if isinstance(definition.rows, op.Opaque):
            all_reached = [ReachedRows(stored) for _ in self.search.reached_in(definition.rows)]
        else:
            all_reached = self.search.of_definition(definition)
        if step := self.project.script_steps.get(table.name):
            self._changed(definition, step, is_reached=bool(all_reached))
        for reached in all_reached if table.name in self.runner.warehouse.unverified else ():
            self._check(stored, table, reached)
        if not all_reached and table.name in self.runner.warehouse.unverified:
            for read, theirs in self.search.known.items():
                for reached in theirs:
                    self.stale += left_behind(self.runner, definition, read, reached.rows)
        if _is_looked_up(stored):
            computed, all_reached = all_reached, []
            for reached in computed:
                held = op.Filter(stored, (is_among(self.runner, reached.rows, stored.columns),))
                all_reached += self.search.kept(reached._replace(rows=held), stored.columns)
        if not all(reached.columns for reached in all_reached):  # it is behind whole rows
            return all_reached
        if is_fed and self.line:
            stop = rule_stop(self.runner, self.project, table, self.line)
            self.stopped += [replace(stop, inputs=self._inputs(table))] if stop else []
        elif not (table.journal_of or table.history):
            stops = [_explain(self.runner, table, *end) for end in self.search.ends]
            if step:  # several statements may write its table
                place = Version(self.runner, definition).change("insert").place
                stops = [replace(s, detail=f"{s.detail} (at {place})".strip()) for s in stops]
            unique = {(stop.reason, stop.detail): stop for stop in stops}
            self.stopped += [replace(stop, inputs=self._inputs(table)) for stop in unique.values()]
        return all_reached

    def _changed(self, definition: Definition, step: ScriptStep, is_reached: bool) -> None:
        """Note what a statement did to the record's rows, in the place of where our query ends."""
        version = Version(self.runner, definition)
        source = version.branches[0].earlier if version.branches else None
        found: list[results.Change] = []
        outputs = source.definition.outputs if source else {}
        flowing = [name for name in outputs if (step.earlier, name) in self._given]
        for reached in self.search.known.get(source.definition, ()) if source else ():
            given = [name for name in flowing if reached.touches([outputs[name]])]
            if given or not reached.columns:  # a row that it only numbers or steers is not its own
                found += (one for one in version.ahead(reached.rows, given) if one not in found)
        self.changes += found
        name, inputs = version.table.name, self._inputs(version.table)
        if gone := [one for one in found if one.effect == "delete"]:
            rows = counted(len(gone) + gone[-1].more, "row")
            detail = f"{gone[0].verb} at {gone[0].place} removed its {rows}"
            self.stopped.append(Stopped(name, results.DELETED, detail, inputs=inputs))
        elif source and not is_reached and self.search.ends and step.edits[1:]:
            detail = f"{step.statement.verb} at {step.statement.location} takes no value from it"
            self.stopped.append(Stopped(name, "filter", detail, inputs=inputs))
        if source and (gone or is_reached or step.edits[1:]):
            self.search.ends = []

    def _check(self, stored: op.Source, table: Table, reached: ReachedRows) -> None:
        """Whether the table holds the rows that the record would now give it."""
        stable = {one: name for one, name in stored.names.items() if not one.stability}
        key = {one: name for one, name in stable.items() if name in naming_columns(table)} or stable
        touched = [name for one, name in stored.names.items() if reached.touches([one])]
        rows = self.runner.keep(reached.rows, key), key
        self.stale += stale_rows(self.runner, stored.definition, rows, touched)[0]

    def _reached(self, stored: op.Source, table: Table, all_reached: list[ReachedRows]) -> Reached:
        outputs = stored.definition.outputs
        whole = stored if _is_looked_up(stored) else stored.definition.rows or stored
        rows = self.search.merged(whole, all_reached)
        size, first = listed_rows(self.runner, table, rows, outputs)
        touched = tuple(n for n in outputs if any(r.touches([outputs[n]]) for r in all_reached))
        is_whole = any(reached.columns is None for reached in all_reached)
        return Reached(table.name, size, first, None if is_whole else touched, self._inputs(table))

    def _inputs(self, table: Table) -> tuple[str, ...]:
        ruleset = self.project.tables[table.journal_of or table.name].ruleset
        feeds = [feed.table for feed in ruleset.feeds] if ruleset else []
        read = dict.fromkeys((*tables_read(table), *feeds))
        return tuple(name for name in read if name in self.reached)


def _source(search: ForwardSearch, rows: op.Source) -> AllReached:
    definition = rows.definition
    if not definition.table and definition not in search.known:
        search.known[definition] = search.of_definition(definition)
    for reached in search.known.get(definition, ()):
        theirs = {ours: definition.outputs[name] for ours, name in rows.names.items()}
        columns = reached.columns and frozenset(v for v in theirs if theirs[v] in reached.columns)
        yield ReachedRows(rows.reading(reached.rows), columns)


def _filter(search: ForwardSearch, rows: op.Filter) -> AllReached:
    for reached in search.reached_in(rows.input):
        if len(rows.testable) < len(rows.conditions):
            search.doubts.append(results.VOLATILE)
        after = ReachedRows(replace(rows, input=reached.rows), reached.columns)
        yield from search.passing(rows, reached, after)
    yield from search.in_conditions(rows)


def _project(search: ForwardSearch, rows: op.Projection) -> AllReached:
    parts = [
        (op.Filter(rows.input, (way.test,)), way.read(rows.values)) for way in ways(rows.values)
    ]
    for reached in search.reached_in(rows.input):
        for only, values in parts if reached.columns else ():  # those that were hit, and the others
            own = replace(rows, input=replace(only, input=reached.rows))
            yield from search.kept(ReachedRows(own, reached.spread(values)), rows.columns)
        if not (parts and reached.columns):
            after = ReachedRows(replace(rows, input=reached.rows), reached.spread(rows.values))
            yield from (
                search.passing(rows, reached, after) if isinstance(rows, op.Expand) else [after]
            )
    for part in [op.Projection(*one) for one in parts] or [rows]:
        for reached in search.from_subqueries(part):
            yield reached._replace(rows=replace(rows, input=reached.rows))


def _group(search: ForwardSearch, rows: op.Group) -> AllReached:
    for reached in (*search.reached_in(rows.input), *search.from_subqueries(rows)):
        columns = reached.spread(rows.aggregates)
        if columns is None or not columns.isdisjoint(rows.columns):
            test = is_among(search.runner, reached.rows, rows.keys, dict(rows.rolled_up))
            groups = ReachedRows(op.Filter(rows, (test,)), columns and columns & {*rows.columns})
            for found in search.kept(groups, rows.columns):
                if any(key.stability for key in rows.keys) and not rows.free:
                    _doubt_if_alike(search, found.rows, rows.keys)
                yield found


def _doubt_if_alike(search: ForwardSearch, groups: Rows, keys: tuple[Variable, ...]) -> None:
    """Groups are found by their stable keys, which several of them may share."""
    named = search.runner.keep(groups, (key for key in keys if not key.stability))
    if search.runner.count(groups) > named.size:
        search.doubts.append(results.ALIKE)


def _join(search: ForwardSearch, rows: op.Join) -> AllReached:
    for at, side in enumerate(rows.sides):
        for reached in search.reached_in(side):
            columns = reached.columns
            for later in rows.sides[at + 1 :]:
                if columns:
                    columns |= {
                        v for v in later.columns if op.outer_needs(later, {v}, False) & columns
                    }
            joined = replace(rows, sides=(*rows.sides[:at], reached.rows, *rows.sides[at + 1 :]))
            after = ReachedRows(op.Filter(joined, (rows.present[at].node(),)), columns)
            yield from search.passing(rows, reached, after)
    search.in_context(rows)
    yield from search.in_conditions(rows)


def _combine(search: ForwardSearch, rows: op.Combine) -> AllReached:
    given: dict[frozenset[Variable] | None, list[op.Branch]] = {}
    for branch in rows.giving:
        pairs = list(zip(rows.outputs, branch.outputs, strict=True))
        for reached in search.by_columns(branch.rows, branch.outputs):
            columns = reached.columns and frozenset(
                ours for ours, one in pairs if one in reached.columns
            )
            given.setdefault(columns, []).append(op.Branch(reached.rows, branch.outputs))
    for columns, branches in given.items():
        reached = ReachedRows(appended(branches, rows.outputs), columns)
        if rows.operation is exp.Union:
            yield reached
        else:
            equal = op.Filter(rows, (is_among(search.runner, reached.rows, rows.outputs),))
            yield from search.passing(rows, reached, ReachedRows(equal, columns))


def _key_checked(search: ForwardSearch, rows: op.KeyChecked) -> AllReached:
    for reached in search.reached_in(rows.input):
        same = op.Filter(rows, (is_among(search.runner, reached.rows, rows.names.values()),))
        for judged in search.kept(reached._replace(rows=same), rows.columns):
            if search.runner.count(judged.rows) > search.runner.count(reached.rows):
                search.doubts.append("is given equal rows, of which the key checks keep one")
            yield judged


def _opaque(search: ForwardSearch, rows: op.Opaque) -> AllReached:
    if any(map(search.reached_in, rows.sources)):
        search.doubts.append(rows.why)
        yield ReachedRows(rows)


FORWARD_RULES: dict[type[Rows], Callable[[ForwardSearch, Any], AllReached]] = {
    op.Combine: _combine,
    op.Expand: _project,
    op.Filter: _filter,
    op.Generated: ForwardSearch.decided,
    op.Group: _group,
    op.Join: _join,
    op.KeyChecked: _key_checked,
    op.Opaque: _opaque,
    op.Projection: _project,
    op.Source: _source,
    op.Windows: forward_through_windows,
}


_KEY_FAULTS = {
    PRIMARY_KEY: "a column of its key is NULL",
    FOREIGN_KEY: "the row that it refers to does not exist",
    DUPLICATE: "an earlier row has its key",
}


def _explain(runner: QueryRunner, table: Table, operator: Rows, rows: Rows) -> Stopped:
    if isinstance(operator, op.Filter) and isinstance(operator.input, op.KeyChecked):
        verdict = [operator.input.verdict[name] for name in (key_queries.REASON, *key_queries.KEPT)]
        return _key_fault(runner, table, rows, verdict, operator.input.names)
    if isinstance(operator, op.Filter):
        failed = (
            written
            for condition, written in zip(operator.conditions, operator.written, strict=False)
            if condition in operator.testable and not runner.count(rows, [condition])
        )
        shown = next(failed, None) or (operator.written and exp.and_(*operator.written))
        detail = f"it fails {sql_text(shown, table)}" if shown else "other rows come before it"
        return Stopped(table.name, operator.reason, detail)
    if isinstance(operator, op.Join):
        conditions = " and ".join(sql_text(condition, table) for condition in operator.written)
        return Stopped(table.name, "no join partner", conditions and f"no row matches {conditions}")
    if isinstance(operator, op.Combine):
        has = "has" if operator.operation is exp.Except else "lacks"
        return Stopped(table.name, operator.operation.key.upper(), f"the other side {has} this row")
    return Stopped(table.name, "no elements", "the array or set that it is spread over is empty")


def _key_fault(
    runner: QueryRunner,
    table: Table,
    rows: Rows,
    verdict: Sequence[Variable],
    columns: Mapping[str, Variable],
) -> Stopped:
    """A failed key check. `verdict` is the reason, then FILE and RECORD of the kept row."""
    shown = [*verdict, *(columns[name] for name in table.primary_key)]
    reason, file, record, *key = runner.texts(rows, shown, shown, 1)[0]
    kept = dict(zip(table.primary_key, key, strict=True))
    kept |= {"FILE": file, "RECORD": record} if file or record else {}
    journal = table.validation.journal
    fate = f"it is journaled in {journal}" if journal else "it is dropped (IGNORE)"
    detail = f"{_KEY_FAULTS.get(reason, reason)}; {fate}"
    return Stopped(table.name, reason, detail, kept if reason == DUPLICATE else None)
