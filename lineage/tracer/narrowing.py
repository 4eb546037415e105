"""Testing a looked-up column without looking it up for every row.

To find the rows of one city, where the city is a subquery on the ZIP code, an engine runs the
subquery for the whole table. We run it once for each distinct code, and then ask for those codes.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from sqlglot import exp

from lineage.tracer.operators.base import Rows
from lineage.tracer.operators.column_variables import Variable, substituted, variables
from lineage.tracer.operators.kinds import Filter, Group, Projection, Source
from lineage.tracer.operators.query_scope import nested_in
from lineage.tracer.rowsets import RowSet, Where, member, tested_set, weakened

Keep = Callable[[Rows, Iterable[Variable], Where], RowSet]


def narrowed(rows: Rows, where: Where, keep: Keep) -> Rows:
    """The rows that match, as a plan that costs no more than filtering them."""
    if rows.free or isinstance(rows, RowSet) or not variables(where) <= {*rows.columns}:
        return _filtered(rows, where)
    if any(nested.reads_tables for nested in nested_in(filter(tested_set, where))):
        return _by_distinct_inputs(rows, where, keep)
    if isinstance(rows, Filter) and not rows.loose:
        return narrowed(rows.input, where + rows.conditions, keep)
    if any(variable.is_looked_up for variable in variables(where)):
        if isinstance(rows, Projection) and type(rows) is Projection:
            inner = tuple(substituted(condition, rows.values) for condition in where)
            return replace(rows, input=narrowed(rows.input, inner, keep))
        if isinstance(rows, Source) and rows.is_whole and (plan := rows.definition.rows):
            return _inside_view(rows, plan, where, keep)
    if isinstance(rows, (Projection, Group)):
        rows = replace(rows, input=narrowed(rows.input, (), keep))
    return _filtered(rows, where)


def _filtered(rows: Rows, where: Where) -> Rows:
    return Filter(rows, where) if where else rows


def _by_distinct_inputs(rows: Rows, where: Where, keep: Keep) -> Rows:
    lookups = tuple(
        member(found, {key: value.copy() for key, value in values.items() if _is_lookup(value)})
        for found, values in filter(None, map(tested_set, filter(_is_lookup, where)))
    )
    inputs = sorted(variables(lookups))
    if any(variable.stability for variable in inputs):
        return Filter(rows, where)
    cheap = weakened(filter(tested_set, where), lambda value: isinstance(value, exp.Column))
    candidates = keep(rows, inputs, tuple(test for test in cheap if variables([test])))
    return Filter(Filter(rows, (member(keep(candidates, inputs, lookups)),)), where)


def _is_lookup(value: exp.Expr) -> bool:
    return any(nested_in([value]))


def _inside_view(source: Source, plan: Rows, where: Where, keep: Keep) -> Rows:
    outputs = source.definition.outputs
    theirs = {ours: outputs[name].node() for ours, name in source.names.items()}
    inner = narrowed(plan, tuple(substituted(condition, theirs) for condition in where), keep)
    return source.reading(inner)
