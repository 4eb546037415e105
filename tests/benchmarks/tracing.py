"""Tracing one cell, or following one record, against the run that built the warehouse.

python -m tests.benchmarks.tracing [duckdb|postgres] [CASE [ROWS]]

On PostgreSQL the server's CPU time is counted too, which needs Linux.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psycopg

from tests.benchmarks.measure import LINEAGE, cost, judge
from tests.support import MODELS, postgres_server


class Case(NamedTuple):
    model: Path | str
    rows: int
    files: dict
    """The query for each, in DuckDB's SQL."""
    asked: dict
    """Each cell with its condition, or record with None, and the share of the run it may cost."""


STOCK = """
SELECT 'w' || i % 50 AS site, 'art-' || i // 50 % 1000 AS article,
    DATE '2026-01-01' + (i // 50000)::int AS day, hash(i, {salt}) % 5100 AS quantity,
    i % 40 AS reserved, 1 + i % 900 AS cost_cents, ['ok', 'good', 'dmg'][1 + i % 3] AS state,
    'Imke' AS counted_by, 'S1' AS scanner
FROM range(0, {{rows}}, {step}) AS rows (i)"""
ONE_STOCK = "warehouse_id = 'W20' AND sku = '246' AND stock_date = '2026-01-01'"
PAYMENTS = """
CREATE TABLE payments (id int, account int, day date, amount int, note text);
CREATE TABLE balances AS SELECT id, account, day, note,
    sum(amount) OVER (PARTITION BY account ORDER BY day, id) AS balance,
    lag(amount) OVER (PARTITION BY account ORDER BY day, id) AS before
FROM payments;
CREATE TABLE latest AS
WITH ranked AS (
    SELECT *, row_number() OVER (PARTITION BY account ORDER BY day DESC, id) AS place FROM balances
), totals AS (SELECT account, sum(amount) AS total FROM payments GROUP BY account)
SELECT id, balance, total FROM ranked JOIN totals USING (account) WHERE place = 1;
"""
CASES = {
    "groups": Case(
        MODELS / "climate",
        5_000_000,
        {
            "bronze_temperature": """
                SELECT (10000 + i % 30000)::text AS zcta,
                    DATE '2000-01-01' + (i // 30000)::int AS date,
                    round(250 + hash(i) % 6000 / 100, 2) AS tmax_k
                FROM range({rows}) AS rows (i)""",
            "bronze_places": """
                SELECT (10000 + i)::text AS zcta, 'City ' || i // 10 AS city,
                    (10 + i // 600)::text AS state
                FROM range(30000) AS places (i)""",
        },
        {
            ("gold_state_days.mean_celsius", "state = '42' AND date = '2000-01-20'"): 0.25,
            ("gold_city_heat.peak_fahrenheit", "city = 'City 1234'"): 0.25,
        },
    ),
    "entities": Case(
        MODELS / "inventory",
        1_000_000,
        {
            "wms_stock/1": STOCK.format(salt=1, step=1),
            "wms_stock/2": STOCK.format(salt=2, step=20),
            "erp_sites": "SELECT 'W' || i AS code, i AS city, i AS region FROM range(50) s (i)",
            "erp_ledger": "SELECT 'W20' AS site, '01.01.2026' AS closed_on, 7 AS units",
        },
        {
            ("stock_level.on_hand", ONE_STOCK): 0.12,
            ("mart_stock.site_city", ONE_STOCK): 0.12,
            ("wms_stock/1.csv:12322", None): 0.25,  # a correction takes its key
            ("wms_stock/1.csv:12323", None): 0.25,
        },
    ),
    "windows": Case(
        PAYMENTS,
        5_000_000,  # at 2,000,000 on DuckDB, starting Python alone takes a fifth of the run
        {
            "payments": """
                SELECT i AS id, i % 50000 AS account, DATE '2020-01-01' + (i // 50000)::int AS day,
                    hash(i) % 1000 AS amount, md5(i::text) AS note
                FROM range({rows}) AS rows (i)"""
        },
        {
            ("balances.balance", "id = 123456"): 0.25,
            ("latest.total", "id % 50000 = 77"): 0.25,
            ("payments.csv:123458", None): 0.25,
        },
    ),
}


@contextmanager
def database(engine, scratch):
    """Its address, and a function for the CPU seconds of the server's ended processes."""
    if engine == "duckdb":
        yield Path(scratch, "warehouse.duckdb"), lambda: 0
        return
    with postgres_server() as port:
        url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        with psycopg.connect(url) as connection:
            server = process_status(connection.info.backend_pid)[1]

        def seconds():
            time.sleep(0.5)  # for the last session to end
            return sum(map(int, process_status(server)[13:15])) / os.sysconf("SC_CLK_TCK")

        yield url, seconds


def process_status(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def write_files(case, rows, scratch):
    """Returns the model's path and the data folder."""
    for name, query in case.files.items():
        file = Path(scratch, "data", f"{name}.csv")
        file.parent.mkdir(parents=True, exist_ok=True)
        copy = f"COPY ({query.format(rows=rows or case.rows)}) TO '{file}'"
        cost(sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", copy)
    if isinstance(case.model, Path):
        return case.model, Path(scratch, "data")
    Path(scratch, "model.sql").write_text(case.model)
    return Path(scratch, "model.sql"), Path(scratch, "data")


def measure(engine, name, rows):
    with tempfile.TemporaryDirectory() as scratch, database(engine, scratch) as (db, server):
        model, data = write_files(CASES[name], rows, scratch)

        def seconds(*command):
            before = server()
            return cost(LINEAGE, *command, "-m", model, "--db", db).cpu + server() - before

        run = seconds("run", "--data", data)
        print(f"{name} on {engine}, lineage run: {run:.2f} s")
        for (subject, where), limit in CASES[name].asked.items():
            command = ("trace", subject, "--where", where) if where else ("record", subject)
            least = min(seconds(*command) for _ in range(2))
            yield judge(f"  {command[0]} {subject} ({least:.2f} s) / run", least / run, limit)


def main(engine=None, case=None, rows=0):
    engines, names = [engine] if engine else ["duckdb", "postgres"], [case] if case else CASES
    verdicts = [ok for one in engines for name in names for ok in measure(one, name, int(rows))]
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
