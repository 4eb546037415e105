"""Which SELECT a node belongs to, and which one a column comes from."""

from collections.abc import Iterator

from sqlglot import exp

from lineage.sql.calls import Volatility, volatility
from lineage.sql.resolve.operand_roles import aggregates_rows
from lineage.sql.trees import conjuncts, own_nodes, without_parentheses

SOURCES = ("from_", "joins")
AFTER_GROUPING = ("expressions", "having", "order")

_ITEMS = (exp.Lateral, exp.Subquery, exp.Table, exp.Unnest, exp.Values)
_CLAUSES = ("expressions", "distinct", "where", "group", "having", "order")


def parts(select: exp.Expr, *clauses: str) -> list[exp.Expr]:
    """The trees of these clauses; by default, of all that read the FROM items."""
    return [child for child in select.iter_expressions() if child.arg_key in (clauses or _CLAUSES)]


def clause_nodes(select: exp.Expr, *clauses: str) -> Iterator[exp.Expr]:
    """The nodes of these clauses, down to their subqueries."""
    for part in parts(select, *clauses):
        yield from own_nodes(part)


def source_nodes(*sources: exp.Expr) -> Iterator[exp.Expr]:
    """The nodes of FROM and of joins, also inside parentheses, down to their SELECTs."""
    for source in sources:
        yield from source.dfs(prune=lambda node: isinstance(node, exp.Select))


def conditions(select: exp.Select) -> list[exp.Expr]:
    """What AND joins in WHERE."""
    return list(map(without_parentheses, conjuncts(select.args.get("where"))))


def is_grouped(select: exp.Select) -> bool:
    has_clause = select.args.get("group") or select.args.get("having")
    return bool(has_clause) or any(map(aggregates_rows, parts(select, "expressions", "order")))


def windows(select: exp.Select) -> list[exp.Window]:
    return [node for node in clause_nodes(select) if isinstance(node, exp.Window)]


def is_random(tree: exp.Expr) -> bool:
    """Whether computing it twice would give two values."""
    return Volatility.EACH_CALL in map(volatility, tree.find_all(exp.Func))


def is_value(select: exp.Select) -> bool:
    """Whether it is a subquery in an expression."""
    holders = (exp.All, exp.Any, exp.CTE, exp.From, exp.Join, exp.Lateral, exp.Query)
    holder = select.parent
    if not isinstance(holder, exp.Subquery) or holder.arg_key == "query":
        return False
    return not isinstance(holder.parent, holders) or holder.arg_key in ("expressions", "on")


def owner(column: exp.Column) -> exp.Select | None:
    """The query whose FROM gives the column; None for an output that ORDER BY names."""
    nearest = column.parent_select
    order = column.parent.parent if isinstance(column.parent, exp.Ordered) else None
    query = order and order.parent
    if isinstance(query, exp.Query) and not column.table and column.name in query.named_selects:
        return None
    while nearest and not _offers(nearest, column):
        nearest = nearest.parent_select
    return nearest


def is_column_of(node: exp.Expr, select: exp.Select) -> bool:
    return isinstance(node, exp.Column) and owner(node) is select


def outer_columns(tree: exp.Expr, inside: exp.Expr | None = None) -> list[exp.Column]:
    """The columns of a tree that come from outside a query, which is by default that tree."""
    own = set(map(id, (inside or tree).find_all(exp.Select)))
    return [c for c in tree.find_all(exp.Column) if (found := owner(c)) and id(found) not in own]


def _offers(select: exp.Select, column: exp.Column) -> bool:
    """Only the tracer leaves columns unqualified, and those are the outputs of subqueries."""
    for node in source_nodes(*parts(select, *SOURCES)):
        if column.table and isinstance(node, _ITEMS) and node.alias_or_name == column.table:
            return True
        is_listing = isinstance(node, (exp.Select, exp.TableAlias))
        if not column.table and is_listing and column.name in _listed(node):
            return True
    return False


def _listed(node: exp.Expr) -> list[str]:
    return [item.alias_or_name for item in node.args.get("columns") or node.expressions]
