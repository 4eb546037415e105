"""Scripts that change their tables, each beside the lineage that the graph gives its table `x`."""

import pytest

from lineage import LineageError, compile_project, load_project, run
from lineage.graph import build_graph
from lineage.graph.column_graph import Node, downstream
from tests.sql.resolve.notation import TABLES, cases, lineage_of

X = "CREATE TABLE x AS SELECT a AS p, b AS q FROM t;"
"""Stands for `@X`."""

POSTGRES = """
@X UPDATE x SET p = p * 2
=> p: t.a transformation; q: t.b

@X UPDATE ONLY x AS y SET p = CASE WHEN d IS DISTINCT FROM 1 THEN d END FROM u WHERE u.a = y.q
=> p: t.a, u.a conditional, u.d conditional, u.d transformation, x.q conditional; q: t.b

@X UPDATE x SET (p, q) = ROW(q, DEFAULT)
=> p: t.b; q:

@X UPDATE x SET (p, q) = (SELECT * FROM u LIMIT 1) WHERE TRUE
=> p: u.a; q: u.d

@X UPDATE x SET p = y.q FROM x AS y WHERE y.p = 1
=> p: t.a, t.a conditional, x.q; q: t.b

@X WITH s AS (SELECT max(d) AS m FROM u) UPDATE x SET q = (SELECT m FROM s)
=> p: t.a; q: u.d aggregation

@X CREATE VIEW v (r) AS SELECT p FROM x; UPDATE v SET r = (SELECT max(d) FROM u)
=> p: u.d aggregation; q: t.b

@X CREATE VIEW v AS SELECT q AS r FROM x; INSERT INTO v SELECT d FROM u
=> p: t.a; q: t.b, u.d

CREATE TABLE x (p int, q int); UPDATE x SET p = p + q
=> p: x.p transformation, x.q transformation; q:

@X DELETE FROM x USING u WHERE p = d
=> p: t.a; q: t.b; rows: u.d filter, x.p filter

@X DELETE FROM x WHERE q = 1; UPDATE x SET q = 0
=> p: t.a; q:; rows: t.b filter

@X MERGE INTO x USING u ON p = a WHEN NOT MATCHED BY SOURCE THEN UPDATE SET q = 0
  WHEN MATCHED AND d > 0 THEN DO NOTHING WHEN MATCHED THEN DELETE
=> p: t.a; q: t.b, u.a conditional, x.p conditional; rows: u.a join, u.d filter, x.p join

CREATE TABLE x (p int PRIMARY KEY, q int); INSERT INTO x SELECT a, b FROM t ON CONFLICT DO NOTHING
=> p: t.a; q: t.b; rows: x.p group_by

CREATE TABLE y AS TABLE u; CREATE TABLE x (p int, q int);
WITH s AS (UPDATE y SET d = (SELECT max(c) FROM t) RETURNING *) INSERT INTO x TABLE s
=> p: y.a; q: t.c aggregation

CREATE TABLE y (a int, d int); CREATE TABLE x (p int);
WITH k AS (SELECT b FROM t), s AS (INSERT INTO y (d) TABLE k RETURNING d + 1)
INSERT INTO x TABLE s
=> p: t.b transformation

CREATE TABLE y AS TABLE u; CREATE TABLE x AS SELECT a, d FROM y; UPDATE y SET d = 0
=> a: y.a; d: u.d

CREATE TABLE y AS TABLE u; CREATE VIEW v AS SELECT d FROM y; CREATE TABLE x AS TABLE v;
UPDATE y SET d = a
=> d: u.d

CREATE TABLE y AS TABLE u; CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT max(d) FROM y';
CREATE TABLE x AS SELECT f() AS p; UPDATE y SET d = a
=> p: u.d aggregation

CREATE TABLE x (p int); CREATE TABLE y (p int); INSERT INTO x SELECT a FROM t;
INSERT INTO y SELECT p + 1 FROM x; INSERT INTO x SELECT p FROM y
=> p: t.a, y.p

CREATE TEMP TABLE s AS SELECT a FROM t WHERE b > 0;
CREATE TABLE x AS SELECT (SELECT max(a) FROM s) AS p, (SELECT count(*) FROM s) AS q
=> p: t.a aggregation, t.b filter; q: t aggregation, t.b filter

CREATE TEMP TABLE s AS SELECT * FROM e; UPDATE s SET k = m; CREATE TABLE x AS SELECT k, n FROM s
=> k: e.m; n: e.n

@X ALTER TABLE x ALTER p TYPE text USING p || q
=> p: t.a transformation, x.q transformation; q: t.b

@X ALTER TABLE x ADD r text; UPDATE x SET r = p::text; ALTER TABLE x DROP p;
ALTER TABLE x RENAME r TO p
=> q: t.b; p: t.a transformation

CREATE TABLE y AS TABLE u; CREATE TABLE x AS SELECT d FROM y; ALTER TABLE y DROP d
=> d: u.d

CREATE TABLE s AS SELECT d FROM u; ALTER TABLE x RENAME TO old; ALTER TABLE s RENAME TO x
=> d: u.d

COPY (SELECT a, b + 1 FROM t) TO '/tmp/x.csv'; CREATE TABLE x (p int, q int);
COPY x FROM '/tmp/x.csv'
=> p: "/tmp/x.csv".a; q: "/tmp/x.csv".value_2

CREATE TABLE y (p int); CREATE TABLE x () INHERITS (y); INSERT INTO x SELECT a FROM t;
UPDATE y SET p = (SELECT max(d) FROM u)
=> p: u.d aggregation

CREATE TABLE x (p int, q int) PARTITION BY LIST (p); CREATE TABLE y PARTITION OF x DEFAULT;
INSERT INTO x SELECT a, b FROM t; UPDATE y SET q = (SELECT max(d) FROM u)
=> p: t.a; q: t.b, u.d aggregation

CREATE TABLE x AS SELECT e.*, t.a AS p FROM e, t; INSERT INTO x SELECT * FROM g
=> *: e.*, g.*; p: g.*?, t.a

CREATE TABLE x (log int, output int); INSERT INTO x SELECT log(a), b option FROM t log;
INSERT INTO x DEFAULT VALUES; UPDATE x SET output = log WHERE output > 0 OR log > 0
=> log: t.a transformation; output: t.b, t.b conditional, x.log, x.log conditional

CREATE TABLE x AS SELECT e.*, t.a AS p FROM e, t; INSERT INTO x (k, p) SELECT a, d FROM u
=> *: e.*; p: t.a, u.d; k: e.k, u.a

@X CREATE PROCEDURE f() LANGUAGE plpgsql AS
$$ BEGIN ALTER TABLE x ADD k int; UPDATE x SET k = p; END $$
=> p: t.a; q: t.b; k: x.p

INSERT INTO x SELECT * FROM e
=> *: e.*

INSERT INTO x SELECT a, a FROM t
=> a: t.a; a_2: t.a

INSERT INTO x (p) SELECT a FROM t; UPDATE x SET q = r
=> p: t.a; q: x.r; r:

INSERT INTO x SELECT max(p) AS p FROM x WHERE q > 1
=> p: x.p aggregation; q:; rows: x.q filter
"""

TSQL = """
@X UPDATE TOP (5) x WITH (ROWLOCK) SET p += 1 OPTION (MAXDOP 1)
=> p: t.a, t.a transformation; q: t.b

@X UPDATE x SET p = u.d FROM u JOIN x AS y ON y.q = u.a
=> p: t.a, u.a conditional, u.d, x.q conditional; q: t.b

@X WITH s AS (SELECT p AS r, row_number() OVER (ORDER BY q) AS n FROM x) UPDATE s SET r = n
=> p: t.a, x.q window; q: t.b

@X WITH s AS (SELECT *, row_number() OVER (ORDER BY q) AS n FROM x) DELETE FROM s WHERE n > 1
=> p: t.a; q: t.b; rows: x.q filter

@X MERGE x WITH (HOLDLOCK) AS y USING u ON 1 = 0 WHEN NOT MATCHED THEN INSERT VALUES (DEFAULT, d);
=> p: t.a; q: t.b, u.d

@X DELETE y FROM x AS y JOIN u ON p = d
=> p: t.a; q: t.b; rows: u.d join, x.p join

SELECT * INTO y FROM u; CREATE TABLE x (p int, q int);
UPDATE y SET d = a * 2 OUTPUT deleted.d, inserted.d INTO x (p, q)
=> p: u.d; q: y.a transformation

SELECT * INTO y FROM u; CREATE TABLE x (p int, q text);
INSERT INTO x SELECT b, what FROM (MERGE y USING t ON t.a = y.a WHEN NOT MATCHED THEN
  INSERT (a) VALUES (1) OUTPUT $action, t.b) AS m (what, b)
=> p: t.b; q:; rows: t.a filter, u.a filter

SELECT TOP 0 * INTO x FROM u; INSERT x WITH (TABLOCK) SELECT b, c FROM t
=> a: t.b; d: t.c

CREATE TABLE x (a int, d int); ALTER TABLE u SWITCH TO x
=> a: u.a; d: u.d

@X TRUNCATE TABLE x; BULK INSERT x FROM 'x.csv' WITH (FIRSTROW = 2)
=> p:; q:
"""

MYSQL = """
@X UPDATE LOW_PRIORITY x SET p = q + 1, q = p
=> p: t.b transformation; q: t.b transformation

@X CREATE TABLE y AS SELECT * FROM u; UPDATE y, x SET d = 1, q = a WHERE p = 0
=> p: t.a; q: t.b, x.p conditional, y.a

@X DELETE x.* FROM x JOIN u ON p = d
=> p: t.a; q: t.b; rows: u.d join, x.p join

@X DELETE FROM x ORDER BY q LIMIT 1
=> p: t.a; q: t.b; rows: x.q sort

CREATE TABLE x (p int PRIMARY KEY, q int); REPLACE x SET p = (SELECT max(a) FROM t), q = 1
=> p: t.a aggregation; q:; rows: x.p group_by

CREATE TABLE x (p int, q int); INSERT x (p) SELECT a FROM t ON DUPLICATE KEY UPDATE q = t.c
=> p: t.a; q: t.c

CREATE TABLE x (p int, q int);
INSERT x VALUES (1 + (SELECT max(a) FROM t), 1) AS new ON DUPLICATE KEY UPDATE q = new.p
=> p: t.a aggregation; q: t.a aggregation

CREATE TABLE x (p int); ALTER TABLE x ADD q int FIRST; INSERT x SELECT * FROM u
=> q: u.a; p: u.d

@X CREATE TABLE y AS SELECT d FROM u; RENAME TABLE x TO old, y TO x
=> d: u.d

CREATE TABLE x (p int, q int); LOAD DATA LOCAL INFILE 'x.csv' INTO TABLE x (p) SET q = p * 2
=> p:; q: x.p transformation
"""

ORACLE = """
@X MERGE INTO x USING u ON (p = a) WHEN MATCHED THEN UPDATE SET x.q = d DELETE WHERE q = 0
=> p: t.a; q: t.b, u.a conditional, u.d, x.p conditional; rows: u.a join, x.p join, x.q filter

@X UPDATE (SELECT q, d FROM x JOIN u ON p = a) SET q = d
=> p: t.a; q: t.b, u.a conditional, u.d, x.p conditional

CREATE TABLE x (p int);
INSERT ALL WHEN a > 0 THEN INTO y (k) VALUES (a) ELSE INTO x VALUES (b) SELECT * FROM t
=> p: t.b; rows: t.a filter

CREATE TABLE x (p int); INSERT INTO x y (y.p) SELECT a FROM t LOG ERRORS REJECT LIMIT 9
=> p: t.a
"""

SNOWFLAKE = """
@X CREATE TABLE y AS SELECT a AS p, d AS q FROM u; ALTER TABLE y SWAP WITH x
=> p: u.a; q: u.d

@X INSERT OVERWRITE INTO x SELECT q, p FROM x
=> p: t.b; q: t.a

CREATE TABLE y AS SELECT k FROM x; CREATE OR REPLACE TABLE x AS SELECT k + 1 AS k FROM y
=> k: y.k transformation

COPY INTO @out/t FROM (SELECT a FROM t); CREATE TABLE x (p int); COPY INTO x FROM @out/t/
=> p: @out/t.a
"""

SPARK = """
CREATE TABLE x (p int) PARTITIONED BY (q int); CREATE TABLE y (p int);
FROM t INSERT OVERWRITE TABLE y SELECT a INSERT INTO x PARTITION (q = 1) SELECT b WHERE c > 0
=> p: t.b; q:; rows: t.c filter

CREATE TABLE x (p int) PARTITIONED BY (q int);
INSERT OVERWRITE x PARTITION (q = 1) SELECT a FROM t;
INSERT OVERWRITE x PARTITION (q = 2) SELECT b FROM t;
INSERT OVERWRITE x PARTITION (q = 1) SELECT c FROM t
=> p: t.b, t.c; q:

CACHE TABLE v AS SELECT a FROM t; CREATE TABLE x AS SELECT * FROM v
=> a: t.a

@X INSERT INTO x REPLACE WHERE p = 1 SELECT * FROM u
=> p: t.a, u.a; q: t.b, u.d; rows: x.p filter

@X CREATE TEMP VIEW v AS SELECT p FROM x; UPDATE x SET p = q; INSERT INTO x SELECT 1, p FROM v
=> p: t.b; q: t.b
"""

BIGQUERY = """
@X MERGE x USING u ON FALSE WHEN NOT MATCHED THEN INSERT ROW
=> p: t.a, u.a; q: t.b, u.d

CREATE TABLE y AS SELECT STRUCT(a, b) AS s FROM t; UPDATE y SET s.a = 1 WHERE TRUE;
CREATE TABLE x AS SELECT s.a FROM y; UPDATE y SET s = NULL WHERE TRUE
=> a:
"""

CLICKHOUSE = """
CREATE TABLE x (p Int32, q Int32 DEFAULT p + 1) ENGINE = Log; INSERT INTO x (p) SELECT a FROM t
=> p: t.a; q: t.a transformation

@X ALTER TABLE x UPDATE p = q WHERE 1 = 1; ALTER TABLE x DELETE WHERE q = 0
=> p: x.q; q: t.b; rows: x.q filter

@X CREATE TABLE y AS SELECT a AS p, d AS q FROM u; EXCHANGE TABLES x AND y
=> p: u.a; q: u.d
"""

ALL = {
    "postgres": POSTGRES,
    "tsql": TSQL,
    "mysql": MYSQL,
    "oracle": ORACLE,
    "snowflake": SNOWFLAKE,
    "spark": SPARK,
    "bigquery": BIGQUERY,
    "clickhouse": CLICKHOUSE,
}


def graph_of(texts, dialect="postgres"):
    files = {"0.sql": TABLES} | {name: text.replace("@X", X) for name, text in texts.items()}
    return build_graph(load_project(files, dialect))


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [(dialect, *case) for dialect, text in ALL.items() for case in cases(text)],
)
def test_lineage(dialect, sql, expected):
    project = graph_of({"m.sql": sql}, dialect).project
    assert (lineage_of(project.tables["x"]), project.gaps) == (expected, ())


FILL = "CREATE TABLE y AS SELECT a AS p FROM t"
COPY = "CREATE TABLE x AS SELECT p FROM y"
CHANGE = "UPDATE y SET p = (SELECT max(d) FROM u)"
REFILL = "TRUNCATE x; INSERT INTO x SELECT {} FROM t"
AGAIN = f"{COPY}; INSERT INTO y SELECT a FROM t"
PROCEDURE = "CREATE PROCEDURE {}() LANGUAGE plpgsql AS $$ BEGIN {}; END $$"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        # Numbers give the order, and nothing else does.
        ({"1_a.sql": FILL, "2_b.sql": COPY, "10_c.sql": CHANGE}, "p: t.a"),
        ({"1.sql": FILL, "2.sql": COPY, "3.sql": "INSERT INTO y SELECT d FROM u"}, "p: y.p"),
        ({"1_a.sql": FILL, "2_b.sql": CHANGE, "10_c.sql": COPY}, "p: y.p"),
        ({"a.sql": FILL, "b.sql": COPY, "c.sql": CHANGE}, "p: t.a, u.d aggregation"),
        ({"a.sql": FILL, "b.sql": CHANGE, "c.sql": COPY}, "p: y.p"),
        ({"1.sql": COPY, "2.sql": f"{FILL}; {CHANGE}"}, "p: y.p"),
        # The file that creates a table runs before one that changes it.
        ({"a.sql": "UPDATE x SET p = q, q = p", "b.sql": "@X"}, "p: t.b; q: t.a"),
        ({"a.sql": "@X", "b.sql": "TRUNCATE x"}, "p: t.a; q: t.b"),
        # Either of two files may run last.
        (
            {
                "a.sql": REFILL.format("a"),
                "b.sql": REFILL.format("b"),
                "c.sql": "CREATE TABLE x (p int)",
            },
            "p: t.a, t.b",
        ),
        (
            {
                "1.sql": "CREATE TABLE x (p int)",
                "2.sql": REFILL.format("a"),
                "3.sql": REFILL.format("b"),
            },
            "p: t.b",
        ),
        (
            {"a.sql": "@X", "b.sql": "UPDATE x SET p = q", "c.sql": "UPDATE x SET q = 1"},
            "p: t.a, x.q; q: t.b",
        ),
        # A temporary table lasts into the next file.
        (
            {
                "a.sql": FILL.replace("TABLE", "TEMP TABLE"),
                "b.sql": COPY,
                "c.sql": "CREATE TEMP TABLE y AS SELECT d AS p FROM u",
            },
            "p: t.a",
        ),
        # What runs again sees what it wrote the last time.
        ({"a.sql": "CREATE TABLE y (p int)", "b.sql": PROCEDURE.format("f", AGAIN)}, "p: y.p"),
        ({"a.sql": f"@X {PROCEDURE.format('f', 'UPDATE x SET p = q')}"}, "p: t.a, x.q; q: t.b"),
    ],
)
def test_order_across_files(texts, expected):
    project = graph_of(texts).project
    assert (lineage_of(project.tables["x"]), project.gaps) == (expected, ())


def test_a_column_tells_its_statements_in_order():
    script = """CREATE TEMP TABLE s AS SELECT a + 1 AS p, b FROM t;
        CREATE TABLE x AS SELECT * FROM s;
        DELETE FROM x WHERE b < 0;
        UPDATE x SET p = p * 2 WHERE b = 1"""
    tables = graph_of({"m.sql": script}).project.tables
    told = [
        (way.statement.verb, way.statement.target, way.statement.location.line)
        for way in (*tables["x"].by_name["p"].derivations, *tables["x"].row_rules)
    ]
    assert told == [
        ("CREATE TABLE", "s", 1),
        ("CREATE TABLE", "x", 2),
        ("UPDATE", "x", 4),
        ("DELETE", "x", 3),
    ]
    last = tables["x"].by_name["p"].derivations[-1]
    assert (last.expression.sql(), last.condition[0].sql()) == ("p * 2", "b = 1")
    assert sorted(tables) == ["t", "u", "x"]


def test_a_read_of_raw_values_has_their_tags_and_none_of_the_later_sources():
    model = "d:\n  tables:\n    y:\n      columns:\n        - p: {type: int, tags: [pii]}\n"
    script = "CREATE TABLE x AS SELECT p FROM y; UPDATE y SET p = d FROM u WHERE a = p"
    graph = graph_of({"y.yaml": model, "m.sql": script})
    assert lineage_of(graph.project.tables["x"]) == "p: y.p (raw)"
    assert "pii" in graph.project.tables["y"].by_name["p (raw)"].tags
    assert Node("x", "p") in downstream(graph, Node("y", "p")).nodes
    assert Node("x", "p") not in downstream(graph, Node("u", "d")).nodes


@pytest.mark.parametrize("condition", ["", "WHERE b > 0"])
def test_a_long_history_has_the_edges_that_a_walk_through_each_write_finds(condition, monkeypatch):
    steps = (f"UPDATE x SET {a} = x.{b} + d FROM u {condition}" for a, b in ["ab", "bc", "ca"] * 3)
    script = f"""CREATE TABLE x AS TABLE t; {";".join(steps)}; CREATE TABLE y AS TABLE x;
        DO $$ BEGIN LOOP UPDATE x SET a = c, c = (SELECT count(*) FROM y); END LOOP; END $$"""
    each = set(graph_of({"m.sql": script}).edges())
    monkeypatch.setattr("lineage.graph.read_through._MOST_SHOWN", 0)
    assert set(graph_of({"m.sql": script}).edges()) == each


def test_a_delete_before_the_first_insert_stops_no_run():
    script = "CREATE TABLE x (p int); BEGIN; DELETE FROM x; INSERT INTO x SELECT a FROM t; COMMIT"
    assert load_project({"m.sql": TABLES + script}).not_run == ()


def test_an_unfilled_template_in_spark_is_no_widget():
    with pytest.raises(LineageError, match="this is a template"):
        load_project({"m.sql": "CREATE VIEW v AS SELECT {{ a }} AS x FROM t"}, "spark")


def test_a_gap_at_a_step_touches_the_permanent_tables_around_it():
    script = """CREATE TEMP TABLE s AS SELECT a FROM t; UPDATE s SET a = a b c;
        CREATE TABLE x AS TABLE s"""
    (gap,) = build_graph(load_project({"m.sql": TABLES + script}, allow_gaps=True)).project.gaps
    assert gap.is_error
    assert "t" in gap.reads
    assert "x" in gap.writes


@pytest.mark.parametrize(
    "script",
    [
        "@X UPDATE x SET p = 1",
        "@X DELETE FROM x WHERE p = 1",
        "@X MERGE INTO x USING u ON p = a WHEN MATCHED THEN DELETE",
        "@X TRUNCATE x; INSERT INTO x TABLE u",
        "@X CREATE TABLE y AS TABLE x; INSERT INTO x TABLE y",
        "@X ALTER TABLE x ADD UNIQUE (p); INSERT INTO x TABLE u ON CONFLICT (p) DO UPDATE SET q=1",
        "CREATE TABLE y AS TABLE u; CREATE TABLE x AS TABLE y; INSERT INTO y TABLE u",
        "CREATE TABLE y AS TABLE u; CREATE TABLE x AS TABLE y; ALTER TABLE y DROP d",
        "CREATE TABLE x (a int); WITH s AS (DELETE FROM u RETURNING a) INSERT INTO x TABLE s",
    ],
)
def test_a_run_builds_what_dbt_cannot(script, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "t.csv").write_text("a,b,c\n1,2,3\n")
    (tmp_path / "m.sql").write_text(TABLES + script.replace("@X", X))
    project, db = load_project(tmp_path / "m.sql"), tmp_path / "w.duckdb"
    assert project.gaps == ()
    with pytest.raises(LineageError, match="x could get the wrong rows"):
        compile_project(project, "dbt")
    assert "x" in run(project, db=db).accounts
