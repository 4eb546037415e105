"""One transaction that judges an entity's rejects again, as `lineage replay` does."""

from collections.abc import Iterator

from lineage.compiler import trees
from lineage.compiler.audits import Companions
from lineage.compiler.changes import Update
from lineage.compiler.rejects import SAME_ROW, RejectStatements
from lineage.compiler.statements import Statements
from lineage.compiler.targets.blueprint.journals import NOW, has_its_turn
from lineage.compiler.targets.sql.checks import failing
from lineage.compiler.targets.sql.quality import audited
from lineage.model.quality import (
    FAILED_RULES,
    FIRED,
    REJECTED,
    REPLAYED,
    RESOLVED_AT,
    ROW_ID,
    SOURCE,
    VERDICTS,
    WON,
)
from lineage.sql.names import table_node

_JUDGING = "_lineage_judging"
_JUDGE = f"CREATE TEMPORARY TABLE {VERDICTS} AS SELECT * FROM {_JUDGING}"


def replay_statements(sql: Statements) -> Iterator[str]:
    assert sql.lasting_journal
    companions = Companions(sql.table, sql.dialect.project)
    rejects = RejectStatements(sql, companions, NOW)
    yield "BEGIN"
    yield _require_bronze(sql, sql.lasting_journal)
    yield f"CREATE TEMPORARY VIEW {_JUDGING} AS\n{sql.sql(companions.verdicts)}"
    yield _JUDGE

    # A script cannot loop: it turns back the rejects that fail, then those that lose their keys.
    dating, letting_in = rejects.begin_replay()
    failed, lost = rejects.turn_back()
    yield str(dating)
    for update in (letting_in, failed, _failing_in_turn(sql, companions), failed, lost):
        yield from (str(update), f"DROP TABLE {VERDICTS}", _JUDGE)
    yield f"DROP VIEW {_JUDGING}"

    yield f"DELETE FROM {sql.name}"
    yield str(sql.insert(companions.kept()))
    yield from map(str, rejects.record(is_replay=True))
    yield from audited(sql, companions)
    yield "COMMIT"


def _failing_in_turn(sql: Statements, companions: Companions) -> Update:
    """Reopens the replayed rejects that would each take a key from the one before, and fail."""
    assert sql.lasting_journal
    values = {name: trees.column(name) for name in (SOURCE, ROW_ID, REPLAYED, REJECTED, FIRED)}
    turns = trees.select(values | {WON: has_its_turn(sql.table)}, table_node(None, VERDICTS))
    return Update(
        sql.lasting_journal.name,
        {RESOLVED_AT: "NULL", FAILED_RULES: "v._fired"},
        f"{SAME_ROW} AND v._replayed AND v._won AND v._rejected",
        "j",
        f"({sql.sql(companions.explicit(turns))}) AS v",
    )


def _require_bronze(sql: Statements, journal: Statements) -> str:
    """The table is filled again, so it may hold no row that only it has."""
    assert sql.table.routing
    tables = sql.dialect.project.tables
    feeds = [sql.table_sql(tables[feed.table]) for feed in sql.table.routing.entity.feeds]
    places = "\nEXCEPT ".join(
        f"SELECT _source_row_id FROM {name}" for name in (sql.name, *feeds, journal.name)
    )
    return failing(sql, places, f"Bronze has lost rows that {sql.table.name} holds")
