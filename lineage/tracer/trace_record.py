"""A line of a raw file, or a row of a table, forward to the rows that it is behind."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from lineage.model import Location, Project, Table, fault
from lineage.tracer.backward_search import Question, Role
from lineage.tracer.naming_records import named_records, records_read
from lineage.tracer.operators.query_scope import source_of
from lineage.tracer.operators.split_tables import is_history, split_tables, with_loaded_rejects
from lineage.tracer.query_runner import QueryRunner, key_of
from lineage.tracer.results import Journey, Paging, Record, Values
from lineage.tracer.rowsets import RowSet
from lineage.tracer.seed_lines import SeedLines, seed_file
from lineage.tracer.stale_rows import stale_gaps
from lineage.tracer.step_names import StepNames
from lineage.tracer.stored_tables import Warehouse
from lineage.tracer.trace_cell import condition_for, find_row
from lineage.tracer.trace_gaps import gaps_ahead
from lineage.tracer.walk_back import walk_back
from lineage.tracer.walk_forward import RecordFollower

_NO_RECORD = "name the first line of a record: a header or a line without values is none"


def trace_record(
    warehouse: Warehouse,
    line: Location,
    loaded_into: Sequence[str],
    dropped: Mapping[str, Mapping[str, int]],
    paging: Paging | None = None,
) -> Journey:
    """What the record with this FILE and RECORD reached, and where it stopped.

    `dropped` counts the file's rows that key checks dropped, by table and reason. Raises
    LineageError.
    """
    runner, table = _runner(warehouse, paging), warehouse.project.tables[loaded_into[0]]
    if not table.file_column and (file := seed_file(table)):
        source = source_of(split_tables(warehouse.project, [table.name])[table.name])
        lines, runner.current_table = SeedLines(table, file), table
        rows = (
            dict(zip(source.by_name, row, strict=True))
            for row in runner.texts(source, source.columns, (), None)
        )
        if row := next((row for row in rows if line.line in lines.of(row)), None):
            found = trace_row(warehouse, table, condition_for(row, list(row), source), paging)
            return replace(found, file=line.file, record=line.line)
        fix = f"run `dbt seed` if the file has changed; or {_NO_RECORD}"
        raise fault(f"{table.name} has no row that is on this line", line, fix)
    follower = RecordFollower(runner, with_loaded_rejects(warehouse.project), line, dropped)
    journey = _follow(follower, loaded_into, {})
    if not (journey.reached or journey.stopped):
        raise fault("no record starts on this line", line, _NO_RECORD)
    return replace(journey, file=line.file, record=line.line)


def trace_row(
    warehouse: Warehouse, table: Table, where: str | Values, paging: Paging | None = None
) -> Journey:
    """What the row reached that `where` names, as for `find_row`. Raises LineageError."""
    project, runner = with_loaded_rejects(warehouse.project), _runner(warehouse, paging)
    table = project.tables[table.name]
    key, runner.current_table = key_of(table, project), table
    definition = split_tables(project, [table.name])[table.name]
    source, test, _, doubts = find_row(runner, definition, list(table.by_name), where)
    row = runner.keep(source, source.columns, [test])
    if table.query:
        texts = runner.texts(row, [source.by_name[name] for name in key], (), 1)[0]
        record = Record(table.name, None, None, {}, dict(zip(key, texts, strict=True)))
    else:
        findings = walk_back(runner, [Question(source, (test,), frozenset(), Role.RECORD)])
        read = records_read(runner, table, findings.records[table])
        record = named_records(table, read.items(), {})[0]
    # Only by its line is a record found among an entity's rejects.
    is_on_line = table.file_column and record.file and record.record
    line = Location(record.file or "", record.record or 0) if is_on_line else None
    follower = RecordFollower(runner, project, line, {})
    journey = _follow(follower, [table.name], {table.name: row})
    journey = replace(journey, doubts=(*doubts, *journey.doubts), table=table.name)
    return replace(journey, file=record.file, record=record.record, key=record.key)


def _runner(warehouse: Warehouse, paging: Paging | None) -> QueryRunner:
    return QueryRunner(warehouse.engine, warehouse.project, warehouse, paging)


def _follow(
    follower: RecordFollower, starts: Sequence[str], given: Mapping[str, RowSet]
) -> Journey:
    """A table is passed over if the database lacks it, or anything that it reads."""
    project, warehouse = follower.project, follower.runner.warehouse
    affected = tables_downstream(warehouse.project, starts)
    lacking = warehouse.lacking_for(affected)
    affected -= lacking.keys()
    definitions = split_tables(project, affected)
    for name, definition in definitions.items():
        if name in affected:
            follower.follow(definition, starts if follower.line else (), given.get(name))
    stale = tuple({str(one): one for one in follower.stale}.values())
    gaps = (
        *stale_gaps(stale, warehouse),
        *dict.fromkeys(gap.reason for gap in lacking.values()),
        *gaps_ahead(project, affected, [name for name in warehouse.edited if name in affected]),
        *follower.runner.hidden_rows(definitions),
    )
    doubts = (*dict.fromkeys(follower.doubts), *gaps)
    reached, stopped = tuple(follower.reached.values()), tuple(follower.stopped)
    journey = Journey(
        None, None, reached, stopped, doubts, gaps, stale, changes=(*follower.changes,)
    )
    return StepNames(project).in_journey(journey)


def tables_downstream(project: Project, starts: Iterable[str]) -> set[str]:
    """These tables, and all that a record of theirs can reach."""
    found = set(starts)
    for name, table in project.tables.items():
        if not found.isdisjoint(table.inputs) and not is_history(table, project):
            found.add(name)
    return found
