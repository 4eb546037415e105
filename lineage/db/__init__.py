"""Connections to DuckDB, PostgreSQL and Spark. Start at `open_database`, which gives an `Engine`.

A new engine is a subclass of `Engine` in a module of its own, and one entry in `_MODULES`.
"""

import os
import re
from contextlib import AbstractContextManager
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path

from lineage.db.engine import Engine, EngineError, Relation
from lineage.model import fault

__all__ = ["DEFAULT_DB", "Engine", "EngineError", "Relation", "open_database"]

DEFAULT_DB = "build/warehouse.duckdb"

_MODULES = {
    "": "duckdb",
    "postgresql": "postgres",
    "postgres": "postgres",
    "spark": "spark",
    "sc": "spark",
}
"""By URL scheme. Each module has a function `connect`, and its driver an extra of its name."""


def open_database(
    db: str | PathLike[str],
    *,
    write: bool = False,
    memory_limit: str | None = None,
    overloads: bool = False,
) -> AbstractContextManager[Engine]:
    """Open a DuckDB file or a database URL, inside a transaction that ends in a rollback.

    A writer has the database to itself, and keeps what it commits. A reader sees one snapshot,
    and needs no right but SELECT. `overloads` says that the writer has functions which share a
    name. Raises LineageError.
    """
    db = fspath(db)
    scheme = scheme_of(db)
    if scheme not in _MODULES:
        raise fault(f'there is no engine for "{scheme}://"', fix=FORMS)
    try:
        module = import_module(f"{__name__}.{_MODULES[scheme]}")
    except ModuleNotFoundError as error:
        raise fault(
            f"this database needs the package {error.name}",
            fix=f'install lineage with its extra: pip install ".[{_MODULES[scheme]}]"',
        ) from None
    opened: AbstractContextManager[Engine] = module.connect(db, write, memory_limit, overloads)
    return opened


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
    # The secret comes first: Windows would look for `//me:password@host/db` on the network.
    if _SECRET.search(db) or _names_a_server(_new_part(db)):
        raise fault("the database is not a file or a URL", fix=FORMS)
    return ""


def needs_pandas(db: str) -> bool:
    """Whether the engine's driver does, and so numpy too."""
    return _MODULES.get(scheme_of(db)) == _MODULES["sc"]


def _names_a_server(path: str) -> bool:
    has_marks = re.search("[:@]", path) and not path.lower().endswith(_FILE_ENDINGS)
    return bool(has_marks or _CONNECTION.search(path))


def _new_part(db: str) -> str:
    """What is not there yet. A drive, or a folder that is there, may have any name."""
    path = Path(os.path.expanduser(db))  # noqa: PTH111 (Path's raises for an unknown user)
    there = next(filter(os.path.exists, (path, *path.parents)), path.anchor)
    return path.relative_to(there).as_posix()
