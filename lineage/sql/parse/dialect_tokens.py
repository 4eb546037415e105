"""Text and tokens of other dialects than PostgreSQL, which sqlglot would refuse or misread.

An edit of the text keeps its length and its lines, so tokens still point into the file.
"""

import re
from collections.abc import Iterator

from sqlglot.tokenizer_core import TokenType

from lineage.sql.dialects import Traits
from lineage.sql.parse.tokens import (
    STRINGS,
    Tokens,
    closing,
    like,
    on_this_level,
    places,
    word_at,
    word_of,
    written,
)

PROGRAM_CELL = "PYTHON CELL"
"""The statement that stands for a notebook's cell in which another language uses Spark."""

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`"""
_VERSIONED = re.compile(
    rf"""{_QUOTED} | (?:--\s|\#)[^\n]*
    | (?P<opening>/\*M?!(?!999999)\d*) (?P<sql>(?:{_QUOTED}|/\*.*?\*/|[^'"`])*?) \*/ | /\*.*?\*/""",
    re.DOTALL | re.VERBOSE,
)
_HIVE_STATEMENT = re.compile(
    rf"\bCREATE\s+EXTERNAL\s+TABLE\b(?:{_QUOTED}|--[^\n]*|[^;])*", re.DOTALL | re.IGNORECASE
)
_AFTER_FROM = {
    TokenType[name]
    for name in "GROUP_BY HAVING ORDER_BY PIPE_GT QUALIFY SELECT WHERE WINDOW".split()
}
_MOST_TOKENS = 100_000
_CELL_END = re.compile(r"^(-- COMMAND -+)[ \t\r]*$", re.MULTILINE)
_MAGIC = re.compile(r"^-- MAGIC(?: +%(\w+))?", re.MULTILINE)


def plain_text(text: str, traits: Traits) -> str:
    """The text without the comment marks around SQL that runs, and without Hive's escapes.

    >>> plain_text("/*!50001 CREATE VIEW*/ v", Traits(runs_comments="versioned")).split()
    ['CREATE', 'VIEW', 'v']
    """
    if traits.runs_comments == "versioned" and ("/*!" in text or "/*M!" in text):
        return _VERSIONED.sub(_opened, text)
    if traits.runs_comments == "notebook" and text.startswith("-- Databricks notebook source"):
        parts = _CELL_END.split(text)
        return "".join(";".ljust(len(p)) if at % 2 else _cell(p) for at, p in enumerate(parts))
    if traits.hive_ddl and "\\" in text:
        return _HIVE_STATEMENT.sub(lambda ddl: re.sub(_QUOTED, _doubled_quotes, ddl[0]), text)
    return text


def _opened(comment: re.Match[str]) -> str:
    opening = comment["opening"]
    return f"{' ' * len(opening)}{comment['sql']}  " if opening else comment[0]


def _doubled_quotes(string: re.Match[str]) -> str:
    quote = string[0][0]
    return re.sub(r"\\(.)", lambda one: quote * 2 if one[1] == quote else one[0], string[0])


def _cell(text: str) -> str:
    first = _MAGIC.search(text)
    if first and first[1] == "sql":
        return _MAGIC.sub(lambda mark: " " * len(mark[0]), text)
    if first and first[1] in ("python", "scala") and re.search(r"\b(spark|dlt)\s*\.", text):
        return text.replace(first[0], f"{PROGRAM_CELL};--".ljust(len(first[0])), 1)
    return text


def join_names(tokens: Tokens, traits: Traits) -> None:
    """Make one token of `#t`, of `tempdb..#t`, and of `t@link.example.org`."""
    for at in places(tokens[:-1], TokenType.HASH) if traits.hash_marks_temporary else ():
        _join(tokens, at)
        while _touch(tokens, at) and word_at(tokens, at + 1)[:1].isalnum():  # as in `#1st`
            _join(tokens, at)
        if word_at(tokens, at - 3) == "TEMPDB" and word_at(tokens, at - 2) == ".":
            del tokens[at - 3 : at]
    for at in places(tokens, TokenType.VAR) if traits.remote_tables == "link" else ():
        if tokens[at].text.startswith("@") and at and _touch(tokens, at - 1):  # after quotes
            _join(tokens, at := at - 1)
        while "@" in tokens[at].text[1:] and word_at(tokens, at + 1) == "." and tokens[at + 2 :]:
            _join(tokens, at)
            _join(tokens, at)


def join_strings(tokens: Tokens) -> None:
    """`IDENTIFIER('a' || 'b')` is `IDENTIFIER('ab')`."""
    for at in places(tokens, TokenType.L_PAREN):
        if word_at(tokens, at - 1) == "IDENTIFIER":
            end = closing(tokens, at + 1)
            parts, signs = tokens[at + 1 : end : 2], tokens[at + 2 : end : 2]
            is_constant = all(part.token_type in (*STRINGS, TokenType.NUMBER) for part in parts)
            if signs and is_constant and all(sign.text == "||" for sign in signs):
                text = "".join(part.text for part in parts)
                tokens[at + 1 : end] = [like(parts[0], TokenType.STRING, text)]


def _touch(tokens: Tokens, at: int) -> bool:
    return at + 1 < len(tokens) and tokens[at].end + 1 == tokens[at + 1].start


def _join(tokens: Tokens, at: int) -> None:
    first, second = tokens[at], tokens.pop(at + 1)
    first.token_type, first.text, first.end = TokenType.VAR, first.text + second.text, second.end


_OTHER_SPELLINGS = {
    **{f"{first} {second}": first + second for first, second in ("<>", "<=", ">=", "!=")},
    "! <": ">=",
    "! >": "<=",
    ":: ACLITEM": "::text",
    "AT LOCAL": "",
    "NOT INDEXED": "",
    "USING _ )": ")",
    "WATERMARK _ DELAY OF INTERVAL _ _": "",
    "WITH TOTALS": "",
    "WITH ( NOLOCK ...": "",
    "WITH XMLNAMESPACES ( ... ,": "WITH",
    "WITH XMLNAMESPACES ( ...": "",
    **dict.fromkeys(("XMLSERIALIZE ( CONTENT", "XMLSERIALIZE ( DOCUMENT"), "CAST("),
}
"""Each `_` is any one token, and `...` is all up to the closing bracket, and that too."""


def rare_spellings(tokens: Tokens) -> None:
    for old, new in _OTHER_SPELLINGS.items():
        words = old.split()
        for at in reversed([at for at in range(len(tokens)) if word_at(tokens, at) == words[0]]):
            end = at
            for word in words:
                if word not in ("...", "_", word_at(tokens, end)):
                    break
                end = closing(tokens, end) + 1 if word == "..." else end + 1
            else:
                tokens[at:end] = written(new, tokens[at])


def array_paths(tokens: Tokens) -> None:
    """In FROM, `t.tags tag WITH OFFSET` and `t.parts[0].tags` are what UNNEST of them is."""
    for first in places(tokens, TokenType.SELECT, TokenType.UPDATE, TokenType.DELETE):
        for start in list(_from_items(tokens, first + 1))[::-1]:
            end = start + 1
            while (word := word_at(tokens, end)) in (".", "["):
                end = end + 2 if word == "." else closing(tokens, end + 1) + 1
            alias = end + (word_at(tokens, end) == "AS")
            after = alias + (word_at(tokens, alias) != "WITH")
            has_offset = (word_at(tokens, after), word_at(tokens, after + 1)) == ("WITH", "OFFSET")
            path = tokens[start:end]
            if len(path) > 1 and (has_offset or places(path, TokenType.L_BRACKET)):
                name = path[-1:] if after == end and word_of(path[-1]) != "]" else []
                opening, shutting = written("UNNEST(", path[0]), written(")", path[-1])
                tokens[start:end] = [*opening, *path, *shutting, *name]


def _from_items(tokens: Tokens, first: int, is_in_from: bool = False) -> Iterator[int]:
    for at in on_this_level(tokens, first):
        if (kind := tokens[at].token_type) in _AFTER_FROM:
            return
        starts = kind is TokenType.FROM and word_at(tokens, at - 1) != "DISTINCT"
        if starts or (is_in_from and kind in (TokenType.COMMA, TokenType.JOIN)):
            is_in_from = True
            yield at + 1
            if word_at(tokens, at + 1) == "(" and word_at(tokens, at + 2) != "WITH":
                yield from _from_items(tokens, at + 2, is_in_from=True)


def named_values(tokens: Tokens) -> None:
    """BigQuery's `WITH(a AS x + 1, a * a)` is `((x + 1) * (x + 1))`."""
    for at in places(tokens, TokenType.WITH):
        while (word_at(tokens, at + 1), word_at(tokens, at + 3)) == ("(", "AS"):
            commas = [n for n in on_this_level(tokens, at + 2) if word_at(tokens, n) == ","]
            if not commas:
                break
            name, comma, end = tokens[at + 2].text.lower(), commas[0], closing(tokens, commas[0])
            value = [tokens[at + 1], *tokens[at + 4 : comma], *written(")", tokens[comma])]
            for use in range(end - 1, comma, -1):
                is_name = tokens[use].text.lower() == name and tokens[use].token_type not in STRINGS
                is_value = (before := word_at(tokens, use - 1)) not in (".", "AS")
                is_value |= before == "AS" and use - 3 in commas
                if is_name and is_value and word_at(tokens, use + 1) != "(":
                    tokens[use : use + 1] = value
                if len(tokens) > _MOST_TOKENS:
                    return
            del tokens[at + 2 : comma + 1]
            if word_at(tokens, at + 3) != "AS":
                del tokens[at]
                break


def bulk_rows(tokens: Tokens) -> None:
    """`OPENROWSET(BULK 'path', ...) WITH (...)` reads a file."""
    for at in places(tokens, TokenType.L_PAREN):
        if (word_at(tokens, at - 1), word_at(tokens, at + 1)) == ("OPENROWSET", "BULK"):
            end = closing(tokens, at + 1)
            end = closing(tokens, end + 3) if word_at(tokens, end + 1) == "WITH" else end
            paths = [token for token in tokens[at:end] if token.token_type in STRINGS]
            name = like(tokens[at], TokenType.VAR, "read_bulk")
            tokens[at - 1 : end] = [name, tokens[at], *paths[:1]]
