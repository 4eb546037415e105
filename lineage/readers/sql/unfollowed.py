"""Warnings for SQL that moves data in a way that we do not follow."""

import re

from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.script import Borrowed, Script

_AFTER_SUBJECT = {"(", "AS", "SET", "USING", "WHERE", "WHEN", "BEFORE", "AFTER", "INSTEAD", "BEGIN"}
_LONGEST = 12
_WRITING = re.compile(
    r"\b(insert\s+into|merge\s+into|delete\s+from|update\s+(only\s+)?\S+(\s+\w+){0,2}\s+set)\b",
    re.IGNORECASE,
)


def writing_verb(code: str) -> str | None:
    """The first statement that changes rows, in code that we do not parse."""
    found = _WRITING.search(code)
    return found[0].split()[0].upper() if found else None


def not_followed(cursor: Cursor, script: Script, what: str = "") -> None:
    script.diagnostics.warn(
        f"{what or _opening(cursor)} is not followed, so the data that it moves has no lineage",
        cursor.start,
        "to see it, write it as INSERT ... SELECT, CREATE TABLE AS or a view",
    )


def warn_of_inherited_rows(script: Script) -> None:
    """A table is loaded or computed, so a parent cannot have both its own rows and a child's."""
    children = {
        script.target(entry.source): draft
        for draft in script.drafts
        for entry in draft.columns
        if isinstance(entry, Borrowed) and entry.inherits and not draft.dropped_in
    }
    for draft in script.drafts if children else ():
        for read in draft.references():
            parent = script.target(read)
            if parent in children and parent and read.node and not read.node.args.get("only"):
                script.diagnostics.warn(
                    f"through {parent.name}, {draft.name} also reads {children[parent].name}, "
                    "which inherits from it; that is not followed",
                    read.location,
                    f"write ONLY {parent.name}, and add its children with UNION ALL",
                )


def _opening(cursor: Cursor) -> str:
    """The statement's verb and subject, and none of its values."""
    opening = cursor.part(0, _LONGEST)
    opening.skip()
    while opening and not opening.at_string() and opening.peek() not in _AFTER_SUBJECT:
        if opening.peek(1) == "=":  # an option
            break
        opening.at += 1
    return " ".join(opening.part(0, opening.at).text.split())
