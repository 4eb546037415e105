"""Whether what a database holds is what a model would build.

Two notes beside the fingerprint tell an edit of the model from an upgrade of lineage or sqlglot.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from importlib.metadata import distributions

import sqlglot
from sqlglot import exp

from lineage.compiler.incoming_rows import Incoming
from lineage.compiler.merged_rows import merge_audits
from lineage.compiler.statements import Statements
from lineage.compiler.table_fingerprints import VERSION, Stored, stored_fingerprint
from lineage.db import Engine, EngineError
from lineage.graph_search import deepest_first
from lineage.model import LineageError, Project, Table, TableKind, fault
from lineage.runtime.bookkeeping import format_1
from lineage.runtime.bookkeeping.ledger import FileEntry, Ledger, TableEntry
from lineage.runtime.bookkeeping.outside_edits import (
    allowed_missing,
    edits_hash,
    has_updates,
    note_rows,
)
from lineage.sql import trees
from lineage.sql.dependencies import upstream
from lineage.sql.fingerprints import checksum, combine, spelling_of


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
        return checksum([self.of_table(name) for name in self._earlier(table)])

    def _earlier(self, table: Table) -> list[str]:
        return [name for name in table.inputs if self._places[name] < self._places[table.name]]

    def added_files(self, table: Table, feeds: Collection[str]) -> list[FileEntry] | None:
        """Those that these inputs have gained since it was filled. None if more has changed."""
        entry, added = self.ledger.tables[table.name], []
        states = {name: self.of_table(name) for name in self._earlier(table)}
        for name in feeds:
            files = self.ledger.files.get(name, {}).values()
            if new := [file for file in files if file.run > entry.run]:
                if self.edits_hash(self.project.tables[name]):
                    return None
                last = max((file.run for file in files if file.run <= entry.run), default=0)
                rows = self.ledger.engine.count(self._sql(self.project.tables[name]))
                states[name] = (name, last), rows - sum(file.kept for file in new)
                added += new
        return added if checksum([*states.values()]) == entry.input_state else None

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
        return trees.stored(table).sql(self.ledger.engine.dialect)

    def of_table(self, name: str) -> object:
        table = self.project.tables[name]
        if name in self.project.script_steps:
            return self._of_step(name)
        engine, entry = self.ledger.engine, self.ledger.tables.get(table.name)
        key = table.name, entry.run if entry and table.kind != TableKind.EXTERNAL else 0
        if key not in self._known:
            if table.kind == TableKind.EXTERNAL:
                self._known[key] = _external_digest(engine, table)
            else:
                state = key, entry and self._is_real(table) and engine.count(self._sql(table))
                self._known[key] = (*state, edits) if (edits := self.edits_hash(table)) else state
        return self._known[key]

    def _of_step(self, name: str) -> object:
        """A step is not stored, so it holds what its query makes of its inputs."""
        tables, steps = self.project.tables, self.project.script_steps

        def unknown(one: str) -> Iterator[str]:
            return (n for n in tables[one].inputs if n in steps and (n, 0) not in self._known)

        for one in deepest_first([name], unknown) if (name, 0) not in self._known else ():
            fingerprint = stored_fingerprint(tables[one], self.project)
            self._known[one, 0] = checksum(fingerprint, self.of_inputs(tables[one]))
        return self._known[name, 0]


def _external_digest(engine: Engine, table: Table) -> str:
    try:
        return engine.digest(trees.stored(table).sql(engine.dialect))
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
    ledger, project = Ledger(engine), project.as_run
    if not ledger.exists:
        raise fault(f"{engine.label} was not built by lineage", fix="build it with `lineage run`")
    needed = project.tables.keys() if tables is None else upstream(tables, project)
    own = [t for n, t in project.tables.items() if n in needed and t.kind != TableKind.EXTERNAL]
    own = [table for table in own if table.name not in project.script_steps]
    require_unchanged(ledger, project, {table.name for table in own})
    states = InputStates(project, ledger)
    for table in own:
        if not (
            ledger.tables[table.name].is_loaded or table.journal_of or states.is_current(table)
        ):
            problem = f"is out of date: what {table.name} reads has changed since it was built"
            raise _refusal(engine, table, problem)
    return states


def require_unchanged(ledger: Ledger, project: Project, names: Collection[str]) -> None:
    """Raises LineageError unless a run has built these tables as the model now has them."""
    engine, definitions = ledger.engine, StoredDefinitions(project, ledger)
    present = engine.relation_names() if names else ()
    for table in (table for name, table in project.tables.items() if name in names):
        entry = ledger.tables.get(table.name)
        if not entry or engine.key(table.name) not in present:
            problem = f"was built from a different model, or only in part: it lacks {table.name}"
            raise _refusal(engine, table, problem)
        if not definitions.is_unchanged(table):
            problem = f"was built from a different model: {table.name} is defined in another way"
            raise _refusal(engine, table, problem, " --reset" if entry.is_loaded else "")


def _refusal(engine: Engine, table: Table, problem: str, option: str = "") -> LineageError:
    fix = f"bring it up to date with `lineage run{option}`, or name the model that built it with -m"
    return fault(f"{engine.label} {problem}", table.location, fix)


_MODEL_TEXT = "model text"
"""For a loaded table with formulas: the versions that read the model, and the model's text."""
_SPELLING = "spelling"
"""For a query or a function: all else that decides our SQL for it, and how the model spells it."""


class StoredDefinitions:
    def __init__(self, project: Project, ledger: Ledger) -> None:
        self._project, self._ledger = project, ledger
        self._fingerprints: dict[Table, Stored] = {}

    def is_unchanged(self, table: Table) -> bool:
        """Whether the table was built, and means what it meant then."""
        return self._as_built(table) is not None

    def has_new_layout(self, table: Table) -> bool:
        """Whether it must be created again, though it is unchanged. See `Stored.layout`."""
        stored = self._stored(table)
        return stored is not None and stored.layout != self._fingerprint(table).layout

    def is_respelt(self, table: Table) -> bool:
        """For an unchanged table: whether new aliases or the like explain why our SQL is new."""
        return self._has_new_spelling(table.name, *self._spelling(table))

    def is_function_respelt(self, name: str) -> bool:
        """The same, for a function that an unchanged table calls."""
        return self._has_new_spelling(f"{name}()", *self._function_spelling(name))

    def store(self, table: Table, entry: TableEntry) -> None:
        """Write the entry of a new or unchanged table, with its fingerprint of today's version."""
        fingerprint = self._fingerprint(self._as_built(table) or table)
        self._ledger.raise_format()
        self._ledger.put(replace(entry, definition=str(fingerprint)))
        if table.loading and (table.audits or _formulas(table)):
            self._ledger.set_note(_MODEL_TEXT, table.name, f"{self._versions} {self._model_text}")
        elif table.query and not table.journal_of:
            self._ledger.set_note(_SPELLING, table.name, " ".join(self._spelling(table)))

    def store_function(self, name: str) -> None:
        if any(function.name == name for function in self._project.functions):
            self._ledger.set_note(_SPELLING, f"{name}()", " ".join(self._function_spelling(name)))

    def _as_built(self, table: Table) -> Table | None:
        return next(filter(self._matches, self._with_dropped_keys(table)), None)

    def _with_dropped_keys(self, table: Table) -> Iterator[Table]:
        """Itself, and then as it was before DROP CONSTRAINT, which needs no new load."""
        yield table
        if table.keys_before_drops:
            primary_key, keys = table.keys_before_drops
            known = {name: one.primary_key for name, one in self._project.tables.items()}
            keys = tuple(
                replace(key, referenced=key.referenced or known.get(key.table, ())) for key in keys
            )
            yield replace(table, primary_key=primary_key, foreign_keys=keys)

    def _matches(self, table: Table) -> bool:
        entry = self._ledger.tables.get(table.name)
        if entry and format_1.wrote(entry):
            return entry.definition == format_1.fingerprint(table, self._project)
        if not (stored := self._stored(table)):
            return False
        now = self._fingerprint(table)
        return stored.declared == now.declared and (
            stored.computed == now.computed or self._is_only_parsed_differently(table)
        )

    def _is_only_parsed_differently(self, table: Table) -> bool:
        """A loaded table's files may be gone, so an upgrade must not count as a change to it."""
        versions, _, text = self._ledger.note(_MODEL_TEXT, table.name).partition(" ")
        return bool(table.loading) and text == self._model_text and versions != self._versions

    def _stored(self, table: Table) -> Stored | None:
        entry = self._ledger.tables.get(table.name)
        number, *digests = entry.definition.split(":") if entry else [""]
        return Stored(*digests) if number == str(VERSION) else None

    def _fingerprint(self, table: Table) -> Stored:
        if table not in self._fingerprints:
            self._fingerprints[table] = stored_fingerprint(table, self._project)
        return self._fingerprints[table]

    def _has_new_spelling(self, name: str, context: str, spelling: str) -> bool:
        noted_context, _, noted_spelling = self._ledger.note(_SPELLING, name).partition(" ")
        return noted_context == context and noted_spelling != spelling

    def _spelling(self, table: Table) -> tuple[str, str]:
        rules = (rule.condition for _, own in table.cast_rules for rule in own)
        audits = (audit.name for audit in merge_audits(table, self._project))
        context = combine(self._context, spelling_of(*rules), *audits)
        return context.digest.hex(), spelling_of(table.query, *_formulas(table)).digest.hex()

    def _function_spelling(self, name: str) -> tuple[str, str]:
        texts = (one.definition for one in self._project.functions if one.name == name)
        return self._context, checksum(*texts)

    @cached_property
    def _context(self) -> str:
        types = self._project.types.items()
        return checksum(self._versions, sorted((n, str(t), t.labels) for n, t in types))

    @cached_property
    def _versions(self) -> str:
        ours = [installed.version for installed in distributions(name="medallion-lineage")]
        return ",".join((*ours[:1], sqlglot.__version__))  # type: ignore[attr-defined]

    @cached_property
    def _model_text(self) -> str:
        return checksum(*sorted(self._project.texts.values()))


def _formulas(table: Table) -> list[exp.Expr]:
    return [tree for c in table.columns for tree in (c.generated, c.default) if tree]
