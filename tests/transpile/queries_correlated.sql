-- Correlated subqueries as people write them, for Spark and Trino. correlated.py has the rest.

SELECT id, (SELECT o.x1 FROM t AS o WHERE o.b1 = t.b1 ORDER BY o.d1 DESC, o.id LIMIT 1),
  (SELECT o.n1 * t.n2 FROM t AS o WHERE o.b1 = t.b1 AND o.d1 <= t.d1 ORDER BY o.d1 DESC, o.id LIMIT 1 OFFSET 1)
FROM t ORDER BY id;

SELECT id, ARRAY(SELECT o.x1 FROM t AS o WHERE o.b1 = t.b1 ORDER BY o.n1, o.id LIMIT 3), ARRAY(SELECT DISTINCT x FROM unnest(ai1) AS x ORDER BY 1),
  ARRAY(SELECT i1 UNION SELECT i2 ORDER BY 1 DESC), ARRAY(SELECT o.id FROM t AS o WHERE o.i1 = t.i2 ORDER BY o.x1 COLLATE "C", o.id)
FROM t ORDER BY id;

SELECT t.id, a.n, b.names, b.size, c.twice FROM t
LEFT JOIN LATERAL (SELECT o.id FROM t AS o WHERE o.b1 = t.b1 ORDER BY o.n1, o.id LIMIT 2) AS a (n) ON true
CROSS JOIN LATERAL (SELECT string_agg(o.x1, ',' ORDER BY o.id) AS names, count(*) AS size FROM t AS o WHERE o.i1 = a.n) AS b
CROSS JOIN LATERAL (SELECT b.size * 2 AS twice) AS c
WHERE t.id > 3 ORDER BY 1, 2;

SELECT id, name, amount, (SELECT max(x) FROM (VALUES (i1), (i2)) AS v (x)), i1 IN (VALUES (i2), (1)), i1 IN (VALUES (2), (1))
FROM t, LATERAL (VALUES ('n', n1), ('i', i1), ('none', NULL)) AS v (name, amount) ORDER BY 1, 2;

SELECT t.id, o.id FROM t LEFT JOIN t AS o ON o.b1 = t.b2 AND o.d1 = (SELECT max(p.d1) FROM t AS p WHERE p.b1 = o.b1 AND p.d1 < t.d1) ORDER BY 1, 2;

SELECT t.id, o.x1 FROM t JOIN t AS o ON o.id = (SELECT p.id FROM t AS p WHERE p.b1 = t.b1 ORDER BY p.n1, p.id LIMIT 1) ORDER BY 1;

SELECT id, rank() OVER (ORDER BY (SELECT count(*) FROM t AS o WHERE o.i1 = t.i2)) FROM t
ORDER BY (SELECT max(o.id) FROM t AS o WHERE o.i1 < t.i1), id;

SELECT (SELECT min(o.id) FROM t AS o WHERE o.b1 = t.b1) AS first, count(*), sum((SELECT o.i1 FROM t AS o WHERE o.id > t.id ORDER BY o.id LIMIT 1))
FROM t GROUP BY 1 ORDER BY 1;

SELECT b1, (SELECT o.id FROM t AS o WHERE o.i1 < max(t.i2) ORDER BY o.i1 DESC, o.id LIMIT 1), count(*) IN (SELECT i1 FROM t) FROM t
GROUP BY b1 HAVING count(*) >= ALL (SELECT o.i1 FROM t AS o WHERE o.i1 < 6) ORDER BY 1;

SELECT a.id, b.id, (SELECT count(*) + coalesce(a.id, -1) FROM t AS o WHERE o.p1 < b.p1 AND o.z1 <> b.z1 AND o.f1 < b.f1)
FROM t AS a FULL JOIN t AS b ON a.id = b.i1 WHERE a.id IS NULL OR a.id < 8 ORDER BY 1, 2;

SELECT id, (SELECT o.id FROM t AS o WHERE o.id < 100 / t.i1 ORDER BY o.id DESC LIMIT 1) FROM t WHERE i1 <> 0 ORDER BY 1;

CREATE FUNCTION second_best(wanted boolean) RETURNS int LANGUAGE sql AS $$ SELECT id FROM t WHERE b1 = wanted ORDER BY n1 DESC, id LIMIT 5 OFFSET 1 $$;
CREATE FUNCTION after(low int) RETURNS int LANGUAGE sql AS $$ SELECT id FROM t WHERE id > low ORDER BY id $$;
CREATE FUNCTION best(wanted boolean, size int) RETURNS SETOF int LANGUAGE sql AS $$ SELECT id FROM t WHERE b1 = wanted ORDER BY n1, id LIMIT size $$;
SELECT id, second_best(b2), after(after(i1)), n FROM t, best(b3, 2) AS n ORDER BY 1, 4;

CREATE FUNCTION label(wanted int) RETURNS text LANGUAGE sql AS $$ SELECT x1 FROM t WHERE id = wanted $$;
SELECT upper(label(i1)), count(*) FROM t GROUP BY label(i1) ORDER BY label(i1);

SELECT id, (SELECT count(*) FROM unnest(ai1) AS x WHERE x > i1), EXISTS (SELECT 1 FROM unnest(ax1) AS x WHERE x LIKE 'a%'),
  (i1, b1) IN (SELECT o.i2, o.b2 FROM t AS o WHERE o.id > t.id), (SELECT i1 WHERE b1), count(*) FILTER (WHERE i1 IN (SELECT o.i2 FROM t AS o WHERE o.id < t.id)) OVER ()
FROM t ORDER BY id;

SELECT id, ((SELECT o.i1 FROM t AS o WHERE o.b1 = t.b1) ORDER BY 1 LIMIT 1), (SELECT i1 UNION SELECT i2 ORDER BY 1 LIMIT 1) FROM t ORDER BY id;

SELECT id FROM t WHERE (i1, b1) IN (SELECT o.i2, o.b2 FROM t AS o WHERE o.id > t.id) OR EXISTS (SELECT 1 FROM t AS o WHERE o.i1 = t.i3 + 1 LIMIT 1) ORDER BY id;

SELECT id, (SELECT count(*) = 0 FROM t AS o WHERE o.id = t.i1), (SELECT coalesce(max(o.x1), 'none') FROM t o WHERE o.id = t.i1), (SELECT
  json_agg(o.i1) FROM t o WHERE o.id = t.i1), (SELECT #hll_add_agg(hll_hash_text(o.x1)) FROM t o WHERE o.id = t.i1), (SELECT avg(o.n1) FROM t o WHERE
  o.id = t.i1),(SELECT coalesce(string_agg(o.x1, ','), '-') FROM t o WHERE o.id = t.i1), (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY o.i1)
  FROM t o WHERE o.id < t.i1) FROM t ORDER BY 1;

SELECT t.id, b.* FROM t LEFT JOIN LATERAL (SELECT 1 AS one, coalesce(o.x1, 'n') AS c FROM t o WHERE o.id = t.i1) b ON true ORDER BY 1;

SELECT t.id, b.* FROM t LEFT JOIN LATERAL (SELECT t.i1 + 1 AS n) b ON b.n > 2 ORDER BY 1;

SELECT t.id, b.* FROM t JOIN LATERAL (SELECT t.i1 + 1 AS n) b ON b.n > 2 LEFT JOIN LATERAL (SELECT b.n * 2 AS m) c ON true ORDER BY 1;

SELECT t.id, b.n FROM t LEFT JOIN LATERAL (SELECT count(*) AS n FROM t o WHERE o.id = t.i1) b ON true WHERE n = 0 ORDER BY 1;

SELECT id FROM t WHERE i1 NOT IN (SELECT o.i2 FROM t o WHERE o.b1 = t.b1 AND o.i2 IS NOT NULL) ORDER BY 1;

SELECT b1, count(*) FROM t GROUP BY b1 HAVING EXISTS (SELECT 1 FROM t o WHERE o.b2 = t.b1 AND o.i1 > count(t.id)) ORDER BY 1;

SELECT b1, sum(CASE WHEN EXISTS (SELECT 1 FROM t o WHERE o.id = t.i1) THEN 1 END), count(*) FILTER (WHERE i1 > (SELECT min(o.i1) FROM t o WHERE o.b1 =
  t.b2)) FROM t GROUP BY b1 ORDER BY 1;

SELECT t.id, x FROM t, unnest(ARRAY(SELECT o.id FROM t o WHERE o.i1 = t.i1)) AS x ORDER BY 1, 2;

SELECT t.id, x FROM t, generate_series(1, (SELECT count(*) FROM t o WHERE o.i1 = t.i1)) AS x ORDER BY 1, 2;

SELECT id, i1 = ANY (ARRAY(SELECT o.i2 FROM t o WHERE o.b1 = t.b1)), i1 = ANY (SELECT unnest(ai1)) FROM t ORDER BY 1;

SELECT id FROM t WHERE (SELECT max(o.id) FROM t o WHERE o.id < t.id) IN (SELECT p.i1 FROM t p WHERE p.b1 = t.b1) ORDER BY 1;

WITH c AS (SELECT id, i1 FROM t WHERE id < 20) SELECT id, (WITH c AS (SELECT id * 2 AS id FROM t) SELECT c.id FROM c WHERE c.id > a.i1 ORDER BY 1
  LIMIT 1) FROM c AS a ORDER BY 1;

SELECT DISTINCT ON (b1) b1, (SELECT o.i1 FROM t o WHERE o.id > t.id ORDER BY o.id LIMIT 1) AS n FROM t ORDER BY b1, n, id;

SELECT a.id, (SELECT count(*) FROM (SELECT o.id FROM t o WHERE o.i1 > b.i1 LIMIT 2) s) FROM t a LEFT JOIN t b ON b.id = a.i1 ORDER BY 1;

SELECT id, (SELECT max(n) FROM (SELECT o.id FROM t o WHERE o.b1 = t.b1 LIMIT 0) s(n)), (SELECT count(*) FROM (SELECT o.id FROM t o WHERE o.b1 = t.b1
  LIMIT NULL OFFSET NULL) s) FROM t ORDER BY 1;

SELECT id, (SELECT o.id FROM t o WHERE o.c1 = t.v1 ORDER BY o.id LIMIT 1) a, (SELECT o.id FROM t o WHERE o.v1 = t.c1 ORDER BY o.id LIMIT 1) b, (SELECT
  o.id FROM t o WHERE o.p1 = t.p2 ORDER BY o.id LIMIT 1) c, (SELECT o.id FROM t o WHERE o.x1 = t.j1 ->> 'b' AND o.id > 0 ORDER BY o.id LIMIT 1) d,
  (SELECT o.id FROM t o WHERE o.x1 > t.j1 ->> 'b' ORDER BY o.id LIMIT 1) e FROM t ORDER BY 1;

SELECT id, (SELECT count(*) FROM t o WHERE o.i1 IN (SELECT p.i2 FROM t p WHERE p.i3 > ALL (SELECT q.i1 FROM t q WHERE q.id = t.id))) FROM t ORDER BY
  1;

SELECT id, EXISTS (SELECT count(*) FROM t o WHERE o.id = t.i1), 0 IN (SELECT count(*) FROM t o WHERE o.id = t.i1) FROM t WHERE 0 IN (SELECT count(*)
  FROM t o WHERE o.id = t.i2) ORDER BY 1;

SELECT t.id, v FROM t, LATERAL (SELECT unnest(ai1) AS v) u ORDER BY 1, 2;

SELECT a.id, v FROM (t a CROSS JOIN LATERAL (SELECT o.id AS v FROM t o WHERE o.b1 = a.b1 ORDER BY o.n1, o.id LIMIT 1) u) JOIN t b ON b.id = a.id ORDER
  BY 1, 2;

SELECT id, (SELECT count(DISTINCT o.i1) + count(DISTINCT o.i2) FROM t o WHERE o.id < t.i1), ARRAY(SELECT o.id FROM t o WHERE o.id = t.i1), (SELECT
  array_agg(o.i1 ORDER BY o.id) FROM t o WHERE o.id = t.i1), (SELECT array_agg(o.i1) FROM t o WHERE o.id = t.i1) FROM t ORDER BY 1;

SELECT id, (SELECT o.id FROM t o WHERE o.m1 < s.m1 AND o.u1 <> s.u1 AND o.f1 < ANY (s.fs) ORDER BY o.id LIMIT 1) AS n FROM (SELECT id, m1, u1,
  ARRAY[f1, f2] AS fs FROM t) s ORDER BY 1;

SELECT id, EXISTS (SELECT FROM t AS o WHERE o.i1 = t.i2 OFFSET 1) FROM t ORDER BY 1;

WITH tied AS (SELECT DISTINCT ON (b1) b1, id, j1, ai1 FROM t ORDER BY b1) SELECT count(*), count((SELECT o.id FROM t o WHERE o.id >= s.id ORDER BY o.id
  LIMIT 1)) FROM (SELECT id FROM tied UNION ALL (SELECT id FROM t ORDER BY b2 LIMIT 3) UNION ALL SELECT min(id) + 0 * row_number() OVER () FROM t GROUP
  BY b1, i1 % 2) s;
