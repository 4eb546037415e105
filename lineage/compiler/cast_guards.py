"""Casts to domains and enums inside a query. The engines know only the types behind them."""

from dataclasses import replace

from sqlglot import exp

from lineage.model import Column, Project, Table
from lineage.model.constraints import VALUE, Constraint, ConstraintKind
from lineage.sql import trees
from lineage.sql.annotations import type_of
from lineage.sql.calls import returns_rows, volatility
from lineage.sql.explicit import explicit_expression
from lineage.sql.types import from_sqlglot


def with_guarded_casts(query: exp.Query, table: Table, project: Project) -> exp.Query:
    """The explicit query, changed to fail at a value that a cast's type does not allow."""
    if not table.cast_rules:
        return query
    # A column's own constraint can also name the row.
    of_types = (c for c in table.constraints if c.of_domain or c.kind is ConstraintKind.LABELS)
    checked = {name for constraint in of_types for name in constraint.columns}
    outputs = zip(table.outputs, query.selects, strict=False)
    spared = [output.unalias().unnest() for name, output in outputs if name in checked]
    declared = {column.declared_type for column in table.columns}
    casts = [c for c in query.find_all(exp.Cast, bfs=False) if type(c) is exp.Cast]
    casts = [cast for cast in casts if cast not in spared and _can_repeat(cast)]
    for cast in reversed(casts):
        target = from_sqlglot(cast.to)
        is_inserted = target in declared and cast.find_ancestor(exp.Values)
        rules = () if is_inserted else dict(table.cast_rules).get(target, ())
        if failures := [_failure(rule) for rule in rules if _could_fail(rule, cast.this)]:
            row = replace(table, columns=(Column(VALUE, table.location, type_of(cast)),))
            guard = exp.Case(ifs=failures, default=exp.column(VALUE))
            cast.replace(trees.substitute(explicit_expression(guard, row, project), {VALUE: cast}))
    return query


def _can_repeat(value: exp.Expr) -> bool:
    return not any(returns_rows(node) or volatility(node) for node in value.walk())


def _could_fail(rule: Constraint, value: exp.Expr) -> bool:
    """pg_dump casts each label that a query names."""
    test = rule.condition
    return bool(test) and not (isinstance(test, exp.In) and value in test.expressions)


def _failure(rule: Constraint) -> exp.If:
    """No engine reads the message as a number, and each quotes it."""
    assert rule.condition
    words = [exp.cast(VALUE, exp.DType.TEXT), exp.Literal.string(f" fails {rule}")]
    number = exp.cast(exp.Anonymous(this="concat", expressions=words), exp.DType.INT)
    never = exp.Case(ifs=[exp.If(this=number.eq(0), true=exp.column(VALUE))])
    return exp.If(this=exp.not_(exp.paren(rule.condition)), true=never)
