"""Turning a correlated subquery into a look-up in one that is not.

Spark and Trino each plan only some correlated subqueries, and Spark plans a few of them wrongly.
They are left only those that filter by outer columns, and at most aggregate the rest into one row.
Any other is computed once for all keys, and each outer row then looks up its own:

    (SELECT x FROM o WHERE o.k = t.k ORDER BY y LIMIT 1)

    (SELECT x FROM (SELECT x, k, row_number() OVER (PARTITION BY k ORDER BY y) AS place FROM o) o
     WHERE place <= 1 AND o.k = t.k)
"""

from collections.abc import Sequence

from sqlglot import exp

from lineage.model.datatype import BIGINT, BOOLEAN
from lineage.sql.annotations import set_type, type_of
from lineage.sql.trees import over, own_nodes, select_from
from lineage.transpile.expressions.casts import kind_of
from lineage.transpile.expressions.query_parts import row_limit
from lineage.transpile.expressions.rule_tables import family
from lineage.transpile.prepare import is_lowered, native
from lineage.transpile.queries.column_owners import (
    SOURCES,
    clause_nodes,
    conditions,
    is_column_of,
    is_grouped,
    is_random,
    is_value,
    outer_columns,
    parts,
    source_nodes,
    windows,
)
from lineage.transpile.queries.flatten_joins import add_item, keeps_right
from lineage.transpile.queries.nest_select import (
    CUTS,
    enclose,
    fresh_name,
    has_grand_total,
    is_whole_aggregate,
    listed,
    named,
    split,
)
from lineage.transpile.queries.order_and_frames import break_ties, sorts_plainly
from lineage.transpile.unsupported import Unsupported


def decorrelate(tree: exp.Expr) -> None:
    """From the outside in, so that each subquery reads only the SELECT right around it."""
    for select in tree.bfs():
        if isinstance(select, exp.Select) and not is_lowered(select):
            _refuse_in_parentheses(select)
            for join in parts(select, "joins"):
                _condition_to_lateral(join, select)
                _lateral(join, select)
            for node in list(clause_nodes(select)):
                if isinstance(node, exp.Query):
                    _subquery(node.unnest(), select)


def _subquery(query: exp.Expr, select: exp.Select) -> None:
    if _is_plannable(query, as_one_row=isinstance(query, exp.Select) and is_value(query)):
        return
    query, tests = for_all_keys(query, select, parts(select, "from_") + parts(select, "joins"))
    lookup = enclose(query)
    for test in reversed(tests):
        test.set("this", lookup.expressions[-1].pop().this)
    if not lookup.expressions:
        lookup.select(exp.true(), copy=False)
    lookup.where(*tests, copy=False)


def _lateral(join: exp.Expr, select: exp.Select) -> None:
    item = join.this
    if not (isinstance(item, exp.Lateral) and isinstance(item.this, exp.Subquery)):
        return
    query, on = item.this.unnest(), join.args.get("on")
    if _is_plannable(query, as_one_row=on in (None, exp.true())):
        return
    before = parts(select, "from_") + parts(select, "joins")[: join.index]
    query, tests = for_all_keys(query, select, before)
    alias = item.args["alias"]
    for test, key in zip(tests, query.selects[-len(tests) :], strict=True):
        test.set("this", set_type(exp.column(key.alias, alias.name), type_of(key)))
        if alias.columns:
            alias.append("columns", exp.to_identifier(key.alias))
    join.set("this", exp.Subquery(this=query, alias=alias))
    join.set("kind", None)
    join.set("on", exp.and_(*tests, on, copy=False))


def _condition_to_lateral(join: exp.Expr, select: exp.Select) -> None:
    """Neither engine takes a correlated subquery in ON, so that becomes the WHERE of a LATERAL."""
    if not any(map(_has_correlated, parts(join, "on"))):
        return
    name = join.this.alias
    if keeps_right(join) or not name:
        what = "a correlated subquery in the ON of a RIGHT or FULL JOIN, or of joins in parentheses"
        raise Unsupported(what, "compute it in a FROM item before the join", join.args["on"])
    read = {c.name: c for c in select.find_all(exp.Column) if c.table == name}
    read = {title: column for title, column in read.items() if is_column_of(column, select)}
    outputs = [named(column.copy(), title) for title, column in read.items()]
    item = join.this.this if isinstance(join.this, exp.Lateral) else join.this
    item.set("alias", join.this.args["alias"])
    rows = select_from(item, outputs or [exp.true()])
    rows.where(join.args["on"], copy=False)
    alias = exp.TableAlias(this=exp.to_identifier(name))
    join.set("this", exp.Lateral(this=exp.Subquery(this=rows), alias=alias))
    join.set("on", exp.true())


def _refuse_in_parentheses(select: exp.Select) -> None:
    for join in source_nodes(*parts(select, *SOURCES)):
        if not isinstance(join, exp.Join) or join.parent is select:
            continue
        is_lateral = isinstance(join.this, exp.Lateral)
        if any(map(_has_correlated, [join] if is_lateral else parts(join, "on"))):
            what = "a correlated subquery in joins that are in parentheses"
            raise Unsupported(what, "put those joins first, or in a subquery", join)


def _has_correlated(tree: exp.Expr) -> bool:
    return any(isinstance(node, exp.Query) and outer_columns(node) for node in own_nodes(tree))


def _is_plannable(query: exp.Expr, *, as_one_row: bool) -> bool:
    """Only a value, or a LATERAL without a condition, may stand `as_one_row`."""
    if not outer_columns(query):
        return True
    if not isinstance(query, exp.Select) or windows(query):
        return False
    if any(map(query.args.get, ("distinct", "group", "having", "order", "with_", *CUTS))):
        return False
    if any(isinstance(node, exp.Query) for node in clause_nodes(query)):
        return False
    if is_grouped(query) and not as_one_row:
        return False
    sources = parts(query, *SOURCES)
    if not sources:
        return as_one_row and not (query.args.get("where") or is_grouped(query))
    if any(outer_columns(output, query) for output in query.expressions):
        return False
    if len(sources) == 1 and isinstance(sources[0].this, exp.Subquery):
        return _is_plannable(sources[0].this.unnest(), as_one_row=False)
    return not any(outer_columns(source, query) for source in sources)


def for_all_keys(
    query: exp.Expr, select: exp.Select, sources: Sequence[exp.Expr]
) -> tuple[exp.Query, list[exp.Expr]]:
    """The query, with its keys as its last outputs; and a test for each, with no left side yet."""
    if is_random(query):
        what = "a random value in this correlated subquery"
        raise Unsupported(what, "join the rows, and number them with row_number()", query)
    holder = query.replace(exp.Subquery())
    holder.set("this", query)
    if isinstance(query, exp.Select) and (pairs := _equalities(query)):
        tests: list[exp.Expr] = [exp.EQ(expression=outer.copy()) for _, outer in pairs]
        keys = [inner.copy() for inner, _ in pairs]
        for inner, _ in pairs:
            (inner.parent or inner).replace(exp.true())
        by_keys(query, keys)
    else:
        columns = list(dict.fromkeys(column.copy() for column in outer_columns(query)))
        # The engine's own test, since only values that are held alike must give the same rows.
        tests = [native(exp.NullSafeEQ(expression=column.copy())) for column in columns]
        for_each_row(query, columns, _distinct_values(columns, select, sources))
    result: exp.Query = holder.replace(holder.this)
    return result, tests


def _equalities(query: exp.Select) -> list[tuple[exp.Expr, exp.Expr]]:
    """The inner and the outer side of each `=` in WHERE, if nothing else reads an outer column."""
    pairs, count = [], 0
    for test in conditions(query) if not is_one_row(query) else ():
        sides = [test.this, test.expression] if isinstance(test, exp.EQ) else []
        for inner, outer in zip(sides, reversed(sides), strict=True):
            read = len(outer_columns(outer, query))
            is_outer = 0 < read == len(list(outer.find_all(exp.Column)))
            if is_outer and is_column_of(inner, query) and _are_alike(inner, outer):
                pairs.append((inner, outer))
                count += read
    return pairs if count == len(outer_columns(query)) else []


def _are_alike(inner: exp.Expr, outer: exp.Expr) -> bool:
    """Whether the rows that equal one outer value are sure to be of one partition."""
    is_same = type_of(inner) and family(type_of(inner)) == family(kind_of(outer))
    return bool(is_same) and sorts_plainly(inner) and not outer.find(exp.Query)


def _distinct_values(
    columns: Sequence[exp.Column], select: exp.Select, sources: Sequence[exp.Expr]
) -> exp.Select:
    """A query of the values that the outer rows have, from no more FROM items than it needs."""
    is_padded = any(map(keeps_right, parts(select, "joins")))
    first, *joins = sources
    tables = {column.table for column in columns}
    while joins and not is_padded and all(tables) and not tables & _names(joins[-1]):
        joins.pop()
    ctes = list(select.root().find_all(exp.CTE))
    break_ties([first, *joins, *ctes])  # a second reading must find no other values
    outputs = [native(column.copy()) for column in columns]
    rows = exp.Select(expressions=outputs, distinct=exp.Distinct(), from_=first.copy())
    rows.set("joins", [join.copy() for join in joins])
    if any(map(is_random, (rows, *ctes))):
        what = "this correlated subquery over rows with random values"
        raise Unsupported(what, "store those rows in a table first", columns[0])
    offered = _names(first, *joins)
    for test in conditions(select) if not is_padded else ():
        is_plain = not (test.find(exp.Query) or is_random(test))
        if is_plain and all(column.table in offered for column in test.find_all(exp.Column)):
            rows.where(test.copy(), copy=False)
    return rows


def _names(*sources: exp.Expr) -> set[str]:
    return {node.name for node in source_nodes(*sources) if isinstance(node, exp.TableAlias)}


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
    if inner := _only_reader(select):
        for_each_row(inner, columns, values)
        rows = select.args["from_"].this  # a LIMIT puts another query in the place of `inner`
        own = rows.selects[-len(columns) :]
        by_keys(select, [native(exp.column(key.alias, rows.alias)) for key in own])
        return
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


def _only_reader(select: exp.Select) -> exp.Select | None:
    """Its one FROM item, if nothing else in it reads an outer column."""
    item, *others = [source.this for source in parts(select, *SOURCES)] or [select]
    is_plain = isinstance(item.this, exp.Select) and not item.alias_column_names
    if others or not is_plain or is_one_row(select) or select.args.get("with_"):
        return None
    return None if any(outer_columns(part, select) for part in parts(select)) else item.this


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
    for call in list(filter(is_whole_aggregate, clause_nodes(select))):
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
    window = over(exp.RowNumber(), keys)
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
    return count if count.is_int else exp.Coalesce(this=count, expressions=[exp.convert(default)])
