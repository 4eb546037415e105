"""Reducing the many forms of a subquery to a few: a value, EXISTS, IN as a filter, a FROM item."""

from sqlglot import exp

from lineage.model import array_of
from lineage.sql.annotations import set_type, type_of
from lineage.sql.trees import case
from lineage.transpile.expressions.comparisons import members
from lineage.transpile.expressions.query_parts import clause_of, own_references
from lineage.transpile.prepare import is_lowered
from lineage.transpile.queries.column_owners import is_grouped, is_value, outer_columns, windows
from lineage.transpile.queries.flatten_joins import as_type, set_returning
from lineage.transpile.queries.nest_select import CUTS, enclose, fresh_name, listed, output_types
from lineage.transpile.unsupported import Unsupported


def unwrap(select: exp.Select) -> None:
    """`(SELECT x)` is x."""
    is_bare = list(select.iter_expressions()) == select.expressions[:1]
    if not (is_bare and is_value(select) and select.parent):
        return
    if not (windows(select) or is_grouped(select) or set_returning(select)):
        value, datatype = select.expressions[0].unalias(), type_of(select.parent)
        select.parent.replace(as_type(value, datatype if type_of(value) != datatype else None))


def simplify(tree: exp.Expr) -> None:
    for kinds, step in _STEPS:
        for node in reversed(list(tree.find_all(*kinds))):
            if not is_lowered(node):
                step(node)


def _correlated_with(node: exp.Expr) -> None:
    """A WITH query that reads an outer column is written in the place of its name."""
    query = node.parent
    if not (query and outer_columns(node)):
        return
    for cte in node.expressions:
        if own_references(cte):
            what = "a recursive query that reads an outer column"
            raise Unsupported(what, "compute it for all rows, and join that", cte)
        tables = [t for t in query.find_all(exp.Table) if t.name == cte.alias and not t.db]
        for table in (t for t in tables if not any(t is own for own in cte.find_all(exp.Table))):
            alias = table.args.get("alias") or cte.args["alias"].copy()
            alias.set("columns", alias.columns or [c.copy() for c in cte.args["alias"].columns])
            rows = exp.Subquery(this=cte.this.copy(), alias=alias, joins=table.args.get("joins"))
            table.replace(rows)
    node.pop()


def _values(node: exp.Expr) -> None:
    """The engines' VALUES cannot read a column, so each of its columns becomes an array."""
    holder = node.parent
    if isinstance(holder, exp.In):
        holder.set("query", exp.Subquery(this=node.pop()))
    if not outer_columns(node):
        return
    if isinstance(holder, exp.Subquery) and isinstance(holder.parent, exp.Lateral):
        item: exp.Expr = holder.parent
    else:
        is_item = isinstance(holder, (exp.From, exp.Join))
        item = node if is_item else enclose(node).args["from_"].this
    columns = zip(*(row.expressions for row in node.expressions), strict=True)
    arrays = [
        set_type(exp.Array(expressions=list(values)), array_of(datatype))
        for values, datatype in zip(columns, output_types(node), strict=True)
    ]
    item.replace(exp.Unnest(expressions=arrays, alias=item.args.get("alias")))


def _combined(query: exp.Expr) -> None:
    """Only a SELECT can sort by a key that is computed, as an array's is, or count for each key."""
    if any(map(query.args.get, ("order", *CUTS))):
        had_parentheses = isinstance(query, exp.Subquery) and not isinstance(
            query.parent, exp.Query
        )
        outer = enclose(query, CUTS)
        if had_parentheses and not isinstance(outer.parent, (exp.CTE, exp.Exists, exp.Array)):
            holder = outer.replace(set_type(exp.Subquery(), type_of(query)))
            holder.set("this", outer)


def _quantified(node: exp.Expr) -> None:
    """IN, ANY and ALL over a subquery. Spark has only IN, and gives false where that is NULL."""
    test, query = (
        (node, node.args.get("query")) if isinstance(node, exp.In) else (node.parent, node.this)
    )
    if not (test and isinstance(query, exp.Query)) or (test is node and _only_filters(node)):
        return
    if test.this.find(exp.Window):
        what = "a window function before IN, ANY or ALL of a subquery"
        raise Unsupported(what, "compute it in a FROM item", test)
    alias, rights = listed(fresh_name("items", test), output_types(query))
    right = exp.Tuple(expressions=rights) if members(test.this) else rights[0]
    kind = exp.EQ if test is node else type(test)
    holds = exp.Paren(this=kind(this=test.this, expression=right, negate=test.args.get("negate")))
    select = exp.select(exp.true()).from_(exp.Subquery(this=query.unnest(), alias=alias))
    is_all = isinstance(node, exp.All)
    deciding = exp.Not(this=holds.copy()) if is_all else holds.copy()
    decided = exp.Exists(this=select.where(deciding)), exp.Boolean(this=not is_all)
    unknown = exp.Exists(this=select.where(holds.is_(exp.null()))), exp.null()
    test.replace(case(decided, unknown, otherwise=exp.Boolean(this=is_all)))


def _only_filters(node: exp.Expr) -> bool:
    """Whether false would do in the place of NULL."""
    above = clause_of(node)
    return isinstance(above, exp.Where) and isinstance(above.parent, exp.Select)


def _array(node: exp.Expr) -> None:
    """ARRAY of a subquery, by array_agg."""
    query = node.expressions[0] if node.expressions else None
    if not isinstance(query, (exp.Select, exp.SetOperation)):
        return
    select = enclose(query)
    value, order = select.expressions[0].unalias(), select.args.get("order")
    values = exp.Order(this=value, expressions=order.pop().expressions) if order else value
    select.set("expressions", [set_type(exp.ArrayAgg(this=values), array_of(type_of(value)))])
    found = set_type(exp.Subquery(this=select), type_of(node))
    node.replace(exp.Coalesce(this=found, expressions=[exp.Literal.string("{}")]))


_STEPS = (
    ((exp.With,), _correlated_with),
    ((exp.Values,), _values),
    ((exp.SetOperation, exp.Subquery), _combined),
    ((exp.In, exp.Any, exp.All), _quantified),
    ((exp.Array,), _array),
)
