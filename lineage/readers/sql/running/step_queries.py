"""Defining the steps of one table, once the tables that they read are linked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from lineage.model import Column, Diagnostics, LineageError, Table, fault
from lineage.model.datatype import BIGINT, VARCHAR
from lineage.model.loading import FILE, RECORD
from lineage.model.versions import Effect, Forbidden, RowEdit
from lineage.readers.sql.add_writes import from_items
from lineage.readers.sql.combine_inserts import filled_columns, is_default
from lineage.readers.sql.create_table import COUNTER
from lineage.readers.sql.finish_tables import TableBuilder
from lineage.readers.sql.procedural.control_flow import CATALOG
from lineage.readers.sql.running import row_edits
from lineage.readers.sql.running.new_rows import NewRows, default_of, numbered_calls
from lineage.readers.sql.running.row_edits import NEW, POSITION, Earlier, Upsert, stored_as
from lineage.readers.sql.running.row_ids import ROW_ID, RowIds
from lineage.readers.sql.running.timelines import Planned, empties
from lineage.readers.sql.script_table import Conflict, Counter, Write
from lineage.readers.sql.step_tables import has_row
from lineage.readers.sql.variables import VALUE
from lineage.sql import trees
from lineage.sql.annotations import VARIABLES
from lineage.sql.calls import volatility
from lineage.sql.names import call_name, name_of
from lineage.sql.resolve.queries import context_of, resolve_query
from lineage.sql.resolve.relation import Catalog, Field
from lineage.sql.resolve.scope import Bindings, Scope

_LARGEST_CONSTANT = 60
"""In nodes. A variable with a larger value is read from its step."""


def refusal(what: str, write: Write) -> LineageError:
    fix = "write it as plain statements that each say which rows they change"
    if write.effect is Effect.LOAD:
        fix = "save its rows as a file in the data folder, and COPY that with plain options"
    return fault(f"this {write.verb} cannot be run: it depends on {what}", write.location, fix)


def _refuse_sequences(write: Write, *parts: exp.Expr) -> None:
    if any(map(numbered_calls, parts)):
        raise refusal("a nextval that is no output of an INSERT or a CREATE TABLE", write)


@dataclass
class Numbering:
    """The sequences, and how far each has got."""

    named: Mapping[str, Counter | None]
    before: dict[Write, dict[Counter, str]] = field(default_factory=dict)
    """The step that says how many numbers were taken before this write. Empty for none."""
    taken: dict[tuple[Write, Counter], exp.Expr] = field(default_factory=dict)
    rows: dict[Write, str] = field(default_factory=dict)
    """The step that has its new rows."""

    def counter_of(self, call: exp.Expr) -> Counter | None:
        text = call.find(exp.Literal)
        name = text.name.rpartition(".")[2].strip('"') if text else ""
        return call.meta.get(COUNTER, self.named.get(name) or self.named.get(name.lower()))


def value_of_step(name: str, tables: Mapping[str, Table]) -> exp.Expr:
    """What reads the step of a variable or a count. A small constant is written out instead."""
    query = tables[name].query if name in tables else None
    is_bare = query and not any(query.args.get(key) for key in ("from_", "where", "this"))
    if query and is_bare and trees.size(query) <= _LARGEST_CONSTANT:
        value = query.selects[0].unalias()
        if not any(isinstance(n, exp.Query) or volatility(n) for n in value.walk()):
            return exp.Paren(this=value.copy())
    return trees.select(trees.columns([VALUE]), trees.table(name)).subquery(copy=False)


def _is_of_catalog(node: exp.Expr) -> bool:
    is_listed = isinstance(node, exp.Table) and CATALOG.fullmatch(name_of(node).lower())
    return bool(is_listed) or call_name(node) == "to_regclass"


class StepQueries:
    def __init__(
        self, builder: TableBuilder, numbering: Numbering, guards: Mapping[str, str]
    ) -> None:
        """`guards` has the step of each guard, by the name that a `Place` gives it."""
        self._builder, self._numbering, self._guards = builder, numbering, guards
        self.has_origin = False
        """Whether its versions have FILE and RECORD."""
        self.row_ids: RowIds | None = None
        self._edits: dict[Write, tuple[str, list[RowEdit], list[Forbidden]]] = {}
        self._inserts: dict[Write, tuple[Sequence[str], bool]] = {}
        """The columns that each fills, and whether its rows have an order."""

    @property
    def _tables(self) -> Mapping[str, Table]:
        return self._builder.tables

    def columns(self, edits: int) -> list[Column]:
        own, at = self._builder.columns_after(edits), self._builder.scripted.location
        origin = Column(FILE, at, VARCHAR, hidden=True), Column(RECORD, at, BIGINT, hidden=True)
        names = {column.name for column in own}
        hidden = [c for c in origin if self.has_origin and c.name not in names]
        return [*own, *hidden, *([self.row_ids.column] if self.row_ids else ())]

    def resolved(self, write: Write) -> tuple[exp.Query, list[Field]]:
        """Takes over its query, with each variable's value in the place of its name."""
        builder, definitions = self._builder, self._builder.script.definitions
        if write.refusal:
            raise refusal(write.refusal, write)
        if builder.scripted.label and any(map(_is_of_catalog, write.query.walk())):
            raise refusal("the catalog, in which a run's tables come and go at other times", write)
        builder.read_sources_as_before(write, is_change=True)
        builder.include_heirs([write], ())
        query, bindings = write.query, Bindings()
        owner = Table(None, builder.name, write.location, dialect=builder.script.dialect)
        owner = replace(owner, search_path=builder.scripted.search_path)
        catalog = Catalog(self._tables, definitions.functions, definitions.types)
        scope = Scope(context_of(owner, catalog, Diagnostics(), bindings))
        fields = resolve_query(query, scope).fields if query.args else []
        outer = query.args["from_"].this if query.args.get("from_") else None
        if not (outer and outer.alias == VARIABLES and query.args.get("joins")):
            return query, fields
        values = {one.alias: one.unalias() for one in outer.this.selects}
        inner = query.args["joins"][0].this.this.this
        for node, slot, _ in bindings.columns.values():
            if slot.origins and slot.origins[0][0].node is outer:
                value = exp.Paren(this=values[slot.field.name].copy())
                for read in list(value.find_all(exp.Subquery)):
                    if read.this.named_selects == [VALUE] and (step := read.find(exp.Table)):
                        read.replace(value_of_step(step.name, self._tables))
                is_output = node.arg_key == "expressions" and isinstance(node.parent, exp.Select)
                node.replace(exp.Alias(this=value, alias=node.this) if is_output else value)
        return inner.pop(), fields

    def guarded(self, query: exp.Select, write: Write) -> exp.Select:
        if write.place.guard:
            query.where(has_row(self._guards[write.place.guard]), copy=False)
        return query

    def defined(self, write: Write) -> exp.Query:
        """The query of a CREATE, which gives the columns."""
        query = self.resolved(write)[0]
        _refuse_sequences(write, query)
        if not write.place.guard:
            return query
        return self.guarded(trees.select_from(trees.aliased(query, "defined")), write)

    def numbered(self, write: Write) -> tuple[exp.Query, list[Column]]:
        """The query and the columns of a CREATE whose rows need numbers."""
        query, fields = self.resolved(write)
        names = [*write.columns, *(one.name for one in fields[len(write.columns) :])]
        columns = [Column(name, write.location) for name in names]
        columns += [self.row_ids.column] if self.row_ids else []
        rows = NewRows(query, names, [one.type for one in fields], self._tables)
        return self._completed(write, rows, columns), columns

    def _filled(self, write: Write, columns: Sequence[Column], outputs: list[str]) -> Sequence[str]:
        shown = [column for column in columns if not column.hidden]
        return filled_columns(
            self._builder.name, write, shown, outputs, self._builder.script.traits
        )

    # Inserts

    def new_rows(self, write: Write, columns: Sequence[Column]) -> exp.Select:
        if write.effect is Effect.LOAD and not write.refusal:
            raw = self._tables[write.references[0].name.without_database]
            query: exp.Query = trees.select(trees.columns(raw.by_name), trees.stored(raw))
            names: Sequence[str] = list(raw.by_name)
            types = [column.type for column in raw.columns]
        else:
            query, fields = self.resolved(write)
            names = self._filled(write, columns, [one.name for one in fields])
            types = [one.type for one in fields]
        rows = NewRows(query, names, types, self._tables)
        complete = self._completed(write, rows, columns)
        self._inserts[write] = names, rows.is_ordered
        return complete

    def _completed(self, write: Write, rows: NewRows, columns: Sequence[Column]) -> exp.Select:
        calls, keeps_first = dict[Counter, int](), self._keeps_first(write)

        def next_value(call: exp.Expr, position: exp.Expr | None) -> exp.Expr:
            counter = self._numbering.counter_of(call)
            if not counter or counter not in self._numbering.before.get(write, ()):
                raise refusal(f"{call.sql()}, whose next number is not known", write)
            if position and counter in calls:
                raise refusal(f"several numbers of {counter.name} for each row", write)
            calls[counter] = calls.get(counter, 0) + 1
            number = self.taken_before(write, counter) + (position or calls[counter])
            return exp.paren((number - 1) * counter.increment + counter.start)

        complete = rows.complete(columns, next_value, keeps_first or bool(self.row_ids))
        if self.row_ids:
            row = trees.columns([*(column.name for column in columns), *[POSITION] * keeps_first])
            row[ROW_ID] = self.row_ids.of_new(write, trees.column(POSITION))
            complete = trees.select(row, trees.aliased(complete, "placed"))
        _refuse_sequences(write, complete)
        for counter, count in calls.items():
            own = trees.select({"rows": trees.count_rows()}, self._numbering.rows[write]).subquery()
            taken = own if rows.listed is None else trees.literal(count)
            taken = trees.when(own > 0, taken, trees.literal(0)) if write.place.guard else taken
            self._numbering.taken[write, counter] = taken
        return self.guarded(complete, write)

    def taken_before(self, write: Write, counter: Counter) -> exp.Expr:
        step = self._numbering.before[write][counter]
        return value_of_step(step, self._tables) if step else trees.literal(0)

    def _keeps_first(self, write: Write) -> bool:
        """Whether the first of new rows with one key wins. In PostgreSQL, only with DO NOTHING."""
        conflict, is_native = write.conflict, self._builder.script.traits.native
        return bool(conflict and not (is_native and conflict.update.columns))

    # Edits

    def edits(
        self, write: Write, version: Planned, earlier: Table | None
    ) -> tuple[str, list[RowEdit], list[Forbidden]]:
        """The write's alias for its table, its edits, and the rows that would make it fail."""
        if write not in self._edits:
            self._edits[write] = self._edits_of(write, self.columns(version.edits), earlier)
        return self._edits[write]

    def _edits_of(
        self, write: Write, columns: list[Column], earlier: Table | None
    ) -> tuple[str, list[RowEdit], list[Forbidden]]:
        if write.refusal or (write.effect is Effect.DELETE and not write.query.args):
            raise refusal(write.refusal or "emptying one partition", write)
        if write.conflict and earlier:
            return self._upsert(write, write.conflict, columns, earlier)
        if write.effect in (Effect.UPDATE, Effect.DELETE):
            alias, edit = self.changes(write, columns, earlier)
            return alias, [edit], []
        edits = []
        if write.effect is Effect.REPLACE and earlier:
            edits.append(RowEdit(Effect.DELETE, self.guarded(exp.select("1"), write)))
        if write.new_rows:
            row = trees.columns(column.name for column in columns)
            edits.append(RowEdit(Effect.INSERT, trees.select(row, write.new_rows.name.relation)))
        elif not empties(write):
            edits.append(RowEdit(Effect.INSERT, self.new_rows(write, columns)))
        return "", edits, []

    def changes(
        self, write: Write, columns: Sequence[Column], earlier: Table | None
    ) -> tuple[str, RowEdit]:
        """Takes the table out of the query of the rows that an UPDATE or a DELETE touches."""
        query, fields = self.resolved(write)
        target = (from_items(query) or [query])[-1]
        is_own = isinstance(target, exp.Table) and earlier and name_of(target) == earlier.name
        if not (is_own and isinstance(query, exp.Select) and target.parent):
            raise refusal("a view, a partition or a record, through which it writes", write)
        if on := target.parent.pop().args.get("on"):
            query.where(on, copy=False)
        values, by_name = {}, {column.name: column for column in columns}
        if write.effect is Effect.UPDATE:
            names = self._filled(write, columns, [one.name for one in fields])
            starred = [trees.column(one.name, query.selects[0].text("table")) for one in fields]
            outputs = starred if query.is_star else [one.unalias() for one in query.selects]
            for name, value, given in zip(names, outputs, fields, strict=True):
                value, datatype = (
                    (default_of(by_name[name]), None) if is_default(value) else (value, given.type)
                )
                values[name] = stored_as(value, by_name[name], datatype)
            if any(c.name == ROW_ID for v in values.values() for c in v.find_all(exp.Column)):
                raise refusal("where the engine stores a row; use row_number()", write)
            values = dict(row_edits.with_generated(values, columns, target.alias_or_name))
            values |= self.row_ids.of_updated(write, target.alias_or_name) if self.row_ids else {}
        _refuse_sequences(write, query, *values.values())
        query.set("expressions", [trees.literal(1)])
        return target.alias_or_name, RowEdit(write.effect, self.guarded(query, write), values)

    def _upsert(
        self, write: Write, conflict: Conflict, columns: list[Column], earlier: Table
    ) -> tuple[str, list[RowEdit], list[Forbidden]]:
        assert write.new_rows
        new, (given, is_ordered) = self._tables[write.new_rows.name.relation], self._inserts[write]
        keys, update = self._conflicting_keys(write, conflict, columns), conflict.update
        if conflict.replaces:
            update.columns = tuple(n for n in given if all(n not in key.columns for key in keys))
            update.query.set("expressions", [trees.column(n, NEW) for n in update.columns] or ["1"])
        upsert, names = Upsert(new, earlier, keys), [column.name for column in columns]
        among = exp.true() if update.columns else upsert.is_fresh
        keeps_first, alias, edits, forbidden = POSITION in new.by_name, "", [], list[Forbidden]()
        if update.columns:
            update.effect, update.verb = Effect.UPDATE, write.verb
            alias, edit = self.changes(update, columns, earlier)
            assert isinstance(edit.rows, exp.Select)
            edit.rows.where(trees.any_of(key.shared(alias) for key in keys), copy=False)
            if keeps_first:
                edit.rows.args["from_"].set(
                    "this", trees.aliased(upsert.first_rows(names, among), NEW)
                )
            else:
                held = trees.aliased(trees.stored(earlier), alias)
                forbidden += upsert.repeated(
                    trees.exists(held, edit.rows.args["where"].this.copy())
                )
            edits.append(edit)
        if keeps_first:
            forbidden += upsert.chained(among)
            forbidden += () if is_ordered else upsert.unordered(given, among)
            added = upsert.first_rows(names, upsert.is_fresh)
        else:
            added = upsert.rows(trees.columns(names, NEW), upsert.is_fresh)
        return alias, [*edits, RowEdit(Effect.INSERT, added)], forbidden

    def _conflicting_keys(
        self, write: Write, conflict: Conflict, columns: Sequence[Column]
    ) -> list[row_edits.Key]:
        """The keys that the table had then, or else its final ones, which another file may add."""
        for then in filter(None, (write.table_then, self._builder.scripted)):
            table = self._builder.declared(then, columns)
            if keys := [
                key
                for key in row_edits.keys_of(table, then.primary_key_name)
                if conflict.constraint in ("", key.name) and conflict.columns <= {*key.columns}
                if len(conflict.columns) in (0, len(key.columns))
            ]:
                return keys
            if not (conflict.columns or conflict.constraint or conflict.update.columns):
                return []
        fix = "declare a primary key or a unique index on just those columns"
        raise fault("no key of the table matches this ON CONFLICT", write.location, fix)

    def altered(self, version: Planned, earlier: Table) -> exp.Select:
        """The rows, after one of the columns is added, dropped, renamed or converted."""
        edit, columns, alias, values = version.alters, self.columns(version.edits), "held", {}
        assert edit
        for write in version.writes:
            alias, converted = self.changes(write, columns, earlier)
            values = dict(converted.values)
        held = {name.lower(): column for name, column in earlier.by_name.items()}
        new_name = (edit.changes or {}).get("name")
        for column in (column for column in columns if column.name not in values):
            if old := held.get((edit.column if column.name == new_name else column.name).lower()):
                values[column.name] = stored_as(trees.column(old.name, alias), column, old.type)
            elif column.generated:
                values[column.name] = row_edits.with_generated({}, columns, alias)[column.name]
            elif counter := (default := default_of(column)).meta_get(COUNTER):
                keys = (ROW_ID,) if self.row_ids else (FILE, RECORD) * self.has_origin
                order = [exp.Ordered(this=trees.column(key, alias)) for key in keys]
                number = (trees.over(exp.RowNumber(), [], order) - 1) * counter.increment
                values[column.name] = stored_as(number + counter.start, column)
            elif numbered_calls(default):
                fix = "add it as a serial column, or fill it with row_number()"
                raise fault("numbering a table's rows by a sequence is not run", edit.location, fix)
            else:
                values[column.name] = stored_as(default, column)
        row = {column.name: values[column.name] for column in columns}
        return trees.select(row, trees.aliased(trees.stored(earlier), alias))

    def applied(
        self, version: Planned, writes: Sequence[Write], earlier: Table | None
    ) -> tuple[Earlier | None, list[RowEdit], list[Forbidden]]:
        """The same as `edits`, for all the writes of one statement."""
        found = [self.edits(write, version, earlier) for write in writes]
        alias, *others = dict.fromkeys(filter(None, (own for own, _, _ in found))) or ["held"]
        if others:
            raise refusal("writes that give their table different aliases", writes[0])
        edits = [edit for _, own, _ in found for edit in own]
        before = Earlier(earlier, alias) if earlier else None
        return before, edits, [one for *_, own in found for one in own]
