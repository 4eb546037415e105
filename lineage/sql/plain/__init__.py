"""Other engines' shorthands, rewritten as the plain SQL that they stand for.

Resolving, compiling and tracing then need to know none of them.
"""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from lineage.model import Location, fault
from lineage.sql.nesting import is_shallow, too_deep
from lineage.sql.plain import calls, names, pivots

_REWRITES: dict[type[exp.Expr], Callable[[Any, str], None]] = {
    exp.Anonymous: calls.aggregate,
    exp.Dot: calls.chained,
    exp.DynamicIdentifier: names.written_name,
    exp.Group: calls.time_window,
    exp.Pivot: pivots.as_query,
    exp.Table: names.source,
    exp.Unnest: names.check_offset,
    exp.With: names.implied_recursion,
}


def make_plain(tree: exp.Expr, at: Location, dialect: str) -> exp.Expr:
    """Raises LineageError if the result would be too large or too deep."""
    holder = exp.Paren(this=tree)
    for node in reversed([node for node in tree.bfs() if type(node) in _REWRITES]):
        try:
            _REWRITES[type(node)](node, dialect)
        except pivots.TooLargeError:
            message = "this PIVOT or UNPIVOT stands for too much SQL"
            raise fault(message, at, "put what it turns into a CTE, or list fewer values") from None
    result: exp.Expr = holder.this.pop()
    if not is_shallow(list(result.dfs())):
        raise too_deep(at)
    return result
