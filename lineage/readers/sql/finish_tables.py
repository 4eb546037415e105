"""From drafts to tables."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from sqlglot import exp

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    ForeignKey,
    Function,
    Gap,
    Loading,
    Table,
    did_you_mean,
    fault,
    table_name,
)
from lineage.model.constraints import VALUE
from lineage.readers.definitions import Deferred
from lineage.readers.sql.column_edits import (
    edited,
    later_name,
    read_as_before,
    reshapes,
    rounding_types,
)
from lineage.readers.sql.combine_inserts import (
    combine,
    early_reads,
    filled_columns,
    through_earlier_types,
    values_of,
    with_earlier_defaults,
)
from lineage.readers.sql.create_type import type_constraints, with_domain_default
from lineage.readers.sql.final_names import Naming
from lineage.readers.sql.finish_constraints import Lender, sparing, with_constraints
from lineage.readers.sql.inheritance import (
    FamilyRead,
    family_read,
    family_reads,
)
from lineage.readers.sql.script import Borrowed, Draft, DraftKey, Edit, Fill, Reference, Script
from lineage.sql.names import name_of, table_references
from lineage.sql.resolve.catalog import Catalog
from lineage.sql.resolve.queries import output_names
from lineage.sql.types import from_sqlglot


def add_tables(script: Script) -> None:
    families = family_reads(script)
    naming = Naming(script)
    lowerings: dict[Draft, _Lowering] = {}
    for draft in naming.drafts:
        lowering = lowerings[draft] = _Lowering(draft, script, naming, lowerings)
        lowering.families = families[draft]
        if draft.broken:
            script.definitions.broken.add(lowering.name)
        else:
            nodes = [r.node for r in draft.references() if r.node and lowering.is_plain_query]
            script.definitions.tables.append(
                Deferred(lowering.name, draft.location, lowering.needs, lowering.lower, nodes)
            )
            script.definitions.finishers[lowering.name] = lowering.finish
    for read in (r for owner in families if isinstance(owner, Function) for r in families[owner]):
        if (parent := script.target(read.parent)) in lowerings and parent:
            lowerings[parent].lend_family(read)
    if parents := {one.name: one for one in lowerings.values() if one.draft.children}:
        own = {one.name for one in lowerings.values()}
        script.definitions.rewriters.append(partial(_unite_elsewhere, parents, own))
    script.definitions.gaps += early_reads({draft: one.name for draft, one in lowerings.items()})


def _unite_elsewhere(
    parents: Mapping[str, "_Lowering"], own: Collection[str], table: Table
) -> None:
    """A table of another language reads a parent as SQL does."""
    query = table.query if table.name not in own else None
    for node in list(table_references(query, table.dialect)) if query else ():
        if query and (parent := parents.get(name_of(node))) and not node.args.get("only"):
            reference = Reference(parent.draft.name, table.location, (), parent.draft, node)
            if heirs := parent.draft.descendants():
                parent.lend_family(family_read(reference, heirs, query))


class _Lowering:
    def __init__(
        self, draft: Draft, script: Script, naming: Naming, others: Mapping[Draft, "_Lowering"]
    ) -> None:
        self.draft, self.script, self.naming, self.others = draft, script, naming, others
        self.name = table_name(*naming.of_draft(draft))
        self.tables: Mapping[str, Table] = {}
        self.families: list[FamilyRead] = []
        self._lent: list[FamilyRead] = []
        self._linked: Table | None = None
        # A query alone makes the table, so linking will find its columns.
        self.is_plain_query = bool(
            draft.definition and not draft.inserts and not any(map(reshapes, draft.edits))
        )
        for reference in draft.references():
            if reference.node:
                naming.write(reference)

    def needs(self, known: Collection[str]) -> Iterable[str]:
        names = map(self.naming.of_reference, self.draft.references())
        return [name for name in names if name in known and name != self.name]

    def lower(self, tables: Mapping[str, Table]) -> Table:
        draft, self.tables = self.draft, tables
        for fill in draft.fills:
            self._freeze_sources(fill)
        columns = self.columns_after(len(draft.edits))
        self._unite_families(columns)
        lenders = list(self._lenders())
        liked_keys = (source.primary_key for source, entry in lenders if "INDEXES" in entry.keeps)
        table = Table(
            *self.naming.of_draft(draft),
            draft.location,
            draft.kind,
            tuple(columns),
            dialect=self.script.dialect,
            search_path=draft.search_path,
            primary_key=draft.primary_key or next(liked_keys, ()),
            foreign_keys=tuple(self._foreign_keys(k for k in draft.foreign_keys if k.holds)),
            facts=self._family_facts(),
            description=draft.description,
            database=draft.name.database,
        )
        table = with_constraints(table, draft, lenders, self.script)
        if not draft.fills:
            primary_key = table.primary_key or draft.dropped_primary_key
            keys = primary_key, tuple(self._foreign_keys(draft.foreign_keys))
            loading = Loading(data_folder=draft.file.data_folder)
            return replace(table, loading=loading, keys_before_drops=keys)
        if draft.definition and self.is_plain_query:
            fill = draft.definition
            constraints = tuple(sparing(table, [fill], self.script))
            return replace(
                table, query=fill.query, output_names=fill.columns, constraints=constraints
            )
        own = {id(r.node) for r in draft.references() if self.script.target(r) is draft}
        fills = [fill for fill in draft.fills if not fill.is_empty] or draft.fills
        listed = [self._listed(fill, columns) for fill in fills]
        constraints = tuple(sparing(table, listed, self.script))
        query, names = combine(columns, listed, own)
        return replace(
            table, query=query, output_names=names, fixed_columns=True, constraints=constraints
        )

    def finish(self, table: Table) -> Table:
        """Check that each comment on a query's column names one of its outputs."""
        if self.is_plain_query and UNKNOWN_COLUMNS not in table.outputs:
            outputs = [table.by_name[name] for name in table.outputs]
            edited(self.name, outputs, self.draft.edits, self.script.dialect, complete=True)
        self._linked = table
        for read in self._lent:
            read.spell(_shown(table.columns))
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

    def _is_cast(self, column: Column) -> bool:
        """Whether the query casts it to a type that may have rules."""
        ways = column.derivations if self.script.type_rules and not column.declared_type else ()
        return bool(ways) and all(type(w.expression.unalias().unnest()) is exp.Cast for w in ways)

    def lend_family(self, read: FamilyRead) -> None:
        """Linking must see the heirs at once, and may know this table's columns only later."""
        for member in (read.parent, *read.heirs):
            self.naming.write(member)
        read.unite(self.script)
        self._lent.append(read)
        if self._linked:
            read.spell(_shown(self._linked.columns))

    def _unite_families(self, columns: Sequence[Column]) -> None:
        for read in self.families:
            parent = self.naming.of_reference(read.parent)
            read.unite(self.script)
            read.spell(_shown(columns if parent == self.name else self.tables[parent].columns))

    def _family_facts(self) -> tuple[tuple[str, str], ...]:
        heirs = [self.others[d].name for d in self.draft.descendants() if d in self.others]
        note = "The table holds only its own rows. The model's queries also read theirs."
        return (("Inherited by", f"{', '.join(heirs)}. {note}"),) if heirs else ()

    def _lenders(self) -> Iterator[Lender]:
        for entry in (entry for entry in self.draft.columns if isinstance(entry, Borrowed)):
            if source := self.tables.get(self.naming.of_reference(entry.source)):
                yield source, entry

    def _foreign_keys(self, keys: Iterable[DraftKey]) -> Iterable[ForeignKey]:
        for _, columns, other, referenced, _ in keys:
            edits = other.draft.edits[other.edits_seen :] if other.draft else []
            names = tuple(later_name(name, edits) or name for name in referenced)
            if not other.draft or other.draft in self.others:
                yield ForeignKey(columns, self.naming.of_reference(other), names)

    def columns_after(self, edits: int | None) -> list[Column]:
        complete = self.draft.declared and not self.is_plain_query
        done = self.draft.edits[:edits]
        columns = edited(self.name, self._first_columns, done, self.script.dialect, complete)
        return [with_domain_default(column, self.script) for column in columns]

    @cached_property
    def _first_columns(self) -> list[Column]:
        draft = self.draft
        columns: dict[str, Column] = {}
        for entry in draft.columns:
            for column in self._borrow(entry) if isinstance(entry, Borrowed) else [entry]:
                if column.name in columns and not column.declared_type:
                    column = replace(column, declared_type=columns[column.name].declared_type)
                if draft.parents and draft.fills and (earlier := columns.get(column.name)):
                    column = replace(column, default=column.default or earlier.default)
                columns[column.name] = column
        names: Sequence[str] = ()
        if draft.definition and not self.is_plain_query:
            names = self._names_of(draft.definition)[len(columns) :]
        elif not draft.declared:
            listed = [name for fill in draft.inserts for name in fill.columns]
            names = listed or self._names_of(draft.inserts[0])
        return [*columns.values(), *(Column(n, draft.location) for n in dict.fromkeys(names))]

    def _borrow(self, entry: Borrowed) -> list[Column]:
        name, at = self.naming.of_reference(entry.source), entry.source.location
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

    def _names_of(self, fill: Fill, columns: Sequence[Column] = ()) -> Sequence[str]:
        """The outputs of a query that may read this table's `columns`."""
        values = values_of(fill.query)
        if values:
            return [f"column{n}" for n, _ in enumerate(values.expressions[0].expressions, 1)]
        draft, definitions = self.draft, self.script.definitions
        own = Table(
            *self.naming.of_draft(draft),
            fill.location,
            columns=tuple(columns),
            dialect=self.script.dialect,
            search_path=draft.search_path,
        )
        read = map(self.naming.of_reference, fill.references)
        tables = {name: self.tables[name] for name in read if name in self.tables}
        catalog = Catalog({**tables, self.name: own}, definitions.functions, definitions.types)
        return output_names(replace(own, query=fill.query), catalog)

    def _listed(self, fill: Fill, final_columns: Sequence[Column]) -> Fill:
        """The fill with the final names of the columns that it fills."""
        if fill is self.draft.definition:
            columns, seen, inherited = self._first_columns, 0, list[Edit]()
            names = [column.name for column in columns]
        else:
            seen = len(self.draft.edits) if fill.edits_seen is None else fill.edits_seen
            is_elsewhere = fill.location.file != self.draft.file.name
            if is_elsewhere and all(e.adds for e in self.draft.edits[seen:] if reshapes(e)):
                seen = len(self.draft.edits)  # whichever file adds a column, the others see it
            columns, inherited = self._before_parents_changed(self.columns_after(seen), fill)
            names = list(filled_columns(self.name, fill, columns, self._names_of(fill, columns)))
        later = [*inherited, *self.draft.edits[seen:]]
        final = tuple(later_name(name, later) or f"dropped {name}" for name in names)
        changed = _other_defaults(columns, later, final_columns, self.script)
        types = {
            later_name(c.name, later) or "": rounding_types(c, later) for c in columns if later
        }
        return through_earlier_types(
            with_earlier_defaults(replace(fill, columns=final), changed), types
        )

    def _before_parents_changed(
        self, columns: list[Column], fill: Fill
    ) -> tuple[list[Column], list[Edit]]:
        """The columns as an INSERT saw them, and what ancestors did to them later."""
        history = self.draft.inherited_edits if fill.edits_seen is not None else ()
        later = [edit for number, edit in history if number > (fill.number or 0)]
        for edit in reversed(later):
            new = edit.changes and edit.changes["name"]
            columns = [replace(c, name=edit.column) if c.name == new else c for c in columns]
            columns = [c for c in columns if not (edit.adds and c.name == new)]
        added = [edit.column for _, edit in history if edit.adds]  # a child gets them last
        return sorted(columns, key=lambda c: added.index(c.name) if c.name in added else -1), later

    def _freeze_sources(self, fill: Fill) -> None:
        """A query reads its tables as they were, whatever ALTER TABLE did to them later."""
        for reference in fill.references:
            source, node = reference.draft, reference.node
            if not source or not node or source is self.draft:
                continue
            later = [edit for edit in source.edits[reference.edits_seen :] if reshapes(edit)]
            named = {column.name for column in fill.query.find_all(exp.Column)} if later else set()
            named &= {edit.column for edit in later if not edit.adds}
            in_order = all(edit.location.file == fill.location.file for edit in later)
            if named or (later and in_order and fill.query.find(exp.Star)):
                before = self.others[source].columns_after(reference.edits_seen)
                self._note_dropped(fill, [c.name for c in before], later, reference)
                read_as_before(node, [column.name for column in before], later)

    def _note_dropped(
        self, fill: Fill, names: list[str], later: list[Edit], source: Reference
    ) -> None:
        for name in names:
            is_read = any(c.name == name for c in fill.query.find_all(exp.Column))
            if not later_name(name, later) and (is_read or fill.query.find(exp.Star)):
                gap = Gap(
                    fill.location,
                    f'{self.name} reads "{name}", which is later dropped from {source.name}, '
                    "so its lineage ends here",
                    "keep the column to see where its values came from",
                    reads=(self.naming.of_reference(source),),
                    writes=(self.name,),
                )
                self.script.definitions.gaps.append(gap)


def _shown(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns if not column.hidden]


def _other_defaults(
    before: Sequence[Column], later: Sequence[Edit], final: Sequence[Column], script: Script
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
