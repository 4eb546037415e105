"""Grouping in a subquery of its own, where the engine could not read the groups otherwise."""

from sqlglot import exp

from lineage.compiler.dialects.marks import is_lowered
from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.reshaping.layers import named, split
from lineage.compiler.dialects.reshaping.scopes import (
    AFTER_GROUPING,
    is_column_of,
    is_grouped,
    outer_columns,
    own_nodes,
    parts,
    windows,
)
from lineage.compiler.dialects.rewriting.calls import WRAPPERS
from lineage.compiler.dialects.user_functions import called_function
from lineage.sql.builtins.calls import as_call
from lineage.sql.resolve.roles import is_aggregate


def group_before_reading(select: exp.Select) -> None:
    """Where a key is computed, or a key or an aggregate is or will be inside a subquery."""
    if not is_grouped(select):
        return
    if nested := {key.copy() for key in grouped_by(select) if any(map(_may_query, key.walk()))}:
        split(select, ("where",), lambda node: node in nested or is_column_of(node, select))
    is_computed = any(isinstance(n, exp.Cast) or as_call(n) for n in own_nodes(select, "group"))
    readers = (node for node in own_nodes(select, *AFTER_GROUPING) if _reads_groups(node, select))
    if is_computed or not all(map(is_aggregated, readers)):
        group_first(select)


def group_before_windows(tree: exp.Expr) -> None:
    """For DuckDB, where a computed key has another text in OVER than it has in GROUP BY."""
    for select in list(tree.find_all(exp.Select)):
        computed = [key for key in grouped_by(select) if not isinstance(key, exp.Column)]
        over = windows(select) if computed and not is_lowered(select) else ()
        keys = (key for window in over for key in parts(window, "partition_by", "order"))
        if any(node in computed and not is_aggregated(node) for key in keys for node in key.walk()):
            group_first(select)


def grouped_by(select: exp.Select) -> list[exp.Expr]:
    group = select.args.get("group") or exp.Group()
    sets = (exp.Cube, exp.GroupingSets, exp.Rollup, exp.Tuple, exp.Paren, exp.Group)
    listed = group.dfs(prune=lambda node: not isinstance(node, sets))
    return [node for node in listed if not isinstance(node, sets)]


def _may_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query) or bool(called_function(node))


def _reads_groups(node: exp.Expr, select: exp.Select) -> bool:
    if not isinstance(node, exp.Query):
        return bool(called_function(node))
    is_quantified = isinstance(node.parent, (exp.All, exp.Any, exp.In))
    return is_quantified or any(is_column_of(c, select) for c in node.find_all(exp.Column))


def refuse_outer_aggregates(select: exp.Select) -> None:
    """To PostgreSQL such an aggregate groups the outer query, which does not look grouped."""
    for call in filter(is_whole_aggregate, own_nodes(select) if select.parent_select else ()):
        if 0 < len(outer_columns(call, select)) == len(list(call.find_all(exp.Column))):
            what = "an aggregate of only outer columns in a subquery"
            raise Unsupported(what, "compute it in the outer query", call)


def group_first(select: exp.Select) -> exp.Select:
    """Leave a select that reads the keys and the aggregates of a subquery, which is returned."""
    keys = {key.copy() for key in grouped_by(select)}

    def is_inner(node: exp.Expr) -> bool:
        if isinstance(node, exp.Column):
            return is_column_of(node, select)
        if not (node in keys or isinstance(node, exp.Grouping) or is_whole_aggregate(node)):
            return False
        columns = [is_column_of(column, select) for column in node.find_all(exp.Column)]
        return node.parent_select is select or (bool(columns) and all(columns))

    inner = split(select, ("where", "group"), is_inner)
    if having := select.args.get("having"):
        select.set("where", exp.Where(this=having.pop().this))
    # A column outside the keys follows from them, or PostgreSQL would have refused it.
    for value in (output.unalias() for output in inner.expressions):
        if isinstance(value, exp.Column) and value not in keys:
            inner.group_by(value.copy(), copy=False)
    if not is_grouped(inner):
        inner.append("expressions", named(exp.Count(this=exp.Star()), "size"))
    return inner


def is_whole_aggregate(node: exp.Expr) -> bool:
    """With its FILTER or WITHIN GROUP, and without OVER."""
    if isinstance(node.parent, WRAPPERS) and node.arg_key == "this":
        return False
    while isinstance(node, (exp.Filter, exp.WithinGroup)):
        node = node.this
    return is_aggregate(node)


def is_aggregated(node: exp.Expr) -> bool:
    """Whether it is inside an aggregate, and so is computed before the grouping."""
    above = node.parent
    while above and not isinstance(above, exp.Select):
        if is_whole_aggregate(above):
            return True
        above = above.parent
    return False


def has_grand_total(select: exp.Select) -> bool:
    """Whether its GROUP BY gives a group even of no rows, as ROLLUP does."""
    group = select.args.get("group")
    return group is not None and all(map(_can_be_empty, group.iter_expressions()))


def _can_be_empty(keys: exp.Expr) -> bool:
    if isinstance(keys, exp.GroupingSets):
        return any(map(_can_be_empty, keys.expressions))
    return isinstance(keys, (exp.Cube, exp.Rollup)) or keys == exp.Tuple()
