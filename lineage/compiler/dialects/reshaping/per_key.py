"""Making one query give, for many keys at once, the rows that it would give for each of them."""

from collections.abc import Sequence

from sqlglot import exp

from lineage.compiler.dialects.marks import native
from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.reshaping.grouping import has_grand_total, is_whole_aggregate
from lineage.compiler.dialects.reshaping.layers import (
    CUTS,
    enclose,
    fresh_name,
    listed,
    named,
    split,
)
from lineage.compiler.dialects.reshaping.scopes import (
    SOURCES,
    is_column_of,
    is_grouped,
    outer_columns,
    own_nodes,
    parts,
    windows,
)
from lineage.compiler.dialects.reshaping.sources import add_item, keeps_right
from lineage.compiler.dialects.rewriting.queries import row_limit
from lineage.model.datatype import BIGINT, BOOLEAN
from lineage.sql.annotations import set_type, type_of


def is_one_row(select: exp.Select) -> bool:
    """Whether it aggregates all its rows, and so gives a row even when there are none."""
    return is_grouped(select) and not select.args.get("group")


def for_each_row(query: exp.Expr, columns: Sequence[exp.Column], values: exp.Select) -> None:
    """Let a query read `values` in the place of these outer columns, and give them as its keys."""
    if isinstance(query, (exp.SetOperation, exp.Subquery)):
        for branch in parts(query, "this", "expression"):
            for_each_row(branch, columns, values)
        return
    select = query if isinstance(query, exp.Select) else enclose(query)
    alias, keys = listed(fresh_name("keys", select), map(type_of, columns))
    readers = [source for source in parts(select, *SOURCES) if outer_columns(source, select)]
    for column in outer_columns(select):
        column.replace(keys[columns.index(column)].copy())
    item = exp.Subquery(this=values.copy(), alias=alias)
    if is_one_row(select):
        _keep_every_key(select, item)
    elif readers:
        _put_first(select, item, readers)
    else:
        add_item(select, item)
    by_keys(select, [native(set_type(key, None)) for key in keys])


def by_keys(select: exp.Select, keys: Sequence[exp.Expr]) -> None:
    """Group, number and cut the rows of each key apart. The keys become the last outputs."""
    if has_grand_total(select):
        what = "ROLLUP, CUBE or an empty grouping set in a correlated subquery"
        raise Unsupported(what, "add the total with UNION ALL", select)
    if is_grouped(select):
        select.group_by(*(key.copy() for key in keys), copy=False)
    for window in windows(select):
        window.set("partition_by", [*(key.copy() for key in keys), *parts(window, "partition_by")])
    width = len(select.expressions)
    for key in keys:
        select.append("expressions", named(key, fresh_name("key", select)))
    if any(map(select.args.get, CUTS)):
        cut_by_numbering(select, width)
    else:
        select.set("order", None)


def _put_first(select: exp.Select, item: exp.Expr, readers: Sequence[exp.Expr]) -> None:
    """The FROM items that read the keys follow them, as LATERAL ones."""
    joins = parts(select, "joins")
    if any(map(keeps_right, joins)) or not all(source.this.alias for source in readers):
        what = "an outer column in a subquery's RIGHT or FULL JOIN, or its joins in parentheses"
        raise Unsupported(what, "use that column in the subquery's WHERE", select)
    for rows in (source.this for source in readers if isinstance(source.this, exp.Subquery)):
        rows.replace(exp.Lateral(this=exp.Subquery(this=rows.this), alias=rows.args["alias"]))
    select.set("joins", [exp.Join(this=select.args["from_"].this, kind="CROSS"), *joins])
    select.set("from_", exp.From(this=item))


def _keep_every_key(select: exp.Select, item: exp.Expr) -> None:
    """A key without rows is joined to one of NULLs, which the aggregates then pass over."""
    rows = split(select, ("where",), lambda node: is_column_of(node, select))
    rows.append("expressions", named(exp.true(), "lineage_present"))
    alias = select.args["from_"].this.args["alias"]
    present = set_type(exp.column("lineage_present", alias.name), BOOLEAN)
    for call in list(filter(is_whole_aggregate, own_nodes(select))):
        if isinstance(call, exp.Filter):
            call.expression.set("this", exp.and_(present, call.expression.this))
        else:
            filtered = exp.Filter(expression=exp.Where(this=present.copy()))
            call.replace(set_type(filtered, type_of(call))).set("this", call)
    lateral = exp.Lateral(this=exp.Subquery(this=rows), alias=alias)
    select.set("from_", exp.From(this=item))
    select.set("joins", [exp.Join(this=lateral, side="LEFT", on=exp.true())])


def cut_by_numbering(select: exp.Select, width: int) -> tuple[exp.Select, exp.Expr]:
    """LIMIT and OFFSET for the rows of each key. The keys follow `width` outputs.

    Returns the select that takes its place, and a row's number there.
    """
    numbered = enclose(select, CUTS)
    limit, offset = (numbered.args.get(clause) for clause in CUTS)
    if any(cut and cut.find(exp.Column) for cut in (limit, offset)):
        what = "a LIMIT or an OFFSET that reads a column"
        raise Unsupported(what, "filter on row_number() in its place", select)
    keys = [output.this.copy() for output in numbered.expressions[width:]]
    window = exp.Window(this=exp.RowNumber(), partition_by=keys, over="OVER")
    window.set("order", numbered.args.get("order"))
    for clause in ("order", *CUTS):
        numbered.set(clause, None)
    numbered.append("expressions", named(set_type(window, BIGINT), "lineage_place"))
    cut = enclose(numbered)
    number: exp.Expr = cut.expressions[-1].pop().this
    place = number.copy()
    if offset:
        place = exp.Sub(this=place, expression=_or_else(offset.expression, 0))
        cut.where(exp.GT(this=place.copy(), expression=exp.Literal.number(0)), copy=False)
    if limit and (count := row_limit(limit)):
        cut.where(exp.LTE(this=place, expression=_or_else(count, 2**63 - 1)), copy=False)
    return cut, number


def _or_else(count: exp.Expr, default: int) -> exp.Expr:
    is_given = count.is_int
    return count if is_given else exp.Coalesce(this=count, expressions=[exp.convert(default)])
