"""Comparing, sorting and grouping jsonb by its value, although every engine holds it as text.

Wherever that happens, the value gives way to its key, by the collation `JSONB_ORDER`.
"""

from collections.abc import Sequence

from sqlglot import exp

from lineage.model import DataType, array_of
from lineage.model.datatype import BIGINT, BOOLEAN, INTEGER, TEXT
from lineage.sql.annotations import set_type, type_of
from lineage.sql.trees import over, typed_cast, when
from lineage.sql.types.coercion import UNKNOWN
from lineage.sql.types.operator_calls import as_call
from lineage.transpile.expressions.casts import kind_of
from lineage.transpile.expressions.comparisons import COMPARISONS, members, quantified_array
from lineage.transpile.expressions.query_parts import output_rows, own_references
from lineage.transpile.expressions.syntax import JSONB_ORDER
from lineage.transpile.prepare import bottom_up, native
from lineage.transpile.queries.column_owners import is_column_of
from lineage.transpile.queries.nest_select import (
    CUTS,
    enclose,
    group_first,
    grouped_by,
    named,
    output_types,
    split,
)
from lineage.transpile.unsupported import Unsupported

_JSONB = DataType("jsonb")
_COMPARING_CALLS = frozenset(
    "&& <@ @> array_position array_positions array_remove array_replace max min mode "
    "percentile_disc".split()
)
_AROUND = (*CUTS, "with_")


def compare_by_value(tree: exp.Expr) -> None:
    types = {id(datatype): datatype for datatype in map(type_of, tree.dfs())}
    if not any(map(_holds_jsonb, types.values())):
        return
    for node in bottom_up(tree):
        if isinstance(node, exp.SetOperation):
            _combine(node)
        elif isinstance(node, exp.Select):
            _group(node)
            _make_distinct(node)
    for node in bottom_up(tree):
        _refuse_others(node)
        if isinstance(node, exp.Nullif) and _holds_jsonb(type_of(node)):
            node = _spelt_out(node)
        for values in _compared(node):
            if datatype := next(filter(_holds_jsonb, map(kind_of, values)), None):
                for value in values:
                    _to_key(value, datatype)


def _holds_jsonb(datatype: DataType | None) -> bool:
    if not datatype:
        return False
    inside = (datatype.element, *(kind for _, kind in datatype.fields))
    return datatype.name == "jsonb" or any(map(_holds_jsonb, inside))


def _to_key(value: exp.Expr, compared_with: DataType | None = None) -> None:
    """In place. A literal takes the type of what it is compared with."""
    own = kind_of(value)
    datatype = own if _holds_jsonb(own) else compared_with
    if not datatype:
        return
    if (datatype.element or datatype) != _JSONB:
        raise Unsupported("a comparison of rows that hold jsonb", "compare their columns", value)
    key = exp.Collate(expression=exp.to_identifier(JSONB_ORDER))
    value.replace(set_type(key, array_of(TEXT) if datatype.element else TEXT))
    key.set("this", set_type(value, datatype) if own == datatype else typed_cast(value, datatype))
    if isinstance(key.parent, exp.Alias):
        set_type(key.parent, type_of(key))


def _compared(node: exp.Expr) -> Sequence[Sequence[exp.Expr]]:
    """The sets of values that a node compares with each other."""
    if isinstance(node, (*COMPARISONS, exp.In)):
        return _sides(node)
    if isinstance(node, exp.Between):
        return [[node.this, node.args["low"], node.args["high"]]]
    if isinstance(node, exp.Case) and node.this:
        return [[node.this, *(when.this for when in node.args["ifs"])]]
    if isinstance(node, exp.Ordered) and not isinstance(
        node.parent and node.parent.this, exp.Distinct
    ):
        return [[node.this]]
    if isinstance(node, exp.Window):
        return [[key] for key in node.args.get("partition_by") or ()]
    if isinstance(node, exp.Distinct) and (on := node.args.get("on")):
        return [[key] for key in on.expressions]
    if isinstance(node, exp.Distinct) and isinstance(node.parent, exp.Count):
        return [[key] for key in node.expressions]
    return []


def _sides(node: exp.Expr) -> Sequence[Sequence[exp.Expr]]:
    if quantified := quantified_array(node):
        if _holds_jsonb(kind_of(node.this)) or _holds_jsonb(kind_of(quantified[1])):
            _to_key(quantified[1], array_of(_JSONB))
            _to_key(node.this, _JSONB)
        return []
    right = node.args.get("expression")
    query = right.this if isinstance(right, (exp.All, exp.Any)) else node.args.get("query")
    others = [right] if right else node.expressions
    rows = list(output_rows(query)) if query else [members(one) or [one] for one in others]
    left = members(node.this) or [node.this]
    if any(len(row) != len(left) for row in rows):
        return [[node.this, *others]]
    return list(zip(left, *rows, strict=True))


def _spelt_out(node: exp.Nullif) -> exp.Expr:
    """Puts a CASE in its place, and returns the test of that."""
    test = set_type(exp.EQ(this=node.this.copy(), expression=node.expression), BOOLEAN)
    case = when(test, exp.null(), node.this)
    node.replace(set_type(case, type_of(node)))
    return test


def _refuse_others(node: exp.Expr) -> None:
    call = as_call(node)
    if isinstance(node, (exp.Greatest, exp.Least)) and _holds_jsonb(type_of(node)):
        raise Unsupported(f"{node.key} of jsonb values", "choose with CASE", node)
    if call and call.name in _COMPARING_CALLS:
        given = [kind_of(operand) for operand in call.operands]
        seeks_null = any(isinstance(operand, exp.Null) for operand in call.operands[1:2])
        is_containment = given == [_JSONB, _JSONB]  # which has no rule
        if any(map(_holds_jsonb, given)) and not (seeks_null or is_containment):
            raise Unsupported(f"{call.name} over jsonb values", "take them out with ->>", node)


def _any_one(value: exp.Expr) -> exp.Expr:
    """Of a group's equal values, which may be written as 1.0 and 1.00."""
    return set_type(native(exp.Min(this=value.copy())), type_of(value))


def _group(select: exp.Select) -> None:
    if not any(_holds_jsonb(type_of(key)) for key in grouped_by(select)):
        return
    inner = group_first(select)
    keys = [key for key in grouped_by(inner) if _holds_jsonb(type_of(key))]
    has_totals = inner.args["group"].find(exp.Cube, exp.GroupingSets, exp.Rollup)
    for value in [output.unalias() for output in inner.expressions]:
        if value in keys:
            chosen = _any_one(value)
            if has_totals:
                value_is_key = set_type(exp.Grouping(expressions=[value.copy()]), INTEGER).eq(0)
                _to_key(value_is_key.this.expressions[0])
                chosen = when(value_is_key, chosen)
            value.replace(set_type(chosen, type_of(value)))
        elif isinstance(value, exp.Grouping):
            for key in list(value.expressions):
                _to_key(key)
    for key in keys:
        _to_key(key)
    if has_totals:  # Trino takes only columns there
        computed = {key.copy() for key in grouped_by(inner)}
        split(inner, ("where",), lambda node: node in computed or is_column_of(node, inner))


def _make_distinct(select: exp.Select) -> None:
    distinct = select.args.get("distinct")
    if distinct and not distinct.args.get("on") and any(map(_holds_jsonb, output_types(select))):
        distinct.pop()
        _group_by_outputs(enclose(select, _AROUND))


def _group_by_outputs(select: exp.Select, *further: exp.Expr) -> None:
    keys = [output.unalias().copy() for output in select.expressions]
    select.set("group", exp.Group(expressions=[*keys, *further]))
    _group(select)


def _combine(query: exp.SetOperation) -> None:
    """All rows of both sides are grouped, and the sides that a group has decide on it."""
    is_distinct = query.args.get("distinct")
    merges = is_distinct or not isinstance(query, exp.Union)
    if not (merges or query.args.get("order")) or not any(map(_holds_jsonb, output_types(query))):
        return
    if own_references(query.parent):
        raise Unsupported("a recursive UNION of jsonb values", "use UNION ALL", query)
    types = output_types(query)
    for row in list(output_rows(query)):
        for value, datatype in zip(row, types, strict=True):
            if datatype and kind_of(value) == UNKNOWN:
                value.replace(typed_cast(value.copy(), datatype))
    outer = enclose(query, _AROUND)
    if isinstance(query, exp.Union):
        if merges:
            query.set("distinct", False)
            _group_by_outputs(outer)
        return
    for is_second, side in enumerate((query.this, query.expression)):
        rows = enclose(side)
        peers = [output.unalias().copy() for output in rows.expressions]
        copy = exp.Literal.number(1) if is_distinct else over(exp.RowNumber(), peers)
        rows.append("expressions", named(set_type(copy, BIGINT), "lineage_copy"))
        rows.append(
            "expressions", named(set_type(exp.Literal.number(is_second), INTEGER), "lineage_side")
        )
    source = outer.args["from_"].this
    query.replace(exp.Union(this=query.this, expression=query.expression, distinct=False))
    number, side = (set_type(exp.column(name, source.alias), BIGINT) for name in ("copy", "side"))
    for column in (number, side):
        source.args["alias"].append("columns", column.this.copy())
    low, high = (set_type(extreme(this=side.copy()), BIGINT) for extreme in (exp.Min, exp.Max))
    outer.having(high.eq(0) if isinstance(query, exp.Except) else low.neq(high), copy=False)
    _group_by_outputs(outer, number)
