"""Following a record through plans: what the rules for all operators share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from sqlglot import exp

from lineage.trace.forward.hits import Hit, merged
from lineage.trace.plan import operators as op
from lineage.trace.plan.nested import nested_in
from lineage.trace.plan.rows import Definition, Rows
from lineage.trace.plan.variables import Variable, enclosed, variables
from lineage.trace.workspace import Workspace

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
