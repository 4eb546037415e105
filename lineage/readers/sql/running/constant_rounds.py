"""What tells the rounds of a loop before a run: constant dates, and queries of constants."""

import operator
import re
from datetime import date

from dateutil.relativedelta import relativedelta
from sqlglot import exp

from lineage.sql.calls import returns_rows
from lineage.sql.types.operator_calls import as_call

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_INTERVAL = re.compile(r"(\d+) *(day|week|month|year)s?")
_TESTS = {exp.LT: operator.lt, exp.LTE: operator.le, exp.GT: operator.gt, exp.GTE: operator.ge}


def day_of(value: exp.Expr) -> date | None:
    """The value of a date that is written out, with whole days and months added or taken."""
    value = value.unnest()
    if isinstance(value, exp.Cast) and value.to.is_type("date", "timestamp"):
        return day_of(value.this)
    try:
        if isinstance(value, exp.Add | exp.Sub):
            day, step = day_of(value.left), _step_of(value.right)
            return day + step * (1 if isinstance(value, exp.Add) else -1) if day and step else None
        is_day = value.is_string and _DAY.fullmatch(value.name)
        return date.fromisoformat(value.name) if is_day else None
    except (ValueError, OverflowError):  # the engine will say so
        return None


def _step_of(value: exp.Expr) -> relativedelta | None:
    if value.is_int:
        return relativedelta(days=value.to_py())
    value = value.this if isinstance(value, exp.Cast) else value
    text = f"{value.name} {value.text('unit')}" if value.find(exp.Literal) else ""
    found = _INTERVAL.fullmatch(text.strip().lower())
    return relativedelta(**{f"{found[2]}s": int(found[1])}) if found else None  # type: ignore[arg-type]


def with_days_compared(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.Binary) and (test := _TESTS.get(type(node))):
        left, right = day_of(node.this), day_of(node.expression)
        return exp.Boolean(this=test(left, right)) if left and right else node
    return node


def row_count(query: exp.Expr, most: int) -> int | None:
    """The number of rows of VALUES, or of one generate_series or unnest of constants."""
    sources = [n for n in query.walk() if isinstance(n, exp.Values | exp.Unnest) or returns_rows(n)]
    clauses = {key for one in query.find_all(exp.Select) for key in one.args if one.args[key]}
    is_stored = any(isinstance(table.this, exp.Identifier) for table in query.find_all(exp.Table))
    is_plain = clauses <= {"expressions", "from_", "order"} and not is_stored
    if len(sources) != 1 or not is_plain or query.find(exp.AggFunc, exp.SetOperation):
        return None
    if isinstance(source := sources[0], exp.Values):
        return len(source.expressions)
    if not ((call := as_call(source)) and call.operands):
        return None
    name, (first, *others) = call.name, call.operands
    if name == "generate_series" and others:
        return _length(first, others[0], others[1] if others[1:] else None, most)
    is_listed = isinstance(first, exp.Array) and all(one.is_leaf() for one in first.expressions)
    return len(first.expressions) if name == "unnest" and is_listed and not others else None


def _length(start: exp.Expr, end: exp.Expr, step: exp.Expr | None, most: int) -> int | None:
    if start.is_int and end.is_int and not step:
        return max(int(end.to_py()) - int(start.to_py()) + 1, 0)
    day, last, by, count = day_of(start), day_of(end), step and _step_of(step), 0
    if not (day and last and by):
        return None
    while day <= last and count <= most:
        day, count = day + by, count + 1
    return count
