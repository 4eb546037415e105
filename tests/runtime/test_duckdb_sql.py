"""A script in DuckDB's own SQL gives the rows that DuckDB gives when it runs the script itself."""

import duckdb
import pytest

from lineage import load_project, run
from tests.runtime.warehouse import ask

TABLES = """
CREATE TABLE t AS SELECT 1 AS a;
CREATE TABLE u AS SELECT * FROM (VALUES (2, 'x'), (3, 'y')) AS given (a, c);
"""
CALLED = "; CREATE VIEW v AS SELECT * FROM above(2)"


@pytest.mark.parametrize(
    "script",
    [
        "CREATE VIEW v AS SELECT a FROM t UNION BY NAME SELECT a, c FROM u",
        "CREATE TABLE v AS SELECT c, a FROM u UNION ALL BY NAME SELECT a FROM t",
        "CREATE TABLE v AS SELECT a FROM t UNION BY NAME SELECT c, a AS A FROM u"
        " UNION BY NAME SELECT 0.5 AS d, 7 AS a",
        "CREATE TABLE v (a int, c text);"
        "INSERT INTO v SELECT a FROM t UNION BY NAME SELECT c, a FROM u",
        "CREATE MACRO above(n) AS TABLE SELECT a, c FROM u WHERE a > n" + CALLED,
        "CREATE MACRO above(n) AS TABLE SELECT a, (c) AS d FROM u WHERE a > n" + CALLED,
        "CREATE MACRO above(n) AS TABLE (SELECT a, c FROM u) UNION SELECT n, 'z'" + CALLED,
        "CREATE MACRO above() AS TABLE (FROM t), (n) AS TABLE (SELECT a, n FROM u)" + CALLED,
    ],
)
def test_rows(tmp_path, script):
    db, query = str(tmp_path / "warehouse.duckdb"), "SELECT * FROM v ORDER BY ALL"
    run(load_project({"model.sql": TABLES + script}, "duckdb"), db)
    with duckdb.connect() as judge:
        assert ask(db, query) == judge.execute(TABLES + script).execute(query).fetchall()
