"""The columns that a table had when each statement ran, and what they are called in the end."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Column, Gap, Table, TableKind, did_you_mean, fault
from lineage.model.versions import DROPPED, Effect
from lineage.readers.sql.column_edits import (
    changes_columns,
    edited,
    later_name,
    read_as_before,
    rounding_types,
)
from lineage.readers.sql.combine_inserts import (
    filled_columns,
    through_earlier_types,
    values_of,
    with_earlier_defaults,
)
from lineage.readers.sql.create_type import with_domain_default
from lineage.readers.sql.final_names import FinalNames
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import (
    ColumnEdit,
    CopiedColumns,
    Reference,
    ScriptTable,
    Write,
)
from lineage.readers.sql.step_tables import with_named_outputs
from lineage.sql.resolve.queries import output_names
from lineage.sql.resolve.relation import Catalog, unused_name


class ColumnsOverTime:
    """The columns of one table, at each of its statements."""

    def __init__(
        self,
        scripted: ScriptTable,
        script: Script,
        final_names: FinalNames,
        others: Mapping[ScriptTable, "ColumnsOverTime"],
    ) -> None:
        self.scripted, self.script = scripted, script
        self.final_names, self.others = final_names, others
        self.name = final_names.name(scripted)
        self.tables: Mapping[str, Table] = {}
        """The tables that are linked so far."""
        self._columns_after: dict[int | None, list[Column]] = {}
        # A query alone makes the table, so linking will find its columns.
        self.is_plain_query = bool(
            scripted.definition
            and not scripted.inserts
            and not any(map(changes_columns, scripted.edits))
        )

    def columns_after(self, edits: int | None) -> list[Column]:
        if edits not in self._columns_after:
            complete = self.scripted.declared and not self.is_plain_query
            done = self.scripted.edits[:edits]
            columns = edited(self.name, self.first_columns, done, self.script.dialect, complete)
            self._columns_after[edits] = [with_domain_default(c, self.script) for c in columns]
        return self._columns_after[edits]

    @cached_property
    def first_columns(self) -> list[Column]:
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
            names = self._names_written()
        return [*columns.values(), *(Column(n, scripted.location) for n in dict.fromkeys(names))]

    def _names_written(self) -> Sequence[str]:
        """The columns of a table that nothing declares: those listed, or else the first outputs."""
        inserts, changes = self.scripted.inserts, self.scripted.changes
        if names := [name for write in inserts or changes for name in write.columns]:
            return names
        if inserts:
            taken: set[str] = set()
            return [
                n if n == UNKNOWN_COLUMNS else unused_name(n, taken)
                for n in self._names_of(inserts[0])
            ]
        first = next(
            (w for w in changes if w.query.selects and w.effect is not Effect.DELETE), None
        )
        names = with_named_outputs(first.query).named_selects if first else []
        return [name for name in names if self.scripted.label or name != UNKNOWN_COLUMNS]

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
        query: exp.Expr = write.query
        while (
            query.is_star and (last := query.args.get("joins")) and _is_all_of(last[-1].this, query)
        ):
            query = last[-1].this.this.unnest()  # as when it is wrapped with its variables
        names = write.columns or [column.name for column in columns if not write.by_name]
        is_listed = isinstance(query, exp.Select) and len(names) == len(query.selects)
        return names if is_listed and not query.is_star else self._names_of(write, columns)

    def listed(
        self, write: Write, final_columns: Sequence[Column], linked: Table | None = None
    ) -> Write:
        """The write with the final names of the columns that it fills."""
        is_open = linked and (
            linked.kind is TableKind.EXTERNAL or UNKNOWN_COLUMNS in linked.by_name
        )
        is_named = write.by_name or (is_open and not self._has_positions(write, final_columns))
        if write.effect is Effect.DELETE or (linked and is_named and not write.columns):
            with_named_outputs(write.query)
            return write  # its outputs keep their names
        if write is self.scripted.definition:
            columns, seen, inherited = self.first_columns, 0, list[ColumnEdit]()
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
        if write.effect is not Effect.UPDATE:  # ClickHouse's defaults may read other columns
            made = (
                c
                for c in columns
                if c.name not in names and c.default and c.default.find(exp.Column)
            )
            defaults = {
                later_name(c.name, later): c.default.copy()
                for c in made
                if c.default and _reads_only(c.default, names)
            }
            write = replace(write, constants=defaults | write.constants)
        if write.effect is Effect.UPDATE or not later:
            return replace(write, columns=final)
        changed = _other_defaults(columns, later, final_columns, self.script)
        types = {later_name(c.name, later): rounding_types(c, later) for c in columns}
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
            new = edit.changes and edit.changes.get("name")
            columns = [replace(c, name=edit.column) if c.name == new else c for c in columns]
            columns = [c for c in columns if not (edit.adds and c.name == new)]
        added = [edit.column for _, edit in history if edit.adds]  # a child gets them last
        return sorted(columns, key=lambda c: added.index(c.name) if c.name in added else -1), later

    def read_sources_as_before(self, write: Write, is_change: bool = False) -> None:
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
                for name in [n for n, now in names.items() if (now or "").startswith(DROPPED)]:
                    is_read = has_star or name in used
                    if not (is_read and self._follows_dropped(write, name, reference)):
                        names[name] = None
                read_as_before(node, names)

    def _follows_dropped(self, write: Write, name: str, source: Reference) -> bool:
        """Note a read of a dropped column. The graph follows it only if a statement filled it."""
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
    then = {later_name(column.name, later): column for column in before}
    for at, edit in enumerate(later):
        if edit.adds and edit.changes:
            then.setdefault(later_name(edit.column, later[at:]), Column(**edit.changes))
    was = {c.name: with_domain_default(then[c.name], script) for c in final if c.name in then}
    return {
        c.name: replace(was[c.name], declared_type=c.declared_type)
        for c in final
        if c.name in was and not c.generated and was[c.name].default != c.default
    }


def _is_all_of(item: exp.Expr, query: exp.Expr) -> bool:
    is_subquery = isinstance(item, exp.Lateral) and isinstance(item.this, exp.Subquery)
    return is_subquery and [one.text("table") for one in query.expressions] == [item.alias]


def _reads_only(value: exp.Expr, names: Sequence[str]) -> bool:
    return all(node.name in names for node in value.find_all(exp.Column))


def _kept(expression: exp.Expr | None, keep: bool) -> exp.Expr | None:
    return expression.copy() if expression and keep else None
