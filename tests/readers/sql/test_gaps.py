"""Which tables a gap names. A case's result is `writes < reads` of all that no query holds."""

# ruff: noqa: E501 (a case is easier to read on one line)

from dataclasses import replace

import pytest

from lineage import build_graph, load_project
from lineage.model import LineageError

TABLES = """
CREATE TABLE a (k int, v text); CREATE TABLE b (k int, v text); CREATE TABLE c (k int, v text);
"""
PLPGSQL = "CREATE FUNCTION {}() RETURNS int LANGUAGE plpgsql AS $f$ {} $f$;".format
PARTS = "CREATE TABLE p (k int) PARTITION BY LIST (k); CREATE TABLE x PARTITION OF p DEFAULT;"
ANY = "a b c < a b c"
RICH_BODY = """
#variable_conflict use_column
<<top>> DECLARE a int := 0; c CURSOR (p int) FOR SELECT k, v FROM z ORDER BY k, v; b text[];
BEGIN -- it's not FROM a
  FOR i IN REVERSE 10..1 LOOP a := a + $1; EXIT top WHEN a IS NOT DISTINCT FROM b; END LOOP;
  OPEN c(1); FETCH NEXT FROM c INTO a, b; MOVE FORWARD 2 FROM c; GET DIAGNOSTICS a = ROW_COUNT;
  FOREACH a IN ARRAY b LOOP RAISE NOTICE E'DELETE FROM a \\' %', trim(both $q$'$q$ FROM b); END LOOP;
  SELECT load, copy INTO STRICT a, b FROM unnest(b) WITH ORDINALITY u, z FOR NO KEY UPDATE OF z;
  PERFORM pg_notify('a', 'b'), 1 FROM pg_catalog.pg_class;
EXCEPTION WHEN others THEN RAISE EXCEPTION 'x' USING ERRCODE = a, HINT = b;
END top"""

STATEMENTS = {
    "postgres": [
        ("UPDATE a SET v = NULL", "a < a"),
        ("update only public.A x set v = b.v from b, c where extract(day from b.k) = 1", "a < a b c"),
        ("UPDATE a SET v = 1 FROM (b JOIN c USING (k)) WHERE a.k IS DISTINCT FROM b.v", "a < a b c"),
        ("UPDATE a SET v = substring(v FROM k), k = (SELECT k FROM b ORDER BY k, v)", "a < a b"),
        ("DELETE FROM a USING b, c WHERE true", "a < a b c"),
        ("DELETE FROM a USING (WITH p AS (TABLE b), q AS (TABLE p) TABLE q) s, c JOIN b USING (k)", "a < a b c"),
        ("CREATE TABLE directory (k int); UPDATE directory SET k = 1", "directory < directory"),
        ("UPDATE s.:name SET k = 1", "s.:name < s.:name"),
        ("DELETE FROM ONLY a WHERE k IN (TABLE b)", "a < a b"),
        (
            "MERGE INTO a USING b ON true WHEN MATCHED AND true THEN DELETE WHEN MATCHED THEN "
            "UPDATE SET v = 1, k = 2 WHEN NOT MATCHED THEN INSERT (k) VALUES (1)",
            "a < a b",
        ),
        ("WITH s AS (TABLE b), u (k) AS (TABLE s) UPDATE a SET k = 1 FROM u", "a < a b"),
        ("WITH s AS (DELETE FROM a RETURNING *) INSERT INTO b TABLE s", "a b < a"),
        ("WITH s AS (DELETE FROM a RETURNING *) SELECT * INTO x FROM s", "a x < a"),
        ("INSERT INTO a TABLE b ON CONFLICT (k) DO UPDATE SET v = a.v || 'x'", "a < a b"),
        ("INSERT INTO a DEFAULT VALUES", "a <"),
        ("COPY a (k, v) FROM '/x.csv'", "a <"),
        ("COPY a FROM stdin;\n1\tb\n\\.\nSELECT 1", "a <"),
        ("\\copy a from b.csv csv header\n", "a <"),
        ("COPY (SELECT v FROM b) TO '/x'; COPY a FROM '/x'", "a < /x"),
        ("COPY a TO stdout", ""),
        ("EXPLAIN (ANALYZE) UPDATE a SET k = 1", "a < a"),
        ("EXPLAIN UPDATE a SET k = 1; EXPLAIN ANALYZE TABLE a", ""),
        ("ALTER TABLE a ALTER v TYPE text USING md5(v)", "a < a"),
        ("ALTER TABLE elsewhere RENAME ssn TO code", "elsewhere < elsewhere"),
        ("ALTER TABLE elsewhere DROP COLUMN ssn", ""),
        ("ALTER TABLE x DROP v; CREATE TABLE x (k int, v int); ALTER TABLE q OWNER TO r", ""),
        ("ALTER TABLE x RENAME TO y; CREATE TABLE x (k int)", ""),
        ("BEGIN; INSERT INTO a TABLE b; ROLLBACK", "a < b"),
        ("BEGIN; INSERT INTO a TABLE b; COMMIT; BEGIN; SELECT 1; ROLLBACK", ""),
        ("\\if :x\nINSERT INTO a TABLE b;\n\\else\nINSERT INTO a TABLE c;\n\\endif\n", "a < b c"),
        ("\\i other.sql\n", ANY),
        ("SELECT 'DELETE FROM ' || v FROM a \\gexec\n", ANY),
        ("SELECT 'CREATE DATABASE d' WHERE true \\gexec\n", ""),
        # Emptying
        ("DELETE FROM a", "a <"),
        ("TRUNCATE a; INSERT INTO a TABLE b", ""),
        ("CREATE TABLE x AS TABLE a; TRUNCATE x; INSERT INTO x TABLE b", "x <"),
        ("CREATE TABLE x (k int REFERENCES a (k)); TRUNCATE a CASCADE; INSERT INTO a TABLE b", "x <"),
        (PARTS + "INSERT INTO x VALUES (1); TRUNCATE p", "p <"),
        (PARTS + "INSERT INTO p VALUES (1); TRUNCATE x", "p <"),
        # Names
        ('CREATE TABLE "A" (k int); UPDATE "A" SET k = 1', "A < A"),
        ("CREATE TABLE s.a (k int); SET search_path = s, public; UPDATE a SET k = 1 FROM b", "s.a < b s.a"),
        ("UPDATE a SET k = 1; ALTER TABLE a RENAME TO x; CREATE TABLE a (k int)", "x < x"),
        ("CREATE TEMP TABLE x AS TABLE b; UPDATE a SET k = 1 FROM x; DROP TABLE x", "a < a b"),
        ("CREATE TABLE x (k int); UPDATE x SET k = 1; DROP TABLE x; CREATE TABLE x (k int)", ""),
        ("CREATE VIEW x AS TABLE a; DELETE FROM x WHERE k = 1", "a < x"),
        ("CREATE VIEW x AS TABLE a; INSERT INTO x TABLE b", "a < b"),
        ("CREATE TABLE x () INHERITS (a); UPDATE a SET k = 1", "a x < a x"),
        (PARTS + "UPDATE x SET k = 1", "p < x"),
        # Routines
        ("CREATE PROCEDURE p() LANGUAGE sql AS 'DELETE FROM a'", ""),
        ("CALL p(); CREATE PROCEDURE p() LANGUAGE sql AS 'INSERT INTO a TABLE b'", "a < b"),
        ("CREATE PROCEDURE p() BEGIN ATOMIC DELETE FROM a; END; CALL p(); ALTER TABLE a RENAME TO x", "x <"),
        ("CREATE PROCEDURE s.p() AS 'DELETE FROM a'; CREATE PROCEDURE t.p() AS ''; CALL t.p()", ""),
        ("CALL undefined()", ANY),
        ("SELECT undefined()", ANY),
        ("SELECT pg_catalog.set_config('a', '', false), pg_sleep(1), create_hypertable('a', 'k')", ""),
        ("PREPARE p AS DELETE FROM a", ""),
        ("PREPARE p (int) AS DELETE FROM a WHERE k = $1; EXECUTE p(1)", "a < a"),
        (PLPGSQL("f", "BEGIN UPDATE a SET k = 1; END"), ""),
        (PLPGSQL("f", "BEGIN UPDATE a SET k = 1; END") + "SELECT f() FROM b", "a < a"),
        (PLPGSQL("f", "BEGIN PERFORM g(); END") + PLPGSQL("g", "BEGIN TRUNCATE a, b; END") + "SELECT f()", "a b <"),
        (PLPGSQL("f", "BEGIN DELETE FROM a; END") + "CREATE VIEW x AS SELECT f()", "a x < a"),
        ("CREATE FUNCTION f() RETURNS int RETURN (SELECT k FROM b); UPDATE a SET k = f()", "a < a"),
        (
            "CREATE FUNCTION f() RETURNS int AS 'WITH d AS (DELETE FROM a RETURNING k) TABLE d';"
            "CREATE VIEW x AS SELECT f()",
            "a x < a",
        ),
        ("CREATE VIEW x AS SELECT * FROM crosstab('SELECT * FROM a') AS t (k int)", "x < a"),
        ("DO $$ DECLARE r int; BEGIN SELECT k INTO r FROM b FOR UPDATE; DELETE FROM a; END $$", "a <"),
        ("DO LANGUAGE plpgsql 'DECLARE c int; BEGIN INSERT INTO a VALUES (1) RETURNING k INTO c; END'", "a <"),
        ("DO $$ BEGIN CREATE ROLE r; GRANT UPDATE, DELETE ON a TO r; ALTER TABLE a OWNER TO r; END $$", ""),
        # Dynamic SQL
        ("DO $$ BEGIN EXECUTE q; END $$", ANY),
        ("DO $$ BEGIN EXECUTE 'DELETE FROM ' || t; END $$", ANY),
        ("DO $$ BEGIN EXECUTE format('TRUNCATE %I.a', s); END $$", "a b c <"),
        ("DO $$ BEGIN EXECUTE 'DELETE FROM ' || 'a' USING 1; END $$", "a <"),
        ("DO $$ BEGIN EXECUTE format('UPDATE a SET %I = NULL', c); END $$", "a < a b c"),
        ("DO $$ BEGIN EXECUTE format('GRANT SELECT ON %I TO r', t); END $$", ""),
        ("DO $$ plpy.execute('DELETE FROM a') $$ LANGUAGE plpython3u", "a < a"),
        ("DO $$ plpy.execute('DELETE FROM ' + t) $$ LANGUAGE plpython3u", ANY),
        # Triggers and rules
        (PLPGSQL("f", "BEGIN END") + "CREATE TRIGGER g BEFORE INSERT ON a EXECUTE FUNCTION f()", "a < a"),
        (PLPGSQL("f", "BEGIN END") + "CREATE TRIGGER g BEFORE UPDATE OF k ON a EXECUTE FUNCTION f()", ""),
        (
            PLPGSQL("f", "BEGIN INSERT INTO b VALUES (NEW.k); END")
            + "CREATE TRIGGER g AFTER INSERT OR UPDATE OR DELETE ON a FOR EACH ROW EXECUTE PROCEDURE f()",
            "b < a",
        ),
        (
            PLPGSQL("f", "BEGIN INSERT INTO b VALUES (OLD.k); END")
            + "CREATE TRIGGER g AFTER DELETE ON a EXECUTE FUNCTION f(); DELETE FROM a WHERE k = 1",
            "a b < a",
        ),
        ("DO $$ BEGIN CREATE TRIGGER g BEFORE INSERT ON a EXECUTE FUNCTION moddatetime(); END $$", "a < a"),
        ("CREATE RULE r AS ON INSERT TO a DO INSTEAD INSERT INTO b VALUES (NEW.k)", "a b < a"),
        ("CREATE RULE r AS ON DELETE TO a DO INSTEAD NOTHING", ""),
    ],
    "snowflake": [
        ("INSERT FIRST WHEN k = 1 THEN INTO a ELSE INTO b SELECT * FROM c", "a b < c"),
        ("INSERT OVERWRITE ALL INTO a INTO b SELECT * FROM c", "a b < c"),
        ('UPDATE "A" SET k = 1', "a < a"),
        ("UPDATE IDENTIFIER('A') SET k = 1 FROM b", "a < a b"),
        ("UPDATE IDENTIFIER($t) SET k = 1", "IDENTIFIER($t) < IDENTIFIER($t)"),
        ("COPY INTO @s FROM b; COPY INTO a FROM @s/c", "a < @s"),
        ("CREATE PIPE p AS COPY INTO a FROM @s", "a <"),
        ("CREATE STREAM s ON TABLE a", ""),
        ("CREATE TASK t SCHEDULE = '1 minute' AS INSERT INTO a SELECT * FROM b", ""),
        ("EXECUTE IMMEDIATE $$ BEGIN DELETE FROM a; END $$", "a <"),
        ("DECLARE n int; BEGIN SELECT k INTO :n FROM b; DELETE FROM a; END", "a <"),
        (
            "CREATE PROCEDURE p() RETURNS int LANGUAGE JAVASCRIPT EXECUTE AS CALLER AS $$ // it's\n"
            "snowflake.execute({sqlText: `INSERT INTO a SELECT * FROM b`}) $$; CALL p()",
            "a < b",
        ),
    ],
    "bigquery": [
        ("DELETE a WHERE k = 1", "a < a"),
        ("MERGE a USING b ON true WHEN NOT MATCHED THEN INSERT ROW", "a < a b"),
        ("DECLARE n DEFAULT (SELECT k FROM b); UPDATE a SET k = n WHERE true", "a < a b"),
        ("IF (SELECT k FROM c) = 1 THEN SELECT 1; INSERT INTO a SELECT * FROM b; END IF", "a < b"),
        ("LOOP IF true THEN RETURN; END IF; END LOOP", ""),
        ("LOAD DATA OVERWRITE a FROM FILES (uris = ['x'])", "a <"),
        ("CREATE TABLE `p-1.d.x` (k INT64); UPDATE `p-1.d.x` SET k = 1 WHERE true", "d.x < d.x"),
    ],
    "spark": [
        ("FROM c INSERT INTO a SELECT k, v INSERT OVERWRITE TABLE b SELECT k, v", "a b < c"),
        ("LOAD DATA INPATH 'x' INTO TABLE a", "a <"),
        ("INSERT INTO a PARTITION (k = 1) SELECT v FROM b; INSERT OVERWRITE a PARTITION (k = 1) SELECT v FROM c", "a < a b c"),
        ("INSERT INTO a PARTITION (k = 1) SELECT v FROM b; INSERT OVERWRITE a PARTITION (k = 2) SELECT v FROM c", ""),
    ],
    "duckdb": [("UPDATE A SET k = 1 FROM main.B", "a < a b"), ("IMPORT DATABASE 'x'", "a b c <")],
}  # fmt: skip


def summary(gaps):
    writes = sorted({name for gap in gaps for name in gap.writes})
    reads = sorted({name for gap in gaps if gap.writes for name in gap.reads})
    return " ".join([*writes, "<", *reads]) if writes else ""


def unlowered(project):
    """As a tool has it that builds each table from one query."""
    return replace(project, lowering=None).as_run


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [(d, *case) for d, cases in STATEMENTS.items() for case in cases],
)
def test_statement(dialect, sql, expected):
    project = load_project({"m.sql": TABLES + sql}, dialect)
    gaps = build_graph(unlowered(project)).project.gaps
    assert summary([gap for gap in gaps if gap.changes_rows]) == expected
    assert {gap.reason for gap in project.gaps} <= {found.message for found in project.warnings}


def test_a_gap_finds_tables_of_other_files_and_languages():
    project = load_project(
        {
            "1.sql": "SET search_path = d; UPDATE y SET k = 1 FROM later",
            "2.sql": "CREATE TABLE later (k int)",
            "y.yaml": "d: {schema: d, tables: {y: {columns: [k]}}}",
        }
    )
    assert summary(unlowered(project).gaps) == "d.y < d.y later"


def test_a_checksum_follows_the_code_that_runs_and_no_value_is_shown():
    def gap(sql):
        return load_project({"m.sql": TABLES + sql}).gaps[-1]

    first = gap("CALL elsewhere('secret')")
    assert first.checksum == gap("\n\ncall elsewhere -- why\n  ( 'secret' )").checksum
    assert first.checksum != gap("CALL elsewhere('Secret')").checksum
    assert "secret" not in f"{first!r} {first.document}"
    call = "CREATE PROCEDURE p() LANGUAGE plperl AS 'spi_exec_query(\"DELETE FROM a WHERE k = {}\")';\nCALL p()".format
    assert gap(call(1)).checksum != gap(call(2)).checksum


def uncertain(table, column):
    reads = table.by_name[column].reads if column else table.row_reads
    return sorted({f"{r.table}.{r.column}" for r in reads if r.uncertain and r.column})


@pytest.mark.parametrize(
    "definition",
    [
        PLPGSQL("f", "DECLARE r int; BEGIN SELECT k INTO r FROM z; RETURN r; END"),
        PLPGSQL("f", RICH_BODY),
        PLPGSQL("f", "BEGIN RETURN g(); END") + PLPGSQL("g", "BEGIN RETURN (SELECT 1 FROM z); END"),
        PLPGSQL("f", "BEGIN RETURN g(); END") + "CREATE FUNCTION g() RETURN (SELECT k FROM z);",
        "CREATE FUNCTION f() RETURN g();"
        + PLPGSQL("g", "BEGIN FOR r IN TABLE z LOOP END LOOP; END"),
        PLPGSQL("f", "BEGIN EXECUTE 'SELECT k FROM z' INTO r; END"),
        PLPGSQL("f", "BEGIN CREATE TEMP TABLE t AS TABLE z; RETURN (SELECT k FROM t); END"),
        "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1; SELECT k FROM z';",
        "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT k FROM z WHERE WHERE';",
        "CREATE FUNCTION f() RETURNS int LANGUAGE plpython3u AS $$ plpy.execute('TABLE z') $$;",
    ],
)
def test_to_a_run_each_table_that_a_body_names_is_an_uncertain_input(definition):
    project = load_project(
        {
            "m.sql": f"{TABLES}{definition} CREATE VIEW x AS SELECT k, f() AS y FROM a;"
            "CREATE VIEW w AS SELECT k FROM a WHERE k = f(); CREATE TABLE z AS TABLE b"
        }
    ).as_run
    x, w, order = project.tables["x"], project.tables["w"], list(project.tables)
    assert uncertain(x, "y") == uncertain(w, None) == ["z.k", "z.v"]
    assert order.index("z") < min(order.index("x"), order.index("w"))
    assert project.gaps_deciding("x", "y")
    assert project.gaps_deciding("w", None)
    assert not project.gaps_deciding("x", "k")
    assert not any(gap.changes_rows for gap in project.gaps)


def test_a_body_that_names_no_table_is_no_gap():
    body = "BEGIN RETURN extract(day FROM now()); END"
    project = load_project({"m.sql": PLPGSQL("f", body) + "CREATE VIEW x AS SELECT f()"})
    assert project.gaps == project.warnings == ()


def test_a_body_that_reads_its_own_result_is_no_cycle():
    function = PLPGSQL("f", "BEGIN RETURN (SELECT y FROM w, e); END")
    views = "CREATE VIEW x AS SELECT f() AS y; CREATE VIEW w AS TABLE x"
    project = load_project({"m.sql": function + views}).as_run
    assert list(project.tables) == ["e", "x", "w"]
    assert [(gap.writes, gap.changes_rows) for gap in project.gaps] == [(("x",), True)]


@pytest.mark.parametrize(
    ("faulty", "columns"),
    [
        ("CREATE VIEW x AS SELECT k FROM a WHERE WHERE", ["*", "k"]),
        ("CREATE VIEW x (k) AS SELECT 'secret' 'x' 'y' ) FROM a", ["k", "*"]),
        ("CREATE VIEW x AS SELECT k, missing FROM a", ["k", "missing"]),
        ("CREATE TABLE x (k int, v text); INSERT INTO x (missing) SELECT k FROM a", ["k", "v"]),
        ("CREATE TABLE x (k int); INSERT INTO x SELECT k FROM a WHERE WHERE", ["k"]),
        ("CREATE TABLE x (k int PRIMARY KEY, FOREIGN KEY (missing) REFERENCES a); INSERT INTO x SELECT k FROM a", ["k"]),
        ("CREATE FUNCTION f() RETURN (SELECT missing FROM a); CREATE VIEW o AS SELECT f(); CREATE VIEW x AS SELECT f() AS k", ["k"]),
    ],
)  # fmt: skip
def test_an_error_is_a_gap_and_the_rest_is_read(faulty, columns):
    model = {"m.sql": f"{TABLES}CREATE VIEW w AS SELECT x.k, b.v FROM x, b;\n{faulty}"}
    with pytest.raises(LineageError) as raised:
        load_project(model)
    project = load_project(model, allow_gaps=True)
    assert project.errors == raised.value.diagnostics
    (gap,) = project.gaps
    assert gap.is_error
    assert "x" in gap.writes
    assert "a" in gap.reads
    assert "secret" not in gap.reason
    assert [c.name for c in project.tables["x"].columns if not c.hidden] == columns
    assert [c.reads[0][:2] for c in project.tables["w"].columns] == [("x", "k"), ("b", "v")]


def test_an_open_quote_could_hide_anything():
    project = load_project({"m.sql": TABLES, "n.sql": "SELECT '"}, allow_gaps=True)
    assert summary(project.gaps) == ANY
