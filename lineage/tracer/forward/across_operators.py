"""For each operator: which of its rows a record is behind, given those of its inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.graph.shown_sql import sql_text
from lineage.model import Table
from lineage.model.datatype import INTEGER
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, PRIMARY_KEY
from lineage.sql import trees
from lineage.tracer import doubts, window_frames
from lineage.tracer.forward.reached_rows import Hit, Hits, Reach, is_among
from lineage.tracer.operators import kinds as op
from lineage.tracer.operators.base import Rows
from lineage.tracer.operators.column_variables import Variable, variables
from lineage.tracer.operators.kinds import Judged, outer_needs
from lineage.tracer.results import Stopped
from lineage.tracer.workspace import Workspace


def _source(reach: Reach, rows: op.Source) -> Hits:
    definition = rows.definition
    if not definition.table and definition not in reach.known:
        reach.known[definition] = reach.of_definition(definition)
    for hit in reach.known.get(definition, ()):
        theirs = {ours: definition.outputs[name] for ours, name in rows.names.items()}
        columns = hit.columns and frozenset(v for v in theirs if theirs[v] in hit.columns)
        yield Hit(rows.reading(hit.rows), columns)


def _spread(hit: Hit, values: Mapping[Variable, exp.Expr]) -> frozenset[Variable] | None:
    """The hit's columns, and the values that are made of them."""
    made = (variable for variable, value in values.items() if hit.touches(variables([value])))
    return hit.columns and hit.columns.union(made)


def _filter(reach: Reach, rows: op.Filter) -> Hits:
    for hit in reach.hits(rows.input):
        if len(rows.testable) < len(rows.conditions):
            reach.doubts.append(doubts.VOLATILE)
        yield from reach.passing(rows, hit, hit._replace(rows=replace(rows, input=hit.rows)))
    yield from reach.in_conditions(rows)


def _project(reach: Reach, rows: op.Projection) -> Hits:
    for hit in reach.hits(rows.input):
        after = Hit(replace(rows, input=hit.rows), _spread(hit, rows.values))
        yield from reach.passing(rows, hit, after) if isinstance(rows, op.Expand) else [after]
    for hit in _from_subqueries(reach, rows):
        yield hit._replace(rows=replace(rows, input=hit.rows))


def _from_subqueries(reach: Reach, rows: op.Projection | op.Group) -> Hits:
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
            for found in reach.kept(groups, rows.columns):
                if any(key.stability for key in rows.keys) and not rows.free:
                    _doubt_if_alike(reach, found.rows, rows.keys)
                yield found


def _doubt_if_alike(reach: Reach, groups: Rows, keys: tuple[Variable, ...]) -> None:
    """Groups are found by their stable keys, which several of them may share."""
    named = reach.workspace.keep(groups, (key for key in keys if not key.stability))
    if reach.workspace.count(groups) > named.size:
        reach.doubts.append(doubts.ALIKE)


def _placed_like(reach: Reach, rows: op.Windows, hit: Rows) -> exp.Expr:
    """A condition for the hit's rows, and for those that could have taken their numbers."""
    tests = [is_among(reach.workspace, hit, rows.input.columns)]
    for window in filter(window_frames.depends_on_ties, rows.values.values()):
        placed = window_frames.place(rows.input, window)
        reach.doubt_if_any(op.Filter(placed.rows, (tests[0], placed.is_tied)), doubts.TIED)
        keyed = window_frames.placing_columns(window).intersection(rows.input.columns)
        tests.append(is_among(reach.workspace, hit, sorted(keyed)))
    return trees.any_of(test.copy() for test in tests)


def _windows(reach: Reach, rows: op.Windows) -> Hits:
    for hit in (*reach.hits(rows.input), *_from_subqueries(reach, rows)):
        is_hit = _placed_like(reach, rows, hit.rows)
        own = Hit(op.Filter(rows, (is_hit,)), _spread(hit, rows.values))
        for found in reach.kept(own, rows.columns):
            if not rows.free and reach.workspace.count(found.rows) > reach.workspace.count(
                hit.rows
            ):
                reach.doubts.append(doubts.TIED)
            yield found
        for variable, window in rows.values.items():
            if hit.touches({variable, *variables([window])}):
                flagged, flag = window_frames.with_flag(rows, [is_hit])
                frame, covers = window_frames.frame_of(window), Variable(INTEGER)
                keys = window_frames.partition_of(window), window_frames.order_of(window)
                covering = window_frames.over(exp.Max(this=flag.node()), *keys, frame)
                framing = op.Filter(
                    op.Windows(flagged, {covers: covering}), (window_frames.is_one(covers),)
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
    reach.in_context(rows)
    yield from reach.in_conditions(rows)


def _combine(reach: Reach, rows: op.Combine) -> Hits:
    given: dict[frozenset[Variable] | None, list[op.Branch]] = {}
    for branch in rows.giving:
        pairs = list(zip(rows.outputs, branch.outputs, strict=True))
        for hit in reach.by_columns(branch.rows, branch.outputs):
            columns = hit.columns and frozenset(ours for ours, one in pairs if one in hit.columns)
            given.setdefault(columns, []).append(op.Branch(hit.rows, branch.outputs))
    for columns, branches in given.items():
        hit = Hit(op.Combine(exp.Union, False, tuple(branches), rows.outputs), columns)
        if rows.operation is exp.Union:
            yield hit
        else:
            equal = op.Filter(rows, (is_among(reach.workspace, hit.rows, rows.outputs),))
            yield from reach.passing(rows, hit, Hit(equal, columns))


def _judged(reach: Reach, rows: Judged) -> Hits:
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


RULES: dict[type[Rows], Callable[[Reach, Any], Hits]] = {
    op.Combine: _combine,
    op.Expand: _project,
    op.Filter: _filter,
    op.Generated: _generated,
    op.Group: _group,
    op.Join: _join,
    Judged: _judged,
    op.Opaque: _opaque,
    op.Projection: _project,
    op.Source: _source,
    op.Windows: _windows,
}


_KEY_FAULTS = {
    PRIMARY_KEY: "a column of its key is NULL",
    FOREIGN_KEY: "the row that it refers to does not exist",
    DUPLICATE: "an earlier row has its key",
}


def explain(workspace: Workspace, table: Table, operator: Rows, rows: Rows) -> Stopped:
    if isinstance(operator, op.Filter) and isinstance(operator.input, Judged):
        verdict = [operator.input.verdict[name] for name in (key_queries.REASON, *key_queries.KEPT)]
        return key_fault(workspace, table, rows, verdict, operator.input.names)
    if isinstance(operator, op.Filter):
        failed = (
            written
            for condition, written in zip(operator.conditions, operator.written, strict=False)
            if condition in operator.testable and not workspace.count(rows, [condition])
        )
        shown = next(failed, None) or (operator.written and exp.and_(*operator.written))
        detail = f"it fails {sql_text(shown, table)}" if shown else "other rows come before it"
        return Stopped(table.name, operator.reason, detail)
    if isinstance(operator, op.Join):
        conditions = " and ".join(sql_text(condition, table) for condition in operator.written)
        return Stopped(table.name, "no join partner", conditions and f"no row matches {conditions}")
    if isinstance(operator, op.Combine):
        has = "has" if operator.operation is exp.Except else "lacks"
        return Stopped(table.name, operator.operation.key.upper(), f"the other side {has} this row")
    return Stopped(table.name, "no elements", "the array or set that it is spread over is empty")


def key_fault(
    workspace: Workspace,
    table: Table,
    rows: Rows,
    verdict: Sequence[Variable],
    columns: Mapping[str, Variable],
) -> Stopped:
    """A failed key check. `verdict` is the reason, then FILE and RECORD of the kept row."""
    shown = [*verdict, *(columns[name] for name in table.primary_key)]
    reason, file, record, *key = workspace.texts(rows, shown, shown, 1)[0]
    kept = dict(zip(table.primary_key, key, strict=True))
    kept |= {"FILE": file, "RECORD": record} if file or record else {}
    journal = table.validation.journal
    fate = f"it is journaled in {journal}" if journal else "it is dropped (IGNORE)"
    detail = f"{_KEY_FAULTS.get(reason, reason)}; {fate}"
    return Stopped(table.name, reason, detail, kept if reason == DUPLICATE else None)
