"""Tracing through window calls: frames and ties, then the backward rule and the forward rule.

Rows are placed by their rank, which is the same however ties are broken. LIMIT and DISTINCT ON
come here too, since operators/split_select.py makes them filters on a row number.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from lineage.model.datatype import BIGINT, INTEGER
from lineage.sql import trees
from lineage.sql.annotations import set_type
from lineage.tracer import results
from lineage.tracer.backward_search import (
    BackwardSearch,
    CannotTell,
    Question,
    Questions,
    Role,
    identity,
)
from lineage.tracer.forward_search import AllReached, ForwardSearch, ReachedRows, is_among
from lineage.tracer.operators.edits import is_not_true
from lineage.tracer.operators.kinds import Filter, Projection, Windows
from lineage.tracer.operators.rows_and_columns import (
    Rows,
    Stability,
    Variable,
    is_one,
    operand,
    over,
    variable_for,
    variables,
)
from lineage.tracer.rowsets import RowSet, Where, member, weakened
from lineage.tracer.suppliers import checked_pick, suppliers
from lineage.tracer.supplying_operands import is_ranking, is_set

_WHOLE_PARTITION = (exp.CumeDist, exp.Ntile, exp.PercentRank)
_BY_PEER_GROUP = (exp.CumeDist, exp.DenseRank, exp.PercentRank, exp.Rank)
_BY_POSITION = (exp.FirstValue, exp.Lag, exp.LastValue, exp.Lead, exp.NthValue, exp.Ntile)


def _call_of(window: exp.Expr) -> exp.Expr:
    call: exp.Expr = window.this
    while isinstance(call, (exp.Filter, exp.IgnoreNulls, exp.RespectNulls)):
        call = call.this
    return call


def _partition_of(window: exp.Expr) -> list[exp.Expr]:
    return list(window.args.get("partition_by") or [])


def _order_of(window: exp.Expr) -> list[exp.Expr]:
    return list(window.args["order"].expressions) if window.args.get("order") else []


def _placing_columns(window: exp.Expr) -> set[Variable]:
    return variables([*_partition_of(window), *_order_of(window)])


def _rows_between(
    start: exp.Expr | str, start_side: str, end: exp.Expr | str, end_side: str
) -> exp.Expr:
    return exp.WindowSpec(
        kind="ROWS", start=start, start_side=start_side, end=end, end_side=end_side
    )


def _frame_of(window: exp.Expr) -> exp.Expr | None:
    """The window's frame, widened to all the rows that its function looks at."""
    call = _call_of(window)
    distance = call.args.get("offset") or exp.Literal.number(1)
    is_plain = distance.is_int and not distance.name.startswith("-") and call is window.this
    if isinstance(call, exp.Lead) and is_plain:
        return _rows_between("UNBOUNDED", "PRECEDING", distance.copy(), "FOLLOWING")
    if isinstance(call, (*_WHOLE_PARTITION, exp.Lead)) or (
        isinstance(call, exp.Lag) and not is_plain
    ):
        return _rows_between("UNBOUNDED", "PRECEDING", "UNBOUNDED", "FOLLOWING")
    if isinstance(call, (*_BY_PEER_GROUP, exp.Lag, exp.RowNumber)) or not window.args.get("spec"):
        return None
    frame: exp.Expr = window.args["spec"].copy()
    frame.set("exclude", None)
    return frame


def _splits_peers(frame: exp.Expr | None) -> bool:
    """Whether the frame may end between rows that tie."""
    if frame is None or frame.text("kind").upper() != "ROWS":
        return False
    return not frame.args.get("start") == frame.args.get("end") == "UNBOUNDED"


def _depends_on_ties(window: exp.Expr) -> bool:
    call = _call_of(window)
    return isinstance(call, (exp.RowNumber, *_BY_POSITION)) or (
        not isinstance(call, _BY_PEER_GROUP) and _splits_peers(window.args.get("spec"))
    )


class _Placed(NamedTuple):
    """Rows with their places in a window's order."""

    rows: Rows
    partition: Variable
    """A number for each partition."""
    first: Variable
    peers: Variable
    last: Variable
    """The first and last place that the row may take among its peers."""
    keys: list[exp.Expr]
    """Those of the partition. Unlike its number, they can be computed for a few partitions."""

    def among_peers(self, call: exp.Expr) -> exp.Expr:
        return over(call, [*self.keys, self.first.node()])

    @property
    def is_tied(self) -> exp.Expr:
        return exp.GT(this=self.peers.node(), expression=exp.Literal.number(1))


def _place(rows: Rows, window: exp.Expr) -> _Placed:
    partition, order = _partition_of(window), _order_of(window)
    number, first, peers, last = (Variable(BIGINT) for _ in range(4))
    places = {
        number: over(exp.DenseRank(), (), [exp.Ordered(this=key.copy()) for key in partition]),
        first: over(exp.Rank(), partition, order),
        peers: over(trees.count_rows(), [*partition, *(key.this for key in order)]),
    }
    after = exp.Add(this=first.node(), expression=peers.node())
    end = exp.Sub(this=after, expression=trees.literal(1))
    placed = Projection(Windows(rows, places), {last: end})
    return _Placed(placed, number, first, peers, last, partition)


def _with_flag(rows: Rows, where: Iterable[exp.Expr]) -> tuple[Rows, Variable]:
    """Add a column that is 1 where the conditions hold and 0 elsewhere."""
    holds = trees.all_of([exp.true(), *(condition.copy() for condition in where)])
    value = trees.when(holds, trees.literal(1), trees.literal(0))
    flag = Variable(INTEGER)
    return Projection(rows, {flag: set_type(value, INTEGER)}), flag


def back_through_windows(search: BackwardSearch, question: Question, rows: Windows) -> Questions:
    """Behind a window value are its own row and the rows of its frame."""
    own = _own_rows(search, question, rows)
    if own is None:
        return
    if question.role.follows_value:
        yield replace(question, rows=rows.input, where=own, wanted=question.wanted - {*rows.values})
        for variable in sorted(question.wanted.intersection(rows.values)):
            yield from _window_suppliers(search, question.about(variable), rows, own, variable)
        return
    yield question.of(rows.input, own)
    if question.role is Role.RECORD and not question.steering:
        yield from _beaten(search, question, rows, own)
    for window in () if question.role is Role.BEATEN else question.expressions:
        frames = _in_frames(search, question, rows.input, window, own)
        if frames.size:
            where, read = (member(frames),), variables([window]).intersection(rows.input.columns)
            yield replace(question, rows=rows.input, where=where, wanted=frozenset(read))
            yield from search.subqueries(question, rows.input, where, [window])


def _window_suppliers(
    search: BackwardSearch, question: Question, rows: Windows, own: Where, result: Variable
) -> Questions:
    window = rows.values[result]
    call = _call_of(window)
    if is_ranking(call):
        return
    if isinstance(call, _BY_POSITION):
        if result.stability == Stability.VOLATILE:
            raise CannotTell(results.CHANGING)
        yield from _position_suppliers(search, question, rows.input, window, own)
        return
    again = partial(_window_suppliers, question=question, rows=rows, own=own, result=result)
    pick = search.contested(checked_pick(question, window.this, result), again)
    if pick.order is not None:
        raise CannotTell("picks rows by their order in a window's frame")
    if variables([pick.value]) or pick.value.find(exp.Query):
        equal = pick.value if pick.is_equal else None
        found = _in_frames(search, question, rows.input, window, own, equal)
        yield from suppliers(search, question, rows.input, (member(found),), pick.value, pick.among)


def _position_suppliers(
    search: BackwardSearch, question: Question, rows: Rows, window: exp.Expr, own: Where
) -> Questions:
    """The same call, given each row's place for its value, names the row that it took."""
    placed = _place(Filter(rows, _partitions(search, question, rows, window, own)), window)
    call, probe = _call_of(window), window.copy()
    value, default = call.this, call.args.get("default")
    place = placed.first.node()
    if window.this.find(exp.IgnoreNulls):
        place = set_type(trees.when(is_set(value), place), BIGINT)
    _call_of(probe).set("this", place)
    _call_of(probe).set("default", None)
    flagged, flag = _with_flag(placed.rows, own)
    source, is_asked, its_value = Variable(BIGINT), Variable(BIGINT), variable_for(value)
    # Any of a row's peers could have had its place.
    added = {
        source: set_type(probe, BIGINT),
        is_asked: placed.among_peers(exp.Max(this=flag.node())),
    }
    probed = Filter(Windows(flagged, added), (is_one(is_asked),))
    places = [placed.partition, placed.first]
    sources = search.one_each(question, probed, places, source)
    tested = {one: one.node() for one in sources.held[:-2]} | {source: placed.first.node()}
    is_taken = member(sources, tested)
    taken = Projection(Filter(placed.rows, (is_taken,)), {its_value: value})
    search.one_each(question, taken, places, its_value)
    found = search.identify(question, placed.rows, (is_taken,), rows, _placing_columns(window))
    if found.size:
        yield from suppliers(search, question, rows, (member(found),), value)
    if default and source in sources.with_nulls:
        lacking = (is_one(flag), trees.is_null(source.node()))
        found = search.identify(question, probed, lacking, rows, variables([window, *own]))
        yield from suppliers(search, question, rows, (member(found),), default)


def _own_rows(search: BackwardSearch, question: Question, rows: Windows) -> Where | None:
    """The input rows that match conditions on window values, however ties were broken."""
    tested = {
        one: rows.values[one] for one in sorted(variables(question.where)) if one in rows.values
    }
    if not tested:
        return question.where
    placed: Rows = rows
    might: list[exp.Expr] = []
    for variable, window in tested.items():
        if _depends_on_ties(window):
            placed, possible = _might_match(placed, variable, window, question.where)
            might.append(possible)
    where = question.where
    if might:
        matches = trees.all_of(condition.copy() for condition in where)
        where = (
            *weakened(where, lambda part: variables([part]).isdisjoint(tested)),
            trees.any_of([matches, *might]),
        )
    columns = variables(question.where).union(*map(_placing_columns, tested.values()))
    found = search.identify(question, placed, where, rows.input, columns)
    if might:
        search.doubt_if_others(question, rows, question.where, found, results.TIED)
    return (member(found),) if found.size else None


def _might_match(
    rows: Rows, value: Variable, window: exp.Expr, where: Where
) -> tuple[Rows, exp.Expr]:
    """A condition for the rows that could match if their ties fell another way."""
    placed, possible = _place(rows, window), Variable(BIGINT)
    if isinstance(_call_of(window), exp.RowNumber):
        on_number = weakened(where, lambda part: variables([part]) <= {value})
        flagged, flag = _with_flag(placed.rows, on_number)
        any_peer = placed.among_peers(exp.Max(this=flag.node()))
        could_match = trees.all_of([placed.is_tied, is_one(possible)])
        return Windows(flagged, {possible: any_peer}), could_match
    flagged, flag = _with_flag(placed.rows, [placed.is_tied])
    any_tie = over(exp.Max(this=flag.node()), placed.keys)
    return Windows(flagged, {possible: any_tie}), is_one(possible)


def _partitions(
    search: BackwardSearch, question: Question, rows: Rows, window: exp.Expr, where: Where
) -> Where:
    """A condition for the rows in the same partitions as the matching ones."""
    keys = [key for key in _partition_of(window) if not any(v.stability for v in variables([key]))]
    columns = {variable_for(key): key for key in keys}
    keyed = Projection(rows, {one: operand(key.copy()) for one, key in columns.items()})
    found = search.keep(question, keyed, columns, where)
    values = {one: one.node() for one in found.held}
    values |= {one: key.copy() for one, key in columns.items()}
    return (member(found, values),)


def _beaten(search: BackwardSearch, question: Question, rows: Windows, own: Where) -> Questions:
    """Where a row was kept for being the first of its partition: the others of that partition."""
    for variable in sorted(variables(question.where).intersection(rows.values)):
        window = rows.values[variable]
        if isinstance(_call_of(window), exp.RowNumber) and _partition_of(window):
            among = _partitions(search, question, rows, window, (*own, is_one(variable)))
            losers = (*among, is_not_true(is_one(variable)))
            columns = identity(rows.input, _placing_columns(window))
            found = search.keep(question, rows, columns, losers)
            if found.size:
                yield replace(question.of(rows.input, (member(found),)), role=Role.BEATEN)


def _in_frames(
    search: BackwardSearch,
    question: Question,
    rows: Rows,
    window: exp.Expr,
    own: Where,
    equal: exp.Expr | None = None,
) -> RowSet:
    """The rows in the frames of the `own` rows; or those where `equal` is the window's value."""
    frame = _frame_of(window)
    placed = _place(Filter(rows, _partitions(search, question, rows, window, own)), window)
    flagged, flag = _with_flag(placed.rows, own)
    partition, order = _partition_of(window), _order_of(window)
    start, end, is_asked = (Variable(BIGINT) for _ in range(3))
    result = Variable(window.meta_get("datatype"))
    bounds = {
        start: over(exp.Min(this=placed.first.node()), partition, order, frame),
        end: over(exp.Max(this=placed.last.node()), partition, order, frame),
        # Any of a row's peers could have had its place, and so its frame.
        is_asked: placed.among_peers(exp.Max(this=flag.node())),
    }
    if equal:
        bounds[result] = window
    held = [placed.partition, *(one for one in bounds if one != is_asked)]
    frames = search.keep(question, Windows(flagged, bounds), held, (is_one(is_asked),))
    tests: list[exp.Expr] = [
        exp.NullSafeEQ(this=frames.column(one), expression=one.node())
        for one in frames.held
        if one in rows.free and one not in frames.as_text
    ]
    tests += (
        trees.equals(frames.column(placed.partition), placed.partition.node()),
        exp.LTE(this=frames.column(start), expression=placed.last.node()),
        exp.GTE(this=frames.column(end), expression=placed.first.node()),
    )
    if equal:
        tests.append(trees.equals(frames.column(result), operand(equal.copy())))
    inside = frames.has(*tests)
    spec = window.args.get("spec")
    is_tied = _splits_peers(frame) and search.runner.count(
        placed.rows, (inside, placed.is_tied), question.context
    )
    if is_tied or (spec and spec.args.get("exclude")):
        search.doubt(question, results.TIED if is_tied else "has a frame with EXCLUDE")
    tested = _placing_columns(window) | variables([equal] if equal else [])
    return search.identify(question, placed.rows, (inside,), rows, tested)


def forward_through_windows(search: ForwardSearch, rows: Windows) -> AllReached:
    """A record is behind its own rows, and behind the window values of those that frame them."""
    for reached in (*search.reached_in(rows.input), *search.from_subqueries(rows)):
        is_reached = _placed_like(search, rows, reached.rows)
        own = ReachedRows(Filter(rows, (is_reached,)), reached.spread(rows.values))
        for found in search.kept(own, rows.columns):
            count = search.runner.count
            if not rows.free and count(found.rows) > count(reached.rows):
                search.doubts.append(results.TIED)
            yield found
        for variable, window in rows.values.items():
            if reached.touches({variable, *variables([window])}):
                flagged, flag = _with_flag(rows, [is_reached])
                frame, covers = _frame_of(window), Variable(INTEGER)
                keys = _partition_of(window), _order_of(window)
                covering = over(exp.Max(this=flag.node()), *keys, frame)
                near = search.runner.sharing_keys(reached.rows, keys[0])
                framing = Filter(Windows(flagged, {covers: covering}), (*near, is_one(covers)))
                yield from search.kept(ReachedRows(framing, frozenset({variable})), rows.columns)


def _placed_like(search: ForwardSearch, rows: Windows, reached: Rows) -> exp.Expr:
    """A condition for the reached rows, and for those that could have taken their numbers."""
    tests = [is_among(search.runner, reached, rows.input.columns)]
    for window in filter(_depends_on_ties, rows.values.values()):
        placed = _place(rows.input, window)
        search.doubt_if_any(Filter(placed.rows, (tests[0], placed.is_tied)), results.TIED)
        keyed = _placing_columns(window).intersection(rows.input.columns)
        tests.append(is_among(search.runner, reached, sorted(keyed)))
    return trees.any_of(test.copy() for test in tests)
