"""The clauses of one SELECT that Spark and Trino lack, or read in another way."""

import re

from sqlglot import exp

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.reshaping.layers import fresh_name, listed, named, split
from lineage.compiler.dialects.reshaping.scopes import is_grouped, own_nodes, parts, windows
from lineage.compiler.dialects.rewriting.conversion import kind_of
from lineage.compiler.dialects.rewriting.rules import family
from lineage.compiler.dialects.rewriting.templates import constant, leaf
from lineage.sql.annotations import type_of
from lineage.sql.builtins import SET_RETURNING
from lineage.sql.builtins.calls import as_call

_CALENDAR, _CLOCK = ("year", "month", "week", "day"), ("hour", "minute", "second")
_FRAME_UNITS = {"date": _CALENDAR, "timestamp": _CALENDAR + _CLOCK, "timestamptz": _CLOCK}


def sorts_plainly(value: exp.Expr) -> bool:
    """Whether the engines compare it as it is held. The others get a key when they are written."""
    datatype = type_of(value)
    return not datatype or datatype.name not in ("array", "interval")


def order_by_outputs(select: exp.Select) -> None:
    """The engines do not always see that two long expressions are the same."""
    outputs = [output.unalias() for output in select.expressions]
    for sort in (sort for order in parts(select, "order") for sort in order.expressions):
        key = sort.this
        if sorts_plainly(key) and not isinstance(key, exp.Column) and key in outputs:
            sort.set("this", exp.Literal.number(outputs.index(key) + 1))


def first_of_each(select: exp.Select) -> None:
    """DISTINCT ON, by numbering the rows of each key."""
    distinct, order = select.args.get("distinct"), select.args.get("order")
    if not (distinct and distinct.args.get("on")):
        return
    outputs = {output.alias: output.unalias() for output in select.expressions}
    sorts = order.expressions if order else []
    keys = distinct.pop().args["on"].expressions
    holder = exp.Tuple(expressions=keys)
    for key in (*keys, *(sort.this for sort in sorts)):
        if key.is_int or (isinstance(key, exp.Column) and not key.table):
            title = select.expressions[int(key.name) - 1].alias if key.is_int else key.name
            key.replace(outputs[title].copy())
    if any(part.find(exp.Window) for part in (holder, *sorts)):
        raise Unsupported("DISTINCT ON with a window function", "compute it in a subquery")
    place = exp.Window(this=exp.RowNumber(), partition_by=holder.expressions, over="OVER")
    place.set("order", order and order.copy())
    select.append("expressions", named(place, "lineage_place"))
    split(
        select,
        ("where", "group", "having"),
        lambda n: (
            isinstance(n.parent, (exp.Alias, exp.Ordered))
            and n.arg_key == "this"
            and n.parent_select is select
        ),
    )
    select.where(select.expressions[-1].pop().this.eq(1), copy=False)


def interval_frames(select: exp.Select) -> None:
    """The engine's own literal, for the lengths of time that it measures as PostgreSQL does."""
    for window in windows(select):
        bounds = [bound for spec in parts(window, "spec") for bound in parts(spec, "start", "end")]
        for bound in (b for b in bounds if family(kind_of(b)) in ("interval", "unknown")):
            literal = bound.this if isinstance(bound, (exp.Cast, exp.Interval)) else bound
            written = f"{constant(literal)} {bound.text('unit')}".lower()
            found = re.fullmatch(r"(\d+) +(\w+?)s? *", written)
            sorted_by = family(type_of(window.args["order"].expressions[0].this))
            if not found or found[2] not in _FRAME_UNITS.get(sorted_by, ()):
                what = f"this window frame of an interval, over values of type {sorted_by}"
                raise Unsupported(what, "use a date and one unit, as in INTERVAL '7 days'", bound)
            count, unit = (int(found[1]) * 7, "day") if found[2] == "week" else found.groups()
            bound.replace(leaf(f"INTERVAL '{count}' {unit.upper()}"))


def set_returning(select: exp.Select) -> list[exp.Expr]:
    calls = ((node, as_call(node)) for node in own_nodes(select, "expressions"))
    return [node for node, call in calls if call and call.name in SET_RETURNING]


def rows_to_from(select: exp.Select) -> None:
    """Set-returning calls of a select list advance together, as those in ROWS FROM do."""
    calls = set_returning(select)
    if not calls:
        return
    is_nested = any(other is not call for call in calls for other in call.walk() if other in calls)
    if is_nested or is_grouped(select) or windows(select):
        what = "a set-returning function inside another, or beside a group or a window"
        raise Unsupported(what, "call it in FROM", calls[0])
    alias, columns = listed(fresh_name("items", select), map(type_of, calls))
    for call, column in zip(calls, columns, strict=True):
        call.replace(column)
    add_item(select, exp.Table(rows_from=[exp.Table(this=call) for call in calls], alias=alias))


def add_item(select: exp.Select, item: exp.Expr) -> None:
    if select.args.get("from_"):
        select.append("joins", exp.Join(this=item, kind="CROSS"))
    else:
        select.set("from_", exp.From(this=item))


def keeps_right(join: exp.Expr) -> bool:
    """Whether it can put NULL in the place of the items before it."""
    return join.text("side").upper() in ("RIGHT", "FULL")


def cross_joins(select: exp.Select) -> None:
    """A comma becomes CROSS JOIN. That binds more tightly, which matters to RIGHT and FULL JOIN."""
    following: list[exp.Expr] = []
    for join in reversed(parts(select, "joins")):
        if any(map(join.args.get, ("kind", "side", "method", "on", "using"))):
            following.insert(0, join)
            continue
        join.set("kind", "CROSS")
        if any(map(keeps_right, following)):
            join.this.set("joins", [other.pop() for other in following])
            join.set("this", exp.Subquery(this=join.this))
        following = []
