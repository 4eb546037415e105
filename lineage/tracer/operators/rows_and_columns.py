"""What all operators are made of: `Rows` with the SQL that gives them, and their columns.

A column is a `Variable`, with a name that no other has, so none needs a qualifier.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import count
from typing import Self

from sqlglot import exp

from lineage.model import DataType, Table
from lineage.model.datatype import BIGINT
from lineage.sql import trees
from lineage.sql.annotations import function_of, set_type, type_of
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
    """Make an operator's SQL a subquery, of which only the `free` columns count as read."""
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
    return set_type(exp.Paren(this=value), type_of(value))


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


ANY_ROW = "lineage_row"
"""A SELECT needs an output, even when only the number of its rows matters."""


def repeatable(tests: Iterable[exp.Expr]) -> tuple[exp.Expr, ...]:
    """Those that come out alike when they are tried again."""
    return tuple(test for test in tests if stability(test) < Stability.VOLATILE)


@dataclass(frozen=True, eq=False)
class Rows:
    """An operator: one step of a query, or the rows that it gives."""

    @property
    def inputs(self) -> tuple[Rows, ...]:
        return ()

    @property
    def columns(self) -> tuple[Variable, ...]:
        raise AssertionError(type(self))

    @property
    def computed(self) -> Mapping[Variable, exp.Expr]:
        """The columns that it adds, each with what it is made of."""
        return {}

    @property
    def deciding(self) -> tuple[exp.Expr, ...]:
        """The expressions that decide which rows it has."""
        return ()

    @cached_property
    def free(self) -> frozenset[Variable]:
        """The columns of enclosing queries that it reads."""
        used = variables([*self.computed.values(), *self.deciding])
        used.update(*(rows.free for rows in self.inputs))
        return frozenset(used.difference(*(rows.columns for rows in self.inputs)))

    @cached_property
    def is_superset(self) -> bool:
        """Its SQL gives more rows than it has, since a volatile condition is left out."""
        return any(rows.is_superset for rows in self.inputs)

    @property
    def below(self) -> tuple[Rows, ...]:
        """Its inputs. For a reading of a view or a CTE, the query's last operator."""
        return self.inputs

    @cached_property
    def weight(self) -> int:
        """The number of operators that compute it."""
        return 1 + sum(rows.weight for rows in self.below)

    @cached_property
    def mixes_rows(self) -> bool:
        """Whether one of those compares or adds up rows, so that an engine skips none."""
        return any(rows.mixes_rows for rows in self.below)

    @cached_property
    def is_part(self) -> bool:
        """Whether it is made of rows that an earlier question has picked."""
        return any(rows.is_part for rows in self.inputs)

    def sql(self) -> exp.Select:
        raise AssertionError(type(self))

    def select_as(self, values: Mapping[str, exp.Expr]) -> exp.Select:
        return selecting_as(values, trees.aliased(self.sql(), "lineage_rows"))

    def select(self, outputs: Iterable[Variable], where: Iterable[exp.Expr] = ()) -> exp.Select:
        query = selecting(outputs, trees.aliased(self.sql(), "lineage_rows"))
        conditions = [condition.copy() for condition in where]
        return query.where(trees.all_of(conditions), copy=False) if conditions else query


@dataclass(eq=False)
class Definition:
    """A table or a CTE: rows that several queries may read."""

    outputs: dict[str, Variable]
    table: Table | None = None
    rows: Rows | None = None
    """None for a table that is loaded from files or is external."""
    rank: int = 0
    """Higher than that of every definition that it reads."""
    is_stored: bool = False
    is_recursive: bool = False
    free: frozenset[Variable] = frozenset()
    is_superset: bool = False
    """As for `Rows`. A stored table's rows are settled, however they were computed."""


def selecting(outputs: Iterable[Variable], source: exp.Expr) -> exp.Select:
    values = [variable.node() for variable in outputs] or [exp.alias_(exp.true(), ANY_ROW)]
    return trees.select_from(source, values)


def selecting_as(values: Mapping[str, exp.Expr], source: exp.Expr) -> exp.Select:
    return trees.typed_select(values or {ANY_ROW: exp.true()}, source)


def over(
    call: exp.Expr,
    partition: Iterable[exp.Expr] = (),
    order: Iterable[exp.Expr] = (),
    frame: exp.Expr | None = None,
) -> exp.Expr:
    window = trees.over(call, [key.copy() for key in partition], [key.copy() for key in order])
    window.set("spec", frame and frame.copy())
    return set_type(window, BIGINT)


def is_one(value: Variable) -> exp.Expr:
    return trees.equals(value.node(), exp.Literal.number(1))


def origin_columns(table: Table) -> list[str]:
    """The names of FILE and RECORD, as far as the table has them."""
    return [column.name for column in (table.file_column, table.record_column) if column]
