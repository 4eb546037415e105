"""Correlated subqueries over the table of samples.py: each body, in each place that takes one."""

from itertools import cycle

# Each gives one column, `v`, and is correlated where it says {on}.
BODIES = [
    "SELECT o.i1 AS v FROM t AS o WHERE {on}",
    "SELECT o.i1 AS v FROM t AS o WHERE {on} ORDER BY o.n1 DESC, o.id LIMIT 3",
    "SELECT o.i1 AS v FROM t AS o WHERE {on} ORDER BY o.ai1, o.id OFFSET 1 FETCH FIRST 2 ROWS ONLY",
    "SELECT o.i1 AS v FROM t AS o WHERE {on} ORDER BY abs(o.i1 - t.i2), o.id DESC OFFSET 2",
    "SELECT DISTINCT o.i1 / 5 AS v FROM t AS o WHERE {on} ORDER BY 1 DESC LIMIT 2",
    "SELECT DISTINCT ON (o.b2) o.i1 AS v FROM t AS o WHERE {on} ORDER BY o.b2, o.id DESC",
    "SELECT count(*) AS v FROM t AS o WHERE {on}",
    "SELECT count(*) + coalesce(sum(o.i1 * t.id) FILTER (WHERE o.b2), -1) AS v FROM t AS o "
    "WHERE {on}",
    "SELECT count(DISTINCT o.b2) AS v FROM t AS o WHERE {on} HAVING count(*) <> 2",
    "SELECT max(o.i1) AS v FROM t AS o WHERE {on} GROUP BY o.b2 HAVING count(*) > t.id % 2",
    "SELECT count(*) AS v FROM t AS o WHERE {on} GROUP BY o.id / 9 ORDER BY min(o.id) LIMIT 2",
    "SELECT rank() OVER (ORDER BY o.b2) + count(*) OVER () AS v FROM t AS o WHERE {on}",
    "SELECT o.i1 AS v FROM t AS o WHERE {on} UNION SELECT t.i3 UNION ALL SELECT 7",
    "SELECT o.i1 AS v FROM t AS o EXCEPT ALL SELECT o.i2 FROM t AS o WHERE {on} ORDER BY 1 LIMIT 4",
    "SELECT o.i1 AS v FROM t AS o WHERE {on} "
    "AND EXISTS (SELECT 1 FROM t AS p WHERE p.i1 = o.i2 AND p.id < t.id)",
    "SELECT (SELECT p.i1 FROM t AS p WHERE p.id < o.id ORDER BY p.id DESC LIMIT 1) AS v "
    "FROM t AS o WHERE {on}",
    "SELECT p.i1 AS v FROM t AS o LEFT JOIN t AS p ON p.id = o.id + t.i3 WHERE {on}",
    "WITH near (n) AS (SELECT o.i1 FROM t AS o WHERE {on}) SELECT n AS v FROM near WHERE n <> 0",
    "SELECT item AS v FROM t AS o, unnest(t.ai1 || o.i1) AS item WHERE {on}",
]
CORRELATIONS = [
    "o.s1 = t.s2",
    "o.b1 = t.b2 AND o.d1 < t.d1",
    "(o.i1 > t.i2 OR t.x1 IS NULL) AND o.id < 12",
]
# Rows that read no outer column, for the subquery to read, or to stand around it.
SOURCES = [
    "SELECT id, i1, b1 FROM t ORDER BY n1 DESC, id LIMIT 9",
    "SELECT id, i1, b1 FROM t ORDER BY i1, id DESC OFFSET 7",
    "SELECT DISTINCT ON (i1) id, i1, b1 FROM t ORDER BY i1, id DESC",
    "SELECT id, rank() OVER (ORDER BY i1) AS i1, b1 FROM t",
    "SELECT count(*) AS id, max(i1) AS i1, true AS b1 FROM t WHERE id < 0",
    "SELECT min(id) AS id, i1, b1 FROM t GROUP BY ROLLUP (i1, b1)",
    "SELECT id, i1, b1 FROM t UNION ALL SELECT id + 100, i2, b2 FROM t",
    "SELECT id, i1, b1 FROM t EXCEPT SELECT id, i1, b2 FROM t",
    "SELECT a.id, b.i1, a.b1 FROM t AS a FULL JOIN t AS b ON a.id = b.id + 20",
    "SELECT id, unnest(ai1) AS i1, b1 FROM t",
]
READERS = [
    "SELECT a.id, (SELECT sum(o.id) FROM {inner} AS o WHERE o.i1 = a.i1), "
    "(SELECT count(*) FROM {inner} AS o WHERE o.id < a.id), "
    "EXISTS (SELECT FROM {inner} AS o WHERE o.id = a.i1), "
    "(SELECT o.id FROM {inner} AS o WHERE o.id >= a.i1 ORDER BY o.id LIMIT 1) "
    "FROM {outer} AS a ORDER BY 1, 2, 3, 4, 5",
    "SELECT a.id, b.id FROM {outer} AS a, LATERAL (SELECT o.id FROM {inner} AS o "
    "WHERE o.b1 = a.b1 AND o.id > a.id) AS b WHERE a.id IN (SELECT o.id FROM {inner} AS o "
    "WHERE o.i1 <= a.i1) ORDER BY 1, 2",
]
PLACES = [
    "SELECT id, (SELECT sum(v) FROM ({}) AS b) FROM t ORDER BY id",
    "SELECT id, EXISTS ({}) FROM t ORDER BY id",
    "SELECT id FROM t WHERE NOT EXISTS ({}) OR id = 1 ORDER BY id",
    "SELECT id FROM t WHERE i1 IN ({}) ORDER BY id",
    "SELECT id, i2 NOT IN ({}) FROM t ORDER BY id",
    "SELECT id, i1 >= ALL ({}) FROM t ORDER BY id",
    "SELECT id, ARRAY(SELECT v FROM ({}) AS b ORDER BY v DESC) FROM t ORDER BY id",
    "SELECT id, v FROM t, LATERAL ({}) AS b ORDER BY id, v",
    "SELECT id, v FROM t LEFT JOIN LATERAL ({}) AS b ON true ORDER BY id, v",
    "SELECT id, v FROM t LEFT JOIN LATERAL ({}) AS b ON v > t.i3 ORDER BY id, v",
]


def over_sources():
    return [
        reader.format(**{"inner": "t", "outer": "t", side: f"({source})"})
        for source in SOURCES
        for reader in READERS
        for side in ("inner", "outer")
    ]


def queries():
    """The correlations take turns, so each meets every body and every place."""
    pairs = ((body, place) for body in BODIES for place in PLACES)
    return [
        place.format(body.format(on=on)) for (body, place), on in zip(pairs, cycle(CORRELATIONS))
    ]
