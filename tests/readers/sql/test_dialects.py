"""Definitions and queries as people write them in the dialects that are only read."""

import sqlite3
from collections import defaultdict
from pathlib import Path

import pytest
import yaml

from lineage import LineageError, build_graph, compile_project, load_project

CASES = yaml.safe_load(Path(__file__).with_name("dialect_cases.yaml").read_text(encoding="utf-8"))
FLOWS = ("identity", "transformation", "aggregation")


def sources(project):
    """For each column and each table: what flows into it, and what steers it."""
    found = defaultdict(lambda: (set(), set()))
    for edge in build_graph(project).edges():
        assert not edge.uncertain
        found[edge.target.table, edge.target.column][edge.kind not in FLOWS].add(str(edge.source))
    return found


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    project = load_project({"m.sql": case["sql"]}, case["dialect"])
    assert not project.gaps
    found = sources(project)
    for name, columns in case["columns"].items():
        assert [c.name for c in project.tables[name].columns if not c.hidden] == list(columns)
        for column, text in columns.items():
            values, _, steers = text.partition("|")
            assert found[name, column] == (set(values.split()), set(steers.split())), column
    for name, steers in case.get("rows", {}).items():
        assert found[name, None][1] == set(steers.split())
    for name, key in case.get("keys", {}).items():
        assert list(project.tables[name].primary_key) == key
    for name, text in case.get("descriptions", {}).items():
        table, _, column = name.rpartition(".")
        assert project.tables[table].by_name[column].description == text


SQLITE_TABLES = """
CREATE TABLE t (a INTEGER PRIMARY KEY, b, [d] UNSIGNED BIG INT, key, 'q' BLOB,
                j TEXT NOT NULL ON CONFLICT REPLACE DEFAULT "x") WITHOUT ROWID;
CREATE TABLE u (a, c VARYING CHARACTER(3) COLLATE NOCASE, UNIQUE (a, c) ON CONFLICT IGNORE);
CREATE INDEX by_b ON t (b);
"""
SQLITE_QUERIES = [
    'SELECT "b", "no column" AS z, iif(a, d, q) AS i FROM t INDEXED BY by_b WHERE b > 1',
    "SELECT a + 1 AS k, total(d) AS s FROM t NOT INDEXED WHERE k > 1 GROUP BY key HAVING s",
    "SELECT b AS a, d FROM t WHERE a = 1",
    "SELECT e.* FROM t, json_each(t.j) e",
    "SELECT * FROM t JOIN u ON t.b = u.c",
    "WITH r AS (SELECT a FROM u UNION SELECT b FROM t, r WHERE t.a = r.a) SELECT * FROM r",
    "SELECT max(a, d) AS m, (SELECT max(c) FROM u WHERE u.a = t.key) AS n FROM t LIMIT 1, 2",
]


@pytest.mark.parametrize("query", SQLITE_QUERIES)
def test_sqlite_reads_and_names_the_same_columns(query):
    script, read = f"{SQLITE_TABLES} CREATE VIEW v AS {query};", set()

    def note(action, table, column, *_):
        if action == sqlite3.SQLITE_READ and table in ("t", "u"):
            read.add(f"{table}.{column}")
        return sqlite3.SQLITE_OK

    connection = sqlite3.connect(":memory:")
    connection.executescript(script)
    connection.set_authorizer(note)
    names = [column[0] for column in connection.execute("SELECT * FROM v").description]
    connection.close()
    project = load_project({"m.sql": script}, "sqlite")
    assert [column.name for column in project.tables["v"].columns] == names
    assert {str(edge.source) for edge in build_graph(project).edges()} == read


def test_a_file_that_ssms_saved_as_utf16(tmp_path):
    text = (
        "CREATE TABLE [Säle] ([Größe] int)\r\nGO\r\nCREATE VIEW v AS SELECT größe FROM säle\r\nGO"
    )
    (tmp_path / "m.sql").write_bytes(text.encode("utf-16"))
    assert sources(load_project(tmp_path, "tsql"))["v", "größe"][0] == {"säle.größe"}


def test_a_cell_in_python_is_a_gap():
    cells = ["SELECT 1", "CREATE TABLE t (a INT)", "-- MAGIC %python\n-- MAGIC spark.sql(text)"]
    text = "-- Databricks notebook source\n" + "\n-- COMMAND ----------\n".join(cells)
    (gap,) = load_project({"m.sql": text}, "databricks").gaps
    assert gap.location.line == 6
    assert "Python" in gap.reason


def test_an_insert_without_a_semicolon_before_it_defines_nothing():
    with pytest.raises(LineageError, match="expected a semicolon before it"):
        load_project({"m.sql": "CREATE TABLE t (a int)\nINSERT INTO u SELECT b FROM s"}, "mysql")


def test_aliases_that_double_are_refused():
    outputs = ", ".join(f"a{n} + a{n} AS a{n + 1}" for n in range(40))
    with pytest.raises(LineageError, match="aliases of this SELECT stand for too much SQL"):
        load_project({"m.sql": f"CREATE VIEW v AS SELECT {outputs} FROM t"}, "clickhouse")


VIEW = {"m.sql": "CREATE TABLE t (a int); CREATE VIEW v AS SELECT a FROM t;"}


@pytest.mark.parametrize("dialect", sorted({case["dialect"] for case in CASES} | {"sqlite"}))
def test_compile_refuses(dialect):
    with pytest.raises(LineageError, match=f"the SQL of {dialect}, which we cannot run on duckdb"):
        compile_project(load_project(VIEW, dialect), dialect="duckdb")
