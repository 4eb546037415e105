"""A cell, back to its records."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from lineage.db import EngineError
from lineage.graph.find_by_name import find_column
from lineage.graph.shown_sql import sql_text
from lineage.model import (
    Column,
    Diagnostics,
    LineageError,
    Location,
    Project,
    Table,
    did_you_mean,
    fault,
)
from lineage.sql import trees
from lineage.sql.dependencies import upstream
from lineage.sql.explicit import explicit_expression
from lineage.sql.parse.parser import parse_expression
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.queries import context_of
from lineage.sql.resolve.relation import Catalog
from lineage.sql.resolve.table_columns import own_columns
from lineage.tracer.backward_search import Arrived, Question, Role
from lineage.tracer.lookups import check_lookups
from lineage.tracer.operators.kinds import Source
from lineage.tracer.operators.query_scope import source_of
from lineage.tracer.operators.rows_and_columns import Definition
from lineage.tracer.operators.split_tables import is_history, split_tables, with_loaded_rejects
from lineage.tracer.query_runner import SAMPLE_SIZE, QueryRunner, key_of, listed_rows, named, sample
from lineage.tracer.record_lists import PagedRecords, TableRecords
from lineage.tracer.results import (
    Change,
    Formula,
    Listing,
    Operand,
    Paging,
    Part,
    Record,
    Step,
    Trace,
    Values,
)
from lineage.tracer.row_changes import changes_behind
from lineage.tracer.row_identity import identifying, row_condition
from lineage.tracer.rowsets import is_listable
from lineage.tracer.stale_rows import stale_gaps
from lineage.tracer.step_names import StepNames, as_shown
from lineage.tracer.stored_tables import Warehouse
from lineage.tracer.trace_gaps import columns_behind, gaps_behind
from lineage.tracer.walk_back import Findings, walk_back, walk_to_losers


def trace_cell(
    warehouse: Warehouse,
    cell: str,
    where: str | Values,
    paging: Paging | None = None,
    via: Sequence[str] = (),
) -> Trace:
    """Trace the column `cell` of the row that `where` names, as for `find_row`.

    `via` leads on to a worked value, and from that to one of its own. Raises LineageError.
    """
    walked = WalkedCell(warehouse, cell, where, paging, via)
    records, beaten, lists, steps = [], list[Record](), [], walked.steps()
    for found in walked.tables:
        name, own = found.table.name, _pages(found, paging)
        if isinstance(found, PagedRecords):
            behind = [
                record for one in own if one.part is not Part.BEATEN for record in one.records
            ]
            beaten += (record for one in own if one.part is Part.BEATEN for record in one.records)
        else:
            behind = found.behind()
            beaten += found.listing(Part.BEATEN, 0, sys.maxsize).records
        if name in steps:
            steps[name] = replace(steps[name], sample=tuple(map(_as_row, behind[:SAMPLE_SIZE])))
        records += behind
        lists += own
    found_steps = tuple(reversed(steps.values()))
    return replace(
        walked.trace, steps=found_steps, records=(*records,), beaten=(*beaten,), lists=(*lists,)
    )


def _pages(found: TableRecords, paging: Paging | None) -> list[Listing]:
    if not paging:
        return []
    parts = (part for part in Part if paging.only in (None, (part, found.table.name)))
    pages = (found.listing(part, paging.start, paging.size) for part in parts)
    return [page for page in pages if page.total]


class WalkedCell:
    """The walks from a cell. Its records are still in the database, to be read from `tables`."""

    def __init__(
        self,
        warehouse: Warehouse,
        cell: str,
        where: str | Values,
        paging: Paging | None,
        via: Sequence[str],
    ) -> None:
        table, column = find_column(warehouse.project, cell)
        if is_history(table, warehouse.project):
            message = f"{table.name} keeps the counts of earlier runs, whose rows may be gone"
            raise fault(message, fix=f"trace {table.journal_of}, which has the latest")
        warehouse.require((n, None) for n in sorted(upstream([table.name], warehouse.project)))
        warehouse.require(columns_behind(warehouse.project, table.name, column.name))
        self._project = project = with_loaded_rejects(warehouse.project)
        self._runner = runner = QueryRunner(warehouse.engine, project, warehouse, paging)
        runner.current_table = table = project.tables[table.name]
        self._definitions = split_tables(project, [table.name])
        definition = self._definitions[table.name]
        if isinstance(where, str) and _UNFILLED.fullmatch(where):
            where = _any_row(runner, definition, column.name)
        source, test, value, doubts = find_row(runner, definition, [column.name], where)
        question = whole = Question(
            source, (test,), frozenset({source.by_name[column.name]}), Role.RECORD
        )
        through = []
        for step in via:
            question, shown = _arriving(runner, question, step)
            through.append(((runner.current_table or table).name, shown))
        start, wanted = runner.current_table, min(question.wanted).type
        self._is_sum = bool(paging and wanted and wanted.is_number)
        self._findings = findings = walk_back(runner, [replace(question, role=Role.RECORD)])
        check_lookups(runner, whole, findings)
        stale = tuple({str(one): one for one in findings.stale}.values())
        gaps = (
            *stale_gaps(stale, warehouse),
            *findings.unchecked,
            *gaps_behind(project, table.name, column.name, warehouse.edited),
            *runner.hidden_rows(self._definitions),
        )
        runner.current_table = start
        supplied = _tried(partial(walk_back, runner, [replace(question, role=Role.SUPPLIER)]))
        contests = supplied.contests if paging and paging.is_story else ()
        lost = _tried(partial(walk_to_losers, runner, contests))
        self.tables = [
            self._records(one, supplied, lost)
            for one in sorted(findings.records, key=lambda one: one.name)
        ]
        self._names = StepNames(project)
        changes = self._changes(table, "" if via else column.name, supplied)
        trace = Trace(
            f"{table.name}.{column.name}",
            where if isinstance(where, str) else condition_for(where, list(where), source),
            value,
            steps=(),
            records=(),
            doubts=(*doubts, *findings.doubts, *gaps),
            gaps=gaps,
            worked=supplied.worked,
            unmarked=tuple(supplied.unmarked),
            stale=stale,
            path=frozenset(supplied.path),
            through=tuple(through),
            changes=changes,
        )
        self.trace = self._names.in_trace(trace)

    def _changes(self, table: Table, column: str, supplied: Findings) -> tuple[Change, ...]:
        """Those of the cell's own row, and of the cells that flow into it."""
        steps = self._project.script_steps
        follow = partial(changes_behind, self._runner, self._definitions)
        last = [name for name in table.inputs if name in steps and steps[name].of == table.name]
        first = self._findings.selections[table][:1] if last and column else []
        own = [(name, column, one) for name in last for one in first]
        others = [
            (version.name, name, one)
            for version, selections in supplied.selections.items()
            for one in selections
            for name in sorted(one.request.wanted)
            if version.name in steps and (steps[version.name].of, name) != (table.name, column)
        ]
        found = [*follow(others), *((at, replace(one, is_cell=True)) for at, one in follow(own))]
        return tuple(one for _, one in sorted(found, key=lambda pair: pair[0]))

    def _records(self, table: Table, supplied: Findings, lost: Findings) -> TableRecords:
        found = {
            Part.SUPPLIED: supplied.of(table, Role.SUPPLIER),
            Part.DISAGREEING: lost.of(table, Role.SUPPLIER),
            Part.BEATEN: self._findings.of(table, Role.BEATEN),
            Part.BEHIND: self._findings.of(table, Role.RECORD),
        }
        sizes = (one.rows.size for own in found.values() for one in own)
        paging = self._runner.paging
        kind = PagedRecords if paging and max(sizes) > paging.whole else TableRecords
        return kind(self._runner, as_shown(table), found, self._is_sum)

    def steps(self) -> dict[str, Step]:
        """Those of the tables with records have no samples yet."""
        steps: dict[str, Step] = {}
        findings, sizes = self._findings, {one.table.name: one.size for one in self.tables}
        names, found = self._names, {**findings.selections, **findings.records}
        entered: dict[str, set[str]] = {}  # by table, its versions that other tables read
        for reader, other in ((one, read) for one, own in findings.inputs.items() for read in own):
            if names.of(other) != names.of(reader):
                entered.setdefault(names.of(other), set()).add(other)
        for own, definition in reversed(self._definitions.items()):
            self._runner.current_table = table = self._project.tables[own]
            if (name := names.of(own)) in steps or table not in found or not names.is_table(own):
                continue  # a table is shown by the last of its versions that was read
            selections = [*findings.selections.get(table, ()), *findings.of(table, Role.RECORD)]
            for other in entered.get(name, set()) - {own} if table not in findings.records else ():
                earlier = findings.selections.get(self._project.tables[other], ())
                selections += (one for one in earlier if table.by_name.keys() >= {*one.request.key})
            wanted = [c for c in table.by_name if any(c in s.request.wanted for s in selections)]
            numbers = (c for c in wanted if (kind := table.by_name[c].type) and kind.is_number)
            size, largest = sizes.get(name, 0), next(numbers, "") if self._is_sum else ""
            rows: tuple[Values, ...] = ()
            if selections and not size:
                source = source_of(definition)
                chosen = [trees.any_of(one.test(source.by_name) for one in selections)]
                size, rows = listed_rows(
                    self._runner, table, source, source.by_name, chosen, wanted, largest
                )
            read = tuple(findings.inputs[own])
            formulas = tuple(_formula(table, table.by_name[one], read, names) for one in wanted)
            if size:
                steps[name] = Step(name, formulas, size, rows, (), largest)
        inputs = names.inputs({name: [*own] for name, own in findings.inputs.items()}, steps)
        return {name: replace(steps[name], inputs=inputs[name]) for name in reversed(steps)}


def _any_row(runner: QueryRunner, definition: Definition, column: str) -> Values:
    """What names a row, and if it can be, one in which the column is not NULL."""
    assert definition.table is not None
    source = source_of(definition)
    names = named(source.by_name, identifying(definition.table))
    for where in ([trees.is_set(source.by_name[column].node())], []):
        found = runner.keep(source, names.values(), where, distinct=False, limit=1)
        for row in runner.texts(found, found.held, (), 1):
            return dict(zip(names, row, strict=True))
    raise fault(f"{definition.table.name} has no rows", _PLACE, "load its data, and build it")


def _arriving(runner: QueryRunner, question: Question, via: str) -> tuple[Question, Operand]:
    try:
        walk_back(runner, [replace(question, role=Role.SUPPLIER)], via)
    except Arrived as arrived:
        return arrived.question, arrived.value
    raise fault("this value is no longer on the way to the cell", fix="choose the cell again")


def _tried(walk: Callable[[], Findings]) -> Findings:
    try:
        return walk()
    except EngineError as error:
        if error.fix:
            raise
        return Findings(unmarked={f"an expression could not be tried: {error.message}": None})


def _as_row(record: Record) -> Values:
    place = {"FILE": record.file, "RECORD": str(record.record)} if record.file else record.key
    return {**place, **record.values}


def _formula(table: Table, column: Column, inputs: tuple[str, ...], names: StepNames) -> Formula:
    """Of a UNION's branches, those that gave rows."""

    def taken() -> Iterator[exp.Expr]:
        for way in column.derivations:
            read = {one.table for one in way.reads} - {table.name}
            if len(column.derivations) == 1 or not read or read.intersection(inputs):
                yield way.expression

    return Formula(column.name, names.texts(sql_text(one, table) for one in taken()))


_PLACE = Location("--where")
_CANDIDATES = 5
_UNFILLED = re.compile(r"[^']+ = '\.\.\.'(?: AND [^']+ = '\.\.\.')*")
"""A condition as a column's page gives it, to be filled in."""


def parse_where(text: str, table: Table, project: Project) -> exp.Expr:
    """One condition on the table's own columns, as an explicit tree. Raises LineageError."""
    try:
        condition = parse_expression(text, _PLACE, table.dialect)
    except LineageError as error:
        fix = "write one SQL condition, such as \"id = 7 AND state = 'MA'\""
        raise fault(error.diagnostics[0].message, _PLACE, fix) from None
    if condition.find(exp.Query, exp.Window, exp.AggFunc):
        message = "the condition has a subquery, an aggregate or a window"
        raise fault(message, _PLACE, f"compare the columns of {table.name} with values")
    diagnostics = Diagnostics()
    context = context_of(table, Catalog(project.tables, project.functions), diagnostics)
    context.subject = "the condition"
    datatype = value_of(condition, own_columns(table, context)).type
    if found := next(iter(diagnostics), None):
        unknown = (c.name for c in condition.find_all(exp.Column) if c.name not in table.by_name)
        hint = "name a column; text goes in 'quotes'"
        fixes = (did_you_mean(name, table.by_name, hint) for name in unknown)
        raise fault(found.message, _PLACE, next(fixes, found.fix))
    if datatype and datatype.name != "boolean":
        raise fault(f"this is a value of type {datatype}", _PLACE, "compare it with something")
    return explicit_expression(condition, table, project)


def find_row(
    runner: QueryRunner, definition: Definition, read: Sequence[str], named_by: str | Values
) -> tuple[Source, exp.Expr, str | None, list[str]]:
    """The row that a SQL condition names, or that has these values as they are printed.

    Returns a reading of its table, a test for it, its value in the first column to be `read`, and
    any doubt. No condition can name one of several records that are equal, so it may name them
    all; and values may name several rows. Raises LineageError.
    """
    table, column, project = definition.table, read[0], runner.warehouse.project
    assert table is not None
    if isinstance(named_by, str):
        condition = parse_where(named_by, table, project)
    else:
        condition = row_condition(runner.dialect, source_of(definition).by_name, named_by)
    key, tested = key_of(table, project), [one.name for one in condition.find_all(exp.Column)]
    runner.warehouse.require((table.name, name) for name in tested)
    source = source_of(definition, dict.fromkeys([*read, *key, *tested]))
    columns = source.by_name
    where = trees.substitute(condition, {name: one.node() for name, one in columns.items()})
    try:
        size, rows = sample(runner, source, named(columns, [*key, column]), [where])
    except EngineError as error:
        if error.fix:
            raise
        raise fault(error.message, _PLACE, "check the condition's values and types") from None
    if not (size or isinstance(named_by, str)):
        raise fault(f"{table.name} no longer has this row", fix="choose the row again")
    if size > 1 and not isinstance(named_by, str):
        doubt = f"{size:,} rows of {table.name} cannot be told apart, and this is about all of them"
        return source, where, rows[0][column], [doubt]
    is_whole = not table.query and len(columns) == len(table.columns)
    if size == 1 or (size and is_whole and runner.keep(source, source.columns, [where]).size == 1):
        return source, where, rows[0][column], []
    plain = (n for n, one in columns.items() if is_listable(one.type) and not one.is_looked_up)
    shown = named(columns, [*key, *plain])
    rows = sample(runner, source, shown, [where] if size else [])[1]
    if not rows:
        raise fault(f"{table.name} has no rows", _PLACE, "load its data, and build it")
    problem = f"{size:,} rows of {table.name} match" if size else f"no row of {table.name} matches"
    telling = _telling_apart(rows, key)
    choices = dict.fromkeys(condition_for(row, telling, source) for row in rows)
    listed = "".join(f"\n      {choice}" for choice in list(choices)[:_CANDIDATES])
    raise fault(problem, _PLACE, f"name one row, with a condition such as:{listed}")


def _telling_apart(rows: Sequence[Values], key: list[str]) -> list[str]:
    """The key, and where rows share it, the columns in which they differ."""

    def kinds(names: list[str]) -> int:
        return len({tuple(row[name] for name in names) for row in rows})

    names = list(key)
    for name in rows[0]:
        names += [name] if kinds([*names, name]) > kinds(names) else []
    return names


def condition_for(row: Values, key: list[str], source: Source) -> str:
    tests = []
    for name in key:
        value, datatype = row[name], source.by_name[name].type
        column = trees.column(name)
        if value is None:
            tests.append(trees.is_null(column))
        else:
            literal = exp.Literal(this=value, is_string=not (datatype and datatype.is_integer))
            tests.append(trees.equals(column, literal))
    return trees.all_of(tests).sql("postgres")
