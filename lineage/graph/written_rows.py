"""Rows that a model spells out. They are data, so only their count is shown."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from sqlglot import exp

from lineage.model import Table
from lineage.model.masking import counted_rows
from lineage.sql.names import table_references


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


def all_counted(table: Table) -> str:
    return counted_rows(sum(written_rows(table).values()))


def with_rows_counted(table: Table) -> exp.Expr:
    """A copy of the query, only to be printed."""
    assert table.query
    holder = exp.Paren(this=table.query.copy())
    for node in _sources(table, holder.this):
        counted, parent = _stand_in(_count(node)), node.parent
        if isinstance(parent, (exp.From, exp.Join)):
            counted = exp.Subquery(this=counted, alias=node.args.get("alias"))
        node.replace(counted)
    for union in reversed(list(holder.find_all(exp.Union))) if written_rows(table) else ():
        counts = [side.unnest().meta_get("rows") for side in (union.this, union.expression)]
        if all(counts):
            union.replace(_stand_in(sum(counts)))
    query: exp.Expr = holder.this.pop()
    return query


def _stand_in(count: int) -> exp.Expr:
    node = exp.Var(this=counted_rows(count))
    node.meta["rows"] = count
    return node


def _count(node: exp.Expr) -> int:
    return len(node.expressions) if isinstance(node, exp.Values) else 1


def _sources(table: Table, query: exp.Expr) -> list[exp.Expr]:
    found = list(_constant_sources(query))
    reads_tables = bool(found) and any(table_references(query, table.dialect))
    selects = sum(isinstance(node, exp.Select) for node, _ in found)

    def is_data(node: exp.Expr, is_joined: bool) -> bool:
        if isinstance(node, exp.Select):
            # In a view, it is the query's parameters, or an "unknown" member beside stored rows.
            return not is_joined and (table.fixed_columns or (selects > 1 and not reads_tables))
        # A list that is joined to stored rows is a lookup, unless an INSERT starts from it.
        is_inserted = table.fixed_columns and isinstance(node.parent, exp.From)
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
        elif isinstance(node, exp.Select) and not any(map(_computes, node.expressions)):
            yield node, is_joined


def _computes(output: exp.Expr) -> bool:
    return output.find(exp.Query, exp.Column, exp.UDTF, exp.GenerateSeries) is not None
