"""Journals that keep their rows when their table is built again."""

from dataclasses import replace

from lineage.compiler.attachments import attachments
from lineage.compiler.dependencies import fingerprint
from lineage.compiler.statements import Statements
from lineage.runtime.work import Work


def open_journal(work: Work, sql: Statements) -> Statements:
    """Create the table's lasting journal unless it is there, and keep other clients out of it."""
    journal, ledger = sql.lasting_journal, work.ledger
    assert journal
    name = journal.table.name
    if name not in ledger.tables:
        work.holdings.create(journal)
    # Without inputs, it is not cleared away when the model stops defining it.
    definition = fingerprint(journal.table, work.project)
    ledger.put(replace(ledger.tables[name], inputs="[]", definition=definition))
    wanted = attachments(journal)
    work.holdings.detach_others(journal.table, wanted)
    work.holdings.attach(journal.table, wanted)
    work.engine.hold(journal.name)
    return journal


def book(work: Work, member: Statements, input_state: str | None = None) -> int:
    """Enter the number of rows that a table now has, and return it."""
    rows = work.engine.count(member.name)
    work.update(member.table, rows - work.ledger.tables[member.table.name].row_count, input_state)
    return rows
