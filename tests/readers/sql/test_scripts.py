"""Scripts with variables, blocks and housekeeping, each beside the lineage of its table `x`."""

import pytest

from lineage import build_graph, load_project
from tests.sql.resolve.notation import TABLES, cases, lineage_of

POSTGRES = """
CREATE SCHEMA s CREATE TABLE k (p int) CREATE VIEW w AS TABLE k GRANT SELECT ON k TO PUBLIC;
CREATE VIEW x AS TABLE s.w
=> p: s.w.p

CREATE VIEW x AS SELECT q FROM t, f(a);
CREATE FUNCTION f(int) RETURNS SETOF late LANGUAGE plpgsql AS 'BEGIN END';
CREATE VIEW late AS SELECT 1 AS p, 2 AS q
=> q: t.a transformation; rows: t.a join

CREATE VIEW x AS SELECT (r).* FROM k; CREATE TABLE k (r late); CREATE TABLE late (p int)
=> p: k.r transformation

CREATE TABLE date (p int, q int); CREATE VIEW x AS SELECT * FROM unnest(ARRAY[current_date]) day
=> day:

CREATE FUNCTION f(p int, OUT k int) RETURNS SETOF int AS 'SELECT d FROM u WHERE a = p' LANGUAGE sql;
CREATE VIEW x AS SELECT k, g FROM t, f(b) AS g
=> k: u.d transformation; g: u.d transformation; rows: t.b filter, u.a filter

CREATE TABLE s.k (p int); CREATE VIEW x AS SELECT s.k.p FROM s.k; ALTER TABLE s.k RENAME TO old
=> p: s.old.p

CREATE FUNCTION f(declare int, begin int) RETURNS int LANGUAGE sql AS 'SELECT $2';
CREATE VIEW x AS SELECT f(a, b) AS end FROM t;
CREATE FUNCTION g() RETURNS int BEGIN ATOMIC SELECT 1; END
=> end: t.b transformation

/* one /* two */ isn't SQL */ CREATE VIEW x AS SELECT '\\d' || :'suffix' || a AS p FROM t
=> p: t.a transformation

CREATE VIEW x AS SELECT a FROM :source.t
=> a: :source.t.a
"""

SNOWFLAKE = """
SET (p, q) = (1, (SELECT max(d) FROM u)); SET r = $p + $q; SET name = 't';
CREATE TABLE x AS SELECT a + $r AS y FROM IDENTIFIER($name)
=> y: t.a transformation, u.d aggregation

CREATE TABLE x AS SELECT a FROM IDENTIFIER($unset)
=> a: IDENTIFIER($unset).a

CREATE TABLE x (p int);
CREATE PROCEDURE f() RETURNS int AS DECLARE n int; m int; BEGIN
  BEGIN TRANSACTION; IF (n > 0) THEN DELETE FROM x; END IF; INSERT INTO x SELECT a FROM t; COMMIT;
END;
DECLARE n int; m int; BEGIN SELECT 1; INSERT INTO x SELECT b FROM t; END;
INSERT INTO x SELECT c FROM t
=> p: t.a, t.b, t.c

CREATE FILE FORMAT f TYPE = csv; CREATE STORAGE INTEGRATION s TYPE = external_stage; RM @stage;
CREATE TABLE x (p int); ALTER TABLE x ADD COLUMN q int, r int, s int; ALTER TABLE x DROP COLUMN p, r
=> q:; s:
"""

BIGQUERY = """
DECLARE n, m, a int64;
SET (n, m) = (SELECT AS STRUCT max(a), min(d) FROM u); SET n = n + 1; SET @@time_zone = 'UTC';
CREATE TABLE x AS SELECT a, n FROM t WHERE b > m
=> a: t.a; n: u.a aggregation; rows: t.b filter, u.d filter

DECLARE n int64 DEFAULT 1; CREATE TABLE x AS SELECT n FROM e
=> n: e.n?

CREATE TABLE x (p int64, q int64);
BEGIN TRANSACTION; INSERT x VALUES (1, DEFAULT), (2, (SELECT max(a) FROM t)); COMMIT TRANSACTION
=> p:; q: t.a aggregation
"""

SPARK = """
DECLARE VARIABLE n int DEFAULT 1; SET VAR n = (SELECT max(d) FROM u); SET spark.sql.ansi = true;
CREATE TABLE x AS SELECT a + n AS y FROM t
=> y: t.a transformation, u.d aggregation

ADD JAR 'a.jar'; MSCK REPAIR TABLE t; CREATE GLOBAL TEMPORARY VIEW g AS SELECT a FROM t;
CREATE VIEW x AS SELECT * FROM global_temp.g
=> a: t.a

CREATE VIEW x AS SELECT a FROM ${source}.t
=> a: ${source}.t.a
"""

DUCKDB = """
CREATE VIEW x AS SELECT main.t.a FROM main.t
=> a: t.a

SET VARIABLE n = (SELECT max(d) FROM u); CREATE TABLE x AS SELECT a + getvariable('n') AS y FROM t
=> y: t.a transformation, u.d aggregation
"""

ALL = {
    "postgres": POSTGRES,
    "snowflake": SNOWFLAKE,
    "bigquery": BIGQUERY,
    "spark": SPARK,
    "duckdb": DUCKDB,
}


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [(dialect, *case) for dialect, text in ALL.items() for case in cases(text)],
)
def test_lineage(dialect, sql, expected):
    assert (
        lineage_of(build_graph(load_project({"m.sql": TABLES + sql}, dialect)).project.tables["x"])
        == expected
    )


def test_a_variable_that_grows_without_end_is_not_followed():
    project = load_project({"m.sql": TABLES + "SET n = 1;" + "SET n = $n + $n;" * 80}, "snowflake")
    assert "very large value of n is not followed" in project.warnings[0].message


def test_a_variable_ends_with_its_file():
    texts = {"1.sql": "DECLARE n int64", "2.sql": "CREATE VIEW x AS SELECT n FROM e"}
    assert lineage_of(load_project(texts, "bigquery").tables["x"]) == "n: e.n"


def test_a_long_name_that_yaml_shares_stays_whole():
    long = "how_often_in_the_last_twelve_months_did_you_see_a_doctor_or_a_nurse"
    texts = {
        "m.yaml": f"d:\n  tables:\n    {long}s:\n      columns: [{long}]\n",
        "m.sql": f"""CREATE FUNCTION most() RETURNS text LANGUAGE sql
                AS 'SELECT max({long}) FROM {long}s';
            CREATE VIEW x AS SELECT {long.upper()} AS n, most() AS m FROM {long}s""",
    }
    project = load_project(texts)
    reads = {read[:2] for column in project.tables["x"].columns for read in column.reads}
    assert (reads, project.warnings) == ({(f"{long}s", long)}, ())
