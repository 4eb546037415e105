"""For each operator: which of its rows a record is behind, given those of its inputs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from sqlglot import exp

from lineage.compiler import trees
from lineage.model.datatype import INTEGER
from lineage.trace import windows
from lineage.trace.forward.hits import Hit, is_among, merged
from lineage.trace.plan import operators as op
from lineage.trace.plan.needs import outer_needs
from lineage.trace.plan.variables import Variable, variables
from lineage.trace.workspace import Workspace

Hits = Iterator[Hit]


class Reach:
    """Follows a record through plans. What it has found for a definition is in `known`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.known: dict[op.Definition, list[Hit]] = {}
        """In the variables of the definition's outputs."""
        self.ends: list[tuple[op.Rows, op.Rows]] = []
        """Each operator that let none of the record's rows through, with those rows."""
        self.doubts: list[str] = []
        self._steering = False

    def hits(self, rows: op.Rows) -> list[Hit]:
        found = []
        for hit in _RULES[type(rows)](self, rows):
            if self._steering and hit.columns and hit.touches(variables(rows.deciding)):
                hit = Hit(hit.rows)
            if hit.columns is None or hit.columns:
                found.append(hit)
        return found

    def kept(self, hit: Hit, columns: Iterable[Variable]) -> list[Hit]:
        """The hit with its rows stored, or nothing if it has none. A correlated one stays a query."""
        if hit.rows.free:
            return [hit]
        rows = self.workspace.keep(hit.rows, columns, distinct=False)
        return [hit._replace(rows=rows)] if rows.size else []

    def passing(self, rows: op.Rows, before: Hit, after: Hit) -> list[Hit]:
        """The rows that got through an operator which may turn rows away."""
        found = self.kept(after, rows.columns)
        if not found and before.columns is None and not self._steering:
            self.ends.append((rows, before.rows))
        return found

    def through_subqueries(self, rows: op.Rows, value: exp.Expr) -> Iterator[op.Rows]:
        """The rows for which a subquery in `value` matches one of the record's rows."""
        for site in op.sites([value]):
            was_steering, self._steering = self._steering, True
            found = self.hits(site.matched)
            self._steering = was_steering
            for hit in found:
                if hit.touches(site.outputs):
                    yield op.Filter(rows, (exp.Exists(this=hit.rows.select(())),))

    def in_conditions(self, rows: op.Rows) -> Hits:
        """Inside a subquery, a further subquery in a condition counts too."""
        for condition in rows.deciding if self._steering else ():
            for matching in self.through_subqueries(rows, condition):
                yield from self.kept(Hit(matching), rows.columns)

    def of_definition(self, definition: op.Definition) -> list[Hit]:
        """One hit for each set of columns. A recursive CTE is followed until it gives no more."""
        assert definition.rows is not None
        outputs = tuple(definition.outputs.values())
        self.known[definition], size = [], 0
        while True:
            parts: dict[frozenset[Variable] | None, list[op.Rows]] = {}
            for hit in self.hits(definition.rows):
                if hit.touches(outputs):
                    parts.setdefault(hit.columns and hit.columns & {*outputs}, []).append(hit.rows)
            self.known[definition] = found = [
                hit
                for columns, rows in parts.items()
                for hit in self.kept(Hit(merged(self.workspace, rows, outputs), columns), outputs)
            ]
            if not definition.is_recursive:
                return found
            if definition.rows.free:
                self.doubts.append("has a recursive CTE inside a subquery")
                return [Hit(definition.rows)] if found else []
            if size == (size := sum(self.workspace.count(hit.rows) for hit in found)):
                return found


def _source(reach: Reach, rows: op.Source) -> Hits:
    definition = rows.definition
    if not definition.table and definition not in reach.known:
        reach.known[definition] = reach.of_definition(definition)
    for hit in reach.known.get(definition, ()):
        theirs = {ours: definition.outputs[name] for ours, name in rows.names.items()}
        values = {rows.names[ours]: variable.node() for ours, variable in theirs.items()}
        item = trees.select(values, trees.aliased(hit.rows.sql(), "lineage_rows"))
        columns = hit.columns and frozenset(v for v in theirs if theirs[v] in hit.columns)
        yield Hit(replace(rows, item=item, is_whole=False), columns)


def _spread(hit: Hit, values: Mapping[Variable, exp.Expr]) -> frozenset[Variable] | None:
    """The hit's columns, and the values that are made of them."""
    made = (variable for variable, value in values.items() if hit.touches(variables([value])))
    return hit.columns and hit.columns.union(made)


def _filter(reach: Reach, rows: op.Filter) -> Hits:
    for hit in reach.hits(rows.input):
        if len(rows.testable) < len(rows.conditions):
            reach.doubts.append("has a volatile condition, or takes first rows without an order")
        yield from reach.passing(rows, hit, hit._replace(rows=replace(rows, input=hit.rows)))
    yield from reach.in_conditions(rows)


def _project(reach: Reach, rows: op.Project) -> Hits:
    for hit in reach.hits(rows.input):
        after = Hit(replace(rows, input=hit.rows), _spread(hit, rows.values))
        yield from reach.passing(rows, hit, after) if isinstance(rows, op.Expand) else [after]
    for hit in _from_subqueries(reach, rows):
        yield hit._replace(rows=replace(rows, input=hit.rows))


def _from_subqueries(reach: Reach, rows: op.Project | op.Group) -> Hits:
    """The input rows for which a computed column's subquery matches the record."""
    for variable, value in rows.computed.items():
        for matching in reach.through_subqueries(rows.input, value):
            yield from reach.kept(Hit(matching, frozenset({variable})), rows.input.columns)


def _generated(reach: Reach, rows: op.Generated) -> Hits:
    for value in rows.deciding:
        for matching in reach.through_subqueries(rows, value):
            yield from reach.kept(Hit(matching), rows.columns)


def _group(reach: Reach, rows: op.Group) -> Hits:
    for hit in (*reach.hits(rows.input), *_from_subqueries(reach, rows)):
        columns = _spread(hit, rows.aggregates)
        if columns is None or not columns.isdisjoint(rows.columns):
            test = is_among(reach.workspace, hit.rows, rows.keys, dict(rows.rolled_up))
            groups = Hit(op.Filter(rows, (test,)), columns and columns & {*rows.columns})
            yield from reach.kept(groups, rows.columns)


def _windows(reach: Reach, rows: op.Windows) -> Hits:
    for hit in (*reach.hits(rows.input), *_from_subqueries(reach, rows)):
        is_hit = is_among(reach.workspace, hit.rows, rows.input.columns)
        own = Hit(op.Filter(rows, (is_hit,)), _spread(hit, rows.values))
        yield from reach.kept(own, rows.columns)
        for variable, window in rows.values.items():
            if hit.touches({variable, *variables([window])}):
                flagged, flag = windows.with_flag(rows, [is_hit])
                frame, covers = windows.frame_of(window), Variable(INTEGER)
                keys = windows.partition_of(window), windows.order_of(window)
                covering = windows.over(exp.Max(this=flag.node()), *keys, frame)
                framing = op.Filter(
                    op.Windows(flagged, {covers: covering}), (windows.is_one(covers),)
                )
                yield from reach.kept(Hit(framing, frozenset({variable})), rows.columns)


def _join(reach: Reach, rows: op.Join) -> Hits:
    for at, side in enumerate(rows.sides):
        for hit in reach.hits(side):
            columns = hit.columns
            for later in rows.sides[at + 1 :] if columns else ():
                fed = (
                    one
                    for one in later.columns
                    if outer_needs(later, {one}, False) & {*(columns or ())}
                )
                columns = frozenset([*(columns or ()), *fed])
            joined = replace(rows, sides=(*rows.sides[:at], hit.rows, *rows.sides[at + 1 :]))
            after = Hit(op.Filter(joined, (rows.present[at].node(),)), columns)
            yield from reach.passing(rows, hit, after)
    yield from reach.in_conditions(rows)


def _combine(reach: Reach, rows: op.Combine) -> Hits:
    given: dict[frozenset[Variable] | None, list[op.Branch]] = {}
    for branch in rows.giving:
        pairs = list(zip(rows.outputs, branch.outputs, strict=True))
        parts: dict[frozenset[Variable] | None, list[op.Rows]] = {}
        for hit in reach.hits(branch.rows):
            columns = hit.columns and frozenset(ours for ours, one in pairs if one in hit.columns)
            parts.setdefault(columns, []).append(hit.rows)
        for columns, found in parts.items():
            whole = merged(reach.workspace, found, branch.outputs)
            given.setdefault(columns, []).append(op.Branch(whole, branch.outputs))
    for columns, branches in given.items():
        hit = Hit(op.Combine(exp.Union, False, tuple(branches), rows.outputs), columns)
        if rows.operation is exp.Union:
            yield hit
        else:
            equal = op.Filter(rows, (is_among(reach.workspace, hit.rows, rows.outputs),))
            yield from reach.passing(rows, hit, Hit(equal, columns))


def _judged(reach: Reach, rows: op.Judged) -> Hits:
    for hit in reach.hits(rows.input):
        same = op.Filter(rows, (is_among(reach.workspace, hit.rows, rows.names.values()),))
        for judged in reach.kept(hit._replace(rows=same), rows.columns):
            if reach.workspace.count(judged.rows) > reach.workspace.count(hit.rows):
                reach.doubts.append("is given equal rows, of which the key checks keep one")
            yield judged


def _opaque(reach: Reach, rows: op.Opaque) -> Hits:
    if any(map(reach.hits, rows.sources)):
        reach.doubts.append(rows.why)
        yield Hit(rows)


_RULES: dict[type[op.Rows], Callable[[Reach, Any], Hits]] = {
    op.Combine: _combine,
    op.Expand: _project,
    op.Filter: _filter,
    op.Generated: _generated,
    op.Group: _group,
    op.Join: _join,
    op.Judged: _judged,
    op.Opaque: _opaque,
    op.Project: _project,
    op.Source: _source,
    op.Windows: _windows,
}
