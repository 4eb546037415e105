"""Making FROM one flat list of joins, and writing SQL functions in the place of their calls."""

from collections.abc import Sequence

from sqlglot import exp

from lineage.model import DataType, Function, Project
from lineage.sql.annotations import set_type, type_of
from lineage.sql.calls import given_arguments, returns_rows
from lineage.sql.dialects import traits_of
from lineage.sql.explicit import explicit_body
from lineage.sql.trees import typed_cast, when
from lineage.transpile.prepare import is_lowered, prepare
from lineage.transpile.queries.column_owners import (
    SOURCES,
    clause_nodes,
    is_grouped,
    is_random,
    parts,
    windows,
)
from lineage.transpile.queries.nest_select import fresh_name, group_before_reading, listed, named
from lineage.transpile.unsupported import Unsupported
from lineage.transpile.user_functions import (
    called_function,
    check_call,
    held_type,
    is_item,
    rename_aliases,
    returned_rows,
    returned_value,
    without_schema,
)


def set_returning(select: exp.Select) -> list[exp.Expr]:
    return list(filter(returns_rows, clause_nodes(select, "expressions")))


def rows_to_from(select: exp.Select) -> None:
    """Set-returning calls of a select list advance together, as those in ROWS FROM do."""
    calls = set_returning(select)
    if not calls:
        return
    is_nested = any(other is not call for call in calls for other in call.walk() if other in calls)
    if is_nested or is_grouped(select) or windows(select):
        what = "a set-returning function inside another, or beside a group or a window"
        raise Unsupported(what, "call it in FROM", calls[0])
    alias, columns = listed(fresh_name("items", select), map(type_of, calls))
    for call, column in zip(calls, columns, strict=True):
        call.replace(column)
    add_item(select, exp.Table(rows_from=[exp.Table(this=call) for call in calls], alias=alias))


def add_item(select: exp.Select, item: exp.Expr) -> None:
    if select.args.get("from_"):
        select.append("joins", exp.Join(this=item, kind="CROSS"))
    else:
        select.set("from_", exp.From(this=item))


def keeps_right(join: exp.Expr) -> bool:
    """Whether it can put NULL in the place of the items before it."""
    return join.text("side").upper() in ("RIGHT", "FULL")


def cross_joins(select: exp.Select) -> None:
    """A comma becomes CROSS JOIN. That binds more tightly, which matters to RIGHT and FULL JOIN."""
    following: list[exp.Expr] = []
    for join in reversed(parts(select, "joins")):
        if any(map(join.args.get, ("kind", "side", "method", "on", "using"))):
            following.insert(0, join)
            continue
        join.set("kind", "CROSS")
        if any(map(keeps_right, following)):
            join.this.set("joins", [other.pop() for other in following])
            join.set("this", exp.Subquery(this=join.this))
        following = []


def open_first_item(select: exp.Select) -> None:
    """`(a JOIN b) JOIN c` needs no parentheses."""
    for source in parts(select, "from_"):
        while isinstance(source.this, exp.Subquery) and not source.this.alias:
            inner = source.this.this
            if not (inner.args.get("joins") or isinstance(inner, exp.Subquery)):
                break
            select.set("joins", [*parts(inner, "joins"), *parts(select, "joins")])
            inner.set("joins", None)
            source.set("this", inner)


def operands_first(select: exp.Select) -> None:
    """The subqueries in the operands of a call in FROM become an item before it."""
    for source in parts(select, *SOURCES):
        item = source.this.this if isinstance(source.this, exp.Lateral) else source.this
        if not isinstance(item, (exp.Func, exp.Table)) or keeps_right(source):
            continue
        nodes = item.dfs(prune=lambda node: isinstance(node, (exp.Exists, exp.Query)))
        queries = [node for node in nodes if isinstance(node, (exp.Exists, exp.Query))]
        if not queries:
            continue
        alias, columns = listed(fresh_name("operands", select), map(type_of, queries))
        for query, column in zip(queries, columns, strict=True):
            query.replace(column)
        outputs = [named(query, c.name) for query, c in zip(queries, columns, strict=True)]
        rows, joins = exp.Subquery(this=exp.Select(expressions=outputs)), parts(select, "joins")
        if isinstance(source, exp.From):
            rows.set("alias", alias)
            joins.insert(0, exp.Join(this=source.this, kind="CROSS"))
            source.set("this", rows)
        else:
            lateral = exp.Lateral(this=rows, alias=alias)
            joins.insert(source.index or 0, exp.Join(this=lateral, kind="CROSS"))
        select.set("joins", joins)


def inline_functions(tree: exp.Expr, project: Project, callers: tuple[Function, ...] = ()) -> None:
    """The tree's own groups must be apart already, or an aggregate would end up in a body."""
    for call in reversed(list(tree.dfs())):
        function = None if is_lowered(call) else called_function(call)
        if function in callers:
            raise Unsupported(f"the recursive function {function.name}", node=call)
        if function:
            body = _inline(call, function, project)
            for select in list(body.find_all(exp.Select)):
                group_before_reading(select)
            inline_functions(body, project, (*callers, function))


def _inline(call: exp.Expr, function: Function, project: Project) -> exp.Expr:
    """Replace a call with the function's body, and return that."""
    if not traits_of(function.dialect).native:
        raise Unsupported(f"{function.name}, a function in the SQL of {function.dialect}")
    check_call(without_schema(call), function, project)
    body, arguments = explicit_body(function, project), _arguments(call, function, project)
    prepare(body, project.types)
    rename_aliases(body, function)
    _check(call, body, function)
    for parameter in list(body.find_all(exp.Parameter)):
        parameter.replace(arguments[int(parameter.name) - 1].copy())
    given = [exp.Not(this=a.copy().is_(exp.null())) for a in arguments if function.strict]
    if is_item(call):
        return _as_rows(call, function, body, given, project)
    value = returned_value(function, body, project)
    if given:
        value = when(exp.and_(*given), value)
    datatype = held_type(function.returns, project) or type_of(call)
    inlined: exp.Expr = call.replace(set_type(exp.Paren(this=value), datatype))
    return inlined


def _check(call: exp.Expr, body: exp.Query, function: Function) -> None:
    if is_random(call) or (call.find(exp.Window) and body.find(exp.From)):
        what = f"a window function or a random value as an argument of {function.name}"
        raise Unsupported(what, "compute the argument in a subquery", call)
    if function.lowering and (steps := body.args.get("with_")) and steps.recursive:
        raise Unsupported(f"the recursive function {function.name}", node=call)
    hiding = {cte.alias for cte in call.root().find_all(exp.CTE)}
    if hidden := hiding & {table.name for table in body.find_all(exp.Table) if not table.db}:
        what = f"a WITH query named like {min(hidden)}, which {function.name} reads"
        raise Unsupported(what, "rename it", call)


def _arguments(call: exp.Expr, function: Function, project: Project) -> list[exp.Expr]:
    arguments = []
    for parameter, given in zip(function.parameters, given_arguments(call, function), strict=True):
        value = (given[0] if given else parameter.default or exp.Null()).copy()
        if isinstance(value, exp.Variadic):
            value = value.this
        elif parameter.variadic and given:
            value = exp.Array(expressions=[item.copy() for item in given])
        arguments.append(as_type(value, held_type(parameter.type, project)))
    return arguments


def as_type(value: exp.Expr, wanted: DataType | None) -> exp.Expr:
    return typed_cast(value, wanted) if wanted else set_type(exp.Paren(this=value), type_of(value))


def _as_rows(
    call: exp.Expr, function: Function, body: exp.Query, given: Sequence[exp.Expr], project: Project
) -> exp.Expr:
    item = call.parent
    if not item or item.args.get("ordinality") or item.arg_key == "rows_from":
        what = "a SQL function that returns rows, WITH ORDINALITY or in ROWS FROM"
        raise Unsupported(what, node=call)
    if not function.returns_set:
        value = returned_value(function, body, project)
        body = exp.select(exp.alias_(value, body.selects[0].alias))
    rows = returned_rows(function, body, project).where(*given)
    alias = item.args.get("alias")
    is_first = isinstance(item.parent, exp.From)
    new = exp.Subquery(this=rows, alias=alias if is_first else None)
    inlined: exp.Expr = item.replace(new if is_first else exp.Lateral(this=new, alias=alias))
    return inlined
