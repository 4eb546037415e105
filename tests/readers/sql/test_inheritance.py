"""INHERITS, and columns that change between inserts. PostgreSQL runs the same script as judge."""

import psycopg
import pytest

from lineage import load_project, run, trace
from lineage.db import open_database
from tests.clusters import local_spark
from tests.runtime.warehouse import Warehouse, ask

FAMILY = """
CREATE TABLE p (id int, v text);
CREATE TABLE other (w int DEFAULT 8, id int);
CREATE TABLE c (extra int DEFAULT 0) INHERITS (p);
CREATE TABLE d () INHERITS (other, p);
CREATE TABLE g () INHERITS (c, d);
"""
FILES = {"p": "id,v\n1,a\n", "c": "id,v,extra\n2,b,7\n", "d": "id,v\n3,c\n", "g": "id,v\n4,d\n"}
X = "CREATE VIEW x AS SELECT * FROM p;"
SCRIPTS = [
    X,
    "CREATE VIEW x AS SELECT * FROM ONLY p",
    "CREATE VIEW x AS SELECT q.v FROM p * AS q",
    "CREATE VIEW x AS TABLE c",
    "CREATE VIEW x AS SELECT public.p.id, o.w FROM public.p JOIN other o USING (id)",
    "CREATE VIEW x AS SELECT n, a.v, b.id FROM (p a (n) LEFT JOIN ONLY p b ON n = b.id)",
    "CREATE VIEW x AS WITH c AS (SELECT 9 AS id) SELECT p.id FROM p, c WHERE p.id < c.id",
    "CREATE VIEW x AS SELECT id, (SELECT count(*) FROM p WHERE p.id < o.id) AS n FROM other o",
    "CREATE MATERIALIZED VIEW x AS SELECT sum(id) AS n FROM p",
    "CREATE FUNCTION f(int) RETURNS text LANGUAGE sql AS 'SELECT v FROM p WHERE id = $1';"
    "CREATE VIEW x AS SELECT f(id) AS v FROM other",
    X + "CREATE TABLE n (z int, v text, id int); INSERT INTO n VALUES (0, 'e', 5);"
    "ALTER TABLE n INHERIT p",
    X + "ALTER TABLE d NO INHERIT p",
    X + "ALTER TABLE c NO INHERIT p; ALTER TABLE d NO INHERIT p",
    X + "DROP TABLE g",
    "CREATE TABLE x AS SELECT * FROM p; CREATE TABLE n () INHERITS (p); INSERT INTO n VALUES (5)",
    "CREATE TABLE n () INHERITS (p); INSERT INTO n VALUES (5); CREATE TABLE x AS SELECT * FROM p;"
    "DROP TABLE n",
    "CREATE TABLE m () INHERITS (p); CREATE TABLE n () INHERITS (p);"
    "INSERT INTO m SELECT id + 10 FROM p; INSERT INTO n SELECT id + 100 FROM p;"
    "INSERT INTO n SELECT max(id) + 1 FROM p;" + X,
    "CREATE TABLE t (a int); CREATE TABLE u (b int) INHERITS (t); INSERT INTO t VALUES (1);"
    "INSERT INTO u VALUES (2, 3); CREATE VIEW y AS SELECT * FROM t;"
    "ALTER TABLE t ADD n int DEFAULT 9; ALTER TABLE t RENAME a TO z;"
    "INSERT INTO u VALUES (4, 5, 6);"
    "CREATE VIEW x AS SELECT y.a, u.z, u.b, u.n FROM y, u",
    "CREATE TABLE t (a int); CREATE TABLE u (a int); ALTER TABLE u INHERIT t;"
    "INSERT INTO t VALUES (1); INSERT INTO u VALUES (2); ALTER TABLE t ADD n int DEFAULT 9;"
    "CREATE VIEW x AS TABLE t",
    "CREATE TABLE t (a int); CREATE TABLE u () INHERITS (t); INSERT INTO t VALUES (1);"
    "INSERT INTO u VALUES (2); TRUNCATE t; INSERT INTO u VALUES (3); INSERT INTO t VALUES (4);"
    "CREATE VIEW x AS TABLE t",
    "CREATE TABLE t (a int) PARTITION BY LIST (a); CREATE TABLE u PARTITION OF t DEFAULT;"
    "INSERT INTO t VALUES (1); CREATE VIEW x AS SELECT count(*) AS n FROM ONLY t",
    "CREATE TABLE x (a int, b int DEFAULT 1); INSERT INTO x VALUES (1); INSERT INTO x VALUES (2);"
    "INSERT INTO x VALUES (3, DEFAULT); ALTER TABLE x ALTER b SET DEFAULT 2;"
    "ALTER TABLE x ADD c text DEFAULT 'old'; ALTER TABLE x ALTER c DROP DEFAULT;"
    "INSERT INTO x VALUES (4)",
    "CREATE TABLE x (a numeric(4, 1), b date, c int); INSERT INTO x VALUES (1.55, '2020-01-01', 1);"
    "INSERT INTO x SELECT 1.26, timestamp '2020-01-01 10:00', 2.6;"
    "ALTER TABLE x ALTER a TYPE numeric(5, 3), ALTER b TYPE timestamp, ALTER c TYPE numeric(3, 1);"
    "INSERT INTO x VALUES (1.55, '2020-01-01 10:00', 2.6)",
    "CREATE TABLE t (a int DEFAULT 4); CREATE TABLE x (a int, b int) INHERITS (t);"
    "INSERT INTO x (b) VALUES (1)",
]


@pytest.fixture(params=["duckdb", "postgres", pytest.param("spark", marks=pytest.mark.heavy)])
def family(request, tmp_path, cli):
    db = str(tmp_path / "warehouse.duckdb")
    if request.param != "duckdb":
        is_spark = request.param == "spark"
        db = local_spark(tmp_path / "lake") if is_spark else request.getfixturevalue("postgres")
    house = Warehouse(tmp_path, db, cli)
    for name, text in FILES.items():
        house.file(f"{name}.csv", text)
    return house


@pytest.fixture(scope="module")
def judge(new_postgres):
    return new_postgres()


def rows_of_x(house):
    with open_database(house.db) as engine:
        return sorted(map(tuple, engine.rows("SELECT * FROM x")), key=repr)


@pytest.mark.parametrize("script", SCRIPTS)
def test_rows_are_those_of_postgresql(family, judge, script):
    with psycopg.connect(judge) as real:
        real.execute(FAMILY)
        for name, text in FILES.items():
            command = f"COPY {name} ({text.split()[0]}) FROM STDIN (FORMAT csv, HEADER)"
            with real.cursor().copy(command) as copy:
                copy.write(text)
        real.execute(script)
        expected = sorted(real.execute("SELECT * FROM x").fetchall(), key=repr)
        real.rollback()
    family.script(FAMILY + script)
    family.run()
    assert rows_of_x(family) == expected


def test_a_child_reaches_edges_freshness_and_traces(family):
    family.script(FAMILY + "CREATE TABLE x AS SELECT *, _file AS source FROM p")
    project = load_project(family.folder)
    assert not project.warnings
    assert list(project.tables["x"].by_name) == ["id", "v", "source"]
    assert {(r.table, r.column) for r in project.tables["x"].by_name["v"].reads} == {
        (name, "v") for name in FILES
    }
    family.run()
    family.file("g/later.csv", "id,v\n5,e\n")
    family.run()
    assert rows_of_x(family)[-1] == (5, "e", "g/later.csv")
    found = trace(project, "x.v", "id = 5", family.db)
    assert [(r.table, r.file, r.record) for r in found.records] == [("g", "g/later.csv", 2)]


def test_files_may_come_in_any_order():
    files = {
        "a.sql": "CREATE TABLE x AS SELECT v FROM p",
        "b.sql": "CREATE TABLE c () INHERITS (p)",
        "c.sql": "CREATE TABLE p (v text); CREATE TABLE y AS SELECT v FROM p",
    }
    tables = load_project(files).tables
    for name in "xy":
        assert {read.table for read in tables[name].by_name["v"].reads} == {"p", "c"}


def test_another_language_reads_the_children_too(family):
    family.script(FAMILY)
    family.model("m: {tables: {x: {create: {type: view, select: 'id', from: public.p}}}}")
    family.run()
    (name,) = load_project(family.folder).domains[0].tables
    with open_database(family.db) as engine:
        assert engine.rows(f"SELECT sum(id) FROM {name}")[0][0] == 10


PARTED = (
    "CREATE TABLE t (a int) PARTITION BY LIST (a); CREATE TABLE u PARTITION OF t DEFAULT;"
    "INSERT INTO t VALUES (1);"
)


@pytest.mark.parametrize(
    ("script", "written"),
    [
        (PARTED + "DROP TABLE u", "t"),
        (PARTED + "TRUNCATE u", "t"),
        ("CREATE TABLE t (a int, b int); CREATE TABLE x AS TABLE t; ALTER TABLE t DROP b", "x"),
        (PARTED + "ALTER TABLE t DETACH PARTITION u", "t"),
        (
            PARTED + "CREATE VIEW v AS TABLE u; SELECT * INTO x FROM v; INSERT INTO t VALUES (2)",
            "x",
        ),
        (PARTED + "CREATE TABLE x AS TABLE t; INSERT INTO t VALUES (2)", "x"),
        ("CREATE TABLE t (a text); ALTER TABLE t ALTER a TYPE text USING md5(a)", "t"),
        ("CREATE TABLE t (a text); ALTER TABLE t ALTER a TYPE int USING (a::int)", None),
        (PARTED + "CREATE VIEW x AS TABLE t; INSERT INTO t VALUES (2)", None),
    ],
)
def test_a_change_of_rows_that_one_query_cannot_hold_is_noted(script, written):
    project = load_project({"m.sql": script})
    gaps = (*project.gaps, *project.not_run)
    assert [written in gap.writes for gap in gaps] == [True] * bool(written)


@pytest.mark.parametrize(
    ("script", "reads"),
    [
        ("\\set kept ssn\nCREATE VIEW x AS SELECT :kept AS v FROM t", {"ssn"}),
        ("\\set a 's' sn\n\\set b :a\nCREATE VIEW x AS SELECT :\"b\" AS v FROM t", {"ssn"}),
        ("\\set s public\nCREATE VIEW x AS SELECT ssn::text AS v FROM :s.t", {"ssn"}),
        ("\\set kept ssn\nCREATE VIEW x AS SELECT :'kept' || ':kept' AS v FROM t", set()),
        (
            "SELECT max(ssn) AS top -- ;\nFROM t \\gset\nCREATE VIEW x AS SELECT :'top' AS v",
            {"ssn"},
        ),
    ],
)
def test_a_psql_variable_stands_for_its_value(script, reads):
    project = load_project({"m.sql": f"CREATE TABLE t (ssn text);\n{script}"})
    assert {read.column for read in project.tables["x"].by_name["v"].reads} == reads


def test_a_row_of_a_named_type_keeps_its_names(postgres, tmp_path):
    script = (
        "CREATE TYPE pair AS (a int, b int);"
        "CREATE FUNCTION f() RETURNS pair LANGUAGE sql AS 'SELECT 1, 2';"
        "CREATE FUNCTION g(OUT a int, OUT b int) LANGUAGE sql AS 'SELECT 1, 2';"
        "CREATE VIEW x AS SELECT to_jsonb(r) AS named, to_jsonb(s) AS plain, to_jsonb(o) AS counted"
        " FROM f() r (p, q), g() s (p, q), f() WITH ORDINALITY o (p, q)"
    )
    with psycopg.connect(postgres) as real:
        real.execute(script)
        expected = real.execute("TABLE x").fetchall()
        real.rollback()
    run(load_project({"m.sql": script}), postgres, tmp_path)
    assert ask(postgres, "TABLE x") == expected
