"""Objects that only some engines have, and that stand for a table or describe one."""

from collections.abc import Callable, Collection

from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.script import Script

CREATORS: dict[str, Callable[[Cursor, Script, Collection[str]], None]] = {}
READERS: dict[str, Callable[[Cursor, Script], None]] = {}


def read_system_call(cursor: Cursor, script: Script) -> bool:
    """What follows EXEC, if it names a built-in procedure that we read. Otherwise passes nothing."""
    return False
