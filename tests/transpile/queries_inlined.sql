-- More queries, for Spark and Trino: the parts that they can run of those that they refuse, and the shapes that they need changed.

SELECT every(b1), count(*), count(DISTINCT d1) FILTER (WHERE i1 / 2 > 0), avg(DISTINCT i1) FILTER (WHERE b1), sum(i1) / count(*),
  sum(g1) / 7, sum(n1)::text, round(avg(n1), 2)::text, 100.0 * count(b1) / count(*), max(p1)::text, sum(n1 * n2 / 3), max(ax1), min(ai1)
FROM t;

SELECT sum(i1), avg(n1), array_agg(i1), string_agg(x1, ','), json_agg(i1), count(*), bool_or(b1), max(ai1), #hll_add_agg(hll_hash_text(x1)) FROM t WHERE false;

SELECT b1, json_agg(n1 ORDER BY id), jsonb_agg(DISTINCT i1), array_agg(id ORDER BY ax1 DESC NULLS LAST, id), array_agg(DISTINCT i1 ORDER BY i1 DESC),
  percentile_cont(0.9) WITHIN GROUP (ORDER BY n1 DESC), percentile_disc(0.25) WITHIN GROUP (ORDER BY x1) FILTER (WHERE b2)
FROM t GROUP BY b1 ORDER BY b1 DESC;

SELECT id, row_number() OVER (ORDER BY i1 DESC, id), rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w,
  ntile(3) OVER (ORDER BY id), lag(n1, 1, 0) OVER (ORDER BY id), lead(n1, 2, 0.00005) OVER (ORDER BY id), lag(round(n1), 1, u1) OVER (ORDER BY id),
  first_value(x1) OVER (ORDER BY n1 DESC, id), last_value(i1) OVER (ORDER BY id), nth_value(i1, 2) OVER (ORDER BY id), row_number() OVER (PARTITION BY id),
  avg(i1) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW), sum(i1) FILTER (WHERE b2) OVER w / 2, string_agg(x1, ',') OVER (ORDER BY id)
FROM t WINDOW w AS (PARTITION BY b1 ORDER BY n1 NULLS FIRST) ORDER BY id;

SELECT ai1, ax1, p1::text FROM t ORDER BY ai1, ax1 DESC, t.p1, id;

SELECT b1, b2, (SELECT max(o.ax1) FROM t AS o WHERE o.b1 = t.b1 AND o.b2 = t.b2), max(i1) FROM t GROUP BY b1, b2
HAVING count(*) > (SELECT count(*) FROM t AS o WHERE o.b1 = t.b1 AND o.i1 > 100) ORDER BY 1, 2;

SELECT b1, round(sum(n1) / (SELECT sum(n1) FROM t), 20), round(sum(n1 / (SELECT max(i1) FROM t)), 12) FROM t WHERE n1 / (SELECT count(*) FROM t) < 9 GROUP BY b1 ORDER BY 1;

SELECT id, i1 NOT IN (SELECT i2 FROM t WHERE id < 9) FROM t WHERE i2 NOT IN (SELECT i3 FROM t WHERE i3 > 5) OR i1 IN (SELECT s1 FROM t) ORDER BY id;

SELECT DISTINCT ON (i1 % 3) i1 % 3, sum(n1) FROM t GROUP BY i1 ORDER BY i1 % 3, sum(n1) DESC, i1;

CREATE FUNCTION next_text(after int) RETURNS text LANGUAGE sql AS $$ SELECT t.x1 FROM t WHERE t.i1 >= after ORDER BY t.i1, t.id DESC LIMIT 1 $$;
SELECT b1, next_text(max(i2) / 1000), count(next_text(i2)) FROM t GROUP BY b1 ORDER BY 1;

SELECT '${env:HOME} \ '' `', 1 AS "a`b", 2 AS delete, timestamp '2020-11-01 01:30' AT TIME ZONE 'America/New_York' AT TIME ZONE 'UTC';

SELECT b1, b2, grouping(b1, b2), count(*), sum(n1) FROM t WHERE id < 0 GROUP BY ROLLUP (b1, b2) ORDER BY 1, 2;

SELECT b1, grouping(b1), count(*) FROM t GROUP BY GROUPING SETS ((b1), ()) ORDER BY 2, 1;

SELECT id, regexp_replace(x1 || E'\n', 'b$', '$1'), x1 ~ '[[:punct:]&]', 'Aé' ~* 'aé', substring(x1 FROM '(z*)a'), to_json(x1), upper(x1) FROM t ORDER BY id;

SELECT id, count(*) OVER (ORDER BY d1 RANGE BETWEEN INTERVAL '1 year' PRECEDING AND CURRENT ROW), sum(i1) OVER (ORDER BY d1 DESC RANGE '5 weeks' PRECEDING),
  count(*) OVER (ORDER BY d1 RANGE BETWEEN CURRENT ROW AND INTERVAL '1 month' FOLLOWING), count(*) OVER (ORDER BY m1 RANGE INTERVAL '30 days' PRECEDING),
  count(*) OVER (ORDER BY z1 RANGE INTERVAL '6000 hours' PRECEDING)
FROM t ORDER BY id;

SELECT b1, mode() WITHIN GROUP (ORDER BY i1), mode() WITHIN GROUP (ORDER BY c1 DESC) FILTER (WHERE id < 3), sum(p1)::text, avg(p1)::text, corr(i1, i2) > 0 FROM t GROUP BY b1 ORDER BY 1;

(SELECT ai1 FROM t) ORDER BY 1 LIMIT 9;

(SELECT i1 FROM t UNION SELECT i2 FROM t ORDER BY 1 LIMIT 3) UNION ALL SELECT 4 ORDER BY 1;

SELECT day::date, (SELECT count(*) FROM t WHERE d1 = day) FROM generate_series((SELECT max(d1) - 3 FROM t), (SELECT max(d1) FROM t), '1 day') AS day
  ORDER BY 1;
