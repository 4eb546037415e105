import pytest

from lineage import load_project
from lineage.model import LineageError
from tests.sql.resolve.notation import TABLES

FIRST_LINE = TABLES.count("\n") + 1


def errors(sql, dialect="postgres"):
    with pytest.raises(LineageError) as raised:
        load_project({"m.sql": TABLES + sql}, dialect)
    return list(raised.value.diagnostics)


@pytest.mark.parametrize(
    ("sql", "line", "message", "fix"),
    [
        ("CREATE VIEW v AS\nSELECT a,\n dd FROM u", 2, 'reads "dd", which u does not have', '"d"'),
        ("CREATE VIEW v AS\nSELECT a FROM t, u", 1, "ambiguous", "t.a or u.a"),
        ("CREATE VIEW v AS SELECT t.a FROM t x", 0, '"t" is not in its FROM', '"x"'),
        ("CREATE VIEW v AS SELECT 1 FROM t JOIN u USING (b)", 0, "not in u", "ON"),
        ("CREATE VIEW v AS TABLE t UNION TABLE u", 0, "3 columns before UNION", "same"),
        ("CREATE VIEW v AS SELECT * FROM t, u", 0, 'two columns called "a"', "name"),
        ("CREATE VIEW v (p, q, r) AS TABLE u", 0, "3 names to 2 columns", '"r"'),
        ("CREATE VIEW v AS SELECT a FROM t GROUP BY 2", 0, "output 2", "name"),
        ("CREATE VIEW v AS WITH RECURSIVE t AS (TABLE t) TABLE t", 0, "reads itself", "rename"),
        ("CREATE VIEW v AS TABLE w; CREATE VIEW w AS TABLE v", 0, "v → w → v", "earlier"),
        ("CREATE TABLE t (z int)", 0, "defined twice", "m.sql:2"),
        ("CREATE VIEW v AS SELECT a FROM t\nCREATE VIEW w AS TABLE t", 1, "not parse", ""),
        ("CREATE TABLE v (a int)\nCREATE TABLE w (a int)", 1, "not parse", "semicolon"),
        ("CREATE TABLE v (a int,\n b int", 1, "not parse", "closing bracket"),
        ("CREATE TABLE v (a int\n b int)", 1, "not parse", "comma"),
        ("CREATE TABLE v (a int NOT NULL\n b int)", 1, "not parse", "comma"),
        ("DROP TABLE IF EXISTS v\nCREATE TABLE v (a int)", 1, "not parse", "semicolon"),
        ("CREATE SEQUENCE s\nCREATE VIEW v AS TABLE t", 1, "not parse", "semicolon"),
        ("COMMENT ON TABLE t IS 'T'\nCOMMENT ON TABLE u IS 'U'", 1, "not parse", "semicolon"),
        ("CREATE VIEW v AS SELECT dd /* sqlglot.meta line=x */ FROM u", 0, 'reads "dd"', '"d"'),
        ('CREATE VIEW v AS SELECT :"name" FROM t', 0, 'reads ":name"', "correct"),
        ("CREATE VIEW v AS\nSELECT \0", 1, "NUL character", "remove"),
        ("CREATE VIEW v AS SELECT a * * * 2 FROM t", 0, 'near "*"', "value"),
        ("CREAT TABLE v (a int)", 0, 'near "CREAT"', '"CREATE"'),
        ("CREATE VEIW v AS TABLE t", 0, 'near "VEIW"', '"VIEW"'),
        ("CREATE VIEW v AS\nSELECT 'a FROM t", 1, "never closed", "close"),
        ("INSERT INTO u (a, dd) SELECT 1, 2", 0, 'fills "dd"', '"d"'),
        ("INSERT INTO u TABLE t", 0, "3 values for 2 columns", "one value"),
        ("COMMENT ON COLUMN u.dd IS 'D'", 0, 'u has no column "dd"', '"d"'),
        ("CREATE VIEW v AS TABLE u;\nCOMMENT ON COLUMN v.dd IS 'D'", 1, 'no column "dd"', '"d"'),
        ("CREATE TABLE v (LIKE uu)", 0, "uu, which is not defined", '"u"'),
        ("CREATE TABLE v PARTITION OF u DEFAULT", 0, "no partitioned table", "PARTITION BY"),
        ('CREATE TABLE v (a int,\n"*" int)', 1, 'cannot be called "*"', "rename"),
        ('CREATE VIEW v AS SELECT a,\nb AS "*" FROM t', 1, 'cannot be called "*"', "rename"),
        ("select * from {{ ref('orders') }}", 0, "template", "--var"),
        (
            "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $$\nSELECT dd\nFROM u $$;\n"
            "CREATE VIEW v AS SELECT f()",
            1,
            'the function f.dd reads "dd"',
            '"d"',
        ),
    ],
)
def test_error(sql, line, message, fix):
    (error,) = errors(sql)
    assert message in error.message
    assert fix in error.fix
    assert error.location.line == FIRST_LINE + line


def test_one_bad_statement_spoils_no_other_and_has_no_echo():
    found = errors(
        "CREATE VIEW v AS SELECT FROM WHERE;\nCREATE VIEW w AS SELECT z FROM v;\n"
        "CREATE VIEW x AS SELECT z FROM t"
    )
    assert [error.location.line - FIRST_LINE for error in found] == [0, 2]


@pytest.mark.parametrize(
    ("dialect", "sql", "named"),
    [
        ("postgres", "CALL load_day('2020-01-01')", "call of load_day is"),
        ("postgres", "SELECT load_day(1)", "load_day"),
        ("postgres", "DO $$ plpy.execute('DELETE FROM t') $$ LANGUAGE plpython3u", "DO in"),
        ("postgres", "CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()", "trigger g"),
        ("postgres", "CREATE RULE r AS ON INSERT TO t DO (DELETE FROM u; DELETE FROM t)", "RULE r"),
        ("postgres", "CREATE FUNCTION f() LANGUAGE sql AS 'SELECT 1' AS", "not one query"),
        ("postgres", "CREATE TABLE x AS TABLE t; ALTER TABLE t DROP b", "later dropped from t"),
        ("postgres", "SELECT a FROM t", "defines no table"),
        ("postgres", "COMMENT ON TABLE uu IS 'U'", "names uu"),
        ("postgres", "INSERT INTO x (p) SELECT a FROM t", "names x"),
        ("postgres", "CREATE VIEW v AS SELECT z FROM e", "nothing defines e"),
    ],
)
def test_warning(dialect, sql, named):
    project = load_project({"m.sql": f"{TABLES}{sql};\nCREATE VIEW later AS SELECT 1"}, dialect)
    (warning,) = project.warnings
    assert named in warning.message
    assert warning.location.line == FIRST_LINE
    assert "later" in project.tables


def test_a_last_rule_without_a_semicolon_fills_no_table():
    rule = "CREATE RULE r AS ON DELETE TO t DO (NOTIFY n; INSERT INTO u SELECT a FROM t; NOTIFY n)"
    project = load_project({"m.sql": TABLES + rule})
    assert project.tables["u"].query is None
    assert len(project.warnings) == 1


def test_an_open_bracket_in_a_routine_is_reported_there():
    (found,) = errors("CREATE FUNCTION f(x int RETURNS int RETURN 1;\nCREATE VIEW v AS TABLE t;")
    assert found.location.line == FIRST_LINE
