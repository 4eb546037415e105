"""The traits of each dialect of SQL.

To add a dialect, add an entry to TRAITS under sqlglot's name for it.

>>> traits_of("snowflake").names_fold_to_upper
True
"""

from lineage.sql.traits import Traits as Traits


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


TRAITS = {
    "postgres": Traits(
        unaliased_names="function",
        procedural="plpgsql",
        native=True,
        views_follow_renames=True,
        dbt_adapters=("alloydb", "greenplum", "materialize", "risingwave", "timescaledb"),
        case_sensitive=True,
        longest_name=63,
        system_columns=("cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"),
        lateral_aliases=False,
        joins_see_past_commas=False,
        recursion_needs_union=False,
        structs=False,
        psql_commands=True,
        select_into_creates_table=True,
        schema_holds_statements=True,
        tables_need_columns=True,
        partitions_are_tables=True,
        replaced_views_keep_comments=True,
        keys_are_hints=False,
        alter_verb_carries_over=False,
        unnamed_parameters=True,
        quoted_body="statement",
        only_volatile_functions_write=True,
        is_engine=True,
        tool_connection="libpq",
        generated_columns=True,
        materialized_views=True,
        foreign_keys=True,
        checks=True,
        triggers=True,
        grants=True,
        row_id="ctid",
        indexes=True,
        types_without_equality=("hll", "hll_hashval", "json", "point", "xml"),
    ),
    "duckdb": Traits(
        default_schema="main",
        system_columns=("rowid",),
        row_id="rowid",
        lateral_subqueries=True,
        method_calls=True,
        aggregates="""
            arbitrary arg_max_null arg_max_nulls_last arg_min_null arg_min_nulls_last bitstring_agg
            count_star entropy favg fsum geomean geometric_mean histogram histogram_exact
            json_group_array json_group_object kahan_sum kurtosis_pop mad mean product
            reservoir_quantile sem sumkahan wavg weighted_avg
        """,
        calls_with_text_unit=("DATE_DIFF", "DATE_TRUNC", "DATEDIFF", "DATETRUNC"),
        values_columns=("col", 0),
        numbers_repeated_outputs=True,
        columns_expression=True,
        unpivot_labels_keep_case=True,
        unnest="whole",
        variables="marked",
        set_variable_words=("VARIABLE",),
        search_path_is_one_string=True,
        overloads_in_one_statement=True,
        quoted_body="text",
        is_engine=True,
        tool_connection="file",
        reserved_schemas=("information_schema", "pg_catalog", "system", "temp"),
    ),
    "snowflake": Traits(
        procedural="snowflake",
        case_sensitive=True,
        names_fold_to_upper=True,
        schema_may_be_skipped=True,
        views_read_own_schema=True,
        system_columns=(
            "metadata$action",
            "metadata$filename",
            "metadata$isupdate",
            "metadata$row_id",
        ),
        lateral_subqueries=True,
        implied_recursion=True,
        aggregates="hll_accumulate hll_combine objectagg st_collect st_union_agg",
        unnest="flatten",
        pivot_names="literal",
        variables="marked",
        session_follows_create=True,
        use_names_database=True,
    ),
    "bigquery": Traits(
        procedural="bigquery",
        session_schema="_session",
        catalog_lists_fields=True,
        fields_by_position=True,
        table_names_keep_case=True,
        table_names_are_paths=True,
        system_columns=("_file_name", "_partitiondate", "_partitiontime", "_table_suffix"),
        aliases_hide_columns=True,
        aggregates="st_centroid_agg st_extent st_union_agg",
        values_is_query=False,
        unnest="element",
        pivot_names="alias_value",
        variables="bare",
        options_follow_body=True,
    ),
    "spark": Traits(
        unaliased_names="operand",
        procedural="psm",
        parsed_as="databricks",  # sqlglot reads `json:path` only under that name
        dbt_adapters=("fabricspark", "glue", "hive", "impala"),
        default_schema="default",
        system_columns=("_metadata", "grouping__id"),
        time_windows=True,
        aggregates="""
            count_min_sketch histogram_numeric hll_sketch_agg mean some std try_avg try_sum
        """,
        calls_with_text_unit=("DATE_TRUNC",),
        values_columns=("col", 1),
        unnest="generator",
        pivot_names="value",
        variables="bare",
        set_variable_words=("VARIABLE", "VAR"),
        query_needs_as=False,
        global_temporary_schema="global_temp",
        quoted_body="class",
        is_engine=True,
        constraints=False,
        comments=False,
        temporary_tables=False,
        default_format="parquet",
        runs_comments="notebook",
    ),
    "trino": Traits(
        dbt_adapters=("presto", "starburst"),
        fields_by_position=True,
        system_columns=("$bucket", "$file_modified_time", "$file_size", "$partition", "$path"),
        aggregates="""
            approx_most_frequent approx_set checksum geometric_mean histogram map_agg map_union
            merge multimap_agg numeric_histogram qdigest_agg reduce_agg tdigest_agg
        """,
        calls_with_text_unit=("DATE_ADD", "DATE_DIFF", "DATE_TRUNC"),
        values_columns=("_col", 0),
        value_words=_words("current_path current_schema"),
        values_take_rows=True,
        unnamed_parameters=True,
        is_engine=True,
        constraints=False,
        not_null=False,
        temporary_tables=False,
    ),
    "tsql": Traits(
        from_names_target=True,
        quoted_names_fold=True,
        procedural="tsql",
        assigned_aliases=True,
        dbt_adapters=("fabric", "sqlserver", "synapse"),
        schema_may_be_skipped=True,
        default_schema="dbo",
        lateral_aliases=False,
        implied_recursion=True,
        structs=False,
        aggregates="checksum_agg count_big stdevp var varp",
        pivot_names="value",
        select_into_creates_table=True,
        tables_need_columns=True,
        hash_marks_temporary=True,
        remote_tables="four_parts",
        views_try_own_schema=True,
        value_words=_words("session_user system_user user $ $action $identity"),
        methods=_words("""
            exist getancestor getdescendant getlevel isdescendantof nodes query starea stasbinary
            stastext stcontains stdistance stintersects tostring value
        """),
        calls_with_keyword=("date_bucket", "identity"),
        table_functions=("openjson key value type", "generate_series value"),
        use_names_database=True,
        inserts_skip_identity=True,
        column_options=(
            "FILESTREAM",
            "FOR",
            "INDEX",
            "MASKED",
            "PERSISTED",
            "ROWGUIDCOL",
            "SPARSE",
            "WITH",
        ),
        index_words=("DEFAULT", "INDEX"),
    ),
    "redshift": Traits(
        unaliased_names="function",
        element_fields_are_columns=False,
        values_is_query=False,
        quoted_names_fold=True,
        procedural="plpgsql",
        longest_name=127,
        views_follow_renames=True,
        system_columns=("$path", "$size", "$spectrum_oid", "deletexid", "insertxid", "oid"),
        psql_commands=True,
        select_into_creates_table=True,
        schema_holds_statements=True,
        tables_need_columns=True,
        unnamed_parameters=True,
        quoted_body="statement",
        only_volatile_functions_write=True,
        hash_marks_temporary=True,
        value_words=_words("""
            current_aws_account current_namespace current_user_id session_user user
        """),
        calls_with_keyword=("date_part", "datepart", "pgdate_part"),
        unnest="element",
        column_options=("DISTKEY", "ENCODE", "SORTKEY"),
    ),
    "mysql": Traits(
        assignments_see_earlier=True,
        quoted_names_fold=True,
        procedural="mysql",
        values_is_query=False,
        dbt_adapters=("mariadb", "mysql5", "singlestore", "tidb"),
        system_columns=("_rowid",),
        lateral_aliases=False,
        joins_see_past_commas=False,
        structs=False,
        aggregates="json_arrayagg st_collect std",
        values_columns=("column_", 0),
        values_take_rows=True,
        tables_need_columns=True,
        query_needs_as=False,
        keys_are_hints=False,
        alter_verb_carries_over=False,
        runs_comments="versioned",
        one_row_table="dual",
        value_words=_words("utc_date utc_time utc_timestamp"),
        having_sees_aliases=True,
        calls_with_keyword=("get_format",),
        typed_columns_match_by_name=True,
        column_options=("CHARACTER SET", "CHARSET", "INVISIBLE", "ON", "VISIBLE", "ZEROFILL"),
        index_words=("FULLTEXT", "INDEX", "KEY", "SPATIAL"),
    ),
    "oracle": Traits(
        procedural="plsql",
        unknown_names="qualified",
        case_sensitive=True,
        names_fold_to_upper=True,
        system_columns=("ora_rowscn", "rowid"),
        lateral_aliases=False,
        implied_recursion=True,
        structs=False,
        aggregates="collect stats_mode sys_xmlagg wm_concat xmlagg",
        pivot_names="literal",
        tables_need_columns=True,
        keys_are_hints=False,
        remote_tables="link",
        views_try_own_schema=True,
        one_row_table="dual",
        value_words=_words("""
            binary_double_nan connect_by_iscycle connect_by_isleaf currval dbtimezone nextval rownum
            sessiontimezone uid user
        """),
        methods=_words("extract getclobval getnumberval getstringval"),
        column_options=("DISABLE", "ENABLE", "ENCRYPT", "INVISIBLE", "VIRTUAL", "VISIBLE"),
    ),
    "clickhouse": Traits(
        default_schema="default",
        system_columns=("_file", "_part", "_partition_id", "_path", "_table"),
        values_columns=("c", 1),
        case_sensitive=True,
        names_keep_case=True,
        lateral_aliases=False,
        global_aliases=True,
        ambiguous_names_take_first=True,
        dotted_columns=True,
        numbers_repeated_outputs=True,
        repeated_output="{table}.{name}",
        combinators=True,
        value_words=_words("current_timestamp inf nan"),
        columns_expression=True,
        table_functions=("numbers number", "numbers_mt number", "zeros zero"),
        file_readers=_words(
            "azureblobstorage deltalake file gcs iceberg icebergs3 s3 s3cluster url"
        ),
        server_readers=_words(
            "cluster clusterallreplicas mongodb mysql postgresql remote remotesecure"
        ),
        star_skips_generated=True,
        typed_columns_match_by_name=True,
        column_options=(
            "ALIAS",
            "CODEC",
            "EPHEMERAL",
            "EXPRESSION",
            "HIERARCHICAL",
            "INJECTIVE",
            "MATERIALIZED",
            "SETTINGS",
            "STATISTICS",
            "TTL",
        ),
        table_engines=True,
        alter_verb_carries_over=False,
    ),
    "sqlite": Traits(
        quoted_names_fold=True,
        procedural="sqlite",
        views_follow_renames=True,
        unknown_names="quoted",
        numbers_repeated_outputs=True,
        repeated_output="{name}:{number}",
        default_schema="main",
        system_columns=("_rowid_", "docid", "oid", "rank", "rowid"),
        implied_recursion=True,
        structs=False,
        aggregates="json_group_array json_group_object jsonb_group_array jsonb_group_object total",
        tables_need_columns=True,
        keys_are_hints=False,
        any_words_are_a_type=True,
        table_functions=(
            "json_each key value type atom id parent fullkey path",
            "json_tree key value type atom id parent fullkey path",
            "generate_series value",
        ),
    ),
}
TRAITS["databricks"] = TRAITS["spark"]._replace(
    dbt_adapters=(),
    is_engine=False,
    pipelines=True,
    calls_with_keyword=("timediff",),
    file_readers=_words("cloud_files"),
    typed_columns_match_by_name=True,
    default_format="delta",
)
TRAITS["athena"] = TRAITS["trino"]._replace(
    dbt_adapters=(),
    is_engine=False,
    parsed_as="trino",
    hive_ddl=True,
    quoted_names_fold=True,
    default_schema="default",
)
_DEFAULTS = Traits()


def traits_of(dialect: str) -> Traits:
    """A dbt project may be in any dialect that sqlglot has. One without an entry has defaults."""
    return TRAITS.get(dialect, _DEFAULTS)


def script_dialects() -> list[str]:
    """What `--dialect` takes."""
    return list(TRAITS)


def engine_dialects() -> list[str]:
    """What `lineage compile` writes."""
    return sorted(name for name, traits in TRAITS.items() if traits.is_engine)


def dialect_of_adapter(adapter: str) -> str:
    """The dialect that an adapter of dbt writes."""
    return next((name for name, one in TRAITS.items() if adapter in one.dbt_adapters), adapter)
