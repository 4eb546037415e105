"""The question that travels backwards through the operators."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum

from sqlglot import exp

from lineage.model import Table
from lineage.sql import trees
from lineage.tracer import results
from lineage.tracer.operators.edits import is_not_true
from lineage.tracer.operators.kinds import Source, needed
from lineage.tracer.operators.query_scope import Nested, nested_in
from lineage.tracer.operators.rows_and_columns import Rows, Variable
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.rowsets import RowSet, Where, member
from lineage.tracer.supplying_operands import Pick
from lineage.tracer.worked_expressions import WorkedExpressions


class Role(Enum):
    RECORD = "the rows behind the cell"
    SUPPLIER = "where the value flows from"
    PART = "where an array or a document flows from, of which the value is one part"
    BEATEN = "rows that lost to the first by order, and are not behind the cell"

    @property
    def follows_value(self) -> bool:
        return self in (Role.SUPPLIER, Role.PART)


class CannotTell(Exception):
    """Ends the search for a value's suppliers, rather than mark a record that may not be one."""


@dataclass(frozen=True, eq=False)
class Question:
    """Where do the `wanted` columns of the `rows` that match `where` come from?"""

    rows: Rows
    where: Where
    wanted: frozenset[Variable]
    role: Role
    context: RowSet | None = None
    """In a correlated query, the values that the enclosing rows give to its free columns."""
    steering: bool = False
    """Inside a subquery, whose value depends on its conditions as much as on its select list."""
    outer: "Question | None" = None
    """In a correlated query, the question about the enclosing rows."""
    is_shown: bool = True
    """Whether its expressions may be shown with their values."""

    def of(self, rows: Rows, where: Where) -> "Question":
        """The same question, for an input of the operator."""
        wanted = needed(self.rows, self.wanted, self.steering).intersection(rows.columns)
        return replace(self, rows=rows, where=where, wanted=frozenset(wanted))

    def about(self, variable: Variable) -> "Question":
        return replace(self, wanted=frozenset({variable}))

    @property
    def expressions(self) -> list[exp.Expr]:
        """What the operator computes for the wanted columns."""
        computed = self.rows.computed
        return [computed[variable] for variable in sorted(self.wanted) if variable in computed]


Questions = Iterator[Question]
Contest = tuple[Table | None, Callable[["BackwardSearch"], Questions]]
"""A `MIN` or the like that a walk has passed: its table, and how to ask it again."""


class Arrived(Exception):
    """Ends a walk at the value that it was to look for."""

    def __init__(self, question: Question, value: results.Operand) -> None:
        self.question, self.value = question, value


class BackwardSearch:
    """What the backward rules of all operators share."""

    def __init__(self, runner: QueryRunner, sought: str = "", takes_losers: bool = False) -> None:
        self.runner, self.takes_losers = runner, takes_losers
        self.contests: list[Contest] = []
        self.doubts: dict[str, None] = {}
        """Why the records may be too many."""
        self.worked = WorkedExpressions(runner, sought)

    def contested(self, pick: Pick, again: Callable[["BackwardSearch"], Questions]) -> Pick:
        """Those that lost are asked for later, if at all, by a search that takes them too."""
        if pick.is_equal:
            self.contests.append((self.runner.current_table, again))
        return pick._replace(is_equal=False) if self.takes_losers else pick

    def doubt(self, question: Question, why: str) -> None:
        if question.role.follows_value:
            raise CannotTell(why)
        if question.role is Role.RECORD and self.runner.current_table:
            self.doubts[f"{self.runner.current_table.name} {why}"] = None

    def keep(
        self, question: Question, rows: Rows, columns: Iterable[Variable], where: Where
    ) -> RowSet:
        """These columns of the matching rows, beside the enclosing columns that they depend on."""
        return self.runner.keep(rows, [*sorted(rows.free), *columns], where, question.context)

    def identify(
        self, question: Question, rows: Rows, where: Where, among: Rows, tested: set[Variable]
    ) -> RowSet:
        """The matching `rows`, named by columns of their input `among`.

        `tested` must hold the columns that tell the matching rows from the others.
        """
        columns = identity(among, tested)
        found = self.keep(question, rows, columns, where)
        if where and not tested.intersection(among.columns) <= {*columns}:
            self.doubt_if_others(question, rows, where, found)
        return found

    def one_each(
        self, question: Question, rows: Rows, places: Iterable[Variable], value: Variable
    ) -> RowSet:
        """The value at each place. Raises CannotTell if rows that tie disagree on it."""
        found = self.keep(question, rows, [*places, value], ())
        if found.size > 1 and self.runner.keep(found, found.held[:-1]).size < found.size:
            raise CannotTell(results.TIED)
        return found

    def doubt_if_others(
        self, question: Question, rows: Rows, where: Where, found: RowSet, why: str = results.ALIKE
    ) -> None:
        matches = trees.all_of([exp.true(), *(test.copy() for test in where)])
        others = (member(found), is_not_true(matches))
        is_asked = question.role is not Role.BEATEN and found.size
        if is_asked and self.runner.count(rows, others, question.context):
            self.doubt(question, why)

    def subqueries(
        self, question: Question, rows: Rows, where: Where, values: Iterable[exp.Expr]
    ) -> Questions:
        """Ask the subqueries and SQL functions of values that are computed for these rows."""
        for nested in nested_in(values) if question.role is Role.RECORD else ():
            if context := self._context(question, rows, where, nested):
                if nested.is_coarse:
                    self.doubt(question, results.SEVERAL_ROWS)
                if nested.tie and self.runner.count(nested.tie.rivals, (), context):
                    yield Question(nested.tie.all_read, (), frozenset(), question.role)
                yield Question(
                    nested.matched, (), frozenset(nested.outputs), question.role, context, True
                )

    def _context(
        self, question: Question, rows: Rows, where: Where, nested: Nested
    ) -> RowSet | None:
        if not nested.reads_tables:
            return None
        context = self.runner.keep(rows, sorted(nested.rows.free), where, question.context)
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
