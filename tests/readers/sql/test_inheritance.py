"""INHERITS, and defaults that change between inserts. PostgreSQL runs the same script as judge."""

import psycopg
import pytest

from lineage import load_project, trace
from lineage.runtime.engines import open_database
from tests.clusters import local_spark
from tests.runtime.warehouse import Warehouse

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
    "CREATE VIEW x AS SELECT p IS NULL AS blank FROM p",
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
    "ALTER TABLE t ADD n int DEFAULT 9; ALTER TABLE t RENAME a TO z; INSERT INTO u VALUES (4, 5, 6);"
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
