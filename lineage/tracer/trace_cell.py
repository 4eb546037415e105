"""A cell, back to its records."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice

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
from lineage.sql.trees import identifier
from lineage.tracer.backward_search import Question, Role
from lineage.tracer.lookups import check_lookups
from lineage.tracer.naming_records import Name, Read, named_records, records_read
from lineage.tracer.operators.kinds import Source
from lineage.tracer.operators.query_scope import source_of
from lineage.tracer.operators.rows_and_columns import Definition
from lineage.tracer.operators.split_tables import is_history, split_tables, with_loaded_rejects
from lineage.tracer.query_runner import SAMPLE_SIZE, QueryRunner, key_of, named, sample
from lineage.tracer.results import (
    Formula,
    Record,
    Step,
    Trace,
    Values,
    columns_behind,
    gaps_behind,
)
from lineage.tracer.rowsets import is_listable
from lineage.tracer.stale_rows import stale_gaps
from lineage.tracer.stored_tables import Warehouse
from lineage.tracer.walk_back import Findings, walk_back


def trace_cell(warehouse: Warehouse, cell: str, where: str) -> Trace:
    """Trace the column `cell` of the one row that the SQL condition `where` names.

    Raises LineageError.
    """
    project, engine = warehouse.project, warehouse.engine
    table, column = find_column(project, cell)
    condition = parse_where(where, table, project)
    if is_history(table, project):
        message = f"{table.name} keeps the counts of earlier runs, whose rows may be gone"
        raise fault(message, fix=f"trace {table.journal_of}, which has the latest")
    tested = [one.name for one in condition.find_all(exp.Column)]
    warehouse.require((name, None) for name in sorted(upstream([table.name], project)))
    warehouse.require(columns_behind(project, table.name, column.name))
    warehouse.require((table.name, name) for name in tested)
    project = with_loaded_rejects(project)
    table = project.tables[table.name]
    definitions = split_tables(project, [table.name])
    runner = QueryRunner(engine, project, warehouse)
    runner.current_table = table
    read = [column.name, *key_of(table, project), *tested]
    source = source_of(definitions[table.name], dict.fromkeys(read))
    test, value = find_row(runner, source, project, column.name, condition)
    wanted = frozenset({source.by_name[column.name]})
    question = Question(source, (test,), wanted, Role.RECORD)
    findings = walk_back(runner, [question])
    behind, lost = (records_read(runner, findings, role) for role in (Role.RECORD, Role.BEATEN))
    steps = _steps(runner, project, definitions, findings, Counter(name[0] for name in behind))
    check_lookups(runner, question, findings)
    stale = tuple({str(one): one for one in findings.stale}.values())
    gaps = (
        *stale_gaps(stale, warehouse),
        *findings.unchecked,
        *gaps_behind(project, table.name, column.name, warehouse.edited),
        *runner.hidden_rows(definitions),
    )
    runner.current_table = table
    value_path, supplied = _suppliers(runner, replace(question, role=Role.SUPPLIER))
    records = named_records(project.tables, behind.items(), supplied)
    beaten = named_records(project.tables, (one for one in lost.items() if one[0] not in behind))
    for name, group in groupby(records, lambda record: record.table):
        steps[name] = replace(steps[name], sample=tuple(map(_as_row, islice(group, SAMPLE_SIZE))))
    return Trace(
        f"{table.name}.{column.name}",
        where,
        value,
        steps=tuple(reversed(steps.values())),
        records=tuple(records),
        beaten=tuple(beaten),
        doubts=(*findings.doubts, *gaps),
        gaps=gaps,
        worked=value_path.worked,
        unmarked=tuple(value_path.unmarked),
        stale=stale,
    )


def _suppliers(runner: QueryRunner, question: Question) -> tuple[Findings, dict[Name, Read]]:
    """Asked last, since an engine takes no more queries after one has failed."""
    try:
        findings = walk_back(runner, [question])
        return findings, records_read(runner, findings, Role.SUPPLIER)
    except EngineError as error:
        if error.fix:
            raise
        return Findings(unmarked={f"an expression could not be tried: {error.message}": None}), {}


def _as_row(record: Record) -> Values:
    place = {"FILE": record.file, "RECORD": str(record.record)} if record.file else record.key
    return {**place, **record.values}


def _steps(
    runner: QueryRunner,
    project: Project,
    definitions: Mapping[str, Definition],
    findings: Findings,
    records: Mapping[str, int],
) -> dict[str, Step]:
    """`records` counts them by table. The steps of those tables have no samples yet."""
    steps: dict[str, Step] = {}
    for name, definition in definitions.items():
        table = project.tables[name]
        selections = [*findings.selections.get(table, ()), *findings.records.get(table, ())]
        selections = [one for one in selections if one.request.role is Role.RECORD]
        wanted = [c for c in table.by_name if any(c in one.request.wanted for one in selections)]
        rows: tuple[Values, ...] = ()
        if name in records:
            size = records[name]
        elif selections:
            runner.current_table = table
            source = source_of(definition)
            chosen = trees.any_of(one.test(source.by_name) for one in selections)
            shown = named(source.by_name, [*key_of(table, project), *wanted])
            size, rows = sample(runner, source, shown, [chosen])
        else:
            continue
        inputs = tuple(sorted(findings.inputs[name] & steps.keys()))
        formulas = tuple(_formula(table, table.by_name[column], inputs) for column in wanted)
        if size:
            steps[name] = Step(name, formulas, size, rows, inputs)
    return steps


def _formula(table: Table, column: Column, inputs: tuple[str, ...]) -> Formula:
    """Of a UNION's branches, those that gave rows."""

    def taken() -> Iterator[exp.Expr]:
        for way in column.derivations:
            read = {one.table for one in way.reads} - {table.name}
            if len(column.derivations) == 1 or not read or read.intersection(inputs):
                yield way.expression

    return Formula(column.name, tuple(dict.fromkeys(sql_text(one, table) for one in taken())))


_PLACE = Location("--where")
_CANDIDATES = 5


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
    runner: QueryRunner, source: Source, project: Project, column: str, condition: exp.Expr
) -> tuple[exp.Expr, str | None]:
    """The condition in the source's variables, and the cell's value. Raises LineageError.

    No condition can name one of several records that are equal, so it may name them all.
    """
    table, columns = source.definition.table, source.by_name
    assert table is not None
    where = trees.substitute(condition, {name: one.node() for name, one in columns.items()})
    key = key_of(table, project)
    try:
        size, rows = sample(runner, source, named(columns, [*key, column]), [where])
    except EngineError as error:
        if error.fix:
            raise
        raise fault(error.message, _PLACE, "check the condition's values and types") from None
    is_whole = not table.query and len(columns) == len(table.columns)
    if size == 1 or (size and is_whole and runner.keep(source, source.columns, [where]).size == 1):
        return where, rows[0][column]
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
        column = exp.Column(this=identifier(name))
        if value is None:
            tests.append(trees.is_null(column))
        else:
            literal = exp.Literal(this=value, is_string=not (datatype and datatype.is_integer))
            tests.append(trees.equals(column, literal))
    return trees.all_of(tests).sql("postgres")
