"""What a script's statements did to some rows: the values that they set, and the rows that went."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, product
from typing import NamedTuple

from sqlglot import exp

from lineage.graph.shown_sql import unwrapped
from lineage.sql import trees
from lineage.tracer.backward_search import identity
from lineage.tracer.operators import kinds as op
from lineage.tracer.operators.edits import hits, is_not_true, ways
from lineage.tracer.operators.rows_and_columns import (
    Definition,
    Rows,
    Stability,
    stability,
    substituted,
    variable_for,
    variable_of,
    variables,
)
from lineage.tracer.query_runner import QueryRunner, key_of, sample
from lineage.tracer.results import Change
from lineage.tracer.rowsets import Where
from lineage.tracer.walk_back import Selection, given_set
from lineage.tracer.worked_expressions import unless_secret

_ROWS_SHOWN = 5
_LOADS = ("LOAD", "COPY")


class _Branch(NamedTuple):
    """Some of a version's rows: those that were there before it, or new ones."""

    rows: Rows
    values: Mapping[str, exp.Expr]
    earlier: op.Source | None


def _branches(rows: Rows, values: Mapping[str, exp.Expr], earlier: str) -> Iterator[_Branch]:
    if type(rows) is op.Projection:
        inner = {name: substituted(value, rows.values) for name, value in values.items()}
        yield from _branches(rows.input, inner, earlier)
    elif isinstance(rows, op.Combine) and rows.operation is exp.Union:
        for at, branch in enumerate(rows.branches):
            inner = {n: substituted(value, rows.values_in(branch)) for n, value in values.items()}
            yield from _branches(branch.rows, inner, "" if at else earlier)
    else:
        item = rows.input if isinstance(rows, op.Filter) else rows
        source = item if isinstance(item, op.Source) else None
        table = source and source.definition.table
        yield _Branch(rows, values, source if table and table.name == earlier else None)


class Version:
    def __init__(self, runner: QueryRunner, definition: Definition) -> None:
        assert definition.table is not None
        self.runner, self.table, project = runner, definition.table, runner.warehouse.project
        self.step = project.script_steps[self.table.name]
        outputs = {name: one.node() for name, one in definition.outputs.items()}
        is_known = definition.rows and not isinstance(definition.rows, op.Opaque)
        rows = definition.rows if is_known else None
        self.branches = list(_branches(rows, outputs, self.step.earlier)) if rows else []
        whole = project.tables.get(self.step.of, self.table)
        self._key = [name for name in key_of(whole, project) if name in outputs]

    def changes(self, branch: _Branch, column: str, where: Where) -> Iterator[Change]:
        """Of the matching rows, those in which it set this column."""
        after, old = branch.values[column], branch.earlier and branch.earlier.by_name.get(column)
        if branch.earlier and variable_of(after):
            return
        tests, new = hits(unwrapped(after)), [after]
        if tests and old:
            where += (trees.any_of(test.copy() for test in tests),)
            new = [way.values[old] for way in ways({old: unwrapped(after)}) if way.hit]
        change = replace(
            self.change("update" if branch.earlier else "insert", column),
            is_known=stability(after) < Stability.VOLATILE and not (old and old.stability),
            overwrites=bool(old and old not in variables(new)),
            origins=frozenset({(self.table.name, column), (self.step.earlier, column)}),
        )
        values = {"after": after} | ({"before": old.node()} if old else {})
        yield from self._listed(change, branch, where, values if change.is_known else {})

    def ahead(self, reached: Rows, columns: Iterable[str]) -> Iterator[Change]:
        """What it did to these rows of the version before it."""
        if not (self.branches and (source := self.branches[0].earlier)):
            return
        branch, rows = self.branches[0], source.reading(reached)
        stays = branch.rows.testable if isinstance(branch.rows, op.Filter) else ()
        if stays:
            goes = is_not_true(trees.all_of(test.copy() for test in stays))
            own = {name: one.node() for name, one in source.by_name.items()}
            yield from self._listed(self.change("delete"), _Branch(rows, own, source), (goes,), {})
        for column in (name for name in columns if name in branch.values):
            yield from self.changes(branch._replace(rows=rows), column, stays)

    def change(self, effect: str, column: str = "") -> Change:
        said, calls = self.step.statement, tuple(map(str, self.step.calls))
        at = said.location
        return Change(
            self.table.name, column, effect, said.verb, at.file, at.line, said.routine, calls
        )

    def _listed(
        self, change: Change, branch: _Branch, where: Where, values: trees.Values
    ) -> Iterator[Change]:
        names = [name for name in self._key if name != change.column] or self._key
        key = {name: branch.values[name] for name in names if not stability(branch.values[name])}
        shown = [*key.values(), *values.values()]
        made = {str(at): variable_for(value) for at, value in enumerate(shown)}
        rows = op.Projection(
            op.Filter(branch.rows, where), dict(zip(made.values(), shown, strict=True))
        )
        size, found = sample(self.runner, rows, made, page=(0, _ROWS_SHOWN))
        for at, row in enumerate(found, 1):
            texts = [*row.values()]
            safe = (unless_secret(text, change.column, self.table) for text in texts[len(key) :])
            after, before, *_ = *safe, None, None
            named, more = dict(zip(key, texts, strict=False)), (size - at) * (at == len(found))
            yield replace(change, key=named, before=before, after=after, more=more)


def changes_behind(
    runner: QueryRunner,
    definitions: Mapping[str, Definition],
    asked: Iterable[tuple[str, str, Selection]],
) -> list[tuple[int, Change]]:
    """The statements that set these columns of these rows of versions, each with its number."""
    steps, found = runner.warehouse.project.script_steps, list[tuple[int, Change]]()
    waiting: dict[str, dict[str, list[Selection]]] = defaultdict(lambda: defaultdict(list))
    for name, column, selection in asked:
        waiting[name][column].append(selection)
    for number, name in reversed(list(enumerate(steps))):
        if name not in waiting or not steps[name].of or steps[name].statement.verb in _LOADS:
            continue
        version, outputs = Version(runner, definitions[name]), definitions[name].outputs
        runner.current_table = version.table
        for (column, selections), branch in product(waiting[name].items(), version.branches):
            values = {outputs[name]: value for name, value in branch.values.items()}
            first, *others = dict.fromkeys(one.test(outputs) for one in selections)
            where = (substituted(trees.any_of([first, *others]) if others else first, values),)
            made = version.changes(branch, column, where)  # equal rows give equal changes
            found += ((number, one) for one, _ in groupby(made))
            if not (source := branch.earlier):
                continue
            earlier = source.names.get(
                variable_of(branch.values[column]) or outputs[column], column
            )
            rows = given_set(where, source) if source is branch.rows else None
            rows = rows or runner.keep(branch.rows, identity(source, variables(where)), where)
            if rows.size and earlier in source.by_name:
                key = tuple(source.names[one] for one in rows.held)
                selection = Selection(selections[0].request._replace(key=key), rows)
                waiting[steps[name].earlier][earlier].append(selection)
    return found
