"""CHECK, domains, enums, unique indexes and exclusions in a run. PostgreSQL is the judge."""

import re

import psycopg
import pytest

from lineage import Target, compile_project, load_project
from tests.clusters import local_spark
from tests.runtime.warehouse import Warehouse, ask

T = "CREATE TABLE t (a int, b text);"
MOOD = "CREATE TYPE mood AS ENUM ('sad', 'ok');"
POSITIVE = "CREATE DOMAIN positive AS int CHECK (VALUE > 0);"
STAYS = "CREATE TABLE t (a int, b date, c date, EXCLUDE USING gist (a WITH =, {} WITH &&){});"
DAYS = "a,b,c 1,2020-01-01,2020-01-05 2,2020-01-01,2020-01-05 1,2020-01-05,2020-01-09"

# A script, and the lines of t.csv. The last line may be refused, and no earlier one is.
CASES = [
    ("CREATE TABLE t (a int CHECK (a > 0), b text)", "a,b 1,x ,y 0,z"),
    ("CREATE TABLE t (a int CONSTRAINT big CHECK (a > 5) NOT NULL, b text)", "a,b 6,x 5,y"),
    ("CREATE TABLE t (a int PRIMARY KEY, b text, CHECK (length(t.b) = a))", "a,b 1,x 2, 3,y"),
    ("CREATE TABLE t (a int CHECK (a > 0) CHECK (a < 9), b text)", "a,b 1,x 9,y"),
    ("CREATE TABLE t (a int, b text CHECK (b = ANY (ARRAY['x'::text, 'y'])))", "a,b 1,x 2,z"),
    ("CREATE TABLE t (a int, b text CHECK (b ~ '^[0-9]{2}$'))", "a,b 1,12 2,1x"),
    ("CREATE TABLE t (a int, g int GENERATED ALWAYS AS (a * 2) STORED CHECK (g < 5))", "a 2 3"),
    (T + "ALTER TABLE ONLY t ADD CONSTRAINT c CHECK ((a <> 2)) NOT VALID", "a,b 1,x 2,y"),
    (T + "ALTER TABLE t ADD CHECK (a < 2); ALTER TABLE t DROP CONSTRAINT t_a_check", "a,b 2,y"),
    (
        T + "ALTER TABLE t ADD CONSTRAINT c CHECK (a < 2); ALTER TABLE t RENAME CONSTRAINT c TO d;"
        "ALTER TABLE t RENAME a TO z",
        "z,b 1,x 2,y",
    ),
    (T + "ALTER TABLE t ADD CHECK (a < length(b)); ALTER TABLE t DROP b", "a 5"),
    (T + "ALTER TABLE t ADD c int CHECK (c > a)", "a,b,c 1,x,2 2,y,2"),
    (
        "CREATE FUNCTION even(int) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT $1 % 2 = 0';"
        "CREATE TABLE t (a int CHECK (even(a)))",
        "a 2 3",
    ),
    ("CREATE TABLE p (a int CHECK (a > 0)); CREATE TABLE t (LIKE p)", "a 0"),
    ("CREATE TABLE p (a int CHECK (a > 0)); CREATE TABLE t (LIKE p INCLUDING ALL)", "a 1 0"),
    ("CREATE TABLE p (a int CHECK (a > 0) NO INHERIT); CREATE TABLE t () INHERITS (p)", "a 0"),
    (
        "CREATE TABLE p (z int); CREATE TABLE q () INHERITS (p); CREATE TABLE t () INHERITS (q);"
        "ALTER TABLE p ADD CHECK (z > 0); ALTER TABLE p RENAME z TO a",
        "a 1 0",
    ),
    (
        "CREATE TABLE p (a int CHECK (a > 0)); CREATE TABLE t () INHERITS (p);"
        "ALTER TABLE t NO INHERIT p; ALTER TABLE p ADD CHECK (a < 5)",
        "a 7 0",
    ),
    (POSITIVE + "CREATE TABLE t (a positive, b text)", "a,b 1,x ,y 0,z"),
    (POSITIVE + "CREATE DOMAIN d AS positive CHECK (VALUE < 9); CREATE TABLE t (a d)", "a 8 0"),
    (POSITIVE + "CREATE TABLE t (a positive[])", 'a {1} "{2,NULL}" "{3,0}"'),
    (
        POSITIVE
        + "ALTER DOMAIN positive DROP CONSTRAINT positive_check; CREATE TABLE t (a positive)",
        "a 0",
    ),
    (
        POSITIVE + "CREATE TABLE t (a positive);"
        "ALTER DOMAIN positive ADD CONSTRAINT small CHECK (VALUE < 5)",
        "a 4 5",
    ),
    (MOOD + "CREATE TABLE t (a int, b mood)", "a,b 1,ok 2, 3,OK"),
    (
        "CREATE SCHEMA IF NOT EXISTS s; DROP TYPE IF EXISTS s.mood;"
        "CREATE TYPE s.mood AS ENUM ('glad');" + MOOD + "CREATE TABLE t (a mood, b s.mood);"
        "CREATE UNIQUE INDEX ON t (a) WHERE b <> 'glad'::s.mood",
        "a,b ok,glad ok,glad ok,ok",
    ),
    (MOOD + "CREATE TABLE t (b mood[])", 'b {ok} "{sad,NULL}" {} "{ok,glad}"'),
    (MOOD + "CREATE TABLE t (b mood); ALTER TYPE mood ADD VALUE 'glad' AFTER 'ok'", "b glad"),
    (MOOD + "CREATE TABLE t (b mood); ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", "b fine ok"),
    (T + "CREATE UNIQUE INDEX ON t (a) WHERE b = 'x'", "a,b 1,x 1,y 1, ,x ,x 1,x"),
    (T + "CREATE UNIQUE INDEX ON t (lower(b) text_pattern_ops DESC)", "a,b 1,x 2, 3, 4,X"),
    (T + "CREATE UNIQUE INDEX u ON t ((a % 2), b) WHERE (a > 0)", "a,b 1,x 2,x -1,x 3,x"),
    (T + "CREATE UNIQUE INDEX u ON t (a) NULLS NOT DISTINCT", "a,b 1,x ,y ,z"),
    (T + "CREATE UNIQUE INDEX u ON t (a) WHERE a > 0; DROP INDEX u", "a,b 1,x 1,y"),
    ("CREATE TABLE t (a int UNIQUE, b text); ALTER TABLE t DROP CONSTRAINT t_a_key", "a,b 1,x 1,y"),
    ("CREATE TABLE t (a int, b text, UNIQUE NULLS NOT DISTINCT (a, b))", "a,b 1, 2, 1,"),
    (
        "CREATE TABLE p (a int); CREATE UNIQUE INDEX ON p (abs(a));"
        "CREATE TABLE t (LIKE p INCLUDING INDEXES)",
        "a 1 -1",
    ),
    ("CREATE TABLE t (a int, b text, EXCLUDE (a WITH =) WHERE (b <> 'x'))", "a,b 1,x 1,y 1,z"),
    ("CREATE TABLE t (a int, b text, EXCLUDE USING gist (a WITH =, b WITH <>))", "a,b 1,x 1,x 1,y"),
    (STAYS.format("daterange(b, c)", ""), DAYS + " 1,2020-01-03,2020-01-03 1,2020-01-08,"),
    (STAYS.format("daterange(b, c, '[]'::text)", ""), DAYS),
    (STAYS.format("daterange(b, c, '()')", ""), DAYS + " 1,2020-01-04,2020-01-06 1,,"),
    (STAYS.format("daterange(b, c, '[]')", " WHERE (a > 1)"), DAYS),
]


@pytest.fixture(params=["duckdb", "postgres", pytest.param("spark", marks=pytest.mark.heavy)])
def anywhere(request, tmp_path, cli):
    if request.param == "spark":
        return Warehouse(tmp_path, local_spark(tmp_path / "lake"), cli)
    is_postgres = request.param == "postgres"
    db = request.getfixturevalue("postgres") if is_postgres else str(tmp_path / "warehouse.duckdb")
    return Warehouse(tmp_path, db, cli)


def refusal_of(url, script, lines):
    """What PostgreSQL names when it refuses the last line, or None if it takes them all."""
    with psycopg.connect(url, autocommit=True) as judge:
        judge.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        judge.execute(f"CREATE EXTENSION btree_gist; {script}")
        for line in lines[1:]:
            try:
                with judge.cursor().copy(f"COPY t ({lines[0]}) FROM STDIN (FORMAT csv)") as copy:
                    copy.write(f"{line}\n")
            except psycopg.Error as error:
                assert line is lines[-1]
                return error.diag.constraint_name or re.search(r"enum ([\w.]+)", str(error))[1]
    return None


@pytest.fixture(scope="module")
def judge(new_postgres):
    return new_postgres()


@pytest.mark.parametrize(("script", "text"), CASES)
def test_a_run_stops_where_postgresql_does(anywhere, judge, script, text):
    lines = text.split()
    name = refusal_of(judge, script, lines)
    anywhere.script(script)
    anywhere.file("t.csv", "\n".join(lines) + "\n")
    done = anywhere.cli("run", "-m", anywhere.folder, "--db", anywhere.db)
    assert done.exit_code == bool(name), done.stderr
    if name:
        assert f"t.csv:{len(lines)}: error" in done.stderr
        assert re.search(rf"the [a-z ]+ {name}\b", done.stderr), done.stderr


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("ALTER TABLE t ADD CHECK (b <> 'y')", "(b) = (y) fails the check constraint t_b_check"),
        ("CREATE UNIQUE INDEX u ON t (a) WHERE a > 0", "(a) = (1) conflicts with t/2.csv:2"),
        ("ALTER TABLE t ADD EXCLUDE (a WITH =)", "(a) = (1) conflicts with t/2.csv:2"),
    ],
)
def test_a_later_file_is_checked_beside_the_stored_rows(house, rule, message):
    house.script(T + rule)
    house.file("t/2.csv", "a,b\n1,x\n")
    house.run()
    house.file("t/1.csv", "a,b\n2,x\n1,y\n")
    assert f"t/1.csv:3: error: t: {message}" in house.refusal()
    house.file("t/1.csv", "a,b\n2,x\n")
    house.run()
    if house.is_postgres:
        with pytest.raises(psycopg.IntegrityError):
            house.ask("INSERT INTO t (a, b) VALUES (1, 'y')")


def test_a_new_constraint_checks_the_stored_rows_without_a_reset(house):
    house.script(T)
    house.file("t/1.csv", "a,b\n1,x\n5,y\n")
    house.file("t/2.csv", "a,b\n2,x\n")
    house.run()
    house.file("t/1.csv", None)
    house.script(T + "ALTER TABLE t ADD CONSTRAINT small CHECK (a < 9)")
    house.run()
    house.edit("a < 9)", "a < 5)")
    assert "t/1.csv:3: error: t: (a) = (5) fails the check constraint small" in house.refusal()
    house.edit("a < 5)", "a < 5) NOT VALID")
    house.run()
    house.file("t/3.csv", "a,b\n6,x\n")
    assert "t/3.csv:2" in house.refusal()
    house.script(T)
    house.run()
    assert house.rows("t", "a") == [(1,), (2,), (5,), (6,)]


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE u (a int CHECK (a < 5)); INSERT INTO u SELECT a FROM t",
        "CREATE TABLE u (a int PRIMARY KEY CHECK (a < 5)); INSERT INTO u SELECT a FROM t",
        "CREATE TABLE u AS SELECT a FROM t; ALTER TABLE u ADD CHECK (a < 5)",
        "CREATE DOMAIN small AS int CHECK (VALUE < 5); CREATE VIEW u AS SELECT a::small FROM t",
        "CREATE MATERIALIZED VIEW u AS SELECT a FROM t; CREATE UNIQUE INDEX ON u ((a % 4))",
    ],
)
def test_a_computed_row_is_blamed_on_its_record(house, script):
    house.script(T + script)
    house.file("t/1.csv", "a,b\n1,x\n")
    house.run()
    house.file("t/2.csv", "a,b\n2,x\n5,y\n")
    assert "u, in the row from t/2.csv:3: (a) = (5)" in house.refusal()


def test_not_valid_spares_only_the_earlier_inserts(house):
    house.script(
        T + "INSERT INTO t VALUES (0, 'x'); ALTER TABLE t ADD CHECK (a > 0) NOT VALID;"
        "INSERT INTO t VALUES (1, 'y');"
    )
    house.run()
    assert house.rows("t", "a") == [(0,), (1,)]
    house.edit("(1, 'y')", "(-1, 'y')")
    assert "(a) = (-1) fails" in house.refusal()
    house.edit("(-1, 'y');", "(1, 'y'); ALTER TABLE t VALIDATE CONSTRAINT t_a_check")
    assert "(a) = (0) fails" in house.refusal()


def test_a_domain_gives_its_default_and_refuses_null(house):
    house.script(
        "CREATE DOMAIN code AS text NOT NULL DEFAULT 'none'; CREATE TABLE t (a int, b code);"
        "CREATE TABLE u (a int, b code, c code DEFAULT 'own'); INSERT INTO u SELECT a FROM t"
    )
    house.file("t/1.csv", "a\n1\n")
    house.run()
    assert house.rows("t", "b") + house.rows("u") == [("none",), (1, "none", "own")]
    house.edit("'none'", "'nil'")
    house.file("t/2.csv", "a,b\n2,\n")
    assert "t/2.csv:2: error: t: (b) = (NULL) fails" in house.refusal()


@pytest.mark.parametrize(
    "rule",
    [
        "CHECK (a > 0) NOT ENFORCED",
        "FOREIGN KEY (a) REFERENCES p NOT ENFORCED",
        "NOT NULL b NO INHERIT",
    ],
)
def test_what_is_not_enforced_stops_nothing(house, rule):
    house.script(f"CREATE TABLE p (a int PRIMARY KEY); {T} ALTER TABLE t ADD CONSTRAINT c {rule}")
    house.file("t.csv", "a,b\n0,x\n")
    house.run()
    assert house.rows("t", "a") == [(0,)]


@pytest.mark.parametrize(
    "rule", ["CHECK (a IN IN)", "CHECK (z > 0)", "FOREIGN KEY (a, PERIOD b) REFERENCES t"]
)
def test_what_cannot_be_enforced_has_its_lineage_and_is_refused_by_name(house, rule):
    house.script(f"{T} ALTER TABLE t ADD CONSTRAINT odd {rule}")
    house.file("t.csv", "a,b\n1,x\n")
    assert house.cli("graph", "-m", house.folder).exit_code == 0
    assert re.search("cannot enforce the [a-z ]+ odd of t", house.refusal())


@pytest.mark.parametrize(
    "rule",
    ["ALTER TABLE t ADD CONSTRAINT c CHECK (a < 2)", "CREATE UNIQUE INDEX c ON t (lower(b))"],
)
def test_the_compiled_script_enforces_them(db, rule):
    project = load_project({"m.sql": f"{T} {rule}; INSERT INTO t VALUES (1, 'x'), (2, 'X')"})
    dialect = "postgres" if db.startswith("postgresql") else "duckdb"
    (script,) = compile_project(project, Target.SQL, dialect)
    with pytest.raises(Exception, match=r'(constraint|index) "?c\b'):
        ask(db, script.content)


@pytest.mark.parametrize("target", ["dbt", "sqlmesh"])
def test_other_tools_get_a_test_of_each(target):
    script = "CREATE TABLE t (a int CONSTRAINT small CHECK (a < 2)); INSERT INTO t VALUES (1)"
    made = compile_project(load_project({"m.sql": script}), Target(target), "duckdb")
    (test,) = (artifact for artifact in made if artifact.path.endswith("t_small.sql"))
    assert "< 2" in test.content


def test_compile_names_what_a_loaded_table_is_left_without(cli, tmp_path):
    (tmp_path / "m.sql").write_text("CREATE TABLE t (a int CONSTRAINT small CHECK (a < 2))")
    assert "leaves out the check constraint small" in cli("compile", "-m", tmp_path).stderr
    declared = cli("compile", "-m", tmp_path, "--dialect", "postgres")
    assert "ADD CONSTRAINT small CHECK" in declared.stdout
    assert not declared.stderr


def test_a_range_may_not_end_before_it_starts(house):
    house.script(STAYS.format("daterange(b, c)", ""))
    house.file("t.csv", "a,b,c\n1,2020-01-05,2020-01-01\n")
    assert "t.csv:2: error: t: (b, c) = (2020-01-05, 2020-01-01) fails" in house.refusal()


def test_a_changed_function_checks_the_stored_rows_again(house):
    house.script(
        "CREATE FUNCTION fits(int) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT $1 < 9';"
        "CREATE TABLE t (a int CHECK (fits(a)))"
    )
    house.file("t.csv", "a\n5\n")
    house.run()
    house.edit("< 9", "< 8")
    house.run()
    house.edit("< 8", "< 5")
    assert "t.csv:2: error: t: (a) = (5) fails" in house.refusal()


def test_each_state_of_an_emptied_table_has_its_index(house):
    house.script(
        T + "CREATE UNIQUE INDEX u ON t (lower(b)); INSERT INTO t VALUES (1, 'x');"
        "CREATE TABLE kept AS TABLE t; TRUNCATE t; INSERT INTO t VALUES (2, 'x')"
    )
    house.run()
    assert house.rows("kept") + house.rows("t") == [(1, "x"), (2, "x")]
