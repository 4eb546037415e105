"""Rows that a record is behind."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from lineage.sql import trees
from lineage.tracer.operators import kinds as op
from lineage.tracer.operators.base import Definition, Rows, selecting_as
from lineage.tracer.operators.column_variables import (
    Variable,
    enclosed,
    operand,
    variable_for,
    variables,
)
from lineage.tracer.operators.kinds import Branch, Combine, Filter, Windows
from lineage.tracer.operators.query_scope import nested_in
from lineage.tracer.rowsets import as_text, member
from lineage.tracer.window_frames import is_one, over
from lineage.tracer.workspace import Workspace


class Hit(NamedTuple):
    """Some rows of an operator, each as often as the record gives it."""

    rows: Rows
    columns: frozenset[Variable] | None = None
    """None when the record is behind every column. A subquery's rows are behind only some."""

    def touches(self, columns: Iterable[Variable]) -> bool:
        return self.columns is None or not self.columns.isdisjoint(columns)


def _comparable(workspace: Workspace, variable: Variable) -> exp.Expr:
    return as_text(variable.node()) if workspace.lacks_equality(variable.type) else variable.node()


def is_among(
    workspace: Workspace,
    rows: Rows,
    columns: Iterable[Variable],
    wildcards: dict[Variable, Variable] | None = None,
) -> exp.Expr:
    """A condition: one of these rows has the same values in these columns. See `member`."""
    stable = [variable for variable in columns if not variable.stability]
    flags = wildcards or {}
    if not rows.free:
        found = workspace.keep(rows, stable)
        return member(found) if not flags else _rolled_up(workspace, found, stable, flags)
    return _rolled_up(workspace, rows, stable, flags)


def _rolled_up(
    workspace: Workspace, rows: Rows, columns: list[Variable], flags: dict[Variable, Variable]
) -> exp.Expr:
    theirs = {f"k{at}": _comparable(workspace, variable) for at, variable in enumerate(columns)}
    listed = selecting_as(theirs, trees.aliased(rows.sql(), "lineage_rows"))
    enclosed(listed, rows.free)
    tests: list[exp.Expr] = [exp.true()]
    for name, variable in zip(theirs, columns, strict=True):
        ours = operand(_comparable(workspace, variable))
        same = exp.NullSafeEQ(
            this=trees.column(name, "lineage_hit", variable.type), expression=ours
        )
        tests.append(trees.any_of([is_one(flags[variable]), same]) if flags else same)
    query = trees.typed_select({"found": exp.true()}, trees.aliased(listed, "lineage_hit"))
    return exp.Exists(this=query.where(trees.all_of(tests), copy=False))


def merged(workspace: Workspace, whole: Rows, parts: Sequence[Rows]) -> tuple[Rows, bool]:
    """Parts of `whole` that may overlap, as one, and whether that holds no row too many.

    Where `whole` has equal rows, we cannot tell whether two parts hold the same one or one each.
    """
    together = _appended([Branch(part, whole.columns) for part in parts])
    if len(parts) == 1 or whole.free:  # a subquery only asks whether there is a row
        return parts[0] if len(parts) == 1 else together, True
    stable = [variable for variable in whole.columns if not variable.stability]
    numbering = over(exp.RowNumber(), [_comparable(workspace, variable) for variable in stable])
    copy = variable_for(numbering)
    numbered = (*stable, copy)
    equal = Filter(whole, (is_among(workspace, together, stable),))
    given = is_among(workspace, Windows(together, {copy: numbering}), numbered)
    most = workspace.keep(Windows(equal, {copy: numbering}), whole.columns, [given], distinct=False)
    overlapping = _appended([Branch(Windows(part, {copy: numbering}), numbered) for part in parts])
    return most, most.size == workspace.keep(overlapping, numbered).size


def _appended(branches: list[Branch]) -> Rows:
    return Combine(exp.Union, False, tuple(branches), branches[0].outputs)


Hits = Iterator[Hit]


class Reach:
    def __init__(
        self, workspace: Workspace, rules: "Mapping[type[Rows], Callable[[Reach, Any], Hits]]"
    ) -> None:
        self._rules = rules
        self.workspace = workspace
        self.known: dict[Definition, list[Hit]] = {}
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
        elif self.workspace.count(rows):
            self.doubts.append(why)

    def in_context(self, around: Rows) -> None:
        suspected, self._suspected = self._suspected, []
        for rows, why in suspected:
            is_inside = not rows.free.isdisjoint(around.columns)
            self.doubt_if_any(_having_any(around, rows) if is_inside else rows, why)

    def hits(self, rows: Rows) -> list[Hit]:
        found = []
        for hit in self._rules[type(rows)](self, rows):
            if self._steering and hit.columns and hit.touches(variables(rows.deciding)):
                hit = Hit(hit.rows)
            if hit.columns is None or hit.columns:
                found.append(hit)
        return found

    def kept(self, hit: Hit, columns: Iterable[Variable]) -> list[Hit]:
        """The hit with its rows stored, if it has any. A correlated one stays a query."""
        if hit.rows.free:
            return [hit]
        rows = self.workspace.keep(hit.rows, columns, distinct=False)
        return [hit._replace(rows=rows)] if rows.size else []

    def passing(self, rows: Rows, before: Hit, after: Hit) -> list[Hit]:
        """The rows that got through an operator which may turn rows away."""
        found = self.kept(after, rows.columns)
        if not found and before.columns is None and not self._steering:
            self.ends.append((rows, before.rows))
        return found

    def through_subqueries(self, rows: Rows, value: exp.Expr) -> Iterator[Rows]:
        """The rows for which a subquery in `value` matches one of the record's rows."""
        for nested in nested_in([value]):
            was_steering, self._steering = self._steering, True
            found = self.hits(nested.matched)
            self._steering = was_steering
            self.in_context(rows)
            for hit in found:
                if hit.touches(nested.outputs):
                    yield _having_any(rows, hit.rows)

    def in_conditions(self, rows: Rows) -> Hits:
        """Inside a subquery, a further subquery in a condition counts too."""
        for condition in rows.deciding if self._steering else ():
            for matching in self.through_subqueries(rows, condition):
                yield from self.kept(Hit(matching), rows.columns)

    def merged(self, whole: Rows, parts: list[Rows]) -> Rows:
        rows, is_exact = merged(self.workspace, whole, parts)
        if not is_exact:
            self.doubts.append("has equal rows, which the record reaches in several ways")
        return rows

    def by_columns(self, rows: Rows, outputs: tuple[Variable, ...]) -> list[Hit]:
        """One hit for each set of outputs, or their number would double at each self-join."""
        parts: dict[frozenset[Variable] | None, list[Rows]] = {}
        for hit in self.hits(rows):
            if hit.touches(outputs):
                parts.setdefault(hit.columns and hit.columns & {*outputs}, []).append(hit.rows)
        return [Hit(self.merged(rows, found), columns) for columns, found in parts.items()]

    def of_definition(self, definition: Definition) -> list[Hit]:
        """A recursive CTE is followed until it gives no more."""
        assert definition.rows is not None
        outputs = tuple(definition.outputs.values())
        self.known[definition], size = [], 0
        while True:
            hits = self.by_columns(definition.rows, outputs)
            found = [kept for hit in hits for kept in self.kept(hit, definition.rows.columns)]
            self.known[definition] = found
            if not definition.is_recursive:
                return found
            if definition.rows.free:
                self.doubts.append("has a recursive CTE inside a subquery")
                return [Hit(definition.rows)] if found else []
            if size == (size := sum(self.workspace.count(hit.rows) for hit in found)):
                return found


def _having_any(rows: Rows, correlated: Rows) -> Rows:
    return op.Filter(rows, (exp.Exists(this=enclosed(correlated.select(()), correlated.free)),))
