"""Making the model's versions of what the statements wrote, and telling `run` what to refuse."""

from bisect import bisect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import Diagnostics, Gap, Table, TableKind
from lineage.model.edges import Statement
from lineage.model.versions import STEP_MARK, Effect, Version
from lineage.readers.definitions import Resolver
from lineage.readers.sql.final_names import FinalNames
from lineage.readers.sql.run_order import Join, Place
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ScriptTable, Write
from lineage.readers.sql.unfollowed import AS_ONE_QUERY
from lineage.sql.natural_order import naturally

_RowsOf = Callable[[Write, Mapping[str, Table], bool], Table | None]
_MOST_OWN_READS = 2_000
"""To run, each insert that reads its own table needs a further CTE of all that came before."""


class Versions:
    def __init__(self, script: Script, names: FinalNames) -> None:
        self._script, self._names, self._definitions = script, names, script.definitions
        files = {write.place.file for table in names.tables for write in table.all_writes}
        self._ranks = {file: rank for rank, file in enumerate(sorted(files, key=naturally))}
        self._joins = _joins_by_table(script.order.joins, names.tables)
        self._refused: set[ScriptTable] = set()
        self._reading_later: set[Write] = set()
        """Each reads a table into which a later file inserts."""
        self._break_cycles()
        self._refuse_early_reads()

    def add(self, table: ScriptTable, rows_of: _RowsOf) -> None:
        name, definition = self._names.name(table), table.definition
        if table.is_unknown_to_run and not table.is_external:
            self._definitions.steps.add(name)
        if not table.place.is_plain and not table.is_external:
            self._definitions.in_routines[name] = not table.place.scheduled
        if table.writes or table.changes:
            lower = partial(self._lowered, table, rows_of)
            self._definitions.versions.setdefault(name, []).append(lower)
        writes = [write for write in table.changes if not (write.is_idle and table.writes)]
        if definition and not (definition.place.is_plain and not self._reads_variable(definition)):
            writes.insert(0, definition)
        for is_scheduled in (False, True) if not (table.label or table.is_file) else ():
            if own := [one for one in writes if bool(one.place.scheduled) == is_scheduled]:
                reason = f"{own[0].verb} {name} is not one query, but changes a table step by step"
                self._refuse(table, own, reason, AS_ONE_QUERY, changes_rows=not is_scheduled)

    def _reads_variable(self, write: Write) -> bool:
        return any(reference.table and reference.table.label for reference in write.references)

    def _gap(self, table: ScriptTable, writes: list[Write], reason: str, fix: str) -> Gap:
        reads = (self._names.of_reference(r) for write in writes for r in write.references)
        name = self._names.name(table)
        return Gap(writes[0].location, reason, fix, tuple(dict.fromkeys(reads)), (name,))

    def _refuse(
        self,
        table: ScriptTable,
        writes: list[Write],
        reason: str,
        fix: str,
        changes_rows: bool = True,
    ) -> None:
        self._refused.update([table] * changes_rows)
        gap = self._gap(table, writes, reason, fix)
        self._definitions.not_run.append(replace(gap, changes_rows=changes_rows))

    def _break_cycles(self) -> None:
        """In `a → b → a` the second `a` is a later version, which `run` cannot build."""
        script, name = self._script, self._names.name
        for table in self._names.tables:
            reads = (r for write in table.inserts for r in write.references if r.table is table)
            is_refused = any(not (w.is_idle or w.place.scheduled) for w in table.changes)
            if sum(1 for _ in reads) > _MOST_OWN_READS or (is_refused and table.inserts[1:]):
                table.keep_from_run()
        needs = {
            table: set(filter(None, map(script.target, table.references(in_run=True))))
            - (set() if table.definition and not table.inserts else {table})
            for table in self._names.tables
        }
        while cycle := _a_cycle(needs):
            pairs = list(pairwise(cycle))
            inserts = [
                (write.place.number, table)
                for source, table in pairs
                for write in table.inserts
                if source in map(script.target, write.references)
            ]
            early = [pair for pair in pairs if _is_made_later(*pair)]
            if inserts:
                table = max(inserts, key=lambda pair: pair[0])[1]
                table.keep_from_run()
                needs[table] = set(filter(None, map(script.target, table.references(in_run=True))))
                continue
            source, table = (early or pairs)[0]  # linking reports any other cycle
            needs[table].remove(source)
            if early:
                self._definitions.early_reads.add((name(table), name(source)))
                reason = f"it reads {name(source)} before that is made anew"
                self._refuse(table, table.writes, reason, "give the two tables different names")

    def _refuse_early_reads(self) -> None:
        """`run` fills a table in one go, so nothing can read it between two inserts."""

        @cache
        def behind(table: ScriptTable) -> list[ScriptTable]:
            def sources(one: ScriptTable) -> list[ScriptTable]:
                is_view = one.kind is TableKind.VIEW or one.partition
                return [r.table for r in one.references() if r.table] if is_view else []

            return [one for one in reachable([table], sources) if one.inserts]

        @cache
        def inserts(table: ScriptTable) -> tuple[int, dict[str, Write], int]:
            """The number of its first rows, each file's last insert, and the last file's rank."""
            placed = sorted(table.writes, key=lambda write: write.place.number)
            first = next(write.place.number for write in placed if not write.is_empty)
            last = {write.place.file: write for write in placed}
            return first, last, max(map(self._ranks.__getitem__, last))

        def next_insert(write: Write, table: ScriptTable) -> tuple[ScriptTable, Write] | None:
            read = filter(None, map(self._script.target, write.references))
            named = {reference.table for reference in write.references}
            for each, source in ((t, one) for t in read for one in behind(t) if one is not table):
                first, last, rank = inserts(source)
                later = last.get(write.place.file, write)
                if each in named and first < write.place.number < later.place.number:
                    return source, later
                if rank > self._ranks[write.place.file]:
                    self._reading_later.add(write)
            return None

        for table in (table for table in self._names.tables if table.kind is TableKind.TABLE):
            for write in (write for write in table.writes if not write.is_empty):
                if early := next_insert(write, table):
                    reason = (
                        f"{self._names.name(table)} reads {self._names.name(early[0])} before the "
                        f"INSERT at line {early[1].location.line} adds to it"
                    )
                    fix = "move this statement after that INSERT, or insert into a second table"
                    self._refuse(table, [write], reason, fix)
                    break

    def _runs(self, table: ScriptTable) -> bool:
        """Whether `run` builds it. It then has the rows of all files' inserts into its sources."""
        needed = reachable(
            [table], lambda one: filter(None, map(self._script.target, one.references(in_run=True)))
        )
        return bool(self._script.traits.tool_connection) and self._refused.isdisjoint(needed)

    def _number(self, place: Place, number: int) -> int:
        """Files count in the order of the numbers in their names, and uncalled routines last."""
        rank = len(self._ranks) if place.scheduled else self._ranks.get(place.file, 0)
        return rank * (self._script.order.now + 1) + number

    def _version(
        self, effect: Effect, place: Place, moments: list[int], table: ScriptTable
    ) -> Version:
        return Version(
            effect,
            self._number(place, place.number),
            place.session,
            tuple(self._number(place, moment) for moment in moments),
            guard=place.guard if effect is not Effect.JOIN else "",
            is_scheduled=bool(place.scheduled) and not table.is_step,
            is_first=table.declared and place.session == table.place.session,
        )

    def _lowered(
        self, table: ScriptTable, rows_of: _RowsOf, tables: Mapping[str, Table], resolve: Resolver
    ) -> Iterator[Version]:
        name, changes = self._names.name(table), set(table.changes)
        if table.is_external and tables[name].query:  # of another language
            yield Version(Effect.REPLACE, rows=tables[name], is_first=True)
        writes, has_own = table.all_writes, False
        for write in writes:
            found, rows = Diagnostics(), None
            effect, place = _effect(write, table), write.place
            is_shape = write is table.definition and writes[1:] and _has_no_rows(write)
            with found.collecting():
                if write.query.args and not is_shape:
                    rows = rows_of(write, tables, write in changes)
                    if not rows and has_own:
                        continue
                    has_own |= not rows
                    rows = resolve(rows, found) if rows else tables[name]
            for error in found:
                gap = self._gap(table, [write], "", "")
                message = error.message.replace(name, table.label or name)
                error = replace(error, message=STEP_MARK.sub("", message))
                gap = Gap.of_error(error, write.location, reads=gap.reads, writes=gap.writes)
                is_inside = place.is_in_block or place.branches or table.label
                self._definitions.gaps.append(
                    gap.as_warning(not place.scheduled) if is_inside else gap
                )
            is_timed = effect is not Effect.VIEW and not table.is_kept_current
            is_timed &= not (write in self._reading_later and self._runs(table))
            version = self._version(effect, place, [place.moment] * is_timed, table)
            target = table.label or STEP_MARK.sub("", str(table.name._replace(database="")))
            statement = Statement(version.number, write.verb, target, write.location, place.routine)
            ends = tuple(self._number(place, number) for number in write.ends)
            yield replace(version, statement=statement, rows=rows, partial=write.partial, ends=ends)
        for join in self._joins.get(table, ()):
            yield self._version(Effect.JOIN, join.place, join.moments, table)


def _effect(write: Write, table: ScriptTable) -> Effect:
    if write is not table.definition:
        return write.effect
    if table.kind is TableKind.VIEW or table.partition:
        return Effect.VIEW
    # A statement may come before the one that creates its table.
    is_late = any(w.place.number < write.place.number for w in (*table.inserts, *table.changes))
    return Effect.INSERT if is_late else Effect.REPLACE


def _has_no_rows(write: Write) -> bool:
    """It only gives the table its columns, as with `WHERE 1 = 0` or `LIMIT 0`."""
    where, limit = (write.query.args.get(key) for key in ("where", "limit"))
    test = where and where.this.unnest()
    is_false = (
        isinstance(test, exp.EQ)
        and test.left.is_int
        and test.right.is_int
        and test.left != test.right
    )
    is_cut = limit and limit.expression == exp.Literal.number(0)
    return bool(write.is_empty or is_false or is_cut or test == exp.false())


def _a_cycle(needs: dict[ScriptTable, set[ScriptTable]]) -> list[ScriptTable]:
    """Each is read by the next. The tables that need none of a cycle are taken out."""
    order = TopologicalSorter(needs)
    try:
        order.prepare()
    except CycleError as error:
        while ready := order.get_ready():
            order.done(*ready)
            for table in ready:
                needs.pop(table, None)
        return list(error.args[1])
    return []


def _is_made_later(source: ScriptTable, reader: ScriptTable) -> bool:
    """Then the reader can only have read an earlier table of that name."""
    if not (source.definition and reader.definition and source.kind is TableKind.TABLE):
        return False
    read, made = reader.definition.place, source.definition.place
    is_later = read.session == made.session and read.number <= made.number
    return reader.kind is TableKind.TABLE and (is_later or source is reader)


def _joins_by_table(joins: list[Join], tables: list[ScriptTable]) -> dict[ScriptTable, list[Join]]:
    """A join matters to the tables that change between its moments."""
    changed: dict[int, set[ScriptTable]] = {join.number: set() for join in joins}
    for table in tables if joins else ():
        writes = table.all_writes
        if writes[1:] or not (table.definition or table.label):
            for write in writes:
                changed.setdefault(write.place.number, set()).add(table)
    numbers, found = sorted(changed), dict[ScriptTable, list[Join]]()
    for join in joins:
        ends = min(join.number, *join.moments), max(join.number, *join.moments)
        first, last = (bisect(numbers, end) for end in ends)
        changed[join.number] = set().union(*(changed[number] for number in numbers[first:last]))
        for table in changed[join.number]:
            found.setdefault(table, []).append(join)
    return found
