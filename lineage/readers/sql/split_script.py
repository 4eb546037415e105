"""A script, cut into its statements."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot.tokenizer_core import Token, TokenType

from lineage.model import Location
from lineage.readers.definitions import SourceFile
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.psql_commands import INCLUDE as INCLUDE
from lineage.readers.sql.psql_commands import without_commands
from lineage.sql.dialects import traits_of
from lineage.sql.parse.parser import tokenize
from lineage.sql.parse.repair_tokens import cut_long_names
from lineage.sql.parse.tokens import BRACKETS, closing, on_this_level, word_at, word_of

_SEMICOLON = TokenType.SEMICOLON
_ROUTINES = {"FUNCTION", "PROCEDURE", "TASK", "TRIGGER"}
_ENDS_OF_OTHER_BLOCKS = {"FOR", "IF", "LOOP", "REPEAT", "WHILE"}
_AFTER_NAME = {",", ")", "FROM"}
_STARTS_TRANSACTION = {";", "NAME", "TRANSACTION", "WORK"}


def statements(file: SourceFile, dialect: str) -> Iterator[Cursor]:
    """Raises LineageError if a quote is never closed."""
    if traits_of(dialect).psql_commands:
        file = replace(file, text=without_commands(file.text))
    tokens = script_tokens(file, 1, dialect)
    start = 0
    while start < len(tokens):
        end = _end(tokens, start, dialect)
        if end > start:
            yield Cursor(tokens[start:end], file, dialect)
        start = end + 1


def script_tokens(file: SourceFile, first_line: int, dialect: str) -> list[Token]:
    """Raises LineageError if a quote is never closed."""
    tokens = tokenize(file.text, Location(file.name, first_line), dialect)
    return cut_long_names(tokens, dialect, file.other_languages)


def _end(tokens: list[Token], start: int, dialect: str) -> int:
    head = [word_of(token) for token in tokens[start : start + 6]]
    if head[0] == "DECLARE" and traits_of(dialect).declare_starts_block:
        return _end_of_routine(tokens, start)
    if head[0] == "CREATE" and not {"TABLE", "VIEW"} & set(head[:4]):
        if "RULE" in head:
            return _end_of_rule(tokens, start)
        if _ROUTINES & set(head):
            return _end_of_routine(tokens, start)
    return _next_semicolon(tokens, start)


def _next_semicolon(tokens: list[Token], start: int) -> int:
    ends = (at for at in range(start, len(tokens)) if tokens[at].token_type is _SEMICOLON)
    return next(ends, len(tokens))


def _end_of_rule(tokens: list[Token], start: int) -> int:
    """A rule may hold several statements in parentheses."""
    ends = (at for at in on_this_level(tokens, start) if word_at(tokens, at) == ";")
    return next(ends, None) or _end_of_last(tokens, start)


def _end_of_last(tokens: list[Token], start: int) -> int:
    """The last statement needs no semicolon, but a stray bracket must not hide those after it."""
    depth = sum(BRACKETS.get(token.token_type, 0) for token in tokens[start:])
    is_whole = not depth and closing(tokens, start) == len(tokens)
    return len(tokens) if is_whole else _next_semicolon(tokens, start)


def _end_of_routine(tokens: list[Token], start: int) -> int:
    """The end of a statement whose body may be a block: `[DECLARE ...] BEGIN ... END`."""
    depth, is_declaring = 0, False
    for at in on_this_level(tokens, start):
        before, word, after = (word_at(tokens, place) for place in (at - 1, at, at + 1))
        if word == ";" and depth <= 0 and not is_declaring:
            return at
        if before == "." or (before == "AS" and after in _AFTER_NAME):
            continue
        if word == "DECLARE" and not depth:
            is_declaring = True
        elif word == "BEGIN" and after not in _STARTS_TRANSACTION:
            depth, is_declaring = depth + 1, False
        elif word == "CASE" and before != "END":
            depth += 1
        elif word == "END" and before != "AS" and after not in _ENDS_OF_OTHER_BLOCKS:
            depth -= 1
    is_open = depth > 0 or is_declaring
    return _next_semicolon(tokens, start) if is_open else _end_of_last(tokens, start)
