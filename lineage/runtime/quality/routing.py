"""Building a routed table: every row is judged once, and then kept, rejected or deduplicated."""

from collections import Counter

from lineage.compiler import trees
from lineage.compiler.audits import Companions, reads_only_verdicts
from lineage.compiler.statements import Statements
from lineage.model import fault
from lineage.model.quality import FLAGS, VERDICTS
from lineage.runtime.bookkeeping.accounts import DEDUPLICATED, PURGED, QUARANTINED
from lineage.runtime.context import Context
from lineage.runtime.quality.auditing import require_passing
from lineage.runtime.quality.journals import book, open_journal
from lineage.runtime.quality.rejects import Rejects


def route(context: Context, sql: Statements, input_state: str, *, is_new: bool) -> None:
    table, engine = sql.table, context.engine
    companions = Companions(table, context.project)
    early = [audit for audit in table.audits if reads_only_verdicts(audit)]
    judge = _Judge(context, sql, companions)
    rejects = None
    if table.lasting_journal:
        journal = open_journal(context, sql)
        rejects = Rejects(engine, sql, companions, context.errand.now)
        _settle(context, sql, rejects, judge)
    else:
        judge()
    require_passing(engine, sql, companions, early)
    if not is_new:
        context.objects.empty(sql)
    engine.execute(sql.insert(companions.kept()))
    if rejects:
        rejects.record(is_replay=table.name in context.errand.replay)
        book(context, journal)
        if table.routing and table.name in context.errand.replay:
            context.errand.replayed[table.routing.entity.name] = rejects.replayed()
    counts = _account(context, sql, rejects, book(context, sql, input_state))
    context.ledger.add(context.account(sql, "", counts))
    require_passing(engine, sql, companions, (one for one in table.audits if one not in early))
    engine.execute(f"DROP TABLE {VERDICTS}")


class _Judge:
    """Fills the temporary table VERDICTS, again on each call."""

    def __init__(self, context: Context, sql: Statements, companions: Companions) -> None:
        self._engine = context.engine
        self._create = f"CREATE TEMPORARY TABLE {VERDICTS} AS\n{sql.sql(companions.verdicts)}"
        if sql.abilities.indexes and sql.lasting_journal:  # in case the planner loops over rejects
            self._create += f"; CREATE INDEX ON {VERDICTS} USING hash (_source_row_id)"
        self._drop = ""

    def __call__(self) -> None:
        self._engine.execute(f"{self._drop}{self._create}; ANALYZE {VERDICTS}")
        self._drop = f"DROP TABLE {VERDICTS}; "


def _settle(context: Context, sql: Statements, rejects: Rejects, judge: _Judge) -> None:
    """Judge until the replayed rejects that feed the table are those that belong in it."""
    table, errand = sql.table, context.errand
    assert table.routing
    rejects.redact()
    judge()
    has_changed = rejects.follow_replaced_files()
    if table.name in errand.purge:
        purged = errand.purged[table.routing.entity.name] = rejects.purge()
        has_changed |= purged.resolved > 0
    if table.name in errand.replay:
        has_changed |= rejects.begin_replay()
    while has_changed or rejects.turn_back():
        judge()
        has_changed = False


def require_bronze(context: Context, sql: Statements) -> None:
    """Refuse to rebuild a table from a Bronze that has lost rows which the table holds."""
    if not sql.table.routing or sql.table.name not in context.ledger.tables:
        return
    feeds = [context.project.tables[feed.table] for feed in sql.table.routing.entity.feeds]
    feeds = [feed for feed in feeds if feed.name in context.ledger.tables]
    names = [sql.table_sql(feed) for feed in feeds]
    loaded = sum(context.ledger.tables[feed.name].row_count for feed in feeds)
    if sum(map(context.engine.count, names)) >= loaded:
        return
    if sql.lasting_journal and sql.lasting_journal.table.name in context.ledger.tables:
        names.append(sql.lasting_journal.name)
    places = " EXCEPT ".join(f"SELECT _file, _record FROM {name}" for name in (sql.name, *names))
    if lost := context.engine.count(f"({places}) AS lost"):
        raise fault(
            f"Bronze has lost {lost:,} of the rows that {sql.table.name} holds",
            sql.table.location,
            "load them again with `lineage run --reset`",
        )


def count_replayed(context: Context, bronze: Statements) -> int:
    """The rows that Bronze lacks, and that a replay has brought back from a journal."""
    built, selects = context.ledger.tables, []
    for entity in context.project.entities.values():
        for feed in (feed for feed in entity.feeds if feed.table == bronze.table.name):
            require_bronze(
                context, Statements(context.project.tables[entity.table], bronze.dialect)
            )
            if entity.quarantine and entity.quarantine.journal in built:
                journal = bronze.table_sql(context.project.tables[entity.quarantine.journal])
                selects.append(
                    f"SELECT _source_row_id FROM {journal} WHERE resolved_at = last_evaluated_at "
                    f"AND source_relation = {bronze.sql(trees.text(feed.name))}"
                )
    if not selects:
        return 0
    loaded = f"SELECT _source_row_id FROM {bronze.name}"
    return context.engine.count(f"({' UNION '.join(selects)} EXCEPT {loaded}) AS replayed")


def _account(
    context: Context, sql: Statements, rejects: Rejects | None, kept: int
) -> dict[tuple[str, str], int]:
    assert sql.table.routing
    engine = context.engine

    def by_rule(names: str, rows: str) -> Counter[str]:
        fired = f"(SELECT unnest({names}) AS name FROM {rows}) AS fired"
        return Counter(dict(engine.rows(f"SELECT name, COUNT(*) FROM {fired} GROUP BY name")))

    arrived, losers = engine.count(VERDICTS), f"{VERDICTS} AS v WHERE NOT v._won"
    flagged = f"{sql.name} WHERE NOT _quality_ok"
    fired, counts = by_rule(FLAGS, flagged), {("flagged", ""): engine.count(flagged)}
    if rejects:
        purged = f"v._won AND {rejects.is_purged()}"
        of_purged = by_rule("_fired", f"{VERDICTS} AS v WHERE {purged}")
        fired += of_purged + by_rule("failed_rules", f"{rejects.name} WHERE resolved_at IS NULL")
        counts |= {(PURGED, name): count for name, count in of_purged.items()}
        counts["dropped", PURGED] = engine.count(f"{VERDICTS} AS v WHERE {purged}")
        counts["journaled", QUARANTINED] = rejects.count()
        arrived += rejects.count_unloaded()
        losers += f" AND NOT {rejects.is_unresolved()}"
    counts["dropped", DEDUPLICATED] = engine.count(losers)
    if rejects:  # so that the audits do not look for them in the journal
        engine.execute(f"UPDATE {VERDICTS} AS v SET _won = FALSE WHERE {purged}")
    rules = (r.name for r in sql.table.routing.entity.rules if not r.is_latent or fired[r.name])
    counts |= {("fired", name): fired[name] for name in rules}
    return counts | {("in", ""): arrived, ("kept", ""): kept}
