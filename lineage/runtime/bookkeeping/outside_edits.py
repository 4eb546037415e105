"""Noticing what other clients did to a table's rows.

The ledger has the number of the rows that we put in, and the sum of their hashes. A sum can follow
our own changes without a look at the other rows, and so keeps the mark of anyone else's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from typing import NamedTuple

from lineage.compiler.dependencies import checksum
from lineage.compiler.statements import Statements
from lineage.db import Engine, Relation, open_database
from lineage.db.engine import EMPTY_MARK
from lineage.model import Location, fault
from lineage.model.diagnostics import counted
from lineage.runtime.bookkeeping.ledger import SCHEMA, Ledger

_EXCUSED = "excused rows"
"""The kind of entry that counts the purged or replayed rows that a Bronze table may lack."""


class _Seal(NamedTuple):
    """The words of an entry's `rows_hash`."""

    version: str
    """The engine's. Another one may hash in another way."""
    total: int
    mark: str = ""
    """The engine's `change_mark`, when `drift` was worked out."""
    drift: int = 0


def seal(ledger: Ledger, sql: Statements) -> None:
    """Note the rows of a table that we have just filled."""
    if (engine := ledger.engine).is_shared:
        mark = engine.change_mark(sql.name)
        _note(ledger, sql.table.name, _Seal(engine.version, engine.hash_sum(sql.name), mark))


def excused(ledger: Ledger, name: str) -> int:
    entry = ledger.objects.get((_EXCUSED, name, ""))
    return int(entry.checksum) if entry else 0


def excuse(ledger: Ledger, sql: Statements, missing: int, ours: str) -> None:
    """The hashes of deleted rows are not known, so the sum starts again from those left."""
    engine, name = ledger.engine, sql.table.name
    if missing > excused(ledger, name) and engine.is_shared:
        _note(ledger, name, _Seal(engine.version, engine.hash_sum(sql.name, ours)))
    if missing != excused(ledger, name):
        ledger.enter(_EXCUSED, name, "", str(missing))


def is_sealed(ledger: Ledger, name: str) -> bool:
    return _noted(ledger, name) is not None


@contextmanager
def sealing(ledger: Ledger, sql: Statements, condition: str) -> Iterator[None]:
    """Note a change of ours, which touches only rows that meet the condition."""
    engine, known = ledger.engine, _noted(ledger, sql.table.name)
    if known is None:
        yield
        return
    is_current = known.mark == engine.change_mark(sql.name)
    total = known.total - engine.hash_sum(sql.name, condition)
    yield
    total += engine.hash_sum(sql.name, condition)
    mark = engine.change_mark(sql.name) if is_current else ""
    _note(ledger, sql.table.name, known._replace(total=total, mark=mark))


def drift(ledger: Ledger, name: str, table_sql: str, *, remember: bool) -> int:
    """A number that stands for all that other clients did to a table's rows, and is 0 for nothing.

    With `remember`, the rows are not hashed again until they change.
    """
    if (known := _noted(ledger, name)) is None:
        return 0
    mark = ledger.engine.change_mark(table_sql)
    if not mark or mark != known.mark:
        known = known._replace(mark=mark, drift=ledger.engine.hash_sum(table_sql) - known.total)
        if remember and mark:
            _note(ledger, name, known)
    return known.drift


def has_updates(ledger: Ledger, name: str, table_sql: str, ours: str = "TRUE") -> bool:
    """`ours` is a condition for the rows that we put in."""
    known = _noted(ledger, name)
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
        if (known := _noted(ledger, name)) and known.version != ledger.engine.version:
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


def _noted(ledger: Ledger, name: str) -> _Seal | None:
    entry = ledger.tables[name]
    match entry.rows_hash.split():
        case [version, total, mark, drift] if entry.row_count or not int(total):
            return _Seal(version, int(total), mark, int(drift))
        case [version, total] if entry.row_count:
            return _Seal(version, int(total))
    is_empty = ledger.engine.is_shared and not entry.row_count
    return _Seal(ledger.engine.version, 0, EMPTY_MARK) if is_empty else None


def _note(ledger: Ledger, name: str, known: _Seal) -> None:
    words = known if known.mark else known[:2]
    ledger.put(replace(ledger.tables[name], rows_hash=" ".join(map(str, words))))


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
