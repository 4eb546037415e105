-- Queries over d (id, h json, j jsonb) of documents.py. JSON is cast to text, so that digits count.

SELECT h ->> 'a', h ->> 'b', (h -> 'a')::text, h -> 'b' ->> 'a', h ->> 'é', h ->> '', h ->> 'a b', h ->> '0', h ->> 'x"a' FROM d ORDER BY id;

SELECT h ->> 0, h ->> -2, h #>> '{b,a,-1,y}', h #>> '{03,0}', h #>> '{}', h #>> ARRAY['a', NULL], json_extract_path_text(h, 'a', '0'), json_typeof(h -> 'a') FROM d ORDER BY id;

SELECT j -> 'a' ->> 'b', j -> 'c' ->> -3, j #>> '{b,a,0}', j ->> 'é', j ->> 0, j ? 'a', j ? 'b', jsonb_typeof(j) FROM d ORDER BY id;

SELECT j ->> 'a', j ->> 'b', jsonb_extract_path_text(j, 'b'), (j #> '{}')::text FROM d WHERE id NOT IN (9, 10) ORDER BY id;

SELECT j::text, j::json ->> 'b', concat(h) FROM d ORDER BY id;

SELECT j ->> 'a', count(*) FROM d WHERE jsonb_typeof(j -> 'a') = 'number' GROUP BY 1 ORDER BY 1;

SELECT (j -> 'a')::numeric, (j -> 'a')::bigint, (j -> 'a')::float, (j ->> 'a')::numeric FROM d WHERE jsonb_typeof(j -> 'a') = 'number' ORDER BY id;

SELECT e.key, e.value::text, f.value FROM (SELECT * FROM d WHERE json_typeof(h) = 'object' OFFSET 0) AS o,
  json_each(h) WITH ORDINALITY AS e JOIN LATERAL json_each_text(h) WITH ORDINALITY AS f ON true ORDER BY id, e.ordinality, f.ordinality;

SELECT key, value FROM (SELECT * FROM d WHERE id IN (2, 7, 8, 11, 12, 13) OFFSET 0) AS o, jsonb_each_text(j) WITH ORDINALITY AS e ORDER BY id, ordinality;

SELECT k FROM (SELECT CASE WHEN json_typeof(h) = 'object' THEN j END AS j, id FROM d) AS o, jsonb_object_keys(j) WITH ORDINALITY AS e (k, n) ORDER BY id, n;

SELECT v, json_array_length(h) FROM (SELECT CASE WHEN json_typeof(h) = 'array' THEN h END AS h, id FROM d) AS o, json_array_elements_text(h) WITH ORDINALITY AS e (v, n) ORDER BY id, n;

SELECT json_build_object('h', h, id, 1.50, true, ARRAY[2.50, NULL], 'x', h ->> 'a')::text, json_build_array(h, NULL, 1e20::float, 'é😀')::text,
  jsonb_build_object('b', j, 'a', 1, 'a', 12345678901234567.890) ->> 'a', to_jsonb(1e20::float) #>> '{}', json_build_object()::text FROM d ORDER BY id;

SELECT json_agg(h ORDER BY id)::text, json_agg(ARRAY[id] ORDER BY id)::text, jsonb_agg(j ORDER BY id)::text, json_object_agg(id % 2, h ORDER BY id)::text,
  jsonb_object_agg(id % 2, id * 1.50 ORDER BY id) ->> '1', (json_object_agg(id, h) FILTER (WHERE id < 0))::text FROM d;

SELECT row_to_json(r)::text, to_jsonb(r)::text, json_agg(r) OVER (ORDER BY id)::text, json_object_agg('{$1', r) OVER (ORDER BY id)::text
FROM (SELECT id, h, j, 1.50 AS "n's" FROM d) AS r ORDER BY id;

SELECT id FROM d ORDER BY j DESC, id;

SELECT a.id, b.id FROM d AS a JOIN d AS b USING (j) ORDER BY 1, 2;

SELECT j = '{"a": 2, "b": 1}', j < '1', j IN ('1', '[1.100]'), j = ANY (ARRAY['1'::jsonb, 'true']), CASE j WHEN '1' THEN 1 END,
  nullif(j, '1') IS NULL, (id, j) = (21, '1'::jsonb), j IS DISTINCT FROM '0.0' FROM d ORDER BY id;

SELECT id FROM d WHERE j IN (SELECT j -> 'b' FROM d) ORDER BY id;

SELECT min(id), count(*), jsonb_typeof(j), CASE WHEN count(*) = 1 THEN j -> 'a' ->> 'b' END FROM d GROUP BY j ORDER BY j;

SELECT count(*), j IS NULL, grouping(j) FROM d GROUP BY ROLLUP (j) ORDER BY 1, 2, 3;

SELECT count(DISTINCT j), cardinality(array_agg(DISTINCT j)), jsonb_agg(DISTINCT j) FILTER (WHERE id NOT IN (3, 15, 18, 22))::text FROM d;

SELECT count(*) OVER (PARTITION BY j), (SELECT count(*) FROM d AS o WHERE o.j = d.j) FROM d ORDER BY id;

SELECT count(*) OVER (PARTITION BY h ->> 'b', id::text::int % 2), count(*) OVER w FROM d WINDOW w AS (PARTITION BY j ORDER BY j) ORDER BY id;

SELECT count(*) FROM (SELECT DISTINCT jsonb_array_elements(j) FROM d WHERE jsonb_typeof(j) = 'array') AS once;

SELECT sum(count(*)) OVER (PARTITION BY h ->> 'b'), count(*) OVER (ORDER BY h ->> 'b'), count(*) OVER (ORDER BY sum(id) / count(*)) FROM d GROUP BY h ->> 'b' ORDER BY 2;

SELECT '0.4999999999999999999'::jsonb::int, ' 25e-1 '::jsonb::int, ' 1.5 '::jsonb::float, ' true '::jsonb::boolean;

SELECT DISTINCT ON (j) id FROM d ORDER BY j, id DESC;

SELECT count(*), max(j ->> 'é') FROM (SELECT DISTINCT j, id > 40 FROM d ORDER BY j DESC LIMIT 27) AS once;

SELECT count(*) FROM (SELECT j FROM d UNION SELECT '1e1' UNION SELECT j -> 'a' FROM d) AS once;

SELECT j::text FROM (SELECT j FROM d WHERE id IN (7, 17, 25) EXCEPT SELECT '[1.10]' ORDER BY 1 LIMIT 5) AS rest ORDER BY j;

SELECT count(*) FROM (SELECT j FROM d INTERSECT SELECT j -> 'b' FROM d) AS shared;

SELECT count(*) FROM (SELECT j FROM d EXCEPT ALL SELECT j -> 'b' FROM d WHERE id = 14) AS rest;
