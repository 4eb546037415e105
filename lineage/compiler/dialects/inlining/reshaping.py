"""Giving a query a shape that Spark and Trino can plan. Each pass keeps PostgreSQL's meaning."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from lineage.compiler.dialects.inlining.functions import as_type, inline
from lineage.compiler.dialects.inlining.layers import (
    first_of_each,
    fresh_name,
    group_first,
    is_column_of,
    is_grouped,
    own_nodes,
    owner,
)
from lineage.compiler.dialects.inlining.rules import order_key
from lineage.compiler.dialects.marks import is_lowered
from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting.comparisons import members
from lineage.compiler.dialects.user_functions import called_function
from lineage.model import Function, Project, array_of
from lineage.sql.annotations import set_type, type_of
from lineage.sql.builtins import SET_RETURNING
from lineage.sql.builtins.calls import as_call
from lineage.sql.resolve.roles import is_aggregate

Pass = Callable[[exp.Select], None]

AFTER_GROUPING = ("expressions", "having", "order")


def reshape(tree: exp.Expr, project: Project, passes: Sequence[Pass]) -> None:
    for select in list(tree.find_all(exp.Select)):
        _order_by_outputs(select)
        _unwrap(select)
    _inline_functions(tree, project, ())
    for node in reversed(list(tree.find_all(exp.In, exp.Any, exp.All, exp.Array))):
        if not is_lowered(node):
            _listed_query(node) if isinstance(node, exp.Array) else _quantified_query(node)
    for step in (first_of_each, _rows_to_from, _cross_joins, _refuse_outer_columns, *passes):
        for select in list(tree.find_all(exp.Select)):
            if not is_lowered(select):
                step(select)


def _order_by_outputs(select: exp.Select) -> None:
    """The engines do not always see that two long expressions are the same."""
    outputs = [output.unalias() for output in select.expressions]
    order = None if is_lowered(select) else select.args.get("order")
    for sort in order.expressions if order else ():
        is_plain = order_key(type_of(sort.this)) == "$1"
        if is_plain and not isinstance(sort.this, exp.Column) and sort.this in outputs:
            sort.set("this", exp.Literal.number(outputs.index(sort.this) + 1))


def is_value(select: exp.Select) -> bool:
    """Whether it is a subquery in an expression."""
    holders = (exp.All, exp.Any, exp.CTE, exp.From, exp.Join, exp.Lateral, exp.Query)
    holder = select.parent
    if not isinstance(holder, exp.Subquery) or holder.arg_key == "query":
        return False
    return not isinstance(holder.parent, holders) or holder.arg_key in ("expressions", "on")


def _unwrap(select: exp.Select) -> None:
    """`(SELECT x)` is x. Spark resolves an outer column through only one subquery."""
    is_bare = list(select.iter_expressions()) == select.expressions[:1]
    if is_bare and is_value(select) and select.parent and not is_lowered(select):
        has_window = any(isinstance(node, exp.Window) for node in own_nodes(select))
        if not (has_window or is_grouped(select) or _set_returning(select)):
            value, datatype = select.expressions[0].unalias(), type_of(select.parent)
            select.parent.replace(as_type(value, datatype if type_of(value) != datatype else None))


def _inline_functions(tree: exp.Expr, project: Project, callers: tuple[Function, ...]) -> None:
    """Grouping comes first, since an aggregate would belong to the body that it is put into."""
    for select in list(tree.find_all(exp.Select)):
        if is_lowered(select) or not is_grouped(select):
            continue
        if _reads_groups_in_subquery(select) or _has_computed_key(select):
            group_first(select)
    for call in reversed(list(tree.dfs())):
        function = None if is_lowered(call) else called_function(call)
        if function in callers:
            raise Unsupported(f"the recursive function {function.name}", node=call)
        if function:
            _inline_functions(inline(call, function, project), project, (*callers, function))


def _reads_groups_in_subquery(select: exp.Select) -> bool:
    for node in own_nodes(select, *AFTER_GROUPING):
        reads = (
            any(is_column_of(column, select) for column in node.find_all(exp.Column))
            if isinstance(node, exp.Query)
            else called_function(node)
        )
        if reads and not is_aggregated(node):
            return True
    return False


def _has_computed_key(select: exp.Select) -> bool:
    return any(isinstance(n, exp.Cast) or as_call(n) for n in own_nodes(select, "group"))


def is_aggregated(node: exp.Expr) -> bool:
    above = node.parent
    while above and not isinstance(above, exp.Select):
        if is_aggregate(above) and not above.find_ancestor(exp.Window):
            return True
        above = above.parent
    return False


def _quantified_query(node: exp.Expr) -> None:
    """IN, ANY and ALL over a subquery. Spark has only IN, and gives false where that is NULL."""
    test, query = (
        (node, node.args.get("query")) if isinstance(node, exp.In) else (node.parent, node.this)
    )
    if not (test and isinstance(query, exp.Query)) or (test is node and _only_filters(node)):
        return
    select = exp.select(exp.true())
    name = fresh_name("items", test)
    lefts = members(test.this) or [test.this]
    columns = [exp.to_identifier(f"c{at}") for at in range(len(lefts))]
    rights = [
        set_type(exp.column(column, name), type_of(output))
        for column, output in zip(columns, query.selects, strict=False)
    ]
    right = rights[0] if len(lefts) == 1 else exp.Tuple(expressions=rights)
    kind = exp.EQ if test is node else type(test)
    holds = exp.Paren(this=kind(this=test.this, expression=right, negate=test.args.get("negate")))
    alias = exp.TableAlias(this=exp.to_identifier(name), columns=columns)
    select.set("from_", exp.From(this=exp.Subquery(this=query.unnest(), alias=alias)))
    is_all = isinstance(node, exp.All)
    deciding = exp.Not(this=holds.copy()) if is_all else holds.copy()
    branches = [
        exp.If(this=exp.Exists(this=select.where(deciding)), true=exp.Boolean(this=not is_all)),
        exp.If(this=exp.Exists(this=select.where(holds.is_(exp.null()))), true=exp.null()),
    ]
    test.replace(exp.Case(ifs=branches, default=exp.Boolean(this=is_all)))


def _only_filters(node: exp.Expr) -> bool:
    """Whether false would do in the place of NULL."""
    above = node.parent
    while isinstance(above, (exp.And, exp.Or, exp.Paren)):
        above = above.parent
    return isinstance(above, exp.Where)


def gather(select: exp.Expr) -> bool:
    """Make a select of one value give the array of all its values, if it is plain enough."""
    clauses = ("distinct", "limit", "offset")
    if not isinstance(select, exp.Select) or any(map(select.args.get, clauses)):
        return False
    order, value = select.args.get("order"), select.expressions[0].unalias()
    if is_grouped(select) or any(isinstance(node, exp.Window) for node in own_nodes(select)):
        return False
    for sort in order.expressions if order else ():
        if sort.this.is_int or (isinstance(sort.this, exp.Column) and not sort.this.table):
            sort.set("this", value.copy())
    values = exp.Order(this=value, expressions=order.pop().expressions) if order else value
    select.set("expressions", [set_type(exp.ArrayAgg(this=values), array_of(type_of(value)))])
    return True


def _listed_query(node: exp.Expr) -> None:
    query = node.expressions[0] if node.expressions else None
    if isinstance(query, (exp.Select, exp.SetOperation)):
        if not gather(query):
            what = "ARRAY of a subquery that groups, limits or combines rows"
            raise Unsupported(what, "use array_agg over that subquery", node)
        found = set_type(exp.Subquery(this=query), type_of(node))
        node.replace(exp.Coalesce(this=found, expressions=[exp.Literal.string("{}")]))


def _set_returning(select: exp.Select) -> list[exp.Expr]:
    calls = ((node, as_call(node)) for node in own_nodes(select, "expressions"))
    return [node for node, call in calls if call and call.name in SET_RETURNING]


def _rows_to_from(select: exp.Select) -> None:
    """Set-returning calls of a select list advance together, as those in ROWS FROM do."""
    calls = _set_returning(select)
    if not calls:
        return
    is_nested = any(other is not call for call in calls for other in call.walk() if other in calls)
    if is_nested or is_grouped(select) or any(isinstance(n, exp.Window) for n in own_nodes(select)):
        what = "a set-returning function inside another, or beside a group or a window"
        raise Unsupported(what, "call it in FROM", calls[0])
    name = fresh_name("items", select)
    columns = [exp.to_identifier(f"c{at}") for at in range(len(calls))]
    for call, column in zip(calls, columns, strict=True):
        call.replace(set_type(exp.column(column.copy(), name), type_of(call)))
    alias = exp.TableAlias(this=exp.to_identifier(name), columns=columns)
    rows = exp.Table(rows_from=[exp.Table(this=call) for call in calls], alias=alias)
    if select.args.get("from_"):
        select.append("joins", exp.Join(this=rows, kind="CROSS"))
    else:
        select.set("from_", exp.From(this=rows))


def _cross_joins(select: exp.Select) -> None:
    for join in select.args.get("joins") or ():
        if not (
            join.kind or join.side or join.method or join.args.get("on") or join.args.get("using")
        ):
            join.set("kind", "CROSS")


def _refuse_outer_columns(select: exp.Select) -> None:
    """The engines can plan them only in the conditions of a subquery that aggregates."""
    for node in own_nodes(select, "expressions", "having") if is_grouped(select) else ():
        if isinstance(node, exp.Column) and (found := owner(node)) and found is not select:
            what = "a subquery that aggregates, with an outer column in its select list or HAVING"
            raise Unsupported(what, "use that column only in its WHERE, or outside it", node)


def first_by_aggregate(select: exp.Select) -> None:
    """Trino cannot take the first row of a subquery that is correlated by more than `=`."""
    limit = select.args.get("limit")
    if not (limit and is_value(select) and limit.expression == exp.Literal.number(1)):
        return
    select.set("limit", None)
    datatype = type_of(select.expressions[0])
    if gather(select):
        first = exp.Bracket(
            this=select.expressions[0], expressions=[exp.Literal.number(1)], offset=1
        )
        select.set("expressions", [set_type(first, datatype)])
    else:
        select.set("limit", limit)
