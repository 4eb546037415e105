"""Tying gaps to linked tables: stand-ins for faulty ones, and the inputs of unread functions."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    EdgeKind,
    Function,
    Gap,
    Location,
    Read,
    RowRule,
    Table,
    TableKind,
)
from lineage.model.project import name_parts
from lineage.model.versions import STEP_MARK
from lineage.sql.dependencies import Uses
from lineage.sql.resolve.function_bodies import EVERY_COLUMN


def stand_in(name: str, at: Location, outline: Table | None, inputs: Iterable[str]) -> Table:
    """A faulty table, as far as it is known. Its readers may name any column that it could have."""
    table = outline or Table(*name_parts(name), at)
    columns = [replace(c, stored_type=c.declared_type, generated=None) for c in table.columns]
    if not table.fixed_columns and UNKNOWN_COLUMNS not in table.by_name:
        columns.append(Column(UNKNOWN_COLUMNS, table.location))
    reads = tuple(Read(other, None, EdgeKind.JOIN, uncertain=True) for other in inputs)
    rules = (RowRule("FROM", (), reads),) if reads else ()
    return replace(table, columns=tuple(columns), query=None, row_rules=rules)


def set_steps_aside(
    tables: dict[str, Table], names: Container[str]
) -> tuple[dict[str, Table], dict[str, Table]]:
    """The tables as `run` knows them, and those that only the graph knows, or knows better."""
    steps = {name: table for name, table in tables.items() if name in names}
    if not steps:
        return tables, steps
    own = {name: table for name, table in tables.items() if name not in steps}
    for name, table in list(own.items()):
        read = [tables[other] for other in table.inputs if other in names]
        if any(other.is_step for other in read):
            steps[name], own[name] = table, _outline(table, table.kind)
        else:
            own |= {other.name: _outline(other, TableKind.EXTERNAL) for other in read}
    return {name: own[name] for name in tables if name in own}, steps


def _outline(table: Table, kind: TableKind) -> Table:
    columns = (
        Column(c.name, c.location, c.type, stored_type=c.type)
        for c in table.columns
        if not c.hidden
    )
    return Table(table.schema, table.relation, table.location, kind, tuple(columns))


class Calls:
    """Which tables call the functions whose bodies are not followed."""

    def __init__(self, uses: Mapping[str, Uses]) -> None:
        self.functions: dict[str, list[Function]] = {}
        """By the calling table."""
        self._callers: dict[str, list[str]] = {}
        self._circular: dict[str, set[str]] = {}
        for table, used in uses.items():
            for name in {function.name for function in used.functions} | used.other_calls:
                self._callers.setdefault(name, []).append(table)
            if unread := [function for function in used.functions if function.reads]:
                self.functions[table] = unread

    def order(self, inputs: dict[str, list[str]]) -> None:
        """Add what the functions read to their callers' inputs, unless that makes a cycle."""
        added = set()
        for name, functions in self.functions.items():
            own = inputs.setdefault(name, [])
            for other in dict.fromkeys(other for f in functions for other in f.reads):
                if other != name and other not in own:
                    own.append(other)
                    added.add((other, name))
        while added:
            try:
                TopologicalSorter(inputs).prepare()
                return
            except CycleError as error:
                other, name = next(pair for pair in pairwise(error.args[1]) if pair in added)
                inputs[name].remove(other)
                self._circular.setdefault(name, set()).add(other)

    def with_inputs(self, table: Table, tables: Mapping[str, Table]) -> Table:
        """The table, reading each column of the tables that its functions name."""
        barred = {table.name, *self._circular.get(table.name, ())}

        def spelt_out(reads: tuple[Read, ...]) -> tuple[Read, ...]:
            found = []
            for read in reads:
                if read.uncertain and not read.column and read.table in barred:
                    continue
                is_all = read.column == EVERY_COLUMN
                columns = tables[read.table].columns if is_all and read.table in tables else ()
                found += [read._replace(column=c.name) for c in columns if not c.hidden]
                found += [] if is_all else [read]
            return tuple(dict.fromkeys(found))

        columns = (
            replace(
                c, derivations=tuple(replace(w, reads=spelt_out(w.reads)) for w in c.derivations)
            )
            for c in table.columns
        )
        rules = (replace(rule, reads=spelt_out(rule.reads)) for rule in table.row_rules)
        return replace(table, columns=tuple(columns), row_rules=tuple(rules))

    def with_callers(self, gap: Gap, tables: Mapping[str, Table]) -> Gap:
        """A function that only reads runs as it is, once the tables that it reads are there."""
        callers = self._callers.get(gap.function)
        if not callers:
            return replace(gap, changes_rows=False) if gap.function else gap
        if late := [n for name in callers for n in self._circular.get(name, ()) if n in gap.reads]:
            gap = replace(gap, reason=f"{gap.reason}, and reads {late[0]}, made from its result")
        only_reads = not (gap.changes_rows or late)
        columns = [
            (name, column.name)
            for name in (callers if only_reads else ())
            if not _doubts(tables[name].row_reads, gap)
            for column in tables[name].columns
            if _doubts(column.reads, gap)
        ]
        writes = tuple(dict.fromkeys((*callers, *gap.writes)))
        return replace(gap, writes=writes, columns=tuple(columns), changes_rows=not only_reads)


def _doubts(reads: Iterable[Read], gap: Gap) -> bool:
    return any(read.uncertain and read.table in gap.reads for read in reads)


def merged(gaps: Iterable[Gap]) -> Iterator[Gap]:
    """A statement of a routine is one gap, however often the routine is called."""
    found: dict[Gap, list[Gap]] = {}
    for gap in gaps:
        found.setdefault(replace(gap, reads=(), writes=(), checksum=""), []).append(gap)
    for same in found.values():
        reads = dict.fromkeys(name for gap in same for name in gap.reads)
        writes = dict.fromkeys(name for gap in same for name in gap.writes)
        yield replace(same[0], reads=tuple(reads), writes=tuple(writes))


def with_any_tables(gap: Gap, tables: Mapping[str, Table]) -> Gap:
    """List the tables that dynamic SQL could mean. A view has no rows to write."""
    if not (gap.reads_any or gap.writes_any):
        return gap
    named = [name for name in tables if not STEP_MARK.search(name)]
    stored = (name for name in named if tables[name].kind is not TableKind.VIEW)
    reads = (*gap.reads, *(named if gap.reads_any else ()))
    writes = (*gap.writes, *(stored if gap.writes_any else ()))
    return replace(gap, reads=tuple(dict.fromkeys(reads)), writes=tuple(dict.fromkeys(writes)))
