"""Reading a CSV file into typed batches, against DuckDB's bare read_csv, as whole processes.

This is the share of `lineage run` that no engine is part of.
"""

import sys
import tempfile
from pathlib import Path

import duckdb

from tests.benchmarks.measure import judge, least_cost

ROWS = 5_000_000
MODEL = """
bench:
  tables:
    claims:
      columns:
        - id: BIGINT
        - person: VARCHAR(15)
        - zip: VARCHAR(5)
        - admitted: DATE
        - days: INT
        - paid: NUMERIC(10,2)
"""
MAKE = """
COPY (SELECT i AS id, 'B' || hash(i) % 1000000000 AS person,
             lpad((i * 7 % 99999)::text, 5, '0') AS zip,
             DATE '2011-01-01' + (i % 3650)::int AS admitted, i % 30 AS days,
             (i % 1000000 / 100)::decimal(10, 2) AS paid
      FROM range($rows) AS numbers (i)) TO $path ({options})
"""
BARE = """
import duckdb, sys, tempfile
with tempfile.TemporaryDirectory() as folder, duckdb.connect(f"{folder}/bare.duckdb") as database:
    database.execute("CREATE TABLE claims AS FROM read_csv(?)", [f"{sys.argv[1]}/claims.csv"])
"""
OURS = f"""
import pathlib, sys
from lineage import load_project
from lineage.ingest import content_hash, find_files, Reading
(table,) = load_project({{"model.yaml": {MODEL!r}}}).tables.values()
(file,) = find_files([table], pathlib.Path(sys.argv[1])).files[table.name]
content_hash(file)
assert sum(map(len, Reading(file, table))) == int(sys.argv[2])
"""


def measure(rows, options="HEADER"):
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "claims.csv"))
        duckdb.execute(MAKE.format(options=options), {"rows": rows, "path": path})
        ours = least_cost(sys.executable, "-c", OURS, folder, rows, runs=2)
        bare = least_cost(sys.executable, "-c", BARE, folder, runs=2)
    print(f"{rows:,} rows, {options}: {ours.cpu:.2f} s, bare {bare.cpu:.2f} s")
    return ours, bare


def main():
    small, _ = measure(ROWS // 5)
    ours, bare = measure(ROWS)
    quoted, bare_quoted = measure(ROWS, "HEADER, FORCE_QUOTE *")
    holds = [
        judge("CPU against read_csv", ours.cpu / bare.cpu, 2),
        judge("the same with every field quoted", quoted.cpu / bare_quoted.cpu, 2.5),
        judge("memory for five times the rows", ours.megabytes / small.megabytes, 1.2),
    ]
    sys.exit(not all(holds))


if __name__ == "__main__":
    main()
