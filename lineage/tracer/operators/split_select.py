"""Splitting one SELECT into operators, in the order in which SQL evaluates its clauses."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import BIGINT, BOOLEAN, INTEGER
from lineage.model.table import NULL_KEY_FILTER
from lineage.sql.annotations import APART, FIRST_ROW, function_of, set_type, type_of
from lineage.sql.calls import returns_rows
from lineage.sql.resolve.from_clause import is_parenthesized_item
from lineage.sql.resolve.operand_roles import is_aggregate
from lineage.sql.resolve.select_clauses import group_keys
from lineage.sql.trees import conjuncts, count_rows, own_nodes
from lineage.tracer.operators.kinds import (
    Expand,
    Filter,
    Generated,
    Group,
    Join,
    Projection,
    Windows,
    join_conditions,
)
from lineage.tracer.operators.query_scope import CannotSplit, Scope, SplitQuery
from lineage.tracer.operators.rows_and_columns import (
    Rows,
    Stability,
    Variable,
    is_one,
    operand,
    over,
    stability,
    variable_for,
    variable_of,
    variables,
)

_FILTERS = ("where", "having", "qualify")
_CALL_WRAPPERS = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)


def split_select(select: exp.Select, scope: Scope) -> SplitQuery:
    """Changes the tree. Raises CannotSplit."""
    written = {key: tuple(c.copy() for c in conjuncts(select.args.get(key))) for key in _FILTERS}
    rows = _split_from(select, scope)

    def filtered(rows: Rows, key: str) -> Rows:
        conditions = tuple(map(scope.prepare, conjuncts(select.args.get(key))))
        if not conditions:
            return rows
        drops_nulls = select.args[key].meta_get(NULL_KEY_FILTER)
        return Filter(rows, conditions, "NULL group key" if drops_nulls else "filter", written[key])

    rows = filtered(rows, "where")
    later = [*select.expressions]
    later += filter(None, (select.args.get(k) for k in ("having", "qualify", "distinct", "order")))
    rows = filtered(_grouped(rows, select, later, scope), "having")
    if windows := _hoist(later, lambda node: isinstance(node, exp.Window), scope, rows):
        rows = Windows(rows, windows)
    rows = filtered(rows, "qualify")
    while calls := _hoist(later, _is_innermost_set, scope, rows):
        rows = Expand(rows, calls)
    values = [scope.prepare(output.unalias()) for output in select.expressions]
    outputs = tuple(map(variable_for, values))
    rows = Projection(rows, dict(zip(outputs, values, strict=True)), bool(select.meta_get(APART)))
    unique = select.args.get("distinct")
    if unique and not unique.args.get("on"):
        rows = Group(rows, outputs)
        for key in select.args["order"].expressions if select.args.get("order") else []:
            key.set("this", outputs[values.index(scope.prepare(key.this))].node())
    elif unique:
        keys = [scope.prepare(key) for key in unique.args["on"].expressions]
        rows = _first_rows(rows, select, scope, exp.Literal.number(1), keys)
    return limited(SplitQuery(rows, outputs), select, scope)


def _outermost(
    holders: Sequence[exp.Expr], wanted: Callable[[exp.Expr], bool], subqueries: bool = False
) -> Iterator[exp.Expr]:
    def ends(node: exp.Expr) -> bool:
        return wanted(node) or (not subqueries and isinstance(node, exp.Query))

    yield from [node for holder in holders for node in holder.dfs(prune=ends) if wanted(node)]


def _hoist(
    holders: Sequence[exp.Expr],
    wanted: Callable[[exp.Expr], bool],
    scope: Scope,
    rows: Rows,
    subqueries: bool = False,
) -> dict[Variable, exp.Expr]:
    """Put a variable in the place of each wanted node, and return what the variables stand for."""
    values: dict[Variable, exp.Expr] = {}
    known: dict[exp.Expr, Variable] = {}
    for node in _outermost(holders, wanted, subqueries):
        variable = known.get(node)
        if variable is None:
            value = scope.prepare(node.copy())
            reads_others = not _is_innermost_set(node)
            is_volatile = (rows.is_superset and reads_others) or _is_arbitrary(value)
            variable = variable_for(value, Stability.VOLATILE if is_volatile else Stability.STABLE)
            known[node.copy()], values[variable] = variable, value
        node.replace(variable.node())
    return values


def _is_arbitrary(value: exp.Expr) -> bool:
    """A numbering without an order."""
    is_unordered = isinstance(value, exp.Window) and not value.args.get("order")
    return is_unordered and not any(map(is_aggregate, value.this.dfs()))


def _is_innermost_set(node: exp.Expr) -> bool:
    return _returns_set(node) and not any(
        _returns_set(inner) for child in node.iter_expressions() for inner in own_nodes(child)
    )


def _returns_set(node: exp.Expr) -> bool:
    if isinstance(node.parent, exp.Dot) and node.arg_key == "expression":
        return False  # the call is taken with its schema
    return returns_rows(node.expression if isinstance(node, exp.Dot) else node)


def _is_aggregate_call(node: exp.Expr) -> bool:
    """An aggregate with all that is attached to it, and with the `[1]` that picks its first."""
    if node.arg_key == "this" and isinstance(node.parent, (exp.Window, *_CALL_WRAPPERS)):
        return False
    core = node
    if isinstance(core, exp.Bracket) and not variables(core.expressions):
        core = core.this.unnest()
    while isinstance(core, _CALL_WRAPPERS):
        core = core.this
    if isinstance(core, exp.Dot):
        core = core.expression
    function = function_of(core)
    is_defined = function is not None and function.aggregate
    is_hypothetical = isinstance(node, exp.WithinGroup)
    return is_aggregate(core) or is_defined or is_hypothetical or isinstance(core, exp.Grouping)


def _grouped(rows: Rows, select: exp.Select, later: list[exp.Expr], scope: Scope) -> Rows:
    own = set(rows.columns)

    def is_own_aggregate(node: exp.Expr) -> bool:
        """In a subquery, an aggregate of this query's columns alone belongs to this query."""
        if not _is_aggregate_call(node):
            return False
        if node.parent_select is select:
            return True
        columns = [variable_of(column) for column in node.find_all(exp.Column)]
        return all(columns) and bool(own.intersection(columns))

    group = select.args.get("group")
    if not (group or select.args.get("having") or any(_outermost(later, is_own_aggregate, True))):
        return rows
    keys: dict[exp.Expr, Variable] = {}
    values = {}
    for key in list(group_keys(group)) if group else []:
        variable = keys.get(key) or variable_of(key)
        if variable is None or (variable not in own and variable not in values):
            value = scope.prepare(key.copy())
            values[variable := variable_for(value)] = value
        keys[key.copy()] = variable
        key.replace(variable.node())
    rows = Projection(rows, values) if values else rows
    for call in _outermost(later, lambda node: isinstance(node, exp.Grouping)):
        call.set("expressions", [keys[key.unnest()].node() for key in call.expressions])
    aggregates = _hoist(later, is_own_aggregate, scope, rows, subqueries=True)
    for node in _outermost(later, lambda node: node in keys and not node.is_number):
        node.replace(keys[node].node())
    # What is left of the input's columns depends on the keys, as on a primary key.
    all_keys = tuple(dict.fromkeys([*keys.values(), *sorted(variables(later) & own)]))
    if any(key.stability == Stability.VOLATILE for key in all_keys):
        raise CannotSplit("groups by something that changes each time it is computed")
    if not (group and group.find(exp.Cube, exp.GroupingSets, exp.Rollup)):
        return Group(rows, all_keys, aggregates)
    flags = {key: Variable(INTEGER) for key in all_keys}
    for one, flag in flags.items():
        aggregates[flag] = set_type(exp.Grouping(expressions=[one.node()]), INTEGER)
    return Group(rows, all_keys, aggregates, group, flags)


def limited(split: SplitQuery, query: exp.Expr, scope: Scope) -> SplitQuery:
    """Apply a query's LIMIT and OFFSET."""
    limit, offset = query.args.get("limit"), query.args.get("offset")
    count = limit and (limit.expression or limit.args.get("count") or exp.Literal.number(1))
    if isinstance(count, (exp.Null, exp.Var)) or (count and count.name.lower() == "all"):
        count = None
    if not (count or offset):
        return split
    options = limit and limit.args.get("limit_options")
    if options and options.args.get("percent"):
        raise CannotSplit("keeps a share of its rows")
    with_ties = bool(options and options.args.get("with_ties"))
    if query.meta_get(FIRST_ROW) and not offset:
        return _selected_into(split, query, scope)
    skipped = offset and scope.prepare(offset.expression)
    rows = _first_rows(
        split.rows, query, scope, count and scope.prepare(count), (), skipped, with_ties
    )
    picks_one = count and count.name == "1" and not offset and query.args.get("order")
    return SplitQuery(rows, split.outputs, split.rows if picks_one else None)


def _selected_into(split: SplitQuery, query: exp.Expr, scope: Scope) -> SplitQuery:
    """Rows that tie for the first place and have one value are as good as one row."""
    tied, (value,) = split.rows, split.outputs
    if query.args.get("order"):
        tied = _first_rows(tied, query, scope, exp.Literal.number(1), (), with_ties=True)
    size, values = Variable(BIGINT), Group(tied, (value,))
    counted = Group(values, (), {size: set_type(count_rows(), BIGINT)})
    first = Filter(
        Windows(values, {(place := Variable(BIGINT)): over(exp.RowNumber())}), (is_one(place),)
    )
    return SplitQuery(first, split.outputs, split.rows, Filter(counted, (size.node() > 1,)))


def _first_rows(
    rows: Rows,
    query: exp.Expr,
    scope: Scope,
    count: exp.Expr | None,
    partition: Sequence[exp.Expr],
    skipped: exp.Expr | None = None,
    with_ties: bool = False,
) -> Rows:
    """LIMIT and DISTINCT ON are filters on a row number, which lets us see ties."""
    order = query.args.get("order")
    keys = [key.copy() for key in order.expressions if key.this not in partition] if order else []
    window = over(exp.Rank() if with_ties else exp.RowNumber(), partition, map(scope.prepare, keys))
    is_volatile = rows.is_superset or not keys
    place = variable_for(window, Stability(is_volatile * Stability.VOLATILE))
    tests: list[exp.Expr] = []
    if skipped:
        tests.append(exp.GT(this=place.node(), expression=operand(skipped)))
    if count:
        last = (
            exp.Add(this=operand(count), expression=operand(skipped.copy())) if skipped else count
        )
        tests.append(exp.LTE(this=place.node(), expression=last))
    return Filter(Windows(rows, {place: window}), tuple(tests), "not first by order")


_Read = Mapping[str, DataType | None]


def _split_from(select: exp.Select, scope: Scope) -> Rows:
    """Also writes its variables into the SELECT, in the place of `alias.column`."""
    items = list(_items(select))
    if not items:
        return Generated(None)
    written = tuple(condition.copy() for condition in join_conditions(select))
    references = _references(select, {item.alias for item in items})
    sides = []
    for item in items:
        nodes = references[item.alias]
        if any(node.is_star for node in nodes):
            raise CannotSplit("takes * from a table whose columns are not known")
        rows, named = _split_item(item, {node.name: type_of(node) for node in nodes}, scope)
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
            raise CannotSplit("has a join whose matching rows cannot be listed")
        yield from _items(join.this)
    if any(holder.args.get(key) for key in ("laterals", "pivots", "sample", "connect", "match")):
        raise CannotSplit("samples or reshapes a table")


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


def _split_item(item: exp.Expr, read: _Read, scope: Scope) -> tuple[Rows, Mapping[str, Variable]]:
    if isinstance(item, exp.Table) and isinstance(item.this, exp.Identifier):
        source = scope.source(item, read)
        return source, source.by_name
    core = item.this if isinstance(item, (exp.Lateral, exp.Table)) else item
    inner = core.unnest() if isinstance(core, exp.Subquery) else core
    if isinstance(core, exp.Subquery) and isinstance(inner, exp.Query):
        query = core.copy()
        query.set("joins", None)
        split = scope.split(query, scope)
        titles = (output.alias for output in first_outputs(inner))
        return split.rows, dict(zip(titles, split.outputs, strict=True))
    names = item.alias_column_names
    if isinstance(core, exp.Dot):
        core = core.expression
    is_one_call = isinstance(core, exp.Anonymous) and not item.args.get("ordinality")
    body = scope.body(scope.prepare(core.copy())) if is_one_call else None
    if body and len(body.outputs) == len(names):
        return body.rows, dict(zip(names, body.outputs, strict=True))
    return generated(item, inner, read, scope)


def first_outputs(query: exp.Expr) -> list[exp.Expr]:
    """The select list of its first branch."""
    while isinstance(query, (exp.SetOperation, exp.Subquery)):
        query = query.this
    return query.expressions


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
        is_outer and any(side.is_superset for side in sides)
    ):
        raise CannotSplit("joins on something that changes each time it is computed")
    return Join(tuple(sides), tuple(Variable(BOOLEAN) for _ in sides), shape, written)
