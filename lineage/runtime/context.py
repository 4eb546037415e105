"""What loading and building share: the database, the books, and someone to tell of progress."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from lineage.compiler.dependencies import inputs
from lineage.compiler.incoming import stored_kind
from lineage.compiler.statements import Statements
from lineage.model import Diagnostic, LineageError, Project, Table, TableKind, fault
from lineage.runtime.bookkeeping.freshness import InputStates
from lineage.runtime.bookkeeping.ledger import AccountEntry, Ledger
from lineage.runtime.bookkeeping.own_objects import OwnObjects
from lineage.runtime.engines import Engine, EngineError
from lineage.runtime.quality.requests import Errand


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


@dataclass(slots=True)
class Context:
    project: Project
    engine: Engine
    ledger: Ledger
    objects: OwnObjects
    states: InputStates
    progress: Progress
    incremental: bool
    changed: set[str] = field(default_factory=set)
    """The tables whose rows this run has changed."""
    errand: Errand = field(default_factory=Errand)
    warnings: list[Diagnostic] = field(default_factory=list)

    @contextmanager
    def only_warning(self) -> Iterator[None]:
        """For the keys of a view, which admits no rows, and so can turn none away."""
        try:
            yield
        except EngineError:
            raise
        except LineageError as error:
            self.warnings += (replace(one, severity="warning") for one in error.diagnostics)

    def update(self, table: Table, added_rows: int = 0, input_state: str | None = None) -> None:
        """Book a change to a table's rows."""
        entry = self.ledger.tables[table.name]
        entry = replace(entry, row_count=entry.row_count + added_rows, run=self.ledger.run)
        self.ledger.put(entry if input_state is None else replace(entry, input_state=input_state))
        self.changed.add(table.name)

    def account(
        self, sql: Statements, file: str, counts: Mapping[tuple[str, str], int]
    ) -> list[AccountEntry]:
        """Entries for counts by outcome and reason."""
        run, name = self.ledger.run, sql.table.name
        return [AccountEntry(run, name, file, *outcome, count) for outcome, count in counts.items()]


def rejected_as(table: Table) -> str:
    return "journaled" if table.validation.journal else "dropped"


@contextmanager
def blaming(table: Table, project: Project) -> Iterator[None]:
    """Say in which table of the model an engine's error arose."""
    try:
        yield
    except EngineError as error:
        views = [f"{view.name} ({view.location})" for view in _views_read(table, project)]
        through = f", and those of the views that it reads: {', '.join(views)}" if views else ""
        raise fault(
            f"cannot {'load' if table.loading else 'build'} {table.name}: {error.message}",
            table.location,
            error.fix or f"check its definition against the data{through}",
        ) from None


def _views_read(table: Table, project: Project) -> list[Table]:
    """A view is computed when it is read, so its errors surface in its reader."""
    views = [table]
    for reader in views:
        read = (project.tables[name] for name in inputs(reader, project))
        views += [t for t in read if stored_kind(t) == TableKind.VIEW and t not in views]
    return views[1:]
