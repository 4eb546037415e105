import re
from collections import Counter

import duckdb
import pytest

from lineage import load_project
from lineage.sql.explicit import explicit_query
from tests.sql.resolve.notation import TABLES, cases, lineage_of, view

NEEDS_MORE = re.compile(r"FROM e\b|read_csv|MACRO|PIVOT t ON b USING")
"""Cases that need a table, a file, a macro or data that the model does not have."""

DUCKDB = """
SELECT (a + 1).abs() AS x, abs(t.b).round(c) AS y,
  list_filter([a], lambda b: b > 0).len() AS z FROM t
=> x: t.a transformation; y: t.b transformation, t.c transformation; z: t.a transformation

SELECT a, product(b) AS x, mean(c) AS y FROM t GROUP BY ALL
=> a: t.a; x: t.b aggregation; y: t.c aggregation; rows: t.a group_by

SELECT a + 1 AS x, x * b AS y FROM t WHERE y > 0
=> x: t.a transformation; y: t.a transformation, t.b transformation; rows: t.a filter, t.b filter

SELECT b AS a, a AS x FROM t
=> a: t.b; x: t.a

SELECT a AS a, a + 1 AS x FROM e
=> a: e.a; x: e.a transformation

SELECT * EXCLUDE (a) REPLACE (a AS b) RENAME (c AS x) FROM t
=> b: t.a; x: t.c

FROM u QUALIFY row_number() OVER (PARTITION BY d) = 1
=> a: u.a; d: u.d; rows: u.d filter

SELECT a, sum(b) AS x, x + 1 AS y FROM t GROUP BY ALL ORDER BY ALL LIMIT 1
=> a: t.a; x: t.b aggregation; y: t.b aggregation; rows: t.a group_by, t.a sort, t.b sort

SELECT a, b FROM t UNION ALL BY NAME SELECT d, a FROM u
=> a: t.a, u.a; b: t.b; d: u.d

SELECT * FROM u ANTI JOIN t USING (a)
=> a: u.a; d: u.d; rows: t.a join, u.a join

SELECT b FROM t ASOF JOIN u ON t.a >= u.a
=> b: t.b; rows: t.a join, u.a join

SELECT max(COLUMNS('[ab]')) AS "top_\\0" FROM t WHERE COLUMNS(['c']) > 0
=> top_a: t.a aggregation; top_b: t.b aggregation; rows: t.c filter

SELECT * NOT LIKE 'a%', * GLOB 'd' FROM t, u
=> b: t.b; c: t.c; d: u.d; d_1: u.d

SELECT #2, "A", c.abs() AS x FROM t
=> b: t.b; a: t.a; x: t.c transformation

WITH x AS (SELECT {'p': a, 'q': {'r': b, 's': c}} AS s
  FROM t) SELECT s.p, s.q.r, s['q']['s'] AS y FROM x
=> p: t.a transformation; r: t.b transformation; y: t.c transformation

SELECT unnest(s) FROM (SELECT struct_pack(p := a, q := b) AS s FROM t)
=> p: t.a transformation; q: t.b transformation

SELECT p, q FROM (SELECT unnest(xs, recursive := true) FROM e)
=> p: e.xs transformation; q: e.xs transformation; rows: e.xs join

SELECT * FROM (SELECT unnest([[a]], recursive := true), b FROM t) AS s (p, q)
=> p: t.a transformation; q: t.b; rows: t.a join

SELECT list_transform([a], lambda x: x + b) AS x, [y FOR y IN [a] IF y > c] AS y FROM t
=> x: t.a transformation, t.b transformation; y: t.a filter, t.a transformation, t.c filter

SELECT * FROM t PIVOT (sum(c) FOR b IN (1 AS one, 2))
=> a: t.a; one: t.b conditional, t.c aggregation; 2: t.b conditional, t.c aggregation;
   rows: t.a group_by

SELECT a, "7" FROM (PIVOT t ON b USING sum(c))
=> a: t.a; 7: t.b conditional, t.c aggregation; rows: t.a group_by

UNPIVOT t ON b, c INTO NAME k VALUE x
=> a: t.a; k:; x: t.b, t.c; rows: t.b filter, t.c filter

SELECT x, range FROM read_csv('in/a.csv', header = true), range(3)
=> x: "in/a.csv".x; range:

WITH RECURSIVE u AS (SELECT d FROM main.u), t AS (SELECT b FROM t) SELECT * FROM t, u
=> b: t.b; d: u.d

CREATE MACRO f(x, y := 1) AS x + 1;
CREATE MACRO rows_of(k) AS TABLE SELECT d FROM u WHERE a = k;
SELECT f(b, y := c) AS x, d FROM t, rows_of(t.a)
=> x: t.b transformation; d: u.d transformation; rows: t.a filter, u.a filter
"""

SNOWFLAKE = """
SELECT "A", f.value:k::int AS x, g.index FROM t, LATERAL FLATTEN(input => b) f, TABLE(FLATTEN(c)) g
=> a: t.a; x: t.b transformation; index: t.c transformation; rows: t.b join, t.c join

SELECT value FROM t, TABLE(SPLIT_TO_TABLE(a, ','))
=> value: t.a transformation; rows: t.a join

SELECT IFF(a > 0, b, 0) AS x, DECODE(a, 1, b, c) AS y, OBJECT_CONSTRUCT(* EXCLUDE (a, b)) AS z
FROM t
=> x: t.a conditional, t.b transformation;
   y: t.a conditional, t.b transformation, t.c transformation; z: t.c transformation

SELECT * ILIKE 'b%', $1 AS x, t.$3 AS y FROM IDENTIFIER('t')
=> b: t.b; x: t.a; y: t.c

SELECT * FROM t PIVOT (max(c) FOR b IN ('x', 'y')) AS p (k, x, y)
=> k: t.a; x: t.b conditional, t.c aggregation; y: t.b conditional, t.c aggregation;
   rows: t.a group_by

SELECT x FROM t UNPIVOT INCLUDE NULLS (x FOR k IN (a, b))
=> x: t.a, t.b

SELECT "1" AS x, seq.nextval AS n, trunc(c, year) AS y
FROM t JOIN u USING (a) PIVOT (sum(d) FOR b IN (1))
=> x: t.b conditional, u.d aggregation; n:; y: t.c transformation;
   rows: t.a group_by, t.a join, t.c group_by, u.a join

WITH r (x, y) AS (SELECT a, d FROM u UNION ALL SELECT y, x FROM r) SELECT x FROM r
=> x: u.a, u.d

SELECT a, level FROM t START WITH c = 0 CONNECT BY b = PRIOR a
=> a: t.a; level: t.a join, t.b join; rows: t.a join, t.b join, t.c filter

SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY a ORDER BY b MEASURES max(up.c) AS x
  PATTERN (up+) DEFINE up AS c > 0)
=> a: t.a; x: t.a window, t.b window, t.c aggregation, t.c conditional;
   rows: t.a window, t.b window, t.c filter

CREATE FUNCTION f(x NUMBER) RETURNS NUMBER AS $$ x + (SELECT max(d) FROM u) $$;
CREATE FUNCTION g(x NUMBER) RETURNS TABLE (y NUMBER) AS 'SELECT d FROM u WHERE a = x';
SELECT f(b) AS x, y FROM t, TABLE(g(c))
=> x: t.b transformation, u.d aggregation; y: u.d transformation; rows: t.c filter, u.a filter
"""

BIGQUERY = """
SELECT a, hll_count.init(b) AS x, any_value(b HAVING MAX c) AS y FROM t GROUP BY ALL
=> a: t.a; x: t.b aggregation; y: t.b aggregation, t.c sort; rows: t.a group_by

SELECT * EXCEPT (a) REPLACE (A + 1 AS b) FROM t
=> b: t.a transformation; c: t.c

SELECT x, o FROM t, UNNEST([a, b]) AS x WITH OFFSET o
=> x: t.a transformation, t.b transformation; o: t.a transformation, t.b transformation;
   rows: t.a join, t.b join

CREATE TABLE `my-project.shop.n` (id INT64, items ARRAY<STRUCT<sku STRING, n INT64>>);
SELECT sku, i.n, (SELECT max(n) FROM o.items) AS x FROM shop.n o, UNNEST(items) i
=> sku: shop.n.items.sku transformation; n: shop.n.items.n transformation;
   x: shop.n.items.n aggregation, shop.n.items[] join; rows: shop.n.items[] join

SELECT s.* FROM (SELECT ARRAY_AGG(STRUCT(a, b AS y) ORDER BY c LIMIT 1)[OFFSET(0)] AS s FROM t)
=> a: t.a aggregation, t.c sort; y: t.b aggregation, t.c sort

SELECT ARRAY_AGG(u LIMIT 1)[OFFSET(0)].d FROM u
=> d: u.d aggregation

SELECT (SELECT AS STRUCT a, d FROM u).d
=> d: u.d transformation

SELECT e.y FROM t, UNNEST([STRUCT(a AS x, b AS y)]) e
=> y: t.b transformation

SELECT x.d FROM (SELECT AS VALUE u FROM u) x
=> d: u.d transformation

SELECT a AS b FROM t GROUP BY b HAVING b > sum(b)
=> b: t.a; rows: t.a filter, t.a group_by, t.b filter

SELECT x FROM score(TABLE u)
=> x: u.a transformation, u.d transformation; rows: u.a join, u.d join

SELECT total_x FROM t PIVOT (sum(c) AS total FOR b IN ('x'))
=> total_x: t.b conditional, t.c aggregation; rows: t.a group_by

FROM t |> WHERE a > 1 |> AGGREGATE sum(b) AS x GROUP BY c
=> c: t.c; x: t.b aggregation; rows: t.a filter, t.c group_by

CREATE TEMP FUNCTION f(x ANY TYPE, y INT64) AS (y + 1);
SELECT f(a, b) AS x FROM t WHERE _PARTITIONTIME IS NULL
=> x: t.b transformation
"""

SPARK = """
SELECT window.start, try_sum(b) AS x FROM t GROUP BY window(a, '1 day')
=> start: t.a transformation; x: t.b aggregation; rows: t.a group_by

SELECT a:p AS x, b:p.q AS y FROM t
=> x: t.a transformation; y: t.b transformation

SELECT x, p FROM t LATERAL VIEW explode(array(a)) e AS x
  LATERAL VIEW OUTER posexplode(array(b)) f AS p, y
=> x: t.a transformation; p: t.b transformation; rows: t.a join, t.b join

CREATE TABLE n (m MAP<STRING, INT>, xs ARRAY<STRUCT<p: INT, q: INT>>) USING parquet;
SELECT explode(m), inline(xs) FROM n
=> key: n.m transformation; value: n.m transformation; p: n.xs.p transformation;
   q: n.xs.q transformation; rows: n.m join, n.xs[] join

SELECT explode(map(a, b, 1, c)) FROM t
=> key: t.a transformation; value: t.b transformation, t.c transformation;
   rows: t.a join, t.b join, t.c join

SELECT explode(m) FROM (SELECT map_concat(str_to_map(a), map()) AS m FROM t)
=> key: t.a transformation; value: t.a transformation; rows: t.a join

SELECT key FROM (SELECT explode(m) FROM e)
=> key: e.m transformation; rows: e.m join

SELECT stack(2, 'a', a, 'b', b) AS (k, x) FROM t
=> k:; x: t.a, t.b; rows: t.a join, t.b join

SELECT y FROM t LATERAL VIEW json_tuple(a, 'x', 'y') j AS x, y
=> y: t.a transformation; rows: t.a join

SELECT s.q, transform(array(a), x -> x + c) AS x
  FROM (SELECT *, named_struct('p', a, 'q', b) AS s FROM t)
=> q: t.b transformation; x: t.a transformation, t.c transformation

SELECT * FROM u LEFT SEMI JOIN t ON d = b
=> a: u.a; d: u.d; rows: t.b join, u.d join

SELECT x FROM t PIVOT (sum(c) FOR b IN (1 AS x))
=> x: t.b conditional, t.c aggregation; rows: t.a group_by
"""

TRINO = """
SELECT date_trunc(a, b) AS x, date_add('day', a, c) AS y FROM t
=> x: t.a transformation, t.b transformation; y: t.a transformation, t.c transformation

SELECT x, y, n FROM t CROSS JOIN UNNEST(ARRAY[a], ARRAY[b]) WITH ORDINALITY AS z (x, y, n)
=> x: t.a transformation; y: t.b transformation; n: t.a transformation, t.b transformation;
   rows: t.a join, t.b join

CREATE TABLE n (m map(varchar, int), r row(p int, q int));
SELECT k, x, r.q FROM n CROSS JOIN UNNEST(m) AS z (k, x)
=> k: n.m transformation; x: n.m transformation; q: n.r.q; rows: n.m join

SELECT x FROM e CROSS JOIN UNNEST(e.m) AS z (k, x)
=> x: e.m transformation; rows: e.m join

SELECT x.p FROM (SELECT CAST(ROW(a, b) AS ROW(p int, q int)) AS x FROM t)
=> p: t.a transformation

SELECT u.* AS (p, q) FROM u
=> p: u.a; q: u.d

SELECT reduce(ARRAY[a], 0, (s, x) -> s + x + b, s -> s) AS x, max_by(a, c) AS y FROM t
=> x: t.a transformation, t.b transformation; y: t.a aggregation, t.c sort
"""

ALL = {
    "duckdb": DUCKDB,
    "snowflake": SNOWFLAKE,
    "bigquery": BIGQUERY,
    "spark": SPARK,
    "trino": TRINO,
}


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [(dialect, *case) for dialect, text in ALL.items() for case in cases(text)],
)
def test_lineage(dialect, sql, expected):
    definitions, _, query = sql.rpartition(";\n")
    assert lineage_of(view(query, definitions, dialect)) == expected


@pytest.mark.parametrize("query", [sql for sql, _ in cases(DUCKDB) if not NEEDS_MORE.search(sql)])
def test_duckdb_gives_the_same_columns_and_rows_for_the_explicit_query(query):
    project = load_project({"m.sql": f"{TABLES} CREATE VIEW v AS {query}"}, "duckdb")
    with duckdb.connect() as database:
        database.execute(TABLES)
        database.execute("INSERT INTO t VALUES (1, 1, 5), (1, 2, NULL), (2, 1, -7), (3, 9, 1)")
        database.execute("INSERT INTO u VALUES (1, 4), (4, 6)")
        explicit = explicit_query(project.tables["v"], project).sql("duckdb")
        theirs, ours = database.sql(f"FROM ({query})"), database.sql(explicit)
        assert theirs.columns == ours.columns == list(project.tables["v"].outputs)
        assert Counter(map(repr, theirs.fetchall())) == Counter(map(repr, ours.fetchall()))
