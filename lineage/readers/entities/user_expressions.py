"""The SQL that users write: the condition of a rule, a recipe, and the value of a metric."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from sqlglot import exp

from lineage.model import Column, DataType, LineageError, Location, Project, Table
from lineage.model.datatype import TEXT
from lineage.model.error_classes import GuardrailError, SpecParseError
from lineage.readers.entities import field_types
from lineage.readers.entities.chains import check_depth, check_size
from lineage.readers.yaml.key_schema import Word
from lineage.sql.annotations import type_of
from lineage.sql.calls import returns_rows, volatility
from lineage.sql.explicit import explicit_expression
from lineage.sql.parse.parser import parse_expression, sql
from lineage.sql.resolve.operand_roles import is_aggregate
from lineage.sql.trees import any_of, case, cast
from lineage.sql.types.operator_calls import as_call

_NO_TABLES = Project({})
_CLOCKS = {"current_date", "current_timestamp", "localtimestamp", "now"}
_SHORTHANDS = {
    ("contains", 2): "strpos(a, b) > 0",
    ("date_diff", 3): "CAST(c AS date) - CAST(b AS date)",
    ("datediff", 3): "CAST(c AS date) - CAST(b AS date)",
    ("ends_with", 2): "right(a, length(b)) = b",
    ("ifnull", 2): "COALESCE(a, b)",
    ("len", 1): "length(a)",
    ("regexp_matches", 2): "a ~ b",
    **{(part, 1): f"CAST(EXTRACT({part} FROM a) AS bigint)" for part in ("year", "month", "day")},
}
"""DuckDB's functions, by name and number of arguments, as PostgreSQL says them."""


class Row(NamedTuple):
    """The values that an expression may read."""

    at: Location
    types: Mapping[str, DataType]


def read_expression(
    written: Word, row: Row, *, is_rule: bool = False, is_exact: bool = False
) -> exp.Expr:
    """A value of one row. A rule may also read the clock. `is_exact` divides integers as decimals.

    Raises LineageError.
    """
    try:
        tree = parse_expression(written, written.at, fold=True)
    except LineageError as error:
        found = error.diagnostics[0]
        raise SpecParseError.of(found.message, found.location, found.fix) from None
    known = row.types
    check_depth(tree, written.at)
    tree = _rewritten(tree, (exp.Anonymous,), lambda call: _spelt_out(call, written.at))
    for node in tree.walk():
        if problem := _problem(node, known, _CLOCKS if is_rule else ()):
            fix = f"write one value of one row, from: {', '.join(known)}"
            raise GuardrailError.of(f"this expression {problem}", written.at, fix)
        node.meta.pop("line", None)
    return _rewritten(tree, (exp.Div, exp.Mod), lambda node: _divided(node, row, is_exact))


def _rewritten(
    tree: exp.Expr, kinds: tuple[type[exp.Expr], ...], rewrite: Callable[[exp.Expr], exp.Expr]
) -> exp.Expr:
    """From the leaves up."""
    holder = exp.Paren(this=tree)
    for node in reversed(list(holder.find_all(*kinds))):
        node.replace(rewrite(node))
    result: exp.Expr = holder.this.pop()
    return result


def _spelt_out(call: exp.Expr, at: Location) -> exp.Expr:
    given = call.expressions
    template = _SHORTHANDS.get((call.name.lower(), len(given)))
    if not template or (given[2:] and given[0].name.lower() != "day"):
        return call
    check_size(call, at)
    return exp.Paren(this=sql(template, **dict(zip("abc", given, strict=False))))


def _divided(node: exp.Expr, row: Row, is_exact: bool) -> exp.Expr:
    """`1 / 2` is a half, and a row with a divisor of 0 gives NULL instead of stopping the run."""
    kinds = (type_in(side, row) for side in (node.this, node.expression))
    if isinstance(node, exp.Div) and all(kind and kind.is_integer for kind in kinds):
        template = "CAST(x AS numeric(19, 0))" if is_exact else "CAST(x AS double precision)"
        node.set("this", sql(template, x=node.this))
    if not (node.expression.is_number and node.expression.to_py()):
        node.set("expression", sql("NULLIF(x, 0)", x=node.expression))
        node.meta[_ATTEMPT] = is_exact
    return node


def _problem(node: exp.Expr, known: Mapping[str, DataType], clocks: Collection[str]) -> str | None:
    call = as_call(node)
    if isinstance(node, exp.Query):
        return "has a subquery"
    if isinstance(node, exp.Window) or is_aggregate(node) or returns_rows(node):
        return "looks at more than one row"
    if call and volatility(node) and call.name not in (*clocks, "age"):
        return f"calls {call.name}, so the same row would not always give the same result"
    if isinstance(node, (exp.Star, exp.Parameter, exp.Placeholder)):
        return f"has {node.sql('postgres')}"
    if isinstance(node, exp.Column) and (node.table or node.name not in known):
        return f'reads "{node.sql("postgres")}", which is not one of the entity\'s columns'
    return None


def type_in(tree: exp.Expr, row: Row) -> DataType | None:
    columns = tuple(Column(name, row.at, datatype) for name, datatype in row.types.items())
    table = Table("silver", "row", row.at, columns=columns)
    return type_of(explicit_expression(tree, table, _NO_TABLES))


_ATTEMPT = "attempt"


def violation(condition: exp.Expr, row: Row, at: Location) -> exp.Expr:
    """True where the condition is false, or where a value that it casts does not convert."""
    holder = _attempted(condition, row)
    return any_of(filter(None, (_failure(holder, at), exp.Not(this=holder.copy()))))


def converted(tree: exp.Expr, row: Row, to: DataType) -> tuple[exp.Expr, exp.Expr | None]:
    """The value as this type, and what is true where a cast or a division in it fails."""
    given = type_in(tree, row)
    if given and given.is_text and to != TEXT:
        value = field_types.from_text(text := _attempted(tree, row), to)
        uncast = sql("x IS NOT NULL AND y IS NULL", x=text, y=value)
        return value, any_of(filter(None, (_failure(text, row.at), uncast)))
    is_json = to == field_types.JSON
    value = _attempted(sql("to_json(x)", x=tree) if is_json else cast(tree.copy(), to), row)
    return value.this, _failure(value, row.at)


def _attempted(tree: exp.Expr, row: Row) -> exp.Expr:
    holder = exp.Paren(this=tree.copy())
    for node in reversed(list(holder.find_all(exp.Cast))):
        if not isinstance(node, exp.TryCast) and node.find(exp.Column):
            node.replace(_attempt(node, type_in(node.this, row), type_in(node, row)))
    return holder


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
    if not any(one.meta_get(_ATTEMPT) for one in node.find_all(exp.TryCast, exp.Div, exp.Mod)):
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
        template = (
            "x IS NOT NULL AND y IS NULL" if node.args.get("to") else "x IS NOT NULL AND z = 0"
        )
        divisor = node.expression.this if node.expression else node
        failures.append(sql(template, x=node.this, y=node, z=divisor))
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
