-- Queries over the table of samples.py, each after the definitions that it needs. Each orders its rows.

SELECT id % 4 AS k, string_agg(DISTINCT x1, ','), string_agg(DISTINCT i1::varchar, ','), array_agg(DISTINCT n1),
  array_agg(x1 ORDER BY i1 DESC, id), string_agg(c1, '|' ORDER BY d1, id DESC), (array_agg(i1 ORDER BY d1, id))[1]
FROM t GROUP BY 1 ORDER BY 1;

SELECT every(b1), count(*), count(DISTINCT (b1, b2)), count(DISTINCT d1) FILTER (WHERE i1 / 2 > 0),
  avg(DISTINCT i1) FILTER (WHERE b1), sum(i1) / count(*), sum(g1) / 7, sum(n1)::text, max(n1)::text, round(avg(n1), 2)::text,
  100.0 * count(b1) / count(*), sum(p1)::text, avg(p1)::text, max(p1)::text, sum(n1 * n2 / 3)
FROM t;

SELECT b1, sum(60 / i1) FILTER (WHERE i1 <> 0), array_agg(DISTINCT 60 % i1) FILTER (WHERE i1 <> 0),
  string_agg(x1, ',' ORDER BY 60 / i1, id) FILTER (WHERE i1 <> 0), max(x1::int) FILTER (WHERE x1 ~ '^[0-9]+$'),
  percentile_disc(0.5) WITHIN GROUP (ORDER BY 60 / i1) FILTER (WHERE i1 <> 0), count(DISTINCT (b2, 60 / i1)) FILTER (WHERE i1 <> 0)
FROM t GROUP BY b1 ORDER BY b1;

SELECT id, sum(60 / i1) FILTER (WHERE i1 <> 0) OVER (ORDER BY id) FROM t ORDER BY id;

SELECT sum(i1), avg(n1), array_agg(i1), string_agg(x1, ','), json_agg(i1), count(*), avg(p1), bool_or(b1) FROM t WHERE false;

SELECT b1, json_agg(n1 ORDER BY id), jsonb_object_agg(id, x1), jsonb_agg(DISTINCT i1), json_agg(jsonb_build_object('i', i1) ORDER BY id)
FROM t GROUP BY b1 ORDER BY b1 DESC;

SELECT b1, percentile_cont(0.5) WITHIN GROUP (ORDER BY i1), percentile_cont(0.9) WITHIN GROUP (ORDER BY n1 DESC),
  percentile_disc(0.25) WITHIN GROUP (ORDER BY x1), percentile_disc(0.5) WITHIN GROUP (ORDER BY i1 DESC) FILTER (WHERE b2),
  mode() WITHIN GROUP (ORDER BY i1), mode() WITHIN GROUP (ORDER BY c1 DESC)
FROM t GROUP BY b1 ORDER BY b1;

SELECT id, row_number() OVER (ORDER BY i1 DESC, id), rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w,
  ntile(3) OVER (ORDER BY id), lag(n1, 1, 0) OVER (ORDER BY id), lead(n1, 2, 0.00005) OVER (ORDER BY id), lag(d1) OVER (ORDER BY id),
  lag(round(n1), 1, u1) OVER (ORDER BY id), first_value(x1) OVER (ORDER BY n1 DESC, id), last_value(i1) OVER (ORDER BY id), nth_value(i1, 2) OVER (ORDER BY id),
  avg(i1) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW), sum(i1) FILTER (WHERE b2) OVER w / 2,
  count(*) OVER (ORDER BY d1 RANGE BETWEEN INTERVAL '1 year' PRECEDING AND CURRENT ROW), count(*) OVER (),
  sum(s1) OVER (ORDER BY i1 DESC GROUPS 1 PRECEDING EXCLUDE CURRENT ROW), string_agg(x1, ',') OVER (ORDER BY id)
FROM t WINDOW w AS (PARTITION BY b1 ORDER BY n1 NULLS FIRST) ORDER BY id;

SELECT i1 / 2 AS half, (i1 / 2)::numeric / 3, array_length(ai1 || i1, 1), sum(count(*)) OVER () FROM t
GROUP BY i1 / 2, array_length(ai1 || i1, 1) ORDER BY 1 DESC, 3;

SELECT substring(x1 FROM '[a-z]') AS letter, n1 / 3 AS third, i1 = ANY(ai1), count(*) FROM t GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

SELECT b1, b2, grouping(b1, b2), sum(i1) FROM t GROUP BY ROLLUP (b1, b2) HAVING avg(i1) > 0.5 ORDER BY 3, 1, 2;

SELECT b1, (SELECT sum(o.n1) / count(*) FROM t AS o WHERE o.b1 = t.b1 AND o.i1 / 2 < max(t.i1) / 3) FROM t GROUP BY b1 ORDER BY 1;

SELECT id, (SELECT max(o.n1 / nullif(t.i1, 0)) FROM t AS o WHERE o.i1 = ANY(t.ai1)), (SELECT min(i1) FROM t) / 2.0 FROM t ORDER BY id;

SELECT id, u1 IN (SELECT round(n1) FROM t), i1 > ALL (SELECT s1 FROM t WHERE s1 < 5), c1 IN (SELECT v1 FROM t), (b1, i1) IN (SELECT b2, i2 FROM t),
  r1 IN (SELECT u1 FROM t), f1 = ANY (SELECT u1 FROM t)
FROM t ORDER BY id;

SELECT a.id, b.id FROM t AS a JOIN t AS b ON a.u1 = round(b.n1) AND a.i1 / 2 < b.i1::text::int ORDER BY 1, 2;

SELECT DISTINCT ON (b1) b1, i1, id FROM t ORDER BY b1 DESC, i1 DESC, id;

SELECT i1 FROM t ORDER BY i1 DESC OFFSET 1 FETCH FIRST 5 ROWS ONLY;

SELECT DISTINCT n1 / 2 FROM t ORDER BY n1 / 2 LIMIT ALL;

SELECT u1 AS x FROM t UNION SELECT round(n1) FROM t UNION ALL SELECT g1 FROM t UNION ALL SELECT NULL ORDER BY x DESC;

SELECT d1, c1 FROM t UNION SELECT '2020-1-31', 'ab ' EXCEPT (SELECT m1, c2 FROM t ORDER BY id LIMIT 3) ORDER BY 1, 2;

SELECT DISTINCT round(n1) FROM t GROUP BY round(n1) UNION ALL SELECT 0.125 ORDER BY 1;

SELECT a / 2, b + 1, c FROM (VALUES (1, DATE '2020-01-01', 1::numeric), (3, '2020-1-2', 0.25), (NULL, NULL, NULL)) AS v (a, b, c) ORDER BY 1;

WITH totals AS (SELECT b1, sum(n1) AS total, round(avg(i1), 1) AS mean FROM t GROUP BY b1)
SELECT total::text, mean::text, (total * mean)::text FROM totals ORDER BY b1;

WITH RECURSIVE growth (n, amount) AS (SELECT 1, 100.0 UNION ALL SELECT n + 1, amount * 1.05 FROM growth WHERE n < 6)
SELECT n, amount FROM growth ORDER BY n;

SELECT id, unnest(ai1) AS a, unnest(ax1) AS b, generate_series(1, 2) AS n FROM t ORDER BY 1, 2, 3, 4;

SELECT id, item / 2, place FROM t, unnest(ai1) WITH ORDINALITY AS u (item, place) ORDER BY 1, 3;

SELECT id, a, b FROM t CROSS JOIN LATERAL unnest(ai1, ax1) AS u (a, b) ORDER BY 1, 2, 3;

SELECT id, word, n FROM t LEFT JOIN LATERAL regexp_split_to_table(x1, ',') WITH ORDINALITY AS w (word, n) ON true ORDER BY 1, 3;

SELECT id, a, n FROM t LEFT JOIN LATERAL unnest(ai1) WITH ORDINALITY AS w (a, n) ON a > 1 ORDER BY 1, 3;

SELECT n / 2, day::date FROM generate_series(1, 3) AS n, generate_series(DATE '2020-01-30', DATE '2020-02-02', '1 day') AS day ORDER BY n, 2;

SELECT * FROM ROWS FROM (generate_series(1, 3), string_to_table('a,b', ',')) AS r (n, s) ORDER BY n;

SELECT id, key, value FROM (SELECT id, j1 FROM t WHERE jsonb_typeof(j1) = 'object' OFFSET 0) AS o, jsonb_each(j1) ORDER BY 1, 2;

SELECT e.key, e.value, e.ordinality FROM jsonb_each_text('{"bb": 1, "c": null}') WITH ORDINALITY AS e ORDER BY 3;

SELECT value ->> 'a' FROM json_array_elements('[{"a": 1}, {"a": "x"}]') ORDER BY 1;

SELECT to_jsonb(r), row_to_json(r), (r).n1 FROM (SELECT id, n1, x1 FROM t) AS r ORDER BY id;

SELECT "select"."a ""b", "user" FROM (SELECT 1 AS "user", upper('x
y') AS "two
lines") AS u, (SELECT id AS "a ""b" FROM t) AS "select" WHERE length(u."two
lines") = 3 ORDER BY 1;

SELECT value::int, size::varchar(1), a / b FROM (SELECT i1::text AS value, x1 AS size, n1 AS a, 3 AS b, id FROM t) AS word ORDER BY id;

SELECT b1, #hll_add_agg(hll_hash_text(x1)), hll_cardinality(hll_add_agg(hll_hash_integer(i1)) FILTER (WHERE b2))::bigint,
  #hll_union_agg(hll_empty() || hll_hash_bigint(g1)), #(hll_add_agg(hll_hash_any(i1)) || hll_add_agg(hll_hash_any(i2)))
FROM t GROUP BY b1 ORDER BY b1;

CREATE FUNCTION half(n integer) RETURNS integer LANGUAGE sql AS $$ SELECT n / 2 $$;
CREATE FUNCTION half(n numeric) RETURNS numeric LANGUAGE sql AS $$ SELECT n / 2 $$;
CREATE FUNCTION half(s text) RETURNS text LANGUAGE sql AS $$ SELECT left(s, length(s) / 2) $$;
SELECT half(i1), half(half(n1)), half(x1), half(c1), half('abcd'), half(g1) FROM t WHERE g1 < 1e9 ORDER BY id;

CREATE FUNCTION twin(s text) RETURNS text LANGUAGE sql AS $$ SELECT 'text' $$;
CREATE FUNCTION twin(s varchar) RETURNS text LANGUAGE sql AS $$ SELECT 'varchar ' || twin(s::text) $$;
SELECT twin(x1), twin(v1) FROM t ORDER BY id;

CREATE FUNCTION below(i1 integer) RETURNS bigint LANGUAGE sql AS $$ SELECT count(*) FROM t WHERE t.i2 < $1 $$;
CREATE FUNCTION first_text(wanted boolean) RETURNS varchar LANGUAGE sql STRICT AS $$ SELECT x1 FROM t WHERE b1 IS NOT DISTINCT FROM wanted ORDER BY id $$;
SELECT b2, below(max(t.i2)), first_text(b2), below(below(3)::int) FROM t GROUP BY b2 ORDER BY b2;

CREATE FUNCTION scaled(a numeric, factor numeric DEFAULT 1.5, VARIADIC more int[] DEFAULT '{}') RETURNS integer
  LANGUAGE sql IMMUTABLE RETURN a * factor + cardinality(more);
CREATE FUNCTION "Minus"(a int, b int) RETURNS int LANGUAGE sql AS 'SELECT a - b';
SELECT scaled(i1), scaled(i1, 2, 7, 8), "Minus"(b => i1, a => 2) FROM t ORDER BY id;

CREATE FUNCTION year(d date) RETURNS integer LANGUAGE sql AS $$ SELECT 1 $$;
CREATE FUNCTION same(x anyelement) RETURNS anyelement LANGUAGE sql AS $$ SELECT x $$;
SELECT year(d1), (p1 * 2)::text, same(x1) FROM t ORDER BY id;

CREATE FUNCTION rows_over(low int) RETURNS TABLE (n int, share numeric) LANGUAGE sql AS $$ SELECT id, i1 / 4 FROM t WHERE i1 > low $$;
CREATE FUNCTION upto(high int) RETURNS SETOF int LANGUAGE sql AS $$ SELECT generate_series(1, high) $$;
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS $$ SELECT n * 2 $$;
SELECT t.id, r.n, r.share, u, w FROM t, rows_over(t.i1 + 50) AS r, upto(2) AS u, twice(u) AS w ORDER BY 1, 2, 4;

CREATE DOMAIN code AS varchar(2);
CREATE TYPE pair AS (a integer, b text);
SELECT x1::code || '!', (ROW(i1, x1)::pair).a / 2 FROM t ORDER BY id;

CREATE FUNCTION times_most(n int) RETURNS int LANGUAGE sql AS 'SELECT n * max(i1) FROM t';
CREATE FUNCTION times_least(n int) RETURNS int LANGUAGE sql AS 'SELECT n * min(i1) FROM t HAVING count(*) > n';
CREATE FUNCTION times_least(n numeric) RETURNS numeric LANGUAGE sql AS 'SELECT n / min(i1) + sum(n) FROM t';
SELECT times_most(i2), times_least(i2), times_least(n1) FROM t ORDER BY id;

SELECT p1::text, (min(p1) OVER w)::text, (max(p1) OVER w)::text, greatest(p1, p2)::text, least(p1, p2, NULL)::text FROM t
WINDOW w AS (PARTITION BY id % 20) ORDER BY t.p1, id;

SELECT id, (u1, b1) IN (SELECT round(n1), b2 FROM t), round(n1) >= ALL (SELECT u1 FROM t WHERE u1 < 3), ARRAY[round(n1)] || u1 FROM t ORDER BY id;

SELECT 5 AS k, 'a' AS label, true AS flag, 1.5 AS rate, b1, count(*) FROM t GROUP BY k, label, flag, rate, b1 ORDER BY k, label, b1;

SELECT id, x1::int FROM t WHERE x1 ~ '^ ?-?[0-9]+ ?$' AND x1::int > 5 ORDER BY id;

SELECT id, n FROM (SELECT id, x1::numeric AS n FROM t WHERE x1 SIMILAR TO '[0-9.]+') AS numbers WHERE n > 1 ORDER BY id;

SELECT to_char((d1)::timestamp with time zone, 'YYYY'::text), ((v1)::text = ANY ((ARRAY['a'::character varying, 'b'::character varying])::text[])),
  (n1 / (100)::numeric), "substring"((v1)::text, 1, 2), ((v1)::text ~~ 'a%'::text), date_part('year'::text, d1), (i1 > '-1'::integer),
  string_agg((v1)::text, ','::text) OVER (ORDER BY id), pg_catalog.lower(x1 COLLATE "C"), (j1 ->> 'b'::text)
FROM t ORDER BY id;

SELECT a.id, b.id FROM t AS a LEFT JOIN t AS b ON b.i1 = ANY(a.ai1) AND a.n1 / 2 > b.n1 FULL JOIN t AS c ON c.id = a.i1 / 2 ORDER BY 1, 2;

SELECT id, EXISTS (SELECT 1 FROM t AS o WHERE o.u1 = round(t.n1)), count(t.*) OVER () FROM t WHERE NOT (b1 AND i1 > 2) IS TRUE ORDER BY id;

SELECT u1, n FROM t JOIN (SELECT round(n1) AS u1, id AS n FROM t) AS o USING (u1) ORDER BY 1, 2;

CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE DOMAIN price AS numeric(6,2);
SELECT (CASE WHEN b1 THEN 'sad' ELSE 'fine' END)::mood = 'sad', (i1 % 100)::price * 2 FROM t ORDER BY id;

SELECT to_json(u), to_json(ROW(NULL::int)) FROM t LEFT JOIN (SELECT id, i1 FROM t) AS u ON u.id = t.id + 20 ORDER BY t.id;

SELECT ai1 FROM t UNION SELECT ai2 FROM t ORDER BY ai1 DESC LIMIT 6;

SELECT a.id, b.id, c.id FROM (SELECT id FROM t WHERE id < 3) AS a, t AS b RIGHT JOIN t AS c ON b.id = c.i1 ORDER BY 1, 2, 3;

WITH RECURSIVE chain AS (SELECT id, i1 AS next, 1 AS depth, ARRAY[id] AS path, x1::text AS label FROM t WHERE id < 9
  UNION ALL SELECT chain.id, t.i1, depth + 1, path || t.id, label || '/' || t.id FROM chain JOIN t ON t.id = chain.next WHERE t.id <> ALL (path))
SELECT id, depth, path, label, (SELECT c.next FROM chain AS c WHERE c.id = chain.id ORDER BY c.depth DESC LIMIT 1) FROM chain ORDER BY 1, 2;

SELECT id % 4, avg(u1), round(avg(n1 / 7), 9), round(sum(u1 / 30000 * 1.5), 12), round(min(n1 / 70000), 20), round(max(u1 / 3), 9), round(sum(ln(abs(n1) + 1)), 6), round(stddev(DISTINCT n1), 3), round(stddev(u1 / 7), 6), round(avg(DISTINCT i1), 9) FROM t GROUP BY 1 HAVING avg(i1) / 70000 > -1 ORDER BY 1;

SELECT id, round((n1 - avg(n1) OVER ()) / nullif(stddev(n1) OVER (), 0), 9), variance(i1) OVER (ORDER BY id ROWS 2 PRECEDING), round(stddev_pop(u1) OVER (PARTITION BY b1), 12) FROM t ORDER BY id;

WITH mean AS (SELECT id % 5 AS part, avg(id * 31) AS size, sum(id) / 8.0 AS eighth FROM t GROUP BY 1) SELECT part, size / 0.0007, eighth * 100 / 0.03, avg(eighth) OVER () FROM mean ORDER BY 1;

SELECT sum(f1 * 1e200), avg(f1 * 1e100), sum(CASE WHEN id = 1 THEN 'Infinity' ELSE f1 END) FROM t WHERE id < 3;

SELECT id, (SELECT count(*) FROM t AS o WHERE o.f1 * 2 + t.f1 * 3 > 1 AND t.i1 <> ALL(o.ai1)), (SELECT round(max(o.n1 / 7 + t.u1 / 3), 5) FROM t AS o WHERE o.d1 + 1 > t.d1 - t.i1) FROM t ORDER BY id;

SELECT id FROM t WHERE (i1 + 1, b1) NOT IN (SELECT i2, b2 FROM t WHERE i2 IS NOT NULL) ORDER BY id;

SELECT id, rest FROM t, LATERAL (SELECT array_remove(o.ai1, t.i1) AS rest FROM t AS o WHERE o.id = t.id % 5) AS others ORDER BY id;

SELECT id, rank() OVER (ORDER BY u1 / 70000), rank() OVER (ORDER BY n1 / 70000 DESC), count(*) OVER (PARTITION BY i1 / 70000.0), count(*) OVER (ORDER BY id / 4.0 RANGE 1 PRECEDING) FROM t ORDER BY id;

CREATE FUNCTION sized(n numeric) RETURNS numeric(4, 1) LANGUAGE sql AS 'SELECT n * 1000.005';
SELECT sized(-1) AS whole, round(sized(-1) / 7, 9) AS divided;

SELECT id % 2, array_agg(DISTINCT 60 % id ORDER BY 60 % id), array_agg(DISTINCT 60 % nullif(i1, 0) ORDER BY 60 % nullif(i1, 0) DESC) FILTER (WHERE id > 2),
  string_agg(DISTINCT upper(x1), ',' ORDER BY upper(x1) DESC), sum(DISTINCT 60 % id ORDER BY 60 % id), array_agg(DISTINCT n1 / 7 ORDER BY n1 / 7 NULLS FIRST),
  json_agg(DISTINCT 60 % id ORDER BY 60 % id DESC), jsonb_agg(DISTINCT 60 % id ORDER BY 60 % id DESC)
FROM t WHERE id > 0 GROUP BY 1 ORDER BY 1;
