"""The columns of a plan. Each has a name that no other has, so none needs a qualifier."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count
from typing import Self

from sqlglot import exp

from lineage.model import DataType
from lineage.sql import trees
from lineage.sql.annotations import function_of, type_of
from lineage.sql.calls import volatility
from lineage.sql.names import call_name
from lineage.sql.resolve.operand_roles import is_aggregate


class Stability(IntEnum):
    """What we get when a value is computed a second time."""

    STABLE = 0
    UNREPEATABLE = 1
    """Nearly the same, as for a sum of floats: it can be tested, but cannot identify a row."""
    VOLATILE = 2
    """Anything."""


@dataclass(frozen=True, slots=True, order=True)
class Variable:
    type: DataType | None = field(compare=False)
    stability: Stability = field(default=Stability.STABLE, compare=False)
    is_looked_up: bool = field(default=False, compare=False)
    """Reading it runs a subquery or a SQL function."""
    number: int = field(default_factory=count().__next__)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def name(self) -> str:
        return f"lineage_{self.number}"

    def node(self) -> exp.Expr:
        column = trees.column(self.name, None, self.type)
        column.meta["variable"] = self
        return column


def variable_of(node: exp.Expr) -> Variable | None:
    found: Variable | None = node.meta_get("variable")
    return found


def variables(expressions: Iterable[exp.Expr]) -> set[Variable]:
    nodes = (node for expression in expressions for node in expression.find_all(exp.Column))
    return set(filter(None, map(variable_of, nodes)))


def enclosed(query: exp.Select, free: Collection[Variable]) -> exp.Select:
    """Make a plan's SQL a subquery, of which only the `free` columns count as read."""
    for node in query.find_all(exp.Column):
        if (variable := variable_of(node)) and variable not in free:
            del node.meta["variable"]
    return query


def substituted(expression: exp.Expr, values: Mapping[Variable, exp.Expr]) -> exp.Expr:
    def replaced(node: exp.Expr) -> exp.Expr:
        variable = variable_of(node)
        return operand(values[variable].copy()) if variable in values and variable else node

    return expression.transform(replaced)


def operand(value: exp.Expr) -> exp.Expr:
    """The value in a form that keeps its meaning beside any operator."""
    if isinstance(value, (exp.Column, exp.Paren, exp.Literal, exp.Subquery)):
        return value
    wrapped = exp.Paren(this=value)
    wrapped.meta["datatype"] = type_of(value)
    return wrapped


def variable_for(value: exp.Expr, at_least: Stability = Stability.STABLE) -> Variable:
    has_subquery = any(node.meta_get("nested") for node in value.dfs())
    is_looked_up = has_subquery or any(one.is_looked_up for one in variables([value]))
    return Variable(type_of(value), max(stability(value), at_least), is_looked_up)


def stability(expression: exp.Expr) -> Stability:
    return max(map(_own_stability, expression.dfs()))


_COLLECTING = {"array_agg", "group_concat", "json_agg", "json_array_agg", "jsonb_agg", "string_agg"}
_COLLECTING |= {"json_object_agg", "jsonb_object_agg", "any_value", "first", "last", "list"}


def _own_stability(node: exp.Expr) -> Stability:
    if variable := variable_of(node):
        return variable.stability
    if known := node.meta_get("stability"):
        return Stability(known)
    if volatility(node):
        return Stability.VOLATILE
    if function_of(node) or not (isinstance(node, exp.Func) and is_aggregate(node)):
        return Stability.STABLE
    result = type_of(node)
    adds_floats = result and result.is_float and not isinstance(node, (exp.Min, exp.Max))
    is_unordered = (call_name(node) or node.sql_name().lower()) in _COLLECTING and not node.find(
        exp.Order, exp.Distinct
    )
    return Stability.UNREPEATABLE if adds_floats or is_unordered else Stability.STABLE
