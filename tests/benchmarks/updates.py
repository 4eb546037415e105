"""100 updates of a table of 1M rows, through `run` and executed directly.

    python -m tests.benchmarks.updates [--rows N] [--updates N] [POSTGRESQL_URL]

Both sides create and fill the table, and update it, in one transaction. The cost is the CPU time of
this process and, on Linux, that of the server's sessions. The database's tables are dropped.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psycopg

import lineage
from tests.benchmarks.measure import judge

SETUP = """
CREATE TABLE rates AS SELECT n AS kind, n % 7 AS rate FROM generate_series(0, 999) g (n);
CREATE TABLE items (id int PRIMARY KEY, kind int, units int NOT NULL, label text);
INSERT INTO items SELECT n, n % 1000, n % 50, 'item ' || n FROM generate_series(1, {rows}) g (n);
"""
KINDS = {
    "plain": "UPDATE items SET units = units + {n} WHERE kind % 10 = {n} % 10;\n",
    "of all rows": "UPDATE items SET units = units + {n};\n",
    "by key": "UPDATE items SET units = units + 1 WHERE id = {n} * 97;\n",
    "with FROM": "UPDATE items i SET units = i.units + r.rate FROM rates r "
    "WHERE r.kind = i.kind AND r.rate = {n} % 7;\n",
}
TOTAL = "SELECT sum(units::bigint * (id % 5)) FROM items"


def server_seconds(url):
    """Of the sessions that have ended."""
    if not url:
        return 0
    with psycopg.connect(url) as connection:
        own = Path(f"/proc/{connection.info.backend_pid}/stat").read_text().split()
        time.sleep(1)
    fields = Path(f"/proc/{own[3]}/stat").read_text().split()
    return (int(fields[15]) + int(fields[16])) / os.sysconf("SC_CLK_TCK")


def measured(work, url):
    """Its seconds, and what it leaves."""
    with tempfile.TemporaryDirectory() as folder:
        db = url or f"{folder}/bench.duckdb"
        connect = (lambda: psycopg.connect(url)) if url else (lambda: duckdb.connect(db))
        start = server_seconds(url) + time.process_time()
        work(db, connect)
        seconds = server_seconds(url) + time.process_time() - start
        with connect() as connection:
            total = connection.execute(TOTAL).fetchone()
            connection.execute(
                "DROP TABLE items; DROP TABLE rates; DROP SCHEMA IF EXISTS lineage CASCADE"
            )
        return seconds, total


def compare(kind, text, url):
    def directly(_, connect):
        with connect() as connection:
            connection.execute(f"BEGIN; {text} COMMIT")

    def through_us(db, _):
        lineage.run(lineage.load_project({"updates.sql": text}), db)

    (theirs, expected), (ours, found) = measured(directly, url), measured(through_us, url)
    assert found == expected
    engine = "PostgreSQL" if url else "DuckDB"
    return judge(f"{engine}, {kind}: {ours:.1f} s / {theirs:.1f} s", ours / theirs, 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("url", nargs="?", help="without one, DuckDB is measured")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--updates", type=int, default=100)
    parser.add_argument("--kind", choices=KINDS, action="append")
    options = parser.parse_args()
    setup = SETUP.format(rows=options.rows)
    warm = SETUP.format(rows=1) + KINDS["with FROM"].format(n=1)
    measured(lambda db, _: lineage.run(lineage.load_project({"a.sql": warm}), db), options.url)
    scripts = {
        kind: setup + "".join(KINDS[kind].format(n=n) for n in range(1, options.updates + 1))
        for kind in options.kind or KINDS
    }
    held = [compare(kind, text, options.url) for kind, text in scripts.items()]
    sys.exit(not all(held))
