"""Reading one table: its keys at once, and its query when its inputs' columns are known.

A fault in a column is reported and leaves the column empty, so that linking still checks the
other columns and the tables that read this one.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count

from lineage.model import (
    Column,
    Diagnostic,
    Diagnostics,
    ForeignKey,
    Gap,
    Index,
    Layer,
    Table,
    TableKind,
    did_you_mean,
    fault,
)
from lineage.readers.domain import federation, loaded_tables, selected_tables
from lineage.readers.domain.column_definitions import (
    ColumnDefinition,
    ExpansionLimits,
    read_columns,
)
from lineage.readers.domain.domain_keys import Fields, read_fields
from lineage.readers.domain.invalid_records import Policy, validated
from lineage.readers.yaml import Value
from lineage.readers.yaml.key_schema import name_in
from lineage.sql.names import name_of, table_references

_USUAL_KEY = re.compile(
    r"date|date_local|fips.*|monitor|name|state|st_abbrev|year|zip|.*code|.*\.(date|name|type)"
)
_NOT_INDEXED = {"text", "hll", "hll_hashval", "json", "record"}


@dataclass(frozen=True, slots=True)
class Indexing:
    policy: str
    asked: tuple[Index, ...]
    decided: frozenset[str]
    """The columns that say themselves whether they have an index."""


def read_indexing(
    fields: Fields, relation: str, entries: list[ColumnDefinition], diagnostics: Diagnostics
) -> Indexing:
    asked: dict[str, Index] = {}

    def ask(index: Index | None, value: Value) -> None:
        if index and asked.setdefault(index.name, index) != index:
            raise fault(f'two indexes are named "{index.name}"', value.location, "rename one")

    deciding = {e.column.name: e.fields["index"] for e in entries if "index" in e.fields}
    for column, value in deciding.items():
        with diagnostics.collecting():
            ask(_column_index(relation, column, value, diagnostics), value)
    for key, value in fields.pairs("indices") + fields.pairs("indexes"):
        with diagnostics.collecting():
            index = read_fields("index", value, diagnostics)
            if not index.names("columns"):
                raise fault("this index has no columns", key.location, 'list them in "columns"')
            ask(_index(f"{relation}_{name_in(key)}_idx", index.names("columns"), index), key)
    policy = "selected"
    with diagnostics.collecting():
        policy = fields.read("index", policy)
    return Indexing(policy, tuple(asked.values()), frozenset(deciding))


def _column_index(relation: str, column: str, value: Value, faults: Diagnostics) -> Index | None:
    name = f"{relation}_{column}_idx"
    if value.tag == "map":
        index = read_fields("column_index", value, faults)
        return _index(name_in(index["name"]) if "name" in index else name, (column,), index)
    if value.tag == "bool" or name_in(value) in ("true", "false"):
        return Index(name, (column,)) if value.flag() else None
    return Index(name_in(value), (column,))


def _index(name: str, columns: tuple[str, ...], fields: Fields) -> Index:
    using = fields.text("using").lower()
    if using and not using.isidentifier():
        fix = "write one such as BTREE, HASH or GIN"
        raise fault(f'"{using}" is not an index method', fields["using"].location, fix)
    before_loading = fields.flag("required_before_loading_data")
    return Index(
        name, columns, using, fields.names("include"), fields.flag("unique"), before_loading
    )


def all_indexes(table: Table, indexing: Indexing) -> tuple[Index, ...]:
    """The indexes of a linked table."""
    if table.kind is TableKind.VIEW:
        return ()
    indexes = {index.name: index for index in indexing.asked}
    for column in table.columns if indexing.policy != "explicit" else ():
        if column.name not in indexing.decided and _is_covered(column, indexing.policy):
            name = f"{table.relation}_{column.name}_idx"
            indexes.setdefault(name, Index(name, (column.name,)))
    return tuple(_with_method(index, table.by_name) for index in indexes.values())


def uniquely_named(table: Table, taken: set[tuple[str | None, str]]) -> Table:
    """Index names are shared by a schema, where `a_b.c` and `a.b_c` would give the same one."""
    indexes = []
    for index in table.indexes:
        names = chain([index.name], (f"{index.name}_{number}" for number in count(2)))
        name = next(name for name in names if (table.schema, name) not in taken)
        taken.add((table.schema, name))
        indexes.append(index if name == index.name else replace(index, name=name))
    return replace(table, indexes=tuple(indexes))


def _is_covered(column: Column, policy: str) -> bool:
    if column.hidden or (policy == "selected" and not _USUAL_KEY.fullmatch(column.name)):
        return False
    types = {datatype.name for datatype in (column.type, column.stored_type) if datatype}
    return bool(types) and not types & _NOT_INDEXED


def _with_method(index: Index, columns: Mapping[str, Column]) -> Index:
    indexed = (columns.get(name) for name in index.columns)
    types = [column and (column.stored_type or column.type) for column in indexed]
    of_arrays = all(datatype and datatype.name == "array" for datatype in types)
    if index.using or not of_arrays or index.unique or index.include:
        return index
    return replace(index, using="gin")


@dataclass(slots=True)
class ModelState:
    """What the tables of all domains know of each other."""

    diagnostics: Diagnostics
    gaps: list[Gap]
    renames: dict[str, Mapping[str, str]] = field(default_factory=dict)
    """For each table, the name that it gives to each of its source columns."""
    primary_keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """As declared."""
    index_names: set[tuple[str | None, str]] = field(default_factory=set)
    """The names that a new index cannot have: a schema's tables and indexes share them."""
    limits: ExpansionLimits = field(default_factory=ExpansionLimits)

    def add_gaps(self, table: str, warnings: Iterable[Diagnostic]) -> None:
        """Without a part of its definition, a table still has lineage, but must not be built."""
        for warning in warnings:
            assert warning.location
            self.gaps.append(Gap(warning.location, warning.message, warning.fix, writes=(table,)))


@dataclass
class TableDefinition(ABC):
    """A table whose keys are read. Linking calls `needs`, `lower` and `finish`, in that order."""

    table: Table
    fields: Fields
    entries: list[ColumnDefinition]
    indexing: Indexing
    policy: Policy | None
    parent: str | None
    state: ModelState

    def needs(self, names: Collection[str]) -> list[str]:
        # A parent may read its child, so wait for it only when it has something to give.
        key = self.state.primary_keys.get(self.parent or "", ())
        waits = not key or self._missing(key) or self.fields.flag("hard_linked")
        return [self.parent] if self.parent and waits else []

    def lower(self, tables: Mapping[str, Table]) -> Table:
        if not self.parent:
            return validated(self._define(tables, ()), self.policy)
        key = self.state.primary_keys.get(self.parent) or tables[self.parent].primary_key
        if not key:
            fix = f'add a "primary_key" to {self.parent}'
            raise fault(f"the parent of {self.table.name} has no key", self.table.location, fix)
        table = self._define(tables, self._missing(key))
        foreign_key = ForeignKey(key, self.parent, key, is_parent=True)
        return validated(replace(table, foreign_keys=(foreign_key,)), self.policy)

    def _missing(self, key: tuple[str, ...]) -> tuple[str, ...]:
        """The columns of its parent's key that this table is given."""
        return tuple(name for name in key if name not in self.table.by_name)

    @abstractmethod
    def _define(self, tables: Mapping[str, Table], missing: tuple[str, ...]) -> Table: ...

    def finish(self, table: Table) -> Table:
        """What can be settled only when the table's own columns are known."""
        if table.query:
            self._check_described(table)
            # Linking lets a table with fixed columns read itself, as SQL scripts may.
            references = table_references(table.query) if table.fixed_columns else ()
            if table.name in map(name_of, references):
                fix = "make it read an earlier table instead"
                raise fault(f"{table.name} is made from itself in a cycle", table.location, fix)
        table = replace(table, indexes=all_indexes(table, self.indexing))
        return uniquely_named(table, self.state.index_names)

    def _check_described(self, table: Table) -> None:
        outputs = set(table.outputs)
        for entry in self.entries:
            column = entry.column
            must_be_selected = entry.describes_only or table.kind is not TableKind.TABLE
            if must_be_selected and not column.generated and column.name not in outputs:
                self.state.diagnostics.error(
                    f'{table.name} describes "{column.name}", which its query does not select',
                    column.location,
                    did_you_mean(column.name, outputs, 'give it a "source"'),
                )


@dataclass
class LoadedTable(TableDefinition):
    def _define(self, tables: Mapping[str, Table], missing: tuple[str, ...]) -> Table:
        table = self.table
        if not self.parent or not table.loading:
            return table
        if self.fields.flag("hard_linked"):
            loading = loaded_tables.linked_to(tables[self.parent], table.loading, self.fields)
            table = replace(table, loading=loading)
        keys = (
            loaded_tables.key_column(tables[self.parent], name, table.location) for name in missing
        )
        return replace(table, columns=(*table.columns, *keys))


@dataclass
class FederatedTable(TableDefinition):
    create: Fields
    picks: list[federation.FederatedColumn]
    matches: list[str] = field(default_factory=list)

    def needs(self, names: Collection[str]) -> list[str]:
        others = set(names) - {self.table.name, self.policy and self.policy.journal_name}
        unmatched = Diagnostics()
        self.matches = federation.matching_tables(self.create, self.table.schema, others, unmatched)
        self.state.add_gaps(self.table.name, unmatched)
        return [*super().needs(names), *self.matches]

    def _define(self, tables: Mapping[str, Table], missing: tuple[str, ...]) -> Table:
        table, at = self.table, self.create["from"].location
        keys = [Column(name, table.location) for name in missing]
        picks = self.picks + [
            federation.FederatedColumn(key, key.location, (key.name,)) for key in keys
        ]
        branches = [tables[name] for name in self.matches]
        self.state.limits.federated.spend(len(branches) * len(picks), at)
        self.state.limits.text.spend(len(branches) * sum(pick.size for pick in picks), at)
        if table.kind is TableKind.TABLE:
            picks = [pick for pick in picks if not federation.holds_default(pick, branches)]
        query = federation.federate(
            table.name, self.create, picks, branches, self.state.diagnostics
        )
        return replace(table, columns=(*table.columns, *keys), query=query)


@dataclass
class SelectedTable(TableDefinition):
    parts: selected_tables.Selection

    def needs(self, names: Collection[str]) -> list[str]:
        found = (
            selected_tables.table_of(item, self.table.schema, names) for item in self.parts.items()
        )
        return [*super().needs(names), *filter(None, found)]

    def _missing(self, key: tuple[str, ...]) -> tuple[str, ...]:
        return () if self.parts.has_select else super()._missing(key)

    def _define(self, tables: Mapping[str, Table], missing: tuple[str, ...]) -> Table:
        table, parts = self.table, self.parts
        others = selected_tables.OtherTables(
            table.schema, tables, self.state.renames, self.state.limits
        )
        keys = [Column(name, table.location) for name in missing]
        for key in keys:
            source = selected_tables.inherited_source(
                tables[self.parent or ""], key.name, parts, others
            )
            parts.sources.append(
                (ColumnDefinition(key, Fields("column", self.fields.whole, {})), source)
            )
        implied = selected_tables.build(parts, table.kind is TableKind.TABLE, others)
        primary_key = table.primary_key or implied
        columns = (*table.columns, *keys)
        return replace(table, columns=columns, query=parts.query, primary_key=primary_key)


def read_table(
    head: Table, fields: Fields, policy: Policy | None, parent: str | None, state: ModelState
) -> TableDefinition:
    """`head` holds the table's name and place. Raises LineageError if no table can be made."""
    diagnostics = state.diagnostics
    entries = read_columns(fields, state.limits, diagnostics)
    indexing = read_indexing(fields, head.relation, entries, diagnostics)
    with diagnostics.collecting():
        described = fields.described()
        layer = Layer(fields.read("layer")) if "layer" in fields else None
        head = replace(head, layer=layer, **described)
    columns = tuple(entry.column for entry in entries)
    table = replace(head, columns=columns, primary_key=fields.names("primary_key"))
    state.renames[table.name] = selected_tables.renamed_sources(entries)
    state.primary_keys[table.name] = table.primary_key
    create = read_fields("create", fields["create"], diagnostics) if "create" in fields else None
    if not entries and not (create and "select" in create):
        raise fault(f"{table.name} has no columns", table.location, 'list them in "columns"')
    if fields.flag("hard_linked") and (create or not parent):
        message = "only a child that is loaded from files can be hard_linked"
        raise fault(message, fields["hard_linked"].location, "remove it")
    is_federation = bool(create and federation.is_federation(create))
    parts = (fields, create, *(part for entry in entries for part in (entry.fields, entry.source)))
    state.add_gaps(table.name, dict.fromkeys(w for part in parts if part for w in part.misspelt))
    state.add_gaps(table.name, _unused_casts(entries, is_federation))

    common = fields, entries, indexing, policy, parent, state
    if not create:
        loading = loaded_tables.read_loading(fields, table.relation, diagnostics)
        columns = loaded_tables.loaded_columns(entries, loading, diagnostics)
        return LoadedTable(replace(table, columns=columns, loading=loading), *common)
    kind = TableKind(create.read("type", "table"))
    is_fixed = kind is TableKind.TABLE and "select" not in create
    table = replace(table, kind=kind, fixed_columns=is_fixed)
    if is_federation:
        picks = federation.read_picks(create, entries, state.limits, diagnostics)
        return FederatedTable(table, *common, create, picks)
    if "distinct" in create:
        fix = 'start "select" with DISTINCT, or write "from" as a list'
        raise fault('only a federation has "distinct"', create["distinct"].location, fix)
    return SelectedTable(
        table, *common, selected_tables.read_selection(create, entries, diagnostics)
    )


def _unused_casts(entries: list[ColumnDefinition], is_federation: bool) -> Iterator[Diagnostic]:
    for entry in entries:
        if "cast" in entry.fields and not is_federation:
            problem, fix = "outside a federation", 'write it as SQL, or make "from" a list'
        elif "cast" in entry.fields and "type" not in entry.fields:
            problem, fix = 'without "type"', 'add the "type" that it gives'
        else:
            continue
        yield Diagnostic(f'"cast" does nothing {problem}', entry.column.location, fix, "warning")
