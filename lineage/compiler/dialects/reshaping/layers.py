"""Making two SELECTs of one, so that the inner one computes what the outer one then only reads."""

from collections.abc import Callable, Iterable

from sqlglot import exp

from lineage.compiler.dialects.reshaping.scopes import SOURCES, parts
from lineage.compiler.dialects.rewriting.conversion import kind_of
from lineage.compiler.dialects.rewriting.queries import output_rows
from lineage.model import DataType
from lineage.sql.annotations import set_type, type_of
from lineage.sql.coercion import common_type, settled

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
