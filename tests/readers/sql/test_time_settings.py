"""A table that is made under a time zone or a date style that a run lacks is a gap."""

import psycopg
import pytest

from lineage import LineageError, load_project, run

SOURCE = "CREATE TABLE s (n int, text text, at timestamptz);"
DAYS = "CREATE TABLE t AS SELECT at::date AS day FROM s"
CALL = "CREATE TABLE t AS SELECT f('2020-01-01 20:00+00') AS day"
ZONE = "SET timezone = 'Asia/Tokyo';"

SETTINGS = [
    ("postgres", ZONE, True),
    ("postgres", "SET TIME ZONE -8;", True),
    ("postgres", "SET LOCAL TIME ZONE INTERVAL '+09:00' HOUR TO MINUTE;", True),
    ("postgres", "SET SESSION \"TimeZone\" TO 'UTC+3';", True),
    ("postgres", "SELECT pg_catalog.set_config('TimeZone', 'Asia/Tokyo', false);", True),
    ("postgres", "SET datestyle = ISO, DMY;", True),
    ("postgres", "SET datestyle = 'DMY'; SET datestyle = 'ISO';", True),
    ("postgres", "SET intervalstyle = iso_8601;", True),
    ("postgres", f"{ZONE} SET LOCAL timezone = 'UTC'; RESET datestyle;", True),
    ("postgres", "SET TIME ZONE 'UTC'; SET datestyle = 'ISO'; SET work_mem = '1GB';", False),
    ("postgres", "SET datestyle = 'DMY'; SET datestyle TO 'ISO, MDY';", False),
    ("postgres", f"{ZONE} SET timezone TO 'Etc/UTC';", False),
    ("postgres", f"{ZONE} SET TIME ZONE DEFAULT;", False),
    ("postgres", f"{ZONE} RESET TIME ZONE;", False),
    ("postgres", f"{ZONE} RESET ALL;", False),
    ("duckdb", "SET GLOBAL TimeZone = 'Asia/Tokyo';", True),
    ("spark", "SET spark.sql.session.timeZone = UTC+9;", True),
    ("trino", "SET TIME ZONE 'Asia/Tokyo';", True),
    ("bigquery", "SET @@time_zone = 'Asia/Tokyo';", True),
    ("snowflake", "ALTER SESSION SET TIMEZONE = 'Asia/Tokyo';", True),
    ("snowflake", ZONE, False),  # a variable
]
STATEMENTS = [
    ("CREATE TABLE t AS SELECT n FROM s WHERE at > '2020-01-01'", True),
    ("CREATE TABLE t AS SELECT n FROM s WHERE text::date > '2020-01-01'", True),
    ("CREATE TABLE t AS SELECT to_timestamp(n)::text AS text FROM s", True),
    ("CREATE TABLE t AS SELECT now()::text AS text", True),
    ("CREATE TABLE t (day date)", True),
    ("CREATE TABLE t (text text); INSERT INTO t SELECT at FROM s", True),
    ("CREATE TABLE t AS SELECT n + 1 AS n, upper(text) AS text FROM s WHERE n > 0", False),
    ("CREATE TABLE t (n int, tags text[])", False),
]


def function(zone):
    return (
        f"CREATE FUNCTION f(x timestamptz) RETURNS date SET timezone = '{zone}' STABLE "
        "LANGUAGE sql AS 'SELECT x::date';"
    )


def stopped(sql, dialect="postgres"):
    project = load_project(sql if isinstance(sql, dict) else {"m.sql": sql}, dialect)
    return {name for gap in project.gaps if gap.changes_rows for name in gap.writes}


@pytest.mark.parametrize(("dialect", "setting", "is_gap"), SETTINGS)
def test_settings(dialect, setting, is_gap):
    assert stopped(f"{SOURCE} {setting} {DAYS}", dialect) == ({"t"} if is_gap else set())


@pytest.mark.parametrize(("statement", "is_gap"), STATEMENTS)
def test_only_tables_with_dates_or_times(statement, is_gap):
    assert stopped(f"{SOURCE} {ZONE} {statement}") == ({"t"} if is_gap else set())


@pytest.mark.parametrize(
    "statement",
    ["INSERT INTO s (at) VALUES ('2020-01-01')", "ALTER TABLE s ALTER at SET DEFAULT '2020-01-01'"],
)
def test_a_later_statement(statement):
    assert stopped(f"{SOURCE} {ZONE} {statement}") == {"s"}


def test_through_an_earlier_view():
    view = "CREATE VIEW v AS SELECT at::text AS text FROM s; CREATE VIEW w AS TABLE v;"
    assert stopped(f"{SOURCE} {view} {ZONE} CREATE TABLE t AS TABLE w") == {"t"}


def test_a_setting_ends_with_its_file():
    assert not stopped({"a.sql": SOURCE + ZONE, "b.sql": DAYS})


@pytest.mark.parametrize(("zone", "is_followed"), [("UTC", True), ("Asia/Tokyo", False)])
def test_a_functions_own_setting(zone, is_followed):
    project = load_project({"m.sql": f"{function(zone)} {CALL}"})
    assert [gap.function for gap in project.gaps] == ([] if is_followed else ["f"])


def test_a_run_refuses(tmp_path):
    sql = f"{ZONE}\nCREATE TABLE t AS SELECT timestamptz '2020-01-01 20:00+00'::date AS day"
    with pytest.raises(LineageError, match=r"m.sql:1: .*this setting of timezone is not followed"):
        run(load_project({"m.sql": sql}), db=str(tmp_path / "w.duckdb"))


def test_a_function_with_its_own_zone_runs_only_as_written(postgres, tmp_path):
    project = load_project({"m.sql": f"{function('Asia/Tokyo')} {CALL}"})
    with pytest.raises(LineageError, match=r"\bf\b"):
        run(project, db=str(tmp_path / "w.duckdb"))
    run(project, db=postgres)
    with psycopg.connect(postgres) as connection:
        assert connection.execute("SELECT day::text FROM t").fetchall() == [("2020-01-02",)]
