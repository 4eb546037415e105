"""Telling a database's URL from a file's name, and both from what is neither."""

import os
import re
from pathlib import Path

from lineage.model import fault

FORMS = "give --db a DuckDB file, or a URL such as postgresql://user@host/database or spark://local"

_URL = re.compile(r"([a-z][a-z0-9+]+)://", re.IGNORECASE)
_SECRET = re.compile(r":[^/\\]*@|(password|pwd|token|secret)\s*=", re.IGNORECASE)
_CONNECTION = re.compile(
    r":.*@|:/|[?;].*=|(^|\s)(host|hostaddr|port|dbname|user|service)\s*=",
    re.IGNORECASE | re.DOTALL,
)
_FILE_ENDINGS = (".duckdb", ".ddb", ".db")


def scheme_of(db: str) -> str:
    """Empty for a file. Raises LineageError, which quotes nothing, for any other connection string.

    Taken for a file, that would be printed with its password, and folders would be named after it.
    """
    if url := _URL.match(db):
        return url[1].lower()
    new = _new_part(db)
    names_a_server = re.search("[:@]", new) and not new.lower().endswith(_FILE_ENDINGS)
    if names_a_server or _CONNECTION.search(new) or _SECRET.search(db):
        raise fault("the database is not a file or a URL", fix=FORMS)
    return ""


def _new_part(db: str) -> str:
    """What is not there yet. A drive, or a folder that is there, may have any name."""
    path = Path(os.path.expanduser(db))  # noqa: PTH111 (Path's raises for an unknown user)
    there = next(filter(os.path.exists, (path, *path.parents)), path.anchor)
    return path.relative_to(there).as_posix()
