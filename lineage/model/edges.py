"""What a column or a row set reads: the raw material of the graph."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from lineage.model.diagnostics import Location

if TYPE_CHECKING:
    from sqlglot import exp


class EdgeKind(StrEnum):
    """OpenLineage's kinds. With the first three the value flows; the others steer it."""

    IDENTITY = "identity"
    TRANSFORMATION = "transformation"
    AGGREGATION = "aggregation"
    CONDITIONAL = "conditional"
    WINDOW = "window"
    SORT = "sort"
    FILTER = "filter"
    JOIN = "join"
    GROUP_BY = "group_by"

    @property
    def flows(self) -> bool:
        return self in _FLOWING


_FLOWING = frozenset({EdgeKind.IDENTITY, EdgeKind.TRANSFORMATION, EdgeKind.AGGREGATION})


class Read(NamedTuple):
    """One input, one hop away."""

    table: str
    column: str | None
    """None when the table is read as a whole, as in COUNT(*)."""
    kind: EdgeKind
    uncertain: bool = False
    """The name could also belong to another table, whose columns are not known."""
    field: str = ""
    """The part of a struct that is read, as `geo.lat`. The graph makes it part of `column`."""


class Statement(NamedTuple):
    """One of a script's statements that writes a table, a temporary table or a variable."""

    number: int
    """Its place in the order in which they run."""
    verb: str
    """As in SQL: INSERT, UPDATE, MERGE, CREATE TABLE and so on."""
    target: str
    location: Location
    routine: str = ""
    """The routine in whose body it stands."""


@dataclass(frozen=True, slots=True, eq=False)
class Derivation:
    """How a column is computed. A column of a UNION has one for each branch."""

    expression: exp.Expr
    reads: tuple[Read, ...]
    steps: tuple[tuple[str, exp.Expr], ...] = ()
    """The computed columns of CTEs and subqueries that the expression uses, nearest first."""
    statement: Statement | None = None
    """Where a script shapes the table in several statements: the one that holds this."""
    condition: tuple[exp.Expr, ...] = ()
    """In an UPDATE: what picks the rows that get this value."""

    @property
    def trees(self) -> tuple[exp.Expr, ...]:
        return self.expression, *(step for _, step in self.steps)


@dataclass(frozen=True, slots=True, eq=False)
class RowRule:
    """A clause that decides which rows a query returns."""

    keyword: str
    """As in SQL: WHERE, LEFT JOIN, GROUP BY, HAVING, DISTINCT, UNION, LIMIT and so on."""
    expressions: tuple[exp.Expr, ...]
    """The clause's condition or keys; none where it compares whole rows."""
    reads: tuple[Read, ...]
    statement: Statement | None = None
