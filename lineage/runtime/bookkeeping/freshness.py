"""Whether what a database holds is what a model would build."""

from collections.abc import Collection, Iterable

from sqlglot import exp

from lineage.compiler.incoming_rows import Incoming
from lineage.compiler.statements import Statements
from lineage.db import Engine, EngineError
from lineage.model import Project, Table, TableKind, fault
from lineage.runtime.bookkeeping import format_1
from lineage.runtime.bookkeeping.ledger import Ledger, TableEntry
from lineage.runtime.bookkeeping.outside_edits import (
    allowed_missing,
    edits_hash,
    has_updates,
    note_rows,
)
from lineage.runtime.bookkeeping.stored_definitions import StoredDefinitions
from lineage.sql.dependencies import upstream
from lineage.sql.fingerprints import checksum
from lineage.sql.trees import table_node


class InputStates:
    """What each table holds, in short. A table is stale when this changes for one of its inputs."""

    def __init__(self, project: Project, ledger: Ledger, *, writes: bool = False) -> None:
        self.project = project
        self.ledger = ledger
        self._places = {name: place for place, name in enumerate(project.tables)}
        self._writes = writes
        self._known: dict[tuple[str, int], object] = {}
        self._edits: dict[str, tuple[TableEntry, int]] = {}

    def of_inputs(self, table: Table) -> str:
        """Without the later tables that its foreign keys refer to, which do not decide its rows."""
        earlier = (name for name in table.inputs if self._places[name] < self._places[table.name])
        return checksum([self.of_table(name) for name in earlier])

    def is_current(self, table: Table) -> bool:
        """Whether its inputs hold what they held when it was filled."""
        entry = self.ledger.tables[table.name]
        return entry.input_state == self.of_inputs(table) or (
            format_1.wrote(entry)
            and entry.input_state
            == format_1.input_state(table, self.project, self.ledger, self.of_table)
        )

    def look_at_externals(self, names: Iterable[str]) -> None:
        """Raises LineageError if the database lacks an external table among these."""
        for name in sorted(names):
            if self.project.tables[name].kind == TableKind.EXTERNAL:
                self.of_table(name)

    def edits_hash(self, table: Table) -> int:
        """Other than 0 if other clients have inserted, updated or deleted rows of a real table."""
        if not self._is_real(table):
            return 0
        entry, found = self._edits.get(table.name, (None, 0))
        if entry != self.ledger.tables[table.name]:
            found = edits_hash(self.ledger, table.name, self._sql(table), remember=self._writes)
            self._edits[table.name] = self.ledger.tables[table.name], found
        return found

    def note_filled(self, sql: Statements) -> None:
        """We have just filled a real table, so it has no edits of other clients."""
        note_rows(self.ledger, sql)
        self._edits[sql.table.name] = self.ledger.tables[sql.table.name], 0

    def forget(self, table: Table) -> None:
        self._edits.pop(table.name, None)

    def edited(self, names: Collection[str]) -> list[str]:
        """Those of these tables with rows that are not what their query, or their file, gives."""
        tables = (t for t in self.project.tables.values() if t.name in names and not t.journal_of)
        return [
            t.name for t in tables if self.edits_hash(t) and (not t.loading or self._is_updated(t))
        ]

    def _is_updated(self, table: Table) -> bool:
        """Rows that were added to a loaded table, or deleted from it, leave the others true."""
        engine, name = self.ledger.engine, self._sql(table)
        file = exp.column(Incoming(table, self.project).origin[0] or "", quoted=True)
        ours = file.isin("", *self.ledger.files.get(table.name, ())).sql(engine.dialect)
        held = engine.count_rows(f"{name} WHERE {ours}") + allowed_missing(self.ledger, table.name)
        is_whole = held >= self.ledger.tables[table.name].row_count
        return is_whole and has_updates(self.ledger, table.name, name, ours)

    def _is_real(self, table: Table) -> bool:
        is_ours = table.kind != TableKind.EXTERNAL
        return is_ours and ("table", table.name, table.name) in self.ledger.objects

    def _sql(self, table: Table) -> str:
        return table_node(table.schema, table.relation).sql(self.ledger.engine.dialect)

    def of_table(self, name: str) -> object:
        table = self.project.tables[name]
        engine, entry = self.ledger.engine, self.ledger.tables.get(table.name)
        key = table.name, entry.run if entry and table.kind != TableKind.EXTERNAL else 0
        if key not in self._known:
            if table.kind == TableKind.EXTERNAL:
                self._known[key] = _external_digest(engine, table)
            else:
                state = key, entry and self._is_real(table) and engine.count(self._sql(table))
                self._known[key] = (*state, edits) if (edits := self.edits_hash(table)) else state
        return self._known[key]


def _external_digest(engine: Engine, table: Table) -> str:
    try:
        return engine.digest(table_node(table.schema, table.relation).sql(engine.dialect))
    except EngineError as error:
        raise fault(
            f"the model does not define {table.name}, and {engine.label} does not offer it: "
            + error.message.partition("\n")[0],
            table.location,
            error.fix or "create it in the database, or define it in the model",
        ) from None


def require_built(
    engine: Engine, project: Project, tables: Iterable[str] | None = None
) -> InputStates:
    """Refuse a database unless it holds these tables, and all they need, as the model has them.

    By default, all the model's tables. External ones must have their columns. Raises LineageError.
    """
    ledger = Ledger(engine)
    if not ledger.exists:
        raise fault(f"{engine.label} was not built by lineage", fix="build it with `lineage run`")
    needed = project.tables.keys() if tables is None else upstream(tables, project)
    states, present = InputStates(project, ledger), engine.relation_names()
    definitions = StoredDefinitions(project, ledger)
    for table in (table for name, table in project.tables.items() if name in needed):
        entry = ledger.tables.get(table.name)
        command = "lineage run"
        if table.kind == TableKind.EXTERNAL:
            continue
        if not entry or engine.key(table.name) not in present:
            problem = f"was built from a different model, or only in part: it lacks {table.name}"
        elif not definitions.is_unchanged(table):
            problem = f"was built from a different model: {table.name} is defined in another way"
            command += " --reset" if entry.is_loaded else ""
        elif not (entry.is_loaded or table.journal_of or states.is_current(table)):
            problem = f"is out of date: what {table.name} reads has changed since it was built"
        else:
            continue
        raise fault(
            f"{engine.label} {problem}",
            table.location,
            f"bring it up to date with `{command}`, or name the model that built it with -m",
        )
    return states
