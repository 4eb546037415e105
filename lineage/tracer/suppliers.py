"""Following a value into the operands that supplied it, in the rows that it was computed for."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from lineage.graph.shown_sql import unwrapped
from lineage.model.datatype import BIGINT, INTEGER
from lineage.model.versions import HIT
from lineage.sql import trees
from lineage.sql.annotations import GUARD, function_of
from lineage.tracer import results
from lineage.tracer.backward_search import (
    Arrived,
    BackwardSearch,
    CannotTell,
    Question,
    Questions,
    Role,
)
from lineage.tracer.operators.edits import hits, ways
from lineage.tracer.operators.kinds import Filter, Group, Opaque, Projection, Windows
from lineage.tracer.operators.query_scope import Nested, nested_at, nested_in
from lineage.tracer.operators.rows_and_columns import (
    Rows,
    Stability,
    Variable,
    operand,
    over,
    stability,
    variable_for,
    variable_of,
    variables,
)
from lineage.tracer.rowsets import RowSet, Where, member
from lineage.tracer.supplying_operands import (
    Pick,
    collects,
    decisions,
    flowing,
    is_constant,
    pick_of,
    takes_part,
)
from lineage.tracer.worked_expressions import Sought

_CANNOT_FAIL = (exp.Boolean, exp.Case, exp.Column, exp.Connector, exp.Identifier, exp.If)
_CANNOT_FAIL += (exp.Literal, exp.Not, exp.Null, exp.Paren, exp.Predicate)  # type: ignore[assignment]
_ONE_PART = "takes one element of a value that several values went into"


def suppliers(
    search: BackwardSearch,
    question: Question,
    rows: Rows,
    where: Where,
    value: exp.Expr,
    among: Where = (),
    *,
    is_shown: bool = True,
) -> Questions:
    """`value` is computed for the `rows` that match `where`, and counts where `among` holds.

    The question wants the one column that it goes into.
    """
    question = replace(question, rows=rows, where=where)
    if hits(value):
        yield from _edited(search, question, value)
        return
    target, names = min(question.wanted, default=None), search.worked.columns
    if value.meta_get(GUARD) and target:
        names[target], (branch,) = value.parent.alias if value.parent else "", value.args["ifs"]
        yield from suppliers(search, question, rows, (*where, branch.this), branch.args["true"])
        return
    table, copied = search.runner.current_table, variable_of(unwrapped(value))
    if table and table.is_step and copied and target and target in names:  # as INSERT names it
        names.setdefault(copied, names[target])
    is_shown = is_shown and question.is_shown and not search.takes_losers
    is_shown = is_shown and search.worked.has_work(rows, value)
    evaluation = _Evaluation(search, question, value, among)
    if (is_shown or (among and search.runner.has_many_rows)) and not evaluation.inputs.size:
        return
    flows = list(evaluation.flows(value, None, question.role))
    found = is_shown and search.worked.add(target, value, evaluation.inputs, evaluation.selectors)
    if found:
        counting = replace(question, where=where + among)
        raise Arrived(_about(search, counting, value, found), found.shown)
    wanted: dict[tuple[Where, Role], set[Variable]] = {}
    for node, guard, role in flows:
        narrowed = evaluation.narrowed(guard)
        if nested := nested_at(node):
            yield from _inside(search, replace(question, where=narrowed, role=role), node, nested)
        elif variable := variable_of(node):
            wanted.setdefault((narrowed, role), set()).add(variable)
    for (narrowed, role), read in reversed(wanted.items()):
        asked = replace(question, where=narrowed, role=role)
        yield replace(asked, wanted=frozenset(read.intersection(rows.columns)))
        for variable in sorted(read.difference(rows.columns)):
            yield from _outside(search, asked, variable)


def _edited(search: BackwardSearch, question: Question, value: exp.Expr) -> Questions:
    """What a statement set a row to is shown as it was written, without our CASE around it."""
    rows, target = question.rows, min(question.wanted)
    search.worked.has_work(rows, value)
    for way in ways({target: value}):
        taken, where = way.values[target], (*question.where, way.test)
        if not search.runner.count(rows, where, question.context):
            continue
        found = nested_at(taken) if isinstance(taken, exp.Subquery) else None
        if way.hit and is_constant(taken.unnest().expressions[0] if found else taken):
            yield from suppliers(search, question, rows, where, way.hit, is_shown=False)
        elif found:
            name = search.worked.columns.get(target, "")
            yield from _inside(search, replace(question, where=where), taken, found, name)
        else:
            yield from suppliers(search, question, rows, where, taken)


def _about(search: BackwardSearch, question: Question, value: exp.Expr, found: Sought) -> Question:
    """The question for one worked value, in the rows that have its line's operands."""
    question = replace(question, where=(*question.where, *found.where))
    if not (variable := found.variable):
        variable = variable_for(value)
        question = replace(question, rows=Projection(question.rows, {variable: value}))
    while variable not in question.rows.columns and (outer := _enclosing(search, question)):
        question = outer
    return question.about(variable)


class _Evaluation:
    """The operands of an expression are read once, and each choice is then tried on those alone."""

    def __init__(
        self, search: BackwardSearch, question: Question, value: exp.Expr, among: Where
    ) -> None:
        self._search, self._question, self._value, self._among = search, question, value, among
        self._all: RowSet | None = None
        self.selectors: dict[int, exp.Expr] = {}
        """For the id of each CASE that some row reaches, the number of the branch taken."""

    @property
    def inputs(self) -> RowSet:
        asked, keep = self._question, self._search.runner.keep
        read = sorted(variables([self._value, *self._among]))
        self._all = self._all or keep(asked.rows, read, asked.where, asked.context)
        return keep(self._all, read, self._among) if self._among else self._all

    def flows(
        self, node: exp.Expr, guard: exp.Expr | None, role: Role
    ) -> Iterator[tuple[exp.Expr, exp.Expr | None, Role]]:
        """Each column and subquery that supplies, with a test for its rows unless that is all."""
        if variable_of(node) or nested_at(node):
            yield node, guard, role
            return
        if isinstance(node, (exp.Column, exp.Query)):
            return
        if not (choices := decisions(node)):
            if role is Role.PART and collects(node):
                raise CannotTell(_ONE_PART)
            for value in flowing(node):
                yield from self.flows(value, guard, Role.PART if takes_part(node) else role)
            return
        selectors = {Variable(INTEGER): choice.selector for choice in choices}
        if max(map(stability, selectors.values())) == Stability.VOLATILE:
            raise CannotTell(results.CHANGING)
        rows = Projection(Filter(self.inputs, (guard,) if guard else ()), selectors)
        found = self._search.runner.texts(Group(rows, tuple(selectors)), [*selectors], (), None)
        if isinstance(node, exp.Case):
            selector = choices[0].selector
            self.selectors[id(node)] = (
                trees.when(guard.copy(), selector.copy()) if guard else selector
            )
        for at, choice in enumerate(choices):
            taken = {int(row[at]) for row in found}
            for option in sorted(taken):
                test = trees.equals(operand(choice.selector.copy()), trees.literal(option))
                test = trees.when(guard.copy(), test) if guard else test
                for value in choice.options[option]:
                    yield from self.flows(value, test if len(taken) > 1 else guard, role)

    def narrowed(self, guard: exp.Expr | None) -> Where:
        """The question's conditions, with one for the rows in which an operand supplies."""
        counts_all = self._all is not None and self.inputs.size == self._all.size
        tests = (*(() if counts_all else self._among), *filter(None, [guard]))
        read = sorted(variables(tests))
        # An engine may try a condition on rows that the query drops, where it could fail.
        may_fail = not all(isinstance(node, _CANNOT_FAIL) for t in tests for node in t.dfs())
        is_stable = not any(variable.stability for variable in read)
        if may_fail and is_stable and not isinstance(self._value, exp.Column):
            tests = (member(self._search.runner.keep(self.inputs, read, [guard] if guard else ())),)
        return self._question.where + tests


def _inside(
    search: BackwardSearch, question: Question, node: exp.Expr, nested: Nested, name: str = ""
) -> Questions:
    """A subquery, or a SQL function's body. EXISTS is a test of the columns in its WHERE."""
    if nested.is_coarse:
        raise CannotTell(results.SEVERAL_ROWS)
    if isinstance(nested.rows, Opaque):
        raise CannotTell(nested.rows.why)
    rows, wanted = nested.rows, set(nested.outputs)
    search.worked.columns |= dict.fromkeys(wanted, name)
    if not wanted:
        while isinstance(rows, Projection):
            rows = rows.input
        wanted = variables(rows.deciding if isinstance(rows, Filter) else ()) & {*rows.columns}
    context = search.runner.keep(question.rows, sorted(rows.free), question.where, question.context)
    if nested.tie and context.size and search.runner.count(nested.tie.rivals, (), context):
        raise CannotTell(nested.tie.all_read.why)
    # A text that is given to a function may be a secret, which only the call's place shows.
    is_secret = function_of(node) and any(one.is_string for one in node.find_all(exp.Literal))
    if context.size:
        asked = Question(rows, (), frozenset(wanted), question.role, context, outer=question)
        yield replace(asked, is_shown=question.is_shown and not is_secret)
        if node.parent and node.parent.meta_get(HIT) and isinstance(rows, Filter):
            for test in (test for test in rows.deciding if any(nested_in([test]))):
                yield from suppliers(search, asked, rows, (), test, is_shown=False)


def _outside(search: BackwardSearch, question: Question, variable: Variable) -> Questions:
    """A column of an enclosing query supplies for those of its rows that led here."""
    if outer := _enclosing(search, question):
        yield from suppliers(
            search, outer, outer.rows, outer.where, variable.node(), is_shown=False
        )


def _enclosing(search: BackwardSearch, question: Question) -> Question | None:
    outer, context = question.outer, question.context
    if not (outer and context):
        raise CannotTell("reads an enclosing query's column inside a CTE")
    led = search.runner.keep(question.rows, context.held, question.where, context)
    where = outer.where + ((member(led),) if led.size < context.size else ())
    return replace(outer, where=where, role=question.role) if led.size else None


def computed_suppliers(search: BackwardSearch, question: Question, rows: Rows) -> Questions:
    """Of the columns of VALUES or a set-returning call. A listed value supplies the equal rows."""
    lists = {
        one: listed
        for one, made in rows.computed.items()
        if (listed := _listed(made))
        and not (one.stability or search.runner.lacks_equality(one.type))
    }
    for variable in sorted(question.wanted.intersection(rows.computed)):
        if variable not in lists:
            value = rows.computed[variable]
            yield from suppliers(search, question, rows, question.where, value, is_shown=False)
        for at, element in enumerate(lists.get(variable, ())):
            if variables([element]) or element.find(exp.Query):
                same = tuple(
                    exp.NullSafeEQ(this=one.node(), expression=operand(listed[at].copy()))
                    for one, listed in lists.items()
                    if at < len(listed)
                )
                yield from suppliers(search, question, rows, question.where + same, element)


def _listed(value: exp.Expr) -> list[exp.Expr]:
    while isinstance(value, (exp.Lateral, exp.Table, exp.Explode, exp.Unnest, exp.Cast)):
        value = value.this or value.expressions[0]
    is_flat = isinstance(value, (exp.Tuple, exp.Array)) and not any(
        isinstance(one, (exp.Array, exp.Select)) for one in value.expressions
    )
    return value.expressions if is_flat else []


def checked_pick(question: Question, call: exp.Expr, result: Variable) -> Pick:
    """Raises CannotTell."""
    pick = pick_of(call)
    if pick is None:
        raise CannotTell("has an aggregate whose choice among its rows is not known")
    if result.stability == Stability.VOLATILE:
        raise CannotTell(results.CHANGING)
    is_one_value = (
        pick.order is not None or pick.is_equal or (result.type and result.type.is_number)
    )
    if question.role is Role.PART and not is_one_value:
        raise CannotTell(_ONE_PART)
    return pick


def placed_suppliers(
    search: BackwardSearch, question: Question, rows: Group, where: Where, pick: Pick
) -> Questions:
    """Of an aggregate that takes the rows at some place in an order."""
    first, last, size = (Variable(BIGINT) for _ in range(3))
    order = pick.order or []
    places = {
        first: over(exp.Rank(), rows.deciding, order),
        last: over(trees.count_rows(), rows.deciding, order),
        size: over(trees.count_rows(), rows.deciding),
    }
    placed = Windows(Filter(rows.input, where + pick.among), places)
    if isinstance(pick.place, int):
        place = trees.literal(pick.place) if pick.place > 0 else size.node()
        tests: Where = (first.node() <= place, last.node() >= place)
        value = variable_for(pick.value)
        valued = Projection(Filter(placed, tests), {value: pick.value})
        search.one_each(question, valued, rows.keys, value)
    else:
        between = pick.place * (size.node() - 1)
        tests = (first.node() < between + 2, last.node() > between)
    yield from suppliers(search, question, placed, tests, pick.value)
