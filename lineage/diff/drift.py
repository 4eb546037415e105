"""Where a database departs from a model.

A catalog tells less than a model, and in the engine's words. So a difference counts only when
neither the bookkeeping nor the engine explains it, and what cannot be compared is listed as that.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product

from lineage.compiler.incoming_rows import stored_kind
from lineage.compiler.indexes_and_triggers import can_be_declared
from lineage.db import Engine
from lineage.diff.change_list import Change, ChangeClass, Finding
from lineage.diff.column_changes import is_widening
from lineage.diff.compare_views import differing_parts, has_same_query, spellings
from lineage.graph.column_graph import Node
from lineage.model import UNKNOWN_COLUMNS, Column, LineageError, Project, Table, TableKind, fault
from lineage.model.loading import FILE, RECORD
from lineage.model.masking import masked_text
from lineage.model.table import ConstraintKind
from lineage.readers.database import locate
from lineage.runtime.bookkeeping.freshness import StoredDefinitions
from lineage.runtime.bookkeeping.ledger import SCHEMA, Ledger
from lineage.runtime.bookkeeping.outside_edits import described_shape
from lineage.sql.dialects import traits_of
from lineage.transpile import get_dialect

_ADDITIVE, _WIDENING, _, _RESTATING, _BREAKING = ChangeClass
_QUOTED_BODY = re.compile(r"(\$\w*\$)(.*?)\1", re.DOTALL)
_DROPS = re.compile(r"\bdrop\s+(?:function|procedure|macro|aggregate|trigger)\b[^;]*")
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
        self._is_ours = f"{SCHEMA}.format" in self._relations
        self._ledger = self._built = None
        with suppress(LineageError):  # this role may have no right to it
            self._ledger = None if model.databases else Ledger(engine)
            self._built = self._ledger and StoredDefinitions(model.as_run, self._ledger)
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
        """Whether the database has a table that its catalog left out, as it does system tables."""
        is_system = table.name.startswith(("pg_", "information_schema.")) and not table.query
        return (
            is_system
            or table.name in self._sources
            or self._engine.key(table.name) in self._relations
        )

    def _finding(self, table: Table, change: Change, column: str | None = None) -> Finding:
        """`before` is the model's, and `after` the database's."""
        if not self._model_is_old:
            change = replace(change, before=change.after, after=change.before)
        own = table.by_name.get(column or "", table)
        change = replace(change, entity=table.name, location=own.location)
        in_old = self._model_is_old == (self._model.tables.get(table.name) is table)
        backfill = None if change.change_class is _RESTATING else ()
        return Finding(change, (Node(table.name, column),), in_old, backfill)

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
        as_run = self._model.as_run.tables.get(table.name, table) if entry else table
        is_outdated = entry and self._built and not self._built.is_unchanged(as_run)
        kind = stored_kind(table)
        if kind is TableKind.MATERIALIZED_VIEW and not self._traits.materialized_views:
            kind = TableKind.TABLE
        found = []
        if relation.kind not in (table.kind, kind):
            change = Change(_BREAKING, subject, "kind changed", before=kind, after=relation.kind)
            found.append(self._finding(table, change))
        elif relation.query and (is_outdated or not is_untouched):
            found += self._of_view(table, twin, relation.query)
        elif table.query and not entry and not (twin.query and twin.inputs == table.inputs):
            self.not_compared[subject] = "the database does not keep the query that filled it"
        if is_outdated or not is_untouched:
            found += self._of_columns(table, twin, dict(relation.columns))
        if relation.kind == kind == TableKind.TABLE and not table.dbt:
            found += self._of_keys(table, twin)
        if is_outdated and not found and (is_untouched or (table.query and not relation.query)):
            change = Change(_RESTATING, subject, "`lineage run` built it from another definition")
            found.append(self._finding(table, change))
        yield from found

    def _of_view(self, table: Table, twin: Table, text: str) -> Iterator[Finding]:
        subject, sides = f"table:{table.name}", ((table, self._model), (twin, self._held))
        try:
            if not (table.query and twin.query) or UNKNOWN_COLUMNS in table.by_name:
                raise fault("its query is not wholly known")
            if has_same_query(*sides, _VIEW_HEAD.sub("", text), self._engine):
                return
            if self._model.databases and table.dialect != twin.dialect:
                raise fault("each engine spells its query in its own way")
        except LineageError as error:
            self.not_compared[subject] = masked_text(error.diagnostics[0].message)
            return
        before, after = differing_parts(table, twin), differing_parts(twin, table)
        change = Change(_RESTATING, subject, "the query differs", before=before, after=after)
        yield self._finding(table, change)

    def _of_columns(self, table: Table, twin: Table, types: dict[str, str]) -> Iterator[Finding]:
        types = {self._spelt(name): text for name, text in types.items()}
        theirs = {self._spelt(column.name): column for column in twin.columns}
        if twin.kind is TableKind.VIEW and UNKNOWN_COLUMNS not in theirs:
            types = dict.fromkeys(theirs, "any")  # we name an unnamed column in our own way
        for column in table.columns:
            subject, name = f"column:{table.name}.{column.name}", self._spelt(column.name)
            text, other = types.pop(name, ""), theirs.get(name)
            if (
                column.hidden
                or name == UNKNOWN_COLUMNS
                or (other and column.type and other.type == column.type)
            ):
                continue
            if not text:
                yield self._finding(table, self._presence(subject, "column", True), column.name)
            elif other and twin.kind is TableKind.TABLE and self._is_retyped(table, column, text):
                old, new = (column.type, other.type)[:: 1 if self._model_is_old else -1]
                change_class = _WIDENING if old and new and is_widening(old, new) else _BREAKING
                detail = " to ".join(str(one or "that of its query") for one in (old, new))
                change = Change(change_class, subject, f"type changed from {detail}")
                yield self._finding(table, change, column.name)
        for name in () if UNKNOWN_COLUMNS in table.by_name else types:
            if name not in (FILE, RECORD):
                change = self._presence(f"column:{table.name}.{name}", "column", False)
                yield self._finding(twin, change, theirs[name].name if name in theirs else name)

    def _is_retyped(self, table: Table, column: Column, text: str) -> bool:
        """False if the engine gives the stored type `text` to the model's column or its query."""
        dialect = get_dialect(self._engine.dialect, self._model)
        for datatype, is_ours in product((column.type, column.stored_type), (True, False)):
            with suppress(LineageError):
                name = dialect.type_sql(datatype) if datatype and is_ours else datatype
                if name and self._type(name) == self._type(text):
                    return False
        if column.declared_type and not (table.dbt and table.query):
            return True
        if table.outputs.count(column.name) and not column.generated:
            with suppress(LineageError, StopIteration):
                types = self._types(next(spellings(table, self._model, self._engine)))
                place = table.outputs.index(column.name)
                # The columns that dbt adds to a snapshot's query have the types that it chooses.
                return place < len(types) and types[place] != self._type(text)
        self.not_compared[f"column:{table.name}.{column.name}"] = "its type is not known"
        return False

    def _type(self, text: object) -> object:
        return self._types(f"SELECT CAST(NULL AS {text})")[0]

    def _of_keys(self, table: Table, twin: Table) -> Iterator[Finding]:
        keyed = {*table.primary_key, *twin.primary_key}  # which implies NOT NULL
        ours, theirs = self._keys(table, self._model, keyed), self._keys(twin, self._held, keyed)
        for text in sorted(ours.keys() ^ theirs.keys()):
            change_class = _BREAKING if text.startswith(("PRIMARY", "NOT")) else _RESTATING
            if text.startswith("NOT") and (text in ours) == self._model_is_old:
                change_class = _WIDENING
            if ours.get(text, True):
                change = self._presence(f"key:{table.name}", text, text in ours)
                yield self._finding(table, replace(change, change_class=change_class))

    def _keys(self, table: Table, project: Project, keyed: set[str]) -> dict[str, bool]:
        """Each key, with whether the database should declare it. A run may check keys itself."""

        def listed(*names: str) -> str:
            return f"({', '.join(map(self._spelt, names))})"

        declares = self._traits.indexes or not self._is_ours
        unique = (one for one in table.constraints if one.kind is ConstraintKind.UNIQUE)
        found = {f"UNIQUE {listed(*one.columns)}": declares for one in unique}
        found |= {f"UNIQUE {listed(*one.columns)}": True for one in table.indexes if one.unique}
        found |= {f"PRIMARY KEY {listed(*key)}": declares for key in [table.primary_key] if key}
        for key in table.foreign_keys:
            target = f"{self._engine.key(key.table)} {listed(*key.referenced)}"
            is_due = declares and can_be_declared(project, key)
            found[f"FOREIGN KEY {listed(*key.columns)} REFERENCES {target}"] = is_due
        required = (c.name for c in table.columns if c.not_null and c.name not in keyed)
        return found | {f"NOT NULL {listed(name)}": True for name in required}

    def _of_routines(self) -> Iterator[Finding]:
        """A run makes only the functions that it needs. A script may drop one that it has used."""
        ours, theirs = self._bodies(self._model), self._bodies(self._held)
        drops = " ".join(_DROPS.findall("\n".join(self._model.texts.values()).lower()))
        for subject in ours | theirs:
            if ours.get(subject) == theirs.get(subject) and "" not in ours[subject]:
                continue
            kind, _, name = subject.partition(":")
            if subject in ours and subject in theirs:
                if self._is_ours or "" in ours[subject] | theirs[subject]:
                    self.not_compared[subject] = "the database has its code in another spelling"
                else:
                    yield Finding(Change(_RESTATING, subject, "body changed"))
            elif subject in theirs or not (self._is_ours or name.rpartition(".")[2] in drops):
                yield Finding(self._presence(subject, kind, subject in ours))

    def _bodies(self, project: Project) -> dict[str, set[str]]:
        """The body of each overload. PostgreSQL keeps a quoted body as it was written."""
        found: dict[str, set[str]] = {}
        named = [("function", one.name, one.definition) for one in project.functions]
        named += ((one.kind, name, one.definition) for name, one in project.routines.items())
        for kind, name, code in named:
            body = _QUOTED_BODY.search(code)
            words = body[2].split() if body else ()
            found.setdefault(f"{kind}:{self._engine.key(name)}", set()).add(" ".join(words))
        return found
