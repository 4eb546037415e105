"""What every operator of a plan is: some rows, with the SQL that gives them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from lineage.model import Table
from lineage.sql import trees
from lineage.tracer.operators.column_variables import Variable, variables

ANY_ROW = "lineage_row"
"""A SELECT needs an output, even when only the number of its rows matters."""


@dataclass(frozen=True, eq=False)
class Rows:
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
    def loose(self) -> bool:
        """Its SQL gives more rows than it has, since a volatile condition is left out."""
        return any(rows.loose for rows in self.inputs)

    def sql(self) -> exp.Select:
        raise AssertionError(type(self))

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
    loose: bool = False
    """As for `Rows`. A stored table's rows are settled, however they were computed."""


def selecting(outputs: Iterable[Variable], source: exp.Expr) -> exp.Select:
    values = [variable.node() for variable in outputs] or [exp.alias_(exp.true(), ANY_ROW)]
    return exp.Select(expressions=values, from_=exp.From(this=source))


def selecting_as(values: Mapping[str, exp.Expr], source: exp.Expr) -> exp.Select:
    return trees.typed_select(values or {ANY_ROW: exp.true()}, source)
