"""Frames and ties. Rows are placed by their rank, which is the same however ties are broken."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlglot import exp

from lineage.model.datatype import BIGINT, INTEGER
from lineage.sql import trees
from lineage.sql.annotations import set_type
from lineage.tracer.operators.base import Rows
from lineage.tracer.operators.column_variables import Variable, operand, variable_for, variables
from lineage.tracer.operators.kinds import Projection, Windows

_WHOLE_PARTITION = (exp.CumeDist, exp.Ntile, exp.PercentRank)
_BY_PEER_GROUP = (exp.CumeDist, exp.DenseRank, exp.PercentRank, exp.Rank)
_BY_POSITION = (exp.FirstValue, exp.Lag, exp.LastValue, exp.Lead, exp.NthValue, exp.Ntile)


def call_of(window: exp.Expr) -> exp.Expr:
    call: exp.Expr = window.this
    while isinstance(call, (exp.Filter, exp.IgnoreNulls, exp.RespectNulls)):
        call = call.this
    return call


def partition_of(window: exp.Expr) -> list[exp.Expr]:
    return list(window.args.get("partition_by") or [])


def order_of(window: exp.Expr) -> list[exp.Expr]:
    return list(window.args["order"].expressions) if window.args.get("order") else []


def placing_columns(window: exp.Expr) -> set[Variable]:
    return variables([*partition_of(window), *order_of(window)])


def over(
    call: exp.Expr,
    partition: Iterable[exp.Expr] = (),
    order: Iterable[exp.Expr] = (),
    frame: exp.Expr | None = None,
) -> exp.Expr:
    keys = [key.copy() for key in order]
    window = exp.Window(
        this=call,
        partition_by=[key.copy() for key in partition],
        order=exp.Order(expressions=keys) if keys else None,
        spec=frame and frame.copy(),
        over="OVER",
    )
    return set_type(window, BIGINT)


def rows_between(
    start: exp.Expr | str, start_side: str, end: exp.Expr | str, end_side: str
) -> exp.Expr:
    return exp.WindowSpec(
        kind="ROWS", start=start, start_side=start_side, end=end, end_side=end_side
    )


def frame_of(window: exp.Expr) -> exp.Expr | None:
    """The window's frame, widened to all the rows that its function looks at."""
    call = call_of(window)
    distance = call.args.get("offset") or exp.Literal.number(1)
    is_plain = distance.is_int and not distance.name.startswith("-") and call is window.this
    if isinstance(call, exp.Lead) and is_plain:
        return rows_between("UNBOUNDED", "PRECEDING", distance.copy(), "FOLLOWING")
    if isinstance(call, (*_WHOLE_PARTITION, exp.Lead)) or (
        isinstance(call, exp.Lag) and not is_plain
    ):
        return rows_between("UNBOUNDED", "PRECEDING", "UNBOUNDED", "FOLLOWING")
    if isinstance(call, (*_BY_PEER_GROUP, exp.Lag, exp.RowNumber)) or not window.args.get("spec"):
        return None
    frame: exp.Expr = window.args["spec"].copy()
    frame.set("exclude", None)
    return frame


def splits_peers(frame: exp.Expr | None) -> bool:
    """Whether the frame may end between rows that tie."""
    if frame is None or frame.text("kind").upper() != "ROWS":
        return False
    return not frame.args.get("start") == frame.args.get("end") == "UNBOUNDED"


def depends_on_ties(window: exp.Expr) -> bool:
    call = call_of(window)
    return isinstance(call, (exp.RowNumber, *_BY_POSITION)) or (
        not isinstance(call, _BY_PEER_GROUP) and splits_peers(window.args.get("spec"))
    )


class Placed(NamedTuple):
    """Rows with their places in a window's order."""

    rows: Rows
    partition: Variable
    """A number for each partition."""
    first: Variable
    peers: Variable
    last: Variable
    """The first and last place that the row may take among its peers."""

    def among_peers(self, call: exp.Expr) -> exp.Expr:
        return over(call, [self.partition.node(), self.first.node()])

    @property
    def is_tied(self) -> exp.Expr:
        return exp.GT(this=self.peers.node(), expression=exp.Literal.number(1))


def place(rows: Rows, window: exp.Expr) -> Placed:
    partition, order = partition_of(window), order_of(window)
    number, first, peers, last = (Variable(BIGINT) for _ in range(4))
    places = {
        number: over(exp.DenseRank(), (), [exp.Ordered(this=key.copy()) for key in partition]),
        first: over(exp.Rank(), partition, order),
        peers: over(trees.count_rows(), [*partition, *(key.this for key in order)]),
    }
    end = exp.Sub(
        this=exp.Add(this=first.node(), expression=peers.node()), expression=exp.Literal.number(1)
    )
    return Placed(Projection(Windows(rows, places), {last: end}), number, first, peers, last)


def with_flag(rows: Rows, where: Iterable[exp.Expr]) -> tuple[Rows, Variable]:
    """Add a column that is 1 where the conditions hold and 0 elsewhere."""
    holds = trees.all_of([exp.true(), *(condition.copy() for condition in where)])
    value = trees.case((holds, exp.Literal.number(1)), otherwise=exp.Literal.number(0))
    flag = Variable(INTEGER)
    return Projection(rows, {flag: set_type(value, INTEGER)}), flag


def is_one(value: Variable) -> exp.Expr:
    return trees.equals(value.node(), exp.Literal.number(1))


def with_columns(rows: Rows, values: Iterable[exp.Expr]) -> tuple[Rows, list[Variable]]:
    added = {variable_for(value): operand(value) for value in values}
    return Projection(rows, added), list(added)
