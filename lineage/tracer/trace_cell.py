"""A cell, back to its records."""

from collections.abc import Iterable, Iterator, Mapping

from sqlglot import exp

from lineage.db import Engine
from lineage.graph.find_by_name import find_column
from lineage.graph.shown_sql import sql_text
from lineage.model import Column, Project, Table, fault
from lineage.sql import trees
from lineage.tracer.backward_search import Question, Role
from lineage.tracer.doubts import gaps_behind
from lineage.tracer.operators.query_scope import source_of
from lineage.tracer.operators.rows_and_columns import Definition
from lineage.tracer.operators.split_tables import is_history, split_tables, with_loaded_rejects
from lineage.tracer.query_runner import SAMPLE_SIZE, QueryRunner, key_of, named, sample
from lineage.tracer.results import Formula, Record, Step, Trace, Values
from lineage.tracer.walk_back import Findings, Selection, walk_back
from lineage.tracer.where_option import find_row, parse_where

_NO_FILE = "(inserted by another client)"


def trace_cell(
    project: Project, engine: Engine, cell: str, where: str, edited: Iterable[str] = ()
) -> Trace:
    """Trace the column `cell` of the one row that the SQL condition `where` names.

    `edited` names the tables behind it whose rows are known not to be what their query or their
    file gives. Raises LineageError.
    """
    table, column = find_column(project, cell)
    condition = parse_where(where, table, project)
    if is_history(table, project):
        message = f"{table.name} keeps the counts of earlier runs, whose rows may be gone"
        raise fault(message, fix=f"trace {table.journal_of}, which has the latest")
    project = with_loaded_rejects(project)
    table = project.tables[table.name]
    definitions = split_tables(project, [table.name])
    runner = QueryRunner(engine, project)
    runner.current_table = table
    read = [column.name, *key_of(table, project), *(c.name for c in condition.find_all(exp.Column))]
    source = source_of(definitions[table.name], dict.fromkeys(read))
    test, value = find_row(runner, source, project, column.name, condition)
    wanted = frozenset({source.by_name[column.name]})
    questions = [Question(source, (test,), wanted, role) for role in (Role.CANDIDATE, Role.RECORD)]
    findings = walk_back(runner, questions)
    records, beaten = _records(runner, findings)
    steps = _steps(runner, project, definitions, findings, records)
    gaps = gaps_behind(project, table.name, column.name, edited)
    cell, doubts = f"{table.name}.{column.name}", (*findings.doubts, *gaps)
    return Trace(cell, where, value, steps, records, beaten, doubts, gaps)


def _records(
    runner: QueryRunner, findings: Findings
) -> tuple[tuple[Record, ...], tuple[Record, ...]]:
    """Those behind the cell, and those that they beat."""
    lines: dict[Role, dict[tuple[str, str, int], dict[str, set[str | None]]]] = {
        r: {} for r in Role
    }
    for table, selections in findings.records.items():
        for request, rows in selections:
            names = [(at, n) for at, n in enumerate(request.key) if n in request.wanted]
            for row in runner.texts(rows, rows.held, (), None):
                line = table.name, row[0] or _NO_FILE, int(row[1] or 0)
                values = lines[request.role].setdefault(line, {})
                for at, name in names:
                    values.setdefault(str(name), set()).add(row[at])
    behind, picked, beaten = lines[Role.RECORD], lines[Role.SUPPLIER], lines[Role.BEATEN]
    return (
        tuple(Record(*line, _listed(behind[line]), line in picked) for line in sorted(behind)),
        tuple(Record(*line, _listed(beaten[line])) for line in sorted(beaten.keys() - behind)),
    )


def _listed(values: Mapping[str, set[str | None]]) -> Values:
    """A transposed record gives a column several values."""
    return {
        name: ", ".join(sorted("NULL" if one is None else one for one in found))
        if len(found) > 1
        else next(iter(found))
        for name, found in values.items()
    }


def _steps(
    runner: QueryRunner,
    project: Project,
    definitions: Mapping[str, Definition],
    findings: Findings,
    records: tuple[Record, ...],
) -> tuple[Step, ...]:
    steps: dict[str, Step] = {}
    by_table: dict[str, list[Record]] = {}
    for record in records:
        by_table.setdefault(record.table, []).append(record)
    for name, definition in definitions.items():
        table = project.tables[name]
        selections = [*findings.selections.get(table, ()), *findings.records.get(table, ())]
        selections = [one for one in selections if one.request.role is Role.RECORD]
        wanted = [c for c in table.by_name if any(c in one.request.wanted for one in selections)]
        if name in by_table:
            size = len(by_table[name])
            rows: tuple[Values, ...] = tuple(
                {"FILE": record.file, "RECORD": str(record.record), **record.values}
                for record in by_table[name][:SAMPLE_SIZE]
            )
        elif selections:
            runner.current_table = table
            size, rows = _sample(runner, project, definition, selections, wanted)
        else:
            continue
        inputs = tuple(sorted(findings.inputs[name] & steps.keys()))
        formulas = tuple(_formula(table, table.by_name[column], inputs) for column in wanted)
        if size:
            steps[name] = Step(name, formulas, size, rows, inputs)
    return tuple(reversed(steps.values()))


def _sample(
    runner: QueryRunner,
    project: Project,
    definition: Definition,
    selections: list[Selection],
    wanted: list[str],
) -> tuple[int, tuple[Values, ...]]:
    assert definition.table is not None
    source = source_of(definition)
    columns = source.by_name
    chosen = trees.any_of(selection.test(columns) for selection in selections)
    shown = named(columns, [*key_of(definition.table, project), *wanted])
    return sample(runner, source, shown, [chosen])


def _formula(table: Table, column: Column, inputs: tuple[str, ...]) -> Formula:
    """Of a UNION's branches, those that gave rows."""

    def taken() -> Iterator[exp.Expr]:
        for way in column.derivations:
            read = {one.table for one in way.reads} - {table.name}
            if len(column.derivations) == 1 or not read or read.intersection(inputs):
                yield way.expression

    return Formula(column.name, tuple(dict.fromkeys(sql_text(one, table) for one in taken())))
