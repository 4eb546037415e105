"""The question that travels backwards through the operators, and which operand supplies a value."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from sqlglot import exp

from lineage.sql import trees
from lineage.sql.resolve.operand_roles import operands
from lineage.tracer import results
from lineage.tracer.operators.kinds import Source, needed
from lineage.tracer.operators.query_scope import Nested, nested_at, nested_in
from lineage.tracer.operators.rows_and_columns import (
    Rows,
    Stability,
    Variable,
    operand,
    stability,
    variable_of,
)
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.rowsets import RowSet, Where, member


class Role(Enum):
    RECORD = "the rows behind the cell"
    CANDIDATE = "where the value flows from, before any MIN, MAX or first has picked a row"
    SUPPLIER = "where a picked value flows from"
    BEATEN = "rows that lost to the first by order, and are not behind the cell"

    @property
    def follows_value(self) -> bool:
        return self in (Role.CANDIDATE, Role.SUPPLIER)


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

    def of(self, rows: Rows, where: Where) -> "Question":
        """The same question, for an input of the operator."""
        wanted = needed(self.rows, self.wanted, self.steering).intersection(rows.columns)
        return replace(self, rows=rows, where=where, wanted=frozenset(wanted))

    @property
    def expressions(self) -> list[exp.Expr]:
        """What the operator computes for the wanted columns."""
        computed = self.rows.computed
        return [computed[variable] for variable in sorted(self.wanted) if variable in computed]


Questions = Iterator[Question]


class BackwardSearch:
    """What the backward rules of all operators share."""

    def __init__(self, runner: QueryRunner) -> None:
        self.runner = runner
        self.doubts: dict[str, None] = {}
        """Why the records may be too many."""

    def doubt(self, question: Question, why: str) -> None:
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

    def doubt_if_others(
        self, question: Question, rows: Rows, where: Where, found: RowSet, why: str = results.ALIKE
    ) -> None:
        matches = trees.all_of([exp.true(), *(test.copy() for test in where)])
        others = (member(found), is_not_true(matches))
        is_asked = question.role is Role.RECORD and found.size
        if is_asked and self.runner.count(rows, others, question.context):
            self.doubt(question, why)

    def subqueries(
        self, question: Question, rows: Rows, where: Where, values: Iterable[exp.Expr]
    ) -> Questions:
        """Ask the subqueries and SQL functions of values that are computed for these rows."""
        for nested in nested_in(values) if question.role is Role.RECORD else ():
            if context := self._context(question, rows, where, nested):
                if nested.is_coarse:
                    self.doubt(question, "calls a function that returns several rows")
                yield Question(
                    nested.matched, (), frozenset(nested.outputs), question.role, context, True
                )

    def suppliers(self, question: Question, rows: Rows, where: Where, value: exp.Expr) -> Questions:
        """Follow a value that is computed for these rows into the operands that give it."""
        for node, guards in flowing(value):
            guarded = where + tuple(g for g in guards if stability(g) < Stability.VOLATILE)
            if nested := nested_at(node):
                role = question.role if nested.matched is nested.rows else Role.SUPPLIER
                if context := self._context(question, rows, guarded, nested):
                    yield Question(nested.rows, (), frozenset(nested.outputs), role, context)
            elif (variable := variable_of(node)) and variable in rows.columns:
                yield replace(question, rows=rows, where=guarded, wanted=frozenset({variable}))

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


def flowing(expression: exp.Expr) -> Iterator[tuple[exp.Expr, Where]]:
    """Each column and subquery whose value flows, with the conditions under which it does."""
    stack: list[tuple[exp.Expr, Where]] = [(expression, ())]
    while stack:
        node, guards = stack.pop()
        if variable_of(node) or nested_at(node):
            yield node, guards
        if not isinstance(node, (exp.Column, exp.Query)):
            stack.extend((value, guards + more) for value, more in _choices(node))


def _choices(node: exp.Expr) -> Iterator[tuple[exp.Expr, Where]]:
    earlier: Where = ()
    if isinstance(node, exp.Case):
        for branch in node.args["ifs"]:
            test = operand(branch.this.copy())
            if node.this:
                test = operand(trees.equals(operand(node.this.copy()), test))
            yield branch.args["true"], (*earlier, test)
            earlier += (is_not_true(test),)
        if default := node.args.get("default"):
            yield default, earlier
    elif isinstance(node, exp.Coalesce):
        for value in node.iter_expressions():
            yield value, (*earlier, trees.is_set(operand(value.copy())))
            earlier += (trees.is_null(operand(value.copy())),)
    else:
        yield from ((value, ()) for value, part in operands(node) if part.flows)


def is_not_true(test: exp.Expr) -> exp.Expr:
    return exp.Not(this=exp.Coalesce(this=test.copy(), expressions=[exp.false()]))


class Pick(NamedTuple):
    """An aggregate that takes `value` from the first row in `order` that passes `among`."""

    value: exp.Expr
    order: list[exp.Expr]
    among: Where


def pick_of(aggregate: exp.Expr) -> Pick | None:
    call = aggregate
    takes_first = isinstance(call, exp.Bracket)
    if takes_first:
        if [index.sql() for index in call.expressions] != ["0"]:  # sqlglot counts from 0
            return None
        call = call.this.unnest()
    passing: Where = ()
    if isinstance(call, exp.Filter):
        call, passing = call.this, (call.expression.this,)
    if isinstance(call, (exp.Min, exp.Max, exp.ArgMin, exp.ArgMax)):
        value = _plain(call.this)
        key = call.expression if isinstance(call, (exp.ArgMin, exp.ArgMax)) else value
        is_descending = isinstance(call, (exp.Max, exp.ArgMax))
        order = exp.Ordered(this=key.copy(), desc=is_descending, nulls_first=False)
        return Pick(value, [order], (*passing, trees.is_set(operand(key.copy()))))
    is_first = isinstance(call, exp.First) or (takes_first and isinstance(call, exp.ArrayAgg))
    if is_first and isinstance(call.this, exp.Order):
        return Pick(_plain(call.this), call.this.expressions, passing)
    return None


def _plain(argument: exp.Expr) -> exp.Expr:
    """Without DISTINCT and ORDER BY."""
    argument = argument.this if isinstance(argument, exp.Order) else argument
    return argument.expressions[0] if isinstance(argument, exp.Distinct) else argument
