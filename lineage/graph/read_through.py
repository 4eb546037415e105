"""Following a read through steps, down to the permanent tables.

The resolver has said what each write reads. A read of a temporary table, of a variable, or of a
version whose sources have changed since, stands for what the writes behind it read.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

from sqlglot import exp

from lineage.graph.reaching_writes import History, Moment
from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    Derivation,
    EdgeKind,
    Project,
    Read,
    RowRule,
    Table,
)
from lineage.model.versions import DROPPED, STEP_MARK, Effect, Version
from lineage.sql.names import name_of, table_references
from lineage.sql.resolve.relation import Field, through
from lineage.sql.trees import nodes_of

_SAME, _CONDITIONAL = EdgeKind.IDENTITY, EdgeKind.CONDITIONAL
_MOST_SHOWN = 200
"""A column is not shown with the statements of another table that has more than these."""
_Reads = dict[Read, bool]
"""True for a whole table that only counts if none of its columns is read."""


def tables_in_from(table: Table) -> tuple[str, ...]:
    """Those that its query takes its rows from."""
    references = table_references(table.query, table.dialect, _OTHER_CLAUSES) if table.query else ()
    return tuple(dict.fromkeys(name_of(node) for node in references))


_OTHER_CLAUSES = {*exp.Select.arg_types, "on"} - {"from_", "joins", "laterals", "with_"}
"""A table in a subquery of an expression has edges of its own."""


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
        self.summaries: dict[Read, tuple[int, Walk, _Reads]] = {}
        """For a long history: the last set of writes that was followed, and what it led to."""
        self._from: dict[Version, tuple[str, ...]] = {}
        self._views: dict[tuple[str, str | None, Moment], bool] = {}

    def history(self, name: str) -> History:
        """A table of another language has one version."""
        table = self.tables.get(name)
        own = Version(Effect.REPLACE, rows=table) if table and table.query else Version(Effect.LOAD)
        return self.histories.get(name) or History([own])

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
        reads = {read[:2] for one in self.tables[name].columns for read in one.reads}
        reads |= {read[:2] for read in self.tables[name].row_reads} | {(n, None) for n in inputs}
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


class _Visit(NamedTuple):
    read: Read
    """With the part that it plays in the result. For rows, IDENTITY gives the result its own."""
    moment: Moment
    into: _Reads | None
    """The reads of the nearest expression that is shown. None at the start."""


class Walk:
    """Folds the columns and the rows of one permanent table. Without a name, it shows nothing."""

    def __init__(self, name: str, steps: Steps) -> None:
        self.name, self.steps, self.history = name, steps, steps.history(name)
        self.row_sources: dict[str, None] = {}
        self.passed: set[str] = set()
        self.parts: dict[tuple[Version, str | None], None] = {}
        """Each write that was passed, with its output; None stands for its rows."""
        self.summarises = True

    def in_order(self, version: Version) -> tuple[bool, int]:
        """The session that creates the table comes first."""
        first = self.history.writes[0]
        return first.is_first and version.session != first.session, version.number

    def column(self, column: Column) -> Column:
        if column.generated or column.decided_by:
            return column
        ways: list[Derivation] = []
        for version, way, reads in self._walk(column.name, ()):
            assert isinstance(way, Derivation)
            rules = (
                version.rows.row_rules if version.rows and version.effect is Effect.UPDATE else ()
            )
            tests = tuple(test for rule in rules for test in rule.expressions)
            steps = tuple(step for step in way.steps if not _reads_variable(step[1]))
            ways.append(Derivation(way.expression, reads, steps, version.statement, tests))
        functions = tuple(self._functions)
        is_emptied = all(one.effect is Effect.REPLACE for one in self.history.writes)
        keeps_raw = (self._keeps_raw or is_emptied) and self.history.is_raw
        own = column.derivations if keeps_raw and column.source else ()
        source = column.source if keeps_raw else None
        return replace(column, derivations=(*own, *ways), functions=functions, source=source)

    def row_rules(self, columns: Sequence[Column]) -> tuple[RowRule, ...]:
        found = self._walk(None, (read for column in columns for read in column.reads))
        return tuple(
            RowRule(
                rule.keyword,
                tuple(filterfalse(_reads_variable, rule.expressions)),
                reads,
                version.statement,
            )
            for version, rule, reads in found
            if isinstance(rule, RowRule) and (reads or rule.keyword != "FROM")
        )

    def _walk(
        self, column: str | None, others: Iterable[Read]
    ) -> Iterator[tuple[Version, Derivation | RowRule, tuple[Read, ...]]]:
        self._follow_all(_Visit(Read(self.name, column, _SAME), None, None))
        named = {r.table for reads in (others, *self._shown.values()) for r in reads if r.column}
        merged: dict[object, tuple[Version, Derivation | RowRule, dict[Read, None]]] = {}
        for version, part in sorted(self._shown, key=lambda key: self.in_order(key[0])):
            key: object = version, part
            if version.statement and version.statement.routine:  # each call repeats it
                trees = part.expressions if isinstance(part, RowRule) else part.expression
                key = version.statement[1:], trees
            reads = merged.setdefault(key, (version, part, {}))[2]
            found = self._shown[version, part].items()
            reads.update((r, None) for r, is_weak in found if not (is_weak and r.table in named))
        return ((version, part, tuple(reads)) for version, part, reads in merged.values())

    def _follow_all(self, start: _Visit) -> None:
        self._shown: dict[tuple[Version, Derivation | RowRule], _Reads] = {}
        self._seen: dict[tuple[Read, Moment], int] = {}
        self._functions: dict[str, None] = {}
        self._start, self._keeps_raw = start.read[:2], False
        self._waiting = deque([start])
        while self._waiting:
            self._visit(*self._waiting.popleft())

    def _visit(self, read: Read, moment: Moment, into: _Reads | None) -> None:
        steps, (table, column, *_) = self.steps, read
        history = self.history if table == self.name else steps.histories.get(table)
        if made := steps.generated(table, column):
            for one in made.reads:
                self._follow(one, read, moment, {} if into is None else into, (table,))
            return
        if not history:
            return
        reaching, key = history.of(column), (read, moment if history.is_view else None)
        seen = self._seen.get(key, 0)
        new = reaching.at(moment) & ~seen
        if not new:
            return
        self._seen[key] = seen | new
        is_long = self.summarises and steps.depths.get(table, 0) > _MOST_SHOWN
        if is_long and into is not None and table != self.name:
            new &= ~self._add_summary(read, moment, reaching.at(moment), into)
        for version in reaching.listed(new):
            if not version or version.effect is Effect.LOAD:
                self._keeps_raw |= (table, column) == self._start and read.kind.flows
                if into is not None and table not in steps.hidden:
                    self._add(read, into)
            elif not version.statement and into is not None and table != self.name:
                self._add(read, into)  # another language made it, and may have given it tags
            elif column is None:
                self._visit_rows(version, read, moment_of(version, moment), into)
            else:
                self._visit_column(version, read, moment_of(version, moment), into)

    def _add_summary(self, read: Read, moment: Moment, writes: int, into: _Reads) -> int:
        """Many tables may read one long history, so they share what it leads to, unshown.

        Returns those of the writes that are dealt with.
        """
        key = Read(read.table, read.column, _SAME if read.column else read.kind)
        if self.name and self.history.is_steady:
            walk, found = Walk("", self.steps), _Reads()
            walk._follow_all(_Visit(key, moment, found))
            self.steps.summaries[key] = writes, walk, found
        known, walk, found = self.steps.summaries.get(key, (0, self, {}))
        if not known or known & ~writes:
            return 0
        self.row_sources.update(walk.row_sources)
        self.passed |= walk.passed & self.steps.in_gaps
        self._functions.update(walk._functions)
        for (table, column, kind, uncertain, _), is_weak in found.items():
            part = through(read.kind, kind) if read.column else kind
            self._add(Read(table, column, part, uncertain or read.uncertain), into, is_weak)
        return known

    def _visit_column(self, version: Version, read: Read, at: Moment, into: _Reads | None) -> None:
        rows, giving = version.rows, self.steps.giving_rows(version)
        column = _output(rows, read.column or "") if rows else None
        if not (rows and column):
            return
        self.parts[version, column.name] = None
        if version.effect is Effect.UPDATE:
            self.parts[version, None] = None
        self._functions.update(dict.fromkeys(column.functions))
        for way in column.derivations:
            if into is None or (read.kind.flows and self.name):
                reads = self._shown.setdefault((version, way), {})
            else:
                reads = into
            for one in way.reads:
                self._follow(one, read, at, reads, giving)
            if version.effect is Effect.UPDATE:
                test = read._replace(kind=through(read.kind, _CONDITIONAL))
                for rule in self.steps.rules(version):
                    for one in rule.reads:
                        self._follow(one, test, at, reads, giving)
                self._follow_guard(version, test, reads)

    def _visit_rows(self, version: Version, read: Read, at: Moment, into: _Reads | None) -> None:
        giving, is_shown = (
            self.steps.giving_rows(version),
            into is None or (read.kind is _SAME and bool(self.name)),
        )
        self.parts[version, None] = None
        into = {} if into is None else into
        for rule in self.steps.rules(version):
            reads = self._shown.setdefault((version, rule), {}) if is_shown else into
            for one in rule.reads:
                self._follow(one, read, at, reads, giving)
        for table in giving if version.effect is not Effect.DELETE else ():
            self._follow(Read(table, None, _SAME), read, at, into, giving, is_weak=True)
        if version.guard:
            is_value = version.effect is Effect.REPLACE and not is_shown
            kind = through(read.kind, _CONDITIONAL if is_value else EdgeKind.FILTER)
            reads = self._shown.setdefault((version, self._test(version)), {}) if is_shown else into
            self._follow_guard(version, read._replace(kind=kind), reads)

    def _test(self, version: Version) -> RowRule:
        history = self.steps.histories.get(version.guard)
        rules = (
            (rule for one in history.writes for rule in self.steps.rules(one)) if history else ()
        )
        tests = (test for rule in rules for test in rule.expressions if not _reads_variable(test))
        return RowRule("IF", tuple(tests), ())

    def _follow_guard(self, version: Version, outer: Read, into: _Reads) -> None:
        if version.guard:
            moment = version.session, version.number
            self._follow(Read(version.guard, None, _SAME), outer, moment, into, ())

    def _follow(
        self,
        read: Read,
        outer: Read,
        moment: Moment,
        into: _Reads,
        giving_rows: tuple[str, ...],
        is_weak: bool = False,
    ) -> None:
        """One read of a write, whose result plays the part of `outer`."""
        table, column, kind, uncertain = read[:4]
        read = Read(table, column, through(outer.kind, kind), uncertain or outer.uncertain)
        if self.steps.is_last(table, column, moment, self.name):
            self._add(read, into, is_weak)
            return
        self.passed.add(table)
        self._waiting.append(_Visit(read, moment, into))
        if column and table not in giving_rows:  # in a subquery, its rows steer the value
            kind = EdgeKind.TRANSFORMATION if read.kind.flows else read.kind
            self._waiting.append(_Visit(read._replace(column=None, kind=kind), moment, into))

    def _add(self, read: Read, into: _Reads, is_weak: bool = False) -> None:
        if not read.column and read.kind is _SAME:
            self.row_sources.update({read.table: None} if read.table != self.name else {})
        elif not read.column and read.kind is EdgeKind.TRANSFORMATION:
            into.setdefault(read._replace(kind=EdgeKind.FILTER), True)
        else:
            is_counted = read.kind in (EdgeKind.AGGREGATION, EdgeKind.WINDOW)
            into[read] = is_weak and not is_counted and into.get(read, True)


def _reads_variable(tree: exp.Expr) -> bool:
    """Such a tree is ours. The statement that sets the variable is shown instead."""
    return any(STEP_MARK.search(node.name) for node in nodes_of(tree, exp.Table))


def _output(rows: Table, name: str) -> Column | None:
    """The column of a write's query, which may be one of those behind its star."""
    if found := rows.by_name.get(name):
        return found
    found = next((column for column in rows.columns if column.name.lower() == name.lower()), None)
    if found or not (star := rows.by_name.get(UNKNOWN_COLUMNS)):
        return found
    return replace(star, derivations=Field(star.name, reads=star.reads).column(name).derivations())
