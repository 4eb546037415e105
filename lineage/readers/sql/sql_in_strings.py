"""SQL that stands in strings: given to a function, built as it runs, or in another language."""

import re

from sqlglot import TokenType

from lineage.readers.sql.cursor import Cursor, phrases
from lineage.sql.parse.tokens import STRINGS, Tokens, places

_TAKES_SQL = phrases("""
    CROSSTAB CROSSTAB2 CROSSTAB3 CROSSTAB4 DBLINK_EXEC QUERY QUERY_TABLE QUERY_TO_XML TABLE_TO_XML
    TS_STAT
""")
"""Functions that run the text that they are given."""
_MAY_TAKE_SQL = re.compile("crosstab|dblink_exec|query|_to_xml|ts_stat", re.IGNORECASE)
HOLE = "lineage_unknown_part"
"""Stands for what is only put into dynamic SQL as it runs."""

_LITERAL = r"""(?:\"{3}.*?\"{3}|'{3}.*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`)"""
_DATABASE_CALL = re.compile(
    rf"\b(execute|prepare|cursor|spi_exec\w*|spi_query|spi_prepare|sql|sqlText|table)\s*[(:]\s*"
    rf"(?:(?P<constant>{_LITERAL}\s*[,)}}]|[){{])|(?P<plan>\w+\s*[,)]))?",
    re.DOTALL,
)


def passes_sql_text(code: Cursor) -> bool:
    """Whether it calls a function that runs the SQL in a string."""
    brackets = places(code.tokens, TokenType.L_PAREN) if _MAY_TAKE_SQL.search(code.text) else ()
    return any(takes_sql(code.tokens, at) for at in brackets)


def takes_sql(tokens: Tokens, bracket: int) -> bool:
    name = tokens[bracket - 1].text.upper()
    if name == "QUERY":  # also a common name, as in `WITH query (a) AS`
        is_method = tokens[bracket - 2].token_type is TokenType.DOT
        return not is_method and any(
            t.token_type in STRINGS for t in tokens[bracket + 1 : bracket + 2]
        )
    return name in _TAKES_SQL


def strings_of_program(text: str) -> tuple[list[str], bool]:
    """The strings that code in another language may send as SQL, and whether it builds others."""
    calls = list(_DATABASE_CALL.finditer(text))
    prepares = any("prepare" in call[1] for call in calls)
    is_built = any(
        "${" in call[0]
        or not (call["constant"] or (prepares and call["plan"] and "exec" in call[1]))
        for call in calls
    )
    literals = re.findall(_LITERAL, text, re.DOTALL) if calls else []
    inside = (one[3:-3] if one[:3] in ('"""', "'''") else one[1:-1] for one in literals)
    return [re.sub(r"\\([nt])?", lambda m: " " * bool(m[1]), one) for one in inside], is_built
