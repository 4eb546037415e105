"""Which operand gives an expression its value, and which row gives it to MIN, MAX or a first."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from lineage.sql import trees
from lineage.sql.resolve.operand_roles import operands
from lineage.tracer.operators.column_variables import operand, variable_of
from lineage.tracer.operators.query_scope import nested_at
from lineage.tracer.rowsets import Where
from lineage.tracer.window_frames import call_of, frame_of, rows_between


def flowing(expression: exp.Expr) -> Iterator[tuple[exp.Expr, Where]]:
    """Each column and subquery whose value flows, with the conditions under which it does."""
    stack: list[tuple[exp.Expr, Where]] = [(expression, ())]
    while stack:
        node, guards = stack.pop()
        if variable_of(node) or nested_at(node):
            yield node, guards
        if not isinstance(node, (exp.Column, exp.Query)):
            stack.extend((value, guards + more) for value, more in _choices(node))


def _choices(node: exp.Expr) -> Iterator[tuple[exp.Expr, Where]]:
    earlier: Where = ()
    if isinstance(node, exp.Case):
        for branch in node.args["ifs"]:
            test = operand(branch.this.copy())
            if node.this:
                test = operand(trees.equals(operand(node.this.copy()), test))
            yield branch.args["true"], (*earlier, test)
            earlier += (is_not_true(test),)
        if default := node.args.get("default"):
            yield default, earlier
    elif isinstance(node, exp.Coalesce):
        for value in node.iter_expressions():
            yield value, (*earlier, trees.is_set(operand(value.copy())))
            earlier += (trees.is_null(operand(value.copy())),)
    else:
        yield from ((value, ()) for value, part in operands(node) if part.flows)


def is_not_true(test: exp.Expr) -> exp.Expr:
    return exp.Not(this=exp.Coalesce(this=test.copy(), expressions=[exp.false()]))


class Pick(NamedTuple):
    """An aggregate that takes `value` from the first row in `order` that passes `among`."""

    value: exp.Expr
    order: list[exp.Expr]
    among: Where


def pick_of(aggregate: exp.Expr) -> Pick | None:
    call = aggregate
    takes_first = isinstance(call, exp.Bracket)
    if takes_first:
        if [index.sql() for index in call.expressions] != ["0"]:  # sqlglot counts from 0
            return None
        call = call.this.unnest()
    passing: Where = ()
    if isinstance(call, exp.Filter):
        call, passing = call.this, (call.expression.this,)
    if isinstance(call, (exp.Min, exp.Max, exp.ArgMin, exp.ArgMax)):
        value = _plain(call.this)
        key = call.expression if isinstance(call, (exp.ArgMin, exp.ArgMax)) else value
        is_descending = isinstance(call, (exp.Max, exp.ArgMax))
        order = exp.Ordered(this=key.copy(), desc=is_descending, nulls_first=False)
        return Pick(value, [order], (*passing, trees.is_set(operand(key.copy()))))
    is_first = isinstance(call, exp.First) or (takes_first and isinstance(call, exp.ArrayAgg))
    if is_first and isinstance(call.this, exp.Order):
        return Pick(_plain(call.this), call.this.expressions, passing)
    return None


def _plain(argument: exp.Expr) -> exp.Expr:
    """Without DISTINCT and ORDER BY."""
    argument = argument.this if isinstance(argument, exp.Order) else argument
    return argument.expressions[0] if isinstance(argument, exp.Distinct) else argument


class FramePick(NamedTuple):
    """A window call that takes `value` from one row of `frame`."""

    value: exp.Expr
    frame: exp.Expr | None
    row: str
    """Which: "first", "last", or "equal" to the result."""


def frame_pick_of(window: exp.Expr) -> FramePick | None:
    call = call_of(window)
    if call is not window.this:
        return None
    if isinstance(call, (exp.Lag, exp.Lead)):
        distance = call.args.get("offset") or exp.Literal.number(1)
        side = "PRECEDING" if isinstance(call, exp.Lag) else "FOLLOWING"
        frame = rows_between(distance.copy(), side, distance.copy(), side)
        return FramePick(call.this, frame, "first") if isinstance(distance, exp.Literal) else None
    rows = {exp.FirstValue: "first", exp.LastValue: "last", exp.Min: "equal", exp.Max: "equal"}
    row = next((row for kind, row in rows.items() if isinstance(call, kind)), None)
    return FramePick(call.this, frame_of(window), row) if row else None
