"""Cutting a statement into its clauses, and putting those together as another statement."""

from collections.abc import Container, Sequence

from lineage.readers.sql.cursor import Cursor, phrases
from lineage.sql.parse.tokens import Tokens, written

Part = Cursor | str | None
_BEFORE_OPERAND = phrases("""
    . , = < > <= >= <> != + - / % || AND OR NOT DISTINCT IS LIKE BETWEEN WHERE SET ON JOIN FROM BY
    AS ORDER+BY SELECT
""")


def clause(cursor: Cursor, ends: Container[str]) -> Cursor:
    """As `until`, but not in a CASE, nor at what can only be a column. An end may be two words."""
    first, depth = cursor.at, 0
    while cursor:
        word, before = cursor.peek(), cursor.peek(-1)
        is_operand = before in _BEFORE_OPERAND or (before, word) == ("*", "OUTPUT")
        if not (depth or is_operand) and (word in ends or f"{word} {cursor.peek(1)}" in ends):
            break
        depth += (word == "CASE" and before != ".") - (word == "END" and depth and not is_operand)
        cursor.skip()
    return cursor.part(first, cursor.at)


def spliced(statement: Cursor, *parts: Part) -> Cursor:
    """Parts of the statement, with words of ours between them."""
    tokens: Tokens = []
    for part in filter(None, parts):
        place = tokens[-1] if tokens else statement.tokens[0]
        tokens += written(part, place) if isinstance(part, str) else part.tokens[part.at :]
    return Cursor(tokens, statement.file, statement.dialect)


def listed(separator: str, items: Sequence[Sequence[Part]]) -> list[Part]:
    return [part for item in items for part in (separator, *item)][1:]
