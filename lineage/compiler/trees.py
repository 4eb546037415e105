"""Small builders for the trees that the compiler puts around a model's own."""

from collections.abc import Iterable, Mapping

from sqlglot import exp

from lineage.model import DataType, Table
from lineage.sql.annotations import set_type, type_of
from lineage.sql.names import table_node

OURS = "compiler"
"""Marks a SELECT that we built, from which an output can be removed without changing its rows."""


def name(text: str) -> exp.Identifier:
    return exp.to_identifier(text, quoted=True)


def column(text: str, of: str | None = None, datatype: DataType | None = None) -> exp.Column:
    return set_type(exp.Column(this=name(text), table=name(of) if of else None), datatype)


def stored(table: Table) -> exp.Table:
    return table_node(table.schema, table.relation)


def aliased(rows: exp.Query | exp.Table, alias: str) -> exp.Expr:
    """A FROM item. It takes over a query, and copies a table."""
    item = rows.copy() if isinstance(rows, exp.Table) else exp.Subquery(this=rows)
    item.set("alias", exp.TableAlias(this=name(alias)))
    return item


def select(values: Mapping[str, exp.Expr], source: exp.Expr) -> exp.Select:
    outputs = [
        set_type(exp.Alias(this=value, alias=name(alias)), type_of(value))
        for alias, value in values.items()
    ]
    query = exp.Select(expressions=outputs, from_=exp.From(this=source))
    query.meta[OURS] = True
    return query


def case(*branches: tuple[exp.Expr, exp.Expr], otherwise: exp.Expr | None = None) -> exp.Expr:
    if not branches:
        return otherwise or exp.null()
    return exp.Case(
        ifs=[exp.If(this=test, true=then) for test, then in branches], default=otherwise
    )


def all_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    return exp.and_(*conditions, copy=False)


def any_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    return exp.or_(*conditions, copy=False)


def equals(left: exp.Expr, right: exp.Expr) -> exp.Expr:
    return exp.EQ(this=left, expression=right)


def is_null(value: exp.Expr) -> exp.Expr:
    return exp.Is(this=value, expression=exp.null())


def is_set(value: exp.Expr) -> exp.Expr:
    return exp.Not(this=is_null(value))


def text(value: str) -> exp.Expr:
    return exp.Literal.string(value)


def count_rows() -> exp.Expr:
    return exp.Count(this=exp.Star())


def substitute(expression: exp.Expr, values: Mapping[str, exp.Expr]) -> exp.Expr:
    """A copy of an expression over one row, with these values in the place of its columns."""

    def replaced(node: exp.Expr) -> exp.Expr:
        is_given = isinstance(node, exp.Column) and not node.table and node.name in values
        return values[node.name].copy() if is_given else node

    return expression.transform(replaced)
