"""Tracing, as the API offers it: open a database, see what it holds, and call the tracer."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from os import PathLike
from pathlib import PurePath
from typing import TYPE_CHECKING

from lineage.db import DEFAULT_DB, Engine, open_database
from lineage.graph.find_by_name import find_column, find_table
from lineage.model import Gap, Location, Project, Table, TableKind, did_you_mean, fault
from lineage.process_settings import our_settings
from lineage.readers.database import locate, with_external_columns
from lineage.runtime.bookkeeping.accounts import as_last_run, dropped_by_checks
from lineage.runtime.bookkeeping.format_1 import as_filled, to_fill_again
from lineage.runtime.bookkeeping.freshness import InputStates, StoredDefinitions, require_unchanged
from lineage.runtime.bookkeeping.ledger import Ledger
from lineage.sql import trees
from lineage.sql.dependencies import upstream
from lineage.tracer.results import Journey, Paging, Trace, Values
from lineage.tracer.seed_lines import seed_file
from lineage.tracer.step_names import StepNames, as_shown
from lineage.tracer.stored_tables import Warehouse, is_made_by_script
from lineage.tracer.trace_cell import trace_cell
from lineage.tracer.trace_record import tables_downstream, trace_record, trace_row

if TYPE_CHECKING:
    from lineage.ingest import Folders
    from lineage.tracer.raw_lines import RawLines


@our_settings(allocations=500_000)
def trace(
    project: Project,
    cell: str,
    where: str,
    db: str | PathLike[str] = DEFAULT_DB,
    data: "Folders" = None,
    paging: Paging | None = None,
) -> Trace:
    """Trace the column `cell` of the one row that the SQL condition `where` names.

    Raw lines are read from the folders `data`. With `paging`, only some of many records are read.
    Only reads the database. Raises LineageError, also if our run built it from another model.
    """
    with _open(project, db) as engine:
        tracer = Tracer(engine, project)
        found = trace_cell(tracer.behind(cell), cell, where, paging)
    return tracer.with_lines(found, data)


@our_settings()
def follow_record(
    project: Project, file: str, line: int, db: str | PathLike[str] = DEFAULT_DB
) -> Journey:
    """What the record on this line of a loaded file reached, and where it stopped.

    `file` is FILE or a seed's path, the end of it, or a path that ends in it. Only reads the
    database. Raises LineageError, also if our run built it from another model.
    """
    with _open(project, db) as engine:
        return Tracer(engine, project).follow_record(file, line)


@our_settings()
def follow_row(
    project: Project, table: str, where: str, db: str | PathLike[str] = DEFAULT_DB
) -> Journey:
    """As `follow_record`, for the one row of a table that the SQL condition `where` names."""
    with _open(project, db) as engine:
        return Tracer(engine, project).follow_row(table, where)


def _open(project: Project, db: str | PathLike[str]) -> AbstractContextManager[Engine]:
    return open_database(project.databases[0] if project.databases and db is DEFAULT_DB else db)


class Tracer:
    """A database and its model. The tables that no run of ours filled are `found` by name."""

    def __init__(self, engine: Engine, project: Project) -> None:
        self.engine, self.ledger = engine, Ledger(engine)
        refused = {name for gap in project.as_run.gaps if gap.is_error for name in gap.writes}
        if refused and not project.errors and engine.relation_names() & {*map(engine.key, refused)}:
            project = replace(project, lowering=None)  # no run of these scripts built it
        project = as_last_run(project, self.ledger)
        tables, ours = project.tables, self.ledger.tables
        external = {name for name, table in tables.items() if table.kind is TableKind.EXTERNAL}
        # A model that was read from a database has not the definitions that a run remembers.
        self.ours = set() if project.databases else ours.keys() & tables.keys() - external
        self.found = locate(
            engine, project, tables.keys() - self.ours - project.script_steps.keys()
        )
        untyped = {
            name: relation
            for name, relation in self.found.items()
            if name in external
            or not (tables[name].query or all(column.type for column in tables[name].columns))
        }
        self.project = with_external_columns(engine, project, untyped)
        for name in sorted(tables.keys() - self.ours - self.found.keys()):
            self._take_as_left(self.project.tables[name])
        self.faulty = _faulty(self.ledger, self.project)

    def _take_as_left(self, raw: Table) -> None:
        """Where psql changed a table's loaded rows, each of its versions is what it left."""
        project, name = self.project, as_shown(raw).name
        if name == raw.name or name not in self.found or is_made_by_script(raw, project):
            return
        steps = (step for step, one in project.script_steps.items() if one.of == name)
        tables, left, own = dict(project.tables), project.tables[name], (raw.name, *steps, name)
        columns = tuple(replace(column, derivations=()) for column in left.columns)
        for version in map(tables.__getitem__, own):
            named = replace(raw, schema=version.schema, relation=version.relation)
            tables[version.name] = replace(named, columns=columns, primary_key=left.primary_key)
            self.found[version.name] = self.found[name]
        why = f"the scripts changed the loaded rows of {name}, which only `lineage run` keeps"
        gaps = (*project.gaps, Gap(left.location, why, writes=own))
        self.project = replace(project, tables=tables, gaps=gaps)

    def behind(self, cell: str) -> Warehouse:
        """All that a trace of this column reads."""
        needed = upstream([find_column(self.project, cell)[0].name], self.project)
        _require_sound(needed, self.faulty)
        return self.warehouse(needed)

    def with_lines(self, found: Trace, data: "Folders") -> Trace:
        """It reads only files, so the database may be closed by now."""
        if not any(record.record for record in (*found.records, *found.beaten)):
            return found
        return self.lines(data).added_to(found)

    def lines(self, data: "Folders") -> "RawLines":
        from lineage.tracer.raw_lines import RawLines  # with Arrow, which is slow to import

        loads = (entry for files in self.ledger.files.values() for entry in files.values())
        names = StepNames(self.project)
        raw = [as_shown(table) for table in self.project.tables.values() if table.loading]
        project = replace(self.project, tables={**self.project.tables, **{t.name: t for t in raw}})
        hashes = {(names.of(entry.table_name), entry.file): entry.content_hash for entry in loads}
        return RawLines(project, data, hashes)

    def follow_record(self, file: str, line: int, paging: Paging | None = None) -> Journey:
        loads = self.files()
        file = _loaded_name(file, {name for files in loads.values() for name in files})
        loaded_into = [name for name in loads if file in loads[name]]
        dropped = dropped_by_checks(self.ledger, file)
        return trace_record(
            self.ahead(loaded_into), Location(file, line), loaded_into, dropped, paging
        )

    def follow_row(self, table: str, where: str | Values, paging: Paging | None = None) -> Journey:
        name = find_table(self.project, table).name
        warehouse = self.ahead([name])
        warehouse.require([(name, None)])
        return trace_row(warehouse, warehouse.project.tables[name], where, paging)

    def warehouse(self, needed: Collection[str], project: Project | None = None) -> Warehouse:
        project = project or self.project
        require_unchanged(self.ledger, project, ours := self.ours.intersection(needed))
        states, theirs = InputStates(project, self.ledger), {*needed} - ours
        edited = states.edited(ours)
        unverified = theirs.union(edited) - project.script_steps.keys()
        unverified |= ours & to_fill_again(project, self.ledger)  # their look-ups were not watched
        for name, table in project.tables.items():
            is_made = name in ours and table.query and not table.journal_of
            inherits = (is_made or name in project.script_steps) and unverified & {*table.inputs}
            if inherits or (is_made and not states.is_current(table)):
                unverified.add(name)
        warehouse = Warehouse(self.engine, as_filled(project, self.ledger), unverified, edited)
        warehouse.fit(self.found, theirs)
        return warehouse

    def ahead(self, starts: Collection[str]) -> Warehouse:
        _require_sound(starts, self.faulty)
        project = _without(self.faulty, self.project)
        return self.warehouse(upstream(tables_downstream(project, starts), project), project)

    def files(self) -> dict[str, Collection[str]]:
        """By table, the files that its rows are known to come from."""
        files: dict[str, Collection[str]] = {}
        for name, table in self.project.tables.items():
            relation, column = self.found.get(name), table.file_column
            if name in self.ours:
                files[name] = self.ledger.files.get(name, {}).keys()
            elif relation and column and column.name in dict(relation.columns):
                query = trees.select(
                    trees.columns([column.name]), trees.table_node(*relation.place)
                )
                rows = self.engine.rows(query.distinct().sql(self.engine.dialect, identify=True))
                files[name] = [file for (file,) in rows if file]
            elif relation and (seed := seed_file(table)):
                files[name] = [seed.name]
        return files


def _faulty(ledger: Ledger, project: Project) -> dict[str, Gap]:
    """The tables that an error keeps from being as they were built, and those that need them."""
    errors = {name: gap for gap in project.gaps if gap.is_error for name in gap.writes}
    stored, found = StoredDefinitions(project, ledger), {}
    for name, table in project.tables.items() if errors else ():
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
    # A workbook or an archive stands for its members.
    found = found or sorted(n for n in loaded if path.endswith("/" + n.rpartition("/")[0]))
    if len(found) > 1:
        raise fault(
            f'several loaded files are called "{given}"', fix=f"name one of {', '.join(found)}"
        )
    if not found:
        hint = "name it by its path under the data folder, or name a table and give --where"
        fix = did_you_mean(given, loaded, hint)
        raise fault(f'no file "{given}" was loaded', fix=fix)
    return found[0]
