"""Syntax that Spark and Trino lack, or read in another way."""

from collections.abc import Callable, Mapping

from sqlglot import exp

from lineage.compiler.dialects.inlining.rules import order_key
from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting import comparisons
from lineage.compiler.dialects.rewriting.conversion import kind_of
from lineage.compiler.dialects.rewriting.writer import Writer


def _is_test(writer: Writer, node: exp.Expr) -> exp.Expr:
    if not isinstance(node.expression, exp.Boolean):
        return comparisons.is_test(writer, node)
    test = "IS DISTINCT FROM" if node.args.get("negate") else "IS NOT DISTINCT FROM"
    return writer.fill(f"$1 {test} $2", node.this, node.expression)


def _ordered(writer: Writer, node: exp.Expr) -> exp.Expr:
    if (key := order_key(kind_of(node.this))) != "$1":
        node.set("this", writer.fill(key, node.this))
    return node


def _grouping(writer: Writer, node: exp.Expr) -> exp.Expr:
    count = len(node.expressions)
    bits = (
        f"CAST(own.grouping(${n}) AS INTEGER) * {2 ** (count - n)}" for n in range(1, count + 1)
    )
    return writer.fill(f"CAST({' + '.join(bits)} AS INTEGER)", *node.expressions)


def _frame(_: Writer, node: exp.Expr) -> exp.Expr:
    bounds = [node.args.get(side) for side in ("start", "end")]
    types = [kind_of(bound) for bound in bounds if isinstance(bound, exp.Expr)]
    if node.args.get("exclude") or node.text("kind").upper() == "GROUPS":
        raise Unsupported("a window frame with GROUPS or EXCLUDE", "use ROWS or RANGE")
    if any(datatype and datatype.name in ("interval", "unknown") for datatype in types):
        raise Unsupported("a window frame of an interval", "order by a number of days")
    return node


def _with(_: Writer, node: exp.Expr) -> exp.Expr:
    for cte in node.expressions:
        cte.set("materialized", None)
        if node.args.get("recursive") and any(t.name == cte.alias for t in cte.find_all(exp.Table)):
            raise Unsupported("a recursive query", node=cte)
    node.set("recursive", None)
    return node


def _row(_: Writer, node: exp.Expr) -> exp.Expr:
    raise Unsupported("a whole row as a value", "select its columns")


REWRITES: Mapping[type[exp.Expr], Callable[[Writer, exp.Expr], exp.Expr]] = {
    exp.Grouping: _grouping,
    exp.Is: _is_test,
    exp.Ordered: _ordered,
    exp.Struct: _row,
    exp.WindowSpec: _frame,
    exp.With: _with,
}
