"""Where a row breaks a rule's condition. A cast that fails breaks it too, and stops no query."""

from collections.abc import Callable, Iterable

from sqlglot import exp

from lineage.model import DataType, Location
from lineage.readers.entities.limits import check_size
from lineage.sql.trees import any_of, case, sql

TypeOf = Callable[[exp.Expr], DataType | None]
_ATTEMPT = "attempt"


def violation(condition: exp.Expr, type_of: TypeOf, at: Location) -> exp.Expr:
    """True where the condition is false, or where a value that it casts does not convert."""
    holder = exp.Paren(this=condition.copy())
    for node in reversed(list(holder.find_all(exp.Cast))):
        if not isinstance(node, exp.TryCast) and node.find(exp.Column):
            node.replace(_attempt(node, type_of(node.this), type_of(node)))
    return any_of(filter(None, (_failure(holder, at), exp.Not(this=holder.copy()))))


def _attempt(node: exp.Cast, given: DataType | None, wanted: DataType | None) -> exp.Expr:
    """A cast of text, or between exact numbers, as one that gives NULL where it fails."""
    if not given or not wanted or wanted.is_text or wanted.element:
        return node
    is_exact = all(kind.is_integer or kind.name == "numeric" for kind in (given, wanted))
    if not (given.is_text or is_exact) or isinstance(node.this, exp.Extract):
        return node
    # PostgreSQL attempts a cast through text, and there 1.5 is no integer.
    rounds = given.name == "numeric" and wanted.is_integer
    attempt = exp.TryCast(this=sql("round(x)", x=node.this) if rounds else node.this, to=node.to)
    attempt.meta[_ATTEMPT] = True
    return attempt


def _failure(node: exp.Expr, at: Location) -> exp.Expr | None:
    """True where an attempt fails that is reached, reading from left to right."""
    if not any(cast.meta_get(_ATTEMPT) for cast in node.find_all(exp.TryCast)):
        return None
    if isinstance(node, exp.Case):
        tests = [one.this for one in node.args["ifs"]]
        if node.this:
            tests = [sql("a = b", a=node.this, b=test) for test in tests]
        results = [one.args["true"] for one in node.args["ifs"]]
        steps = zip(tests, tests, results, strict=True)
        return _in_turn(steps, node.args.get("default"), at)
    if isinstance(node, (exp.And, exp.Or)):
        *first, last = node.flatten(unnest=False)
        decides = "x" if isinstance(node, exp.Or) else "NOT x"
        return _in_turn(((one, sql(decides, x=one), None) for one in first), last, at)
    if isinstance(node, exp.Coalesce):
        *first, last = node.this, *node.expressions
        return _in_turn(((one, sql("x IS NOT NULL", x=one), None) for one in first), last, at)
    failures = list(filter(None, (_failure(part, at) for part in node.iter_expressions())))
    if node.meta_get(_ATTEMPT):
        failures.append(sql("x IS NOT NULL AND y IS NULL", x=node.this, y=node))
    return any_of(failures)


def _in_turn(
    steps: Iterable[tuple[exp.Expr, exp.Expr, exp.Expr | None]], last: exp.Expr | None, at: Location
) -> exp.Expr:
    """Each step is what is evaluated, the test that ends the search there, and the result."""

    def fails(node: exp.Expr | None) -> exp.Expr:
        return (node and _failure(node, at)) or exp.false()

    branches: list[tuple[exp.Expr, exp.Expr]] = []
    for evaluated, ends, result in steps:
        if failure := _failure(evaluated, at):
            branches.append((failure, exp.true()))
        branches.append((ends.copy(), fails(result)))
    first_failure = case(*branches, otherwise=fails(last))
    check_size(first_failure, at)
    return first_failure
