"""Making the model's tables from what the statements said of them."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from sqlglot import exp

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    DataType,
    ForeignKey,
    Function,
    Gap,
    Table,
    TableKind,
)
from lineage.model.table import VALUE
from lineage.model.versions import DROPPED, Effect
from lineage.readers.definitions import Deferred
from lineage.readers.sql.child_tables import ParentRead, parent_reads
from lineage.readers.sql.column_edits import edited, later_name
from lineage.readers.sql.columns_over_time import ColumnsOverTime
from lineage.readers.sql.combine_inserts import combine, copy_of
from lineage.readers.sql.copy_options import loading_of
from lineage.readers.sql.create_type import type_constraints
from lineage.readers.sql.final_names import FinalNames
from lineage.readers.sql.finish_constraints import (
    ColumnOrigin,
    with_constraints,
    with_rows_to_check,
)
from lineage.readers.sql.finish_versions import Versions
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import (
    CopiedColumns,
    Reference,
    ScriptForeignKey,
    ScriptTable,
    Write,
)
from lineage.readers.sql.time_settings import setting_gaps
from lineage.sql.names import name_of, table_references
from lineage.sql.resolve.stored_fields import row_type
from lineage.sql.types import from_sqlglot

Lowering = Callable[[Mapping[ScriptTable, "TableBuilder"]], Container[ScriptTable]]
"""For a run: defines the tables that take several versions, and says which those are."""


def add_tables(script: Script, lower: Lowering | None = None) -> FinalNames:
    reads_of, definitions = parent_reads(script), script.definitions
    final_names = FinalNames(script)
    versions = None if lower else Versions(script, final_names)
    builders: dict[ScriptTable, TableBuilder] = {}
    for scripted in final_names.tables:
        builder = builders[scripted] = TableBuilder(scripted, script, final_names, builders)
        builder.parent_reads = reads_of
    lowered = lower(builders) if lower else ()
    for scripted, builder in builders.items():
        if versions:
            versions.add(scripted, builder.rows_of)
        if scripted in lowered:
            continue
        if scripted.broken:
            definitions.broken.add(builder.name)
        elif scripted.is_external:
            definitions.last_steps.append(builder.add_as_external)
        else:
            references = scripted.references(in_run=True)
            nodes = [r.node for r in references if r.node and builder.is_plain_query]
            definitions.tables.append(
                Deferred(builder.name, scripted.location, builder.needs, builder.lower, nodes)
            )
            definitions.finishers[builder.name] = builder.finish
    of_functions = (reads for owner, reads in reads_of.items() if isinstance(owner, Function))
    for read in chain.from_iterable(of_functions):
        if (parent := script.target(read.parent)) in builders and parent:
            builders[parent].add_outside_read(read)
    if parents := {one.name: one for one in builders.values() if one.scripted.children}:
        own = {one.name for one in builders.values()}
        script.definitions.rewriters.append(partial(_include_heirs_elsewhere, parents, own))
    return final_names


def _include_heirs_elsewhere(
    parents: Mapping[str, "TableBuilder"], own: Collection[str], table: Table
) -> None:
    """A table of another language reads a parent as SQL does."""
    query = table.query if table.name not in own else None
    for node in list(table_references(query, table.dialect)) if query else ():
        if query and (parent := parents.get(name_of(node))) and not node.args.get("only"):
            reference = Reference(parent.scripted.name, table.location, (), parent.scripted, node)
            if heirs := parent.scripted.descendants():
                parent.add_outside_read(ParentRead(reference, heirs, query))


def _kept_type(column: Column) -> DataType | None:
    """A struct's type names the fields that a write gives, also where a query made the table."""
    return column.declared_type or (column.type if row_type(column.type, {}) else None)


class TableBuilder(ColumnsOverTime):
    def __init__(
        self,
        scripted: ScriptTable,
        script: Script,
        final_names: FinalNames,
        others: Mapping[ScriptTable, "TableBuilder"],
    ) -> None:
        super().__init__(scripted, script, final_names, others)
        self.parent_reads: Mapping[Write | Function, list[ParentRead]] = {}
        self._copies: dict[Write, Write] = {}
        """Copies of the writes whose trees the table's query has taken over."""
        self._outside_reads: list[ParentRead] = []
        self._linked: Table | None = None
        for reference in scripted.references():
            if reference.node:
                final_names.write(reference)

    def needs(self, known: Collection[str]) -> Iterable[str]:
        names = map(self.final_names.of_reference, self.scripted.references(in_run=True))
        early = self.script.definitions.early_reads
        return [n for n in names if n in known and n != self.name and (self.name, n) not in early]

    def add_as_external(self, known: Collection[str]) -> None:
        """Add it, unless another language defines it. It may have columns that no write names."""
        scripted = self.scripted
        if self.name not in known:
            columns, database = tuple(self.first_columns), scripted.name.database
            table = Table(
                *self.final_names.of_table(scripted), scripted.location, database=database
            )
            self.script.definitions.tables.append(
                replace(table, kind=TableKind.EXTERNAL, columns=columns)
            )
            self.script.definitions.steps.add(self.name)

    def lower(self, tables: Mapping[str, Table]) -> Table:
        scripted, self.tables = self.scripted, tables
        if scripted.definition:
            self.read_sources_as_before(scripted.definition)
            self._keep_apart_if_open()
        for write in scripted.inserts:
            self.read_sources_as_before(write)
        columns = self.columns_after(len(scripted.edits))
        self.include_heirs(scripted.writes, columns)
        table = self.declared(scripted, columns)
        unlisted = [UNKNOWN_COLUMNS] * (not scripted.declared)
        lent = dict.fromkeys([*self._dropped(), *scripted.added_by_routines, *unlisted])
        if more := [Column(n, table.location, hidden=True) for n in lent if n not in table.by_name]:
            self.script.definitions.lent_columns[self.name] = [column.name for column in more]
            table = replace(table, columns=(*table.columns, *more))
        if not scripted.writes:
            primary_key = table.primary_key or scripted.dropped_primary_key
            keys = primary_key, tuple(self._foreign_keys(scripted.foreign_keys))
            loads = [(w.copy, self.columns_after(w.edits_seen)) for w in scripted.changes if w.copy]
            loading = loading_of(table.columns, loads, scripted.file.data_folder)
            return replace(table, loading=loading, keys_before_drops=keys)
        if scripted.definition and self.is_plain_query:
            write = scripted.definition
            table = with_rows_to_check(table, [write], self.script)
            return replace(table, query=write.query, output_names=write.columns)
        own = {
            id(r.node)
            for r in scripted.references(in_run=True)
            if self.script.target(r) is scripted
        }
        writes = [write for write in scripted.writes if not write.is_empty] or scripted.writes
        listed = [self.listed(write, columns) for write in writes]
        table = with_rows_to_check(table, listed, self.script)
        reads_tables = any(write.references or write is scripted.definition for write in writes)
        if (writes[1:] and reads_tables) or self._dropped():
            self._copies = dict(zip(writes, map(copy_of, listed), strict=True))
        query, names = combine(columns, listed, own)
        return replace(table, query=query, output_names=names, fixed_columns=True)

    def declared(self, scripted: ScriptTable, columns: Sequence[Column]) -> Table:
        """The table without its rows. `scripted` may be a copy from an earlier time."""
        origins = list(self._column_origins())
        liked_keys = (source.primary_key for source, entry in origins if "INDEXES" in entry.keeps)
        table = Table(
            *self.final_names.of_table(self.scripted),
            scripted.location,
            scripted.kind,
            tuple(columns),
            dialect=self.script.dialect,
            search_path=scripted.search_path,
            primary_key=scripted.primary_key or next(liked_keys, ()),
            foreign_keys=tuple(self._foreign_keys(k for k in scripted.foreign_keys if k.holds)),
            facts=self._heir_facts(),
            description=scripted.description,
            database=scripted.name.database,
            is_step=scripted.is_step,
        )
        return with_constraints(table, scripted, origins, self.script)

    def _keep_apart_if_open(self) -> None:
        """No union can place listed columns among those behind the star of an unknown table."""
        scripted = self.scripted
        listing = next((write for write in scripted.inserts if write.columns), None)
        if listing and any(column.name == UNKNOWN_COLUMNS for column in self.first_columns):
            scripted.keep_from_run()
            reason = f"the columns of {self.name} are not all known"
            fix = "add the tables that it is made from to the model"
            gap = Gap(listing.location, reason, fix, writes=(self.name,))
            self.script.definitions.not_run.append(gap)

    def rows_of(self, write: Write, tables: Mapping[str, Table], is_change: bool) -> Table | None:
        """One write as a table, to be linked. None if the table's own query stands for it."""
        self.tables, table = tables, tables[self.name]
        added = self.scripted.added_by_routines
        columns = [column for column in table.columns if not column.hidden or column.name in added]
        listed = self._copies.pop(write, None)
        if is_change:
            self.read_sources_as_before(write, is_change=True)
            self.include_heirs([write], columns)
            listed = self.listed(write, columns, table)
        if not listed:
            return None
        query, names = listed.query, listed.columns
        by_name = table.by_name
        own = [
            by_name.get(name) or Column(name, write.location)
            for name in (*names, *listed.constants)
        ]
        if write.effect is not Effect.UPDATE and names:
            query, names = combine(own, [listed], set())
        return Table(
            table.schema,
            table.relation,
            write.location,
            columns=tuple(Column(c.name, c.location, _kept_type(c)) for c in own),
            query=query,
            dialect=self.script.dialect,
            search_path=self.scripted.search_path,
            output_names=names,
            fixed_columns=True,
        )

    def finish(self, table: Table) -> Table:
        """Check that each comment on a query's column names one of its outputs."""
        if self.is_plain_query and UNKNOWN_COLUMNS not in table.outputs:
            outputs = [table.by_name[name] for name in table.outputs]
            edited(self.name, outputs, self.scripted.edits, self.script.dialect, complete=True)
        self._linked = table
        of_writes = (one for write in self.scripted.writes for one in write.time_settings)
        settings = [*self.scripted.time_settings, *of_writes]
        self.script.definitions.gaps += setting_gaps(table, settings, self.tables)
        for read in self._outside_reads:
            read.list_columns(table.columns)
        casts = [replace(c, declared_type=c.stored_type) for c in table.columns if self._is_cast(c)]
        asked = [one for column in casts for one in type_constraints(column, self.script)]
        nodes = table.query.find_all(exp.Cast) if table.query and self.script.type_rules else ()
        kinds = dict.fromkeys(from_sqlglot(node.to) for node in nodes)
        values = (Column(VALUE, table.location, kind) for kind in kinds)
        rules = {v.type: tuple(type_constraints(v, self.script)) for v in values}
        cast_rules = tuple((kind, found) for kind, found in rules.items() if kind and found)
        if not (asked or cast_rules):
            return table
        return replace(table, constraints=(*table.constraints, *asked), cast_rules=cast_rules)

    def _dropped(self) -> list[str]:
        return [DROPPED + edit.column for edit in self.scripted.edits if edit.changes is None]

    def _is_cast(self, column: Column) -> bool:
        """Whether the query casts it to a type that may have rules."""
        ways = column.derivations if self.script.type_rules and not column.declared_type else ()
        return bool(ways) and all(type(w.expression.unalias().unnest()) is exp.Cast for w in ways)

    def add_outside_read(self, read: ParentRead) -> None:
        """Linking must see the heirs at once, and may know this table's columns only later."""
        for member in (read.parent, *read.heirs):
            self.final_names.write(member)
        read.insert_union(self.script)
        self._outside_reads.append(read)
        if self._linked:
            read.list_columns(self._linked.columns)

    def include_heirs(self, writes: Iterable[Write], columns: Sequence[Column]) -> None:
        for read in (read for write in writes for read in self.parent_reads.get(write, ())):
            parent = self.final_names.of_reference(read.parent)
            read.insert_union(self.script)
            read.list_columns(columns if parent == self.name else self.tables[parent].columns)

    def _heir_facts(self) -> tuple[tuple[str, str], ...]:
        heirs = [self.others[d].name for d in self.scripted.descendants() if d in self.others]
        note = "The table holds only its own rows. The model's queries also read theirs."
        return (("Inherited by", f"{', '.join(heirs)}. {note}"),) if heirs else ()

    def _column_origins(self) -> Iterator[ColumnOrigin]:
        for entry in (entry for entry in self.scripted.columns if isinstance(entry, CopiedColumns)):
            if source := self.tables.get(self.final_names.of_reference(entry.source)):
                yield source, entry

    def _foreign_keys(self, keys: Iterable[ScriptForeignKey]) -> Iterable[ForeignKey]:
        for _, columns, other, referenced, *_ in keys:
            edits = other.table.edits[other.edits_seen :] if other.table else []
            names = tuple(later_name(name, edits).removeprefix(DROPPED) for name in referenced)
            if not other.table or other.table in self.others:
                yield ForeignKey(columns, self.final_names.of_reference(other), names)
