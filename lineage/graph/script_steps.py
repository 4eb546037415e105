"""Which of a project's tables are steps, and when a version differs from the last."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from lineage.graph.reaching_writes import History, Moment, Reaching
from lineage.model import UNKNOWN_COLUMNS, Column, Project, Read, RowRule, Table
from lineage.model.versions import DROPPED, Effect, Version
from lineage.sql.names import name_of, table_references
from lineage.sql.resolve.relation import Field


def tables_in_from(table: Table) -> tuple[str, ...]:
    """The tables that its query takes its rows from."""
    references = table_references(table.query, table.dialect, _OTHER_CLAUSES) if table.query else ()
    return tuple(dict.fromkeys(name_of(node) for node in references))


_OTHER_CLAUSES = {*exp.Select.arg_types, "on"} - {"from_", "joins", "laterals", "with_"}
"""A table in a subquery of an expression has edges of its own."""


@dataclass(slots=True, eq=False)
class Source:
    """A read that has to be followed. Equal ones are one object, which is quick to look up."""

    read: Read
    """With the part that it plays in the result. For rows, IDENTITY gives the result its own."""
    moment: Moment
    """It matters only to a view or a generated column."""
    reaching: Reaching
    generated: Column | None


class Steps:
    """What all the walks of one project share."""

    def __init__(self, project: Project) -> None:
        self.tables = {**project.tables, **project.steps}
        self.histories = {name: History(found) for name, found in project.versions.items() if found}
        read = {name for table in self.tables.values() for name in table.inputs}
        read.update(
            n for h in self.histories.values() for v in h.writes if v.rows for n in v.rows.inputs
        )
        self.in_gaps = {name for gap in project.gaps for name in gap.writes}
        self.hidden = {name for name, table in self.tables.items() if table.is_step}
        for name in self.hidden & read:  # where raw rows come in, there is nothing before it
            history = self.histories.get(name)
            is_unfilled = name in project.tables and not (history and history.gets_rows)
            if is_unfilled or (history and history.is_loaded):
                self.hidden.remove(name)
        self._changing = {name for name, one in self.histories.items() if not one.is_steady}
        for name, table in self.tables.items():
            history = self.histories.get(name)
            if history and history.is_view and not self._changing.isdisjoint(table.inputs):
                self._changing.add(name)
        self.depths: dict[str, int] = {}
        """About how many writes a read of the table can pass."""
        for name, history in self.histories.items():
            inputs = history.writes[0].rows.inputs if history.writes[0].rows else ()
            behind = (self.depths.get(one, 0) for one in inputs if one in self.hidden)
            self.depths[name] = len(history.writes) + max(behind, default=0)
        self._from: dict[Version, tuple[str, ...]] = {}
        self._others: dict[str, History] = {}
        self._sources: dict[tuple[Read, Moment], Source] = {}
        self._mixed: dict[tuple[str, str], bool] = {}
        self._views: dict[tuple[str, str | None, Moment], bool] = {}

    def seen_by(self, read: Read, moment: Moment) -> tuple[Source, int]:
        """With a bit for each write that it sees."""
        if not (source := self._sources.get((read, None))):
            reaching, made = self.history(read.table).of(read.column), self.generated(*read[:2])
            source = self._sources[read, None] = Source(read, None, reaching, made)
        if source.generated or source.reaching.history.is_view:
            source = self._sources.setdefault((read, moment), replace(source, moment=moment))
        return source, source.reaching.at(moment)

    def history(self, name: str) -> History:
        """A table of another language has one version."""
        table = self.tables.get(name)
        own = Version(Effect.REPLACE, rows=table) if table and table.query else Version(Effect.LOAD)
        return self.histories.get(name) or self._others.setdefault(name, History([own]))

    def needs_folding(self, name: str) -> bool:
        history, inputs = self.histories.get(name), self.tables[name].inputs
        inputs += history.writes[0].rows.inputs if history and history.writes[0].rows else ()
        if name in self.hidden or not self.hidden.isdisjoint(inputs):
            return name not in self.hidden
        if not history or (history.is_view and history.is_steady):
            return False
        first = history.writes[0]
        is_plain = history.is_steady and first.rows and first.rows.query is self.tables[name].query
        if not is_plain or first.guard or (first.statement and first.statement.routine):
            return True
        moment = moment_of(first, None)
        reads = {read[:2] for read in self.tables[name].all_reads} | {(n, None) for n in inputs}
        return not all(self.is_last(table, column, moment) for table, column in reads)

    def is_last(self, table: str, column: str | None, moment: Moment, reader: str = "") -> bool:
        """Whether an edge from the permanent table is true of what is read at this moment."""
        if table in self.hidden or (column and column.startswith(DROPPED)):
            return False
        if table not in self._changing or not moment:
            return True
        history = self.histories[table]
        if history.is_view or self.generated(table, column):
            key = table, column, moment
            if key not in self._views:
                self._views[key] = True
                view = self.tables[table]
                reads = view.by_name[column].reads if column and column in view.by_name else ()
                names = {read[:2] for read in (*reads, *view.row_reads)}
                names |= {(name, None) for name in view.inputs if history.is_view}
                self._views[key] = all(self.is_last(*name, moment, reader) for name in names)
            return self._views[key]
        if column and not history.written.keys() & {column.lower(), UNKNOWN_COLUMNS}:
            return True
        has_last_rows = (column and table == reader) or history.of(None).is_last(moment)
        return bool(has_last_rows) and (not column or history.of(column).is_last(moment))

    def is_mixed(self, table: str, column: str) -> bool:
        """Whether a raw column ends up with sources that its raw values did not have."""

        def brings_others(version: Version | None) -> bool:
            found = output_of(version.rows, column) if version and version.rows else None
            if not (version and found):
                return False
            reads = (*found.reads, *(read for rule in self.rules(version) for read in rule.reads))
            own = {(table, column)} if version.effect is Effect.UPDATE else set()
            return bool(version.guard) or {read[:2] for read in reads} != own

        if (table, column) not in self._mixed:
            history = self.histories[table]
            writes = history.of(column).listed(history.of(column).last)
            self._mixed[table, column] = history.is_raw and any(map(brings_others, writes))
        return self._mixed[table, column]

    def generated(self, table: str, column: str | None) -> Column | None:
        found = self.tables[table].by_name.get(column or "")
        return found if found and found.generated else None

    def giving_rows(self, version: Version) -> tuple[str, ...]:
        """The tables whose rows become the version's."""
        if version not in self._from:
            rows = version.rows
            is_change = version.effect in (Effect.UPDATE, Effect.DELETE)
            self._from[version] = (rows.name,) if rows and is_change else ()
            if rows and not is_change:
                self._from[version] = tuple(n for n in tables_in_from(rows) if n in self.tables)
        return self._from[version]

    def rules(self, version: Version) -> Sequence[RowRule]:
        """An UPDATE or a DELETE does not read its own table as a whole, nor a plain view of it."""
        rows = version.rows
        if not rows or version.effect not in (Effect.UPDATE, Effect.DELETE):
            return rows.row_rules if rows else ()

        def is_other(read: Read) -> bool:
            table = self.tables.get(read.table, rows)
            is_view = table.inputs == (rows.name,) and not table.row_reads
            return read.table != rows.name and not (is_view and self.history(read.table).is_view)

        return [
            replace(rule, reads=tuple(filter(is_other, rule.reads)))
            if rule.keyword == "FROM"
            else rule
            for rule in rows.row_rules
        ]

    def earlier_sources(self, name: str) -> Iterable[str]:
        """What a statement could read through this table, beside what its edges show."""
        history = self.histories.get(name)
        ends = (v for v in history.writes[1:] if not v.partial) if history else ()
        is_rewritten = any(one.effect in (Effect.REPLACE, Effect.UPDATE) for one in ends)
        if history and (name in self.hidden or is_rewritten):
            for version in history.writes:
                yield from version.rows.inputs if version.rows else ()
                yield from filter(None, [version.guard])


def moment_of(version: Version, of_reader: Moment) -> Moment:
    if version.effect is Effect.VIEW:
        return of_reader
    return (version.session, version.moments[0]) if version.moments else None


def output_of(rows: Table, name: str) -> Column | None:
    """The column of a write's query, which may be one of those behind its star."""
    if found := rows.by_name.get(name):
        return found
    found = next((column for column in rows.columns if column.name.lower() == name.lower()), None)
    if found or not (star := rows.by_name.get(UNKNOWN_COLUMNS)):
        return found
    return replace(star, derivations=Field(star.name, reads=star.reads).column(name).derivations())
