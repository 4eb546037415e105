"""`trace` and `follow_record`: open a database, ask its bookkeeping, and call the tracer."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import PurePath

from lineage.db import DEFAULT_DB, Engine, open_database
from lineage.graph.find_by_name import find_column
from lineage.ingest import Folders
from lineage.model import Gap, Project, did_you_mean, fault
from lineage.process_settings import our_settings
from lineage.readers.database import with_external_columns
from lineage.runtime.bookkeeping.accounts import dropped_by_checks
from lineage.runtime.bookkeeping.format_1 import as_filled
from lineage.runtime.bookkeeping.freshness import StoredDefinitions, require_built
from lineage.runtime.bookkeeping.ledger import Ledger
from lineage.sql.dependencies import upstream
from lineage.tracer.raw_lines import with_raw_lines
from lineage.tracer.results import Journey, Trace
from lineage.tracer.trace_cell import trace_cell
from lineage.tracer.trace_record import tables_downstream, trace_record


@our_settings()
def trace(
    project: Project,
    cell: str,
    where: str,
    db: str | PathLike[str] = DEFAULT_DB,
    data: Folders = None,
) -> Trace:
    """Trace the column `cell` of the one row that the SQL condition `where` names.

    Raw lines are read from the folders `data`. Only reads the database. Raises LineageError, also
    if another model built it.
    """
    with open_database(db) as engine:
        project = with_external_columns(engine, project)
        table, _ = find_column(project, cell)
        _require_sound(upstream([table.name], project), _faulty(engine, project))
        states = require_built(engine, project, [table.name])
        edited = states.edited(upstream([table.name], project))
        found = trace_cell(as_filled(project, states.ledger), engine, cell, where, edited)
    loads = (entry for files in states.ledger.files.values() for entry in files.values())
    hashes = {(entry.table_name, entry.file): entry.content_hash for entry in loads}
    return with_raw_lines(found, project, data, hashes)


@our_settings()
def follow_record(
    project: Project, file: str, line: int, db: str | PathLike[str] = DEFAULT_DB
) -> Journey:
    """What the record on this line of a loaded file reached, and where it stopped.

    `file` is FILE, the end of it, or a path that ends in it. Only reads the database. Raises
    LineageError, also if another model built it.
    """
    with open_database(db) as engine:
        project = with_external_columns(engine, project)
        faulty = _faulty(engine, project)
        project = _without(faulty, project)
        states = require_built(engine, project)
        loads = states.ledger.files
        file = _loaded_name(file, {name for files in loads.values() for name in files})
        _require_sound([name for name in loads if file in loads[name]], faulty)
        loaded_into = [name for name in project.tables if file in loads.get(name, ())]
        edited = states.edited(tables_downstream(project, loaded_into))
        dropped = dropped_by_checks(states.ledger, file)
        project = as_filled(project, states.ledger)
        return trace_record(project, engine, file, line, loaded_into, edited, dropped)


def _faulty(engine: Engine, project: Project) -> dict[str, Gap]:
    """The tables that an error keeps from being as they were built, and those that need them."""
    errors = {name: gap for gap in project.gaps if gap.is_error for name in gap.writes}
    if not errors or not (ledger := Ledger(engine)).exists:
        return {}
    stored, found = StoredDefinitions(project, ledger), {}
    for name, table in project.tables.items():
        if name in errors and not stored.is_unchanged(table):
            found[name] = errors[name]
        elif other := next((other for other in table.inputs if other in found), None):
            found[name] = found[other]
    return found


def _require_sound(tables: Iterable[str], faulty: Mapping[str, Gap]) -> None:
    for name in sorted(faulty.keys() & tables):
        gap = faulty[name]
        raise fault(f"{name} cannot be traced: {gap.reason}", gap.location, gap.fix)


def _without(faulty: Mapping[str, Gap], project: Project) -> Project:
    """A record that could have reached one of them then names its gap."""
    gaps = []
    for gap in project.gaps:
        inputs = (n for name in faulty if faulty[name] is gap for n in project.tables[name].inputs)
        gaps.append(replace(gap, reads=(*gap.reads, *inputs)))
    tables = {name: table for name, table in project.tables.items() if name not in faulty}
    return replace(project, tables=tables, gaps=tuple(gaps)) if faulty else project


def _loaded_name(given: str, loaded: set[str]) -> str:
    path = f"/{PurePath(given).as_posix()}"
    within = [name for name in loaded if path.endswith(f"/{name}")]
    found = [max(within, key=len)] if within else sorted(n for n in loaded if n.endswith(path))
    if len(found) > 1:
        raise fault(
            f'several loaded files are called "{given}"', fix=f"name one of {', '.join(found)}"
        )
    if not found:
        fix = did_you_mean(given, loaded, "name it by its path under the data folder")
        raise fault(f'no file "{given}" was loaded', fix=fix)
    return found[0]
