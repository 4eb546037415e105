"""Where a database departs from a model.

A catalog tells less than a model, and in the engine's words. So a difference counts only when
neither the bookkeeping nor the engine explains it, and what cannot be compared is listed as that.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from lineage.compiler.incoming_rows import stored_kind
from lineage.compiler.indexes_and_triggers import can_be_declared
from lineage.db import Engine
from lineage.diff.change_list import Change, ChangeClass, Finding
from lineage.diff.column_changes import is_widening
from lineage.diff.compare_views import differing_parts, has_same_query, spellings
from lineage.graph.column_graph import Node
from lineage.model import UNKNOWN_COLUMNS, Column, LineageError, Project, Table, TableKind
from lineage.model.loading import FILE, RECORD
from lineage.model.masking import masked_text
from lineage.model.table import ConstraintKind
from lineage.readers.database import locate
from lineage.runtime.bookkeeping.freshness import StoredDefinitions
from lineage.runtime.bookkeeping.ledger import Ledger
from lineage.runtime.bookkeeping.outside_edits import described_shape
from lineage.sql.dialects import traits_of
from lineage.transpile import get_dialect

_ADDITIVE, _WIDENING, _, _RESTATING, _BREAKING = ChangeClass
_QUOTED_BODY = re.compile(r"(\$\w*\$)(.*?)\1", re.DOTALL)
_VIEW_HEAD = re.compile(r'\ACREATE (?:"[^"]*"|[^"])*? AS ')


class Drift:
    def __init__(self, model: Project, held: Project, engine: Engine, model_is_old: bool) -> None:
        """`held` is what the engine's catalog gave."""
        self._model, self._held, self._engine = model, held, engine
        self._model_is_old = model_is_old
        self._relations, self._traits = engine.relations(), traits_of(engine.dialect)
        self._spelt = str if self._traits.case_sensitive else str.lower
        self._types = cache(lambda query: engine.types_of(f"SELECT * FROM ({query}) AS q LIMIT 0"))
        sources = [name for name, one in model.tables.items() if one.kind is TableKind.EXTERNAL]
        self._sources = locate(engine, model, sources)
        self._ledger = self._built = None
        with suppress(LineageError):  # this role may have no right to it
            self._ledger = Ledger(engine)
            self._built = StoredDefinitions(model, self._ledger)
        self.not_compared: dict[str, str] = {}

    def findings(self) -> Iterator[Finding]:
        key = self._engine.key
        held = {key(n): t for n, t in self._held.tables.items() if t.kind != TableKind.EXTERNAL}
        for table in self._model.tables.values():
            if twin := held.pop(key(table.name), None):
                yield from self._of_table(table, twin) if table.kind != TableKind.EXTERNAL else ()
            elif not (table.kind is TableKind.EPHEMERAL or table.is_step or self._has(table)):
                yield self._lone(table, table.kind.replace("external", "source"), in_model=True)
        yield from (self._lone(table, table.kind, in_model=False) for table in held.values())
        yield from self._of_routines()

    def _has(self, table: Table) -> bool:
        """Though its catalog left it out, as an extension's. A source may be a file, or elsewhere."""
        if table.kind is TableKind.EXTERNAL and (
            table.relation.startswith("pg_") or table.schema == "information_schema"
        ):
            return True
        return self._engine.key(table.name) in self._relations or table.name in self._sources

    def _finding(self, table: Table, change: Change, column: str | None = None) -> Finding:
        """`before` is the model's, and `after` the database's."""
        if not self._model_is_old:
            change = replace(change, before=change.after, after=change.before)
        own = table.by_name.get(column or "", table)
        change = replace(change, entity=table.name, location=own.location)
        in_old = self._model_is_old == (self._model.tables.get(table.name) is table)
        return Finding(change, (Node(table.name, column),), in_old)

    def _presence(self, subject: str, what: str, in_model: bool) -> Change:
        detail = f"{what} {'missing from the database' if in_model else 'only in the database'}"
        return Change(_BREAKING if in_model == self._model_is_old else _ADDITIVE, subject, detail)

    def _lone(self, table: Table, what: str, in_model: bool) -> Finding:
        return self._finding(table, self._presence(f"table:{table.name}", what, in_model))

    def _of_table(self, table: Table, twin: Table) -> Iterator[Finding]:
        subject, relation = f"table:{table.name}", self._relations[self._engine.key(table.name)]
        if any(gap.is_error for gap in self._model.gaps_into(table.name)):
            self.not_compared[subject] = "the model has an error in it"
            return
        entry = self._ledger and self._ledger.tables.get(table.name)
        is_untouched = entry and entry.shape == described_shape(self._engine, relation)
        is_as_run = bool(entry and self._built and self._built.is_unchanged(table))
        kind = stored_kind(table)
        if kind is TableKind.MATERIALIZED_VIEW and not self._traits.materialized_views:
            kind = TableKind.TABLE
        if relation.kind not in (table.kind, kind):
            change = Change(_BREAKING, subject, "kind changed", before=kind, after=relation.kind)
            yield self._finding(table, change)
        elif is_untouched and is_as_run:
            pass
        elif relation.query:
            yield from self._of_view(table, twin, relation.query)
        elif entry and table.query and not is_as_run:
            detail = "`lineage run` built it from another definition"
            yield replace(self._finding(table, Change(_RESTATING, subject, detail)), backfill=None)
        elif table.query and not (entry or twin.query):
            self.not_compared[subject] = "the database does not keep the query that filled it"
        if not (is_untouched and is_as_run):
            yield from self._of_columns(table, twin, dict(relation.columns))
        if relation.kind == kind == TableKind.TABLE and not table.dbt:
            yield from self._of_keys(table, twin, is_ours=bool(entry))

    def _of_view(self, table: Table, twin: Table, text: str) -> Iterator[Finding]:
        subject, sides = f"table:{table.name}", ((table, self._model), (twin, self._held))
        if not (table.query and twin.query) or UNKNOWN_COLUMNS in table.by_name:
            self.not_compared[subject] = "its query is not wholly known"
            return
        if self._model.databases and table.dialect != twin.dialect:
            self.not_compared[subject] = "two engines spell its query in their own ways"
            return
        try:
            if has_same_query(*sides, _VIEW_HEAD.sub("", text), self._engine):
                return
        except LineageError as error:
            self.not_compared[subject] = masked_text(error.diagnostics[0].message)
            return
        before, after = differing_parts(table, twin), differing_parts(twin, table)
        change = Change(_RESTATING, subject, "the query differs", before=before, after=after)
        yield replace(self._finding(table, change), backfill=None)

    def _of_columns(self, table: Table, twin: Table, types: dict[str, str]) -> Iterator[Finding]:
        types = {self._spelt(name): text for name, text in types.items()}
        theirs = {self._spelt(column.name): column for column in twin.columns}
        for column in table.columns:
            subject, name = f"column:{table.name}.{column.name}", self._spelt(column.name)
            text, other = types.pop(name, ""), theirs.get(name)
            if column.hidden or name == UNKNOWN_COLUMNS:
                continue
            if not text:
                yield self._finding(table, self._presence(subject, "column", True), column.name)
            elif (
                other
                and twin.kind is TableKind.TABLE
                and self._is_retyped(table, column, other, text)
            ):
                old, new = (column.type, other.type)[:: 1 if self._model_is_old else -1]
                change_class = _WIDENING if old and new and is_widening(old, new) else _BREAKING
                detail = f"type changed from {old or 'that of its query'} to {new or 'that of its query'}"
                yield self._finding(table, Change(change_class, subject, detail), column.name)
        for name in () if UNKNOWN_COLUMNS in table.by_name else types:
            if name not in (FILE, RECORD):
                change = self._presence(f"column:{table.name}.{name}", "column", False)
                yield self._finding(twin, change, theirs[name].name if name in theirs else name)

    def _is_retyped(self, table: Table, column: Column, other: Column, text: str) -> bool:
        """Unless the engine makes `text` of the model's type, of ours for it, or of the query."""
        if column.type == other.type and column.type:
            return False
        held, is_known = self._types(f"SELECT CAST(NULL AS {text})"), False
        with suppress(LineageError):
            for datatype in filter(None, (column.type, column.stored_type)):
                ours = get_dialect(self._engine.dialect, self._model).type_sql(datatype)
                for name in (ours, datatype):
                    if held == self._types(f"SELECT CAST(NULL AS {name})"):
                        return False
        if column.declared_type and not (table.dbt and table.query):
            return True
        with suppress(LineageError):
            for query in (
                spellings(table, self._model, self._engine) if column.name in table.outputs else ()
            ):
                if held == [self._types(query)[table.outputs.index(column.name)]]:
                    return False
                is_known = True
                break
        if not is_known:
            self.not_compared[f"column:{table.name}.{column.name}"] = "its type is not known"
        return is_known

    def _of_keys(self, table: Table, twin: Table, is_ours: bool) -> Iterator[Finding]:
        ours, theirs = self._keys(table, self._model), self._keys(twin, self._held)
        for text in sorted(ours.keys() ^ theirs.keys()):
            in_model = text in ours
            if (ours | theirs)[text] and not (
                in_model and is_ours and "REFERENCES" in text and not self._traits.foreign_keys
            ):
                what = self._presence(f"key:{table.name}", text, in_model)
                change_class = _BREAKING if text.startswith("PRIMARY") else _RESTATING
                if text.startswith("NOT NULL"):
                    change_class = _WIDENING if in_model == self._model_is_old else _BREAKING
                yield self._finding(table, replace(what, change_class=change_class))

    def _keys(self, table: Table, project: Project) -> dict[str, bool]:
        """Each, with whether a database can declare it."""

        def listed(names: tuple[str, ...]) -> str:
            return f"({', '.join(map(self._spelt, names))})"

        unique = [index.columns for index in table.indexes if index.unique]
        unique += (c.columns for c in table.constraints if c.kind is ConstraintKind.UNIQUE)
        found = {f"UNIQUE {listed(columns)}": True for columns in unique}
        found[f"PRIMARY KEY {listed(table.primary_key)}"] = bool(table.primary_key)
        for key in table.foreign_keys:
            target = f"{self._engine.key(key.table)} {listed(key.referenced)}"
            found[f"{listed(key.columns)} REFERENCES {target}"] = can_be_declared(project, key)
        for column in (c for c in table.columns if c.not_null and c.name not in table.primary_key):
            found[f"NOT NULL {listed((column.name,))}"] = True
        return found

    def _of_routines(self) -> Iterator[Finding]:
        """A run creates only the functions that it needs, and a table's fingerprint has those."""
        ours, theirs = self._bodies(self._model), self._bodies(self._held)
        for subject in () if self._ledger and self._ledger.exists else {**ours, **theirs}:
            if subject not in ours or subject not in theirs:
                yield Finding(self._presence(subject, subject.partition(":")[0], subject in ours))
            elif "" in ours[subject] | theirs[subject]:
                self.not_compared[subject] = "the database respells its code"
            elif ours[subject] != theirs[subject]:
                yield Finding(Change(_RESTATING, subject, "body changed"))

    def _bodies(self, project: Project) -> dict[str, set[str]]:
        """Of each overload. PostgreSQL keeps a quoted body as it was written."""
        found: dict[str, set[str]] = {}
        named = [("function", one.name, one.definition) for one in project.functions]
        named += ((one.kind, name, one.definition) for name, one in project.routines.items())
        for kind, name, code in named:
            body = _QUOTED_BODY.search(code)
            words = body[2].split() if body else ()
            found.setdefault(f"{kind}:{self._engine.key(name)}", set()).add(" ".join(words))
        return found
