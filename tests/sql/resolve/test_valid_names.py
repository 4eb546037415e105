"""Names that a warehouse gives to columns, or finds, without being told."""

import pytest

from tests.sql.resolve.notation import cases, lineage_of, view

ARRAYS = "CREATE TABLE n (xs ARRAY<INT64>, s STRUCT<ys ARRAY<STRUCT<p INT64, q ARRAY<INT64>>>>)"

CASES = {
    "redshift": """
WITH d AS (SELECT CAST(a AS date) FROM t) SELECT d.a FROM d
=> a: t.a transformation

SELECT d.max, d.listagg, d.date_trunc, d.case
FROM (SELECT max(a)::int, listagg(b), date_trunc('day', c), CASE WHEN c > 0 THEN 1 END FROM t) d
=> max: t.a aggregation; listagg: t.b aggregation; date_trunc: t.c transformation;
   case: t.c conditional
""",
    "databricks": """
SELECT a, name, `count(1)`, `(c + 1)`
FROM (SELECT CAST(t.a AS date), b:owner.name::string, count(*), t.c + 1 FROM t)
=> a: t.a transformation; name: t.b transformation; count(*): t aggregation;
   t.c + 1: t.c transformation

SELECT `-1`, `true` FROM (SELECT a, b FROM t) PIVOT (sum(a) FOR b IN (1, -1, true))
=> -1: t.a aggregation, t.b conditional; true: t.a aggregation, t.b conditional

SELECT u.a FROM t JOIN u ON b = d GROUP BY u.a HAVING a > 0
=> a: u.a; rows: t.b join, u.a filter, u.a group_by, u.d join
""",
    "snowflake": """
SELECT "A::DATE" AS x FROM (SELECT a::date, b::date FROM t)
=> x: t.a transformation

SELECT b + 1 AS x FROM t JOIN u ON x = d
=> x: t.b transformation; rows: t.b join, u.d join
""",
    "oracle": """
SELECT "'x'_S" AS x, y_s FROM (SELECT a, b FROM t) PIVOT (max(a) s FOR b IN ('x', 'y' y))
=> x: t.a aggregation, t.b conditional; y_s: t.a aggregation, t.b conditional

SELECT level FROM e CONNECT BY PRIOR a = b
=> level: e.a join, e.b join; rows: e.a join, e.b join

SELECT max(b) KEEP (DENSE_RANK FIRST ORDER BY c) AS x FROM t
=> x: t.b aggregation, t.c sort
""",
    "tsql": """
SELECT c, [1], p.[2] FROM t PIVOT (MAX(a) FOR b IN ([1], [2])) p
=> c: t.c; 1: t.a aggregation, t.b conditional; 2: t.a aggregation, t.b conditional;
   rows: t.c group_by
""",
    "bigquery": """
SELECT e, o FROM n, n.xs e WITH OFFSET o
=> e: n.xs transformation; o: n.xs transformation; rows: n.xs join

SELECT e.p, offset FROM n LEFT JOIN n.s.ys AS e WITH OFFSET
=> p: n.s.ys.p transformation; offset: n.s.ys[] transformation; rows: n.s.ys[] join

SELECT o FROM (n CROSS JOIN n.xs e WITH OFFSET o)
=> o: n.xs transformation; rows: n.xs join

SELECT z FROM n, n.s.ys[OFFSET(0)].q z
=> z: n.s.ys.q transformation; rows: n.s.ys.q join

SELECT WITH(b AS a + 1, c AS b * 2, c) AS x, b FROM t
=> x: t.a transformation; b: t.b

SELECT z FROM (n CROSS JOIN n.s.ys e), e.q z
=> z: n.s.ys.q transformation; rows: n.s.ys.q join, n.s.ys[] join

SELECT e.p, (SELECT max(p) FROM s.ys) AS x FROM n, s.ys e
=> p: n.s.ys.p transformation; x: n.s.ys.p aggregation, n.s.ys[] join; rows: n.s.ys[] join

SELECT xs FROM n, UNNEST(xs) AS xs
=> xs: n.xs transformation; rows: n.xs join

SELECT minus_1, _1_point_5 FROM (SELECT a, b FROM t) PIVOT (sum(a) FOR b IN (1, -1, 1.5))
=> minus_1: t.a aggregation, t.b conditional; _1_point_5: t.a aggregation, t.b conditional

SELECT ARRAY_AGG(u ORDER BY d LIMIT 1)[OFFSET(0)].* FROM u GROUP BY a
=> a: u.a aggregation, u.d sort; d: u.d aggregation, u.d sort; rows: u.a group_by
""",
}


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [(dialect, *case) for dialect, text in CASES.items() for case in cases(text)],
)
def test_lineage(dialect, sql, expected):
    assert lineage_of(view(sql, ARRAYS if dialect == "bigquery" else "", dialect)) == expected
