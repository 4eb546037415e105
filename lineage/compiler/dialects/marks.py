"""What the builder of a tree can tell a dialect about one node."""

from typing import TypeVar

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.types import to_sqlglot

E = TypeVar("E", bound=exp.Expr)

NATIVE = "native"
LOWERED = "lowered"
ASSIGNMENT = "assignment"


def native(node: E) -> E:
    """Mark a node as the engine's own, to be written as it is. Its operands are still rewritten."""
    node.meta[NATIVE] = True
    return node


def assignment(value: exp.Expr, to: DataType) -> exp.Cast:
    """`value` as a column of this type stores it: a cast, but too long a text is an error."""
    cast = exp.Cast(this=value, to=to_sqlglot(to))
    cast.meta[ASSIGNMENT] = True
    return cast
