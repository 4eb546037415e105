"""Rows that a model spells out. They are data, so only their count is shown."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from sqlglot import exp

from lineage.model import Table
from lineage.model.masking import counted_rows
from lineage.sql.names import table_references

_STAND_IN = re.compile(r"SELECT\s+\x00(\d+)")


@lru_cache(maxsize=1024)
def written_rows(table: Table) -> Mapping[int, int]:
    """The ids of the VALUES lists and constant SELECTs of its query, with the count of each."""
    return {id(node): _count(node) for node in _sources(table, table.query)} if table.query else {}


def is_written(node: exp.Expr | None, table: Table) -> bool:
    """Whether a part of the table's query is in such a row."""
    rows = written_rows(table)
    while rows and node is not None and id(node) not in rows:
        node = node.parent
    return bool(rows) and node is not None


@lru_cache(maxsize=1024)
def all_counted(table: Table) -> str:
    return counted_rows(sum(written_rows(table).values()))


def with_rows_counted(query: exp.Expr, table: Table) -> exp.Expr:
    """Changes a copy of the table's query. Its text must then go through `spelt_as_values`."""
    holder = exp.Paren(this=query)
    for node in _sources(table, query):
        counted, parent = _stand_in(_count(node)), node.parent
        if isinstance(parent, (exp.From, exp.Join)):
            counted = exp.Subquery(this=counted, alias=node.args.get("alias"))
        node.replace(counted)
    for union in reversed(list(holder.find_all(exp.Union))) if written_rows(table) else ():
        counts = [side.unnest().meta_get("rows") for side in (union.this, union.expression)]
        if all(counts):
            union.replace(_stand_in(sum(counts)))
    shown: exp.Expr = holder.this.pop()
    return shown


def spelt_as_values(sql: str) -> str:
    return _STAND_IN.sub(lambda match: counted_rows(int(match[1])), sql)


def _stand_in(count: int) -> exp.Expr:
    """A query, since sqlglot writes no other there; and it has no VALUES list without rows."""
    node = exp.Select(expressions=[exp.Var(this=f"\0{count}")])
    node.meta["rows"] = count
    return node


def _count(node: exp.Expr) -> int:
    if isinstance(node, exp.Values):
        return len(node.expressions)
    return max((len(array.expressions) for array in _unnested(node)), default=1)


def _unnested(node: exp.Expr) -> list[exp.Array]:
    """The arrays whose elements it makes rows of."""
    arrays = node.find_all(exp.Array)
    return [array for array in arrays if isinstance(array.parent, (exp.Unnest, exp.Explode))]


def _sources(table: Table, query: exp.Expr) -> list[exp.Expr]:
    found = list(_constant_sources(query))
    reads_tables = bool(found) and any(table_references(query, table.dialect))
    selects = sum(isinstance(node, exp.Select) for node, _ in found)

    def is_data(node: exp.Expr, is_joined: bool) -> bool:
        if isinstance(node, exp.Select) and not _unnested(node):
            # In a view, it is the query's parameters, or an "unknown" member beside stored rows.
            return not is_joined and (table.fixed_columns or (selects > 1 and not reads_tables))
        # A list that is joined to stored rows is a lookup, unless an INSERT starts from it.
        is_inserted = table.fixed_columns and not isinstance(node.parent, exp.Join)
        return is_inserted or not (is_joined and reads_tables)

    return [node for node, is_joined in found if is_data(node, is_joined)]


def _constant_sources(query: exp.Expr) -> Iterator[tuple[exp.Expr, bool]]:
    """What gives the query rows without reading any, and whether it is joined on the way."""
    ctes: dict[str, exp.Expr] = {}
    waiting = [(query, False)]
    while waiting:
        node, is_joined = waiting.pop()
        if clause := node.args.get("with_"):
            ctes |= {cte.alias: cte.this for cte in clause.expressions}
        if isinstance(node, exp.Values):
            yield node, is_joined
        elif isinstance(node, exp.Union):
            waiting += (node.expression, is_joined), (node.this, is_joined)
        elif isinstance(node, (exp.Subquery, exp.SetOperation)):
            waiting.append((node.this, is_joined))
        elif isinstance(node, exp.Table) and not node.db and node.name in ctes:
            waiting.append((ctes.pop(node.name), is_joined))
        elif isinstance(node, exp.Select) and (source := node.args.get("from_")):
            joins = node.args.get("joins") or []
            waiting += ((item.this, is_joined or bool(joins)) for item in (source, *joins))
        elif isinstance(node, (exp.Select, exp.Unnest)) and _is_constant(node):
            yield node, is_joined


def _is_constant(node: exp.Expr) -> bool:
    if any(one.find(exp.Query, exp.Column, exp.GenerateSeries) for one in node.expressions):
        return False
    return bool(_unnested(node)) or not node.find(exp.Unnest, exp.Explode)
