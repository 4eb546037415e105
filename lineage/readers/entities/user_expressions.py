"""The SQL that users write: the condition of a rule, and the value of a metric."""

from collections.abc import Callable, Collection, Mapping

from sqlglot import exp

from lineage.model import Column, DataType, LineageError, Location, Project, Table
from lineage.model.error_classes import GuardrailError, SpecParseError
from lineage.readers.entities.specs import Draft
from lineage.readers.entities.transform_chains import check_depth, check_size
from lineage.readers.yaml.key_schema import Word
from lineage.sql.annotations import type_of
from lineage.sql.calls import returns_rows, volatility
from lineage.sql.explicit import explicit_expression
from lineage.sql.parse.parser import parse_expression, sql
from lineage.sql.resolve.operand_roles import is_aggregate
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


def read_expression(written: Word, draft: Draft, *, is_rule: bool) -> exp.Expr:
    """A value of one row. A rule may also read the ingestion columns and the clock.

    Raises LineageError.
    """
    try:
        tree = parse_expression(written, written.at, fold=True)
    except LineageError as error:
        found = error.diagnostics[0]
        raise SpecParseError.of(found.message, found.location, found.fix) from None
    known: Mapping[str, DataType] = {**draft.mapped, **(draft.ingestion if is_rule else {})}
    check_depth(tree, written.at)
    tree = _rewritten(tree, (exp.Anonymous,), lambda call: _spelt_out(call, written.at))
    for node in tree.walk():
        if problem := _problem(node, known, _CLOCKS if is_rule else ()):
            fix = f"write one value of one row, from: {', '.join(known)}"
            raise GuardrailError.of(f"this expression {problem}", written.at, fix)
        node.meta.pop("line", None)
    return _rewritten(tree, (exp.Div, exp.Mod), lambda node: _divided(node, draft))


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


def _divided(node: exp.Expr, draft: Draft) -> exp.Expr:
    """`1 / 2` is a half, and a row with a divisor of 0 gives NULL instead of stopping the run."""
    kinds = (type_in(side, draft) for side in (node.this, node.expression))
    if isinstance(node, exp.Div) and all(kind and kind.is_integer for kind in kinds):
        node.set("this", sql("CAST(x AS double precision)", x=node.this))
    if not (node.expression.is_number and node.expression.to_py()):
        node.set("expression", sql("NULLIF(x, 0)", x=node.expression))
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


def type_in(tree: exp.Expr, draft: Draft) -> DataType | None:
    known = {**draft.mapped, **draft.ingestion}
    columns = tuple(Column(name, draft.at, datatype) for name, datatype in known.items())
    row = Table("silver", draft.name, draft.at, columns=columns)
    return type_of(explicit_expression(tree, row, _NO_TABLES))
