"""Rows that someone has deleted from Bronze, and that an entity or its journal still holds.

An entity is filled from Bronze each time, so it would lose them too.
"""

from collections.abc import Callable, Mapping, Sequence

from lineage.compiler.statements import FILE_ROWS, Statements
from lineage.db.changes import CreateAs, Drop, Insert
from lineage.ingest import DataFile
from lineage.model import Table, fault
from lineage.runtime.context import Context
from lineage.runtime.delivery import FileDelivery, contents
from lineage.runtime.reject_journal import TOMBSTONES

_LOST = "_lineage_lost"


def require_bronze(context: Context, sql: Statements) -> None:
    """Refuse to fill a table again from a Bronze that has lost rows which the table holds."""
    places = _lost_places(context, sql)
    if lost := places and context.engine.count_rows(f"({places}) AS lost"):
        raise fault(
            f"Bronze has lost {lost:,} of the rows that {sql.table.name} holds",
            sql.table.location,
            "with their files in the data folder, `lineage replay` reads these rows again, "
            "and `lineage run --reset` all",
        )


def restore_lost_rows(
    context: Context, sql: Statements, find: Callable[[], Mapping[str, Sequence[DataFile]]]
) -> int:
    """Read those that the table holds again, from files that are as they were loaded. How many?

    No other row comes back: it may have been deleted for a reason.
    """
    engine, restored = context.engine, 0
    if not (places := _lost_places(context, sql)):
        return 0
    engine.apply(CreateAs(_LOST, places, temporary=True))
    wanted = {name for (name,) in engine.rows(f"SELECT DISTINCT _file FROM {_LOST}")}
    for feed in _feeds(context, sql) if wanted else ():
        loaded = context.ledger.files.get(feed.name, {})
        there = [file for file in find()[feed.name] if file.name in wanted & loaded.keys()]
        files = {
            file: content
            for file, content in contents(engine, there).items()
            if content.digest == loaded[file.name].content_hash
        }
        if not files:
            continue
        bronze = Statements(feed, sql.dialect)
        rows = (
            f"SELECT r.* FROM ({bronze.rows_sql}) AS r "
            f"JOIN {_LOST} AS lost ON lost._file = r._file AND lost._record = r._record"
        )
        # The bookkeeping has never stopped counting them.
        before = engine.count(bronze.name)
        engine.receive(FILE_ROWS, FileDelivery(context, feed, files), Insert(bronze.name, rows))
        restored += engine.count(bronze.name) - before
    engine.apply(Drop(_LOST))
    return restored


def count_replayed(context: Context, bronze: Statements) -> int:
    """The rows that Bronze lacks, and that a replay has judged from a journal or a purge deleted.

    Raises LineageError if Bronze lacks any other row of an entity.
    """
    project = context.project
    selects: list[str] = []
    for entity in project.entities.values():
        for feed in (feed for feed in entity.feeds if feed.table == bronze.table.name):
            require_bronze(context, Statements(project.tables[entity.table], bronze.dialect))
            if entity.quarantine and entity.quarantine.journal in context.ledger.tables:
                journal = bronze.table_sql(project.tables[entity.quarantine.journal])
                own = f"source_relation = {bronze.literal(feed.name)}"
                selects += (
                    f"SELECT _source_row_id FROM {rows} {own}"
                    for rows in (
                        f"{journal} WHERE last_evaluated_at IS NOT NULL AND",
                        f"{TOMBSTONES} WHERE",
                    )
                )
    if not selects:
        return 0
    loaded = f"SELECT _source_row_id FROM {bronze.name}"
    return context.engine.count_rows(f"({' UNION '.join(selects)} EXCEPT {loaded}) AS replayed")


def _feeds(context: Context, sql: Statements) -> list[Table]:
    feeds = sql.table.routing.entity.feeds if sql.table.routing else ()
    return [context.project.tables[f.table] for f in feeds if f.table in context.ledger.tables]


def _lost_places(context: Context, sql: Statements) -> str:
    """A query for FILE and RECORD of each such row of the table. Empty if Bronze is whole."""
    built, feeds = context.ledger.tables, _feeds(context, sql)
    names = [sql.table_sql(feed) for feed in feeds]
    loaded = sum(built[feed.name].row_count for feed in feeds)
    if sql.table.name not in built or sum(map(context.engine.count, names)) >= loaded:
        return ""
    held = f"{sql.name} AS e"
    if sql.lasting_journal and sql.lasting_journal.table.name in built:  # it feeds those replayed
        held += (
            f" WHERE NOT EXISTS (SELECT 1 FROM {sql.lasting_journal.name} AS j "
            "WHERE j._file = e._file AND j._source_row_id = e._source_row_id "
            "AND j.resolved_at = j.last_evaluated_at)"
        )
    return " EXCEPT ".join(f"SELECT _file, _record FROM {rows}" for rows in (held, *names))
