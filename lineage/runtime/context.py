"""What all steps of a run share: the database, its bookkeeping, and who hears of progress."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from os import PathLike

from sqlglot import exp

from lineage.compiler.statements import Statements
from lineage.db import Engine, open_database
from lineage.model import LineageError, Project, Table, fault
from lineage.readers.database import with_external_columns
from lineage.runtime.bookkeeping.erasures import due_erasures, erase, widen_format
from lineage.runtime.bookkeeping.freshness import InputStates, StoredDefinitions
from lineage.runtime.bookkeeping.grants import KeptAccess
from lineage.runtime.bookkeeping.ledger import AccountEntry, Ledger, utc_now
from lineage.runtime.bookkeeping.outside_edits import has_unsettled, settle_shapes
from lineage.runtime.bookkeeping.own_objects import OwnFunctions, OwnObjects
from lineage.runtime.run_steps import StepRunner

Counts = dict[tuple[str, str], int]
"""Rows by outcome and reason."""


class Progress:
    """Hears what a run is doing. This one does nothing about it."""

    def begin(self, table: str, number: int, total: int) -> None:
        """Work on the `number`th of `total` tables starts."""

    def reading(self, file: str, size: int) -> None:
        """A file of this many bytes is opened."""

    def advance(self, read: int) -> None:
        """This many more of its bytes were read. May be called from another thread."""

    def committing(self) -> None:
        """All is done, and is about to be kept."""

    def erasing(self) -> None:
        """All is kept. The database's files are now cleared of purged and redacted values."""


class Context:
    def __init__(self, project: Project, engine: Engine, progress: Progress, reset: bool) -> None:
        self.engine, self.progress = engine, progress
        self.project = with_external_columns(engine, project.as_run)
        self.ledger = Ledger(engine)
        access = KeptAccess(self.ledger, self.project)
        self.definitions = StoredDefinitions(self.project, self.ledger)
        self.objects = OwnObjects(self.ledger, self.definitions, access, restores=reset)
        self.functions = OwnFunctions(self.ledger, self.definitions, access)
        self.states = InputStates(self.project, self.ledger, writes=True)
        self.request = Request()
        self.script_steps = StepRunner(engine, self.project, ())
        self.changed: set[str] = set()
        """The tables whose rows this run has changed."""

    def count(self, sql: Statements, rows: exp.Expr, where: exp.Expr | None = None) -> int:
        return int(self.engine.value(sql.count(rows, where)))

    def book(self, table: Table, rows: int, input_state: str | None = None) -> None:
        """Enter that a table's rows have changed, and how many of ours it now has."""
        entry = replace(self.ledger.tables[table.name], row_count=rows, run=self.ledger.run)
        self.ledger.put(entry if input_state is None else replace(entry, input_state=input_state))
        self.changed.add(table.name)

    def book_added(self, table: Table, rows: int) -> None:
        self.book(table, self.ledger.tables[table.name].row_count + rows)

    def account(self, table: Table, by_file: Mapping[str, Counts]) -> None:
        """Enter where the incoming rows went. Those of a query are under the file ""."""
        run = self.ledger.run
        self.ledger.add(
            AccountEntry(run, table.name, file, outcome, reason, count)
            for file, counts in by_file.items()
            for (outcome, reason), count in counts.items()
        )

    def commit(self) -> None:
        """Keep all that was done, at the end of the run."""
        self.progress.committing()
        self.objects.commit(is_last=True)


@contextmanager
def transaction(
    project: Project,
    db: str | PathLike[str],
    progress: Progress | None,
    *,
    reset: bool = False,
    memory_limit: str | None = None,
    dry_run: bool = False,
) -> Iterator[Context]:
    """Have the database to ourselves. What is not committed is undone.

    Afterwards, unless it is a dry run, any erasure that is due is done. Raises LineageError.
    """
    if project.databases:
        fix = "give -m only the model's files, and name the database with --db"
        raise fault("a database as the model can be read, but not run", fix=fix)
    overloads = len({function.name for function in project.functions}) < len(project.functions)
    with open_database(db, write=True, memory_limit=memory_limit, overloads=overloads) as engine:
        context = Context(project, engine, progress or Progress(), reset)
        is_narrow = engine.has_narrow_format()
        yield context
    if dry_run:
        return
    if is_due := bool(due_erasures(context.ledger)):
        context.progress.erasing()
        erase(db, project, engine.label, memory_limit)
    elif is_narrow:
        widen_format(db, memory_limit)
    if engine.respells_views and (is_due or is_narrow or has_unsettled(context.ledger)):
        with suppress(LineageError):  # the next run does it then
            settle_shapes(db)


@dataclass(frozen=True, slots=True)
class Replayed:
    resolved: int
    """The rejects that are now in the table."""
    superseded: int
    """Those that pass, but lose their key to another row."""
    failing: int
    restored: int = 0
    """Rows of the table that Bronze had lost, and that were read again from their files."""


@dataclass(frozen=True, slots=True)
class Purged:
    unresolved: int
    resolved: int
    held: int
    """Expired, but the only copy of a row that is in the table."""
    remaining: int
    in_bronze: Mapping[str, int] = field(default_factory=dict)
    """By FILE, how many of the deleted rejects have a row that Bronze still holds."""

    @property
    def deleted(self) -> int:
        return self.unresolved + self.resolved


@dataclass(frozen=True, slots=True)
class Request:
    replay: Collection[str] = ()
    purge: Collection[str] = ()
    """Both name tables."""
    now: datetime = field(default_factory=utc_now)
    replayed: dict[str, Replayed] = field(default_factory=dict)
    purged: dict[str, Purged] = field(default_factory=dict)
    """Both are filled by the table's relation, as the work is done."""

    def concerns(self, table: str) -> bool:
        return table in self.replay or table in self.purge
