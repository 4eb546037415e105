"""The type of one expression, from the types of its operands."""

from collections.abc import Callable, Iterable

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.types import from_sqlglot

TypeOf = Callable[[exp.Expr], DataType | None]


def infer(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    """The type of `node`, or None when it is not known.

    The resolver types columns, subqueries and user-defined calls, and visits operands first.
    """
    if isinstance(node, exp.Cast):
        return from_sqlglot(node.to)
    if isinstance(node, (exp.Paren, exp.Alias)):
        return type_of(node.this)
    return None


def common_type(types: Iterable[DataType | None]) -> DataType | None:
    """The type that UNION, CASE and COALESCE give to values of these types."""
    return next(filter(None, types), None)
