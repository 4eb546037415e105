"""The warning for a statement that moves data in a way that we do not follow."""

from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.script import Script

_AFTER_SUBJECT = {"(", "AS", "SET", "USING", "WHERE", "WHEN", "BEFORE", "AFTER", "INSTEAD", "BEGIN"}
_LONGEST = 12


def not_followed(cursor: Cursor, script: Script, what: str = "") -> None:
    script.diagnostics.warn(
        f"{what or _opening(cursor)} is not followed, so the data that it moves has no lineage",
        cursor.start,
        "to see it, write it as INSERT ... SELECT, CREATE TABLE AS or a view",
    )


def _opening(cursor: Cursor) -> str:
    """The statement's verb and subject, and none of its values."""
    opening = cursor.part(0, _LONGEST)
    opening.skip()
    while opening and not opening.at_string() and opening.peek() not in _AFTER_SUBJECT:
        opening.at += 1
    return " ".join(opening.part(0, opening.at).text.split())
