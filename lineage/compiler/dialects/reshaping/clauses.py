"""ORDER BY, DISTINCT ON and window frames, which Spark and Trino lack or read in another way."""

import re

from sqlglot import exp

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.reshaping.layers import named, split
from lineage.compiler.dialects.reshaping.scopes import parts, windows
from lineage.compiler.dialects.rewriting.conversion import kind_of
from lineage.compiler.dialects.rewriting.rules import family
from lineage.compiler.dialects.rewriting.templates import constant, leaf
from lineage.sql.annotations import type_of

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
