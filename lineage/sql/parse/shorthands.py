"""Other engines' shorthands, rewritten as the plain SQL that they stand for.

Resolving, compiling and tracing then need to know none of them. The largest are PIVOT, which
becomes aggregates of CASE, and UNPIVOT, which becomes a UNION ALL.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from sqlglot import ParseError, exp

from lineage.model import UNKNOWN_COLUMNS, Location, fault
from lineage.sql.dialects import traits_of
from lineage.sql.names import NAMES_FILE, column_at, fold_name, table_references
from lineage.sql.parse.depth_limits import is_shallow, too_deep
from lineage.sql.trees import identifier, select_from, size, union_all, when

_SKETCHING = {"INIT", "MERGE", "MERGE_PARTIAL"}
_HOLDING_NAMES = (exp.Column, exp.ColumnDef, exp.DataType, exp.Dot, exp.Table, exp.TableAlias)
_LABELS = {
    (exp.Anonymous, "this"),
    (exp.Comprehension, "expression"),
    (exp.Comprehension, "position"),
    (exp.PropertyEQ, "this"),
}


def aggregate(call: exp.Anonymous, dialect: str) -> None:
    schema = call.parent.this.name if isinstance(call.parent, exp.Dot) else ""
    is_sketch = schema.lower() == "hll_count" and call.name.upper() in _SKETCHING
    if is_sketch or (not schema and call.name.lower() in traits_of(dialect).aggregates.split()):
        call.replace(exp.AnonymousAggFunc(this=call.name, expressions=call.expressions))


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


_FILE_READERS = (exp.ReadCSV, exp.ReadParquet)
_FILE_READER_PREFIXES = ("read_", "parquet_scan", "delta_scan", "iceberg_scan")


def written_name(node: exp.DynamicIdentifier, dialect: str) -> None:
    """`IDENTIFIER('orders')` is `orders`."""
    if not node.this.is_string:
        return
    texts = node.this.name.replace("..", ".public.").split(".")
    parts = [exp.to_identifier(fold_name(t.strip('"`'), t[:1] in '"`', dialect)) for t in texts]
    if isinstance(node.parent, exp.Table):
        table = node.parent
        for key, part in zip(("this", "db", "catalog"), reversed(parts), strict=False):
            table.set(key, part)
    elif not node.expressions:
        node.replace(column_at(parts))


def table_source(node: exp.Table, dialect: str) -> None:
    if path := _file_of(node.this):
        node.set("this", exp.to_identifier(path, quoted=True))
        node.meta[NAMES_FILE] = True
    elif traits_of(dialect).unnest == "element" and node.db and _starts_with_alias(node):
        _as_unnest(node, dialect)


def _file_of(call: exp.Expr | None) -> str | None:
    """A file, a stage or a name that only a run can tell is an external table, named as written."""
    if isinstance(call, exp.Var) or (isinstance(call, exp.Literal) and call.is_string):
        return call.name
    if isinstance(call, exp.DynamicIdentifier):
        return call.sql("snowflake")
    is_reader = isinstance(call, exp.Anonymous) and call.name.lower().startswith(
        _FILE_READER_PREFIXES
    )
    if call and (is_reader or isinstance(call, _FILE_READERS)):
        first = next(iter(call.iter_expressions()), None)
        paths = first.expressions if isinstance(first, exp.Array) else [first]
        if all(path and path.is_string for path in paths):
            return ", ".join(path.name for path in paths if path)
    return None


def _starts_with_alias(node: exp.Table) -> bool:
    first, select = node.parts[0].name.lower(), node.parent_select
    while select:
        clauses = [select.args.get("from_"), *(select.args.get("joins") or [])]
        for item in (clause.this for clause in clauses if clause):
            names = item.alias_column_names or [item.alias_or_name]
            if item is not node and first in map(str.lower, names):
                return True
        select = select.parent_select
    return False


def _as_unnest(node: exp.Table, dialect: str) -> None:
    """In BigQuery, `FROM t.tags` unnests the array of an earlier table."""
    names = [fold_name(part.name, bool(part.args.get("quoted")), dialect) for part in node.parts]
    first, second, *rest = map(identifier, names)
    array: exp.Expr = exp.Column(this=second, table=first)
    for part in rest:
        array = exp.Dot(this=array, expression=part)
    alias = exp.TableAlias(columns=[identifier(node.alias or names[-1])])
    node.replace(exp.Unnest(expressions=[array], alias=alias))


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


_MOST_COPIED = 200_000


class _TooLargeError(Exception):
    """Each UNPIVOT copies what it turns, so several in a row multiply."""


def _check_copies(tree: exp.Expr, copies: int) -> None:
    if copies * size(tree) > _MOST_COPIED:
        raise _TooLargeError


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
    return [
        _Choice(
            value.alias or _label(value, dialect),
            exp.and_(*(k.eq(v) for k, v in zip(_parts(key), _parts(value), strict=False))),
        )
        for value in values
    ]


def _label(value: exp.Expr, dialect: str) -> str:
    style = traits_of(dialect).pivot_names
    if style == "literal":
        text = value.sql(dialect)
        return text.lower() if text == text.upper() else text
    text = "_".join(part.name for part in _parts(value))
    return f"_{text}" if style == "alias_value" and value.is_number else text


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
    exp.Anonymous: aggregate,
    exp.Dot: chained,
    exp.DynamicIdentifier: written_name,
    exp.Group: time_window,
    exp.Pivot: pivot_as_query,
    exp.Table: table_source,
    exp.Unnest: check_offset,
    exp.With: implied_recursion,
}


def make_plain(tree: exp.Expr, at: Location, dialect: str) -> exp.Expr:
    """Raises LineageError if the result would be too large or too deep."""
    holder = exp.Paren(this=tree)
    for node in reversed([node for node in tree.bfs() if type(node) in _REWRITES]):
        try:
            _REWRITES[type(node)](node, dialect)
        except _TooLargeError:
            message = "this PIVOT or UNPIVOT stands for too much SQL"
            raise fault(message, at, "put what it turns into a CTE, or list fewer values") from None
    result: exp.Expr = holder.this.pop()
    if not is_shallow(list(result.dfs())):
        raise too_deep(at)
    return result
