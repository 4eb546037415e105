"""What a question's conditions imply about the rows of an operator's input."""

from collections.abc import Callable, Collection, Iterable

from sqlglot import exp

from lineage.sql import trees
from lineage.sql.annotations import function_of, type_of
from lineage.sql.names import call_name
from lineage.tracer.operators.rows_and_columns import Variable, variable_of, variables
from lineage.tracer.rowsets import Listed, Where, member, tested_set

FEW = 1_000
"""The most rows or keys that are worth a query of their own, to spare the next one some work."""

Usable = Callable[[exp.Expr], bool]

_COMPARING = (
    *(exp.And, exp.Or, exp.Not, exp.Paren, exp.Is, exp.In, exp.Between),
    *(exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.GT, exp.GTE, exp.LT, exp.LTE),
)
_NEVER_FAILING = (
    *(*_COMPARING, exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.TryCast, exp.DPipe, exp.Var),
    *(exp.Lower, exp.Upper, exp.Trim, exp.SplitPart, exp.RegexpLike, exp.RegexpReplace),
    *(exp.DateTrunc, exp.TimestampTrunc, exp.MD5),
)


def _is_constant(node: exp.Expr) -> bool:
    is_wrapped = isinstance(node, (exp.Cast, exp.Neg, exp.Paren))
    kinds = exp.Literal, exp.Boolean, exp.Null, exp.DataType
    return _is_constant(node.this) if is_wrapped else isinstance(node, kinds)


def _is_made_of(value: exp.Expr, is_part: Usable, is_operator: Usable) -> bool:
    if is_part(value) or _is_constant(value):
        return True
    inner = (_is_made_of(one, is_part, is_operator) for one in value.iter_expressions())
    return bool(tested_set(value) or is_operator(value)) and all(inner)


def _never_fails(node: exp.Expr) -> bool:
    if type(node) is exp.Cast:
        source, target = type_of(node.this), type_of(node)
        is_day = source and target and (source.name, target.name) == ("timestamp", "date")
        return bool(target and (target.is_text or target == source or is_day))
    is_trim = isinstance(node, exp.Anonymous) and call_name(node) == "btrim"
    return isinstance(node, _NEVER_FAILING) or (is_trim and not function_of(node))


def safe_on(columns: Collection[Variable]) -> Usable:
    """Values of these columns that cannot fail, even for a row that the model leaves out."""
    stable = {column for column in columns if not column.stability}
    return lambda value: _is_made_of(value, lambda node: variable_of(node) in stable, _never_fails)


def passes_nulls(value: exp.Expr) -> bool:
    """Whether a value that is `safe_on` some columns is NULL where they all are."""
    return not value.find(exp.Case, exp.Coalesce, exp.Connector, exp.DPipe, exp.If, exp.Predicate)


def comparing(keys: Collection[exp.Expr]) -> Usable:
    """Tests that pass or fail a whole group, though its keys may be as unlike as 1.0 and 1.00."""
    return lambda value: _is_made_of(value, keys.__contains__, lambda n: isinstance(n, _COMPARING))


def implied(where: Iterable[exp.Expr], may_use: Usable) -> Where:
    """Conditions that follow from these. One that may be used whole is given back as it is."""
    found: list[exp.Expr] = []
    for condition in where:
        core = trees.without_parentheses(condition)
        if may_use(condition):
            found.append(condition)
        elif tested := tested_set(core):
            kept = {key: value.copy() for key, value in tested[1].items() if may_use(value)}
            found += [member(tested[0], kept)] if kept else []
        elif isinstance(core, exp.And):
            found += implied(core.iter_expressions(), may_use)
        elif isinstance(core, exp.Or):
            parts = [implied([part], may_use) for part in core.iter_expressions()]
            either = (trees.all_of(one.copy() for one in part) for part in parts)
            found += [trees.any_of(either)] if all(parts) else []
    return tuple(found)


def equal_keys(
    tests: Iterable[exp.Expr], is_ours: Usable, is_theirs: Usable
) -> list[tuple[exp.Expr, exp.Expr]]:
    return [
        (ours, theirs)
        for test in map(trees.without_parentheses, tests)
        if isinstance(test, exp.EQ) and all(variables([one]) for one in test.iter_expressions())
        for ours, theirs in ((test.left, test.right), (test.right, test.left))
        if is_ours(ours) and is_theirs(theirs)
    ]


def _holds(where: Iterable[exp.Expr], of_test: Usable) -> bool:
    """Whether one of the tests that must pass has a quality."""

    def has(condition: exp.Expr) -> bool:
        core = trees.without_parentheses(condition)
        if isinstance(core, exp.Connector):
            return (any if isinstance(core, exp.And) else all)(map(has, core.iter_expressions()))
        return of_test(core)

    return any(map(has, where))


def names_few_rows(where: Iterable[exp.Expr]) -> bool:
    def names(test: exp.Expr) -> bool:
        tested = tested_set(test)
        return bool(variables([test]) and (tested[0].size <= FEW if tested else listed([test])))

    return _holds(where, names)


def rejects_nulls(where: Iterable[exp.Expr]) -> bool:
    """Whether they fail where all their columns are NULL."""

    def rejects(test: exp.Expr) -> bool:
        if tested := tested_set(test):
            return any(
                variable_of(v) for k, v in tested[1].items() if k not in tested[0].with_nulls
            )
        return bool(variable_of(test.this if isinstance(test, (exp.EQ, exp.In)) else test))

    return _holds(where, rejects)


def listed(where: Iterable[exp.Expr]) -> Listed:
    found: Listed = {}
    for test in map(trees.without_parentheses, where):
        if tested := tested_set(test):
            known = ((value, tested[0].constants(key, value)) for key, value in tested[1].items())
            found |= {value.unnest(): frozenset(some) for value, some in known if some}
        elif test.meta_get("is_listed"):
            found[test.this.unnest()] = frozenset(test.expressions)
        elif isinstance(test, exp.And):
            found |= listed(test.iter_expressions())
        elif isinstance(test, exp.Or):
            left, right = (listed([part]) for part in test.iter_expressions())
            found |= {value: left[value] | right[value] for value in left if value in right}
    return found
