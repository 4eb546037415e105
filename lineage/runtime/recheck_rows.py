"""Checking keys and computing generated columns again, for rows that stay in a table."""

from lineage.compiler.statements import Statements
from lineage.db.changes import Update
from lineage.model import LineageError, TableKind, fault
from lineage.runtime.bookkeeping.outside_edits import has_row_hash, note_rows
from lineage.runtime.context import Context
from lineage.runtime.key_checks import require_valid
from lineage.runtime.steps import Step
from lineage.sql import trees
from lineage.sql.fingerprints import checksum

_FORMULAS = "formulas"
"""The note that says by which SQL a loaded table's generated columns were computed."""


def recheck_stored_rows(context: Context, step: Step) -> None:
    """Stop at another client's row that breaks a key, and bring generated columns up to date."""
    sql, ledger = step.sql, context.ledger
    if sql.kind != TableKind.TABLE or not context.engine.is_shared:
        return
    for member in filter(None, (*sql.members, sql.lasting_journal)):
        if member.table.name in ledger.tables and not has_row_hash(ledger, member.table.name):
            note_rows(ledger, member)
    is_edited = bool(context.states.edits_hash(step.table))
    if not sql.abilities.generated_columns:
        _compute_again(context, sql, is_edited)
    try:
        if is_edited:
            require_valid(context.engine, sql)
    except LineageError as error:
        found = error.diagnostics[0]
        message = f"after another client's changes, {found.message}"
        raise fault(message, found.location, "mend or delete that client's row") from None


def _compute_again(context: Context, sql: Statements, is_edited: bool) -> None:
    """Another client may have changed what they read, or our SQL for them may have been mended."""
    table, ledger = sql.table, context.ledger
    if not (sql.incoming.generated and (table.loading or is_edited)):
        return
    plain = [name for name in table.by_name if name not in sql.incoming.generated]
    held = sql.incoming.columns("held", plain)
    values = {
        sql.dialect.identifier(name): sql.sql(trees.substitute(value, held))
        for name, value in sql.incoming.generated.items()
    }
    if ledger.note(_FORMULAS, table.name) == checksum(values) and not is_edited:
        return
    ledger.set_note(_FORMULAS, table.name, checksum(values))
    differs = " OR ".join(f"held.{name} IS DISTINCT FROM ({v})" for name, v in values.items())
    update = Update(sql.name, values, differs, "held")
    if context.engine.rows(update.probe):
        context.engine.apply(update)
        context.book_added(table, 0)
        context.states.forget(table)
        if not is_edited:
            note_rows(ledger, sql)
