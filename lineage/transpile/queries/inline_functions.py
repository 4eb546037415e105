"""Writing the model's SQL functions in the place of their calls."""

from collections.abc import Sequence

from sqlglot import exp

from lineage.model import DataType, Function, Project
from lineage.sql.annotations import set_type, type_of
from lineage.sql.calls import given_arguments
from lineage.sql.dialects import traits_of
from lineage.sql.explicit import explicit_body
from lineage.sql.trees import when
from lineage.transpile.prepare import is_lowered, prepare, typed_cast
from lineage.transpile.queries.column_owners import is_random
from lineage.transpile.queries.split_select import group_before_reading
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
    check_call(without_schema(call), function)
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
