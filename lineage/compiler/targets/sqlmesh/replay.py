"""One transaction that judges an entity's rejects again, as `lineage replay` does."""

from collections.abc import Iterator

from lineage.compiler import trees
from lineage.compiler.audits import Companions
from lineage.compiler.statements import Statements
from lineage.compiler.targets.blueprint.journals import NOW, REJECT_KEY, merged_rejects
from lineage.compiler.targets.sql_checks import failing
from lineage.compiler.targets.sql_quality import audited
from lineage.model.quality import SUPERSEDED, VERDICTS

_JUDGING, _MERGED = "lineage_judging", "lineage_merged"

# In these, `j` is the journal and `v` the verdicts.
_SAME = "j.source_relation = v._source AND j._source_row_id = v._source_row_id"
_IS_NEW = f"j.resolved_at = {NOW}"
_FAILS = f"(v._won AND v._rejected OR {_IS_NEW} AND (v._rejected OR v._stops))"
_LOST = f"array_prepend(CAST('{SUPERSEDED}' AS TEXT), v._fired)"


def replay_statements(sql: Statements) -> Iterator[str]:
    table, journal = sql.table, sql.lasting_journal
    assert table.routing and journal
    companions, entity = Companions(table, sql.dialect.project), table.routing.entity

    def update(changes: str, where: str, rows: str = "") -> str:
        beside = f"FROM {rows} AS v\nWHERE {_SAME} AND" if rows else "WHERE"
        return f"UPDATE {journal.name} AS j SET {changes}\n{beside} {where}"

    yield "BEGIN"
    yield _require_bronze(sql, journal)
    yield f"CREATE TEMPORARY VIEW {_JUDGING} AS\n{sql.sql(companions.verdicts)}"
    yield update(f"last_evaluated_at = {NOW}", "j.resolved_at IS NULL")

    # Let in the rejects that Bronze no longer has, and turn back those that cannot stay. Those
    # that fail go first, so that none of them takes a key from one that passes.
    feeds = ", ".join(sql.sql(trees.text(feed.name)) for feed in entity.feeds)
    is_loaded = f"EXISTS (SELECT 1 FROM {_JUDGING} AS v WHERE {_SAME} AND NOT v._replayed)"
    unloaded = f"j.resolved_at IS NULL AND j.source_relation IN ({feeds}) AND NOT {is_loaded}"
    yield update(f"resolved_at = {NOW}", unloaded)
    loses = f"NOT v._won AND {_IS_NEW}" if entity.dedupe else "NOT v._won"
    for where, rules in ((_FAILS, "v._fired"), (_FAILS, "v._fired"), (loses, _LOST)):
        changes = f"resolved_at = NULL, failed_rules = {rules}"
        yield update(changes, f"v._replayed AND {where}", _JUDGING)

    yield f"CREATE TEMPORARY TABLE {VERDICTS} AS SELECT * FROM {_JUDGING}"
    yield f"DROP VIEW {_JUDGING}"
    yield f"DELETE FROM {sql.name}"
    yield sql.insert(companions.kept())
    merged = sql.sql(companions.explicit(merged_rejects(table, journal.table)))
    names = sql.names_sql(journal.table.by_name)
    yield f"CREATE TEMPORARY TABLE {_MERGED} AS\n{merged}"
    yield f"DELETE FROM {journal.name} WHERE {REJECT_KEY} IN (SELECT {REJECT_KEY} FROM {_MERGED})"
    yield f"INSERT INTO {journal.name} ({names})\nSELECT * FROM {_MERGED}"
    yield f"DROP TABLE {_MERGED}"
    rules = f"failed_rules = CASE WHEN v._rejected OR v._stops THEN v._fired ELSE {_LOST} END"
    yield update(rules, "NOT v._won AND j.resolved_at IS NULL", VERDICTS)
    yield from audited(sql, companions)
    yield "COMMIT"


def _require_bronze(sql: Statements, journal: Statements) -> str:
    """The table is filled again, so it may hold no row that only it has."""
    assert sql.table.routing
    tables = sql.dialect.project.tables
    feeds = [sql.table_sql(tables[feed.table]) for feed in sql.table.routing.entity.feeds]
    places = "\nEXCEPT ".join(
        f"SELECT _source_row_id FROM {name}" for name in (sql.name, *feeds, journal.name)
    )
    return failing(sql, places, f"Bronze has lost rows that {sql.table.name} holds")
