"""One interface to every database that a model can run on."""

from contextlib import AbstractContextManager
from importlib import import_module
from os import PathLike, fspath

from lineage.model import fault
from lineage.runtime.engines.addresses import FORMS, scheme_of
from lineage.runtime.engines.base import Engine, EngineError, Relation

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
    and may create temporary tables. `overloads` says that the writer has functions which share a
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
