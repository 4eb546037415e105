"""Building a routed table: every row is judged once, and then kept, rejected or deduplicated."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp

from lineage.compiler.attachments import attachments
from lineage.compiler.audit_queries import Companions, reads_only_verdicts
from lineage.compiler.dependencies import fingerprint
from lineage.compiler.statements import Statements
from lineage.db import Engine
from lineage.db.changes import Analyze, Change, CreateAs, Drop, Insert, Update
from lineage.model import Location, fault
from lineage.model.datatype import TEXT
from lineage.model.quality import (
    FAILED_RULES,
    FILE,
    FIRED,
    FLAGS,
    OK,
    RECORD,
    VERDICTS,
    WHOLE_ENTITY,
    WON,
    Audit,
)
from lineage.runtime.bookkeeping.accounts import DEDUPLICATED, PURGED, QUARANTINED, current_accounts
from lineage.runtime.bookkeeping.erasures import note_purge, note_purged_rows, note_redactions
from lineage.runtime.context import Context, Counts
from lineage.runtime.explain_failure import shown_value
from lineage.runtime.reject_journal import Rejects
from lineage.sql import trees


def route(context: Context, sql: Statements, input_state: str, *, is_new: bool) -> None:
    table, engine = sql.table, context.engine
    companions = Companions(table, context.project)
    early = [audit for audit in table.audits if reads_only_verdicts(audit)]
    judge = _Judge(context, sql, companions)
    rejects = None
    if table.lasting_journal:
        journal = open_journal(context, sql)
        rejects = Rejects(engine, sql, companions, context.request.now)
        _settle(context, sql, rejects, judge)
    else:
        judge()
    require_passing(engine, sql, companions, early)
    if not is_new:
        context.objects.empty(sql)
    engine.apply(sql.insert(companions.kept()))
    if rejects:
        rejects.record(is_replay=table.name in context.request.replay)
        note_purged_rows(context.ledger, journal.table.name, *rejects.count_purged())
        context.book(journal.table, engine.count(journal.name))
        if table.routing and table.name in context.request.replay:
            context.request.replayed[table.routing.entity.name] = rejects.replayed()
    kept = engine.count(sql.name)
    context.book(table, kept, input_state)
    context.account(table, {"": _counts(context, sql, rejects, kept)})
    require_passing(engine, sql, companions, (one for one in table.audits if one not in early))
    engine.apply(Drop(VERDICTS))


class _Judge:
    """Fills the temporary table VERDICTS, again on each call."""

    def __init__(self, context: Context, sql: Statements, companions: Companions) -> None:
        self._engine = context.engine
        verdicts = sql.sql(companions.verdicts)
        self._create: list[Change] = [CreateAs(VERDICTS, verdicts, temporary=True)]
        if sql.abilities.indexes and sql.lasting_journal:  # in case the planner loops over rejects
            self._create.append(f"CREATE INDEX ON {VERDICTS} USING hash (_source_row_id)")
        self._drop: list[Change] = []

    def __call__(self) -> None:
        self._engine.apply(*self._drop, *self._create, Analyze(VERDICTS))
        self._drop = [Drop(VERDICTS)]


def _settle(context: Context, sql: Statements, rejects: Rejects, judge: _Judge) -> None:
    """Judge until the replayed rejects that feed the table are those that belong in it."""
    table, request = sql.table, context.request
    assert table.routing and table.routing.entity.quarantine
    quarantine = table.routing.entity.quarantine
    rejects.redact()
    note_redactions(context.ledger, quarantine.journal, quarantine.redacted)
    judge()
    has_changed = rejects.follow_replaced_files()
    if table.name in request.purge:
        purged = request.purged[table.routing.entity.name] = rejects.purge()
        has_changed |= purged.resolved > 0
        if purged.deleted:
            note_purge(context.ledger, quarantine.journal)
    if table.name in request.replay:
        has_changed |= rejects.begin_replay()
    while has_changed or rejects.turn_back():
        judge()
        has_changed = False


def _counts(context: Context, sql: Statements, rejects: Rejects | None, kept: int) -> Counts:
    assert sql.table.routing
    engine = context.engine

    def by_rule(names: str, rows: str) -> Counter[str]:
        found: Counter[str] = Counter()
        for fired, count in engine.rows(f"SELECT {names}, COUNT(*) FROM {rows} GROUP BY {names}"):
            found.update(dict.fromkeys(fired, count))
        return found

    arrived, losers = engine.count(VERDICTS), f"{VERDICTS} AS v WHERE NOT v._won"
    flagged = f"{sql.name} WHERE NOT {OK}"
    fired, counts = by_rule(FLAGS, flagged), {("flagged", ""): engine.count_rows(flagged)}
    if rejects:
        purged = f"v._won AND {rejects.is_purged()}"
        of_purged = by_rule(FIRED, f"{VERDICTS} AS v WHERE {purged}")
        fired += of_purged + by_rule(FAILED_RULES, f"{rejects.name} WHERE resolved_at IS NULL")
        counts |= {(PURGED, name): count for name, count in of_purged.items()}
        counts["dropped", PURGED] = engine.count_rows(f"{VERDICTS} AS v WHERE {purged}")
        counts["journaled", QUARANTINED] = rejects.count()
        arrived += rejects.count_unloaded()
        losers += f" AND NOT {rejects.is_unresolved()}"
    counts["dropped", DEDUPLICATED] = engine.count_rows(losers)
    if rejects:  # so that the audits do not look for them in the journal
        engine.apply(Update(VERDICTS, {WON: "FALSE"}, purged, "v"))
    rules = (r.name for r in sql.table.routing.entity.rules if not r.is_latent or fired[r.name])
    counts |= {("fired", name): fired[name] for name in rules}
    return counts | {("in", ""): arrived, ("kept", ""): kept}


def require_passing(
    engine: Engine, sql: Statements, companions: Companions, audits: Iterable[Audit]
) -> None:
    for audit in (audit for audit in audits if audit.blocking):
        names = audit.query.named_selects
        offenders = sql.sql(companions.explicit(audit.query))
        order = ", ".join(_ordering(sql, name) for name in (FILE, RECORD) if name in names)
        text = sql.dialect.type_sql(TEXT)
        shown = ", ".join(
            f"CAST({sql.dialect.identifier(name)} AS {text}) AS v{at}"
            for at, name in enumerate(names)
        )
        found = engine.rows(
            f"SELECT COUNT(*) OVER (), {shown} FROM ({offenders}) AS offenders "
            f"{'ORDER BY ' + order if order else ''} LIMIT 1"
        )
        for count, *values in found:
            row = dict(zip(names, values, strict=True))
            file, record = row.pop(FILE, None), row.pop(RECORD, None)
            details = [f"{name}: {shown_value(value)}" for name, value in row.items()]
            details += [f"{count - 1:,} more after it"] * (count > 1)
            raise fault(
                f"the audit {audit.name} stops the run: {audit.problem}"
                + (f" ({'; '.join(details)})" if details else ""),
                Location(file, int(record or 0)) if file else audit.location,
                audit.fix,
            )


def _ordering(sql: Statements, name: str) -> str:
    """The same on every engine, whatever its locale."""
    value: exp.Expr = trees.column(name)
    if name == FILE:
        value = exp.Collate(this=value, expression=trees.identifier("C"))
    return f"{sql.sql(value)} NULLS LAST"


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
