"""How the database describes a table or view, by which we know it as the one that we made."""

from dataclasses import replace
from os import PathLike

from lineage.compiler.dependencies import checksum
from lineage.runtime.bookkeeping.ledger import Ledger
from lineage.runtime.engines import Engine, Relation, open_database

_UNSETTLED = "unsettled"
"""In the place of the engine's version, until a view has been read back from the file."""


def shape_of(engine: Engine, found: Relation, *, is_new: bool = False) -> str:
    # The types of a DuckDB view's columns follow those of the tables that it reads.
    columns = found.columns if found.kind == "table" else ()
    lasting = checksum(found.kind, columns, found.has_comment)
    version = _UNSETTLED if is_new and found.query and engine.respells_views else engine.version
    return f"{lasting[:16]} {version} {checksum(found.query)[:16]}"


def is_same(before: str, now: str) -> bool:
    """Another version of the engine may print a view's query in another way."""
    (lasting, version, _), (lasting_now, version_now, _) = before.split(), now.split()
    return before == now or (lasting == lasting_now and version != version_now)


def note_shapes(ledger: Ledger, *, is_new: bool) -> None:
    """Describe again all that is still ours. `is_new` says that it is being written to a file."""
    engine, relations = ledger.engine, ledger.engine.relations()
    for entry in list(ledger.tables.values()):
        found = relations.get(engine.key(entry.name))
        if found and is_same(entry.shape, shape_of(engine, found)):
            ledger.put(replace(entry, shape=shape_of(engine, found, is_new=is_new)))


def has_unsettled(ledger: Ledger) -> bool:
    return any(_UNSETTLED in entry.shape for entry in ledger.tables.values())


def settle_shapes(db: str | PathLike[str]) -> None:
    """The database must be closed. Raises LineageError."""
    with open_database(db, write=True) as engine:
        note_shapes(Ledger(engine), is_new=False)
        engine.commit()
