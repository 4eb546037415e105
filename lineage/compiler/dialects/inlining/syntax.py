"""Syntax that Spark and Trino lack, or read in another way."""

from collections.abc import Callable, Mapping
from functools import reduce

from sqlglot import exp

from lineage.compiler.dialects.inlining.rules import order_key
from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting import comparisons, syntax
from lineage.compiler.dialects.rewriting.casts import within
from lineage.compiler.dialects.rewriting.conversion import convert, kind_of
from lineage.compiler.dialects.rewriting.queries import own_references
from lineage.compiler.dialects.rewriting.writer import Writer
from lineage.sql.annotations import type_of


def _is_test(writer: Writer, node: exp.Expr) -> exp.Expr:
    if not isinstance(node.expression, exp.Boolean):
        return comparisons.is_test(writer, node)
    test = "IS DISTINCT FROM" if node.args.get("negate") else "IS NOT DISTINCT FROM"
    return writer.fill(f"$1 {test} $2", node.this, node.expression)


def _ordered(writer: Writer, node: exp.Expr) -> exp.Expr:
    if (key := order_key(kind_of(node.this))) != "$1":
        node.set("this", writer.fill(key, node.this))
    return node


def _extreme(writer: Writer, node: exp.Expr) -> exp.Expr:
    datatype = type_of(node)
    if (key := order_key(datatype)) == "$1":
        return syntax.choice(writer, node)
    beats = f"{within(key, '$2')} {'>' if isinstance(node, exp.Greatest) else '<'} {key}"
    better = f"CASE WHEN $1 IS NULL OR {beats} THEN $2 ELSE $1 END"
    values = (convert(writer, value, datatype) for value in (node.this, *node.expressions))
    return reduce(lambda best, value: writer.fill(better, best, value), values)


def _null_if(writer: Writer, node: exp.Expr) -> exp.Expr:
    datatype = type_of(node)
    if (key := order_key(datatype)) == "$1":
        return comparisons.null_if(writer, node)
    values = (convert(writer, value, datatype) for value in (node.this, node.expression))
    return writer.fill(f"CASE WHEN {key} = {within(key, '$2')} THEN NULL ELSE $1 END", *values)


def _grouping(writer: Writer, node: exp.Expr) -> exp.Expr:
    count = len(node.expressions)
    bits = (
        f"CAST(own.grouping(${n}) AS INTEGER) * {2 ** (count - n)}" for n in range(1, count + 1)
    )
    return writer.fill(f"CAST({' + '.join(bits)} AS INTEGER)", *node.expressions)


def _frame(_: Writer, node: exp.Expr) -> exp.Expr:
    if node.args.get("exclude") or node.text("kind").upper() == "GROUPS":
        raise Unsupported("a window frame with GROUPS or EXCLUDE", "use ROWS or RANGE")
    return node


def _with(_: Writer, node: exp.Expr) -> exp.Expr:
    for cte in node.expressions:
        cte.set("materialized", None)
    if not any(map(own_references, node.expressions)):
        node.set("recursive", None)
    return node


def _row(_: Writer, node: exp.Expr) -> exp.Expr:
    raise Unsupported("a whole row as a value", "select its columns")


REWRITES: Mapping[type[exp.Expr], Callable[[Writer, exp.Expr], exp.Expr]] = {
    exp.Greatest: _extreme,
    exp.Grouping: _grouping,
    exp.Is: _is_test,
    exp.Least: _extreme,
    exp.Nullif: _null_if,
    exp.Ordered: _ordered,
    exp.Struct: _row,
    exp.WindowSpec: _frame,
    exp.With: _with,
}
