"""Statements that change a key, a function or a type that exists. PostgreSQL is the judge."""

import json

import psycopg
import pytest

from lineage import load_project
from tests.runtime.released.as_format_1 import store_as_format_1
from tests.runtime.warehouse import Warehouse, ask

F = "CREATE FUNCTION f(x int) RETURNS int LANGUAGE sql AS 'SELECT {}';"
PLPGSQL = "CREATE FUNCTION {}() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN ({}); END';"
LOOKUP = PLPGSQL.format("f", "SELECT max(a) FROM l")
TWO_LOOKUPS = "CREATE SCHEMA s; CREATE TABLE s.l AS SELECT 2 a; CREATE TABLE l AS SELECT 1 a;"
P = "CREATE TABLE p (a int PRIMARY KEY); INSERT INTO p VALUES (5);"
CALL = "CREATE TABLE o AS SELECT f(NULL) a;"
MOOD = "DO $$ BEGIN CREATE TYPE m AS ENUM ('ok'); EXCEPTION WHEN others THEN NULL; END $$;"
PARTS = (
    "CREATE TABLE o (a int, b text) PARTITION BY RANGE (a);"
    "CREATE TABLE low PARTITION OF o FOR VALUES FROM (0) TO (5) PARTITION BY LIST (b);"
    "CREATE TABLE x PARTITION OF low FOR VALUES IN ('x', NULL); INSERT INTO o VALUES "
)
CASTS = (
    "CREATE TYPE m AS ENUM ('ok'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);"
    "CREATE TABLE t (s text, n int); INSERT INTO t VALUES ('ok', 1), ('no', -1), (NULL, NULL);"
    "CREATE TABLE o AS "
)

ANYWHERE = [
    CASTS + "SELECT CASE WHEN n > 0 THEN n::positive + 1 END a, 'ok'::m b FROM t",
    CASTS + "SELECT s::m, count(*) FROM t WHERE n > 0 GROUP BY s::m HAVING s::m = 'ok'::m",
    CASTS + "SELECT unnest(ARRAY['ok'])::m::text a",
    P + "CREATE TABLE o (a int CONSTRAINT k REFERENCES p, b int REFERENCES p);"
    "ALTER TABLE o RENAME CONSTRAINT k TO j; ALTER TABLE o DROP CONSTRAINT j,"
    "DROP CONSTRAINT IF EXISTS o_b_fkey; INSERT INTO o VALUES (1, 2)",
    "CREATE TABLE o (a int, CONSTRAINT k PRIMARY KEY (a)); ALTER TABLE o DROP CONSTRAINT k;"
    "INSERT INTO o VALUES (1), (1)",
    P + "CREATE TABLE c () INHERITS (p); INSERT INTO c VALUES (2);"
    "CREATE TABLE o AS SELECT * FROM ONLY (p)",
    F.format(1) + "ALTER FUNCTION f RENAME TO g;" + F.format("g(x) + 1") + CALL,
    F.format(1) + "ALTER FUNCTION f(integer) STRICT;" + CALL,
    TWO_LOOKUPS + F.format("a FROM l") + "ALTER FUNCTION f(int) SET search_path = s;" + CALL,
    MOOD + "CREATE TABLE o (a m); INSERT INTO o VALUES ('ok')",
    P + "CREATE TABLE o AS SELECT 5 a;"
    "DO $$ BEGIN ALTER TABLE o ADD CONSTRAINT k FOREIGN KEY (a) REFERENCES p; END $$",
    PARTS + "(1, 'x'), (2, NULL)",
    """CREATE TABLE o AS SELECT ('abc'::"char")::text a""",
]
ON_POSTGRESQL = [
    TWO_LOOKUPS + LOOKUP + "ALTER FUNCTION f() SET SCHEMA s; CREATE TABLE o AS SELECT s.f() a",
    TWO_LOOKUPS + LOOKUP + "ALTER FUNCTION f SET search_path = s; CREATE TABLE o AS SELECT f() a",
    TWO_LOOKUPS + f"SET search_path = s; {LOOKUP} CREATE TABLE public.o AS SELECT f() a",
    """CREATE TABLE o AS SELECT ('101'::"bit")::text a""",
]
REFUSED = [
    (CASTS + "SELECT sum(n::positive) FROM t", "-1 fails the check constraint positive_check"),
    (CASTS + "WITH c AS (SELECT s::m FROM t) SELECT * FROM c", "no fails the enum m"),
    (CASTS + "SELECT n FROM t WHERE s::m = 'ok'", "no fails the enum m"),
    (PARTS + "(7, 'x')", "(a) = (7) fits no partition"),
    (PARTS + "(NULL, 'x')", "fits no partition"),
    (PARTS + "(1, 'y')", "(b) = (y) fits no partition"),
    (MOOD + "CREATE TABLE o (a m); INSERT INTO o VALUES ('no')", "not a label"),
]


@pytest.fixture
def on_postgres(tmp_path, postgres, cli):
    return Warehouse(tmp_path, postgres, cli)


def assert_same(house, judge, script):
    ask(judge, script)
    house.script(script)
    house.run()
    assert house.rows("o") == sorted(ask(judge, "TABLE o"), key=repr)


@pytest.mark.parametrize("script", ANYWHERE)
def test_the_rows_are_those_of_postgresql(house, new_postgres, script):
    assert_same(house, new_postgres(), script)


@pytest.mark.parametrize("script", ON_POSTGRESQL)
def test_so_are_those_that_need_postgresql(on_postgres, new_postgres, script):
    assert_same(on_postgres, new_postgres(), script)


@pytest.mark.parametrize(("script", "message"), REFUSED)
def test_a_row_that_postgresql_refuses_stops_the_run(house, new_postgres, script, message):
    with pytest.raises(psycopg.Error):
        ask(new_postgres(), script)
    house.script(script)
    assert message in house.refusal()


@pytest.mark.parametrize(
    ("script", "written"),
    [
        (F.format(1) + CALL + F.format(2), [("o",)]),
        (F.format(1) + CALL + F.format(1), []),
        (F.format(1) + CALL.replace("TABLE", "VIEW") + F.format(2), []),
        (
            F.format(1) + CALL.replace("TABLE", "VIEW") + "ALTER FUNCTION f RENAME TO g;"
            + F.format(2),
            [("o",)],
        ),
        ("DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_roles) THEN CREATE ROLE r; END IF; END $$", []),
        (P + "DO $$ BEGIN ALTER TABLE p ADD CHECK (a > 0); END $$", [()]),
        (P + "DO $$ BEGIN ALTER TABLE p RENAME a TO owner; END $$", []),
        (P + "DO $$ BEGIN IF random() > 0 THEN ALTER TABLE p DROP a; END IF; END $$", [("p",)]),
    ],
)  # fmt: skip
def test_what_the_gaps_write(tmp_path, script, written):
    (tmp_path / "m.sql").write_text("CREATE TABLE t (a int);" + script)
    assert [gap.writes for gap in load_project(tmp_path).as_run.gaps] == written


@pytest.mark.parametrize(("last", "count"), [("NOT ENFORCED", 0), ("ENFORCED", 1)])
def test_a_foreign_key_holds_while_it_is_enforced(tmp_path, last, count):
    alter = "ALTER TABLE o ALTER CONSTRAINT o_a_fkey"
    script = f"CREATE TABLE o (a int REFERENCES p); {alter} NOT ENFORCED; {alter} {last}"
    (tmp_path / "m.sql").write_text(P + script)
    assert len(load_project(tmp_path).tables["o"].foreign_keys) == count


def test_a_foreign_key_is_dropped_without_a_reset(house):
    script = P + "CREATE TABLE o (a int REFERENCES p);"
    house.script(script)
    house.file("o/1.csv", "a\n5\n")
    house.run()
    house.script(script + "ALTER TABLE o DROP CONSTRAINT o_a_fkey")
    house.file("o/1.csv", None)
    house.file("o/2.csv", "a\n6\n")
    house.run()
    assert house.rows("o", "a") == [(5,), (6,)]


def test_a_plain_unique_index_names_the_record(house):
    house.script("CREATE TABLE o (a int UNIQUE, b int)")
    house.file("o/1.csv", "a,b\n1,1\n,2\n,3\n1,4\n")
    assert "o/1.csv:5: error: o: (a) = (1) conflicts with o/1.csv:2" in house.refusal()
    house.file("o/1.csv", "a,b\n1,1\n")
    house.run()
    house.file("o/2.csv", "a,b\n2,1\n1,2\n")
    assert "o/2.csv:3: error: o: (a) = (1) conflicts with o/1.csv:2" in house.refusal()


def test_a_lookup_that_release_0_1_0_did_not_see_is_traced_at_once(on_postgres):
    house = on_postgres
    house.script(
        f"CREATE TABLE l (a int); CREATE TABLE t (k int); {LOOKUP} {PLPGSQL.format('g', 'f()')}"
        "CREATE TABLE o AS SELECT k, f() a, g() b FROM t; CREATE TABLE q AS SELECT k, g() FROM t"
    )
    house.file("l/1.csv", "a\n1\n")
    house.file("t/1.csv", "k\n7\n")
    house.run()
    store_as_format_1(house.db, house.folder)
    for cell in ("o.a", "q.g"):
        words = "trace", cell, "--where", "k = 7", "--format", "json"
        done = house.cli(*words, "-m", house.folder, "--db", house.db)
        assert done.exit_code == 0, done.stderr
        assert "l/1.csv" in [record["file"] for record in json.loads(done.stdout)["records"]]
    house.file("l/2.csv", "a\n2\n")
    house.run()
    assert house.rows("o") == [(7, 2, 2)]
