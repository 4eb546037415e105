"""What differs between dialects of SQL: the class of traits, and one entry for each dialect.

To add a dialect, add an entry to TRAITS under sqlglot's name for it. Code asks for a trait, and
never compares a dialect's name. A trait's default is what most warehouses do.

>>> traits_of("snowflake").names_fold_to_upper
True
"""

from typing import Literal, NamedTuple


class Traits(NamedTuple):
    # How we come to read it
    native: bool = False
    """It is the model's own SQL. Our types, built-in functions, output names and token repairs
    describe it, and transpiling gives its meaning. Other dialects get `parse/shorthands.py`."""
    parsed_as: str = ""
    """The sqlglot dialect that parses it, if not the one of its name."""
    dbt_adapters: tuple[str, ...] = ()
    """Those that write it, beside the one of its name."""
    catalog_lists_fields: bool = False
    """dbt's catalog has `s.a` beside each struct `s`."""
    hive_ddl: bool = False
    """Names may be in backticks, and the strings of CREATE EXTERNAL TABLE have escapes."""
    runs_comments: Literal["", "versioned", "notebook"] = ""
    """SQL stands in `/*!50001 ... */`, or in the cells of an exported notebook."""

    # Names
    case_sensitive: bool = False
    """Otherwise even quoted names match in any letter case."""
    names_fold_to_upper: bool = False
    """Unquoted ones do, so "ID" is id."""
    quoted_names_fold: bool = False
    """Quotes are everywhere and mean nothing for case, so one name gets one spelling."""
    names_keep_case: bool = False
    """No name is folded, quoted or not."""
    table_names_keep_case: bool = False
    """Those of tables and schemas do, quoted or not, and it tells them apart."""
    table_names_are_paths: bool = False
    """They may have dashes, and one pair of quotes around all their parts."""
    schema_may_be_skipped: bool = False
    """`db..t` is `db.public.t`."""
    hash_marks_temporary: bool = False
    """`#t` is a temporary table."""
    remote_tables: Literal["", "four_parts", "link"] = ""
    """Another server's table is `server.db.schema.t`, or `schema.t@link`."""
    longest_name: int | None = None
    """In bytes. A longer one is cut."""
    default_schema: str = "public"
    views_read_own_schema: bool = False
    """A view or a function finds its tables in its own schema, whatever the session's is."""
    views_try_own_schema: bool = False
    """A view looks in its own schema, and then in the default one."""
    one_row_table: str = ""
    """The built-in table for a query that needs none."""
    pipelines: bool = False
    """`LIVE.t` is the pipeline's own t, and EXPECT may drop a query's rows."""
    system_columns: tuple[str, ...] = ()
    """Those that a table has without declaring them."""
    value_words: tuple[str, ...] = ()
    """They look like columns, and are none: `user`, `rownum`, a sequence's `currval`.

    `$` stands for amounts such as `$1.50`.
    """

    # What a query can see
    lateral_aliases: bool = True
    """An expression may name an earlier output of its SELECT."""
    aliases_hide_columns: bool = False
    """From GROUP BY on, an output wins over an input of its name."""
    having_sees_aliases: bool = False
    """In HAVING, an output wins over an input of its name, unless that is grouped."""
    global_aliases: bool = False
    """An alias means its expression in all of its SELECT, before it too, and hides a column."""
    ambiguous_names_take_first: bool = False
    """A name that several joined tables have is the first one's."""
    dotted_columns: bool = False
    """`n.k` may be the one name of a column."""
    unknown_names: Literal["", "quoted", "qualified"] = ""
    """Those that are no fault: a string in double quotes, or a package's function or constant."""
    lateral_subqueries: bool = False
    """A subquery in FROM sees the items before it, even without LATERAL."""
    joins_see_past_commas: bool = True
    """In `FROM a, b JOIN c ON ...`, the condition may name a."""
    recursion_needs_union: bool = True
    """A CTE without a UNION reads the table of its name, despite RECURSIVE."""
    implied_recursion: bool = False
    """The second half of a UNION may read its own CTE without RECURSIVE."""

    # Expressions
    structs: bool = True
    """`s.a` needs no parentheses, fields have lineage of their own, and `ARRAY<int>` is a type."""
    method_calls: bool = False
    """`name.upper()` is `upper(name)`."""
    methods: tuple[str, ...] = ()
    """Only these are called so. Before any other call, a name is a schema."""
    time_windows: bool = False
    """After `GROUP BY window(...)`, that key is a column called `window`."""
    aggregates: str = ""
    """The names of those that sqlglot takes for plain functions, between spaces."""
    calls_with_text_unit: tuple[str, ...] = ()
    """In these a unit is a value, so a bare word there is a column."""
    calls_with_keyword: tuple[str, ...] = ()
    """The first argument of these is a unit or a type, which sqlglot takes for a column."""
    combinators: bool = False
    """`sumIf(a, test)` has a filter, and `dictGet` reads a dictionary."""

    # The columns that a query gives
    unaliased_names: Literal["text", "operand", "function"] = "text"
    """What an output without an alias is called: its text. operand: a cast or a JSON path keeps
    the name that it is applied to. function: also, a call has its function's, as in PostgreSQL."""
    assigned_aliases: bool = False
    """`'name' = value` in a select list names an output."""
    table_functions: tuple[str, ...] = ()
    """Each is the name of a built-in one and then those of its columns, between spaces."""
    file_readers: tuple[str, ...] = ()
    """Table functions whose first argument is a path, beside those that start with `read_`."""
    star_skips_generated: bool = False
    values_columns: tuple[str, int] = ("column", 1)
    """What the names of the columns of VALUES start with, and the first one's number."""
    values_take_rows: bool = False
    """`VALUES ROW(1, 2)` has two columns, and not one struct."""
    values_is_query: bool = True
    """Otherwise sqlglot takes a leading VALUES for a name."""
    numbers_repeated_outputs: bool = False
    """A second `a` is called `a_1`."""
    repeated_output: str = "{name}_{number}"
    """That name, which may also hold the `{table}`."""
    columns_expression: bool = False
    """An output is repeated for each column that its COLUMNS(...) picks."""
    unnest: Literal["fields", "whole", "element", "generator", "flatten"] = "fields"
    """What unnesting an array of structs gives in FROM.

    fields: a column for each field. whole: one column, but the fields in a select list.
    element: one value, which the alias names; `FROM t.tags` also unnests. generator: `col`, from
    `explode`, also in a select list. flatten: the six columns of FLATTEN.
    """
    element_fields_are_columns: bool = True
    """The fields of an unnested `element` can be named without its alias."""
    pivot_names: Literal["value_alias", "alias_value", "value", "literal"] = "value_alias"
    """How PIVOT names a column after its value and its aggregate's alias.

    value: with the alias only if there are several aggregates. literal: with the value's quotes.
    """

    # Scripts
    procedural: str = ""
    """The language of its blocks, in `readers/sql/procedural/languages.py`."""
    psql_commands: bool = False
    """A backslash starts a command of the client."""
    variables: Literal["none", "marked", "bare"] = "none"
    """A query names one with a mark, as `$name` or `getvariable('name')`, or like a column."""
    set_variable_words: tuple[str, ...] = ()
    """One of these follows SET in an assignment."""
    declare_starts_block: bool = False
    from_names_target: bool = False
    """In `UPDATE t ... FROM t AS a`, both are the table that changes."""
    assignments_see_earlier: bool = False
    """In `SET a = 1, b = a`, b gets the new value of a."""
    select_into_creates_table: bool = False
    """Otherwise it sets a variable, even in dynamic SQL."""
    search_path_is_one_string: bool = False
    session_follows_create: bool = False
    """CREATE DATABASE and CREATE SCHEMA also USE it, and a bare USE names a database."""
    use_names_database: bool = False
    """Otherwise a bare USE names a schema."""
    inserts_skip_identity: bool = False
    """An INSERT without a list of columns gives no value for an IDENTITY column."""
    schema_holds_statements: bool = False
    """CREATE SCHEMA may go on, without semicolons, to create what is in it."""

    # Definitions
    tables_need_columns: bool = False
    """Otherwise a table may take them from its files or its options."""
    query_needs_as: bool = True
    """In CREATE TABLE ... AS SELECT."""
    typed_columns_match_by_name: bool = False
    """Where CREATE has both a query and columns with types. Otherwise they match by position."""
    any_words_are_a_type: bool = False
    column_options: tuple[str, ...] = ()
    """Further words that end a column's type or its default."""
    index_words: tuple[str, ...] = ()
    """Among the columns of CREATE TABLE, these start an index, or a default."""
    table_engines: bool = False
    """`CREATE TABLE a AS b` copies only columns, and a materialized view may fill a table."""
    default_format: str = ""
    """Of a table without USING. If it has one, most formats put partition columns last."""
    global_temporary_schema: str = ""
    """Where a GLOBAL TEMPORARY view goes."""
    partitions_are_tables: bool = False
    replaced_views_keep_comments: bool = False
    """Those of their columns."""
    keys_are_hints: bool = True
    """NOT ENFORCED is how every key is written, and does not take it back."""
    alter_verb_carries_over: bool = True
    """As in `ADD COLUMN a int, b int`."""
    unnamed_parameters: bool = False
    """A parameter of one word is a type, not a name."""
    overloads_in_one_statement: bool = False
    quoted_body: Literal["expression", "statement", "class", "text"] = "expression"
    """What the string in `CREATE FUNCTION ... AS '...'` holds. text: the function's value."""
    options_follow_body: bool = False
    only_volatile_functions_write: bool = False

    # What it can declare as an engine. The compiler makes up for what it cannot.
    is_engine: bool = False
    """`lineage compile` writes it, with a class in transpile/."""
    tool_connection: Literal["", "file", "libpq"] = ""
    """How a project that we write for another tool reaches it. Without one, none is written."""
    generated_columns: bool = False
    materialized_views: bool = False
    foreign_keys: bool = False
    checks: bool = False
    """CHECK and EXCLUDE constraints, and unique indexes that are partial or on expressions."""
    triggers: bool = False
    indexes: bool = False
    """Whether they are worth having. Without, a run keeps only those that are declared unique."""
    constraints: bool = True
    """Primary keys, unique indexes and defaults."""
    comments: bool = True
    not_null: bool = True
    temporary_tables: bool = True
    types_without_equality: tuple[str, ...] = ()
    reserved_schemas: tuple[str, ...] = ("information_schema", "pg_catalog")


TRAITS = {
    "postgres": Traits(
        unaliased_names="function",
        procedural="plpgsql",
        native=True,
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
        indexes=True,
        types_without_equality=("hll", "hll_hashval", "json", "point", "xml"),
    ),
    "duckdb": Traits(
        default_schema="main",
        system_columns=("rowid",),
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
        declare_starts_block=True,
        session_follows_create=True,
        use_names_database=True,
    ),
    "bigquery": Traits(
        procedural="bigquery",
        catalog_lists_fields=True,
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
        system_columns=("$bucket", "$file_modified_time", "$file_size", "$partition", "$path"),
        aggregates="""
            approx_most_frequent approx_set checksum geometric_mean histogram map_agg map_union
            merge multimap_agg numeric_histogram qdigest_agg reduce_agg tdigest_agg
        """,
        calls_with_text_unit=("DATE_ADD", "DATE_DIFF", "DATE_TRUNC"),
        values_columns=("_col", 0),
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
        value_words=("session_user", "system_user", "user", "$", "$action", "$identity"),
        methods=("exist", "getancestor", "getlevel", "nodes", "query", "tostring", "value"),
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
        system_columns=("$path", "$size", "$spectrum_oid", "deletexid", "insertxid", "oid"),
        psql_commands=True,
        select_into_creates_table=True,
        schema_holds_statements=True,
        tables_need_columns=True,
        unnamed_parameters=True,
        quoted_body="statement",
        only_volatile_functions_write=True,
        hash_marks_temporary=True,
        value_words=("current_user_id", "session_user", "user"),
        calls_with_keyword=("date_part", "pgdate_part"),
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
        value_words=("utc_date", "utc_time", "utc_timestamp"),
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
        declare_starts_block=True,
        tables_need_columns=True,
        keys_are_hints=False,
        remote_tables="link",
        views_try_own_schema=True,
        one_row_table="dual",
        value_words=(
            "connect_by_iscycle",
            "connect_by_isleaf",
            "currval",
            "dbtimezone",
            "nextval",
            "rownum",
            "sessiontimezone",
            "uid",
            "user",
        ),
        methods=("extract", "getclobval", "getnumberval", "getstringval"),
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
        columns_expression=True,
        table_functions=("numbers number", "numbers_mt number", "zeros zero"),
        file_readers=(
            "azureblobstorage",
            "deltalake",
            "file",
            "gcs",
            "hdfs",
            "iceberg",
            "s3",
            "url",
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
    file_readers=("cloud_files",),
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
