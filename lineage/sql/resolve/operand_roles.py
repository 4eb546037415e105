"""The part that each operand plays in an expression."""

from sqlglot import exp

from lineage.model import EdgeKind
from lineage.sql.annotations import COUNTS_ROWS
from lineage.sql.names import call_name
from lineage.sql.trees import own_nodes
from lineage.sql.types.builtin_functions import AGGREGATES

_SAME = EdgeKind.IDENTITY

_OPERAND_PARTS: dict[type[exp.Expr], dict[str, EdgeKind]] = {
    exp.Alias: {"this": _SAME},
    exp.Paren: {"this": _SAME},
    exp.Case: {"this": EdgeKind.CONDITIONAL},
    exp.If: {"this": EdgeKind.CONDITIONAL},
    exp.Nvl2: {"this": EdgeKind.CONDITIONAL},
    exp.Nullif: {"expression": EdgeKind.CONDITIONAL},
    exp.CountIf: {"this": EdgeKind.CONDITIONAL},
    exp.Filter: {"expression": EdgeKind.FILTER},
    exp.Order: {"expressions": EdgeKind.SORT},
    exp.ArgMax: {"expression": EdgeKind.SORT},
    exp.ArgMin: {"expression": EdgeKind.SORT},
    exp.HavingMax: {"expression": EdgeKind.SORT},
    exp.Window: {
        "partition_by": EdgeKind.WINDOW,
        "order": EdgeKind.WINDOW,
        "spec": EdgeKind.WINDOW,
    },
}

# sqlglot files these under aggregates, but each takes its value from one row or from none.
_NOT_AGGREGATES = (
    exp.CumeDist,
    exp.DenseRank,
    exp.FirstValue,
    exp.Grouping,
    exp.Lag,
    exp.LastValue,
    exp.Lead,
    exp.NthValue,
    exp.Ntile,
    exp.PercentRank,
    exp.Rank,
)

_ORDERED_BY_VALUE = (exp.Mode, exp.PercentileCont, exp.PercentileDisc)


def is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node, exp.AggFunc):
        return not isinstance(node, _NOT_AGGREGATES)
    name = call_name(node)
    return name is not None and (name in AGGREGATES or _is_called_as_aggregate(node))


def _is_called_as_aggregate(call: exp.Expr) -> bool:
    """Of a function that we do not know, as an extension's, the syntax may still tell."""
    whole = call.parent if isinstance(call.parent, exp.Dot) else call
    has_clause = isinstance(whole.parent, (exp.Filter, exp.Window, exp.WithinGroup))
    if call.meta_get(COUNTS_ROWS) or (has_clause and whole.arg_key == "this"):
        return True
    return any(isinstance(argument, (exp.Distinct, exp.Order)) for argument in call.expressions)


def aggregates_rows(expression: exp.Expr) -> bool:
    """Whether it calls an aggregate over its own query's groups."""
    return any(is_aggregate(node) and not _has_window(node) for node in own_nodes(expression))


def _has_window(call: exp.Expr) -> bool:
    wrappers = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)
    call = call.parent if isinstance(call.parent, exp.Dot) else call
    while call.arg_key == "this" and isinstance(call.parent, wrappers):
        call = call.parent
    if call.parent and keeps_first(call.parent):
        call = call.parent
    return call.arg_key == "this" and isinstance(call.parent, exp.Window)


def keeps_first(node: exp.Expr) -> bool:
    """Oracle's `max(a) KEEP (DENSE_RANK FIRST ORDER BY b)`, which sqlglot takes for a window."""
    return isinstance(node, exp.Window) and node.args.get("over") == "KEEP"


def only_transforms(kind: type) -> bool:
    """Whether such a node is no more than a function of each of its operands."""
    special = (exp.AggFunc, exp.Anonymous, exp.DecodeCase, exp.WithinGroup)
    return kind not in _OPERAND_PARTS and not issubclass(kind, special)


def operands(node: exp.Expr) -> list[tuple[exp.Expr, EdgeKind]]:
    """Each operand with its part. One that plays two parts is listed twice."""
    usual = EdgeKind.AGGREGATION if is_aggregate(node) else EdgeKind.TRANSFORMATION
    parts = {"order": EdgeKind.SORT} if keeps_first(node) else _OPERAND_PARTS.get(type(node), {})
    found = [(child, parts.get(child.arg_key or "", usual)) for child in node.iter_expressions()]
    if isinstance(node, exp.WithinGroup) and isinstance(node.this, _ORDERED_BY_VALUE):
        found += [(key, EdgeKind.AGGREGATION) for key in node.expression.expressions]
    elif isinstance(node, exp.DecodeCase):
        # DECODE(subject, test, result, ..., default)
        tests = {0, *range(1, len(found) - 1, 2)}
        found = [
            (child, EdgeKind.CONDITIONAL if at in tests else part)
            for at, (child, part) in enumerate(found)
        ]
    return found
