"""A click in `lineage browse` on 5,000,000 rows, against the trace's own queries.

python -m tests.benchmarks.browsing [duckdb|postgres] [ROWS]

A click is the CPU time of the server for one request over HTTP, raw lines and HTML included. The
queries are the CPU time inside the engine for the same trace. Both count PostgreSQL's, on Linux.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

from lineage import load_project
from lineage.db import open_database
from lineage.tracer.results import Paging
from lineage.tracer.trace_cell import trace_cell
from lineage.tracing import Tracer
from tests.benchmarks.measure import LINEAGE, cost, judge
from tests.benchmarks.tracing import Case, database, process_status, write_files
from tests.server.conftest import Browsed

CASE = Case(
    """
    CREATE TABLE payments (id int, account int, branch int, day date, cents int);
    CREATE VIEW paid AS SELECT id, account, branch, day, cents * 0.01 AS dollars FROM payments;
    CREATE TABLE accounts AS SELECT account, sum(dollars) AS total FROM paid GROUP BY account;
    CREATE TABLE days AS SELECT day, max(dollars) AS highest FROM paid GROUP BY day;
    CREATE TABLE branches AS SELECT branch, sum(dollars) AS total FROM paid GROUP BY branch;
    """,
    5_000_000,
    {
        "payments": """
            SELECT i AS id, i % 50000 AS account, i % 5 AS branch,
                DATE '2020-01-01' + (i // 50000)::int AS day, hash(i) % 100000 AS cents
            FROM range({rows}) AS rows (i)"""
    },
    {
        "one row": ("paid", "dollars", {"id": "123456"}),
        "a sum of 100": ("accounts", "total", {"account": "77"}),
        "the highest of 50,000": ("days", "highest", {"day": "2020-01-03"}),
        "a sum of 1,000,000": ("branches", "total", {"branch": "3"}),
    },
)
CLICKS, LIMIT = 3, 2


def in_queries(project, db, table, column, row):
    """The CPU seconds that this process spends inside the engine's calls for a trace."""
    spent = []

    def timed(call):
        def run(*arguments):
            started = time.process_time()
            found = call(*arguments)
            spent.append(time.process_time() - started)
            return found

        return run

    with open_database(db) as engine:
        engine.rows, engine.execute = timed(engine.rows), timed(engine.execute)
        cell = f"{table}.{column}"
        trace_cell(Tracer(engine, project).behind(cell), cell, row, Paging())
    return sum(spent)


def clicks(model, db, data, engine_seconds):
    project = load_project(model)
    command = [LINEAGE, "browse", "--no-open", "-m", model, "--db", db, "--data", data]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        server = Browsed(process.stdout.readline().strip(), model, db)

        def click(table, column, row):
            before = sum(map(int, process_status(process.pid)[11:13]))
            answer = server.ask("story", table=table, why=column, row=json.dumps(row))
            assert "<mark" in answer["html"], answer
            after = sum(map(int, process_status(process.pid)[11:13]))
            return (after - before) / os.sysconf("SC_CLK_TCK")

        def mean(action, *arguments):
            before = engine_seconds()
            own = sum(action(*arguments) for _ in range(CLICKS))
            return (own + engine_seconds() - before) / CLICKS

        try:
            for name, cell in CASE.asked.items():
                first, whole = click(*cell), mean(click, *cell)
                queries = mean(in_queries, project, db, *cell)
                told = f"  {name}: click {whole:.2f} s (the server's first, {first:.2f}) / queries"
                yield judge(f"{told} {queries:.2f} s", whole / queries, LIMIT)
        finally:
            process.terminate()


def measure(engine, rows):
    with tempfile.TemporaryDirectory() as scratch, database(engine, scratch) as (db, seconds):
        model, data = write_files(CASE, rows, scratch)
        cost(LINEAGE, "run", "-m", model, "--db", db, "--data", data)
        print(engine)
        yield from clicks(model, db, data, seconds)


def main(engine=None, rows=0):
    engines = [engine] if engine else ["duckdb", "postgres"]
    verdicts = [holds for one in engines for holds in measure(one, int(rows))]
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
