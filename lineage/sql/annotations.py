"""What an explicit tree says about its nodes. Annotations survive copying."""

from typing import TypeVar

from sqlglot import exp

from lineage.model import DataType, Function

_Node = TypeVar("_Node", bound=exp.Expr)

COUNTS_ROWS = "counts_rows"
"""Parsing sets this in the `meta` of `f(*)`, which in PostgreSQL can only be an aggregate."""
CALLED = "called"
"""Linking puts the model's function in the `meta` of its call, so that its keys can be hidden."""
VARIABLE, VARIABLES = "variable", "variables"
"""In the `meta` of a name that a variable has, and the outer source that holds the variables.

With "first" it hides a column of that name. Otherwise only a column that is known hides it.
"""
FIRST_ROW = "first_row"
"""In the `meta` of a query that stands for SELECT INTO, and of the keys that break its ties."""
APART = "apart"
"""In the `meta` of a subquery whose formulas must not be copied into the query around it."""
GUARD = "guard"
"""In the `meta` of a CASE that only keeps a value from the rows in which the code is not there."""
RAISE = "lineage_raise"
"""The name of a call that fails with its argument as the message."""


def type_of(node: exp.Expr) -> DataType | None:
    found: DataType | None = node.meta_get("datatype")
    return found


def set_type(node: _Node, datatype: DataType | None) -> _Node:
    node.meta["datatype"] = datatype
    return node


def function_of(node: exp.Expr) -> Function | None:
    """The overload of a user-defined function that a call means."""
    found: Function | None = node.meta_get("function")
    return found


def set_function(node: exp.Expr, function: Function) -> None:
    node.meta["function"] = function
