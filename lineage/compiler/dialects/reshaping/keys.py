"""Finding the keys of a correlated subquery: what its rows depend on in the outer row."""

from collections.abc import Sequence

from sqlglot import exp

from lineage.compiler.dialects.marks import native
from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.reshaping.clauses import sorts_plainly
from lineage.compiler.dialects.reshaping.per_key import by_keys, for_each_row, is_one_row
from lineage.compiler.dialects.reshaping.scopes import (
    conditions,
    is_column_of,
    is_random,
    outer_columns,
    parts,
    source_nodes,
)
from lineage.compiler.dialects.reshaping.sources import keeps_right
from lineage.compiler.dialects.reshaping.ties import break_ties
from lineage.compiler.dialects.rewriting.conversion import kind_of
from lineage.compiler.dialects.rewriting.rules import family
from lineage.sql.annotations import type_of


def for_all_keys(
    query: exp.Expr, select: exp.Select, sources: Sequence[exp.Expr]
) -> tuple[exp.Query, list[exp.Expr]]:
    """The query, with its keys as its last outputs; and a test for each, with no left side yet."""
    if is_random(query):
        what = "a random value in this correlated subquery"
        raise Unsupported(what, "join the rows, and number them with row_number()", query)
    holder = query.replace(exp.Subquery())
    holder.set("this", query)
    if isinstance(query, exp.Select) and (pairs := _equalities(query)):
        tests: list[exp.Expr] = [exp.EQ(expression=outer.copy()) for _, outer in pairs]
        keys = [inner.copy() for inner, _ in pairs]
        for inner, _ in pairs:
            (inner.parent or inner).replace(exp.true())
        by_keys(query, keys)
    else:
        columns = list(dict.fromkeys(column.copy() for column in outer_columns(query)))
        # The engine's own test, since only values that are held alike must give the same rows.
        tests = [native(exp.NullSafeEQ(expression=column.copy())) for column in columns]
        for_each_row(query, columns, _distinct_values(columns, select, sources))
    result: exp.Query = holder.replace(holder.this)
    return result, tests


def _equalities(query: exp.Select) -> list[tuple[exp.Expr, exp.Expr]]:
    """The inner and the outer side of each `=` in WHERE, if nothing else reads an outer column."""
    pairs, count = [], 0
    for test in conditions(query) if not is_one_row(query) else ():
        sides = [test.this, test.expression] if isinstance(test, exp.EQ) else []
        for inner, outer in zip(sides, reversed(sides), strict=True):
            read = len(outer_columns(outer, query))
            is_outer = 0 < read == len(list(outer.find_all(exp.Column)))
            if is_outer and is_column_of(inner, query) and _are_alike(inner, outer):
                pairs.append((inner, outer))
                count += read
    return pairs if count == len(outer_columns(query)) else []


def _are_alike(inner: exp.Expr, outer: exp.Expr) -> bool:
    """Whether the rows that equal one outer value are sure to be of one partition."""
    is_same = type_of(inner) and family(type_of(inner)) == family(kind_of(outer))
    return bool(is_same) and sorts_plainly(inner) and not outer.find(exp.Query)


def _distinct_values(
    columns: Sequence[exp.Column], select: exp.Select, sources: Sequence[exp.Expr]
) -> exp.Select:
    """A query of the values that the outer rows have, from no more FROM items than it needs."""
    is_padded = any(map(keeps_right, parts(select, "joins")))
    first, *joins = sources
    tables = {column.table for column in columns}
    while joins and not is_padded and all(tables) and not tables & _names(joins[-1]):
        joins.pop()
    ctes = list(select.root().find_all(exp.CTE))
    break_ties([first, *joins, *ctes])  # a second reading must find no other values
    rows = exp.Select(expressions=[native(column.copy()) for column in columns])
    rows.set("distinct", exp.Distinct())
    rows.set("from_", first.copy())
    rows.set("joins", [join.copy() for join in joins])
    if any(map(is_random, (rows, *ctes))):
        what = "this correlated subquery over rows with random values"
        raise Unsupported(what, "store those rows in a table first", columns[0])
    offered = _names(first, *joins)
    for test in conditions(select) if not is_padded else ():
        is_plain = not (test.find(exp.Query) or is_random(test))
        if is_plain and all(column.table in offered for column in test.find_all(exp.Column)):
            rows.where(test.copy(), copy=False)
    return rows


def _names(*sources: exp.Expr) -> set[str]:
    return {node.name for node in source_nodes(*sources) if isinstance(node, exp.TableAlias)}
