"""Rare forms of PostgreSQL, as written and as it writes them back, against its own analyser."""

import psycopg

from lineage import load_project
from tests.sql.resolve.judge import answer_key, as_postgres_writes, disagreements

SCHEMA = """
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE t (a int, c text, m mood, x xml, span interval, xs int[], words tsvector);
CREATE AGGREGATE tally(*) (sfunc = int8inc, stype = int8, initcond = 0);
CREATE FUNCTION span(int) RETURNS int RETURN 1;
"""
LONG, WIDE = "n" * 63, "é" * 31
QUERIES = f"""
SELECT c COLLATE pg_catalog."default" AS y FROM t
SELECT m = mood 'sad' AS y, public.mood 'glad' AS z, now() AT TIME ZONE 'utc' AS w FROM t
SELECT a AS select, c AS from FROM t
SELECT qualify.a FROM t JOIN t qualify ON qualify.c = t.c
SELECT span::interval day to second(2) AS y, xs::int ARRAY[3] AS z FROM t
SELECT xmlexists('//a' PASSING BY REF x), xmlparse(DOCUMENT c) AS y FROM t
SELECT q.* FROM t, xmltable('/r' PASSING x COLUMNS o text, p int PATH 'a') q
SELECT q.* FROM t, unnest(words) q
SELECT a(t), c(t.*) AS y, to_json(t), count(t) OVER () AS n, span(q) FROM t, t q
SELECT (k.*).a FROM t LEFT JOIN t AS w USING (a, c) AS k
SELECT tally(*), public.tally(*) FILTER (WHERE a > 0) AS y FROM t
SELECT {LONG}x, "{WIDE}" FROM (SELECT a AS {LONG}y, c AS "{WIDE}é" FROM t) AS q
"""


def test_postgres_agrees(postgres):
    queries = QUERIES.strip().splitlines()
    views = {f"v{n}": f"CREATE VIEW v{n} AS {query};" for n, query in enumerate(queries)}
    with psycopg.connect(postgres) as connection:
        connection.execute(SCHEMA + "".join(views.values()))
    key = answer_key(postgres)
    assert disagreements(SCHEMA, views, key) == {}
    assert disagreements(SCHEMA, as_postgres_writes(postgres, views), key) == {}


def test_a_function_of_the_model_may_have_the_name_of_one_that_returns_rows():
    sql = """CREATE TABLE t (a int, b int); CREATE FUNCTION flatten(x int) RETURNS int RETURN x;
    CREATE VIEW v AS SELECT flatten(a) AS a, b FROM t"""
    assert not load_project({"m.sql": sql}).tables["v"].row_rules
