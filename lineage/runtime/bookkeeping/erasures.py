"""Clearing the database's files of the values that a purge or a redaction has removed.

No transaction can do that. So the run that removes them notes that it is due, and it is done after
the commit. If it fails, or the process is killed, the next run, replay or purge does it.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from os import PathLike

from lineage.db import open_database
from lineage.model import LineageError, Project, fault
from lineage.runtime.bookkeeping.ledger import ErasureEntry, Ledger
from lineage.runtime.bookkeeping.outside_edits import note_shapes

_IN_BRONZE = "purged rows in Bronze"


def note_purge(ledger: Ledger, journal: str) -> None:
    ledger.put(ErasureEntry(journal, "", is_done=not ledger.engine.keeps_old_bytes))


def note_purged_rows(ledger: Ledger, journal: str, in_bronze: int, total: int) -> None:
    """An erasure is due when Bronze holds the rows of fewer purged rejects than it did."""
    before = int(ledger.note(_IN_BRONZE, journal) or total)
    if in_bronze < before:
        note_purge(ledger, journal)
    if in_bronze != before or total:
        ledger.set_note(_IN_BRONZE, journal, str(in_bronze))


def note_redactions(ledger: Ledger, journal: str, redacted: Collection[str]) -> None:
    """An erasure is due for each column that was not redacted until now."""
    for entry in list(ledger.erasures.values()):
        is_lifted = entry.journal == journal and entry.redacted not in ("", *redacted)
        if is_lifted and entry.is_done:
            ledger.remove(entry)
    is_clean = ledger.is_new or not ledger.engine.keeps_old_bytes
    ledger.add(
        ErasureEntry(journal, name, is_done=is_clean)
        for name in redacted
        if (journal, name) not in ledger.erasures
    )


def due_erasures(ledger: Ledger) -> list[ErasureEntry]:
    return [entry for entry in ledger.erasures.values() if not entry.is_done]


def erase(db: str | PathLike[str], project: Project, label: str, memory_limit: str | None) -> None:
    """Do those that are due. The database must be closed. Raises LineageError."""
    try:
        with open_database(db, write=True, memory_limit=memory_limit) as engine:
            ledger = Ledger(engine)
            due, last_run = due_erasures(ledger), ledger.last_run()
            names = _with_bronze({entry.journal for entry in due}, project)
            tables = (ledger.objects.get(("table", name, name)) for name in names)
            if engine.respells_views:
                note_shapes(ledger, is_new=True)
            with engine.erasing({table.sql_name for table in tables if table}):
                for entry in due if ledger.last_run() == last_run else ():  # else that run erases
                    ledger.put(replace(entry, is_done=True))
    except LineageError as error:
        cause = error.diagnostics[0]
        raise fault(
            f"the work is kept, but the files of {label} still hold values "
            f"that were purged or redacted: {cause.message}",
            fix=cause.fix or "mend that, and run again",
        ) from None


def widen_format(db: str | PathLike[str], memory_limit: str | None) -> None:
    """Rewrite the files so that more clients can open them. A failure leaves them as they were."""
    with (
        suppress(LineageError),
        open_database(db, write=True, memory_limit=memory_limit) as engine,
    ):
        note_shapes(Ledger(engine), is_new=True)
        with engine.erasing(()):
            pass


def _with_bronze(journals: set[str], project: Project) -> set[str]:
    """A reject's row was in Bronze too, and may have been deleted from there."""
    served = (t.ruleset for t in project.tables.values() if t.reject_journal in journals)
    return journals | {feed.table for ruleset in served if ruleset for feed in ruleset.feeds}
