"""Following a read through steps, down to the permanent tables.

The resolver has said what each write reads. A read of a temporary table, of a variable, or of a
version whose sources have changed since, stands for what the writes behind it read.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

from sqlglot import exp

from lineage.graph.reaching_writes import Moment
from lineage.graph.script_steps import Source, Steps, moment_of, output_of
from lineage.graph_search import Gathered, deepest_first
from lineage.model import Column, Derivation, EdgeKind, Read, RowRule
from lineage.model.versions import RAW, STEP_MARK, Effect, Version
from lineage.sql.resolve.relation import through
from lineage.sql.trees import nodes_of

_SAME, _CONDITIONAL = EdgeKind.IDENTITY, EdgeKind.CONDITIONAL
_MOST_SHOWN = 200
"""Where a table has more writes, only the column that they set is shown with them."""
_Reads = dict[Read, bool]
"""True for a whole table that only counts if none of its columns is read."""
_Writes = tuple[Source, int, int]
"""The writes that a read sees, as bits, and the highest bit: powers of two have only 61 hashes."""


def _writes(source: Source, bits: int) -> _Writes:
    return source, bits, bits.bit_length()


class StepWalk:
    """Folds the columns and the rows of one permanent table."""

    shows = True

    def __init__(self, name: str, steps: Steps, shared: "Summaries | None" = None) -> None:
        self.name, self.steps, self.history = name, steps, steps.history(name)
        self._shared = shared
        """For the long histories of other tables. Without it, every write is visited."""
        self._own = Summaries(name, steps) if shared else None
        self._hops: dict[_Writes, _Hop] = {}
        self._begin(("", None))
        self.row_sources: dict[str, None] = {}
        self.passed: set[str] = set()
        self.parts: dict[tuple[Version, str | None], None] = {}
        """Each write that was passed, with its output; None stands for its rows."""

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
        self._begin((self.name, column))
        self._wait(Read(self.name, column, _SAME), None, None)
        self._drain()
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

    def _begin(self, start: tuple[str, str | None]) -> None:
        self._shown: dict[tuple[Version, Derivation | RowRule], _Reads] = {}
        self._seen: dict[object, int] = {}
        self._functions: dict[str, None] = {}
        self._start, self._keeps_raw = start, False
        self._waiting: list[tuple[_Writes, _Reads | None]] = []
        """Each with the reads of the nearest expression that is shown; at the start, None."""

    def _wait(self, read: Read, moment: Moment, into: _Reads | None) -> None:
        is_written = read.table in self.steps.histories or read.table == self.name
        if is_written or self.steps.generated(read.table, read.column):
            self._waiting.append((_writes(*self.steps.seen_by(read, moment)), into))

    def _drain(self) -> None:
        for writes, into in self._waiting:  # it grows meanwhile
            if made := (source := writes[0]).generated:
                for one in made.reads:
                    reads = {} if into is None else into
                    self._follow(one, source.read, source.moment, reads, (source.read.table,))
            else:
                self._visit(writes, into)
        self._waiting.clear()

    def _unseen(self, key: object, bits: int) -> int:
        seen = self._seen.get(key, 0)
        self._seen[key] = seen | bits
        return bits & ~seen

    def _visit(self, writes: _Writes, into: _Reads | None) -> None:
        source, read = writes[0], writes[0].read
        if not (bits := self._unseen(source, writes[1])):
            return
        is_long = self.steps.depths.get(read.table, 0) > _MOST_SHOWN
        is_shown = not is_long and (read.kind.flows if read.column else read.kind is _SAME)
        if is_shown or into is None or not (self._shared and self._own) or read[:2] == self._start:
            self._visit_each(source, bits, into)
        elif is_long:
            summaries = self._own if read.table == self.name else self._shared
            new = self._unseen(summaries, summaries.behind(writes))
            for found in reversed(summaries.found.listed(new, new.bit_count())):
                if isinstance(found, _Name):
                    self.passed.update([found.text] * found.is_step)
                    self._functions.update({} if found.is_step else {found.text: None})
                else:
                    self._add(found[0], into, found[1])
        else:
            self._repeat(_writes(source, bits), self._shared._hops, into)

    def _repeat(self, writes: _Writes, of_all: "dict[_Writes, _Hop]", into: _Reads) -> None:
        if not (hop := self._hops.get(writes)):
            if not (hop := of_all.get(writes)) or self.name in hop.tables:
                hop = _Hop(self.name, self.steps, writes)
                of_all.update({} if self.name in hop.tables else {writes: hop})
            self._hops[writes] = hop
            self.passed |= hop.passed
            self.parts |= hop.parts
        for read, is_weak in hop.reads:
            self._add(read, into, is_weak)
        self._functions |= hop._functions
        self._waiting += [(one, into) for one, _ in hop._waiting]

    def _visit_each(self, source: Source, bits: int, into: _Reads | None) -> None:
        read, moment, (table, column) = source.read, source.moment, source.read[:2]
        for version in source.reaching.listed(bits) if bits else ():
            if not version or version.effect is Effect.LOAD:
                is_start = (table, column) == self._start
                self._keeps_raw |= is_start and read.kind.flows
                if into is not None and table not in self.steps.hidden:
                    is_apart = column and not is_start and self.steps.is_mixed(table, column)
                    self._add(read._replace(column=f"{column}{RAW}") if is_apart else read, into)
            elif not version.statement and into is not None and table != self.name:
                self._add(read, into)  # another language made it, and may have given it tags
            elif column is None:
                self._visit_rows(version, read, moment_of(version, moment), into)
            else:
                self._visit_column(version, read, moment_of(version, moment), into)

    def _visit_column(self, version: Version, read: Read, at: Moment, into: _Reads | None) -> None:
        rows, giving = version.rows, self.steps.giving_rows(version)
        column = output_of(rows, read.column or "") if rows else None
        if not (rows and column):
            return
        self.parts[version, column.name] = None
        if version.effect is Effect.UPDATE:
            self.parts[version, None] = None
        self._functions.update(dict.fromkeys(column.functions))
        for way in column.derivations:
            if into is None or (read.kind.flows and self.shows):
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
        giving = self.steps.giving_rows(version)
        is_shown = into is None or (read.kind is _SAME and self.shows)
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
        self._wait(read, moment, into)
        if column and table not in giving_rows:  # in a subquery, its rows steer the value
            kind = EdgeKind.TRANSFORMATION if read.kind.flows else read.kind
            self._wait(Read(table, None, kind, read.uncertain), moment, into)

    def _add(self, read: Read, into: _Reads, is_weak: bool = False) -> None:
        if not read.column and read.kind is _SAME:
            self.row_sources.update({read.table: None} if read.table != self.name else {})
        elif not read.column and read.kind is EdgeKind.TRANSFORMATION:
            into.setdefault(read._replace(kind=EdgeKind.FILTER), True)
        else:
            is_counted = read.kind in (EdgeKind.AGGREGATION, EdgeKind.WINDOW)
            into[read] = is_weak and not is_counted and into.get(read, True)


class _Hop(StepWalk):
    """What some writes that only steer read, noted once for the many columns that pass them."""

    def __init__(self, reader: str, steps: Steps, writes: _Writes) -> None:
        super().__init__(reader, steps)
        self.reads: list[tuple[Read, bool]] = []
        self._visit_each(*writes[:2], {})
        self.tables = {writes[0].read.table, *self.passed, *(r.table for r, _ in self.reads)}
        """The walks of these may see something else than all others do."""

    def _add(self, read: Read, into: _Reads, is_weak: bool = False) -> None:
        self.reads.append((read, is_weak))


class _Name(NamedTuple):
    """The name of a step which is passed on the way, or else of a function."""

    text: str
    is_step: bool


class Summaries(StepWalk):
    """What the writes of long histories lead to, worked out once for all the columns that ask."""

    shows = False

    def __init__(self, reader: str, steps: Steps) -> None:
        super().__init__(reader, steps)
        self.found: Gathered[_Writes, tuple[Read, bool] | _Name] = Gathered({}, ())
        self._links: dict[_Writes, list[_Writes]] = {}

    def behind(self, writes: _Writes) -> int:
        """As bits of `found`."""
        if writes not in self._links:
            self._things: list[tuple[_Writes, tuple[Read, bool] | _Name]] = []
            new = deepest_first([writes], self._new_links)
            self.found.add({one: self._links[one] for one in new}, self._things)
        return self.found.bits(writes)

    def _new_links(self, writes: _Writes) -> list[_Writes]:
        """Several writes are the last and those before it, which earlier reads have often seen."""
        source, bits, length = writes
        last, into = (1 << length) >> 1, _Reads()
        self._next = self._links[writes] = []
        if last != bits:
            self._next += _writes(source, bits ^ last), _writes(source, last)
        else:
            self.row_sources, self.passed, self._functions = {}, set(), {}
            self._visit_each(source, last, into)
            self._drain()
            into.update((Read(table, None, _SAME), False) for table in self.row_sources)
            names = [_Name(name, False) for name in self._functions]
            names += (_Name(name, True) for name in self.passed & self.steps.in_gaps)
            self._things += ((writes, read) for read in into.items())
            self._things += ((writes, name) for name in names)
        return [one for one in self._next if one not in self._links]

    def _visit(self, writes: _Writes, into: _Reads | None) -> None:
        self._next.append(writes)


def _reads_variable(tree: exp.Expr) -> bool:
    """Such a tree is ours. The statement that sets the variable is shown instead."""
    return any(STEP_MARK.search(node.name) for node in nodes_of(tree, exp.Table))
