"""Rows that a record is behind."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlglot import exp

from lineage.compiler import trees
from lineage.trace.plan.operators import Branch, Combine, Filter, Windows
from lineage.trace.plan.rows import Rows, selecting_as
from lineage.trace.plan.variables import Variable, enclosed, operand, variable_for
from lineage.trace.rowsets import as_text, member
from lineage.trace.windows import is_one, over
from lineage.trace.workspace import Workspace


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
    query = trees.select({"found": exp.true()}, trees.aliased(listed, "lineage_hit"))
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
