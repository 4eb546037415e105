"""Other engines' shorthands, rewritten as the plain SQL that they stand for.

Resolving, compiling and tracing then need to know none of them.
"""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from lineage.sql.plain import calls, names, pivots

_REWRITES: dict[type[exp.Expr], Callable[[Any, str], None]] = {
    exp.Anonymous: calls.aggregate,
    exp.Dot: calls.chained,
    exp.DynamicIdentifier: names.written_name,
    exp.Group: calls.time_window,
    exp.Pivot: pivots.as_query,
    exp.Table: names.source,
    exp.With: names.implied_recursion,
}


def make_plain(tree: exp.Expr, dialect: str) -> exp.Expr:
    holder = exp.Paren(this=tree)
    for node in reversed([node for node in tree.bfs() if type(node) in _REWRITES]):
        _REWRITES[type(node)](node, dialect)
    result: exp.Expr = holder.this.pop()
    return result
