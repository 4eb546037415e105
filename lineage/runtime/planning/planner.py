"""Comparing the model and the files with the bookkeeping, table by table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lineage.compiler.abilities import ABILITIES
from lineage.compiler.attachments import attachments
from lineage.compiler.dependencies import fingerprint, inputs
from lineage.compiler.dialects import get_dialect
from lineage.compiler.names import clashing_tables
from lineage.compiler.ordering import has_statements
from lineage.compiler.statements import Statements
from lineage.model import Diagnostics, Location, Table, TableKind, fault
from lineage.runtime.context import Context
from lineage.runtime.files import DataFile, Discovery
from lineage.runtime.filling.delivery import Content, contents
from lineage.runtime.planning.plan import Options, Plan, Step
from lineage.runtime.planning.selection import abandoned_tables, selected_tables


def require_data(context: Context, discovery: Discovery, folder: Path | None) -> None:
    """Refuse a run that would only make empty tables, since it looks in the wrong place."""
    tables, known = context.project.tables.values(), context.ledger.files
    loaded = [table for table in tables if table.loading]
    has_externals = any(table.kind == TableKind.EXTERNAL for table in tables)
    has_files = any(discovery.files[table.name] or known.get(table.name) for table in loaded)
    if not loaded or has_files or has_externals:
        return
    first, unclaimed = loaded[0], ", ".join(discovery.unclaimed[:5])
    place = folder or (first.loading and first.loading.data_folder)
    raise fault(
        f"there is no data: no table has a file{f' in {place}' if place else ''}"
        + (unclaimed and f"; no table claims {unclaimed}"),
        fix=f"name a file after its table, as in {first.relation}.csv, or give --data the folder",
    )


def make_plan(context: Context, found: Mapping[str, Sequence[DataFile]], options: Options) -> Plan:
    """Raises LineageError with every reason not to start."""
    project, ledger, diagnostics = context.project, context.ledger, Diagnostics()
    planner = _Planner(context, found, options)
    diagnostics.add(*clashing_tables(planner.dialect))
    diagnostics.settle(project.texts)
    selected = selected_tables(project, ledger, options.tables)
    context.states.look_at_externals(selected)
    for table in project.tables.values():
        if table.name in selected and has_statements(table):
            with diagnostics.collecting():
                planner.add(table)
    diagnostics.settle(project.texts)
    abandoned = abandoned_tables(project, ledger, selected) - context.objects.taken_over
    return Plan(planner.steps, planner.dialect.support(), abandoned, options)


def plan_without_loading(context: Context, tables: Sequence[str]) -> Plan:
    """For these tables, and all that goes with them, from what Bronze holds."""
    plan = make_plan(context, {}, Options(tables))
    steps = {name: s for name, s in plan.steps.items() if s.creates or not s.table.loading}
    return replace(plan, steps=steps)


class _Planner:
    def __init__(
        self, context: Context, found: Mapping[str, Sequence[DataFile]], options: Options
    ) -> None:
        project, objects = context.project, context.objects
        self.project, self.objects, self.ledger = project, objects, context.ledger
        self.found, self.options = found, options
        self.dialect = get_dialect(objects.engine.dialect, project)
        self._passing = get_dialect(objects.engine.dialect, project, standalone=True)
        self.steps: dict[str, Step] = {}
        self._hashes: dict[DataFile, Content] = {}

    def add(self, table: Table) -> None:
        # Where indexes do not pay, a key's index would only cost memory for each row.
        declare_key = ABILITIES[self.dialect.name].indexes
        stored = self.objects.engine.stores_views
        sql = Statements(table, self.dialect, self._passing, declare_key=declare_key, stored=stored)
        for member in filter(None, (*sql.members, sql.lasting_journal)):
            self.objects.require_ours(member.table)
        step = Step(sql, {member.table: attachments(member) for member in sql.members})
        # Writing the statements also tells the dialect which functions they need.
        written = [member.checksum for member in sql.members]
        is_as_written = written == [self.objects.checksum_of(member) for member in sql.members]
        step.creates = not all(self._is_defined(member.table) for member in sql.members)
        if table.loading:
            self._plan_loading(step)
        else:
            self._refuse_to_unload(table)
            step.creates |= not is_as_written or self._loses_an_input(sql)
            step.starts_over = self.options.reset and not step.creates
        self.steps[table.name] = step

    def _is_defined(self, table: Table) -> bool:
        entry = self.ledger.tables.get(table.name)
        return entry is not None and entry.definition == fingerprint(table, self.project)

    def _step_of(self, name: str) -> Step | None:
        return self.steps.get(self.project.tables[name].journal_of or name)

    def _loses_an_input(self, sql: Statements) -> bool:
        """A view cannot outlive a table that it reads."""
        read = map(self._step_of, inputs(sql.table, self.project))
        return sql.kind != TableKind.TABLE and any(step and step.creates for step in read)

    def _refuse_to_unload(self, table: Table) -> None:
        if self.ledger.files.get(table.name):
            raise fault(
                f"{table.name} holds rows that were loaded from files, and now has a query",
                table.location,
                "give the new table another name, or drop the old one yourself",
            )

    def _plan_loading(self, step: Step) -> None:
        table, options = step.table, self.options
        loaded = self.ledger.files.get(table.name, {})
        if step.creates and loaded and not options.reset:
            raise fault(
                f"{table.name} was loaded under another definition, and Bronze is never changed",
                table.location,
                "undo the change, or reload every file with --reset",
            )
        files = self._contents(self.found.get(table.name, ()))
        changed = [
            file.name
            for file, content in files.items()
            if file.name in loaded and loaded[file.name].content_hash != content.digest
        ]
        if changed and not (options.replace or options.reset):
            others = f", as have {len(changed) - 1} more" if changed[1:] else ""
            raise fault(
                f"this file has changed since it was loaded into {table.name}{others}",
                Location(changed[0]),
                "put new records in a new file, or load it in the place of the old with --replace",
            )
        # One file's rows decide which of another's are turned away, so all are judged again.
        is_judged = table.validation.action != "stop"
        judges_again = is_judged and options.replace and (changed or self._parent_changes(table))
        if step.creates or options.reset or judges_again:
            self._require_all_files(table, files)
            step.starts_over, step.files = not step.creates, files
        else:
            step.replaced = changed
            step.files = {
                f: d for f, d in files.items() if f.name not in loaded or f.name in changed
            }
        if step.files:
            _ = step.sql.rows_sql  # tells the dialect which functions the load needs

    def _parent_changes(self, table: Table) -> bool:
        parents = (self._step_of(name) for name in inputs(table, self.project))
        return any(not step or step.loses_rows or not step.table.loading for step in parents)

    def _require_all_files(self, table: Table, files: Mapping[DataFile, Content]) -> None:
        gone = sorted(self.ledger.files.get(table.name, {}).keys() - {file.name for file in files})
        if gone:
            listed = ", ".join(gone[:5]) + (f" and {len(gone) - 5} more" if gone[5:] else "")
            raise fault(
                f"{table.name} must be loaded again, but these of its files are gone: {listed}",
                table.location,
                "put them back; or, to give up their rows, drop the table yourself",
            )

    def _contents(self, files: Sequence[DataFile]) -> dict[DataFile, Content]:
        self._hashes |= contents(self.objects.engine, [f for f in files if f not in self._hashes])
        return {file: self._hashes[file] for file in files}
