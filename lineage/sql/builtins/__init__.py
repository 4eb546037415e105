"""What we know of PostgreSQL's own functions and operators."""

from lineage.sql.builtins.overloads import catalog


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


PARSED_BY_SQLGLOT = _names("""
    abs all any array array_agg avg cast coalesce count cume_dist dense_rank exists extract
    first_value greatest grouping if lag last_value lead least lower max min mode nth_value ntile
    nullif percent_rank percentile_cont percentile_disc rank row_number sum unnest upper
""")
"""Calls that sqlglot reads and writes back faithfully. Any other call stays as it was written."""

NEWER_AGGREGATES = _names("""
    json_agg_strict json_arrayagg json_object_agg_strict json_object_agg_unique
    json_object_agg_unique_strict json_objectagg jsonb_agg_strict jsonb_object_agg_strict
    jsonb_object_agg_unique jsonb_object_agg_unique_strict
""")
"""Since PostgreSQL 16."""

AGGREGATES = NEWER_AGGREGATES | _names("""
    any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp
    every hll_add_agg hll_union_agg json_agg json_object_agg jsonb_agg jsonb_object_agg max min
    range_agg range_intersect_agg regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope
    regr_sxx regr_sxy regr_syy stddev stddev_pop stddev_samp string_agg sum var_pop var_samp
    variance xmlagg
""")

SET_RETURNING = _names("""
    generate_series generate_subscripts json_array_elements json_array_elements_text json_each
    json_each_text json_object_keys json_populate_recordset json_to_recordset jsonb_array_elements
    jsonb_array_elements_text jsonb_each jsonb_each_text jsonb_object_keys jsonb_path_query
    jsonb_path_query_tz jsonb_populate_recordset jsonb_to_recordset regexp_matches
    regexp_split_to_table string_to_table unnest
""")

VOLATILE = _names("""
    array_sample array_shuffle uuidv4 uuidv7
    clock_timestamp current_date current_time current_timestamp current_user currval
    gen_random_uuid lastval localtime localtimestamp nextval now random random_normal session_user
    setval statement_timestamp timeofday transaction_timestamp txid_current uuid_generate_v4
""")
"""What may give another value when a query is asked again, under the names of `as_call`."""

_SYNTAX = _names("""
    json json_array json_exists json_query json_scalar json_serialize json_table json_value row
    some trim xmlserialize
""")


def is_builtin(name: str) -> bool:
    return name in catalog() or name in PARSED_BY_SQLGLOT or name in AGGREGATES or name in _SYNTAX
