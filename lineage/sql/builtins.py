"""What we know of PostgreSQL's own functions, by name."""

PARSED_BY_SQLGLOT = frozenset(
    ["abs", "all", "any", "array", "array_agg", "avg", "cast", "coalesce", "count", "cume_dist", "dense_rank", "exists", "extract", "first_value", "greatest", "grouping", "if", "lag", "last_value", "lead", "least", "lower", "max", "min", "mode", "nth_value", "ntile", "nullif", "percent_rank", "percentile_cont", "percentile_disc", "rank", "row_number", "sum", "unnest", "upper"]
)
"""Calls that sqlglot reads and writes back faithfully. Any other call stays as it was written."""

AGGREGATES = frozenset(
    ["any_value", "array_agg", "avg", "bit_and", "bit_or", "bit_xor", "bool_and", "bool_or", "corr", "count", "covar_pop", "covar_samp", "every", "hll_add_agg", "hll_union_agg", "json_agg", "json_object_agg", "jsonb_agg", "jsonb_object_agg", "max", "min", "range_agg", "range_intersect_agg", "regr_avgx", "regr_avgy", "regr_count", "regr_intercept", "regr_r2", "regr_slope", "regr_sxx", "regr_sxy", "regr_syy", "stddev", "stddev_pop", "stddev_samp", "string_agg", "sum", "var_pop", "var_samp", "variance", "xmlagg"]
)


def is_builtin(name: str) -> bool:
    return name in PARSED_BY_SQLGLOT or name in AGGREGATES
