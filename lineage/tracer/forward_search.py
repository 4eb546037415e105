"""The rows of an operator that a record has reached, and the search that finds them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from lineage.model.datatype import BIGINT
from lineage.sql import trees
from lineage.tracer.operators.kinds import (
    Branch,
    Combine,
    Filter,
    Group,
    Opaque,
    Projection,
    Windows,
)
from lineage.tracer.operators.query_scope import nested_in
from lineage.tracer.operators.rows_and_columns import (
    Definition,
    Rows,
    Variable,
    enclosed,
    is_one,
    operand,
    over,
    variable_for,
    variables,
)
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.rowsets import as_text, member


class ReachedRows(NamedTuple):
    """Some rows of an operator, each as often as the record gives it."""

    rows: Rows
    columns: frozenset[Variable] | None = None
    """None when the record is behind every column. A subquery's rows are behind only some."""
    has_all_copies: bool = False
    """Whether each row of the operator that equals one of these is among them."""

    def touches(self, columns: Iterable[Variable]) -> bool:
        return self.columns is None or not self.columns.isdisjoint(columns)

    def spread(self, values: Mapping[Variable, exp.Expr]) -> frozenset[Variable] | None:
        """Its columns, and the values that are made of them."""
        made = (variable for variable, value in values.items() if self.touches(variables([value])))
        return self.columns and self.columns.union(made)


def _comparable(runner: QueryRunner, variable: Variable) -> exp.Expr:
    return as_text(variable.node()) if runner.lacks_equality(variable.type) else variable.node()


def is_among(
    runner: QueryRunner,
    rows: Rows,
    columns: Iterable[Variable],
    wildcards: dict[Variable, Variable] | None = None,
) -> exp.Expr:
    """A condition: one of these rows has the same values in these columns. See `member`."""
    stable = [variable for variable in columns if not variable.stability]
    if not rows.free:
        rows = runner.keep(rows, stable)
        if not wildcards:
            return member(rows)
    return _rolled_up(runner, rows, stable, wildcards or {})


def _rolled_up(
    runner: QueryRunner, rows: Rows, columns: list[Variable], flags: dict[Variable, Variable]
) -> exp.Expr:
    theirs = {f"k{at}": _comparable(runner, variable) for at, variable in enumerate(columns)}
    listed = enclosed(rows.select_as(theirs), rows.free)
    tests: list[exp.Expr] = [exp.true()]
    for name, variable in zip(theirs, columns, strict=True):
        ours = operand(_comparable(runner, variable))
        same = exp.NullSafeEQ(
            this=trees.column(name, "lineage_reached", variable.type), expression=ours
        )
        tests.append(trees.any_of([is_one(flags[variable]), same]) if flags else same)
    query = trees.typed_select({"found": exp.true()}, trees.aliased(listed, "lineage_reached"))
    return exp.Exists(this=query.where(trees.all_of(tests), copy=False))


def appended(branches: Sequence[Branch], outputs: tuple[Variable, ...]) -> Rows:
    return Combine(exp.Union, False, tuple(branches), outputs)


AllReached = Iterator[ReachedRows]


class ForwardSearch:
    """What the forward rules of all operators share."""

    def __init__(
        self,
        runner: QueryRunner,
        rules: "Mapping[type[Rows], Callable[[ForwardSearch, Any], AllReached]]",
    ) -> None:
        self._rules = rules
        self.runner = runner
        self.known: dict[Definition, list[ReachedRows]] = {}
        """With at least the variables of the definition's outputs."""
        self.ends: list[tuple[Rows, Rows]] = []
        """Each operator that let none of the record's rows through, with those rows."""
        self.doubts: list[str] = []
        self._steering = False
        self._suspected: list[tuple[Rows, str]] = []

    def doubt_if_any(self, rows: Rows, why: str) -> None:
        """Correlated rows wait until `in_context` is given the rows around them."""
        if rows.free:
            self._suspected.append((rows, why))
        elif self.runner.count(rows):
            self.doubts.append(why)

    def in_context(self, around: Rows) -> None:
        suspected, self._suspected = self._suspected, []
        for rows, why in suspected:
            is_inside = not rows.free.isdisjoint(around.columns)
            self.doubt_if_any(_having_any(around, rows) if is_inside else rows, why)

    def reached_in(self, rows: Rows) -> list[ReachedRows]:
        found = []
        for reached in self._rules[type(rows)](self, rows):
            if self._steering and reached.columns and reached.touches(variables(rows.deciding)):
                reached = ReachedRows(reached.rows)
            if reached.columns is None or reached.columns:
                found.append(reached)
        return found

    def kept(self, reached: ReachedRows, columns: Iterable[Variable]) -> list[ReachedRows]:
        """The reached with its rows stored, if it has any. A correlated one stays a query."""
        if reached.rows.free:
            return [reached]
        rows = self.runner.keep(reached.rows, columns, distinct=False)
        return [reached._replace(rows=rows)] if rows.size else []

    def passing(self, rows: Rows, before: ReachedRows, after: ReachedRows) -> list[ReachedRows]:
        """The rows that got through an operator which may turn rows away."""
        found = self.kept(after, rows.columns)
        if not found and before.columns is None and not self._steering:
            self.ends.append((rows, before.rows))
        return found

    def through_subqueries(self, rows: Rows, value: exp.Expr) -> Iterator[Rows]:
        """The rows for which a subquery in `value` matches one of the record's rows."""
        for nested in nested_in([value]):
            was_steering, self._steering = self._steering, True
            found = self.reached_in(nested.matched)
            self._steering = was_steering
            self.in_context(rows)
            if nested.tie and any(map(self.reached_in, nested.tie.all_read.sources)):
                tied = _having_any(rows, nested.tie.rivals)
                self.doubt_if_any(tied, nested.tie.all_read.why)
                yield tied
            for reached in found:
                if isinstance(reached.rows, Opaque):
                    yield rows
                elif reached.touches(nested.outputs):
                    yield _having_any(rows, reached.rows)

    def from_subqueries(self, rows: Projection | Group) -> AllReached:
        """The input rows for which a computed column's subquery matches the record."""
        for variable, value in rows.computed.items():
            for matching in self.through_subqueries(rows.input, value):
                reached = ReachedRows(matching, frozenset({variable}), has_all_copies=True)
                yield from self.kept(reached, rows.input.columns)

    def in_conditions(self, rows: Rows) -> AllReached:
        """Inside a subquery, a further subquery in a condition counts too."""
        return self.decided(rows) if self._steering else iter(())

    def decided(self, rows: Rows) -> AllReached:
        """The rows that a subquery decides, where it matches the record."""
        for condition in rows.deciding:
            for matching in self.through_subqueries(rows, condition):
                yield from self.kept(ReachedRows(matching), rows.columns)

    def merged(self, whole: Rows, all_reached: list[ReachedRows]) -> Rows:
        """Parts of `whole` that may overlap, as one.

        Where `whole` has equal rows, two parts may hold the same one or one each: we cannot tell.
        """
        parts = [reached.rows for reached in all_reached]
        if len(parts) == 1:
            return parts[0]
        together = appended([Branch(part, whole.columns) for part in parts], whole.columns)
        if whole.free:  # a subquery only asks whether there is a row
            return together
        runner, stable = self.runner, [one for one in whole.columns if not one.stability]
        if found := self._each_from_one_part(all_reached, whole.columns, stable):
            return found
        numbering = over(exp.RowNumber(), [_comparable(runner, variable) for variable in stable])
        copy = {variable_for(numbering): numbering}
        numbered = (*stable, *copy)
        equal = Filter(whole, (is_among(runner, together, stable),))
        given = is_among(runner, Windows(together, copy), numbered)
        most = runner.keep(Windows(equal, copy), whole.columns, [given], distinct=False)
        columns = (*whole.columns, *copy)
        overlapping = appended([Branch(Windows(part, copy), columns) for part in parts], columns)
        fewest = runner.keep(overlapping, numbered).size
        if most.size != fewest:
            self.doubts.append("has equal rows, which the record reaches in several ways")
        if most.size < fewest:  # a tie fell another way when `whole` was computed again
            return runner.keep(overlapping, columns).only(whole.columns)
        return most

    def _each_from_one_part(
        self, parts: list[ReachedRows], columns: tuple[Variable, ...], stable: list[Variable]
    ) -> Rows | None:
        """Spares computing the whole again. None if a row is in several, none with all copies."""
        runner, part = self.runner, Variable(BIGINT)
        numbered = [
            Branch(Projection(one.rows, {part: trees.literal(at)}), (*columns, part))
            for at, one in enumerate(sorted(parts, key=lambda one: not one.has_all_copies))
        ]
        same = [_comparable(runner, variable) for variable in stable]
        ends = [over(end(this=part.node()), same) for end in (exp.Min, exp.Max)]
        first, last = map(variable_for, ends)
        rows = Windows(appended(numbered, (*columns, part)), {first: ends[0], last: ends[1]})
        is_first = trees.equals(part.node(), first.node())
        found = runner.keep(rows, (*columns, first, last), [is_first], distinct=False)
        complete = sum(one.has_all_copies for one in parts) if len(stable) == len(columns) else 0
        is_unclear = (first.node() >= complete, last.node() > first.node())
        return None if runner.count(found, is_unclear) else found.only(columns)

    def by_columns(self, rows: Rows, outputs: tuple[Variable, ...]) -> list[ReachedRows]:
        """One reached for each set of outputs, or their number would double at each self-join."""
        parts: dict[frozenset[Variable] | None, list[ReachedRows]] = {}
        for reached in self.reached_in(rows):
            if reached.touches(outputs):
                columns = reached.columns and reached.columns & {*outputs}
                parts.setdefault(columns, []).append(reached)
        return [ReachedRows(self.merged(rows, found), columns) for columns, found in parts.items()]

    def of_definition(self, definition: Definition) -> list[ReachedRows]:
        """A recursive CTE is followed until it gives no more."""
        assert definition.rows is not None
        outputs, columns = tuple(definition.outputs.values()), definition.rows.columns
        self.known[definition], size = [], 0
        while True:
            all_reached = self.by_columns(definition.rows, outputs)
            found = [kept for one in all_reached for kept in self.kept(one, columns)]
            self.known[definition] = found
            if not definition.is_recursive:
                return found
            if definition.rows.free:
                self.doubts.append("has a recursive CTE inside a subquery")
                return [ReachedRows(definition.rows)] if found else []
            if size == (size := sum(self.runner.count(reached.rows) for reached in found)):
                return found


def _having_any(rows: Rows, correlated: Rows) -> Rows:
    return Filter(rows, (exp.Exists(this=enclosed(correlated.select(()), correlated.free)),))
