"""One table of a domain, from its keys to the model's table."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from lineage.model import (
    Column,
    Diagnostics,
    ForeignKey,
    Layer,
    Location,
    Table,
    TableKind,
    did_you_mean,
    fault,
)
from lineage.readers.domain import federation, loaded, selection
from lineage.readers.domain.columns import Entry, read_columns
from lineage.readers.domain.fields import Fields, read_fields
from lineage.readers.domain.indexes import Indexing, all_indexes, read_indexing
from lineage.readers.domain.sources import renamed_sources
from lineage.readers.domain.validation import Policy, validated


@dataclass(slots=True)
class Shared:
    """What the tables of all domains know of each other."""

    diagnostics: Diagnostics
    broken: set[str]
    renames: dict[str, Mapping[str, str]] = field(default_factory=dict)
    """For each table, the name that it gives to each of its source columns."""


@dataclass
class Draft:
    """A table that has been read, and waits for the columns of others."""

    table: Table
    fields: Fields
    entries: list[Entry]
    indexing: Indexing
    policy: Policy | None
    parent: str | None
    shared: Shared

    def needs(self, names: Collection[str]) -> Iterable[str]:
        return [self.parent] if self.parent else []

    def lower(self, tables: Mapping[str, Table]) -> Table:
        parent = tables[self.parent] if self.parent else None
        if parent and not parent.primary_key:
            fix = f'add a "primary_key" to {parent.name}'
            raise fault(f"the parent of {self.table.name} has no key", self.table.location, fix)
        table = self._define(tables, parent)
        if parent:
            key = ForeignKey(parent.primary_key, parent.name, parent.primary_key, is_parent=True)
            table = replace(table, foreign_keys=(key,))
        return validated(table, self.policy)

    def _define(self, tables: Mapping[str, Table], parent: Table | None) -> Table:
        raise NotImplementedError

    def _missing_keys(self, parent: Table | None) -> list[str]:
        return [n for n in parent.primary_key if n not in self.table.by_name] if parent else []

    def finish(self, table: Table) -> Table:
        """What can be settled only when the table's own columns are known."""
        for entry in self.entries if table.query else ():
            column = entry.column
            must_be_selected = entry.describes_only or table.kind is not TableKind.TABLE
            if must_be_selected and not column.generated and column.name not in table.outputs:
                raise fault(
                    f'{table.name} describes "{column.name}", which its query does not select',
                    column.location,
                    did_you_mean(column.name, table.outputs, 'give it a "source"'),
                )
        return replace(table, indexes=all_indexes(table, self.indexing))


@dataclass
class Loaded(Draft):
    def _define(self, tables: Mapping[str, Table], parent: Table | None) -> Table:
        table = self.table
        if not parent or not table.loading:
            return table
        keys = (loaded.key_column(parent, name) for name in self._missing_keys(parent))
        if self.fields.flag("hard_linked"):
            table = replace(table, loading=loaded.linked_to(parent, table.loading, self.fields))
        return replace(table, columns=(*table.columns, *keys))


@dataclass
class Federated(Draft):
    create: Fields
    picks: list[federation.Pick]
    matches: list[str] = field(default_factory=list)

    def needs(self, names: Collection[str]) -> Iterable[str]:
        own = {self.table.name, self.policy and self.policy.journal_name}
        others = {*names, *self.shared.broken} - own
        self.matches = federation.matching_tables(
            self.create, self.table.schema, others, self.shared.diagnostics
        )
        return [*super().needs(names), *self.matches]

    def _define(self, tables: Mapping[str, Table], parent: Table | None) -> Table:
        table = self.table
        keys = [Column(name, table.location) for name in self._missing_keys(parent)]
        picks = self.picks + [federation.Pick(key, key.location, (key.name,)) for key in keys]
        branches = [tables[name] for name in self.matches]
        if table.kind is TableKind.TABLE:
            picks = [pick for pick in picks if not federation.holds_default(pick, branches)]
        query = federation.federate(table.name, picks, branches, self.create["from"].location)
        return replace(table, columns=(*table.columns, *keys), query=query)


@dataclass
class Selected(Draft):
    parts: selection.Selection

    def needs(self, names: Collection[str]) -> Iterable[str]:
        found = (
            next(
                (name for name in selection.names_of(item, self.table.schema) if name in names), ""
            )
            for item in self.parts.items()
        )
        return [*super().needs(names), *filter(None, found)]

    def _define(self, tables: Mapping[str, Table], parent: Table | None) -> Table:
        table, parts = self.table, self.parts
        around = selection.Surroundings(table.schema, tables, self.shared.renames)
        columns = list(table.columns)
        if parent and not parts.has_select:
            for name in self._missing_keys(parent):
                columns.append(Column(name, table.location))
                entry = Entry(columns[-1], Fields("column", self.fields.whole, {}), None)
                parts.sources.append((entry, self._inherited(parent, name, around)))
        implied = selection.build(parts, table.kind is TableKind.TABLE, around)
        key = table.primary_key or implied
        return replace(table, columns=tuple(columns), query=parts.query, primary_key=key)

    def _inherited(
        self, parent: Table, name: str, around: selection.Surroundings
    ) -> exp.Expr | None:
        """The parent's source for a key column, where this table's FROM has what that reads."""
        outputs = parent.query.selects if isinstance(parent.query, exp.Select) else []
        source = next((output.unalias() for output in outputs if output.alias == name), None)
        if not source or any(around.lacks(self.parts, c.name) for c in source.find_all(exp.Column)):
            return None
        return source.copy()


def read_table(
    head: Table,
    fields: Fields,
    policy: Policy | None,
    parent: str | None,
    shared: Shared,
    diagnostics: Diagnostics,
) -> Draft:
    """`head` holds the table's name and place. Reports faults, and may raise the last one."""
    entries = read_columns(fields, diagnostics)
    shared.renames[head.name] = renamed_sources(entries)
    indexing = read_indexing(fields, head.relation, entries, diagnostics)
    table = replace(
        _described(head, fields),
        columns=tuple(entry.column for entry in entries),
        primary_key=fields.names("primary_key"),
        indexes=indexing.asked,
    )
    common = fields, entries, indexing, policy, parent, shared
    create = read_fields("create", fields["create"], diagnostics) if "create" in fields else None
    _check_use(fields, create, entries, parent, head.location, diagnostics)
    if not create:
        loading = loaded.read_loading(fields, head.relation)
        columns = loaded.loaded_columns(entries, loading, diagnostics)
        return Loaded(replace(table, columns=columns, loading=loading), *common)
    kind = TableKind(create.choice("type", "table"))
    table = replace(
        table,
        kind=kind,
        fixed_columns=kind is TableKind.TABLE and "select" not in create,
        indexes=() if kind is TableKind.VIEW else table.indexes,
    )
    if not federation.is_federation(create):
        return Selected(table, *common, selection.read_selection(create, entries, diagnostics))
    picks = []
    for entry in entries:
        with diagnostics.collecting():
            if not entry.column.generated:
                picks.append(federation.read_pick(entry))
    return Federated(table, *common, create, picks)


def _described(table: Table, fields: Fields) -> Table:
    description, facts = fields.prose()
    return replace(
        table,
        layer=Layer(fields.choice("layer")) if "layer" in fields else None,
        description=description,
        reference=fields.text("reference"),
        facts=facts,
        tags=fields.tags(),
        owner=fields.text("owner"),
    )


def _check_use(
    fields: Fields,
    create: Fields | None,
    entries: list[Entry],
    parent: str | None,
    at: Location,
    diagnostics: Diagnostics,
) -> None:
    """Report keys that are missing from this kind of table, or that do nothing in it."""
    if not fields.each("columns") and not (create and "select" in create):
        diagnostics.error("this table has no columns", at, 'list them in "columns"')
    if fields.flag("hard_linked") and (create or not parent):
        message = "only a child that is loaded from files can be hard_linked"
        diagnostics.error(message, fields["hard_linked"].location, "remove it")
    if create and federation.is_federation(create):
        for key in ("select", "group by", "nullable group by"):
            if key in create:
                fix = "move it to a second table that reads this one"
                diagnostics.error(f'a federation has no "{key}"', create[key].location, fix)
        for entry in entries:
            if "cast" in entry.fields and "type" not in entry.fields:
                message = '"cast" does nothing without "type"'
                diagnostics.warn(message, entry.column.location, 'add the "type" that it gives')
        return
    for entry in entries:
        if "cast" in entry.fields:
            fix = 'make "from" a list' if create else "cast it in a table that reads this one"
            diagnostics.warn('"cast" does nothing outside a federation', entry.column.location, fix)
