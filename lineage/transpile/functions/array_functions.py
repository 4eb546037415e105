"""Arrays of one dimension, and series."""

from lineage.transpile.expressions.casts import each, output
from lineage.transpile.expressions.function_calls import CallSite, RuleTable
from lineage.transpile.unsupported import Unsupported


def _joined(site: CallSite) -> str:
    texts = each(output(site.given[0].element if site.given[0] else None))
    if len(site.operands) > 2:
        texts = f"list_transform({texts}, lambda _item: coalesce(_item, $3))"
    return f"lineage.join_texts({texts}, $2)"


def _series(site: CallSite) -> str:
    if site.result and site.result.name == "numeric":
        raise Unsupported("a series of numerics", "multiply a series of integers")
    step = "lineage.series_step($3)" if len(site.operands) > 2 else "1"
    return f"CAST(generate_series($1, $2, {step}) AS $type[])"


RULES: RuleTable = {
    "|| array_cat: array, array": "lineage.concatenate($1, $2)",
    "|| array_append: array, any": "list_append($1, $2)",
    "|| array_prepend: any, array": "list_prepend($1, $2)",
    "@>: array, array": "lineage.holds_all($1, $2)",
    "<@: array, array": "lineage.holds_all($2, $1)",
    "&&: array, array": "list_has_any($1, $2)",
    "cardinality: array": "CAST(len($1) AS INTEGER)",
    "array_length array_upper: array, int": (
        "CASE WHEN $2 = 1 THEN CAST(nullif(len($1), 0) AS INTEGER) END"
    ),
    "array_lower: array, int": "CASE WHEN $2 = 1 AND len($1) > 0 THEN 1 END",
    "array_ndims: array": "CASE WHEN len($1) > 0 THEN 1 END",
    "array_position: array, any": "list_position($1, $2)",
    "array_positions: array, any": "lineage.positions($1, $2)",
    "array_remove: array, any": "list_filter($1, lambda _item: _item IS DISTINCT FROM $2)",
    "array_replace: array, any, any": (
        "list_transform($1, lambda _item:"
        " CASE WHEN _item IS DISTINCT FROM $2 THEN _item ELSE $3 END)"
    ),
    "array_to_string": _joined,
    "unnest: array": "$1",
    "generate_series": _series,
    "generate_subscripts: array, int": (
        "CASE WHEN $2 = 1 THEN CAST(range(1, len($1) + 1) AS INTEGER[]) END"
    ),
}
