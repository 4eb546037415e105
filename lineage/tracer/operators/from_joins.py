"""Planning a FROM clause."""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import BOOLEAN
from lineage.sql.annotations import type_of
from lineage.sql.resolve.from_clause import is_parenthesized_item
from lineage.tracer.operators.base import Rows
from lineage.tracer.operators.column_variables import Stability, Variable, stability, variable_for
from lineage.tracer.operators.kinds import Generated, Join, join_conditions
from lineage.tracer.operators.query_scope import Scope, Unplannable

_Read = Mapping[str, DataType | None]


def plan_from(select: exp.Select, scope: Scope) -> Rows:
    """Also writes the plan's variables into the SELECT, in the place of `alias.column`."""
    items = list(_items(select))
    if not items:
        return Generated(None)
    written = tuple(condition.copy() for condition in join_conditions(select))
    references = _references(select, {item.alias for item in items})
    sides = []
    for item in items:
        nodes = references[item.alias]
        if any(node.is_star for node in nodes):
            raise Unplannable("takes * from a table whose columns are not known")
        rows, named = _plan_item(item, {node.name: type_of(node) for node in nodes}, scope)
        for node in nodes:
            node.replace(named[node.name].node())
        sides.append(rows)
    return sides[0] if len(sides) == 1 else _join(select, items, sides, written, scope)


def _items(holder: exp.Expr) -> Iterator[exp.Expr]:
    """The items of a SELECT's FROM, or of a join in parentheses, from left to right."""
    if isinstance(holder, exp.Select):
        if holder.args.get("from_"):
            yield from _items(holder.args["from_"].this)
    elif is_parenthesized_item(holder):
        yield from _items(holder.this)
    else:
        yield holder
    for join in holder.args.get("joins") or []:
        if join.args.get("using") or join.method == "NATURAL" or join.kind in ("SEMI", "ANTI"):
            raise Unplannable("has a join whose matching rows cannot be listed")
        yield from _items(join.this)
    if any(holder.args.get(key) for key in ("laterals", "pivots", "sample", "connect", "match")):
        raise Unplannable("samples or reshapes a table")


def _references(select: exp.Select, aliases: set[str]) -> dict[str, list[exp.Column]]:
    """The columns, at any depth, that belong to the SELECT's own FROM items."""
    found: dict[str, list[exp.Column]] = {alias: [] for alias in aliases}
    stack = [(child, aliases) for child in select.iter_expressions()]
    while stack:
        node, visible = stack.pop()
        if isinstance(node, exp.Column):
            if node.table in visible:
                found[node.table].append(node)
            continue
        if isinstance(node, exp.Select):
            visible = visible - {item.alias for item in _items(node)}
        stack.extend((child, visible) for child in node.iter_expressions())
    return found


def _plan_item(item: exp.Expr, read: _Read, scope: Scope) -> tuple[Rows, Mapping[str, Variable]]:
    if isinstance(item, exp.Table) and isinstance(item.this, exp.Identifier):
        source = scope.source(item, read)
        return source, source.by_name
    core = item.this if isinstance(item, (exp.Lateral, exp.Table)) else item
    inner = core.unnest() if isinstance(core, exp.Subquery) else core
    if isinstance(core, exp.Subquery) and isinstance(inner, exp.Query):
        query = core.copy()
        query.set("joins", None)
        planned = scope.plan(query, scope)
        return planned.rows, dict(zip(output_names(inner), planned.outputs, strict=True))
    names = item.alias_column_names
    if isinstance(core, exp.Dot):
        core = core.expression
    is_one_call = isinstance(core, exp.Anonymous) and not item.args.get("ordinality")
    body = scope.body(scope.prepare(core.copy())) if is_one_call else None
    if body and len(body.outputs) == len(names):
        return body.rows, dict(zip(names, body.outputs, strict=True))
    return generated(item, inner, read, scope)


def output_names(query: exp.Expr) -> list[str]:
    while isinstance(query, (exp.SetOperation, exp.Subquery)):
        query = query.this
    return [output.alias for output in query.expressions]


def generated(
    item: exp.Expr, core: exp.Expr | None, read: _Read, scope: Scope
) -> tuple[Rows, Mapping[str, Variable]]:
    """VALUES, or a function whose rows come from its arguments."""
    alone = core.copy() if isinstance(core, exp.Values) else item.copy()
    alone.set("alias", item.args["alias"].copy())
    alone.set("joins", None)
    scope.prepare(alone)
    call = alone.this if isinstance(alone, exp.Lateral) else alone
    listed = item.alias_column_names
    arguments, names = {}, {}
    for name, datatype in read.items():
        at = listed.index(name) if name in listed else len(listed)
        value = alone
        if isinstance(call, exp.Values):
            value = exp.Tuple(expressions=[row.expressions[at].copy() for row in call.expressions])
        elif isinstance(call, exp.Unnest) and at < len(call.expressions) > 1:
            value = call.expressions[at]
        variable = Variable(datatype, variable_for(value).stability)
        arguments[variable], names[variable] = value, name
    return Generated(alone, names, arguments), {name: one for one, name in names.items()}


def _join(
    select: exp.Select,
    items: list[exp.Expr],
    sides: list[Rows],
    written: tuple[exp.Expr, ...],
    scope: Scope,
) -> Join:
    for at, item in enumerate(items):
        placeholder = exp.Table(this=exp.to_identifier("side"), joins=item.args.get("joins"))
        placeholder.meta["side"] = at
        item.replace(placeholder)
    shape = exp.Select(from_=select.args["from_"], joins=select.args.get("joins"))
    conditions = [scope.prepare(condition) for condition in join_conditions(shape)]
    is_outer = any(join.side for join in shape.find_all(exp.Join))
    if any(stability(condition) == Stability.VOLATILE for condition in conditions) or (
        is_outer and any(side.loose for side in sides)
    ):
        raise Unplannable("joins on something that changes each time it is computed")
    return Join(tuple(sides), tuple(Variable(BOOLEAN) for _ in sides), shape, written)
