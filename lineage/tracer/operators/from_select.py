"""Planning one SELECT, a stage at a time, in the order in which SQL evaluates it."""

from collections.abc import Callable, Iterator, Sequence

from sqlglot import exp

from lineage.model.datatype import BIGINT, INTEGER
from lineage.model.table import NULL_KEY_FILTER
from lineage.sql.annotations import function_of, set_type
from lineage.sql.calls import returns_rows
from lineage.sql.resolve.operand_roles import is_aggregate
from lineage.sql.resolve.select_clauses import group_keys
from lineage.sql.trees import conjuncts, own_nodes
from lineage.tracer.operators.base import Rows
from lineage.tracer.operators.column_variables import (
    Stability,
    Variable,
    operand,
    variable_for,
    variable_of,
    variables,
)
from lineage.tracer.operators.from_joins import plan_from
from lineage.tracer.operators.kinds import Expand, Filter, Group, Projection, Windows
from lineage.tracer.operators.query_scope import Planned, Scope, Unplannable

FIRST_BY_ORDER = "not first by order"

_FILTERS = ("where", "having", "qualify")
_CALL_WRAPPERS = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)


def plan_select(select: exp.Select, scope: Scope) -> Planned:
    """Takes the tree apart."""
    written = {key: tuple(c.copy() for c in conjuncts(select.args.get(key))) for key in _FILTERS}
    rows = plan_from(select, scope)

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
    rows = Projection(rows, dict(zip(outputs, values, strict=True)))
    unique = select.args.get("distinct")
    if unique and not unique.args.get("on"):
        rows = Group(rows, outputs)
        for key in select.args["order"].expressions if select.args.get("order") else []:
            key.set("this", outputs[values.index(scope.prepare(key.this))].node())
    elif unique:
        keys = [scope.prepare(key) for key in unique.args["on"].expressions]
        rows = _first_rows(rows, select, scope, exp.Literal.number(1), keys)
    return limited(Planned(rows, outputs), select, scope)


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
            is_volatile = (rows.loose and reads_others) or _is_arbitrary(value)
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
        raise Unplannable("groups by something that changes each time it is computed")
    if not (group and group.find(exp.Cube, exp.GroupingSets, exp.Rollup)):
        return Group(rows, all_keys, aggregates)
    flags = {key: Variable(INTEGER) for key in all_keys}
    for one, flag in flags.items():
        aggregates[flag] = set_type(exp.Grouping(expressions=[one.node()]), INTEGER)
    return Group(rows, all_keys, aggregates, group, flags)


def limited(planned: Planned, query: exp.Expr, scope: Scope) -> Planned:
    """Apply a query's LIMIT and OFFSET."""
    limit, offset = query.args.get("limit"), query.args.get("offset")
    count = limit and (limit.expression or limit.args.get("count") or exp.Literal.number(1))
    if isinstance(count, (exp.Null, exp.Var)) or (count and count.name.lower() == "all"):
        count = None
    if not (count or offset):
        return planned
    options = limit and limit.args.get("limit_options")
    if options and options.args.get("percent"):
        raise Unplannable("keeps a share of its rows")
    with_ties = bool(options and options.args.get("with_ties"))
    skipped = offset and scope.prepare(offset.expression)
    rows = _first_rows(
        planned.rows, query, scope, count and scope.prepare(count), (), skipped, with_ties
    )
    picks_one = count and count.name == "1" and not offset and query.args.get("order")
    return Planned(rows, planned.outputs, planned.rows if picks_one else None)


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
    window = exp.Window(
        this=exp.Rank() if with_ties else exp.RowNumber(),
        partition_by=[key.copy() for key in partition],
        order=scope.prepare(exp.Order(expressions=keys)) if keys else None,
        over="OVER",
    )
    is_volatile = rows.loose or not keys
    place = variable_for(set_type(window, BIGINT), Stability(is_volatile * Stability.VOLATILE))
    tests: list[exp.Expr] = []
    if skipped:
        tests.append(exp.GT(this=place.node(), expression=operand(skipped)))
    if count:
        last = (
            exp.Add(this=operand(count), expression=operand(skipped.copy())) if skipped else count
        )
        tests.append(exp.LTE(this=place.node(), expression=last))
    return Filter(Windows(rows, {place: window}), tuple(tests), FIRST_BY_ORDER)
