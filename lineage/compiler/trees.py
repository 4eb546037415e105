"""The builders of `sql.trees`, and those for explicit trees, which name and type every output."""

from collections.abc import Mapping

from sqlglot import exp

from lineage.model import DataType, Table
from lineage.sql.annotations import set_type, type_of
from lineage.sql.names import table_node
from lineage.sql.trees import all_of, any_of, case, count_rows, equals, is_null, is_set

__all__ = [
    "OURS",
    "aliased",
    "all_of",
    "any_of",
    "case",
    "column",
    "count_rows",
    "equals",
    "is_null",
    "is_set",
    "name",
    "select",
    "stored",
    "substitute",
    "text",
]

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


def text(value: str) -> exp.Expr:
    return exp.Literal.string(value)


def substitute(expression: exp.Expr, values: Mapping[str, exp.Expr]) -> exp.Expr:
    """A copy of an expression over one row, with these values in the place of its columns."""

    def replaced(node: exp.Expr) -> exp.Expr:
        is_given = isinstance(node, exp.Column) and not node.table and node.name in values
        return values[node.name].copy() if is_given else node

    return expression.transform(replaced)
