"""What the builder of a tree can tell a dialect about one node."""

from typing import TypeVar

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.annotations import set_type
from lineage.sql.types import to_sqlglot

_Node = TypeVar("_Node", bound=exp.Expr)


def native(node: _Node) -> _Node:
    """Mark a node as the engine's own, to be written as it is. Its operands are still rewritten."""
    node.meta["native"] = True
    return node


def is_lowered(node: exp.Expr) -> bool:
    return bool(node.meta_get("native"))


def assignment(value: exp.Expr, to: DataType) -> exp.Cast:
    """`value` as a column of this type stores it: a cast, but too long a text is an error."""
    cast = exp.Cast(this=value, to=to_sqlglot(to))
    cast.meta["assignment"] = True
    return set_type(cast, to)


def is_assignment(node: exp.Expr) -> bool:
    return bool(node.meta_get("assignment"))
