"""Making the model's tables from what the statements said of them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

from sqlglot import exp

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    ForeignKey,
    Function,
    Gap,
    Loading,
    Table,
    TableKind,
    did_you_mean,
    fault,
)
from lineage.model.table import VALUE
from lineage.model.versions import DROPPED, Effect
from lineage.readers.definitions import Deferred
from lineage.readers.sql.child_tables import ParentRead, parent_reads
from lineage.readers.sql.column_edits import (
    changes_columns,
    edited,
    later_name,
    read_as_before,
    rounding_types,
)
from lineage.readers.sql.combine_inserts import (
    combine,
    copy_of,
    filled_columns,
    through_earlier_types,
    values_of,
    with_earlier_defaults,
)
from lineage.readers.sql.create_type import type_constraints, with_domain_default
from lineage.readers.sql.final_names import FinalNames
from lineage.readers.sql.finish_constraints import (
    ColumnOrigin,
    with_constraints,
    with_rows_to_check,
)
from lineage.readers.sql.finish_versions import Versions
from lineage.readers.sql.script import (
    ColumnEdit,
    CopiedColumns,
    Reference,
    Script,
    ScriptForeignKey,
    ScriptTable,
    Write,
)
from lineage.readers.sql.time_settings import setting_gaps
from lineage.sql.names import name_of, table_references
from lineage.sql.resolve.queries import output_names
from lineage.sql.resolve.relation import Catalog
from lineage.sql.types import from_sqlglot


def add_tables(script: Script) -> FinalNames:
    reads_of, definitions = parent_reads(script), script.definitions
    final_names = FinalNames(script)
    versions = Versions(script, final_names)
    builders: dict[ScriptTable, _TableBuilder] = {}
    for scripted in final_names.tables:
        builder = builders[scripted] = _TableBuilder(scripted, script, final_names, builders)
        builder.parent_reads = reads_of
        versions.add(scripted, builder.rows_of)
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
    parents: Mapping[str, "_TableBuilder"], own: Collection[str], table: Table
) -> None:
    """A table of another language reads a parent as SQL does."""
    query = table.query if table.name not in own else None
    for node in list(table_references(query, table.dialect)) if query else ():
        if query and (parent := parents.get(name_of(node))) and not node.args.get("only"):
            reference = Reference(parent.scripted.name, table.location, (), parent.scripted, node)
            if heirs := parent.scripted.descendants():
                parent.add_outside_read(ParentRead(reference, heirs, query))


class _TableBuilder:
    def __init__(
        self,
        scripted: ScriptTable,
        script: Script,
        final_names: FinalNames,
        others: Mapping[ScriptTable, "_TableBuilder"],
    ) -> None:
        self.scripted, self.script = scripted, script
        self.final_names, self.others = final_names, others
        self.name = final_names.name(scripted)
        self.tables: Mapping[str, Table] = {}
        self.parent_reads: Mapping[Write | Function, list[ParentRead]] = {}
        self._copies: dict[Write, Write] = {}
        self._columns_after: dict[int | None, list[Column]] = {}
        self._outside_reads: list[ParentRead] = []
        self._linked: Table | None = None
        # A query alone makes the table, so linking will find its columns.
        self.is_plain_query = bool(
            scripted.definition
            and not scripted.inserts
            and not any(map(changes_columns, scripted.edits))
        )
        for reference in scripted.references():
            if reference.node:
                final_names.write(reference)

    def needs(self, known: Collection[str]) -> Iterable[str]:
        names = map(self.final_names.of_reference, self.scripted.references(in_run=True))
        early = self.script.definitions.early_reads
        return [n for n in names if n in known and n != self.name and (self.name, n) not in early]

    def add_as_external(self, known: Collection[str]) -> None:
        """Unless another language defines it. It may have more columns than its writes name."""
        scripted = self.scripted
        if self.name not in known:
            columns, database = tuple(self._first_columns), scripted.name.database
            table = Table(
                *self.final_names.of_table(scripted), scripted.location, database=database
            )
            self.script.definitions.tables.append(
                replace(table, kind=TableKind.EXTERNAL, columns=columns)
            )
            self.script.definitions.steps.add(self.name)

    def lower(self, tables: Mapping[str, Table]) -> Table:
        scripted, self.tables = self.scripted, tables
        for write in scripted.writes:
            self._read_sources_as_before(write)
        columns = self.columns_after(len(scripted.edits))
        self._include_heirs(scripted.writes, columns)
        origins = list(self._column_origins())
        liked_keys = (source.primary_key for source, entry in origins if "INDEXES" in entry.keeps)
        table = Table(
            *self.final_names.of_table(scripted),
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
        table = with_constraints(table, scripted, origins, self.script)
        lent = dict.fromkeys([*self._dropped(), *[UNKNOWN_COLUMNS] * (not scripted.declared)])
        if more := [Column(n, table.location, hidden=True) for n in lent if n not in table.by_name]:
            self.script.definitions.lent_columns[self.name] = [column.name for column in more]
            table = replace(table, columns=(*table.columns, *more))
        if not scripted.writes:
            primary_key = table.primary_key or scripted.dropped_primary_key
            keys = primary_key, tuple(self._foreign_keys(scripted.foreign_keys))
            loading = Loading(data_folder=scripted.file.data_folder)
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
        listed = [self._listed(write, columns) for write in writes]
        table = with_rows_to_check(table, listed, self.script)
        reads_tables = any(write.references or write is scripted.definition for write in writes)
        if (writes[1:] and reads_tables) or self._dropped():
            self._copies = dict(zip(writes, map(copy_of, listed), strict=True))
        query, names = combine(columns, listed, own)
        return replace(table, query=query, output_names=names, fixed_columns=True)

    def rows_of(self, write: Write, tables: Mapping[str, Table], is_change: bool) -> Table | None:
        """One write as a table, to be linked. None if the table's own query stands for it."""
        self.tables, table = tables, tables[self.name]
        columns = [column for column in table.columns if not column.hidden]
        listed = self._copies.pop(write, None)
        if is_change:
            self._read_sources_as_before(write, is_change=True)
            self._include_heirs([write], columns)
            listed = self._listed(write, columns, table)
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
            columns=tuple(Column(c.name, c.location, c.declared_type) for c in own),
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

    def _include_heirs(self, writes: Iterable[Write], columns: Sequence[Column]) -> None:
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
        for _, columns, other, referenced, _ in keys:
            edits = other.table.edits[other.edits_seen :] if other.table else []
            names = tuple(later_name(name, edits).removeprefix(DROPPED) for name in referenced)
            if not other.table or other.table in self.others:
                yield ForeignKey(columns, self.final_names.of_reference(other), names)

    def columns_after(self, edits: int | None) -> list[Column]:
        if edits not in self._columns_after:
            complete = self.scripted.declared and not self.is_plain_query
            done = self.scripted.edits[:edits]
            columns = edited(self.name, self._first_columns, done, self.script.dialect, complete)
            self._columns_after[edits] = [with_domain_default(c, self.script) for c in columns]
        return self._columns_after[edits]

    @cached_property
    def _first_columns(self) -> list[Column]:
        scripted = self.scripted
        columns: dict[str, Column] = {}
        for entry in scripted.columns:
            for column in [entry] if isinstance(entry, Column) else self._copied_columns(entry):
                if column.name in columns and not column.declared_type:
                    column = replace(column, declared_type=columns[column.name].declared_type)
                if scripted.parents and scripted.writes and (earlier := columns.get(column.name)):
                    column = replace(column, default=column.default or earlier.default)
                columns[column.name] = column
        names: Sequence[str] = ()
        if scripted.definition and not self.is_plain_query:
            names = self._names_of(scripted.definition)[len(columns) :]
        elif not scripted.declared:
            names = [name for write in scripted.inserts for name in write.columns]
            names = names or (self._names_of(scripted.inserts[0]) if scripted.inserts else [])
            for write in scripted.changes:
                is_named = write.columns or write.effect is Effect.DELETE or names
                names = [*names, *(write.columns if is_named else write.query.named_selects)]
            names = [name for name in names if name and (scripted.label or name != UNKNOWN_COLUMNS)]
        return [*columns.values(), *(Column(n, scripted.location) for n in dict.fromkeys(names))]

    def _copied_columns(self, entry: CopiedColumns) -> list[Column]:
        name, at = self.final_names.of_reference(entry.source), entry.source.location
        if name in self.tables:
            return [
                Column(
                    column.name,
                    at,
                    column.type,
                    description=column.description if "COMMENTS" in entry.keeps else "",
                    not_null=column.not_null,
                    default=_kept(
                        column.default, "DEFAULTS" in entry.keeps and not column.has_domain_default
                    ),
                    generated=_kept(column.generated, "GENERATED" in entry.keeps),
                )
                for column in self.tables[name].columns
                if not column.hidden
            ]
        if composite := self.script.definitions.types.get(name):
            return [Column(field, at, datatype) for field, datatype in composite.fields]
        raise fault(
            f"{self.name} takes its columns from {name}, which is not defined",
            at,
            did_you_mean(name, self.tables, "add its CREATE statement to the model"),
        )

    def _names_of(self, write: Write, columns: Sequence[Column] = ()) -> Sequence[str]:
        """The outputs of a query that may read this table's `columns`."""
        values = values_of(write.query)
        if values:
            return [f"column{n}" for n, _ in enumerate(values.expressions[0].expressions, 1)]
        scripted, definitions = self.scripted, self.script.definitions
        own = Table(
            *self.final_names.of_table(scripted),
            write.location,
            columns=tuple(columns),
            dialect=self.script.dialect,
            search_path=scripted.search_path,
        )
        read = map(self.final_names.of_reference, write.references)
        tables = {name: self.tables[name] for name in read if name in self.tables}
        catalog = Catalog({**tables, self.name: own}, definitions.functions, definitions.types)
        return output_names(replace(own, query=write.query), catalog)

    def _has_positions(self, write: Write, columns: Sequence[Column]) -> bool:
        """Of a table that nothing declares, we take the columns to be in the order first given."""
        first = next(iter(self.scripted.writes or self.scripted.changes))
        is_whole = first.effect is not Effect.UPDATE and len(columns) == len(write.query.selects)
        return is_whole and not write.query.is_star

    def _outputs(self, write: Write, columns: Sequence[Column]) -> Sequence[str]:
        """One name for each output. A list of as many columns spares resolving the query."""
        outputs = write.query.selects
        is_listed = len(write.columns) == len(outputs) and not any(one.is_star for one in outputs)
        return write.columns if is_listed else self._names_of(write, columns)

    def _listed(
        self, write: Write, final_columns: Sequence[Column], linked: Table | None = None
    ) -> Write:
        """The write with the final names of the columns that it fills."""
        is_open = linked and (
            linked.kind is TableKind.EXTERNAL or UNKNOWN_COLUMNS in linked.by_name
        )
        is_named = write.by_name or (is_open and not self._has_positions(write, final_columns))
        if write.effect is Effect.DELETE or (linked and is_named and not write.columns):
            return write  # its outputs keep their names
        if write is self.scripted.definition:
            columns, seen, inherited = self._first_columns, 0, list[ColumnEdit]()
            names = [column.name for column in columns]
        else:
            seen = len(self.scripted.edits) if write.edits_seen is None else write.edits_seen
            only_adds = all(e.adds for e in self.scripted.edits[seen:] if changes_columns(e))
            if only_adds and write.location.file != self.scripted.file.name:
                seen = len(self.scripted.edits)  # whichever file adds a column, the others see it
            is_final = linked and not any(map(changes_columns, self.scripted.edits[seen:]))
            columns = list(final_columns if is_final else self.columns_after(seen))
            columns, inherited = self._before_parents_changed(columns, write)
            if is_open:
                columns = [*(Column(name, write.location) for name in write.columns), *columns]
            outputs = self._outputs(write, columns)
            names = list(filled_columns(self.name, write, columns, outputs, self.script.traits))
        later = [*inherited, *self.scripted.edits[seen:]]
        final = tuple(later_name(name, later) for name in names)
        if write.effect is Effect.UPDATE or not later:
            return replace(write, columns=final)
        changed = _other_defaults(columns, later, final_columns, self.script)
        types = {later_name(c.name, later): rounding_types(c, later) for c in columns if later}
        write = with_earlier_defaults(replace(write, columns=final), changed)
        return through_earlier_types(write, types)

    def _before_parents_changed(
        self, columns: list[Column], write: Write
    ) -> tuple[list[Column], list[ColumnEdit]]:
        """The columns as an INSERT saw them, and what ancestors did to them later."""
        history = self.scripted.inherited_edits if write.edits_seen is not None else ()
        if not history:
            return columns, []
        later = [edit for number, edit in history if number > (write.number or 0)]
        for edit in reversed(later):
            new = edit.changes and edit.changes["name"]
            columns = [replace(c, name=edit.column) if c.name == new else c for c in columns]
            columns = [c for c in columns if not (edit.adds and c.name == new)]
        added = [edit.column for _, edit in history if edit.adds]  # a child gets them last
        return sorted(columns, key=lambda c: added.index(c.name) if c.name in added else -1), later

    def _read_sources_as_before(self, write: Write, is_change: bool = False) -> None:
        """A query reads its tables as they were, whatever ALTER TABLE did to them later."""
        for reference in write.references:
            source, node = reference.table, reference.node
            if not source or not node or (source is self.scripted and not is_change):
                continue
            later = [edit for edit in source.edits[reference.edits_seen :] if changes_columns(edit)]
            used = {column.name for column in write.query.find_all(exp.Column)} if later else set()
            has_star = later and any(
                not isinstance(s.parent, exp.Count) for s in write.query.find_all(exp.Star)
            )
            in_order = all(edit.location.file == write.location.file for edit in later)
            if used & {edit.column for edit in later if not edit.adds} or (in_order and has_star):
                before = self.others[source].columns_after(reference.edits_seen)
                names: dict[str, str | None] = {c.name: later_name(c.name, later) for c in before}
                for name, now in names.items():
                    is_read = has_star or name in used
                    if (now or "").startswith(DROPPED) and not (
                        is_read and self._follows_dropped(write, name, reference)
                    ):
                        names[name] = None
                read_as_before(node, names)

    def _follows_dropped(self, write: Write, name: str, source: Reference) -> bool:
        """The graph does if a statement filled the column. A raw one has no place in it."""
        gap = Gap(
            write.location,
            f'{self.name} reads "{name}", which is later dropped from {source.name}, '
            "so its lineage ends here",
            "keep the column to see where its values came from",
            reads=(self.final_names.of_reference(source),),
            writes=(self.name,),
        )
        is_filled = source.table and (source.table.writes or source.table.changes)
        follows = bool(is_filled) and self.scripted.kind is TableKind.TABLE
        (self.script.definitions.not_run if follows else self.script.definitions.gaps).append(gap)
        return follows


def _other_defaults(
    before: Sequence[Column], later: Sequence[ColumnEdit], final: Sequence[Column], script: Script
) -> dict[str, Column]:
    """By their final names: the columns whose default the later edits change, as they were."""
    then = {later_name(column.name, later): column for column in before if later}
    for at, edit in enumerate(later):
        if edit.adds and edit.changes:
            then.setdefault(later_name(edit.column, later[at:]), Column(**edit.changes))
    was = {c.name: with_domain_default(then[c.name], script) for c in final if c.name in then}
    return {
        c.name: replace(was[c.name], declared_type=c.declared_type)
        for c in final
        if c.name in was and not c.generated and was[c.name].default != c.default
    }


def _kept(expression: exp.Expr | None, keep: bool) -> exp.Expr | None:
    return expression.copy() if expression and keep else None
