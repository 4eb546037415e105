"""SQL as coloured HTML. sqlglot's tokenizer knows each dialect, and is far faster than Pygments."""

from functools import lru_cache

from markupsafe import Markup, escape
from sqlglot import Dialect
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

_LONGEST = 120_000
"""Longer SQL stays uncoloured, which keeps its page small."""


@lru_cache(maxsize=4096)
def highlight(sql: str, dialect: str) -> Markup:
    try:
        tokens = Dialect.get_or_raise(dialect).tokenize(sql) if len(sql) <= _LONGEST else []
    except TokenError:
        tokens = []
    parts: list[str] = []
    done = 0
    for token in tokens:
        end = token.end + 1
        if token.start >= done and (
            style := _style(token, sql[token.start : end], sql[end : end + 1])
        ):
            text = escape(sql[token.start : end])
            parts += escape(sql[done : token.start]), f'<span class="{style}">{text}</span>'
            done = end
    return Markup("".join((*parts, escape(sql[done:]))))


def _style(token: Token, text: str, following: str) -> str:
    kind = token.token_type
    if kind is TokenType.NUMBER:
        return "number"
    if kind.name.endswith("STRING"):
        return "string"
    if kind is TokenType.IDENTIFIER or not text[:1].isalpha():
        return ""
    if following == "(":
        return "call"
    # Unquoted names are in lower case, and sqlglot writes keywords in upper case.
    return "keyword" if text.isupper() else ""
