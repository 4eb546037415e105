"""A line of a raw file, forward to the rows that it is behind."""

from collections.abc import Iterable, Mapping, Sequence

from lineage.db import Engine
from lineage.model import Location, Project, fault
from lineage.tracer.operators.split_tables import is_history, split_tables, with_loaded_rejects
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.results import Journey, gaps_ahead
from lineage.tracer.walk_forward import RecordFollower


def trace_record(
    project: Project,
    engine: Engine,
    file: str,
    record: int,
    loaded_into: Sequence[str] | None = None,
    edited: Iterable[str] = (),
    dropped: Mapping[str, Mapping[str, int]] | None = None,
) -> Journey:
    """What the record with this FILE and RECORD reached, and where it stopped.

    Bookkeeping can add the tables that the file was `loaded_into` (by default, any loaded table),
    those that others have `edited`, and the counts of the file's rows that key checks `dropped`,
    by table and reason. Raises LineageError.
    """
    if loaded_into is None:
        loaded_into = [name for name, table in project.tables.items() if table.loading]
    affected = tables_downstream(project, loaded_into)
    project = with_loaded_rejects(project)
    line = Location(file, record)
    follower = RecordFollower(QueryRunner(engine, project), project, line, dropped or {})
    definitions = split_tables(project, affected)
    for name, definition in definitions.items():
        if name in affected:
            follower.follow(definition, loaded_into)
    if not (follower.reached or follower.stopped):
        fix = "name the first line of a record: a header or a line without values is none"
        raise fault("no record starts on this line", line, fix)
    gaps = (*gaps_ahead(project, affected, edited), *follower.runner.hidden_rows(definitions))
    doubts = (*dict.fromkeys(follower.doubts), *gaps)
    reached, stopped = tuple(follower.reached.values()), tuple(follower.stopped)
    return Journey(file, record, reached, stopped, doubts, gaps)


def tables_downstream(project: Project, starts: Iterable[str]) -> set[str]:
    """These tables, and all that a record of theirs can reach."""
    found = set(starts)
    for name, table in project.tables.items():
        if not found.isdisjoint(table.inputs) and not is_history(table, project):
            found.add(name)
    return found
