"""What differs between dialects of SQL. `dialects.py` has the values for each.

Code asks for a trait, and never compares a dialect's name. A default is what most warehouses do.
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
    unpivot_labels_keep_case: bool = False
    """`a AS Jan` gives the text Jan."""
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
    server_readers: tuple[str, ...] = ()
    """Those whose arguments are a server, a table, and a password that must not be shown."""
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
    fields_by_position: bool = False
    """A struct that is stored or cast gives its fields in their order, whatever their names."""
    views_follow_renames: bool = False
    """A view keeps its table when that is renamed. Otherwise it reads whatever has the name."""
    session_schema: str = ""
    """A name that may be written before that of a temporary table, in lower case."""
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
    grants: bool = False
    row_id: str = ""
    """The system column that names a row while a statement is under way."""
    indexes: bool = False
    """Whether they are worth having. Without, a run keeps only those that are declared unique."""
    constraints: bool = True
    """Primary keys, unique indexes and defaults."""
    comments: bool = True
    not_null: bool = True
    temporary_tables: bool = True
    types_without_equality: tuple[str, ...] = ()
    reserved_schemas: tuple[str, ...] = ("information_schema", "pg_catalog")
