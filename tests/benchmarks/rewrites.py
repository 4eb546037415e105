"""What PostgreSQL's meaning costs on DuckDB: each rewrite against DuckDB's own operation.

The SQL is that which a run fills a table with. DuckDB's own `/` gives a float.
"""

import sys
import time

import duckdb

from lineage.readers import load_project
from lineage.sql.explicit import explicit_query
from lineage.transpile import get_dialect

ROWS = 2_000_000
TABLE = """CREATE TABLE t (
    i int, n numeric(12,3), u numeric, digits text, day text, p numeric, q numeric)"""
FILL = f"""
CREATE TABLE t AS SELECT
    r::INTEGER AS i, (r / 7)::DECIMAL(12,3) AS n, (r / 7 + 1)::DECIMAL(38,20) AS u,
    r::VARCHAR AS digits, (DATE '2000-01-01' + (r % 5000)::INTEGER)::VARCHAR AS day,
    (r * 0.37)::DECIMAL(38,20) AS p, (r % 977 * 0.25 + 1)::DECIMAL(38,20) AS q
FROM range({ROWS}) AS numbers (r)"""

# What a model says, and the nearest that DuckDB has.
PAIRS = {
    "i / 7": "i / 7",
    "digits::int": "digits::int",
    "day::date": "day::date",
    "to_date(day, 'YYYY-MM-DD')": "strptime(day, '%Y-%m-%d')",
    "to_char(i, '00000000')": "printf('%08d', i)",
    "n * n": "n * n",
    "u * 1.05": "u * 1.05",
    "i::float * i + i": "i::double * i + i",
    "n / 7": "n / 7",
    "p / q": "p / q",
    "n / u": "n / u",
    "#hll_add_agg(hll_hash_text(digits))": "count(DISTINCT digits)",
}


def cpu(connection, query):
    start = time.process_time()
    connection.execute(f"CREATE OR REPLACE TABLE result AS {query}")
    return time.process_time() - start


def main(only=""):
    connection = duckdb.connect(config={"threads": 1})
    connection.execute(FILL)
    for written, own in PAIRS.items():
        if only not in written:
            continue
        project = load_project({"model.sql": f"{TABLE}; CREATE VIEW v AS SELECT {written} FROM t"})
        dialect = get_dialect("duckdb", project, standalone=True)
        query = dialect.sql(explicit_query(project.tables["v"], project))
        ours, theirs = cpu(connection, query), cpu(connection, f"SELECT {own} FROM t")
        print(f"{written}: {ours / theirs:.1f} times {own} ({ours / ROWS * 1e6:.2f} s per million)")


if __name__ == "__main__":
    main(*sys.argv[1:])
