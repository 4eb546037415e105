"""For each operator: which rows of its inputs are behind some rows of its own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from sqlglot import exp

from lineage.tracer import doubts
from lineage.tracer.backward.demands import Asker, Demand, Role, identity
from lineage.tracer.backward.through_windows import ask_windows
from lineage.tracer.operators import kinds as op
from lineage.tracer.operators.base import Rows
from lineage.tracer.operators.column_variables import Variable, substituted, variable_for, variables
from lineage.tracer.operators.kinds import Judged
from lineage.tracer.operators.query_scope import nested_at
from lineage.tracer.rowsets import Where, member
from lineage.tracer.suppliers import pick_of
from lineage.tracer.window_frames import is_one, over

Demands = Iterator[Demand]


def _filter(asker: Asker, demand: Demand, rows: op.Filter) -> Demands:
    if len(rows.testable) < len(rows.conditions):
        asker.doubt(demand, doubts.VOLATILE)
    where = demand.where + rows.testable
    yield demand.of(rows.input, where)
    if demand.steering:
        yield from asker.subqueries(demand, rows.input, where, rows.conditions)


def _values(asker: Asker, demand: Demand, rows: op.Projection, where: Where) -> Demands:
    """Ask for the wanted values, given which input rows they are computed for."""
    if demand.role.follows_value:
        for variable in sorted(demand.wanted):
            value = rows.values.get(variable) or variable.node()
            yield from asker.suppliers(demand, rows.input, where, value)
    else:
        yield demand.of(rows.input, where)
        yield from asker.subqueries(demand, rows.input, where, demand.expressions)


def _project(asker: Asker, demand: Demand, rows: op.Projection) -> Demands:
    where = tuple(substituted(condition, rows.values) for condition in demand.where)
    return _values(asker, demand, rows, where)


def _expand(asker: Asker, demand: Demand, rows: op.Expand) -> Demands:
    tested = variables([*demand.where, *rows.values.values()])
    found = asker.identify(demand, rows, demand.where, rows.input, tested)
    if found.size:
        yield from _values(asker, demand, rows, (member(found),))


def _generated(asker: Asker, demand: Demand, rows: op.Generated) -> Demands:
    values = rows.deciding if demand.steering else demand.expressions
    calls = [rows.item] if rows.item and nested_at(rows.item.this or rows.item) else []
    return asker.subqueries(demand, rows, demand.where, calls or values)


def _group(asker: Asker, demand: Demand, rows: op.Group) -> Demands:
    where = demand.where
    if rows.grouping_sets or not variables(where).isdisjoint(rows.aggregates):
        keys = [key for key in rows.keys if not key.stability]
        flags = {key: rows.rolled_up[key] for key in keys if rows.rolled_up}
        groups = asker.keep(demand, rows, [*keys, *flags.values()], where)
        if not groups.size:
            return
        if len(keys) < len(rows.keys):
            asker.doubt_if_others(demand, rows, where, groups)
        tested = {key: key.node() for key in groups.held if key not in flags.values()}
        where = (member(groups, tested, flags),)
    if demand.role.follows_value:
        yield from _picks(asker, demand, rows, where)
    else:
        yield demand.of(rows.input, where)
        values = [*demand.expressions, *(rows.deciding if demand.steering else ())]
        yield from asker.subqueries(demand, rows.input, where, values)


def _picks(asker: Asker, demand: Demand, rows: op.Group, where: Where) -> Demands:
    if keys := demand.wanted.intersection(rows.keys):
        yield replace(demand, rows=rows.input, where=where, wanted=keys)
    for pick in filter(None, map(pick_of, () if rows.grouping_sets else demand.expressions)):
        rank = over(exp.Rank(), rows.deciding, pick.order)
        place = variable_for(rank)
        ranked = op.Windows(op.Filter(rows.input, where + pick.among), {place: rank})
        if not place.stability:
            chosen = replace(demand, role=Role.SUPPLIER)
            yield from asker.suppliers(chosen, ranked, (is_one(place),), pick.value)


def _join(asker: Asker, demand: Demand, rows: op.Join) -> Demands:
    tested = variables([*demand.where, *rows.deciding]).union(*(side.free for side in rows.sides))
    keys = [[*sorted(side.free), *identity(side, tested)] for side in rows.sides]
    columns = [*(variable for key in keys for variable in key), *rows.present]
    pairs = asker.keep(demand, rows, columns, demand.where)
    for side, key, present in zip(rows.sides, keys, rows.present, strict=True):
        if not pairs.size or (demand.role.follows_value and not demand.of(side, ()).wanted):
            continue
        found = asker.workspace.keep(pairs, key, [present.node()])
        if not found.size:
            continue
        context = asker.workspace.keep(found, sorted(side.free)) if side.free else None
        asked = replace(demand.of(side, (member(found),)), context=context)
        is_coarser = not tested.intersection(side.columns) <= set(key)
        if is_coarser and asker.workspace.count(side, asked.where, context) > found.size:
            asker.doubt(demand, doubts.ALIKE)
        yield asked
    if demand.steering and pairs.size:
        yield from asker.subqueries(demand, rows, demand.where, rows.deciding)


def _combine(asker: Asker, demand: Demand, rows: op.Combine) -> Demands:
    where = demand.where
    if rows.operation is not exp.Union:
        found = asker.keep(demand, rows, rows.outputs, where)
        if not found.size:
            return
        where = (member(found),)
    for branch in rows.giving:
        asked = tuple(substituted(condition, rows.values_in(branch)) for condition in where)
        if rows.operation is not exp.Union and not rows.distinct:
            given = asker.workspace.count(branch.rows, asked, demand.context)
            if given > asker.workspace.count(rows, where, demand.context):
                asker.doubt(demand, "keeps only some of several equal rows")
        yield demand.of(branch.rows, asked)


def _judged(asker: Asker, demand: Demand, rows: Judged) -> Demands:
    """Passing a key check adds no record, so only the incoming row itself is asked for."""
    columns: list[Variable] = [one for one in rows.names.values() if not one.stability]
    found = asker.keep(demand, rows, columns, demand.where)
    if demand.role is Role.RECORD:
        asker.doubt_if_others(demand, rows, demand.where, found)
    if found.size:
        yield demand.of(rows.input, (member(found),))


def _opaque(asker: Asker, demand: Demand, rows: op.Opaque) -> Demands:
    asker.doubt(demand, rows.why)
    for source in () if demand.role.follows_value else rows.sources:
        yield replace(demand, rows=source, where=(), wanted=frozenset(source.columns))


RULES: dict[type[Rows], Callable[[Asker, Demand, Any], Demands]] = {
    op.Combine: _combine,
    op.Expand: _expand,
    op.Filter: _filter,
    op.Generated: _generated,
    op.Group: _group,
    op.Join: _join,
    Judged: _judged,
    op.Opaque: _opaque,
    op.Projection: _project,
    op.Windows: ask_windows,
}
