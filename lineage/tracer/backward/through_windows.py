"""Asking backwards through window calls, which include the row numbers of LIMIT and DISTINCT ON."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from lineage.model.datatype import BIGINT
from lineage.sql import trees
from lineage.tracer import doubts, window_frames
from lineage.tracer.backward.demands import Asker, Demand, Role, identity
from lineage.tracer.operators.base import Rows
from lineage.tracer.operators.column_variables import Variable, operand, variables
from lineage.tracer.operators.kinds import Filter, Windows
from lineage.tracer.rowsets import RowSet, Where, member, weakened
from lineage.tracer.suppliers import FramePick, frame_pick_of, is_not_true
from lineage.tracer.window_frames import is_one, over, partition_of, placing_columns, with_flag


def ask_windows(asker: Asker, demand: Demand, rows: Windows) -> Iterator[Demand]:
    own = _own_rows(asker, demand, rows)
    if own is None:
        return
    follows_value = demand.role.follows_value
    passed = demand.wanted.difference(rows.values)
    if follows_value:
        yield replace(demand, rows=rows.input, where=own, wanted=passed)
    else:
        yield demand.of(rows.input, own)
    if demand.role is Role.RECORD and not demand.steering:
        yield from _beaten(asker, demand, rows, own)
    for window in () if demand.role is Role.BEATEN else demand.expressions:
        pick = frame_pick_of(window) if follows_value else None
        if follows_value and not pick:
            continue
        frames = _in_frames(asker, demand, rows.input, window, own, pick)
        where = (member(frames),)
        if frames.size and pick:
            yield from asker.suppliers(
                replace(demand, role=Role.SUPPLIER), rows.input, where, pick.value
            )
        elif frames.size:
            read = variables([window]).intersection(rows.input.columns)
            yield replace(demand, rows=rows.input, where=where, wanted=frozenset(read))
            yield from asker.subqueries(demand, rows.input, where, [window])


def _own_rows(asker: Asker, demand: Demand, rows: Windows) -> Where | None:
    """The input rows that match conditions on window values, however ties were broken."""
    tested = {
        one: rows.values[one] for one in sorted(variables(demand.where)) if one in rows.values
    }
    if not tested:
        return demand.where
    placed: Rows = rows
    might: list[exp.Expr] = []
    for variable, window in tested.items():
        if window_frames.depends_on_ties(window):
            placed, possible = _might_match(placed, variable, window, demand.where)
            might.append(possible)
    where = demand.where
    if might:
        matches = trees.all_of(condition.copy() for condition in where)
        where = (
            *weakened(where, lambda part: variables([part]).isdisjoint(tested)),
            trees.any_of([matches, *might]),
        )
    columns = variables(demand.where).union(*map(placing_columns, tested.values()))
    found = asker.identify(demand, placed, where, rows.input, columns)
    if might and demand.role is Role.RECORD and found.size:
        asker.doubt_if_others(demand, rows, demand.where, found, doubts.TIED)
    return (member(found),) if found.size else None


def _might_match(
    rows: Rows, value: Variable, window: exp.Expr, where: Where
) -> tuple[Rows, exp.Expr]:
    """A condition for the rows that could match if their ties fell another way."""
    placed, possible = window_frames.place(rows, window), Variable(BIGINT)
    if isinstance(window_frames.call_of(window), exp.RowNumber):
        flagged, flag = with_flag(
            placed.rows, weakened(where, lambda part: variables([part]) <= {value})
        )
        any_peer = placed.among_peers(exp.Max(this=flag.node()))
        return Windows(flagged, {possible: any_peer}), trees.all_of(
            [placed.is_tied, is_one(possible)]
        )
    flagged, flag = with_flag(placed.rows, [placed.is_tied])
    any_tie = over(exp.Max(this=flag.node()), [placed.partition.node()])
    return Windows(flagged, {possible: any_tie}), is_one(possible)


def _partitions(asker: Asker, demand: Demand, rows: Rows, window: exp.Expr, where: Where) -> Where:
    """A condition for the rows in the same partitions as the matching ones."""
    keys = [key for key in partition_of(window) if not any(v.stability for v in variables([key]))]
    keyed, columns = window_frames.with_columns(rows, [key.copy() for key in keys])
    found = asker.keep(demand, keyed, columns, where)
    values = {one: one.node() for one in found.held}
    values |= {one: key.copy() for one, key in zip(columns, keys, strict=True)}
    return (member(found, values),)


def _beaten(asker: Asker, demand: Demand, rows: Windows, own: Where) -> Iterator[Demand]:
    """Where a row was kept for being the first of its partition: the others of that partition."""
    for variable in sorted(variables(demand.where).intersection(rows.values)):
        window = rows.values[variable]
        if isinstance(window_frames.call_of(window), exp.RowNumber) and partition_of(window):
            among = _partitions(asker, demand, rows, window, (*own, is_one(variable)))
            losers = (*among, is_not_true(is_one(variable)))
            columns = identity(rows.input, placing_columns(window))
            found = asker.keep(demand, rows, columns, losers)
            if found.size:
                yield replace(demand.of(rows.input, (member(found),)), role=Role.BEATEN)


def _in_frames(
    asker: Asker, demand: Demand, rows: Rows, window: exp.Expr, own: Where, pick: FramePick | None
) -> RowSet:
    """The rows in the frames of the `own` rows; with a pick, those that give the value."""
    frame = pick.frame if pick else window_frames.frame_of(window)
    placed = window_frames.place(
        Filter(rows, _partitions(asker, demand, rows, window, own)), window
    )
    flagged, flag = with_flag(placed.rows, own)
    partition, order = partition_of(window), window_frames.order_of(window)
    start, end, is_asked = (Variable(BIGINT) for _ in range(3))
    result = Variable(window.meta_get("datatype"))
    bounds = {
        start: over(exp.Min(this=placed.first.node()), partition, order, frame),
        end: over(exp.Max(this=placed.last.node()), partition, order, frame),
        # Any of a row's peers could have had its place, and so its frame.
        is_asked: placed.among_peers(exp.Max(this=flag.node())),
    }
    if pick and pick.row == "equal":
        bounds[result] = window
    held = [placed.partition, *(one for one in bounds if one != is_asked)]
    frames = asker.keep(demand, Windows(flagged, bounds), held, (is_one(is_asked),))
    row = pick.row if pick else ""
    tests = [
        exp.NullSafeEQ(this=frames.column(one), expression=one.node())
        for one in frames.held
        if one in rows.free and one not in frames.as_text
    ]
    inside = frames.has(
        *tests,
        trees.equals(frames.column(placed.partition), placed.partition.node()),
        exp.LTE(this=frames.column(end if row == "last" else start), expression=placed.last.node()),
        exp.GTE(
            this=frames.column(start if row == "first" else end), expression=placed.first.node()
        ),
        *(
            [trees.equals(frames.column(result), operand(pick.value.copy()))]
            if pick and row == "equal"
            else []
        ),
    )
    if demand.role is Role.RECORD:
        spec = window.args.get("spec")
        is_tied = window_frames.splits_peers(frame) and asker.workspace.count(
            placed.rows, (inside, placed.is_tied), demand.context
        )
        if is_tied or (spec and spec.args.get("exclude")):
            asker.doubt(demand, doubts.TIED if is_tied else "has a frame with EXCLUDE")
    tested = placing_columns(window) | (variables([pick.value]) if pick else set())
    return asker.identify(demand, placed.rows, (inside,), rows, tested)
