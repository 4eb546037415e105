"""Loading 5M rows with FILE, RECORD and a key check, against DuckDB's bare `read_csv`.

python -m tests.benchmarks.loading [ROWS]
"""

import sys
import tempfile
from pathlib import Path

import duckdb

from tests.benchmarks.measure import LINEAGE, cost, judge

MODEL = """
climate:
  tables:
    temperature:
      columns: [{tmmx: float}, {date: date}, {zcta: int}]
      primary_key: [zcta, date]
"""
BARE = """
import duckdb, sys
duckdb.connect(sys.argv[1]).execute("CREATE TABLE t AS FROM read_csv($1)", [sys.argv[2]]).close()
"""
ROWS = """
COPY (
    SELECT round(250 + hash(i) % 6000 / 100, 2) AS tmmx,
        DATE '2000-01-01' + (i // 30000)::int AS date, 10000 + i % 30000 AS zcta
    FROM range({rows}) AS rows (i)
) TO '{path}'
"""
MEMORY_LIMIT = "200MB"


def prepare(folder, rows):
    (folder / "data").mkdir(parents=True)
    (folder / "model.yaml").write_text(MODEL)
    # In a process of its own, since a child's peak memory starts from its parent's.
    statement = ROWS.format(rows=rows, path=folder / "data/temperature.csv")
    cost(sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", statement)
    return folder


def fresh(folder):
    (folder / "db.duckdb").unlink(missing_ok=True)
    return folder / "db.duckdb"


def load(folder, *options):
    return cost(LINEAGE, "run", "-m", folder, "--db", fresh(folder), *options)


def read_bare(folder):
    return cost(sys.executable, "-c", BARE, fresh(folder), folder / "data/temperature.csv")


def main(rows=5_000_000):
    with tempfile.TemporaryDirectory() as scratch:
        folder, triple = prepare(Path(scratch, "1"), rows), prepare(Path(scratch, "3"), 3 * rows)
        pairs = [(read_bare(folder), load(folder)) for _ in range(3)]
        bare, ours = map(min, zip(*pairs, strict=True))
        small, large = (load(f, "--memory-limit", MEMORY_LIMIT) for f in (folder, triple))
        with duckdb.connect(folder / "db.duckdb") as loaded:
            found = loaded.execute("SELECT count(*), max(_record) FROM temperature").fetchone()
        assert found == (rows, rows + 1), found
    print(f"read_csv: {bare.cpu:.2f} s, {bare.megabytes:.0f} MB")
    print(f"lineage run: {ours.cpu:.2f} s, {ours.megabytes:.0f} MB")
    print(f"with --memory-limit {MEMORY_LIMIT}: {small.megabytes:.0f} MB, {small.cpu:.2f} s")
    print(f"and three times the rows: {large.megabytes:.0f} MB, {large.cpu:.2f} s")
    verdicts = [
        judge("CPU time over read_csv's", ours.cpu / bare.cpu, 5),
        judge("peak memory for three times the rows", large.megabytes / small.megabytes, 1.25),
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
