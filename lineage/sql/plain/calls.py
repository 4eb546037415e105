"""Calls of other engines that sqlglot misreads."""

from sqlglot import exp

from lineage.sql.names import column_at, identifier

_AGGREGATES = {
    "bigquery": "st_centroid_agg st_extent st_union_agg",
    "duckdb": """
        arbitrary arg_max_null arg_max_nulls_last arg_min_null arg_min_nulls_last bitstring_agg
        count_star entropy favg fsum geomean geometric_mean histogram histogram_exact
        json_group_array json_group_object kahan_sum kurtosis_pop mad mean product
        reservoir_quantile sem sumkahan wavg weighted_avg
    """,
    "snowflake": "hll_accumulate hll_combine objectagg st_collect st_union_agg",
    "spark": "count_min_sketch histogram_numeric hll_sketch_agg mean some std try_avg try_sum",
    "trino": """
        approx_most_frequent approx_set checksum geometric_mean histogram map_agg map_union merge
        multimap_agg numeric_histogram qdigest_agg reduce_agg tdigest_agg
    """,
}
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
    if is_sketch or (not schema and call.name.lower() in _AGGREGATES.get(dialect, "").split()):
        call.replace(exp.AnonymousAggFunc(this=call.name, expressions=call.expressions))


def time_window(group: exp.Group, dialect: str) -> None:
    """After Spark's `GROUP BY window(...)`, that key is a column called `window`."""
    select = group.parent
    for key in group.expressions if select and dialect == "spark" else ():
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
