"""Folding a script's steps away, so that only its permanent tables are left."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from lineage.graph.read_through import StepWalk, Summaries
from lineage.graph.script_steps import Steps
from lineage.graph_search import deepest_first, reachable
from lineage.model import Column, Gap, Project, Table, TableKind
from lineage.model.versions import DROPPED, RAW, Effect, Version


def fold_steps(project: Project) -> Project:
    steps = Steps(project)
    shared = Summaries("", steps)
    walks = {
        name: StepWalk(name, steps, shared) for name in steps.tables if steps.needs_folding(name)
    }
    tables = {
        name: _folded(table, walks[name]) if name in walks else table
        for name, table in steps.tables.items()
        if name not in steps.hidden
    }
    _add_columns_read(tables, walks, steps)
    row_sources = {name: tuple(walk.row_sources) for name, walk in walks.items()}
    for name in walks:
        tables[name] = _with_inputs(tables[name], row_sources[name], tables)
    return replace(
        project,
        tables=_in_order(tables) if walks else tables,
        versions={name: _behind(walk) for name, walk in walks.items()},
        steps={},
        row_sources=row_sources,
        gaps=_moved(project.gaps, walks, steps),
    )


def _folded(table: Table, walk: StepWalk) -> Table:
    history = walk.history
    listed = {name.lower() for name in table.by_name}
    columns = [c for c in table.columns if history.is_raw or not (c.hidden and c.source)]
    for version in history.writes:  # a write may fill columns that no statement has declared
        rows = version.rows if version.effect is not Effect.DELETE else None
        takes_all = table.kind is TableKind.EXTERNAL or version.effect is Effect.REPLACE
        for name in (rows.outputs if takes_all else rows.output_names) if rows else ():
            if name.lower() not in listed and not name.startswith(DROPPED):
                listed.add(name.lower())
                columns.append(Column(name, table.location))
    table = replace(table, columns=tuple(map(walk.column, columns)))
    table = replace(table, row_rules=walk.row_rules(table.columns))
    if not history.gets_rows:
        return table
    adding = (one.rows for one in history.writes if one.effect in (Effect.INSERT, Effect.REPLACE))
    rows = table if table.query else next(filter(None, adding), table)
    return replace(
        table,
        kind=TableKind.TABLE if table.kind is TableKind.EXTERNAL else table.kind,
        query=rows.query,
        dialect=rows.dialect,
        outputs=tuple(column.name for column in table.columns if column.derivations),
        loading=table.loading if history.is_loaded else None,
    )


def _add_columns_read(
    tables: dict[str, Table], walks: Mapping[str, StepWalk], steps: Steps
) -> None:
    """A table that nothing describes has the columns that are read of it. So have raw values."""
    waiting = [read for name in walks for read in tables[name].all_reads]
    added: dict[str, dict[str, Column]] = {}
    for read in waiting:
        source, name, table = read.table, read.column, tables.get(read.table)
        if not (table and name) or name in table.by_name or name in added.get(source, ()):
            continue
        if name.endswith(RAW):
            column = _raw(name.removesuffix(RAW), steps.tables[source])
            waiting.append(read._replace(column=column.field_of))
        else:
            column = (walks.get(source) or StepWalk(source, steps)).column(
                Column(name, table.location)
            )
        added.setdefault(source, {})[name] = column
        waiting += column.reads
    for source, found in added.items():
        columns = (*tables[source].columns, *(found[name] for name in sorted(found)))
        tables[source] = replace(tables[source], columns=columns)


def _raw(name: str, table: Table) -> Column:
    """It counts as a part of the column, so that what is downstream of that includes it."""
    whole = table.by_name.get(name) or Column(name, table.location)
    whole = whole if whole.source else replace(whole, derivations=(), functions=())
    return replace(whole, name=name + RAW, field_of=name, hidden=True)


def _with_inputs(table: Table, row_sources: tuple[str, ...], tables: Mapping[str, Table]) -> Table:
    keys = tuple(key for key in table.foreign_keys if key.table in tables)
    names = {*row_sources, *(read.table for read in table.all_reads), *(key.table for key in keys)}
    return replace(table, foreign_keys=keys, inputs=tuple(sorted(names - {table.name})))


def _in_order(tables: dict[str, Table]) -> dict[str, Table]:
    """Each after its inputs, but for those that are made from it in turn."""
    names = deepest_first(tables, lambda name: (n for n in tables[name].inputs if n in tables))
    return {name: tables[name] for name in names}


def _behind(walk: StepWalk) -> tuple[Version, ...]:
    return tuple(sorted({*walk.history.writes, *(one for one, _ in walk.parts)}, key=walk.in_order))


def parts_behind(name: str, steps: Steps) -> dict[str | None, list[tuple[Version, str | None]]]:
    """For each column, and with None for the rows: the writes' outputs and rows that decide it."""
    table, found = _folded(steps.tables[name], StepWalk(name, steps)), {}
    for column in (*table.columns, None):
        walk = StepWalk(name, steps)
        if column:
            walk.column(column)
        else:
            walk.row_rules(())
        found[column.name if column else None] = sorted(
            walk.parts, key=lambda part: walk.in_order(part[0])
        )
    return found


def _moved(gaps: tuple[Gap, ...], walks: Mapping[str, StepWalk], steps: Steps) -> tuple[Gap, ...]:
    """A gap that touches a step touches the permanent tables before and after it."""
    after: dict[str, list[str]] = {}
    for name, walk in walks.items() if gaps else ():
        for step in walk.passed:
            after.setdefault(step, []).append(name)
    earlier = cache(lambda name: tuple(dict.fromkeys(steps.earlier_sources(name))))
    reads = [reachable(gap.reads, earlier) for gap in gaps]
    # A step stays in two gaps that it leads from one to the other.
    writers = Counter(name for gap in gaps for name in gap.writes)
    left_out = steps.hidden - {
        name
        for gap, read in zip(gaps, reads, strict=True)
        for own in [set(gap.writes)]
        for name in steps.hidden.intersection(read)
        if writers[name] > (name in own)
    }
    moved = []
    for gap, read in zip(gaps, reads, strict=True):
        writes = dict.fromkeys((*gap.writes, *(n for w in gap.writes for n in after.get(w, ()))))
        reading, writing = (
            tuple(n for n in names if n not in left_out) for names in (read, writes)
        )
        moved.append(replace(gap, reads=reading, writes=writing))
    return tuple(moved)
