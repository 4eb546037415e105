"""The names of tables in Spark's SQL. A session's view has no schema, so queries are respelt."""

from collections.abc import Callable, Iterator, Sequence

from sqlglot import Dialect
from sqlglot.tokenizer_core import Token, TokenType

from lineage.model import table_name

_SPARK = Dialect.get_or_raise("spark")
_OTHER_CLAUSES = frozenset(
    TokenType[word]
    for word in ("WITH", "VALUES", "WHERE", "GROUP_BY", "HAVING", "WINDOW", "ORDER_BY", "LIMIT")
)
_NOT_NAMES = _OTHER_CLAUSES | {TokenType.SELECT, TokenType.LATERAL, TokenType.L_PAREN}


def parts_of(written: str) -> list[str]:
    """Those of a dotted name, without their quotes."""
    # At the very start, a word such as `call` would be a command that swallows the rest.
    return [token.text for token in _SPARK.tokenize(f"({written})")[1:-1:2]]


def key_of(table: str) -> str:
    """The name under which the warehouse has a table."""
    return _key(parts_of(table))


def with_tables(query: str, view_of: Callable[[str], str | None]) -> str:
    """The query with each table's view in the place of its name, if `view_of` its key has one.

    >>> with_tables("SELECT extract(DAY FROM a.b) FROM a.b AS a, `C d`", lambda key: f"<{key}>")
    'SELECT extract(DAY FROM a.b) FROM <a.b> AS a, <c d>'
    """
    pieces, done = list[str](), 0
    for name in _table_names(_SPARK.tokenize(query)):
        if view := view_of(_key([token.text for token in name[::2]])):
            pieces += query[done : name[0].start], view
            done = name[-1].end + 1
    return "".join((*pieces, query[done:]))


def _key(parts: Sequence[str]) -> str:
    *schema, name = parts
    return table_name(schema[0] if schema else None, name).lower()


def _table_names(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """Where a FROM item starts: after FROM, JOIN, or a comma or a parenthesis of that clause."""
    kinds = [*(token.token_type for token in tokens), None]
    clauses: list[TokenType | None] = [None]  # the current one, for each open parenthesis
    starts_item = False
    for at, kind in enumerate(kinds[:-1]):
        if kinds[at - 1] in (TokenType.DOT, TokenType.ALIAS) and kind != TokenType.L_PAREN:
            continue  # a name, even if it is spelt like a keyword
        if starts_item and kind not in _NOT_NAMES:
            end = at + 3 if kinds[at + 1] == TokenType.DOT else at + 1
            if kinds[end] != TokenType.L_PAREN:
                yield tokens[at:end]
        is_in_from = clauses[-1] == TokenType.FROM
        if kind in (TokenType.L_PAREN, TokenType.L_BRACKET):
            clauses.append(TokenType.FROM if starts_item else None)
            continue
        starts_item = is_in_from and kind in (TokenType.JOIN, TokenType.COMMA)
        if kind in (TokenType.R_PAREN, TokenType.R_BRACKET):
            clauses.pop()
        elif kind == TokenType.SELECT or (is_in_from and kind in _OTHER_CLAUSES):
            clauses[-1] = kind
        elif kind == TokenType.FROM and clauses[-1] == TokenType.SELECT:
            starts_item = kinds[at - 1] != TokenType.DISTINCT
            clauses[-1] = kind if starts_item else TokenType.SELECT
