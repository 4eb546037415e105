"""Journals that keep their rows when their table is built again."""

from dataclasses import replace

from lineage.compiler.attachments import attachments
from lineage.compiler.dependencies import fingerprint
from lineage.compiler.statements import Statements
from lineage.runtime.context import Context


def open_journal(context: Context, sql: Statements) -> Statements:
    """Create the table's lasting journal unless it is there, and keep other clients out of it."""
    journal, ledger = sql.lasting_journal, context.ledger
    assert journal
    name = journal.table.name
    if name not in ledger.tables:
        context.objects.create(journal)
    # Without inputs, it is not cleared away when the model stops defining it.
    definition = fingerprint(journal.table, context.project)
    ledger.put(replace(ledger.tables[name], inputs="[]", definition=definition))
    wanted = attachments(journal)
    context.objects.detach_others(journal.table, wanted)
    context.objects.attach(journal.table, wanted)
    context.engine.hold(journal.name)
    return journal
