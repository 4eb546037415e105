"""What is a gap in procedural code, what a run makes of the rest, and the list of routines."""

from dataclasses import replace

import pytest

from lineage import build_graph, load_project
from lineage.compiler.table_fingerprints import stored_fingerprint
from lineage.model import LineageError
from lineage.sql.dependencies import require_followed
from tests.readers.sql.procedural.roots import TABLES, load, summary

BLOCK = "DO $$ DECLARE v int; name text := (SELECT max(k) FROM u); BEGIN {} END $$".format
FILL = "INSERT INTO x VALUES (v, (SELECT max(b) FROM t));"
FUNCTION = "CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS $$ DECLARE v int; BEGIN {} END $$;"


@pytest.mark.parametrize(
    ("dialect", "sql", "reads", "writes"),
    [
        ("postgres", BLOCK(f"SELECT d INTO v FROM u WHERE WHERE; {FILL}"), "u", "x"),
        ("postgres", BLOCK(f"SELECT missing INTO v FROM u; {FILL}"), "u", "x"),
        ("postgres", BLOCK(f"IF (SELECT FROM u WHERE WHERE) THEN {FILL} END IF;"), "u", "x"),
        (
            "postgres",
            BLOCK(f"FOR v IN SELECT d FROM u WHERE WHERE LOOP {FILL} END LOOP;"),
            "u",
            "x",
        ),
        ("postgres", BLOCK(f"EXECUTE 'SELECT 1 FROM ' || name INTO v; {FILL}"), "t u x", "x"),
        ("postgres", BLOCK("EXECUTE 'TRUNCATE ' || name;"), "u", "t u x"),
        (
            "postgres",
            BLOCK(
                "DECLARE one text := 'p'; two text := 'a'; BEGIN "
                "IF v > 0 THEN one := 'q'; two := 'b'; END IF; "
                "EXECUTE format('INSERT INTO x (%I) SELECT %I FROM t', one, two); END;"
            ),
            "t u x",
            "x",
        ),
        ("postgres", BLOCK("CALL elsewhere(name);"), "t u x", "t u x"),
        (
            "postgres",
            FUNCTION.format("SELECT missing INTO v FROM u; RETURN v;")
            + "INSERT INTO x SELECT f(), 1",
            "u",
            "x",
        ),
        (
            "postgres",
            FUNCTION.format("SELECT d INTO v FROM u WHERE WHERE; RETURN v;")
            + "INSERT INTO x SELECT f(), 1",
            "u",
            "x",
        ),
        (
            "postgres",
            FUNCTION.format("SELECT d INTO v FROM u; RETURN v;")
            + "INSERT INTO x SELECT f(), 1; UPDATE u SET d = 0",
            "u",
            "x",
        ),
        ("tsql", "CREATE PROC p AS UPDATE y SET p = d FROM x y JOIN u ON ON", "u x", "x"),
        (
            "tsql",
            "DECLARE @s text, @v int DECLARE c CURSOR FOR SELECT 'DELETE x WHERE p = ' + k FROM u "
            "OPEN c FETCH c INTO @s EXEC (@s)",
            "t u x",
            "x",
        ),
        (
            "snowflake",
            "CREATE PROCEDURE p(s text) RETURNS int AS "
            "BEGIN INSERT INTO x SELECT 1, 2 FROM IDENTIFIER(:s); END",
            "t u x",
            "x",
        ),
        ("mysql", "CREATE PROCEDURE p() UPDATE u JOIN x ON ON SET p = d", "u x", "u x"),
        (
            "snowflake",
            "CREATE PROCEDURE p() RETURNS int LANGUAGE JAVASCRIPT AS "
            "$$ snowflake.execute({sqlText: 'INSERT INTO x SELECT * FROM u'}) $$",
            "u",
            "x",
        ),
    ],
)
def test_a_gap_names_the_tables_before_and_after_it(dialect, sql, reads, writes):
    (gap,) = build_graph(load(sql, dialect, allow_gaps=True)).project.gaps
    assert (sorted(gap.reads), sorted(gap.writes)) == (reads.split(), writes.split())
    is_broken = "WHERE WHERE" in sql or "ON ON" in sql
    assert gap.is_error == (is_broken and "FUNCTION" not in sql)


def test_the_rest_of_a_procedure_is_followed():
    project = load(BLOCK(f"SELECT d INTO v FROM u WHERE WHERE; {FILL}"), allow_gaps=True)
    assert summary(project) == "p:; q: t.b"


def test_a_routine_may_stand_in_a_later_file():
    fill = "CREATE PROCEDURE fill(v int) LANGUAGE sql AS 'INSERT INTO x VALUES (v, 1)'"
    call = BLOCK("v := (SELECT max(a) FROM t); CALL fill(v);")
    project = load_project({"a.sql": TABLES, "b.sql": call, "c.sql": fill})
    assert (summary(project), project.gaps) == ("p: t.a; q:", ())


def test_a_log_that_is_written_from_everywhere_keeps_each_source():
    calls = (
        "CALL note(1);" * 40 + "IF EXISTS (TABLE u ORDER BY k LIMIT 1) THEN CALL note(v); END IF;"
    )
    project = load(f"""
        CREATE PROCEDURE note(n int) LANGUAGE sql AS 'INSERT INTO x VALUES (n, 1)';
        CREATE PROCEDURE work() LANGUAGE plpgsql AS $$
        DECLARE v int := (SELECT max(a) FROM t); BEGIN {calls} END $$""")
    assert summary(project) == "p: t.a / u.k; q: / u.k"
    assert len(project.versions["x"]) < 40


def test_a_function_that_is_performed_everywhere_is_no_gap():
    note = FUNCTION.format("INSERT INTO x TABLE u; RETURN 1;")
    calls = "PERFORM f();" * 40
    project = load(f"{note} CREATE PROCEDURE work() LANGUAGE plpgsql AS 'BEGIN {calls} END'")
    assert (summary(project), project.gaps) == ("p: u.k; q: u.d", ())


def test_calls_without_end_are_a_gap():
    chain = "".join(f"CREATE PROC p{n} AS EXEC p{n + 1}\nGO\n" for n in range(50))
    project = load(f"{chain}CREATE PROC p50 AS DELETE x\nGO\nEXEC p0", "tsql")
    assert "x" in project.gaps[0].writes


UNCALLED = """CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN
  ALTER TABLE x ADD r int; ALTER TABLE x ADD PRIMARY KEY (p); CREATE INDEX ON x (p); TRUNCATE t;
  DROP TABLE u; CREATE TABLE y AS TABLE t; INSERT INTO x SELECT a, b FROM t; SELECT WHERE WHERE;
END $$"""


def test_a_procedure_that_nothing_calls_changes_nothing_in_a_run():
    before, after = load(""), load(UNCALLED, allow_gaps=True)
    require_followed(after)
    assert {n: stored_fingerprint(t, after) for n, t in after.tables.items()} == {
        n: stored_fingerprint(t, before) for n, t in before.tables.items()
    }


@pytest.mark.parametrize(
    "sql",
    [
        BLOCK(FILL),
        "CREATE PROCEDURE p() LANGUAGE sql AS 'INSERT INTO x TABLE u'; CALL p()",
        FUNCTION.format("INSERT INTO x TABLE u; RETURN 1;") + "SELECT f()",
        FUNCTION.format("INSERT INTO x TABLE u; RETURN NULL;")
        + "CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()",
        BLOCK("ALTER TABLE x DROP q;"),
        BLOCK("DROP TABLE x;") + "; CREATE TABLE x AS TABLE u; " + BLOCK("DELETE FROM x;"),
    ],
)
def test_no_query_of_a_table_holds_what_procedural_code_writes(sql):
    project = replace(load(sql), lowering=None)
    with pytest.raises(LineageError, match="x could get the wrong rows"):
        require_followed(project)
    require_followed(project, ["u"])


def test_a_check_that_raises_leaves_later_statements_to_the_run():
    project = load(BLOCK("IF name = '' THEN RAISE 'empty'; END IF;") + "; INSERT INTO x TABLE u")
    require_followed(project)
    assert summary(project) == "p: u.k; q: u.d"


def test_routines_list_what_they_read_write_and_call():
    def routines(value):
        return load(f"""
            CREATE PROCEDURE s.fill(low int) LANGUAGE plpgsql AS $$ BEGIN
              CREATE TEMP TABLE w AS SELECT a FROM t;
              INSERT INTO x SELECT a, {value} FROM w; END $$;
            COMMENT ON PROCEDURE s.fill(int) IS 'Fills x.';
            CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN CALL s.fill(NEW.k); END';
            CREATE TRIGGER g AFTER DELETE ON u EXECUTE FUNCTION f()""").routines

    found = routines("1")
    assert {name: (r.kind, r.reads, r.writes, r.calls) for name, r in found.items()} == {
        "s.fill": ("procedure", ("t",), ("x",), ()),
        "f": ("function", ("t",), ("x",), ("s.fill",)),
        "g": ("trigger", ("t",), ("x",), ("f",)),
    }
    fill = found["s.fill"]
    assert (fill.parameters, fill.description, found["g"].fired_by) == (
        ("low",),
        "Fills x.",
        ("u",),
    )
    assert fill.checksum == routines("/* one */\n  1")["s.fill"].checksum
    assert fill.checksum != routines("2")["s.fill"].checksum


def test_lines_stay_right_after_numbered_parameters():
    body = "BEGIN\nPERFORM $1,\n1,\n$2;\nSELECT WHERE WHERE;\nINSERT INTO x TABLE u; END"
    procedure = f"CREATE PROCEDURE p(int, int) LANGUAGE plpgsql AS $$ {body} $$;\n{TABLES}"
    project = load_project({"m.sql": procedure}, allow_gaps=True)
    assert [gap.location.line for gap in project.gaps] == [5]


def test_routines_that_each_call_the_next_twice_stay_small():
    twice = "CREATE PROC p{0} @v int AS EXEC p{1} @v IF @v > 0 EXEC p{1} @v\nGO\n"
    chain = "".join(twice.format(n, n + 1) for n in range(12))
    last = "CREATE PROC p12 @v int AS INSERT x SELECT a, @v FROM t\nGO\n"
    project = load(f"{chain}{last}DECLARE @z int = (SELECT MAX(d) FROM u) EXEC p0 @z", "tsql")
    assert (summary(project), project.gaps) == ("p: t.a / u.d; q: u.d", ())
    assert len(project.versions["x"]) < 2**12 / 2


def test_a_routine_lists_the_tables_of_a_branch_that_no_call_takes():
    body = "IF @m = 1 INSERT x SELECT a, b FROM t ELSE DELETE u"
    project = load(f"CREATE PROC p @m int AS {body}\nGO\nEXEC p 1", "tsql")
    assert project.routines["p"].writes == ("u", "x")


@pytest.mark.parametrize(("name", "is_doubted"), [("rate", True), ("v_rate", False)])
def test_a_variable_may_be_a_column_of_an_undefined_table(name, is_doubted):
    sql = f"DECLARE {name} DEFAULT (SELECT max(d) FROM u); INSERT x (p) SELECT {name} FROM other"
    edges = (edge for edge in build_graph(load(sql, "bigquery")).edges() if edge.kind.flows)
    expected = {("u", is_doubted), *[("other", True)] * is_doubted}
    assert {(edge.source.table, edge.uncertain) for edge in edges} == expected
