"""Which table a name means in Snowflake and in BigQuery."""

import pytest

from lineage import load_project
from tests.sql.resolve.notation import lineage_of

TWO = "CREATE TABLE a.t (x int); CREATE TABLE b.t (x int); CREATE TABLE public.t (x int);"
CASES = "CREATE TABLE d.Orders (x int64); CREATE TABLE d.orders (x int64);"


@pytest.mark.parametrize(
    ("dialect", "sql", "source"),
    [
        ("snowflake", f"{TWO} USE SCHEMA a; CREATE VIEW b.v AS SELECT x FROM t", "b.t"),
        ("snowflake", f"{TWO} USE SCHEMA a; CREATE VIEW public.v AS SELECT x FROM t", "t"),
        ("snowflake", f"{TWO} CREATE VIEW c.v AS SELECT x FROM t", "c.t"),
        ("snowflake", f"{TWO} CREATE SECURE MATERIALIZED VIEW b.v AS SELECT t.x FROM t", "b.t"),
        ("snowflake", f"{TWO} CREATE DYNAMIC TABLE b.v WAREHOUSE = w AS SELECT x FROM t", "b.t"),
        ("snowflake", f"{TWO} USE SCHEMA a; CREATE TABLE b.v AS SELECT x FROM t", "a.t"),
        ("snowflake", f"{TWO} CREATE VIEW b.v AS WITH t AS (FROM a.t) SELECT x FROM t", "a.t"),
        (
            "snowflake",
            f"{TWO} USE SCHEMA a; CREATE FUNCTION db.b.f() RETURNS TABLE (x int) AS "
            "'SELECT x FROM t'; CREATE VIEW a.v AS SELECT x FROM TABLE(b.f())",
            "b.t",
        ),
        (
            "snowflake",
            "CREATE TABLE eu.s.t (x int); CREATE TABLE us.s.t (x int); USE DATABASE eu; "
            "CREATE VIEW us.m.v AS SELECT x FROM s.t",
            '"us.s".t',
        ),
        (
            "snowflake",
            "CREATE SCHEMA s; CREATE TABLE t (x int); CREATE VIEW s.v AS SELECT x FROM t",
            "s.t",
        ),
        ("snowflake", f"{TWO} CREATE VIEW b.v AS SELECT db..t.x FROM db..t", "t"),
        ("snowflake", f"{TWO} CREATE VIEW b.v AS SELECT x FROM IDENTIFIER('db..t')", "t"),
        (
            "snowflake",
            "CREATE TABLE eu..t (x int); CREATE TABLE us..t (x int); "
            "CREATE VIEW v AS SELECT x FROM us..t",
            '"us.public".t',
        ),
        ("snowflake", "CREATE VIEW b.v AS SELECT x FROM @stage/path", "@stage/path"),
        ("bigquery", f"{CASES} CREATE VIEW d.v AS SELECT ORDERS.X FROM d.Orders", "d.Orders"),
        ("bigquery", f"{CASES} CREATE VIEW d.v AS SELECT x FROM `my-p.d.orders`", "d.orders"),
        ("bigquery", f"{CASES} CREATE VIEW d.v AS SELECT x FROM D.orders", "D.orders"),
        (
            "bigquery",
            f"{CASES} CREATE VIEW d.v AS WITH Some_ AS (FROM d.Orders) SELECT x FROM SOME_",
            "d.Orders",
        ),
        (
            "bigquery",
            f"{CASES} CREATE TABLE d.v (x int64); INSERT d.v SELECT x FROM d.Orders; "
            "DROP TABLE d.orders",
            "d.Orders",
        ),
        (
            "bigquery",
            "CREATE SCHEMA d OPTIONS (is_case_insensitive = true); CREATE TABLE d.T (x int64); "
            "CREATE VIEW d.v AS SELECT x FROM D.t",
            "d.T",
        ),
        (
            "bigquery",
            f"{CASES} CREATE TABLE FUNCTION Lib.Newest() AS SELECT x FROM p.d.Orders; "
            "CREATE VIEW d.v AS SELECT x FROM Lib.Newest()",
            "d.Orders",
        ),
    ],
)
def test_the_table_that_is_read(dialect, sql, source):
    tables = load_project({"m.sql": sql}, dialect).tables
    view = next(table for table in tables.values() if table.relation == "v")
    assert lineage_of(view).startswith(f"x: {source}.x")


def test_the_command_line_finds_any_spelling(tmp_path, cli):
    (model := tmp_path / "m.sql").write_text(f"{CASES} CREATE TABLE d.Visits (x int64)")
    for typed, meant in (("visits.x", "d.Visits.x"), ("Orders.X", "d.Orders.x"), ("orders.x",) * 2):
        assert meant in cli("column", "-m", model, "--dialect", "bigquery", typed).stdout
