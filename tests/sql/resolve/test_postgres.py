import pytest

from tests.sql.resolve.notation import cases, lineage_of, view

SETUP = """
CREATE TYPE pair AS (n int, label text);
CREATE DOMAIN price AS bigint;
CREATE TABLE w (cost price, xs int[], ys int[], j jsonb, p pair, "Mixed" text, mixed text)
"""

KINDS = """
SELECT a, (b) AS same, a + b AS sum, c::text AS cast FROM t
=> a: t.a; same: t.b; sum: t.a transformation, t.b transformation; cast: t.c transformation

SELECT sum(a) AS x, count(*) AS n FROM t GROUP BY b HAVING max(c) > 1
=> x: t.a aggregation; n: t aggregation; rows: t.b group_by, t.c filter

SELECT CASE WHEN a > 0 THEN b ELSE a END AS x, CASE c WHEN 1 THEN 2 END AS y FROM t
=> x: t.a conditional, t.a transformation, t.b transformation; y: t.c conditional

SELECT sum(a) OVER (PARTITION BY b ORDER BY c) AS x, row_number() OVER () AS n FROM t
=> x: t.a aggregation, t.b window, t.c window; n: t window

SELECT array_agg(a ORDER BY b) FILTER (WHERE c > 0) AS x FROM t
=> x: t.a aggregation, t.b sort, t.c filter

SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY a) AS x FROM t
=> x: t.a aggregation, t.a sort

SELECT b FROM t JOIN u ON t.a = u.a WHERE d > 0 ORDER BY c LIMIT 1
=> b: t.b; rows: t.a join, t.c sort, u.a join, u.d filter

SELECT a FROM t ORDER BY b
=> a: t.a

SELECT x + 1 AS y FROM (SELECT sum(a) AS x FROM t) s WHERE x > 0
=> y: t.a aggregation; rows: t.a filter

SELECT a FROM t, generate_series(1, 2), (SELECT 1 FROM u) s
=> a: t.a; rows: u join
"""

CONSTRUCTS = """
SELECT f(a) FILTER (WHERE b > 1_000) AS x, s.f(DISTINCT a) AS y, f(a ORDER BY b) AS z FROM t
=> x: t.a aggregation, t.b filter; y: t.a aggregation; z: t.a aggregation, t.b sort

SELECT a /*open slice*/, b --column list
FROM t
=> a: t.a; b: t.b

SELECT f(*) AS x FROM t
=> x: t aggregation

SELECT q.* FROM t, json_table(a, '$' COLUMNS (x int, NESTED PATH '$.p' COLUMNS (y text))) q
=> x: t.a transformation; y: t.a transformation; rows: t.a join

WITH x AS (SELECT *, a + 1 AS e FROM u) SELECT * FROM x
=> a: u.a; d: u.d; e: u.a transformation

SELECT * FROM t RIGHT JOIN u USING (a)
=> a: u.a; b: t.b; c: t.c; d: u.d; rows: t.a join, u.a join

SELECT a, t.a AS left_a FROM t NATURAL FULL JOIN u
=> a: t.a transformation, u.a transformation; left_a: t.a; rows: t.a join, u.a join

SELECT k.a, to_json(k) AS j FROM t JOIN u USING (a) AS k
=> a: t.a; j: t.a transformation; rows: t.a join, u.a join

SELECT d FROM t JOIN u CROSS JOIN (SELECT 1) one ON b = d
=> d: u.d; rows: t.b join, u.d join

SELECT (SELECT max(d + b) FROM u WHERE a = t.a) AS x FROM t
=> x: t.a filter, t.b aggregation, u.a filter, u.d aggregation

SELECT b FROM t WHERE EXISTS (SELECT * FROM u WHERE d = c)
=> b: t.b; rows: t.c filter, u.d filter

SELECT s.x FROM t, LATERAL (SELECT d * b AS x FROM u ORDER BY a LIMIT 1) s
=> x: t.b transformation, u.d transformation; rows: u.a sort

SELECT z.* FROM w, unnest(xs, ys) WITH ORDINALITY AS z (x, y)
=> x: w.xs transformation; y: w.ys transformation;
   ordinality: w.xs transformation, w.ys transformation; rows: w.xs join, w.ys join

SELECT z.* FROM w, unnest(ARRAY[p]) WITH ORDINALITY AS z (x, y)
=> x: w.p transformation; y: w.p transformation; ordinality: w.p transformation; rows: w.p join

SELECT key, lower FROM w, jsonb_each(j), lower(mixed)
=> key: w.j transformation; lower: w.mixed transformation; rows: w.j join, w.mixed join

SELECT * FROM t AS x (b, a)
=> b: t.a; a: t.b; c: t.c

WITH t AS (SELECT b AS a FROM t) SELECT t.a, real.a AS own FROM t, public.t AS real
=> a: t.b; own: t.a

SELECT b AS a FROM t GROUP BY a, 1 ORDER BY a LIMIT 1
=> a: t.b; rows: t.a group_by, t.b group_by, t.b sort

WITH RECURSIVE r (x, y, z) AS (SELECT * FROM t UNION ALL SELECT y, z, x FROM r) SELECT x FROM r
=> x: t.a, t.b, t.c

WITH RECURSIVE r AS (SELECT a, d FROM u UNION ALL SELECT a, d FROM r)
  CYCLE a, d SET seen USING path,
     s AS (SELECT seen FROM r)
SELECT * FROM s
=> seen: u.a transformation, u.d transformation; rows: u.a filter, u.d filter

WITH RECURSIVE r AS (SELECT a FROM u UNION ALL SELECT a FROM r) SEARCH DEPTH FIRST BY a SET n,
     s AS (SELECT *, y FROM r AS r (x, y))
SELECT * FROM r, s
=> a: u.a; n: u.a transformation; x: u.a; y: u.a transformation

SELECT a, b FROM t UNION ALL SELECT d, a FROM u
=> a: t.a, u.d; b: t.b, u.a

SELECT a FROM t EXCEPT SELECT d FROM u
=> a: t.a; rows: t.a filter, u.d filter

SELECT rank() OVER y AS x FROM t WINDOW z AS (PARTITION BY a), y AS (z ORDER BY b)
=> x: t.a window, t.b window

SELECT a FROM t GROUP BY GROUPING SETS ((1, b), ROLLUP (c), ())
=> a: t.a; rows: t.a group_by, t.b group_by, t.c group_by

SELECT DISTINCT ON (a) b FROM t ORDER BY a, c USING >
=> b: t.b; rows: t.a group_by, t.a sort, t.c sort

SELECT to_json(u) AS j, (u).d FROM u
=> j: u.a transformation, u.d transformation; d: u.d

SELECT (p).*, "Mixed", MIXED FROM w
=> n: w.p transformation; label: w.p transformation; Mixed: w.Mixed; mixed: w.mixed

SELECT pivot, semi.interval FROM u AS semi (pivot, interval) WHERE interval + 1 <=> pivot
=> pivot: u.a; interval: u.d; rows: u.a filter, u.d filter

SELECT date_part('day', a), ('{}'::jsonb)[b], @ c, abs(c) FROM t
=> date_part: t.a transformation; jsonb: t.b transformation; ?column?: t.c transformation;
   abs: t.c transformation

TABLE u
=> a: u.a; d: u.d
"""

UNKNOWN_TABLES = """
SELECT x, e.y FROM e
=> x: e.x; y: e.y

SELECT b, x FROM t JOIN e USING (a)
=> b: t.b; x: e.x; rows: e.a join, t.a join

SELECT x FROM e, f
=> x: e.x?, f.x?

SELECT (SELECT max(b) FROM e) AS x FROM t
=> x: e.b aggregation?, t.b aggregation?

SELECT x FROM (SELECT * FROM e) s
=> x: e.x

SELECT * FROM e
=> *: e.*
"""

FUNCTIONS = """
CREATE FUNCTION f(x int, y int) RETURNS int LANGUAGE sql AS 'SELECT d FROM u WHERE a = x';
SELECT f(b, c) AS x FROM t
=> x: t.b filter, u.a filter, u.d transformation

CREATE FUNCTION f(x int, y int DEFAULT 1) RETURNS int RETURN $2;
SELECT f(a) AS x, f(y => b, x => c) AS y, f(a, y := c) AS z FROM t
=> x:; y: t.b transformation; z: t.c transformation

CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT max(a) FROM u';
CREATE FUNCTION f(text) RETURNS int LANGUAGE sql AS 'SELECT max(d) FROM u';
SELECT f(a) AS x, f(a::text) AS y, f('1') AS z FROM t
=> x: u.a aggregation; y: u.d aggregation; z: u.d aggregation; rows: t join

CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT max(a) FROM u';
CREATE FUNCTION f(text) RETURNS int LANGUAGE sql AS 'SELECT max(d) FROM u';
SELECT f(e.x) AS x FROM e
=> x: u.a aggregation?, u.d aggregation?; rows: e join

CREATE FUNCTION f(k int) RETURNS TABLE (x int, y int) BEGIN ATOMIC SELECT a, d
  FROM u WHERE a > k; END;
SELECT y FROM t, f(b)
=> y: u.d transformation; rows: t.b filter, u.a filter

CREATE FUNCTION f(k int, OUT x int, OUT y int) LANGUAGE sql AS 'SELECT a, d + k FROM u';
SELECT (f(b)).x FROM t
=> x: u.a transformation; rows: t join

CREATE FUNCTION f(r t) RETURNS int LANGUAGE sql AS 'SELECT r.b';
SELECT f(t) AS x FROM t
=> x: t.a transformation, t.b transformation, t.c transformation

CREATE FUNCTION a(r t) RETURNS int RETURN 1;
SELECT a(t), b(t) FROM t
=> a:; b: t.b

CREATE FUNCTION g(n int) RETURNS int RETURN (SELECT d FROM u WHERE a = n);
CREATE FUNCTION f(n int) RETURNS int RETURN g(n) + f(n - 1);
SELECT f(b) AS x FROM t
=> x: t.b filter, t.b transformation, u.a filter, u.d transformation

CREATE FUNCTION f(int, int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN 1; END $$;
SELECT f(a, b) AS x FROM t
=> x: t.a transformation, t.b transformation

CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
SELECT total(a) AS x, public.total(a) FILTER (WHERE b > 0) AS y FROM t
=> x: t.a aggregation; y: t.a aggregation, t.b filter
"""


@pytest.mark.parametrize(
    ("sql", "expected"), cases("\n".join([KINDS, CONSTRUCTS, UNKNOWN_TABLES, FUNCTIONS]))
)
def test_lineage(sql, expected):
    definitions, _, query = sql.rpartition(";\n")
    assert lineage_of(view(query, f"{SETUP};{definitions}")) == expected


@pytest.mark.parametrize("value", ["sum(x)", "f(x)", "f(sum(x))"])
def test_a_column_keeps_the_steps_of_its_ctes(value):
    query = f"WITH s AS (SELECT a + 1 AS x FROM t) SELECT {value} AS y FROM s"
    (way,) = view(query, "CREATE FUNCTION f(bigint) RETURNS int RETURN $1").columns[0].derivations
    assert [(name, step.sql()) for name, step in way.steps] == [("x", "a + 1")]


def test_a_column_lists_the_functions_that_it_calls():
    table = view("SELECT lower(x) AS x FROM (SELECT scrub(a) AS x FROM t) s")
    assert table.by_name["x"].functions == ("scrub",)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT 'a' AS x", "text"),
        ("SELECT NULL AS x UNION SELECT '1' UNION SELECT a FROM t", "integer"),
        ("SELECT x FROM (SELECT 'a' AS x) s", "text"),
        ("WITH RECURSIVE r (x) AS (SELECT 1 UNION SELECT x + 1 FROM r) TABLE r", "integer"),
        ("SELECT x FROM w, unnest(xs) AS x", "integer"),
        ("SELECT cost + 1 AS x FROM w", "bigint"),
        ("SELECT (p).label AS x FROM w", "text"),
    ],
)
def test_types(query, expected):
    assert str(view(query, SETUP).by_name["x"].type) == expected
