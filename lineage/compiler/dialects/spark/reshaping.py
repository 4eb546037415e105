"""The shapes of query that only Spark needs changed."""

from sqlglot import exp

from lineage.compiler.dialects.inlining.layers import (
    group_first,
    is_column_of,
    is_grouped,
    owner,
    parts,
    split,
)
from lineage.compiler.dialects.inlining.reshaping import (
    AFTER_GROUPING,
    Pass,
    gather,
    is_aggregated,
    is_value,
)
from lineage.model.datatype import INTEGER
from lineage.sql.annotations import set_type, type_of
from lineage.sql.builtins.calls import as_call
from lineage.sql.resolve.roles import aggregates_rows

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


def _first_by_order(select: exp.Select) -> None:
    """In a correlated subquery, Spark may take any row for ORDER BY ... LIMIT 1."""
    limit = select.args.get("limit")
    takes_first = limit and limit.expression and limit.expression.name == "1"
    if not (takes_first and select.args.get("order") and is_value(select)):
        return
    inside = set(map(id, select.find_all(exp.Select)))
    if all(id(owner(column) or select) in inside for column in select.find_all(exp.Column)):
        return
    datatype = type_of(select.expressions[0].unalias())
    select.set("limit", None)
    if not gather(select):
        select.set("limit", limit)
        return
    values = select.expressions[0]
    listed = set_type(exp.Paren(this=values), type_of(values))
    first = exp.Bracket(this=listed, expressions=[set_type(exp.Literal.number(0), INTEGER)])
    select.set("expressions", [set_type(first, datatype)])


def _subqueries_first(select: exp.Select) -> None:
    """Spark allows no subquery near a lambda, and the template of any call may have one.

    Nor does it look through a subquery for the columns of one inside that.
    """

    def found(*clauses: str) -> list[exp.Expr]:
        nodes = (n for p in parts(select, *clauses) for n in p.find_all(exp.Subquery, exp.Exists))
        return [
            node
            for node in nodes
            if (_is_operand(node) if node.parent_select is select else _reads_only(node, select))
        ]

    if is_grouped(select) and not all(map(is_aggregated, found(*AFTER_GROUPING))):
        _subqueries_first(group_first(select))
    if subqueries := {id(node) for node in found()}:
        moved = () if found("where") else ("where",)
        split(select, moved, lambda node: id(node) in subqueries or is_column_of(node, select))


def _reads_only(node: exp.Expr, select: exp.Select) -> bool:
    """Whether it is a value that is correlated with this select, and with no other."""
    if not isinstance(node.this, exp.Select):
        return False
    owners = {id(owner(column) or node.this) for column in node.find_all(exp.Column)}
    outer = owners - set(map(id, node.find_all(exp.Select)))
    return outer == {id(select)} and (isinstance(node, exp.Exists) or is_value(node.this))


def _is_operand(node: exp.Expr) -> bool:
    above = node.parent
    if isinstance(above, exp.In) and node.arg_key == "query":
        return False
    while above and not isinstance(above, exp.Select):
        is_comparison = isinstance(above, (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE))
        if isinstance(above, (exp.Cast, exp.Bracket)) or (as_call(above) and not is_comparison):
            return True
        above = above.parent
    return False


def _pass_on_outer_columns(select: exp.Select) -> None:
    """Give this select's subqueries, as its own columns, what they read from further out."""
    inside = {id(nested) for nested in select.find_all(exp.Select)}

    def is_outer(node: exp.Expr) -> bool:
        found = isinstance(node, exp.Column) and node.parent_select is not select and owner(node)
        return bool(found) and id(found) not in inside

    if select.parent_select and any(is_outer(n) for part in parts(select) for n in part.walk()):
        split(select, (), lambda node: is_outer(node) or is_column_of(node, select))


def _total_of_nothing(select: exp.Select) -> None:
    """ROLLUP and CUBE give their grand total even of no rows, but not on Spark."""
    group = select.args.get("group")
    if not (group and all(map(_can_be_empty, group.iter_expressions()))):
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


def _can_be_empty(keys: exp.Expr) -> bool:
    if isinstance(keys, exp.GroupingSets):
        return any(map(_can_be_empty, keys.expressions))
    return isinstance(keys, (exp.Cube, exp.Rollup)) or keys == exp.Tuple()


def _ordered_windows(select: exp.Select) -> None:
    """Spark wants an order for these, even where any would do."""
    for window in select.find_all(exp.Window):
        if isinstance(window.this, _RANKING):
            window.set("spec", None)
            if not window.args.get("order"):
                window.set("order", exp.Order(expressions=[exp.Ordered(this=exp.true())]))


PASSES: tuple[Pass, ...] = (
    _first_by_order,
    _total_of_nothing,
    _subqueries_first,
    _pass_on_outer_columns,
    _ordered_windows,
)
