"""Noticing what other clients did to a table's rows, before we replace those rows.

The ledger has the number of the rows that we put in, and the sum of their hashes. A sum can follow
our own changes without a look at the other rows, and so keeps the mark of anyone else's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from lineage.compiler.statements import Statements
from lineage.model import Location, fault
from lineage.model.wording import counted
from lineage.runtime.bookkeeping.ledger import Ledger


def seal(ledger: Ledger, sql: Statements) -> None:
    """Note the rows of a table that we have just filled."""
    if ledger.engine.is_shared:
        _note(ledger, sql.table.name, ledger.engine.hash_sum(sql.name))


@contextmanager
def sealing(ledger: Ledger, sql: Statements, condition: str) -> Iterator[None]:
    """Note a change of ours, which touches only rows that meet the condition."""
    engine, known = ledger.engine, _noted(ledger, sql.table.name)
    if known is None:
        yield
        return
    known -= engine.hash_sum(sql.name, condition)
    yield
    _note(ledger, sql.table.name, known + engine.hash_sum(sql.name, condition))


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
    """`ours` is a condition for the rows that we put in."""
    known = _noted(ledger, name)
    if known is not None and known != ledger.engine.hash_sum(table_sql, ours):
        loss = "the changes that other clients made to its rows"
        raise fault(f"{name} must be built again, which would lose {loss}", at, _fix(table_sql))


def _fix(table_sql: str) -> str:
    return (
        "save the rows that you need, in a data file if they are to stay; "
        f"then `DELETE FROM {table_sql}` and run again"
    )


def _noted(ledger: Ledger, name: str) -> int | None:
    """Another version of the engine may hash in another way."""
    entry = ledger.tables[name]
    version, _, total = entry.rows_hash.rpartition(" ")
    if not entry.row_count and ledger.engine.is_shared:
        return 0
    return int(total) if total and version == ledger.engine.version else None


def _note(ledger: Ledger, name: str, total: int) -> None:
    ledger.put(replace(ledger.tables[name], rows_hash=f"{ledger.engine.version} {total}"))
