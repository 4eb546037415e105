"""Building a routed table: every row is judged once, and then kept, rejected or deduplicated."""

from collections import Counter

from lineage.compiler.audits import Companions, reads_only_verdicts
from lineage.compiler.changes import Analyze, Change, CreateAs, Drop, Update
from lineage.compiler.statements import Statements
from lineage.model.quality import FAILED_RULES, FIRED, FLAGS, OK, VERDICTS, WON
from lineage.runtime.bookkeeping.accounts import DEDUPLICATED, PURGED, QUARANTINED
from lineage.runtime.bookkeeping.erasures import note_purge, note_purged_rows, note_redactions
from lineage.runtime.context import Context, Counts
from lineage.runtime.quality.auditing import require_passing
from lineage.runtime.quality.journals import open_journal
from lineage.runtime.quality.rejects import Rejects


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
