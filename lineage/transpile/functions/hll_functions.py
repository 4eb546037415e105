"""The functions of the hll extension, over the sketch that macros/hll.sql describes."""

from sqlglot import exp

from lineage.transpile.expressions.casts import each, to_text
from lineage.transpile.expressions.function_calls import CallSite, RuleTable, modifier
from lineage.transpile.templates import within
from lineage.transpile.unsupported import Unsupported

_HASH = "lineage.hll_hash($1)"


def _hash(site: CallSite) -> str:
    seed = " || '/' || CAST($2 AS VARCHAR)" if len(site.operands) > 1 else ""
    return f"lineage.hll_hash(CAST($1 AS VARCHAR){seed})"


def _of_array(site: CallSite) -> str:
    element = site.given[0].element if site.given[0] else None
    if not element:
        raise Unsupported("hll_arr_agg of an array whose type is not known", "cast the array")
    return f"lineage.hll_of({each(within(_HASH, to_text(element)))})"


def _add_aggregate(site: CallSite) -> str:
    is_distinct = "DISTINCT " * (modifier(site.node, exp.Distinct) is None)
    return f"lineage.hll_of(array_agg{{{is_distinct}$1}})"


RULES: RuleTable = {
    "hll_hash_text hll_hash_boolean hll_hash_bytea hll_hash_any": _hash,
    "hll_hash_smallint hll_hash_integer hll_hash_bigint": _hash,
    "hll_empty": "CAST([] AS BIGINT[])",
    "hll_add ||: hll, hll_hashval": "lineage.hll_of($1 || CASE WHEN $2 IS NOT NULL THEN [$2] END)",
    "||: hll_hashval, hll": "lineage.hll_of($2 || CASE WHEN $1 IS NOT NULL THEN [$1] END)",
    "hll_union ||: hll, hll": "lineage.hll_of($1 || $2)",
    "hll_cardinality": "lineage.hll_count($1)",
    "hll_add_agg": _add_aggregate,
    "hll_union_agg": "lineage.hll_merged(array_agg{$1})",
    "hll_arr_agg": _of_array,
}

PUBLIC = {
    "hll_hash_text": ("value", "lineage.hll_hash(value)"),
    "hll_add_agg": ("hash", "lineage.hll_of(array_agg(DISTINCT hash))"),
    "hll_union": ("one, other", "lineage.hll_of(one || other)"),
    "hll_union_agg": ("sketch", "lineage.hll_merged(array_agg(sketch))"),
    "hll_cardinality": ("sketch", "lineage.hll_count(sketch)"),
}
"""Macros in the default schema, by which people ask stored sketches as they would PostgreSQL."""
