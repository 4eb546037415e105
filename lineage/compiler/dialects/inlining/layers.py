"""Splitting a SELECT in two, so that the inner one computes what the outer one then only reads."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting.calls import WRAPPERS
from lineage.sql.annotations import set_type, type_of
from lineage.sql.resolve.roles import aggregates_rows, is_aggregate

_SOURCES = ("from_", "joins", "laterals")
_ITEMS = (exp.Lateral, exp.Subquery, exp.Table, exp.Unnest, exp.Values)
_CLAUSES = ("expressions", "distinct", "where", "group", "having", "order")


def parts(select: exp.Select, *clauses: str) -> list[exp.Expr]:
    """The trees of these clauses; by default, of all that read the FROM items."""
    return [child for child in select.iter_expressions() if child.arg_key in (clauses or _CLAUSES)]


def own_nodes(select: exp.Select, *clauses: str) -> Iterator[exp.Expr]:
    """The nodes of these clauses, down to their subqueries."""
    for part in parts(select, *clauses):
        yield from part.dfs(prune=lambda node: isinstance(node, exp.Query))


def is_grouped(select: exp.Select) -> bool:
    has_clause = select.args.get("group") or select.args.get("having")
    return bool(has_clause) or any(map(aggregates_rows, parts(select, "expressions", "order")))


def _offers(select: exp.Select, column: exp.Column) -> bool:
    """Only the tracer leaves columns unqualified, and those are the outputs of subqueries."""
    for part in parts(select, *_SOURCES):
        for node in part.dfs(prune=lambda node: isinstance(node, exp.Select)):
            if column.table and isinstance(node, _ITEMS) and node.alias_or_name == column.table:
                return True
            is_listing = isinstance(node, (exp.Select, exp.TableAlias))
            if not column.table and is_listing and column.name in _listed(node):
                return True
    return False


def _listed(node: exp.Expr) -> list[str]:
    return [item.alias_or_name for item in node.args.get("columns") or node.expressions]


def owner(column: exp.Column) -> exp.Select | None:
    """The query whose FROM gives the column; None for an output that ORDER BY names."""
    nearest = column.parent_select
    order = column.parent.parent if isinstance(column.parent, exp.Ordered) else None
    is_sorted = order and isinstance(order.parent, exp.Query)
    if nearest and is_sorted and not column.table and column.name in nearest.named_selects:
        return None
    while nearest and not _offers(nearest, column):
        nearest = nearest.parent_select
    return nearest


def is_column_of(node: exp.Expr, select: exp.Select) -> bool:
    return isinstance(node, exp.Column) and owner(node) is select


def fresh_name(stem: str, select: exp.Expr) -> str:
    """One that no query inside or around it has."""
    number = select.root().meta["names"] = select.root().meta.get("names", 0) + 1
    return f"lineage_{stem}_{number}"


def split(
    select: exp.Select, moved: tuple[str, ...], is_inner: Callable[[exp.Expr], bool]
) -> exp.Select:
    """Move FROM and these clauses into a subquery, which also computes the `is_inner` nodes."""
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
    outputs = [set_type(exp.alias_(v, alias), type_of(v)) for v, alias in values.items()]
    inner = exp.Select(expressions=outputs or [exp.alias_(exp.true(), "present")])
    for key in (*_SOURCES, *moved):
        clause = select.args.get(key)
        select.set(key, None)
        inner.set(key, clause)
    select.set("from_", exp.From(this=inner.subquery(name, copy=False)))
    return inner


def group_first(select: exp.Select) -> exp.Select:
    """Leave a select that reads the keys and the aggregates of a subquery, which is returned."""
    group = select.args.get("group") or exp.Group()
    sets = (exp.Cube, exp.GroupingSets, exp.Rollup, exp.Tuple, exp.Paren, exp.Group)
    listed = group.dfs(prune=lambda node: not isinstance(node, sets))
    keys = {node.copy() for node in listed if not isinstance(node, sets)}

    def is_inner(node: exp.Expr) -> bool:
        if isinstance(node, exp.Column):
            return is_column_of(node, select)
        if not (node in keys or isinstance(node, exp.Grouping) or _is_whole_aggregate(node)):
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
    if not (inner.args.get("group") or is_grouped(inner)):
        inner.select(exp.alias_(exp.Count(this=exp.Star()), "size"), copy=False)
    return inner


def _is_whole_aggregate(node: exp.Expr) -> bool:
    """With its FILTER or WITHIN GROUP, and without OVER."""
    if isinstance(node.parent, WRAPPERS) and node.arg_key == "this":
        return False
    while isinstance(node, (exp.Filter, exp.WithinGroup)):
        node = node.this
    return is_aggregate(node)


def first_of_each(select: exp.Select) -> None:
    """DISTINCT ON, by numbering the rows of each key."""
    distinct, order = select.args.get("distinct"), select.args.get("order")
    if not (distinct and distinct.args.get("on")):
        return
    outputs = {output.alias: output.unalias() for output in select.expressions}
    sorts = order.expressions if order else []
    keys = distinct.pop().args["on"].expressions
    holder = exp.Tuple(expressions=keys)
    for key in (*keys, *(sort.this for sort in sorts)):
        if key.is_int or (isinstance(key, exp.Column) and not key.table):
            named = select.expressions[int(key.name) - 1].alias if key.is_int else key.name
            key.replace(outputs[named].copy())
    if any(part.find(exp.Window) for part in (holder, *sorts)):
        raise Unsupported("DISTINCT ON with a window function", "compute it in a subquery")
    place = exp.Window(this=exp.RowNumber(), partition_by=holder.expressions, over="OVER")
    place.set("order", order and order.copy())
    select.select(exp.alias_(place, "lineage_place"), copy=False)
    split(
        select,
        ("where", "group", "having"),
        lambda n: (
            isinstance(n.parent, (exp.Alias, exp.Ordered))
            and n.arg_key == "this"
            and n.parent_select is select
        ),
    )
    select.where(select.expressions[-1].pop().this.eq(1), copy=False)
