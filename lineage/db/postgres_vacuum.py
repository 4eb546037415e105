"""Rewriting PostgreSQL's tables and statistics without the values that were deleted from them."""

import time
from collections.abc import Collection

from lineage.db.changes import Analyze
from lineage.db.engine import Engine, EngineError

_NEXT_TRANSACTION = "SELECT (txid_snapshot_xmax(txid_current_snapshot()) % 4294967296)::text"
_OLDER_TRANSACTION = """
    SELECT pid FROM pg_stat_activity
    WHERE pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    AND age($1::text::xid) < greatest(age(backend_xid),
        CASE WHEN coalesce(datname = current_database(), true) THEN age(backend_xmin) END)"""
_KEPT_NOTHING_OLDER = """
    SELECT age(relfrozenxid) <= age($1::text::xid) FROM pg_class WHERE oid = $2::text::regclass"""
_HAS_STATISTICS = """
    SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
    JOIN pg_stats AS s ON (s.schemaname, s.tablename) = (n.nspname, c.relname)
    WHERE c.oid = $1::text::regclass LIMIT 1"""
_FILE = "SELECT pg_relation_filenode($1::text::regclass)"
_FULL_NAME = """
    SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class
    WHERE oid = $1::text::regclass"""
_OWNS_DATABASE = """
    SELECT pg_has_role(datdba, 'USAGE') FROM pg_database WHERE datname = current_database()"""


def vacuum(engine: Engine, tables: Collection[str], patience: float) -> None:
    """Ends the transaction. Waits `patience` seconds for others. Raises EngineError."""
    tables = [engine.value(_FULL_NAME, [table]) for table in tables]
    engine.execute("COMMIT")
    now = engine.value(_NEXT_TRANSACTION)
    for table in (*tables, *["pg_statistic"] * engine.value(_OWNS_DATABASE)):
        deadline = time.monotonic() + patience
        while obstacle := _try_vacuum(engine, table, now):
            if time.monotonic() > deadline:
                raise EngineError(obstacle, "run again when that has ended")
            time.sleep(0.1)


def renew_statistics(engine: Engine, table: str) -> None:
    """They hold values too. ANALYZE leaves those of an empty table, so it is shown a blank row."""
    engine.hold(table)
    if engine.rows(_HAS_STATISTICS, [table]) and not engine.count(table):
        engine.apply(f"INSERT INTO {table} DEFAULT VALUES", Analyze(table), f"DELETE FROM {table}")
    else:
        engine.apply(Analyze(table))


def _try_vacuum(engine: Engine, table: str, now: str) -> str:
    """What stood in the way, if anything: VACUUM silently keeps a row that someone might see."""
    if older := engine.rows(_OLDER_TRANSACTION, [now]):
        return f"the server's process {older[0][0]} is in an older transaction"
    file = engine.value(_FILE, [table])
    engine.execute(f"VACUUM (FULL, SKIP_LOCKED) {table}")  # no lock_timeout without a transaction
    if file == engine.value(_FILE, [table]):
        return f"another client has a lock on {table}"
    if not engine.value(_KEPT_NOTHING_OLDER, [now, table]):
        return f"a prepared transaction or a replication slot needs the old rows of {table}"
    return ""
