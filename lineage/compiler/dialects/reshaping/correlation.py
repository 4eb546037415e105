"""Turning a correlated subquery into a look-up in one that is not.

Spark and Trino each plan only some correlated subqueries, and Spark plans a few of them wrongly.
They are left only those that filter by outer columns, and at most aggregate the rest into one row.
Any other is computed once for all keys, and each outer row then looks up its own:

    (SELECT x FROM o WHERE o.k = t.k ORDER BY y LIMIT 1)

    (SELECT x FROM (SELECT x, k, row_number() OVER (PARTITION BY k ORDER BY y) AS place FROM o) o
     WHERE place <= 1 AND o.k = t.k)
"""

from sqlglot import exp

from lineage.compiler.dialects.marks import is_lowered
from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.reshaping.keys import for_all_keys
from lineage.compiler.dialects.reshaping.layers import CUTS, enclose, named
from lineage.compiler.dialects.reshaping.scopes import (
    SOURCES,
    is_column_of,
    is_grouped,
    is_value,
    outer_columns,
    own_nodes,
    parts,
    source_nodes,
    windows,
)
from lineage.compiler.dialects.reshaping.sources import keeps_right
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
    if _is_plannable(query, as_one_row=isinstance(query, exp.Select) and is_value(query)):
        return
    query, tests = for_all_keys(query, select, parts(select, "from_") + parts(select, "joins"))
    lookup = enclose(query)
    for test in reversed(tests):
        test.set("this", lookup.expressions[-1].pop().this)
    if not lookup.expressions:
        lookup.select(exp.true(), copy=False)
    lookup.where(*tests, copy=False)


def _lateral(join: exp.Expr, select: exp.Select) -> None:
    item = join.this
    if not (isinstance(item, exp.Lateral) and isinstance(item.this, exp.Subquery)):
        return
    query, on = _inside(item.this), join.args.get("on")
    if _is_plannable(query, as_one_row=on in (None, exp.true())):
        return
    before = parts(select, "from_") + parts(select, "joins")[: join.index]
    query, tests = for_all_keys(query, select, before)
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
    outputs = [named(column.copy(), title) for title, column in read.items()]
    item = join.this.this if isinstance(join.this, exp.Lateral) else join.this
    item.set("alias", join.this.args["alias"])
    rows = exp.Select(expressions=outputs or [exp.true()], from_=exp.From(this=item))
    rows.where(join.args["on"], copy=False)
    alias = exp.TableAlias(this=exp.to_identifier(name))
    join.set("this", exp.Lateral(this=exp.Subquery(this=rows), alias=alias))
    join.set("on", exp.true())


def _refuse_in_parentheses(select: exp.Select) -> None:
    for join in source_nodes(*parts(select, *SOURCES)):
        if not isinstance(join, exp.Join) or join.parent is select:
            continue
        is_lateral = isinstance(join.this, exp.Lateral)
        if any(map(_has_correlated, [join] if is_lateral else parts(join, "on"))):
            what = "a correlated subquery in joins that are in parentheses"
            raise Unsupported(what, "put those joins first, or in a subquery", join)


def _has_correlated(tree: exp.Expr) -> bool:
    nodes = tree.dfs(prune=lambda node: isinstance(node, exp.Query))
    return any(isinstance(node, exp.Query) and outer_columns(node) for node in nodes)


def _is_plannable(query: exp.Expr, *, as_one_row: bool) -> bool:
    """Only a value, or a LATERAL without a condition, may stand `as_one_row`."""
    if not outer_columns(query):
        return True
    if not isinstance(query, exp.Select) or windows(query):
        return False
    if any(map(query.args.get, ("distinct", "group", "having", "order", "with_", *CUTS))):
        return False
    if any(isinstance(node, exp.Query) for node in own_nodes(query)):
        return False
    if is_grouped(query) and not as_one_row:
        return False
    sources = parts(query, *SOURCES)
    if not sources:
        return as_one_row and not (query.args.get("where") or is_grouped(query))
    if any(outer_columns(output, query) for output in query.expressions):
        return False
    if len(sources) == 1 and isinstance(sources[0].this, exp.Subquery):
        return _is_plannable(_inside(sources[0].this), as_one_row=False)
    return not any(outer_columns(source, query) for source in sources)
