"""Making two SELECTs of one, where the engine could not read its groups or outputs otherwise."""

from collections.abc import Callable, Iterable

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.annotations import set_type, type_of
from lineage.sql.resolve.operand_roles import is_aggregate
from lineage.sql.trees import count_rows
from lineage.sql.types.coercion import common_type, settled
from lineage.sql.types.operator_calls import as_call
from lineage.transpile.expressions.casts import kind_of
from lineage.transpile.expressions.function_calls import WRAPPERS
from lineage.transpile.expressions.query_parts import output_rows
from lineage.transpile.prepare import is_lowered
from lineage.transpile.queries.column_owners import (
    AFTER_GROUPING,
    SOURCES,
    clause_nodes,
    is_column_of,
    is_grouped,
    outer_columns,
    parts,
    windows,
)
from lineage.transpile.unsupported import Unsupported
from lineage.transpile.user_functions import called_function


def group_before_reading(select: exp.Select) -> None:
    """Where a key is computed, or a key or an aggregate is or will be inside a subquery."""
    if not is_grouped(select):
        return
    if nested := {key.copy() for key in grouped_by(select) if any(map(_may_query, key.walk()))}:
        split(select, ("where",), lambda node: node in nested or is_column_of(node, select))
    is_computed = any(isinstance(n, exp.Cast) or as_call(n) for n in clause_nodes(select, "group"))
    readers = (
        node for node in clause_nodes(select, *AFTER_GROUPING) if _reads_groups(node, select)
    )
    if is_computed or not all(map(is_aggregated, readers)):
        group_first(select)


def group_before_windows(tree: exp.Expr) -> None:
    """For DuckDB, where a computed key has another text in OVER than it has in GROUP BY."""
    for select in list(tree.find_all(exp.Select)):
        computed = [key for key in grouped_by(select) if not isinstance(key, exp.Column)]
        over = windows(select) if computed and not is_lowered(select) else ()
        keys = (key for window in over for key in parts(window, "partition_by", "order"))
        if any(node in computed and not is_aggregated(node) for key in keys for node in key.walk()):
            group_first(select)


def grouped_by(select: exp.Select) -> list[exp.Expr]:
    group = select.args.get("group") or exp.Group()
    sets = (exp.Cube, exp.GroupingSets, exp.Rollup, exp.Tuple, exp.Paren, exp.Group)
    listed = group.dfs(prune=lambda node: not isinstance(node, sets))
    return [node for node in listed if not isinstance(node, sets)]


def _may_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query) or bool(called_function(node))


def _reads_groups(node: exp.Expr, select: exp.Select) -> bool:
    if not isinstance(node, exp.Query):
        return bool(called_function(node))
    is_quantified = isinstance(node.parent, (exp.All, exp.Any, exp.In))
    return is_quantified or any(is_column_of(c, select) for c in node.find_all(exp.Column))


def refuse_outer_aggregates(select: exp.Select) -> None:
    """To PostgreSQL such an aggregate groups the outer query, which does not look grouped."""
    for call in filter(is_whole_aggregate, clause_nodes(select) if select.parent_select else ()):
        if 0 < len(outer_columns(call, select)) == len(list(call.find_all(exp.Column))):
            what = "an aggregate of only outer columns in a subquery"
            raise Unsupported(what, "compute it in the outer query", call)


def group_first(select: exp.Select) -> exp.Select:
    """Leave a select that reads the keys and the aggregates of a subquery, which is returned."""
    keys = {key.copy() for key in grouped_by(select)}

    def is_inner(node: exp.Expr) -> bool:
        if isinstance(node, exp.Column):
            return is_column_of(node, select)
        if not (node in keys or isinstance(node, exp.Grouping) or is_whole_aggregate(node)):
            return False
        columns = [is_column_of(column, select) for column in node.find_all(exp.Column)]
        return node.parent_select is select or (bool(columns) and all(columns))

    inner = split(select, ("where", "group"), is_inner)
    if having := select.args.get("having"):
        select.set("where", exp.Where(this=having.pop().this))
    # A column outside the keys follows from them, or PostgreSQL would have refused it.
    for value in (output.unalias() for output in inner.expressions):
        if isinstance(value, exp.Column) and value not in keys:
            inner.group_by(value.copy(), copy=False)
    if not is_grouped(inner):
        inner.append("expressions", named(count_rows(), "size"))
    return inner


def is_whole_aggregate(node: exp.Expr) -> bool:
    """With its FILTER or WITHIN GROUP, and without OVER."""
    if isinstance(node.parent, WRAPPERS) and node.arg_key == "this":
        return False
    while isinstance(node, (exp.Filter, exp.WithinGroup)):
        node = node.this
    return is_aggregate(node)


def is_aggregated(node: exp.Expr) -> bool:
    """Whether it is inside an aggregate, and so is computed before the grouping."""
    above = node.parent
    while above and not isinstance(above, exp.Select):
        if is_whole_aggregate(above):
            return True
        above = above.parent
    return False


def has_grand_total(select: exp.Select) -> bool:
    """Whether its GROUP BY gives a group even of no rows, as ROLLUP does."""
    group = select.args.get("group")
    return group is not None and all(map(_can_be_empty, group.iter_expressions()))


def _can_be_empty(keys: exp.Expr) -> bool:
    if isinstance(keys, exp.GroupingSets):
        return any(map(_can_be_empty, keys.expressions))
    return isinstance(keys, (exp.Cube, exp.Rollup)) or keys == exp.Tuple()


CUTS = ("limit", "offset")


def fresh_name(stem: str, node: exp.Expr) -> str:
    """One that no query inside or around the node has."""
    number = node.root().meta["names"] = node.root().meta.get("names", 0) + 1
    return f"lineage_{stem}_{number}"


def named(value: exp.Expr, name: str) -> exp.Alias:
    return set_type(exp.Alias(this=value, alias=exp.to_identifier(name)), type_of(value))


def listed(name: str, types: Iterable[DataType | None]) -> tuple[exp.TableAlias, list[exp.Column]]:
    """An alias that names a FROM item's columns by their places, and those columns."""
    columns = [set_type(exp.column(f"c{at}", name), kind) for at, kind in enumerate(types, 1)]
    names = [column.this.copy() for column in columns]
    return exp.TableAlias(this=exp.to_identifier(name), columns=names), columns


def output_types(query: exp.Expr) -> list[DataType | None]:
    branches = [list(map(kind_of, row)) for row in output_rows(query)]
    return [
        common_type(types) if types[1:] else settled(types[0])
        for types in zip(*branches, strict=True)
    ]


def move(clauses: Iterable[str], source: exp.Expr, target: exp.Expr) -> None:
    for key in clauses:
        clause = source.args.get(key)
        source.set(key, None)
        target.set(key, clause)


def split(
    select: exp.Select, moved: tuple[str, ...], is_inner: Callable[[exp.Expr], bool]
) -> exp.Select:
    """Move FROM and these clauses into a new subquery, which also computes the `is_inner` nodes."""
    name = fresh_name("rows", select)
    values: dict[exp.Expr, str] = {}
    staying = [part for part in parts(select) if part.arg_key not in moved]
    found = [node for part in staying for node in part.dfs(prune=is_inner) if is_inner(node)]
    for node in found:
        alias = values.setdefault(node.copy(), f"c{len(values) + 1}")
        read: exp.Expr = set_type(exp.column(alias, name), type_of(node))
        if isinstance(node, exp.Column) and isinstance(node.parent, exp.Select):
            read = set_type(exp.Alias(this=read, alias=node.this.copy()), type_of(node))
        node.replace(read)
    outputs = [named(value, alias) for value, alias in values.items()]
    inner = exp.Select(expressions=outputs or [named(exp.true(), "present")])
    move((*SOURCES, *moved), select, inner)
    select.set("from_", exp.From(this=inner.subquery(name, copy=False)))
    return inner


def enclose(query: exp.Expr, moved: tuple[str, ...] = ()) -> exp.Select:
    """Replace a query with a SELECT of its outputs, which takes its order and these clauses."""
    outer, name = exp.Select(), fresh_name("rows", query)
    query.replace(outer)
    move(moved, query, outer)
    titles = _titles(query)
    order = query.args.get("order")
    sorts = [sort.copy() for sort in order.expressions] if order else []
    places = [_output_place(query, sort.this, titles) for sort in sorts]
    if not any(map(query.args.get, CUTS)):
        query.set("order", None)
    alias, columns = listed(name, output_types(query))
    for sort, place in zip(sorts, places, strict=True):
        sort.set("this", columns[place].copy())
    outer.set("expressions", list(map(named, columns, titles)))
    outer.set("from_", exp.From(this=exp.Subquery(this=query, alias=alias)))
    outer.set("order", exp.Order(expressions=sorts) if sorts else None)
    return outer


def _titles(query: exp.Expr) -> list[str]:
    first = next(output_rows(query))
    return [
        (value.parent.alias if value.parent else "") or value.output_name or f"column{at}"
        for at, value in enumerate(first, 1)
    ]


def _output_place(query: exp.Expr, key: exp.Expr, titles: list[str]) -> int:
    """Of the output that a key of ORDER BY means. One is added if there is none."""
    if key.is_int:
        return int(key.name) - 1
    if isinstance(key, exp.Column) and not key.table and key.name in titles:
        return titles.index(key.name)
    values = next(output_rows(query))
    if key not in values:
        query.append("expressions", named(key, f"lineage_sort_{len(values)}"))
    return [*values, key].index(key)
