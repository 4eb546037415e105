"""From drafts to tables."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    ForeignKey,
    Loading,
    Table,
    did_you_mean,
    fault,
    table_name,
)
from lineage.readers.definitions import Deferred
from lineage.readers.sql.edits import edited, later_name, read_as_before, reshapes
from lineage.readers.sql.filling import combine, filled_columns, values_of
from lineage.readers.sql.naming import Naming
from lineage.readers.sql.script import Borrowed, Draft, Edit, Fill, Reference, Script
from lineage.sql.catalog import Catalog
from lineage.sql.resolve.shape import output_names


def add_tables(script: Script) -> None:
    naming = Naming(script)
    lowerings: dict[Draft, _Lowering] = {}
    for draft in naming.drafts:
        lowering = lowerings[draft] = _Lowering(draft, script, naming, lowerings)
        if draft.broken:
            script.definitions.broken.add(lowering.name)
        else:
            nodes = [r.node for r in draft.references() if r.node and lowering.is_plain_query]
            script.definitions.tables.append(
                Deferred(lowering.name, draft.location, lowering.needs, lowering.lower, nodes)
            )
            script.definitions.finishers[lowering.name] = lowering.finish


class _Lowering:
    def __init__(
        self, draft: Draft, script: Script, naming: Naming, others: Mapping[Draft, "_Lowering"]
    ) -> None:
        self.draft, self.script, self.naming, self.others = draft, script, naming, others
        self.name = table_name(*naming.of_draft(draft))
        self.tables: Mapping[str, Table] = {}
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
        table = Table(
            *self.naming.of_draft(draft),
            draft.location,
            draft.kind,
            tuple(self.columns_after(len(draft.edits))),
            dialect=self.script.dialect,
            search_path=draft.search_path,
            primary_key=draft.primary_key or self._borrowed_key(),
            foreign_keys=tuple(self._foreign_keys()),
            indexes=tuple(draft.indexes),
            description=draft.description,
            database=draft.name.database,
        )
        if not draft.fills:
            return replace(table, loading=Loading(data_folder=draft.file.data_folder))
        if draft.definition and self.is_plain_query:
            fill = draft.definition
            return replace(table, query=fill.query, output_names=fill.columns)
        own = {id(r.node) for r in draft.references() if self.script.target(r) is draft}
        fills = [fill for fill in draft.fills if not fill.is_empty] or draft.fills
        query, names = combine(table.columns, [self._listed(fill) for fill in fills], own)
        return replace(table, query=query, output_names=names, fixed_columns=True)

    def finish(self, table: Table) -> Table:
        """Check that each comment on a query's column names one of its outputs."""
        if self.is_plain_query and UNKNOWN_COLUMNS not in table.outputs:
            outputs = [table.by_name[name] for name in table.outputs]
            edited(self.name, outputs, self.draft.edits, self.script.dialect, complete=True)
        return table

    def _foreign_keys(self) -> Iterable[ForeignKey]:
        for columns, other, referenced in self.draft.foreign_keys:
            edits = other.draft.edits[other.edits_seen :] if other.draft else []
            names = tuple(later_name(name, edits) or name for name in referenced)
            if not other.draft or other.draft in self.others:
                yield ForeignKey(columns, self.naming.of_reference(other), names)

    def columns_after(self, edits: int | None) -> list[Column]:
        complete = self.draft.declared and not self.is_plain_query
        done = self.draft.edits[:edits]
        return edited(self.name, self._first_columns, done, self.script.dialect, complete)

    @cached_property
    def _first_columns(self) -> list[Column]:
        draft = self.draft
        columns: dict[str, Column] = {}
        for entry in draft.columns:
            for column in self._borrow(entry) if isinstance(entry, Borrowed) else [entry]:
                if column.name in columns and not column.declared_type:
                    column = replace(column, declared_type=columns[column.name].declared_type)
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
                    default=_kept(column.default, "DEFAULTS" in entry.keeps),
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

    def _borrowed_key(self) -> tuple[str, ...]:
        for entry in self.draft.columns:
            if isinstance(entry, Borrowed) and "INDEXES" in entry.keeps:
                return self.tables[self.naming.of_reference(entry.source)].primary_key
        return ()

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

    def _listed(self, fill: Fill) -> Fill:
        """The fill with the final names of the columns that it fills."""
        if fill is self.draft.definition:
            names, seen = [column.name for column in self._first_columns], 0
        else:
            seen = len(self.draft.edits) if fill.edits_seen is None else fill.edits_seen
            is_elsewhere = fill.location.file != self.draft.file.name
            if is_elsewhere and all(e.adds for e in self.draft.edits[seen:] if reshapes(e)):
                seen = len(self.draft.edits)  # whichever file adds a column, the others see it
            columns = self.columns_after(seen)
            names = list(filled_columns(self.name, fill, columns, self._names_of(fill, columns)))
        later = self.draft.edits[seen:]
        final = tuple(later_name(name, later) or f"dropped {name}" for name in names)
        return replace(fill, columns=final)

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
                self._warn_of_dropped(fill, [c.name for c in before], later, reference)
                read_as_before(node, [column.name for column in before], later)

    def _warn_of_dropped(
        self, fill: Fill, names: list[str], later: list[Edit], source: Reference
    ) -> None:
        for name in names:
            is_read = any(c.name == name for c in fill.query.find_all(exp.Column))
            if not later_name(name, later) and (is_read or fill.query.find(exp.Star)):
                self.script.diagnostics.warn(
                    f'{self.name} reads "{name}", which is later dropped from {source.name}, '
                    "so its lineage ends here",
                    fill.location,
                    "keep the column to see where its values came from",
                )


def _kept(expression: exp.Expr | None, keep: bool) -> exp.Expr | None:
    return expression.copy() if expression and keep else None
