"""The values that SELECT INTO takes from its query's first row, each as a subquery.

Where no order decides which row that is, it is the first in the files, or else by its values.
"""

from collections.abc import Iterator

from sqlglot import exp

from lineage.model import Location, Project
from lineage.sql import trees
from lineage.sql.annotations import FIRST_ROW, type_of
from lineage.sql.calls import Volatility, returns_rows, volatility
from lineage.sql.explicit import NotOneQuery
from lineage.sql.names import name_of
from lineage.sql.resolve.operand_roles import aggregates_rows

_SORTABLE = ("boolean", "date", "timestamp", "timestamptz", "uuid")


def first_row_values(rows: exp.Query, project: Project, at: Location) -> list[exp.Expr]:
    """`rows` is an explicit query. Raises NotOneQuery."""
    is_select = isinstance(rows, exp.Select)
    if is_select and not rows.args.get("group") and any(map(aggregates_rows, rows.selects)):
        return [_column_of(rows, output.alias).subquery() for output in rows.selects]
    limit, order = rows.args.get("limit"), rows.args.get("order")
    count = limit and (limit.expression or limit.args.get("count"))
    is_cut = (count and (not count.is_int or count.name == "0")) or (
        rows.args.get("offset") and (rows.args.get("distinct") or not is_select)
    )
    sources = [node for key in ("with_", "from_") for node in filter(None, [rows.args.get(key)])]
    has_own_order = any(map(returns_rows, rows.dfs())) or any(s.find(exp.Order) for s in sources)
    is_random = rows.selects[1:] and Volatility.EACH_CALL in map(volatility, rows.dfs())
    if is_cut or is_random or (has_own_order and not order):
        raise NotOneQuery(f"a SELECT INTO at {at} whose first row cannot be told")
    first, keys = rows.copy(), [key.copy() for key in order.expressions] if order else []
    if not is_select:
        first = _column_of(rows, *rows.named_selects)
        for key in keys:  # they are positions
            key.set("this", first.selects[int(key.this.name) - 1].copy())
    pairs = zip(first.selects, rows.selects, strict=True)
    ties = [own.unalias() for own, output in pairs if _is_sortable(output) and own.find(exp.Column)]
    ties[:0] = [] if first.args.get("group") else _stored_order(first, project)
    for value in dict.fromkeys(ties):
        keys.append(exp.Ordered(this=value.copy(), nulls_first=False))
        keys[-1].meta[FIRST_ROW] = at
    first.set("distinct", None)
    first.set("order", exp.Order(expressions=keys) if keys else None)
    first.set("limit", exp.Limit(expression=trees.literal(1)))
    first.meta[FIRST_ROW] = at
    outputs = [output.pop() for output in list(first.selects)]
    return [first.select(output).subquery(copy=False) for output in outputs]


def _column_of(rows: exp.Query, *names: str) -> exp.Select:
    return trees.select(trees.columns(names, "matched"), trees.aliased(rows.copy(), "matched"))


def _stored_order(select: exp.Query, project: Project) -> Iterator[exp.Expr]:
    for node in select.find_all(exp.Table):
        table = project.tables.get(name_of(node))
        if table and node.parent_select is select:
            origin = [one for one in (table.file_column, table.record_column) if one]
            for one in origin or [table.by_name[n] for n in table.primary_key] or table.columns:
                column = trees.column(one.name, node.alias, one.stored_type)
                yield from [column] if _is_sortable(column) else []


def _is_sortable(value: exp.Expr) -> bool:
    kind = type_of(value)
    return bool(kind and (kind.is_text or kind.is_number or kind.name in _SORTABLE))
