"""Rows that someone has deleted from Bronze, and that a table with a ruleset still holds.

Such a table is filled from Bronze each time, so it would lose them too.
"""

from collections.abc import Callable, Mapping, Sequence

from sqlglot import exp

from lineage.compiler.statements import FILE_ROWS, Statements
from lineage.db.changes import CreateAs, Drop
from lineage.ingest import DataFile
from lineage.model import Table, fault
from lineage.model.quality import FILE, RECORD, ROW_ID
from lineage.runtime.context import Context
from lineage.runtime.delivery import FileDelivery, contents
from lineage.runtime.reject_journal import TOMBSTONES
from lineage.sql import trees
from lineage.sql.parse.parser import sql as template

_LOST = "_lineage_lost"
_PLACE = (FILE, RECORD)


def require_bronze(context: Context, sql: Statements) -> None:
    """Refuse to fill a table again from a Bronze that has lost rows which the table holds."""
    places = _lost_places(context, sql)
    if lost := places and _count(context, sql, places):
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
    engine.apply(CreateAs(_LOST, sql.sql(places), temporary=True))
    wanted = {name for name, _ in engine.rows(sql.count(trees.table(_LOST), by=[FILE]))}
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
        read = trees.aliased(bronze.incoming.complete(bronze.source()), "r")
        rows = trees.typed_select(bronze.incoming.columns("r", feed.by_name), read)
        is_lost = template("lost._file = r._file AND lost._record = r._record")
        rows.join(trees.table(_LOST, "lost"), on=is_lost, copy=False)
        # The bookkeeping has never stopped counting them.
        before = engine.count(bronze.name)
        engine.receive(FILE_ROWS, FileDelivery(context, feed, files), bronze.insert(rows))
        restored += engine.count(bronze.name) - before
    engine.apply(Drop(_LOST))
    return restored


def count_replayed(context: Context, bronze: Statements) -> int:
    """The rows that Bronze lacks, and that a replay has judged from a journal or a purge deleted.

    Raises LineageError if Bronze lacks any other row of a table that it feeds.
    """
    tables = context.project.tables
    known: list[exp.Query] = []
    for table in tables.values():
        for feed in table.ruleset.feeds if table.ruleset else ():
            if feed.table != bronze.table.name:
                continue
            require_bronze(context, Statements(table, bronze.dialect))
            if (journal := table.reject_journal) and journal in context.ledger.tables:
                own = template("source_relation = feed", feed=feed.name)
                judged = template("last_evaluated_at IS NOT NULL AND own", own=own)
                known.append(_row_ids(trees.stored(tables[journal]), judged))
                known.append(_row_ids(trees.table(TOMBSTONES), own))
    if not known:
        return 0
    listed = _row_ids(trees.aliased(trees.union_all(known), "known"))
    return _count(context, bronze, listed.except_(_row_ids(trees.stored(bronze.table))))


def _row_ids(rows: exp.Expr, where: exp.Expr | None = None) -> exp.Select:
    return trees.select(trees.columns([ROW_ID]), rows, where)


def _count(context: Context, sql: Statements, rows: exp.Query) -> int:
    return int(context.engine.value(sql.count(trees.aliased(rows, "counted"))))


def _feeds(context: Context, sql: Statements) -> list[Table]:
    feeds = sql.table.ruleset.feeds if sql.table.ruleset else ()
    return [context.project.tables[f.table] for f in feeds if f.table in context.ledger.tables]


def _lost_places(context: Context, sql: Statements) -> exp.Query | None:
    """FILE and RECORD of each such row of the table. None if Bronze is whole."""
    built, feeds = context.ledger.tables, _feeds(context, sql)
    loaded = sum(built[feed.name].row_count for feed in feeds)
    counts = (context.engine.count(sql.table_sql(feed)) for feed in feeds)
    if sql.table.name not in built or sum(counts) >= loaded:
        return None
    held = trees.select(trees.columns(_PLACE), trees.aliased(trees.stored(sql.table), "held"))
    if sql.lasting_journal and sql.lasting_journal.table.name in built:  # it feeds those replayed
        is_replayed = template(
            "j._file = held._file AND j._source_row_id = held._source_row_id "
            "AND j.resolved_at = j.last_evaluated_at"
        )
        journal = trees.aliased(trees.stored(sql.lasting_journal.table), "j")
        held.where(exp.Not(this=trees.exists(journal, is_replayed)), copy=False)
    return held.except_(*(trees.select(trees.columns(_PLACE), trees.stored(f)) for f in feeds))
