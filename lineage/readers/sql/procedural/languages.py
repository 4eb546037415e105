"""What differs between procedural languages. A dialect names its own in its traits."""

from typing import Literal, NamedTuple

from lineage.sql.dialects import traits_of


class Language(NamedTuple):
    # What its usual client reads
    batch_end: str = ""
    """A pattern for a line that ends a statement, and any block that is still open."""
    client_line: str = ""
    """A pattern for a line that the client keeps to itself, where a statement could start."""
    call_line: str = ""
    """The same for a line that the client sends as a block, as in `EXEC load(1)`."""
    sets_delimiter: bool = False
    backslash_escapes: bool = False

    # Blocks
    needs_semicolons: bool = True
    """Without them there is no THEN or LOOP either: IF and WHILE take one statement."""
    blocks_in_scripts: bool = True
    """Otherwise they stand only in a routine's body, and BEGIN elsewhere opens a transaction."""
    declares_before_begin: bool = False
    body_follows: tuple[str, ...] = ()
    """A body that is not quoted starts after one of these, if not at BEGIN."""
    any_statement_is_body: bool = False

    # Variables and calls
    mark: Literal["", "@", ":"] = ""
    """What stands before a variable in a query. `@` is part of its name."""
    bare_names: Literal["variable", "column", "error", "outside queries"] = "column"
    """What a name means that both a variable and a column have."""
    has_structs: bool = False
    """Any variable may have fields."""
    bare_calls: bool = False
    """A procedure's name alone is a statement, and `list(1)` is an element."""
    undeclared_variables: bool = False
    """Any name with the mark is a variable of the session."""
    select_assigns: bool = False
    """`SELECT @v = x` sets a variable, and `SELECT x INTO t` makes a table."""
    keeps_value_without_rows: bool = False
    """SELECT leaves its variables as they were if it finds no row."""
    execute_takes_text: bool = False
    """Also without IMMEDIATE."""
    row_counts: tuple[str, ...] = ()
    """The names that tell whether the last statement found rows, or how many."""
    engine_values: str = ""
    """Variables that the engine sets, between spaces."""
    row_names: tuple[str, str] = ("new", "old")
    """In a trigger."""
    rows_are_tables: bool = False


_SQLPLUS = r"""
    (?:PRO(?:MPT)?|REM(?:ARK)?|SPO(?:OL)?|WHENEVER|SHOW?|(?:UN)?DEF(?:INE)?|CONN(?:ECT)?|COL(?:UMN)?
      |ACCEPT|PAUSE|HOST|CLEAR|TTITLE|TIMING|VAR(?:IABLE)?|PRINT|QUIT|DISCONNECT|DESC(?:RIBE)?
      |SET(?![ \t]+(?:TRANSACTION|ROLE|CONSTRAINTS?)\b)
    )(?![\w$\#])(?![ \t]*:=|[(.])[^\n]* | @[^\n]* | EXIT(?:[ \t]+(?:\d+|SUCCESS))?[ \t]*$
"""

LANGUAGES = {
    "": Language(blocks_in_scripts=False),
    "plpgsql": Language(
        blocks_in_scripts=False,
        declares_before_begin=True,
        bare_names="error",
        execute_takes_text=True,
        row_counts=("found", "row_count"),
        engine_values="""
            sqlerrm sqlstate tg_argv tg_level tg_name tg_nargs tg_op tg_relid tg_relname
            tg_table_name tg_table_schema tg_when
        """,
    ),
    "tsql": Language(
        batch_end=r"GO(?:[ \t]+\d+)?[ \t]*;?[ \t]*(?:--[^\n]*)?",
        client_line=r":[a-z][^\n]*",
        needs_semicolons=False,
        body_follows=("AS",),
        mark="@",
        bare_names="error",
        select_assigns=True,
        keeps_value_without_rows=True,
        row_counts=("@@rowcount",),
        row_names=("inserted", "deleted"),
        rows_are_tables=True,
    ),
    "plsql": Language(
        batch_end="/",
        client_line=_SQLPLUS,
        call_line=r"EXEC(?:UTE)?[ \t]+(?!IMMEDIATE\b)",
        declares_before_begin=True,
        body_follows=("IS", "AS"),
        mark=":",
        bare_calls=True,
        row_counts=("sql",),
        engine_values="dbms_utility deleting inserting sqlcode sqlerrm updating $$plsql_unit",
        row_names=(":new", ":old"),
    ),
    "mysql": Language(
        client_line=r"(?:SOURCE[ \t]|TEE[ \t]|\\)[^\n]* | (?:NO)?(?:WARNINGS?|TEE)[ \t]*$",
        sets_delimiter=True,
        backslash_escapes=True,
        any_statement_is_body=True,
        mark="@",
        bare_names="variable",
        undeclared_variables=True,
        row_counts=("row_count",),
        keeps_value_without_rows=True,
    ),
    "snowflake": Language(
        declares_before_begin=True,
        mark=":",
        bare_names="outside queries",
        row_counts=("sqlrowcount", "sqlfound", "sqlnotfound"),
        engine_values="sqlcode sqlerrm sqlstate :sqlcode :sqlerrm :sqlstate sqlid",
    ),
    "bigquery": Language(has_structs=True, row_counts=("@@row_count",)),
    "psm": Language(mark=":", has_structs=True),
    "sqlite": Language(blocks_in_scripts=False, client_line=r"\.[a-z][^\n]*"),
}


def language_of(dialect: str) -> Language:
    return LANGUAGES[traits_of(dialect).procedural]
