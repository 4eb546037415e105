"""Completing the scorecard with what only the bookkeeping knows, and keeping its history."""

from lineage.compiler.changes import Insert, Update
from lineage.compiler.statements import Statements
from lineage.model.quality import WHOLE_ENTITY
from lineage.runtime.bookkeeping.accounts import PURGED, current_accounts
from lineage.runtime.context import Context, Counts
from lineage.runtime.quality.journals import open_journal


def complete_scorecard(context: Context, sql: Statements) -> None:
    """A purged reject still counts as rejected while Bronze has it: a purge mends no data."""
    engine, accounts = context.engine, current_accounts(context.ledger)

    def adding(entity: str, rule: str, **amounts: int) -> Update:
        values = {name: f"{name} + ({amount})" for name, amount in amounts.items()}
        where = f"entity = {sql.literal(entity)} AND rule = {sql.literal(rule)}"
        return Update(sql.name, values, where)

    engine.apply(Update(sql.name, {"run_id": sql.literal(str(context.ledger.run))}))
    for entity in context.project.entities.values():
        account = accounts.get(entity.table)
        if not (account and (purged := account.dropped.get(PURGED))):
            continue
        whole = {"rows_evaluated": purged, "rows_quarantined": purged}
        whole |= {"rows_deduped": -purged} if entity.dedupe else {}
        engine.apply(
            adding(entity.name, WHOLE_ENTITY, **whole),
            *(adding(entity.name, rule, rows_failed=n) for rule, n in account.purged.items()),
        )
    history, columns = open_journal(context, sql), sql.identifiers(sql.table.by_name)
    engine.apply(Insert(history.name, f"SELECT {', '.join(columns)} FROM {sql.name}", columns))
    context.book(history.table, engine.count(history.name))


def out_of_tolerance(context: Context, sql: Statements) -> Counts:
    """For the account of a reconcile check's table."""
    checks = context.project.reconciliations.values() if sql.table.audits else ()
    failing = f"{sql.name} WHERE NOT within_tolerance"
    return {
        ("fired", c.name): context.engine.count_rows(failing)
        for c in checks
        if c.table == sql.table.name
    }
