"""Other engines' shorthands, rewritten as the plain SQL that they stand for.

Resolving, compiling and tracing then need to know none of them.
"""

from collections.abc import Callable
from typing import Any

from sqlglot import ParseError, exp

from lineage.model import Location, fault
from lineage.sql.dialects import traits_of
from lineage.sql.names import NAMES_FILE, column_at, fold_name, table_references
from lineage.sql.parse import pivots
from lineage.sql.parse.depth_limits import is_shallow, too_deep
from lineage.sql.trees import identifier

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


def source(node: exp.Table, dialect: str) -> None:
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


_REWRITES: dict[type[exp.Expr], Callable[[Any, str], None]] = {
    exp.Anonymous: aggregate,
    exp.Dot: chained,
    exp.DynamicIdentifier: written_name,
    exp.Group: time_window,
    exp.Pivot: pivots.as_query,
    exp.Table: source,
    exp.Unnest: check_offset,
    exp.With: implied_recursion,
}


def make_plain(tree: exp.Expr, at: Location, dialect: str) -> exp.Expr:
    """Raises LineageError if the result would be too large or too deep."""
    holder = exp.Paren(this=tree)
    for node in reversed([node for node in tree.bfs() if type(node) in _REWRITES]):
        try:
            _REWRITES[type(node)](node, dialect)
        except pivots.TooLargeError:
            message = "this PIVOT or UNPIVOT stands for too much SQL"
            raise fault(message, at, "put what it turns into a CTE, or list fewer values") from None
    result: exp.Expr = holder.this.pop()
    if not is_shallow(list(result.dfs())):
        raise too_deep(at)
    return result
