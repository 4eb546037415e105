"""Completing the scorecard with what only the bookkeeping knows, and keeping its history."""

from lineage.compiler.statements import Statements
from lineage.model.quality import WHOLE_ENTITY
from lineage.runtime.bookkeeping.accounts import PURGED, current_accounts
from lineage.runtime.context import Context
from lineage.runtime.quality.journals import book, open_journal


def complete_scorecard(context: Context, sql: Statements) -> None:
    """A purged reject still counts as rejected while Bronze has it: a purge mends no data."""
    engine, accounts = context.engine, current_accounts(context.ledger)
    update, row = f"UPDATE {sql.name} SET", "WHERE entity = $2 AND rule = $3"
    engine.execute(f"{update} run_id = $1", [str(context.ledger.run)])
    for entity in context.project.entities.values():
        account = accounts.get(entity.table)
        if not (account and PURGED in account.dropped):
            continue
        changes = "rows_evaluated = rows_evaluated + $1, rows_quarantined = rows_quarantined + $1"
        changes += ", rows_deduped = rows_deduped - $1" if entity.dedupe else ""
        whole = [account.dropped[PURGED], entity.name, WHOLE_ENTITY]
        engine.execute(f"{update} {changes} {row}", whole)
        for rule, count in account.purged.items():
            engine.execute(
                f"{update} rows_failed = rows_failed + $1 {row}", [count, entity.name, rule]
            )
    history = open_journal(context, sql)
    names = sql.names_sql(sql.table.by_name)
    engine.execute(f"INSERT INTO {history.name} ({names}) SELECT {names} FROM {sql.name}")
    book(context, history)


def out_of_tolerance(context: Context, sql: Statements) -> dict[tuple[str, str], int]:
    """For the account of a reconcile check's table."""
    checks = context.project.reconciliations.values() if sql.table.audits else ()
    failing = f"{sql.name} WHERE NOT within_tolerance"
    return {
        ("fired", c.name): context.engine.count(failing)
        for c in checks
        if c.table == sql.table.name
    }
