"""Other engines' shorthands, rewritten as the plain SQL that they stand for.

Resolving, compiling and tracing then need to know none of them. The largest are PIVOT, which
becomes aggregates of CASE, and UNPIVOT, which becomes a UNION ALL.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from sqlglot import ParseError, exp

from lineage.model import UNKNOWN_COLUMNS, Location, fault
from lineage.sql.dialects import traits_of
from lineage.sql.names import column_at, fold_name, table_references, written_parts
from lineage.sql.parse.depth_limits import is_shallow, too_deep
from lineage.sql.parse.table_shorthands import remote_query, table_source, unnest_with_place, unwrap
from lineage.sql.parse.value_shorthands import (
    MOST_COPIED,
    TooLargeError,
    applied,
    combined,
    next_value,
    plain_call,
    plain_select,
    row_values,
    value_word,
)
from lineage.sql.trees import identifier, select_from, size, union_all, when

_SKETCHING = {"INIT", "MERGE", "MERGE_PARTIAL"}
_HOLDING_NAMES = (exp.Column, exp.ColumnDef, exp.DataType, exp.Dot, exp.Table, exp.TableAlias)
_LABELS = {
    (exp.Anonymous, "this"),
    (exp.Comprehension, "expression"),
    (exp.Comprehension, "position"),
    (exp.PropertyEQ, "this"),
    (exp.ScopeResolution, "this"),
    (exp.XMLElement, "this"),
}


def unknown_call(call: exp.Anonymous, dialect: str) -> None:
    schema = call.parent.this.name if isinstance(call.parent, exp.Dot) else ""
    is_sketch = schema.lower() == "hll_count" and call.name.upper() in _SKETCHING
    if is_sketch or (not schema and call.name.lower() in traits_of(dialect).aggregates.split()):
        call.replace(exp.AnonymousAggFunc(this=call.name, expressions=call.expressions))
    elif not schema and call.name.upper() == "IDENTIFIER" and len(call.expressions) == 1:
        name = exp.DynamicIdentifier(this=call.expressions[0])
        call.replace(name)
        written_name(name, dialect)
    elif not schema:
        plain_call(call, dialect)


def time_window(group: exp.Group, dialect: str) -> None:
    """After Spark's `GROUP BY window(...)`, that key is a column called `window`."""
    select = group.parent
    for key in group.expressions if select and traits_of(dialect).time_windows else ():
        name = key.name.lower() if isinstance(key, exp.Anonymous) else ""
        if name not in ("window", "session_window"):
            continue
        for column in list(group.root().find_all(exp.Column)):
            if column.parent_select is select and column.parts[0].name == name:
                value = exp.Dot.build([key.copy(), *column.parts[1:]]) if column.table else key
                is_output = column.parent is select and column.arg_key == "expressions"
                named = exp.Alias(this=value.copy(), alias=identifier(column.name))
                column.replace(named if is_output else named.this)


def chained(dot: exp.Dot, dialect: str) -> None:
    """Before a call, as in DuckDB's `(a + 1).abs()`, sqlglot makes each column a bare name."""
    if not isinstance(dot.expression, (exp.Func, exp.Window)):
        return
    for node in list(dot.this.dfs(prune=_is_path)):
        if _is_path(node) and _is_operand(node):
            parts = list(node.find_all(exp.Identifier, bfs=False))
            if not _is_lambda_parameter(node, parts[0].name):
                node.replace(column_at(parts))
    call, value = dot.expression, dot.this
    if isinstance(call, exp.Anonymous) and call.name.lower() in traits_of(dialect).methods:
        is_spatial = call.name.startswith("ST")
        if _is_path(value) and (is_spatial or not call.find(exp.Column)):
            value = column_at(list(value.find_all(exp.Identifier, bfs=False)))
        if not _is_path(value):
            dot.replace(call).set("expressions", [value, *call.expressions])


def _is_path(node: exp.Expr) -> bool:
    if isinstance(node, exp.Dot):
        return isinstance(node.expression, exp.Identifier) and _is_path(node.this)
    return isinstance(node, exp.Identifier)


def _is_operand(path: exp.Expr) -> bool:
    holder = path.parent
    is_label = (type(holder), path.arg_key) in _LABELS or path.arg_key in ("alias", "using")
    return not (is_label or isinstance(holder, _HOLDING_NAMES))


def _is_lambda_parameter(node: exp.Expr, name: str) -> bool:
    function = node.find_ancestor(exp.Lambda)
    while function and all(parameter.name != name for parameter in function.expressions):
        function = function.find_ancestor(exp.Lambda)
    return function is not None


def written_name(node: exp.DynamicIdentifier, dialect: str) -> None:
    """`IDENTIFIER('orders')` is `orders`."""
    if not node.this.is_string:
        return
    parts = written_parts(node.this.name, dialect)
    if isinstance(node.parent, exp.Table):
        table = node.parent
        for key, part in zip(("this", "db", "catalog"), reversed(parts), strict=False):
            table.set(key, part)
    elif not node.expressions:
        node.replace(column_at(parts))


def check_offset(node: exp.Unnest, dialect: str) -> None:
    if traits_of(dialect).unnest == "generator" and node.args.get("offset_base") is not None:
        raise ParseError("Spark has no WITH OFFSET, and sqlglot could not write it back")


def implied_recursion(clause: exp.With, dialect: str) -> None:
    """Snowflake lets the second half of a UNION ALL read its own CTE without RECURSIVE."""
    for cte in clause.expressions if traits_of(dialect).implied_recursion else ():
        body = cte.this.unnest()
        if isinstance(body, exp.Union):
            first, second = (
                any(not t.db and t.name == cte.alias for t in table_references(side, dialect))
                for side in (body.this, body.expression)
            )
            if second and not first:
                clause.set("recursive", True)


def _check_copies(tree: exp.Expr, copies: int) -> None:
    if copies * size(tree) > MOST_COPIED:
        raise TooLargeError


def pivot_as_query(pivot: exp.Pivot, dialect: str) -> None:
    """Replace the pivot, and the table that it turns, with a subquery."""
    if pivot.this:  # DuckDB's statement: PIVOT orders ON ...
        pivot.replace(_turned(pivot, pivot.this, dialect))
        return
    source = pivot.parent
    if source is None or pivot.index:
        return
    if isinstance(source, exp.Join):
        source = _joined_so_far(source)
    pivots, joins = source.args.pop("pivots"), source.args.pop("joins", None)
    result = source.replace(exp.Subquery())
    for one in pivots:
        name = identifier(source.alias_or_name or "pivoted")
        alias = one.args.get("alias") or exp.TableAlias(this=name)
        source = exp.Subquery(this=_turned(one, source, dialect), alias=alias)
    source.set("joins", joins)
    result.replace(source)


def _joined_so_far(join: exp.Join) -> exp.Expr:
    """A pivot after ON turns the whole join."""
    select = join.parent_select
    assert select is not None
    joins, count = select.args["joins"], (join.index or 0) + 1
    first = select.args["from_"].this
    whole = exp.Subquery(pivots=join.args.pop("pivots"))
    first.replace(whole)
    first.set("joins", joins[:count])
    whole.set("this", first)
    select.set("joins", joins[count:])
    return whole


def _turned(pivot: exp.Pivot, source: exp.Expr, dialect: str) -> exp.Query:
    return _unpivoted(pivot, source) if pivot.unpivot else _pivoted(pivot, source, dialect)


def _parts(node: exp.Expr) -> list[exp.Expr]:
    core = node.unalias().unnest()
    return list(core.expressions) if isinstance(core, exp.Tuple) else [core]


def _other_columns(used: Iterable[exp.Expr]) -> exp.Star:
    columns = {c.name: c for node in used for c in node.find_all(exp.Column)}
    return exp.Star(except_=[exp.Column(this=column.this.copy()) for column in columns.values()])


class _Choice(NamedTuple):
    label: str
    test: exp.Expr


def _choices(field: exp.Expr, dialect: str) -> list[_Choice]:
    """The values of one pivot column. Those that only the data tells give unknown columns."""
    values = field.expressions if isinstance(field, exp.In) else []
    key = field.this if isinstance(field, exp.In) else field
    if not values or any(isinstance(value, (exp.PivotAny, exp.Query)) for value in values):
        queries = [value.copy() for value in field.find_all(exp.Subquery)][:1]
        each = exp.Anonymous(this="pivot_value", expressions=queries)
        return [_Choice(UNKNOWN_COLUMNS, exp.EQ(this=key.copy(), expression=each))]
    for name in (value for value in values if isinstance(value, exp.Column)):  # `IN ([1], [2])`
        name.replace(exp.Literal.string(name.name))
    return [
        _Choice(
            _label(value, dialect),
            exp.and_(*(k.eq(v) for k, v in zip(_parts(key), _parts(value), strict=False))),
        )
        for value in values
    ]


def _label(value: exp.Expr, dialect: str) -> str:
    style = traits_of(dialect).pivot_names
    if style == "literal":
        return _as_stored(value.alias) or value.sql(dialect)
    if value.alias:
        return value.alias
    parts = [part.this if isinstance(part, exp.Cast) else part for part in _parts(value)]
    texts = [part.name if part.is_string else part.sql().lower() for part in parts]
    if style == "value" and len(texts) > 1:
        return "{" + ", ".join(texts) + "}"
    text = "_".join(texts)
    if style == "alias_value" and not value.is_string:  # -1.5 is minus_1_point_5
        text = re.sub("^-", "minus_", text).replace(".", "_point_").replace("-", "_")
        return f"_{text}" if text[0].isdigit() else text
    return text


def _as_stored(name: str) -> str:
    """A folded name, as a dialect that folds to upper case has it."""
    return name.upper() if name.islower() else name


def _pivoted(pivot: exp.Pivot, source: exp.Expr, dialect: str) -> exp.Query:
    fields, totals = pivot.fields, pivot.expressions
    if pivot.this:
        fields, totals = totals, pivot.args.get("using") or [exp.Count(this=exp.Star())]
    group = pivot.args.get("group")
    keys = [field.this if isinstance(field, exp.In) else field for field in fields]
    outputs = (
        [key.copy() for key in group.expressions] if group else [_other_columns(keys + totals)]
    )
    values = [_choices(field, dialect) for field in fields]
    _check_copies(totals[0], prod(map(len, values)))
    for choices in product(*values):
        test = exp.and_(*(choice.test for choice in choices))
        for total in totals:
            value = _only_where(total.unalias().copy(), test)
            if default := pivot.args.get("default_on_null"):
                value = exp.Coalesce(this=value, expressions=[default.copy()])
            name = _column_name(choices, total, len(totals) > 1, dialect)
            outputs.append(exp.Alias(this=value, alias=identifier(name)))
    query = select_from(source, outputs)
    query.set("group", group or exp.Group(all=True))
    return query


def _column_name(choices: Sequence[_Choice], total: exp.Expr, several: bool, dialect: str) -> str:
    labels = [choice.label for choice in choices]
    if UNKNOWN_COLUMNS in labels:
        return UNKNOWN_COLUMNS
    suffix = total.alias or (total.sql(dialect).lower() if several else "")
    style = traits_of(dialect).pivot_names
    if style == "literal":
        return fold_name("_".join(filter(None, [*labels, _as_stored(suffix)])), True, dialect)
    if style == "alias_value" and suffix:
        return "_".join([suffix, *(label.removeprefix("_") for label in labels)])
    return "_".join([*labels, suffix] if suffix and (several or style != "value") else labels)


def _only_where(total: exp.Expr, test: exp.Expr) -> exp.Expr:
    """Let each aggregate see only the rows that pass the test."""
    calls: list[exp.Expr] = list(total.find_all(exp.AggFunc))
    for call in calls or [total]:
        argument = next(call.iter_expressions())
        if isinstance(argument, exp.Distinct):
            argument = argument.expressions[0]
        value = exp.Literal.number(1) if isinstance(argument, exp.Star) else argument.copy()
        argument.replace(when(test.copy(), value))
        if isinstance(call, (exp.First, exp.Last)):
            wrapper = call.replace(exp.IgnoreNulls())
            wrapper.set("this", call)
            total = wrapper if call is total else total
    return total


def _unpivoted(pivot: exp.Pivot, source: exp.Expr) -> exp.Query:
    into = pivot.args.get("into")
    if not pivot.this:
        label, entries = pivot.fields[0].this.name, pivot.fields[0].expressions
        names = [name.name for node in pivot.expressions for name in _parts(node)]
    elif into:
        label, entries = into.this.name, pivot.expressions
        names = [name.name for name in into.expressions]
    else:
        label, entries, names = "name", pivot.expressions, ["value"]
    if any(entry.find(exp.Columns) for entry in entries):
        return _unpivoted_by_pattern(entries[0], label, names[0], source)
    _check_copies(source, len(entries))
    for value in (value for entry in entries for value in _parts(entry) if value.is_string):
        value.replace(exp.column(value.name))  # DuckDB 1 stores the columns as strings
    branches: list[exp.Query] = []
    for entry in entries:
        values = _parts(entry)
        text = entry.alias or "_".join(value.name for value in values)
        outputs = [_other_columns(entries), exp.alias_(exp.Literal.string(text), label)]
        outputs += [exp.alias_(value, name) for value, name in zip(values, names, strict=False)]
        present = exp.or_(*(value.is_(exp.null()).not_() for value in values))
        branches.append(select_from(source.copy(), outputs))
        if not pivot.args.get("include_nulls"):
            branches[-1].set("where", exp.Where(this=present))
    return union_all(branches)


def _unpivoted_by_pattern(columns: exp.Expr, label: str, name: str, source: exp.Expr) -> exp.Query:
    """DuckDB's UNPIVOT ON COLUMNS(...), whose columns only resolution can list."""
    listed = exp.Array(expressions=[exp.Columns(this=columns.this.copy(), unpack=True)])
    outputs = [
        exp.Star(except_=[columns.copy()]),
        exp.alias_(exp.Anonymous(this="pivot_value"), label),
        exp.alias_(exp.Explode(this=listed), name),
    ]
    return select_from(source, outputs)


_REWRITES: dict[type[exp.Expr], Callable[[Any, str], None]] = {
    exp.Anonymous: unknown_call,
    exp.Apply: applied,
    exp.AtIndex: unnest_with_place,
    exp.Column: value_word,
    exp.CombinedAggFunc: combined,
    exp.CombinedParameterizedAgg: combined,
    exp.Dot: chained,
    exp.DynamicIdentifier: written_name,
    exp.Final: unwrap,
    exp.Group: time_window,
    exp.NextValueFor: next_value,
    exp.Pivot: pivot_as_query,
    exp.Select: plain_select,
    exp.Stream: unwrap,
    exp.Table: table_source,
    exp.Union: plain_select,
    exp.Unnest: check_offset,
    exp.Values: row_values,
    exp.With: implied_recursion,
}


def make_plain(
    tree: exp.Expr, at: Location, dialect: str, parse: Callable[[str], exp.Query]
) -> exp.Expr:
    """`parse` reads a query in a string. Raises LineageError past the limits of size."""
    holder, nodes = exp.Paren(this=tree), list(tree.bfs())
    for node in reversed([node for node in nodes if type(node) in _REWRITES]):
        try:
            _REWRITES[type(node)](node, dialect)
            if type(node) is exp.Table:
                remote_query(node, parse, dialect)
        except TooLargeError:
            if isinstance(node, exp.Query):
                message = "the aliases of this SELECT stand for too much SQL"
                raise fault(message, at, "compute some of them in a subquery") from None
            message = "this PIVOT or UNPIVOT stands for too much SQL"
            raise fault(message, at, "put what it turns into a CTE, or list fewer values") from None
    result: exp.Expr = holder.this.pop()
    after = list(result.dfs())
    if len(after) > len(nodes) and not is_shallow(after):  # otherwise it was checked already
        raise too_deep(at)
    return result
