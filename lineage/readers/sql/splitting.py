"""A script, cut into its statements."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sqlglot.tokenizer_core import Token, TokenType

from lineage.model import Location
from lineage.readers.definitions import SourceFile
from lineage.readers.sql.cursor import Cursor
from lineage.sql.parsing import tokenize
from lineage.sql.tokens.editing import word_of

_PSQL = re.compile(
    r"""
      --[^\n]* | /\*.*?\*/ | \bE'(?:\\.|[^'\\])*' | '[^']*' | "[^"]*"
    | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
    | (?P<copy>\bFROM\s+stdin\b[^;]*;)(?P<data>.*?^\\\.$)
    | \\(?P<command>[a-z!?.][^\n]*)
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_SEMICOLON = TokenType.SEMICOLON
_ROUTINES = {"FUNCTION", "PROCEDURE", "TASK", "TRIGGER"}
_ENDS_OF_OTHER_BLOCKS = {"FOR", "IF", "LOOP", "REPEAT", "WHILE"}


def statements(file: SourceFile, dialect: str) -> Iterator[Cursor]:
    """Raises LineageError if a quote is never closed."""
    if dialect == "postgres" and "\\" in file.text:
        file = replace(file, text=_PSQL.sub(_without_psql, file.text))
    tokens = tokenize(file.text, Location(file.name, 1), dialect)
    start = 0
    while start < len(tokens):
        end = _end(tokens, start)
        if end > start:
            yield Cursor(tokens[start:end], file, dialect)
        start = end + 1


def _without_psql(match: re.Match[str]) -> str:
    """Take out what psql does not send as SQL, and keep every line's number."""
    if match["copy"]:
        return match["copy"] + "\n" * match["data"].count("\n")
    if command := match["command"]:
        return f";{command};" if command.lower().startswith("copy ") else ";"
    return match[0]


def _end(tokens: list[Token], start: int) -> int:
    head = [word_of(token) for token in tokens[start : start + 6]]
    if head[0] == "CREATE" and not {"TABLE", "VIEW"} & set(head[:4]):
        if "RULE" in head:
            return _end_outside(tokens, start, {"("}, ")")
        if _ROUTINES & set(head):
            return _end_outside(tokens, start, {"BEGIN", "CASE"}, "END")
    ends = (at for at in range(start, len(tokens)) if tokens[at].token_type is _SEMICOLON)
    return next(ends, len(tokens))


def _end_outside(tokens: list[Token], start: int, openers: set[str], closer: str) -> int:
    """The end of a statement that holds other statements."""
    depth = 0
    words = ["", ""]
    for at in range(start, len(tokens)):
        words = [*words[-2:], word_of(tokens[at])]
        if words[2] == ";" and depth <= 0:
            return at
        if words[1] == "END":
            depth += words[2] in _ENDS_OF_OTHER_BLOCKS
        if words[1] not in (".", "AS"):
            depth += (words[2] in openers and words[1] != "END") - (words[2] == closer)
    return _end_outside(tokens, start, set(), closer) if depth > 0 else len(tokens)
