"""Making FROM one flat list of explicit joins, which has all the calls that give rows."""

from sqlglot import exp

from lineage.sql.annotations import type_of
from lineage.sql.calls import returns_rows
from lineage.transpile.queries.column_owners import (
    SOURCES,
    clause_nodes,
    is_grouped,
    parts,
    windows,
)
from lineage.transpile.queries.split_select import fresh_name, listed, named
from lineage.transpile.unsupported import Unsupported


def set_returning(select: exp.Select) -> list[exp.Expr]:
    return list(filter(returns_rows, clause_nodes(select, "expressions")))


def rows_to_from(select: exp.Select) -> None:
    """Set-returning calls of a select list advance together, as those in ROWS FROM do."""
    calls = set_returning(select)
    if not calls:
        return
    is_nested = any(other is not call for call in calls for other in call.walk() if other in calls)
    if is_nested or is_grouped(select) or windows(select):
        what = "a set-returning function inside another, or beside a group or a window"
        raise Unsupported(what, "call it in FROM", calls[0])
    alias, columns = listed(fresh_name("items", select), map(type_of, calls))
    for call, column in zip(calls, columns, strict=True):
        call.replace(column)
    add_item(select, exp.Table(rows_from=[exp.Table(this=call) for call in calls], alias=alias))


def add_item(select: exp.Select, item: exp.Expr) -> None:
    if select.args.get("from_"):
        select.append("joins", exp.Join(this=item, kind="CROSS"))
    else:
        select.set("from_", exp.From(this=item))


def keeps_right(join: exp.Expr) -> bool:
    """Whether it can put NULL in the place of the items before it."""
    return join.text("side").upper() in ("RIGHT", "FULL")


def cross_joins(select: exp.Select) -> None:
    """A comma becomes CROSS JOIN. That binds more tightly, which matters to RIGHT and FULL JOIN."""
    following: list[exp.Expr] = []
    for join in reversed(parts(select, "joins")):
        if any(map(join.args.get, ("kind", "side", "method", "on", "using"))):
            following.insert(0, join)
            continue
        join.set("kind", "CROSS")
        if any(map(keeps_right, following)):
            join.this.set("joins", [other.pop() for other in following])
            join.set("this", exp.Subquery(this=join.this))
        following = []


def open_first_item(select: exp.Select) -> None:
    """`(a JOIN b) JOIN c` needs no parentheses."""
    for source in parts(select, "from_"):
        while isinstance(source.this, exp.Subquery) and not source.this.alias:
            inner = source.this.this
            if not (inner.args.get("joins") or isinstance(inner, exp.Subquery)):
                break
            select.set("joins", [*parts(inner, "joins"), *parts(select, "joins")])
            inner.set("joins", None)
            source.set("this", inner)


def operands_first(select: exp.Select) -> None:
    """The subqueries in the operands of a call in FROM become an item before it."""
    for source in parts(select, *SOURCES):
        item = source.this.this if isinstance(source.this, exp.Lateral) else source.this
        if not isinstance(item, (exp.Func, exp.Table)) or keeps_right(source):
            continue
        nodes = item.dfs(prune=lambda node: isinstance(node, (exp.Exists, exp.Query)))
        queries = [node for node in nodes if isinstance(node, (exp.Exists, exp.Query))]
        if not queries:
            continue
        alias, columns = listed(fresh_name("operands", select), map(type_of, queries))
        for query, column in zip(queries, columns, strict=True):
            query.replace(column)
        outputs = [named(query, c.name) for query, c in zip(queries, columns, strict=True)]
        rows, joins = exp.Subquery(this=exp.Select(expressions=outputs)), parts(select, "joins")
        if isinstance(source, exp.From):
            rows.set("alias", alias)
            joins.insert(0, exp.Join(this=source.this, kind="CROSS"))
            source.set("this", rows)
        else:
            lateral = exp.Lateral(this=rows, alias=alias)
            joins.insert(source.index or 0, exp.Join(this=lateral, kind="CROSS"))
        select.set("joins", joins)
