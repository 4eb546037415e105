"""Deciding what a run will do, and refusing before anything is touched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.compiler.abilities import ABILITIES
from lineage.compiler.attachments import Attachment, attachments
from lineage.compiler.dependencies import fingerprint, inputs
from lineage.compiler.dialects import Support, get_dialect
from lineage.compiler.ordering import has_statements
from lineage.compiler.statements import Statements
from lineage.model import Diagnostics, Location, Project, Table, TableKind, fault
from lineage.runtime.bookkeeping.freshness import InputStates
from lineage.runtime.bookkeeping.own_objects import OwnObjects
from lineage.runtime.files import DataFile, content_hash
from lineage.runtime.planning.selection import abandoned_tables, selected_tables


@dataclass(frozen=True, slots=True)
class Wishes:
    tables: Sequence[str] = ()
    replace: bool = False
    reset: bool = False


class Content(NamedTuple):
    stamp: object
    digest: str


def stamp(file: DataFile) -> object:
    """Changes when the file is written to, moved or replaced."""
    try:
        status = file.path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(slots=True)
class Step:
    """One table, with its journal."""

    sql: Statements
    attachments: Mapping[Table, list[Attachment]]
    creates: bool = False
    starts_over: bool = False
    """The table stays, and all its rows go."""
    replaced: list[str] = field(default_factory=list)
    """The files whose rows go."""
    files: dict[DataFile, Content] = field(default_factory=dict)
    """Those to load."""

    @property
    def table(self) -> Table:
        return self.sql.table

    @property
    def loses_rows(self) -> bool:
        return self.creates or self.starts_over or bool(self.replaced)


@dataclass(frozen=True, slots=True)
class Plan:
    steps: Mapping[str, Step]
    supports: list[Support]
    abandoned: set[str]


def make_plan(
    project: Project,
    objects: OwnObjects,
    states: InputStates,
    found: Mapping[str, Sequence[DataFile]],
    wishes: Wishes,
) -> Plan:
    """Raises LineageError with every reason not to start."""
    ledger, diagnostics = objects.ledger, Diagnostics()
    selected = selected_tables(project, ledger, wishes.tables)
    states.look_at_externals(selected)
    planner = _Planner(project, objects, found, wishes)
    for table in project.tables.values():
        if table.name in selected and has_statements(table):
            with diagnostics.collecting():
                planner.add(table)
    diagnostics.settle(project.texts)
    abandoned = abandoned_tables(project, ledger, selected) - objects.taken_over
    return Plan(planner.steps, planner.dialect.support(), abandoned)


class _Planner:
    def __init__(
        self,
        project: Project,
        objects: OwnObjects,
        found: Mapping[str, Sequence[DataFile]],
        wishes: Wishes,
    ) -> None:
        self.project, self.objects, self.found, self.wishes = project, objects, found, wishes
        self.ledger = objects.ledger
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
            step.starts_over = self.wishes.reset and not step.creates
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
        table, wishes = step.table, self.wishes
        loaded = self.ledger.files.get(table.name, {})
        if step.creates and loaded and not wishes.reset:
            raise fault(
                f"{table.name} was loaded under another definition, and Bronze is never changed",
                table.location,
                "undo the change, or reload every file with --reset",
            )
        files = self._contents(self.found[table.name])
        changed = [
            file.name
            for file, content in files.items()
            if file.name in loaded and loaded[file.name].content_hash != content.digest
        ]
        if changed and not (wishes.replace or wishes.reset):
            others = f", as have {len(changed) - 1} more" if changed[1:] else ""
            raise fault(
                f"this file has changed since it was loaded into {table.name}{others}",
                Location(changed[0]),
                "put new records in a new file, or load it in the place of the old with --replace",
            )
        # One file's rows decide which of another's are turned away, so all are judged again.
        is_judged = table.validation.action != "stop"
        judges_again = is_judged and wishes.replace and (changed or self._parent_changes(table))
        if step.creates or wishes.reset or judges_again:
            self._require_all_files(table, files)
            step.starts_over, step.files = not step.creates, files
        else:
            step.replaced = changed
            step.files = {
                f: d for f, d in files.items() if f.name not in loaded or f.name in changed
            }
        if step.files:
            _ = step.sql.rows_sql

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
        stamps = {file: stamp(file) for file in files if file not in self._hashes}
        digests = self.objects.engine.each(content_hash, [file.anywhere for file in stamps])
        self._hashes.update(zip(stamps, map(Content, stamps.values(), digests), strict=True))
        return {file: self._hashes[file] for file in files}
