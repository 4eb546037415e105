"""Reading and making tokens."""

from collections.abc import Iterator
from functools import cache

from sqlglot import Dialect
from sqlglot.parsers.postgres import PostgresParser
from sqlglot.tokenizer_core import Token, TokenType

from lineage.sql.names import fold_name

Tokens = list[Token]

STRINGS = frozenset(kind for kind in TokenType if kind.name.endswith("STRING"))
QUOTED = STRINGS | {TokenType.IDENTIFIER}
ENDS_OPERAND = frozenset(
    {
        *PostgresParser.ID_VAR_TOKENS,
        *QUOTED,
        TokenType.NUMBER,
        TokenType.R_PAREN,
        TokenType.R_BRACKET,
    }
) - {TokenType.CASE, TokenType.ALL}
BRACKETS = {
    **dict.fromkeys((TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE), 1),
    **dict.fromkeys((TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE), -1),
}
"""What each does to the depth."""


def word_of(token: Token) -> str:
    """A keyword or a sign in upper case. Quoted text is no word."""
    return "" if token.token_type in QUOTED else token.text.upper()


def name_in(token: Token, dialect: str = "postgres") -> str:
    return fold_name(token.text, token.token_type in QUOTED, dialect)


def word_at(tokens: Tokens, at: int) -> str:
    return word_of(tokens[at]) if 0 <= at < len(tokens) else ""


def places(tokens: Tokens, *kinds: TokenType) -> list[int]:
    """Where these tokens stand, last first, so that an edit moves none that is still to come."""
    wanted = set(kinds)
    return [at for at, token in enumerate(tokens) if token.token_type in wanted][::-1]


def like(token: Token, token_type: TokenType, text: str) -> Token:
    return Token(token_type, text, token.line, token.col, token.start, token.end)


def written(text: str, place: Token) -> Tokens:
    """The tokens of a text of ours."""
    return [like(place, token.token_type, token.text) for token in _tokenized(text)]


@cache
def _tokenized(text: str) -> Tokens:
    return Dialect.get_or_raise("postgres").tokenize(text)


def closing(tokens: Tokens, inside: int) -> int:
    """Where the brackets around a place close; at the end if there are none."""
    depth = 0
    for at in range(inside, len(tokens)):
        depth += BRACKETS.get(tokens[at].token_type, 0)
        if depth < 0:
            return at
    return len(tokens)


def on_this_level(tokens: Tokens, at: int) -> Iterator[int]:
    """The places from `at` to the closing bracket, without those in further brackets."""
    while at < len(tokens) and (step := BRACKETS.get(tokens[at].token_type, 0)) >= 0:
        yield at
        at = closing(tokens, at + 1) + 1 if step else at + 1
