"""Breaking ties by the rows' own values, so that a query gives the same rows each time it is read.

SQL leaves open which of two tied rows comes first, so any further key keeps the query's meaning.
"""

from collections.abc import Iterable

from sqlglot import exp

from lineage.compiler.dialects.marks import is_lowered
from lineage.compiler.dialects.reshaping.clauses import sorts_plainly
from lineage.compiler.dialects.reshaping.layers import CUTS
from lineage.compiler.dialects.reshaping.scopes import is_column_of, is_grouped, parts, windows
from lineage.sql.annotations import type_of
from lineage.sql.resolve.selects import group_keys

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
