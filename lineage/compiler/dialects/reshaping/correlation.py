"""Turning a correlated subquery into a look-up in one that is not.

Spark and Trino each plan only some correlated subqueries, and Spark plans a few of them wrongly.
They are left only those that filter by outer columns, and at most aggregate the rest into one row.
Any other is computed once for all keys, and each outer row then looks up its own:

    (SELECT x FROM o WHERE o.k = t.k ORDER BY y LIMIT 1)

    (SELECT x FROM (SELECT x, k, row_number() OVER (PARTITION BY k ORDER BY y) AS place FROM o) o
     WHERE place <= 1 AND o.k = t.k)
"""

from collections.abc import Sequence

from sqlglot import exp

from lineage.compiler.dialects.marks import is_lowered, native
from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.reshaping.clauses import sorts_plainly
from lineage.compiler.dialects.reshaping.layers import CUTS, enclose, named
from lineage.compiler.dialects.reshaping.per_key import by_keys, for_each_row, is_one_row
from lineage.compiler.dialects.reshaping.scopes import (
    SOURCES,
    conditions,
    is_column_of,
    is_grouped,
    is_random,
    is_value,
    outer_columns,
    own_nodes,
    parts,
    windows,
)
from lineage.compiler.dialects.reshaping.sources import keeps_right
from lineage.compiler.dialects.rewriting.conversion import kind_of
from lineage.compiler.dialects.rewriting.rules import family
from lineage.sql.annotations import set_type, type_of


def decorrelate(tree: exp.Expr) -> None:
    """From the outside in, so that each subquery reads only the SELECT right around it."""
    for select in tree.bfs():
        if isinstance(select, exp.Select) and not is_lowered(select):
            _refuse_in_parentheses(select)
            for join in parts(select, "joins"):
                _condition_to_lateral(join, select)
                _lateral(join, select)
            for node in list(own_nodes(select)):
                if isinstance(node, exp.Query):
                    _subquery(_inside(node), select)


def _inside(query: exp.Expr) -> exp.Expr:
    while isinstance(query, exp.Subquery):
        query = query.this
    return query


def _subquery(query: exp.Expr, select: exp.Select) -> None:
    if _is_plannable(query, may_aggregate=isinstance(query, exp.Select) and is_value(query)):
        return
    query, tests = _for_all_keys(query, select, parts(select, "from_") + parts(select, "joins"))
    lookup = enclose(query)
    for test in reversed(tests):
        test.set("this", lookup.expressions[-1].pop().this)
    lookup.where(*tests, copy=False)


def _lateral(join: exp.Expr, select: exp.Select) -> None:
    item = join.this
    if not (isinstance(item, exp.Lateral) and isinstance(item.this, exp.Subquery)):
        return
    query, on = _inside(item.this), join.args.get("on")
    if _is_plannable(query, may_aggregate=on in (None, exp.true())):
        return
    before = parts(select, "from_") + parts(select, "joins")[: join.index]
    query, tests = _for_all_keys(query, select, before)
    alias = item.args["alias"]
    for test, key in zip(tests, query.selects[-len(tests) :], strict=True):
        test.set("this", set_type(exp.column(key.alias, alias.name), type_of(key)))
        if alias.columns:
            alias.append("columns", exp.to_identifier(key.alias))
    join.set("this", exp.Subquery(this=query, alias=alias))
    join.set("kind", None)
    join.set("on", exp.and_(*tests, on, copy=False))


def _condition_to_lateral(join: exp.Expr, select: exp.Select) -> None:
    """Neither engine takes a correlated subquery in ON, so that becomes the WHERE of a LATERAL."""
    if not any(map(_has_correlated, parts(join, "on"))):
        return
    name = join.this.alias
    if keeps_right(join) or not name:
        what = "a correlated subquery in the ON of a RIGHT or FULL JOIN, or of joins in parentheses"
        raise Unsupported(what, "compute it in a FROM item before the join", join.args["on"])
    read = {c.name: c for c in select.find_all(exp.Column) if c.table == name}
    read = {title: column for title, column in read.items() if is_column_of(column, select)}
    outputs = [named(column.copy(), title) for title, column in read.items()] or [exp.true()]
    item = join.this.this if isinstance(join.this, exp.Lateral) else join.this
    item.set("alias", join.this.args["alias"])
    rows = exp.Select(expressions=outputs, from_=exp.From(this=item))
    rows.where(join.args["on"], copy=False)
    alias = exp.TableAlias(this=exp.to_identifier(name))
    join.set("this", exp.Lateral(this=exp.Subquery(this=rows), alias=alias))
    join.set("on", exp.true())


def _refuse_in_parentheses(select: exp.Select) -> None:
    for join in _source_nodes(*parts(select, *SOURCES)):
        if not isinstance(join, exp.Join) or join.parent is select:
            continue
        is_lateral = isinstance(join.this, exp.Lateral)
        if any(map(_has_correlated, [join] if is_lateral else parts(join, "on"))):
            what = "a correlated subquery in joins that are in parentheses"
            raise Unsupported(what, "put those joins first, or in a subquery", join)


def _has_correlated(tree: exp.Expr) -> bool:
    nodes = tree.dfs(prune=lambda node: isinstance(node, exp.Query))
    return any(isinstance(node, exp.Query) and outer_columns(node) for node in nodes)


def _is_plannable(query: exp.Expr, *, may_aggregate: bool) -> bool:
    if not outer_columns(query):
        return True
    if not isinstance(query, exp.Select) or windows(query):
        return False
    if any(map(query.args.get, ("distinct", "group", "having", "order", "with_", *CUTS))):
        return False
    if any(isinstance(node, exp.Query) for node in own_nodes(query)):
        return False
    if is_grouped(query) and not may_aggregate:
        return False
    sources = parts(query, *SOURCES)
    if not sources:
        return not (query.args.get("where") or is_grouped(query))
    if any(outer_columns(output, query) for output in query.expressions):
        return False
    if len(sources) == 1 and isinstance(sources[0].this, exp.Subquery):
        return _is_plannable(_inside(sources[0].this), may_aggregate=False)
    return not any(outer_columns(source, query) for source in sources)


def _for_all_keys(
    query: exp.Expr, select: exp.Select, sources: Sequence[exp.Expr]
) -> tuple[exp.Query, list[exp.Expr]]:
    """The query, with its keys as its last outputs; and a test for each, with no left side yet."""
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
    rows = exp.Select(expressions=[native(column.copy()) for column in columns])
    rows.set("distinct", exp.Distinct())
    rows.set("from_", first.copy())
    rows.set("joins", [join.copy() for join in joins])
    if any(map(is_random, (rows, *select.root().find_all(exp.CTE)))):
        what = "this correlated subquery over rows with random values"
        raise Unsupported(what, "store those rows in a table first", columns[0])
    offered = _names(first, *joins)
    for test in conditions(select) if not is_padded else ():
        is_plain = not (test.find(exp.Query) or is_random(test))
        if is_plain and all(column.table in offered for column in test.find_all(exp.Column)):
            rows.where(test.copy(), copy=False)
    return rows


def _names(*sources: exp.Expr) -> set[str]:
    return {node.name for node in _source_nodes(*sources) if isinstance(node, exp.TableAlias)}


def _source_nodes(*sources: exp.Expr) -> list[exp.Expr]:
    """Also those inside parentheses."""
    return [n for s in sources for n in s.dfs(prune=lambda node: isinstance(node, exp.Select))]
