"""The shapes of query that only Spark needs changed."""

from sqlglot import exp

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.reshaping import Pass
from lineage.compiler.dialects.reshaping.clauses import sorts_plainly
from lineage.compiler.dialects.reshaping.grouping import (
    group_first,
    has_grand_total,
    is_aggregated,
)
from lineage.compiler.dialects.reshaping.layers import CUTS, split
from lineage.compiler.dialects.reshaping.per_key import cut_by_numbering
from lineage.compiler.dialects.reshaping.scopes import (
    AFTER_GROUPING,
    is_column_of,
    is_grouped,
    is_value,
    own_nodes,
)
from lineage.compiler.dialects.rewriting.queries import own_references
from lineage.compiler.dialects.rewriting.templates import leaf
from lineage.sql.annotations import set_type, type_of
from lineage.sql.builtins.calls import as_call
from lineage.sql.resolve.roles import aggregates_rows

_BARRIER = "COALESCE(1000000)"
"""A hint that joins no partitions, but that the optimizer moves nothing across."""
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
_HOLDERS = (exp.Bracket, exp.Cast, exp.Group, exp.Order, exp.Window)
_RANKING = (
    exp.CumeDist,
    exp.DenseRank,
    exp.Lag,
    exp.Lead,
    exp.Ntile,
    exp.PercentRank,
    exp.Rank,
    exp.RowNumber,
)


def _subqueries_first(select: exp.Select) -> None:
    """Spark allows no subquery in a key, nor near a lambda, which any call's template may have."""

    def found(*clauses: str) -> list[exp.Expr]:
        queries = (node for node in own_nodes(select, *clauses) if isinstance(node, exp.Query))
        wholes = (q.parent if isinstance(q.parent, exp.Exists) else q for q in queries)
        return [node for node in wholes if node.arg_key != "query" and _is_operand(node)]

    if is_grouped(select) and not all(map(is_aggregated, found(*AFTER_GROUPING))):
        _subqueries_first(group_first(select))
    if subqueries := {id(node) for node in found()}:
        moved = () if found("where") else ("where",)
        split(select, moved, lambda node: id(node) in subqueries or is_column_of(node, select))


def _is_operand(node: exp.Expr) -> bool:
    if not sorts_plainly(node) and not isinstance(node.parent, exp.Alias):
        return True
    above = node.parent
    while above and not isinstance(above, exp.Select):
        if isinstance(above, _HOLDERS) or (as_call(above) and not isinstance(above, _COMPARISONS)):
            return True
        above = above.parent
    return False


def _total_of_nothing(select: exp.Select) -> None:
    """ROLLUP and CUBE give their grand total even of no rows, but not on Spark."""
    if not has_grand_total(select):
        return
    grouped = group_first(select)
    total = grouped.copy()
    total.set("group", None)
    for value in (output.unalias() for output in total.expressions):
        if isinstance(value, exp.Grouping):
            value.replace(exp.Literal.number(2 ** len(value.expressions) - 1))
        elif not aggregates_rows(value):
            value.replace(set_type(exp.Null(), type_of(value)))
    total.having(exp.Count(this=exp.Star()).eq(0), copy=False)
    grouped.replace(exp.Union(this=grouped.copy(), expression=total, distinct=False))


def _ordered_windows(select: exp.Select) -> None:
    """Spark wants an order for these, even where any would do."""
    for window in select.find_all(exp.Window):
        if isinstance(window.this, _RANKING):
            window.set("spec", None)
            if not window.args.get("order"):
                window.set("order", exp.Order(expressions=[exp.Ordered(this=exp.true())]))


def _check_recursion(select: exp.Select) -> None:
    cte = select.find_ancestor(exp.CTE)
    reads = own_references(cte)
    if cte and reads and (reads[1:] or cte.this.unnest().args.get("distinct") is not False):
        what = "a recursive query with UNION, or with a correlated subquery over its own rows"
        raise Unsupported(what, "use UNION ALL and plain joins", cte)


def _numbered_cuts(select: exp.Select) -> None:
    """Wherever a correlated subquery reads these rows, Spark drops the order before the LIMIT."""
    if select.args.get("order") and any(map(select.args.get, CUTS)) and not is_value(select):
        cut, number = cut_by_numbering(select, len(select.expressions))
        cut.set("order", exp.Order(expressions=[exp.Ordered(this=number, nulls_first=False)]))


def _apart_from_unions(select: exp.Select) -> None:
    """Spark fails as it moves a correlated subquery into a UNION ALL, which any view may be."""
    queries = (n for n in own_nodes(select, *AFTER_GROUPING) if isinstance(n, exp.Query))
    if not select.args.get("from_") or select.args.get("joins"):
        return
    if any(is_column_of(column, select) for q in queries for column in q.find_all(exp.Column)):
        rows = split(select, (), lambda node: is_column_of(node, select))
        rows.set("hint", exp.Hint(expressions=[leaf(_BARRIER)]))


PASSES: tuple[Pass, ...] = (
    _check_recursion,
    _total_of_nothing,
    _subqueries_first,
    _apart_from_unions,
    _numbered_cuts,
    _ordered_windows,
)
