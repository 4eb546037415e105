"""Which operands of an expression, and which inputs of an aggregate, supply its value."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from lineage.model.datatype import INTEGER
from lineage.sql import trees
from lineage.sql.annotations import function_of, set_type, type_of
from lineage.sql.names import call_name
from lineage.sql.resolve.operand_roles import operands
from lineage.sql.types.builtin_functions import AGGREGATES
from lineage.tracer.operators.query_scope import nested_in
from lineage.tracer.operators.rows_and_columns import operand, stability
from lineage.tracer.rowsets import Where


class Decision(NamedTuple):
    """In a row where `selector` is n, `options[n]` supply the value."""

    selector: exp.Expr
    options: Sequence[Sequence[exp.Expr]]


def decisions(node: exp.Expr) -> list[Decision]:
    """Empty for a node that does not choose among its operands."""
    if isinstance(node, (exp.Greatest, exp.Least)):
        same = ((trees.equals(_copy(one), _copy(node)), one) for one in node.iter_expressions())
        return [_first([test], [[one], []]) for test, one in same]
    if isinstance(node, (exp.And, exp.Or)):
        tests = list(node.flatten())
        return [_connected(node, tests[:at], test) for at, test in enumerate(tests)]
    branches, otherwise = _branches(node)
    if not branches:
        return []
    tests = [test for test, _ in branches]
    options = [[test if is_constant(value) else value] for test, value in branches]
    last = tests if otherwise is None or is_constant(otherwise) else [otherwise]
    return [_first(tests, [*options, last])]


def _connected(node: exp.Expr, earlier: list[exp.Expr], test: exp.Expr) -> Decision:
    """As in `n <> 0 AND 1 / n > 2`, a test that may fail is not tried once another has decided."""
    before = [_copy(one) for one in earlier if test.find(exp.Cast, exp.Div)]
    skipped = [() for _ in before]
    if isinstance(node, exp.Or):
        return _first([*before, test, node], [*skipped, [test], (), [test]])
    failed = (exp.Not(this=one) for one in before)
    return _first([node, *failed, test], [[test], *skipped, (), [test]])


def _first(tests: Sequence[exp.Expr], options: Sequence[Sequence[exp.Expr]]) -> Decision:
    branches = ((test.copy(), trees.literal(at)) for at, test in enumerate(tests))
    selector = trees.case(*branches, otherwise=trees.literal(len(tests)))
    return Decision(set_type(selector, INTEGER), options)


def _branches(node: exp.Expr) -> tuple[list[tuple[exp.Expr, exp.Expr]], exp.Expr | None]:
    """The node as the tests and values of a CASE, and its ELSE."""
    part = node.args
    match node:
        case exp.Case():
            branches = [(one.this, one.args["true"]) for one in part["ifs"]]
            if node.this:
                branches = [(trees.equals(_copy(node.this), _copy(a)), b) for a, b in branches]
            return branches, part.get("default")
        case exp.If():
            return [(node.this, part["true"])], part.get("false")
        case exp.Nvl2():
            return [(is_set(node.this), part["true"])], part.get("false")
        case exp.Nullif():
            return [(trees.equals(_copy(node.this), _copy(node.expression)), exp.null())], node.this
        case exp.Coalesce():
            *earlier, last = node.iter_expressions()
            return [(is_set(value), value) for value in earlier], last
        case exp.DecodeCase():
            subject, *rest = node.expressions
            tests = (exp.NullSafeEQ(this=_copy(subject), expression=_copy(a)) for a in rest[::2])
            return list(zip(tests, rest[1::2], strict=False)), rest[-1] if len(rest) % 2 else None
    return [], None


def is_constant(value: exp.Expr) -> bool:
    return not any(isinstance(node, exp.Column) or node.meta_get("nested") for node in value.dfs())


def _copy(value: exp.Expr) -> exp.Expr:
    return operand(value.copy())


def is_set(value: exp.Expr) -> exp.Expr:
    return trees.is_set(_copy(value))


def flowing(node: exp.Expr) -> list[exp.Expr]:
    """The operands of a node that does not choose."""
    return [value for value, part in operands(node) if part.flows]


def takes_part(node: exp.Expr) -> bool:
    """Whether it takes an element or a field out of its operand."""
    parts = (exp.Bracket, exp.Explode, exp.JSONExtract, exp.JSONExtractScalar, exp.Unnest)
    is_field = isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier)
    return is_field or isinstance(node, parts) or "_array_elements" in (call_name(node) or "")


def collects(node: exp.Expr) -> bool:
    """Whether it puts several values side by side in one."""
    datatype, values = type_of(node), [one for one in flowing(node) if not is_constant(one)]
    if isinstance(node, exp.Array) and any(one.reads_tables for one in nested_in(values)):
        return True
    is_whole = datatype is not None and datatype.name in ("array", "json", "jsonb", "struct")
    return is_whole and len(values) > 1 and not isinstance(node, exp.GenerateSeries)


class Pick(NamedTuple):
    """An aggregate takes `value` from the rows that pass `among`: all of them, or some."""

    value: exp.Expr
    among: Where
    is_equal: bool = False
    """Only from those whose value is the result."""
    order: list[exp.Expr] | None = None
    """Only from those at `place` in this order: from 1, -1 for the last, or a fraction."""
    place: int | exp.Expr = 1


_EQUAL = (exp.LogicalAnd, exp.LogicalOr, exp.Max, exp.Min, exp.Mode, exp.PercentileDisc)
_KEEPING_NULLS = {
    *("array_agg", "first", "last", "list"),
    *("json_agg", "jsonb_agg", "json_object_agg", "jsonb_object_agg"),
    # As sqlglot names those that it has a class for.
    *("j_s_o_n_array_agg", "j_s_o_n_object_agg", "j_s_o_n_b_object_agg"),
}


def is_ranking(call: exp.Expr) -> bool:
    """Whether it tells where a row stands, so that no value flows into it."""
    call = call.this if isinstance(call, exp.WithinGroup) else call
    ranks = (exp.CumeDist, exp.DenseRank, exp.Ntile, exp.PercentRank, exp.Rank, exp.RowNumber)
    return isinstance(call, (*ranks, exp.Grouping))


def pick_of(aggregate: exp.Expr) -> Pick | None:
    """None if we do not know which of its rows it takes."""
    call, passing, keys, index = aggregate, None, None, None
    if isinstance(call, exp.Bracket):
        call, index = call.this.unnest(), call.expressions[0]
    while isinstance(call, (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)):
        passing = call.expression.this if isinstance(call, exp.Filter) else passing
        keys = call.expression.expressions if isinstance(call, exp.WithinGroup) else keys
        call = call.this
    name = call_name(call) or (call.sql_name().lower() if isinstance(call, exp.Func) else "")
    is_known = name in AGGREGATES or not isinstance(call, (exp.Anonymous, exp.Dot))
    if function_of(call) or not is_known or call.find(exp.Limit) or call.args.get("count"):
        return None
    ordered = next((one for one in call.iter_expressions() if isinstance(one, exp.Order)), None)
    arguments = [value for one in flowing(call) for value in _plain(one)] or [trees.literal(1)]
    fraction = exp.Literal.number(0.5) if isinstance(call, exp.Median) else arguments[-1]
    if keys and isinstance(call, (exp.Mode, exp.PercentileCont, exp.PercentileDisc)):
        arguments = [keys[0].this]
    if isinstance(call, exp.CountIf):
        arguments = [trees.when(_plain(call.this)[0].copy(), trees.literal(1))]
    read = [one for one in arguments if not is_constant(one)] or arguments[:1]
    # FILTER goes first, as it may keep a value from being computed where it would fail.
    if passing and not isinstance(read[0], exp.Column):
        read = [set_type(trees.when(passing.copy(), one.copy()), type_of(one)) for one in read]
    value = read[0] if len(read) == 1 else exp.Tuple(expressions=[one.copy() for one in read])
    keeps_nulls = name in _KEEPING_NULLS and not aggregate.find(exp.IgnoreNulls)
    among = (*filter(None, [passing]), *(() if keeps_nulls else map(is_set, read)))
    order = ordered.expressions if ordered else keys or []
    if isinstance(call, (exp.Median, exp.PercentileCont, exp.PercentileDisc)):
        if not fraction.is_number:
            return None
        if not isinstance(call, exp.PercentileDisc):
            return Pick(value, among, order=keys or [_by(value)], place=fraction)
    if isinstance(call, (exp.Max, exp.Min)) and stability(value):
        return Pick(value, among, order=[_by(value, isinstance(call, exp.Max))])
    if isinstance(call, _EQUAL) or name in ("bool_and", "bool_or", "every"):
        return Pick(value, among, is_equal=True)
    if isinstance(call, (exp.ArgMax, exp.ArgMin)):
        key = _plain(call.expression)[0]
        return Pick(value, (*among, is_set(key)), order=[_by(key, isinstance(call, exp.ArgMax))])
    if isinstance(call, (exp.AnyValue, exp.First, exp.Last)):
        return Pick(value, among, order=order, place=-1 if isinstance(call, exp.Last) else 1)
    if index is None:
        return Pick(value, among)
    at = int(index.name) if isinstance(index, exp.Literal) and index.is_int else None
    if at is None or not isinstance(call, exp.ArrayAgg) or (at and call.find(exp.Distinct)):
        return None
    return Pick(value, among, order=order, place=at + 1)  # sqlglot counts from 0


def _by(key: exp.Expr, descending: bool = False) -> exp.Expr:
    return exp.Ordered(this=key.copy(), desc=descending, nulls_first=False)


def _plain(argument: exp.Expr) -> list[exp.Expr]:
    """Without DISTINCT and ORDER BY. A star has no value."""
    argument = argument.this if isinstance(argument, exp.Order) else argument
    found = argument.expressions if isinstance(argument, exp.Distinct) else [argument]
    return [one for one in found if not isinstance(one, exp.Star)]
