"""The question that travels backwards through a plan."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum

from sqlglot import exp

from lineage.sql import trees
from lineage.tracer import doubts
from lineage.tracer.operators.base import Rows
from lineage.tracer.operators.column_variables import Stability, Variable, stability, variable_of
from lineage.tracer.operators.kinds import Source, needed
from lineage.tracer.operators.query_scope import Nested, nested_at, nested_in
from lineage.tracer.rowsets import RowSet, Where, member
from lineage.tracer.suppliers import flowing, is_not_true
from lineage.tracer.workspace import Workspace


class Role(Enum):
    RECORD = "the rows behind the cell"
    CANDIDATE = "where the value flows from, before any MIN, MAX or first has picked a row"
    SUPPLIER = "where a picked value flows from"
    BEATEN = "rows that lost to the first by order, and are not behind the cell"

    @property
    def follows_value(self) -> bool:
        return self in (Role.CANDIDATE, Role.SUPPLIER)


@dataclass(frozen=True, eq=False)
class Demand:
    """Where do the `wanted` columns of the `rows` that match `where` come from?"""

    rows: Rows
    where: Where
    wanted: frozenset[Variable]
    role: Role
    context: RowSet | None = None
    """In a correlated query, the values that the enclosing rows give to its free columns."""
    steering: bool = False
    """Inside a subquery, whose value depends on its conditions as much as on its select list."""

    def of(self, rows: Rows, where: Where) -> "Demand":
        """The same question, for an input of the operator."""
        wanted = needed(self.rows, self.wanted, self.steering).intersection(rows.columns)
        return replace(self, rows=rows, where=where, wanted=frozenset(wanted))

    @property
    def expressions(self) -> list[exp.Expr]:
        """What the operator computes for the wanted columns."""
        computed = self.rows.computed
        return [computed[variable] for variable in sorted(self.wanted) if variable in computed]


class Asker:
    """What the rules for all operators share."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.doubts: dict[str, None] = {}
        """Why the records may be too many."""

    def doubt(self, demand: Demand, why: str) -> None:
        if demand.role is Role.RECORD and self.workspace.owner:
            self.doubts[f"{self.workspace.owner.name} {why}"] = None

    def keep(self, demand: Demand, rows: Rows, columns: Iterable[Variable], where: Where) -> RowSet:
        """These columns of the matching rows, beside the enclosing columns that they depend on."""
        return self.workspace.keep(rows, [*sorted(rows.free), *columns], where, demand.context)

    def identify(
        self, demand: Demand, rows: Rows, where: Where, among: Rows, tested: set[Variable]
    ) -> RowSet:
        """The matching `rows`, named by columns of their input `among`.

        `tested` must hold the columns that tell the matching rows from the others.
        """
        columns = identity(among, tested)
        found = self.keep(demand, rows, columns, where)
        if (
            demand.role is Role.RECORD
            and where
            and not tested.intersection(among.columns) <= {*columns}
        ):
            self.doubt_if_others(demand, rows, where, found)
        return found

    def doubt_if_others(
        self, demand: Demand, rows: Rows, where: Where, found: RowSet, why: str = doubts.ALIKE
    ) -> None:
        matches = trees.all_of([exp.true(), *(test.copy() for test in where)])
        others = (member(found), is_not_true(matches))
        if found.size and self.workspace.count(rows, others, demand.context):
            self.doubt(demand, why)

    def subqueries(
        self, demand: Demand, rows: Rows, where: Where, values: Iterable[exp.Expr]
    ) -> Iterator[Demand]:
        """Ask the subqueries and SQL functions of values that are computed for these rows."""
        for nested in nested_in(values) if demand.role is Role.RECORD else ():
            if context := self._context(demand, rows, where, nested):
                if nested.is_coarse:
                    self.doubt(demand, "calls a function that returns several rows")
                yield Demand(
                    nested.matched, (), frozenset(nested.outputs), demand.role, context, True
                )

    def suppliers(
        self, demand: Demand, rows: Rows, where: Where, value: exp.Expr
    ) -> Iterator[Demand]:
        """Follow a value that is computed for these rows into the operands that give it."""
        for node, guards in flowing(value):
            guarded = where + tuple(g for g in guards if stability(g) < Stability.VOLATILE)
            if nested := nested_at(node):
                role = demand.role if nested.matched is nested.rows else Role.SUPPLIER
                if context := self._context(demand, rows, guarded, nested):
                    yield Demand(nested.rows, (), frozenset(nested.outputs), role, context)
            elif (variable := variable_of(node)) and variable in rows.columns:
                yield replace(demand, rows=rows, where=guarded, wanted=frozenset({variable}))

    def _context(self, demand: Demand, rows: Rows, where: Where, nested: Nested) -> RowSet | None:
        if not nested.reads_tables:
            return None
        context = self.workspace.keep(rows, sorted(nested.rows.free), where, demand.context)
        return context if context.size else None


def identity(rows: Rows, tested: set[Variable]) -> list[Variable]:
    """Columns that name rows as finely as the tested ones do, and can be computed again."""
    own = [variable for variable in rows.columns if variable in tested]
    if not any(variable.stability for variable in own):
        return own
    stable = [variable for variable in rows.columns if not variable.stability]
    # Nothing holds a plain view to its key.
    table = rows.definition.table if isinstance(rows, Source) else None
    if isinstance(rows, Source) and rows.definition.is_stored and table and table.primary_key:
        key = [variable for variable in stable if rows.names[variable] in table.primary_key]
        return key if len(key) == len(table.primary_key) else stable
    return stable
