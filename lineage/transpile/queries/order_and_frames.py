"""ORDER BY, DISTINCT ON and window frames, which Spark and Trino lack or read in another way.

SQL leaves open which of two tied rows comes first, so any further key keeps the query's meaning.
"""

import re
from collections.abc import Iterable

from sqlglot import exp

from lineage.sql.annotations import type_of
from lineage.sql.resolve.select_clauses import group_keys
from lineage.sql.trees import over
from lineage.transpile.expressions.casts import kind_of
from lineage.transpile.expressions.rule_tables import family
from lineage.transpile.prepare import is_lowered
from lineage.transpile.queries.column_owners import is_column_of, is_grouped, parts, windows
from lineage.transpile.queries.nest_select import CUTS, named, split
from lineage.transpile.templates import constant, leaf
from lineage.transpile.unsupported import Unsupported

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
    place = over(exp.RowNumber(), holder.expressions)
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


_BY_POSITION = (exp.FirstValue, exp.Lag, exp.Lead, exp.Ntile, exp.RowNumber)
_WITHOUT_ORDER = ("hll", "json", "jsonb")


def break_ties(trees: Iterable[exp.Expr]) -> None:
    """Of each LIMIT, OFFSET and window that counts rows, in place."""
    for select in [select for tree in trees for select in tree.find_all(exp.Select)]:
        if is_lowered(select) or select.meta_get("has_no_ties"):
            continue
        select.meta["has_no_ties"] = True
        for window in filter(_counts_rows, windows(select)):
            _sort_further(window, (key.copy() for key in _row_values(select) if _has_order(key)))
        if any(map(select.args.get, CUTS)):
            outputs = enumerate(select.expressions, 1)
            _sort_further(select, (exp.Literal.number(at) for at, o in outputs if _has_order(o)))


def _counts_rows(window: exp.Window) -> bool:
    frames = (spec.text("kind").upper() for spec in parts(window, "spec"))
    return next(frames, "ROWS" if isinstance(window.this, _BY_POSITION) else "") == "ROWS"


def _row_values(select: exp.Select) -> list[exp.Expr]:
    """Rows that agree on these are alike to the select's outputs."""
    if is_grouped(select):
        return [key for group in parts(select, "group") for key in group_keys(group)]
    columns = (column for part in parts(select) for column in part.find_all(exp.Column))
    return list(dict.fromkeys(column for column in columns if is_column_of(column, select)))


def _has_order(value: exp.Expr) -> bool:
    datatype = type_of(value.unalias())
    return bool(datatype and datatype.name not in _WITHOUT_ORDER) and sorts_plainly(value.unalias())


def _sort_further(owner: exp.Expr, keys: Iterable[exp.Expr]) -> None:
    sorts = [sort for order in parts(owner, "order") for sort in order.expressions]
    known = [sort.this for sort in sorts]
    sorts += [exp.Ordered(this=key, nulls_first=False) for key in keys if key not in known]
    owner.set("order", exp.Order(expressions=sorts) if sorts else None)
