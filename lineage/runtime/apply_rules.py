"""Building a table with a ruleset: each row is judged once, then kept, rejected or deduplicated.

The statements are those of compiler/rule_statements.py. Here they are executed, and counted.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp

from lineage.compiler.checks import Check
from lineage.compiler.indexes_and_triggers import attachments
from lineage.compiler.rule_statements import Action, Loop, RuleStatements, is_loaded
from lineage.compiler.statements import Statements
from lineage.db.change_statements import Drop, Truncate, Update
from lineage.model.quality import ACCOUNTING_ROW, FAILED_RULES, FIRED, FLAGS, VERDICTS, WON, Rejects
from lineage.runtime.bookkeeping.accounts import DEDUPLICATED, PURGED, QUARANTINED, current_accounts
from lineage.runtime.bookkeeping.erasures import note_purge, note_purged_rows, note_redactions
from lineage.runtime.context import Context, Counts
from lineage.runtime.explain_failure import require_passing
from lineage.runtime.reject_journal import TOMBSTONES, RejectJournal, change_any, timestamp
from lineage.runtime.touched_rows import TOUCHED, TouchedRows
from lineage.sql import trees
from lineage.sql.names import name_of, table_references
from lineage.sql.parse.parser import sql as template


def apply_rules(
    context: Context, sql: Statements, input_state: str, *, is_new: bool, starts_over: bool
) -> None:
    table, engine, request = sql.table, context.engine, context.request
    assert table.ruleset
    rules = RuleStatements(sql, timestamp(request.now), TOMBSTONES)
    is_replay, rejects = table.name in request.replay, table.ruleset.rejects
    journal = _redacted_journal(context, rules, rejects) if rejects else None
    reads_back = journal and journal.feeds_table(is_replay=is_replay)
    verdicts = sql.rule_queries.verdicts if reads_back else sql.rule_queries.without_replayed()
    part = TouchedRows(context, rules, verdicts)
    touched = part if not (starts_over or is_replay) and part.judge(journal) else None
    if not touched:
        engine.apply(*rules.judge(sql.sql(verdicts)))
    if journal and rejects:
        _follow_and_purge(context, rules, journal, rejects)
    actions = rules.fill(is_replay=is_replay, is_empty=is_new)  # its loops are for rows read back
    _execute(context, rules, (a for a in actions if reads_back or not isinstance(a, Loop)), touched)
    if journal:
        journal.note_tombstones()
        note_purged_rows(context.ledger, rules.journal.table.name, *journal.count_purged())
        context.book(rules.journal.table, engine.count(rules.journal.name))
        if is_replay:
            request.replayed[table.relation] = journal.replayed()
    kept = engine.count(sql.name)
    context.book(table, kept, input_state)
    counts = _counts(context, rules, journal, kept)
    _execute(context, rules, rules.finish(), touched)
    if touched:
        counts["in", ""] += touched.others
        counts["dropped", DEDUPLICATED] += touched.others - touched.others_kept
        engine.apply(Drop(TOUCHED))
    context.account(table, {"": counts})


def _execute(
    context: Context, rules: RuleStatements, actions: Iterable[Action], touched: TouchedRows | None
) -> None:
    engine = context.engine
    for action in actions:
        match action:
            case Loop():
                while any(change_any(engine, update) for update in action.updates):
                    engine.apply(*rules.judge_again())
            case Check():
                if touched and VERDICTS in map(name_of, table_references(action.offenders)):
                    touched.within(action.offenders)
                require_passing(engine, rules.sql, [action])
            case Truncate() if touched:
                touched.remove()
            case Truncate():
                context.objects.empty(rules.sql)
            case Update():
                change_any(engine, action)
            case _:
                engine.apply(action)


def _redacted_journal(context: Context, rules: RuleStatements, rejects: Rejects) -> RejectJournal:
    _open_journal(context, rules.journal)
    journal = RejectJournal(context, rules)
    journal.redact()
    note_redactions(context.ledger, rejects.journal, rejects.redacted)
    return journal


def _follow_and_purge(
    context: Context, rules: RuleStatements, journal: RejectJournal, rejects: Rejects
) -> None:
    """The verdicts read the journal back, so they are made again if it changes."""
    table, engine, request = rules.sql.table, context.engine, context.request
    has_changed = journal.follow_replaced_files()
    if table.name in request.purge:
        purged = request.purged[table.relation] = journal.purge(rejects, request.now)
        has_changed |= purged.resolved > 0
        if purged.deleted:
            note_purge(context.ledger, rejects.journal)
    if has_changed:
        engine.apply(*rules.judge_again())


def _counts(
    context: Context, rules: RuleStatements, journal: RejectJournal | None, kept: int
) -> Counts:
    sql, engine = rules.sql, context.engine
    assert sql.table.ruleset

    def by_rule(listed: str, rows: exp.Expr, where: exp.Expr) -> Counter[str]:
        found: Counter[str] = Counter()
        for names, total in engine.rows(sql.count(rows, where, [listed])):
            found.update(dict.fromkeys(names, total))
        return found

    arrived, verdicts = engine.count(VERDICTS), trees.table(VERDICTS, "v")
    flagged = trees.stored(sql.table), template("NOT _quality_ok")
    fired, counts = by_rule(FLAGS, *flagged), {("flagged", ""): context.count(sql, *flagged)}
    has_lost = template("NOT v._won")
    if journal:
        is_open = "j.resolved_at IS NULL"
        is_purged = template("v._won AND purged", purged=rules.is_purged())
        of_purged = by_rule(FIRED, verdicts, is_purged)
        fired += of_purged + by_rule(FAILED_RULES, rules.rejects(), template(is_open))
        counts |= {(PURGED, name): total for name, total in of_purged.items()}
        counts["dropped", PURGED] = context.count(sql, verdicts, is_purged)
        counts["journaled", QUARANTINED] = journal.count(is_open)
        arrived += journal.count("j.resolved_at IS NULL AND NOT loaded", loaded=is_loaded())
        has_lost = template("NOT v._won AND NOT known", known=rules.is_known(template(is_open)))
    counts["dropped", DEDUPLICATED] = context.count(sql, verdicts, has_lost)
    if journal:  # so that the audits do not look for the purged rejects in the journal
        engine.apply(sql.update(VERDICTS, {WON: exp.false()}, is_purged, "v"))
    names = (r.name for r in sql.table.ruleset.rules if not r.is_latent or fired[r.name])
    counts |= {("fired", name): fired[name] for name in names}
    return counts | {("in", ""): arrived, ("kept", ""): kept}


def extend_history(context: Context, sql: Statements) -> None:
    """Complete the table that counts each rule's failures, and add its rows to its history.

    A purged reject still counts as rejected while Bronze has it: a purge mends no data.
    """
    engine, accounts = context.engine, current_accounts(context.ledger)

    def add(*key: str, **amounts: int) -> None:
        values = {c: template("x + n", x=trees.column(c), n=n) for c, n in amounts.items()}
        columns = map(trees.column, sql.table.grain_columns)
        where = trees.all_of(map(trees.equals, columns, map(trees.literal, key)))
        engine.apply(sql.update(sql.name, values, where))

    run = {"run_id": trees.literal(str(context.ledger.run))}
    engine.apply(sql.update(sql.name, run, exp.true()))
    for table in context.project.tables.values():
        account = accounts.get(table.name)
        if table.ruleset and account and (purged := account.dropped.get(PURGED)):
            whole = {"rows_evaluated": purged, "rows_quarantined": purged}
            entity = context.project.entities[table.relation]
            whole |= {"rows_deduped": -purged} if entity.dedupe or entity.has_history else {}
            add(table.relation, ACCOUNTING_ROW, **whole)
            for rule, total in account.purged.items():
                add(table.relation, rule, rows_failed=total)
    history = sql.lasting_journal
    assert history
    _open_journal(context, history)
    engine.apply(sql.append_to(history))
    context.book(history.table, engine.count(history.name))


def out_of_tolerance(context: Context, sql: Statements) -> Counts:
    """For the account of a reconcile check's table."""
    checks = context.project.reconciliations.values() if sql.table.audits else ()
    failing = trees.stored(sql.table), template("NOT within_tolerance")
    names = (check.name for check in checks if check.table == sql.table.name)
    return {("fired", name): context.count(sql, *failing) for name in names}


def _open_journal(context: Context, journal: Statements) -> None:
    """Create a lasting journal unless it is there, and keep other clients out of it."""
    ledger, name = context.ledger, journal.table.name
    if name not in ledger.tables:
        context.objects.create(journal)
    # Without inputs, it is not cleared away when the model stops defining it.
    context.definitions.store(journal.table, replace(ledger.tables[name], inputs="[]"))
    wanted = attachments(journal)
    context.objects.detach_others(journal.table, wanted)
    context.objects.attach(journal.table, wanted)
    context.engine.hold(journal.name)
