"""Tracing one Gold cell of the climate example with 5M readings, against the run that built it.

python -m tests.benchmarks.tracing [ROWS]
"""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import LINEAGE, cost, judge, least_cost
from tests.support import MODELS

PLACES = 30_000
DATA = """
COPY (
    SELECT (10000 + i % {places})::text AS zcta, DATE '2000-01-01' + (i // {places})::int AS date,
        round(250 + hash(i) % 6000 / 100, 2) AS tmax_k
    FROM range({rows}) AS rows (i)
) TO '{folder}/bronze_temperature.csv';
COPY (
    SELECT (10000 + i)::text AS zcta, 'City ' || i // 10 AS city, (10 + i // 600)::text AS state
    FROM range({places}) AS places (i)
) TO '{folder}/bronze_places.csv'
"""
CELLS = {
    "gold_state_days.mean_celsius": "state = '42' AND date = '2000-01-20'",
    "gold_city_heat.peak_fahrenheit": "city = 'City 1234'",
}


def main(rows=5_000_000):
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        data.mkdir()
        statement = DATA.format(rows=rows, places=PLACES, folder=data)
        cost(sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", statement)
        warehouse = "-m", MODELS / "climate", "--db", Path(scratch, "warehouse.duckdb")
        run = cost(LINEAGE, "run", *warehouse, "--data", data).cpu
        print(f"lineage run: {run:.2f} s")
        verdicts = []
        for cell, where in CELLS.items():
            trace = least_cost(LINEAGE, "trace", cell, "--where", where, *warehouse).cpu
            verdicts.append(judge(f"trace of {cell} ({trace:.2f} s) / run", trace / run, 0.25))
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
