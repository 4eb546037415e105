"""Creating and removing tables, their attachments and functions, touching only what we made."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from lineage.compiler.indexes_and_triggers import REFERENCE, Attachment
from lineage.compiler.statements import Statements
from lineage.db.change_statements import CreateTable, Drop, Truncate
from lineage.model import Table, fault, table_name
from lineage.runtime.bookkeeping.freshness import StoredDefinitions
from lineage.runtime.bookkeeping.grants import KeptAccess
from lineage.runtime.bookkeeping.ledger import SCHEMA, Ledger, ObjectEntry, TableEntry
from lineage.runtime.bookkeeping.outside_edits import described_shape, is_same_shape, refuse_edits
from lineage.sql.dependencies import stored_inputs
from lineage.sql.fingerprints import checksum
from lineage.transpile import Support

_RELATIONS = ("table", "view", "materialized view")


class OwnObjects:
    """Our tables in one database. On creation, it forgets those that are no longer there."""

    def __init__(
        self,
        ledger: Ledger,
        definitions: StoredDefinitions,
        access: KeptAccess,
        *,
        restores: bool = False,
    ) -> None:
        """`restores` allows filling a table again from which other clients deleted rows."""
        self.ledger, self._definitions = ledger, definitions
        self._access, self._restores = access, restores
        self.engine = engine = ledger.engine
        self._relations = engine.relations()
        self._attached = engine.attached()
        self._see_all_rows()

        self._undescribed: set[str] = set()
        self.set_aside: dict[str, str] = {}
        """By table: a temporary one with some of its values. It would not outlast a commit."""
        self.taken_over: set[str] = set()
        """Tables of ours that someone has altered, or replaced with their own."""
        for entry in list(ledger.tables.values()):
            found = self._relations.get(engine.key(entry.name))
            if not found:
                self._forget(entry.name)
            elif not is_same_shape(entry.shape, described_shape(engine, found)):
                self.taken_over.add(entry.name)
        for part in self.ledger.newest_first(lambda e: e.kind in ("index", REFERENCE, "trigger")):
            if (engine.key(part.owner), part.kind, part.name) not in self._attached:
                self._remove(part, is_gone=True)

    def require_ours(self, table: Table) -> None:
        """Refuse a name that something we did not create already has."""
        found = self._relations.get(self.engine.key(table.name))
        if table.name in self.taken_over:
            problem = "has been altered or replaced since lineage created it"
        elif found and table.name not in self.ledger.tables:
            problem = "already exists, and lineage did not create it"
        else:
            return
        raise fault(
            f"{table.name} in {self.engine.label} {problem}",
            table.location,
            "rename or drop it yourself, give the model's table another name, or use another --db",
        )

    def columns_held(self, name: str) -> set[str]:
        """Those that a table of ours had when the run started."""
        found = self._relations.get(self.engine.key(name)) if name in self.ledger.tables else None
        return {column for column, _ in found.columns} if found else set()

    def column_order(self, name: str) -> list[str]:
        """As it was when the run started, in lower case."""
        return [column.lower() for column, _ in self._relations[self.engine.key(name)].columns]

    def checksum_of(self, sql: Statements) -> str | None:
        """That of the statements which made the table."""
        entry = self.ledger.objects.get((sql.kind, sql.table.name, sql.table.name))
        return entry.checksum if entry else None

    def has_types_of(self, sql: Statements) -> bool:
        """Whether a real table can stay, with others' views on it, though its SQL is new."""
        create, engine = sql.create[0], self.engine
        if not (isinstance(create, CreateTable) and engine.is_shared and self.checksum_of(sql)):
            return False
        wanted = ", ".join(f"CAST(NULL AS {column.type})" for column in create.columns)
        held = engine.types_of(f"SELECT * FROM {sql.name} LIMIT 0")
        return held == engine.types_of(f"SELECT {wanted}")

    def note_written(self, sql: Statements) -> None:
        """The table holds what these statements give."""
        entry = self.ledger.objects[sql.kind, sql.table.name, sql.table.name]
        self.ledger.put(replace(entry, checksum=sql.checksum))

    def create(self, sql: Statements) -> None:
        table, project = sql.table, sql.dialect.project
        self.engine.ensure_schema(table.schema)
        self.engine.apply(*sql.create)
        self.ledger.enter(sql.kind, table.name, table.name, sql.checksum, sql_name=sql.name)
        is_loaded = project.tables[table.journal_of or table.name].loading is not None
        inputs = (
            sorted(stored_inputs(project)[table.name]) if project.script_steps else table.inputs
        )
        entry = TableEntry(table.name, is_loaded, "", json.dumps(inputs), "", "", 0, 0)
        self._definitions.store(table, entry)
        self._undescribed.add(table.name)

    def commit(self, *, is_last: bool = False) -> bool:
        """Note the new tables' shapes, and keep all that was done. False if it is too early."""
        if (self._access.may_refuse or self.set_aside) and not is_last:
            return False
        self._access.give_back(is_last=is_last)
        relations = self.engine.relations() if self._undescribed else {}
        while self._undescribed:
            entry = self.ledger.tables[self._undescribed.pop()]
            shape = described_shape(
                self.engine, relations[self.engine.key(entry.name)], is_new=True
            )
            self.ledger.put(replace(entry, shape=shape))
        self.engine.commit()
        if not is_last:
            self._see_all_rows()
        return True

    def _see_all_rows(self) -> None:
        entries = self.ledger.objects.values()
        self.engine.see_all_rows([entry.sql_name for entry in entries if entry.kind == "table"])

    def attach(self, table: Table, wanted: Iterable[Attachment]) -> None:
        for part in wanted:
            if (part.kind, part.name, table.name) not in self.ledger.objects:
                self.engine.apply(*part.create)
                self.ledger.enter(
                    part.kind,
                    part.name,
                    table.name,
                    part.checksum,
                    sql_name=part.sql_name,
                    removal=part.removal,
                    target=part.target,
                )

    def detach_others(self, table: Table, wanted: Iterable[Attachment]) -> None:
        """Remove the attachments that the model no longer has in this form."""
        kept = {(part.kind, part.name, part.checksum) for part in wanted}
        for entry in self.ledger.newest_first(
            lambda e: e.owner == table.name and e.kind not in _RELATIONS
        ):
            if (entry.kind, entry.name, entry.checksum) not in kept:
                self._remove(entry)

    def release(self, name: str) -> None:
        """Remove our foreign keys to a table, which the run adds again at its end."""
        for entry in self.ledger.newest_first(lambda e: e.target == name):
            self._remove(entry)

    def empty(self, sql: Statements) -> None:
        """Delete a real table's rows. The table stays, with its grants and others' views on it."""
        name = sql.table.name
        refuse_edits(self.ledger, name, sql.name, sql.table.location, restores=self._restores)
        self.release(name)
        self.drop_indexes(sql)
        self.engine.apply(Truncate(sql.name))
        self._forget_files(name)
        self.ledger.put(replace(self.ledger.tables[name], row_count=0, run=self.ledger.run))

    def drop_indexes(self, sql: Statements) -> None:
        """Remove indexes and foreign keys: adding them to a full table is faster than upkeep."""
        kinds = ("index", REFERENCE) if sql.traits.indexes else ()
        for entry in self.ledger.newest_first(
            lambda e: e.owner == sql.table.name and e.kind in kinds
        ):
            self._remove(entry)

    def drop(self, names: Collection[str]) -> None:
        """Drop these tables of ours. Whatever else depends on one makes the engine refuse."""
        for entry in self.ledger.newest_first(lambda e: e.owner in names and e.kind == "grant"):
            self._remove(entry)  # the model grants again those that it still has
        for name in names:
            self._refuse_foreign_attachments(name)
            self._access.take_from_table(name)
            self.release(name)
        for entry in self.ledger.newest_first(lambda e: e.owner in names and e.kind in _RELATIONS):
            if entry.kind == "table":
                refuse_edits(self.ledger, entry.name, entry.sql_name, None, restores=self._restores)
            self.engine.apply(Drop(entry.sql_name, entry.kind))
            self._forget(entry.name)

    def _remove(self, entry: ObjectEntry, *, is_gone: bool = False) -> None:
        removal = Drop(entry.sql_name, entry.kind) if entry.sql_name else entry.removal
        # A trigger's function outlives the trigger and its table.
        if removal and (not is_gone or entry.kind == "trigger"):
            self.engine.apply(removal)
        self.ledger.remove(entry)
        self._attached.discard((self.engine.key(entry.owner), entry.kind, entry.name))

    def _forget(self, name: str) -> None:
        """Remove the entries of a table that is no longer in the database."""
        for entry in self.ledger.newest_first(lambda e: e.owner == name):
            self._remove(entry, is_gone=True)
        self._forget_files(name)
        self.ledger.remove(self.ledger.tables[name])

    def _forget_files(self, name: str) -> None:
        for file in list(self.ledger.files.get(name, {}).values()):
            self.ledger.remove(file)

    def _refuse_foreign_attachments(self, name: str) -> None:
        for table, kind, attached in sorted(self._attached):
            if kind == "policy" and self._access.keeps(name):
                continue
            if table == self.engine.key(name) and (kind, attached, name) not in self.ledger.objects:
                raise fault(
                    f"{name} must be dropped, and with it would go the {kind} {attached}, "
                    "which lineage did not create",
                    fix="drop that yourself, run again, and then restore it",
                )


_MACROS = ("macro", "table macro")
_ROUTINES = ("function", "aggregate", *_MACROS)


class OwnFunctions:
    def __init__(self, ledger: Ledger, definitions: StoredDefinitions, access: KeptAccess) -> None:
        self._definitions = definitions
        self.ledger, self.engine, self._access = ledger, ledger.engine, access
        self._functions: set[str] | None = None
        self._routines = {e.name for e in ledger.objects.values() if e.kind in _ROUTINES}

    def provide(self, support: Support) -> None:
        """Create a function, type or extension, unless it is there as we want it."""
        key = support.kind, table_name(support.schema, support.name), support.drop
        entry = self.ledger.objects.get(key)
        is_there = self._is_there(*key[:2])
        self._definitions.store_function(key[1])
        if entry and entry.checksum == checksum(support.create) and is_there:
            return
        if support.kind in _ROUTINES and is_there and key[1] not in self._routines:
            raise fault(
                f"the function {key[1]} already exists in {self.engine.label}, "
                "and lineage did not create it",
                fix="rename or drop it yourself, or give the model's function another name",
            )
        self.engine.ensure_schema(support.schema)
        self.engine.apply(support.create)
        self._routines.add(key[1])
        self.ledger.enter(*key, checksum(support.create), removal=support.drop)

    def withdraw(self, wanted: Sequence[Support], in_use: Collection[str], *, unused: bool) -> None:
        """Drop the model's functions and types that have changed, and perhaps the `unused` ones.

        Those `in_use` by a table that stays, and our own helpers, are replaced in place instead.
        """
        named = {table_name(s.schema, s.name): s for s in wanted}
        current = {(table_name(s.schema, s.name), s.drop, checksum(s.create)) for s in wanted}
        for entry in self.ledger.newest_first(lambda e: e.kind in (*_ROUTINES, "type")):
            if (entry.name, entry.owner, entry.checksum) in current:
                continue
            successor = named.get(entry.name)
            if entry.name in in_use or entry.name.startswith((f"{SCHEMA}.", "hll_")):
                is_replaced = successor and entry.kind in _MACROS
                if is_replaced and not self._definitions.is_function_respelt(entry.name):
                    self._outdate_tables()
            elif unused or successor:
                if successor and entry.kind in _ROUTINES:
                    self._access.take_from_function(successor.schema, successor.name)
                if self._is_there(entry.kind, entry.name):
                    self.engine.apply(entry.removal)
                self.ledger.remove(entry)

    def _outdate_tables(self) -> None:
        """A macro that we now write in another way may have given wrong values before."""
        for entry in list(self.ledger.tables.values()):
            if not entry.is_loaded:
                self.ledger.put(replace(entry, input_state=""))

    def _is_there(self, kind: str, name: str) -> bool:
        """As the run found it. Only routines are looked up."""
        if kind not in _ROUTINES:
            return True
        if self._functions is None:
            self._functions = self.engine.functions()
        return self.engine.key(name) in self._functions
