"""Noticing what other clients did to a table's rows.

The ledger has the number of the rows that we put in, and the sum of their hashes. A sum can follow
our own changes without a look at the other rows, and so still shows anyone else's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from typing import NamedTuple

from lineage.compiler.statements import Statements
from lineage.db import Engine, Relation, open_database
from lineage.db.engine import EMPTY_MARK
from lineage.model import Location, fault
from lineage.model.diagnostics import counted
from lineage.runtime.bookkeeping.ledger import SCHEMA, Ledger
from lineage.sql.fingerprints import checksum

_ALLOWED_MISSING = "excused rows"
"""The note that counts the purged or replayed rows that a Bronze table may lack."""


class _RowHash(NamedTuple):
    """What an entry's `rows_hash` holds, separated by spaces."""

    version: str
    """The engine's. Another one may hash in another way."""
    total: int
    change_mark: str = ""
    """The engine's, when `edits_hash` was worked out."""
    edits_hash: int = 0


def note_rows(ledger: Ledger, sql: Statements) -> None:
    """Note the rows of a table that we have just filled."""
    if (engine := ledger.engine).is_shared:
        change_mark = engine.change_mark(sql.name)
        _store_hash(
            ledger, sql.table.name, _RowHash(engine.version, engine.hash_sum(sql.name), change_mark)
        )


def allowed_missing(ledger: Ledger, name: str) -> int:
    return int(ledger.note(_ALLOWED_MISSING, name) or 0)


def allow_missing(ledger: Ledger, sql: Statements, missing: int, ours: str) -> None:
    """The hashes of deleted rows are not known, so the sum starts again from those left."""
    engine, name = ledger.engine, sql.table.name
    if missing > allowed_missing(ledger, name) and engine.is_shared:
        _store_hash(ledger, name, _RowHash(engine.version, engine.hash_sum(sql.name, ours)))
    if missing != allowed_missing(ledger, name):
        ledger.set_note(_ALLOWED_MISSING, name, str(missing))


def has_row_hash(ledger: Ledger, name: str) -> bool:
    return _stored_hash(ledger, name) is not None


@contextmanager
def noting_change(ledger: Ledger, sql: Statements, condition: str) -> Iterator[None]:
    """Note a change of ours, which touches only rows that meet the condition."""
    engine, known = ledger.engine, _stored_hash(ledger, sql.table.name)
    if known is None:
        yield
        return
    is_current = known.change_mark == engine.change_mark(sql.name)
    total = known.total - engine.hash_sum(sql.name, condition)
    yield
    total += engine.hash_sum(sql.name, condition)
    change_mark = engine.change_mark(sql.name) if is_current else ""
    _store_hash(ledger, sql.table.name, known._replace(total=total, change_mark=change_mark))


def edits_hash(ledger: Ledger, name: str, table_sql: str, *, remember: bool) -> int:
    """A number that stands for all that other clients did to a table's rows, and is 0 for nothing.

    With `remember`, the rows are not hashed again until they change.
    """
    if (known := _stored_hash(ledger, name)) is None:
        return 0
    change_mark = ledger.engine.change_mark(table_sql)
    if not change_mark or change_mark != known.change_mark:
        known = known._replace(
            change_mark=change_mark, edits_hash=ledger.engine.hash_sum(table_sql) - known.total
        )
        if remember and change_mark:
            _store_hash(ledger, name, known)
    return known.edits_hash


def has_updates(ledger: Ledger, name: str, table_sql: str, ours: str = "TRUE") -> bool:
    """`ours` is a condition for the rows that we put in."""
    known = _stored_hash(ledger, name)
    return known is not None and known.total != ledger.engine.hash_sum(table_sql, ours)


def refuse_edits(
    ledger: Ledger, name: str, table_sql: str, at: Location | None, *, restores: bool
) -> None:
    """For a table that is to lose all its rows. With `restores`, deleted rows may come back."""
    ledger.engine.hold(table_sql)
    held = ledger.engine.count(table_sql)
    added = held - ledger.tables[name].row_count
    if added > 0:
        loss = f"the {counted(added, 'row')} that other clients added to it"
        raise fault(f"{name} must be built again, which would lose {loss}", at, _fix(table_sql))
    if added == 0:
        refuse_updates(ledger, name, table_sql, at)
    elif held and not restores:
        raise fault(
            f"{name} lacks {-added:,} of the rows that were put into it",
            at,
            "save the changes that you need, then build it again with --reset",
        )


def refuse_updates(
    ledger: Ledger, name: str, table_sql: str, at: Location | None, ours: str = "TRUE"
) -> None:
    if has_updates(ledger, name, table_sql, ours):
        loss, fix = "the changes that other clients made to its rows", _fix(table_sql)
        if (known := _stored_hash(ledger, name)) and known.version != ledger.engine.version:
            fix += (
                ". If no client changed a row of ours, the engine's new version hashes in another "
                f"way: `UPDATE {SCHEMA}.tables SET rows_hash = ''` and run again"
            )
        raise fault(f"{name} must be built again, which would lose {loss}", at, fix)


def _fix(table_sql: str) -> str:
    return (
        "save the rows that you need, in a data file if they are to stay; "
        f"then `DELETE FROM {table_sql}` and run again"
    )


def _stored_hash(ledger: Ledger, name: str) -> _RowHash | None:
    entry = ledger.tables[name]
    match entry.rows_hash.split():
        case [version, total, change_mark, edits] if entry.row_count or not int(total):
            return _RowHash(version, int(total), change_mark, int(edits))
        case [version, total] if entry.row_count:
            return _RowHash(version, int(total))
    is_empty = ledger.engine.is_shared and not entry.row_count
    return _RowHash(ledger.engine.version, 0, EMPTY_MARK) if is_empty else None


def _store_hash(ledger: Ledger, name: str, known: _RowHash) -> None:
    parts = known if known.change_mark else known[:2]
    ledger.put(replace(ledger.tables[name], rows_hash=" ".join(map(str, parts))))


_UNSETTLED = "unsettled"
"""In the place of the engine's version, until a view has been read back from the file."""


def described_shape(engine: Engine, found: Relation, *, is_new: bool = False) -> str:
    # The types of a DuckDB view's columns follow those of the tables that it reads.
    columns = found.columns if found.kind == "table" else ()
    lasting = checksum(found.kind, columns, found.has_comment)
    version = _UNSETTLED if is_new and found.query and engine.respells_views else engine.version
    return f"{lasting[:16]} {version} {checksum(found.query)[:16]}"


def is_same_shape(before: str, now: str) -> bool:
    """Another version of the engine may print a view's query in another way."""
    (lasting, version, _), (lasting_now, version_now, _) = before.split(), now.split()
    return before == now or (lasting == lasting_now and version != version_now)


def note_shapes(ledger: Ledger, *, is_new: bool) -> None:
    """Describe again all that is still ours. `is_new` says that it is being written to a file."""
    engine, relations = ledger.engine, ledger.engine.relations()
    for entry in list(ledger.tables.values()):
        found = relations.get(engine.key(entry.name))
        if found and is_same_shape(entry.shape, described_shape(engine, found)):
            ledger.put(replace(entry, shape=described_shape(engine, found, is_new=is_new)))


def has_unsettled(ledger: Ledger) -> bool:
    return any(_UNSETTLED in entry.shape for entry in ledger.tables.values())


def settle_shapes(db: str | PathLike[str]) -> None:
    """The database must be closed. Raises LineageError."""
    with open_database(db, write=True) as engine:
        note_shapes(Ledger(engine), is_new=False)
        engine.commit()
