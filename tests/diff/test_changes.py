"""DuckDB is the judge: a column whose values differ between two versions must be in the plan."""

import duckdb
import pytest

from lineage import load_project
from lineage.diff import plan
from lineage.diff.column_changes import is_widening
from lineage.model import Location
from lineage.sql.parse.parser import parse_column_type

TABLES = "CREATE TABLE t (id int, k text, x int, y int); CREATE TABLE u (id int, z int);"
ROWS = """
INSERT INTO t VALUES (1, 'a', 5, 2), (2, 'a', 5, 9), (3, 'B', NULL, 4), (4, 'c', -1, 7);
INSERT INTO u VALUES (1, 10), (2, NULL), (2, 30), (9, 40);
"""


def changes(old, new, file="model.sql"):
    return plan(load_project({file: old}), load_project({file: new}))


def model(query):
    return f"{TABLES} CREATE VIEW v AS {query}; CREATE VIEW w AS SELECT count(*) AS n FROM v;"


def values(sql):
    with duckdb.connect() as db:
        db.execute(sql + ROWS)
        return {
            f"{view}.{name}": db.sql(f"SELECT {name} FROM {view} ORDER BY 1").fetchall()
            for view in "vw"
            for name in db.table(view).columns
        }


# fmt: off
PAIRS = [
    # Nothing but the text changes.
    ("SELECT x+1 AS a FROM t", "select ((t.X) + 1) /* one more */ a\nfrom public.\"t\"", ""),
    ("SELECT * FROM u", "SELECT q.id, q.z FROM u AS q", ""),
    ("SELECT x::bigint AS a FROM t WHERE k != 'a'",
     "SELECT CAST(x AS int8) AS a FROM t WHERE (k <> 'a')", ""),
    ("SELECT z FROM t JOIN u USING (id)", "SELECT z FROM t a INNER JOIN u b ON a.id = b.id", ""),
    ("SELECT a.x FROM t a JOIN t b ON a.id = b.y",
     "SELECT b.x FROM t b JOIN t a ON b.id = a.y", ""),
    ("WITH c AS (SELECT x + 1 AS p FROM t) SELECT p AS a FROM c",
     "WITH d (q) AS (SELECT x + 1 FROM t) SELECT q AS a FROM d", ""),
    ("WITH c AS (SELECT x, y FROM t) SELECT x FROM c", "SELECT x FROM (SELECT x FROM t) s", ""),
    ("SELECT k, y, sum(x) AS a FROM t GROUP BY k, y",
     "SELECT k, y, SUM(x) AS a FROM t GROUP BY 2, 1", ""),
    ("SELECT rank() OVER (ORDER BY y ASC) AS a FROM t",
     "SELECT rank() OVER o AS a FROM t WINDOW o AS (ORDER BY y)", ""),
    ("SELECT (SELECT max(z) FROM u p WHERE p.id = t.id) AS a FROM t",
     "SELECT (SELECT max(z) AS m FROM u q WHERE q.id = r.id) AS a FROM t r", ""),
    ("SELECT e AS a FROM t, unnest(ARRAY[x, y]) AS g (e)",
     "SELECT f AS a FROM t, unnest(ARRAY[x, y]) AS h (f)", ""),
    ("SELECT x FROM t UNION SELECT z AS p FROM u",
     "SELECT x FROM t UNION SELECT z AS q FROM u", ""),
    ("WITH RECURSIVE r (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 3) SELECT i FROM r",
     "WITH RECURSIVE s (j) AS (SELECT 1 UNION ALL SELECT j + 1 FROM s WHERE j < 3) "
     "SELECT j AS i FROM s", ""),
    ("SELECT id FROM t WHERE x > 0 AND y > 0 AND id > 0",
     "SELECT id FROM t WHERE x > 0 AND (y > 0 AND (id > 0))", ""),
    # One column changes.
    ("SELECT a.n FROM (SELECT count(*) n FROM t WHERE y > 2) a, (SELECT count(*) n FROM u) b",
     "SELECT b.n FROM (SELECT count(*) n FROM t WHERE y > 2) a, (SELECT count(*) n FROM u) b",
     "column:v.n"),
    ("SELECT a.y FROM (SELECT y FROM t) a, (SELECT y FROM t JOIN u USING (id)) b",
     "SELECT b.y FROM (SELECT y FROM t) a, (SELECT y FROM t JOIN u USING (id)) b", "column:v.y"),
    ("SELECT id, x + y * 2 AS a FROM t", "SELECT id, (x + y) * 2 AS a FROM t", "column:v.a"),
    ("SELECT id, k = 'b' AS a FROM t", "SELECT id, k = 'B' AS a FROM t", "column:v.a"),
    ("WITH c AS (SELECT id, x + 1 AS a FROM t) SELECT * FROM c",
     "WITH c AS (SELECT id, x + 2 AS a FROM t) SELECT * FROM c", "column:v.a"),
    ("SELECT a.x FROM t a JOIN t b ON a.id = b.y", "SELECT b.x FROM t a JOIN t b ON a.id = b.y",
     "column:v.x"),
    ("SELECT id, (SELECT max(z) FROM u) AS a FROM t",
     "SELECT id, (SELECT max(z) FROM u WHERE z < 35) AS a FROM t", "column:v.a"),
    ("SELECT (SELECT max(i.y) FROM t i WHERE i.id < o.id) AS a FROM t o",
     "SELECT (SELECT max(i.y) FROM t i WHERE o.id < i.id) AS a FROM t o", "column:v.a"),
    ("SELECT count(x) AS a FROM t", "SELECT count(DISTINCT x) AS a FROM t", "column:v.a"),
    ("SELECT lag(y) OVER (ORDER BY id) AS a FROM t",
     "SELECT lag(y) OVER (ORDER BY id DESC) AS a FROM t", "column:v.a"),
    ("SELECT id, x FROM t UNION ALL SELECT id, z FROM u",
     "SELECT id, x FROM t UNION ALL SELECT id, -z FROM u", "column:v.x"),
    ("SELECT DISTINCT k, x FROM t", "SELECT DISTINCT k, y AS x FROM t", "column:v.x"),
    ("SELECT coalesce(s.z, 0) AS a FROM t LEFT JOIN (SELECT id, z FROM u) s USING (id)",
     "SELECT a FROM t LEFT JOIN (SELECT id, coalesce(z, 0) AS a FROM u) s USING (id)",
     "column:v.a"),
    # The rows change.
    ("SELECT id, x FROM t UNION ALL SELECT id, z FROM u ORDER BY 2 LIMIT 1",
     "SELECT id, x FROM t UNION ALL SELECT id, -z FROM u ORDER BY 2 LIMIT 1", "rows:v column:v.x"),
    ("SELECT id FROM t WHERE x > 0 AND y > 5 OR id > 2",
     "SELECT id FROM t WHERE x > 0 AND (y > 5 OR id > 2)", "rows:v"),
    ("SELECT id FROM t WHERE y > 2", "SELECT id FROM t WHERE y >= 2", "rows:v"),
    ("SELECT x FROM t JOIN u USING (id)", "SELECT x FROM t LEFT JOIN u USING (id)", "rows:v"),
    ("SELECT x FROM t", "SELECT x FROM t, u", "rows:v"),
    ("SELECT x FROM t", "SELECT DISTINCT x FROM t", "rows:v"),
    ("SELECT 1 AS a FROM t WHERE x > 0", "SELECT 1 AS a FROM u WHERE z > 0", "rows:v"),
    ("SELECT id FROM t ORDER BY y LIMIT 1", "SELECT id FROM t ORDER BY x LIMIT 1", "rows:v"),
    ("SELECT id FROM t UNION SELECT id FROM u", "SELECT id FROM t UNION ALL SELECT id FROM u",
     "rows:v"),
    ("SELECT id FROM t EXCEPT SELECT id FROM u", "SELECT id FROM t EXCEPT SELECT z FROM u",
     "rows:v column:v.id"),
    ("SELECT k FROM (SELECT DISTINCT k, x FROM t) s",
     "SELECT k FROM (SELECT DISTINCT k, y FROM t) s", "rows:v"),
    ("SELECT DISTINCT k FROM t", "SELECT DISTINCT k, y FROM t", "rows:v column:v.y"),
    ("SELECT id FROM t", "SELECT id, unnest(ARRAY[x, y]) AS e FROM t", "rows:v column:v.e"),
    ("SELECT 1 AS a FROM t", "SELECT 1 AS a, max(x) AS m FROM t", "rows:v column:v.m"),
    ("WITH c AS (SELECT id, x + 1 AS p FROM t) SELECT id FROM c WHERE p > 0",
     "WITH c AS (SELECT id, x + 2 AS p FROM t) SELECT id FROM c WHERE p > 0", "rows:v"),
]
# fmt: on


@pytest.mark.parametrize(("old", "new", "subjects"), PAIRS)
def test_reports_just_what_changed(old, new, subjects):
    found = changes(model(old), model(new))
    assert " ".join(change.subject for change in found.changes) == subjects
    before, after = (values(model(query).replace("public.", "")) for query in (old, new))
    differing = {name for name in after if before.get(name) != after[name]}
    assert bool(differing) == bool(subjects)
    assert differing <= set(found.downstream_impact)


def test_order_by_all_reads_every_output():
    old = model("SELECT x + 1 AS a, id FROM t ORDER BY ALL LIMIT 1")
    sides = (load_project({"m.sql": sql}, "duckdb") for sql in (old, old.replace("x + 1", "-x")))
    assert "v.id" in plan(*sides).downstream_impact


def test_a_typed_alias_list_picks_fields_by_name():
    old = model("SELECT r.first AS a FROM t, json_to_record(k::json) AS r (first int)")
    assert "v.a" in changes(old, old.replace("first", "second")).downstream_impact


def test_a_function_under_distinct_decides_the_rows():
    function = "CREATE FUNCTION f(n int) RETURNS int LANGUAGE sql AS $$ SELECT n * 1 $$;"
    old = function + model("SELECT DISTINCT k, f(y) AS a FROM t")
    assert changes(old, old.replace("n * 1", "n * 0")).downstream_impact == ("v.a", "v.k", "w.n")


SCHEMA = """
CREATE TABLE t (id int PRIMARY KEY, k varchar(5), x int,
  twice int GENERATED ALWAYS AS (x * 2) STORED);
COMMENT ON COLUMN t.k IS 'Kind';
CREATE FUNCTION inner_f(n int) RETURNS int LANGUAGE sql AS $$ SELECT n + 1 $$;
CREATE FUNCTION outer_f(m int) RETURNS int LANGUAGE sql AS $$ SELECT inner_f(m) $$;
CREATE FUNCTION opaque(m int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN m - 1; END $$;
CREATE VIEW v AS SELECT k, outer_f(x) AS a, opaque(id) AS b FROM t;
CREATE TABLE g AS SELECT sum(a) AS total FROM v;
"""
EVERYTHING = "t.id t.k t.x t.twice v.k v.a v.b g.total"


@pytest.mark.parametrize(
    ("old", "new", "expected", "affects", "backfill"),
    [
        ("'Kind'", "'Sort'", "", "", ""),
        (
            "(n int) RETURNS int LANGUAGE sql AS $$ SELECT n",
            "(p int) RETURNS int LANGUAGE sql AS $$ select P",
            "",
            "",
            "",
        ),
        ("BEGIN RETURN m - 1;", "begin -- less\n return m-1;", "", "", ""),
        ("CREATE FUNCTION opaque", "CREATE OR REPLACE FUNCTION opaque", "", "", ""),
        ("n + 1", "n + 2", "restating function:inner_f(integer)", "v.a g.total", "g"),
        ("m - 1", "m - 2", "restating function:opaque(integer)", "v.b", ""),
        ("x * 2", "x * 3", "restating column:t.twice", "t.twice", "t"),
        ("varchar(5)", "varchar(9)", "widening column:t.k", "t.k v.k", ""),
        ("varchar(5)", "varchar(2)", "breaking column:t.k", "t.k v.k", "t"),
        ("varchar(5)", "varchar(5) NOT NULL", "breaking column:t.k", "t.k v.k", ""),
        ("x int,", "x int, more date,", "additive column:t.more", "t.more", ""),
        (", opaque(id) AS b", "", "breaking column:v.b", "v.b", ""),
        ("STORED)", "STORED, UNIQUE (k))", "restating key:t", "", ""),
        ("id int PRIMARY KEY", "id int NOT NULL", "breaking key:t", EVERYTHING, "t g"),
        ("CREATE TABLE g AS", "CREATE VIEW g AS", "breaking table:g", "", ""),
        ("CREATE TABLE g AS", "-- ", "breaking table:g", "g.total", ""),
    ],
)
def test_classes_and_consequences(old, new, expected, affects, backfill):
    assert old in SCHEMA
    found = changes(SCHEMA, SCHEMA.replace(old, new))
    first = found.changes[0] if found.has_changes else None
    assert (f"{first.change_class} {first.subject}" if first else "") == expected
    assert " ".join(first.affects if first else ()) == affects
    assert " ".join(found.backfill_scope.entities) == backfill
    assert bool(found.breaking) == expected.startswith("breaking")


DOMAIN = """
d:
  tables:
    t:
      description: Raw
      columns: [id, {v: {source: value}}]
    kept:
      create: {type: table, from: t}
      columns: [id, v]
      primary_key: [id]
      invalid.records: {action: IGNORE}
"""


@pytest.mark.parametrize(
    ("old", "new", "subjects"),
    [
        ("Raw", "As filed", ""),
        ("[id, v]", "\n        - ID  # the key\n        - v", ""),
        ("source: value", "source: amount", "column:t.v"),
        ("      invalid.records: {action: IGNORE}\n", "", "validation:kept"),
        ("description: Raw", "delimiter: ';'", "loading:t"),
    ],
)
def test_the_domain_language(old, new, subjects):
    found = changes(DOMAIN, DOMAIN.replace(old, new), "model.yaml")
    assert " ".join(change.subject for change in found.changes) == subjects
    assert ("kept.v" in found.downstream_impact) == bool(subjects)


def test_a_table_that_is_dropped_but_still_read():
    view = "CREATE VIEW v AS SELECT x FROM t;"
    (change,) = changes(f"CREATE TABLE t (x int); {view}", view).changes
    assert (change.change_class, change.affects) == ("breaking", ("t.x", "v.x"))


def test_without_an_old_project_all_is_added():
    found = plan(None, load_project({"model.sql": model("SELECT x FROM t")}))
    assert {(c.change_class.value, c.entity) for c in found.changes} == {
        ("additive", name) for name in "tuvw"
    }


def test_deep_queries_need_no_recursion():
    def deep(last):
        union = " UNION ALL ".join(f"SELECT {n} AS a FROM t" for n in (*range(1100), last))
        return f"{TABLES} CREATE VIEW v AS {union};"

    assert [change.subject for change in changes(deep(1), deep(2)).changes] == ["column:v.a"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int", "bigint"),
        ("int", "numeric(12,2)"),
        ("int", "double precision"),
        ("numeric(10,2)", "numeric(11,3)"),
        ("numeric(10,2)", "numeric"),
        ("char(2)", "varchar(5)"),
        ("varchar(5)", "text"),
        ("int[]", "bigint[]"),
        ("timestamp(3)", "timestamp"),
    ],
)
def test_widening_goes_one_way(old, new):
    old, new = (parse_column_type(text, Location("test")).type for text in (old, new))
    assert is_widening(old, new)
    assert not is_widening(new, old)
