import pytest

from lineage.model import LineageError
from lineage.readers import load_project
from lineage.sql.explicit import explicit_query
from lineage.transpile import get_dialect

LOOP = """CREATE FUNCTION f(n int) RETURNS int LANGUAGE plpgsql
    AS $$ BEGIN LOOP RETURN n + 1; END LOOP; END $$"""
RECURSIVE = """CREATE FUNCTION g(n int) RETURNS int LANGUAGE sql
    AS $$ SELECT CASE WHEN n > 0 THEN g(n - 1) + 2 ELSE 0 END $$"""
LOOKUP = "CREATE FUNCTION f(n int) RETURNS int LANGUAGE sql AS 'SELECT i1 FROM t WHERE id = n'"

REFUSED = [
    ("soundex(x1)", "", "soundex(text)"),
    ("justify_days(p1)", "", "justify_days(interval)"),
    ("j1 @> j2", "", "jsonb @> jsonb"),
    ("(n1 / 3)::text", "", "decimal places"),
    *(
        (text, "", "zeros at the end")
        for text in (
            *("md5(u1::text)", "u1::varchar(9)", "'#' || u1", "concat(u1)", "format('%s', u1)"),
            *("concat_ws(',', u1, 1)", "ARRAY[u1]::text", "array_to_string(ARRAY[u1], ',')"),
            *("ARRAY[u1]::text[]", "to_json(u1)", "json_agg(u1)", "sum(u1)::text"),
            *("string_agg(u1::text, ',')", "coalesce(u1, 0)::text", "(trim_scale(u1) * 2)::text"),
        )
    ),
    (
        "f(1.50)",
        "CREATE FUNCTION f(n numeric) RETURNS text LANGUAGE sql AS 'SELECT n::text'",
        "zeros",
    ),
    ("ROW(u1)::text", "", "record"),
    ("ln(n1) + 1", "", "all the digits"),
    ("power(n1, 0.5)", "", "all the digits"),
    ("stddev(DISTINCT n1)", "", "all the digits"),
    ("x1 IS JSON", "", "IS JSON"),
    ("concat(max(c1))", "", "padding"),
    ("x1 ~ x2", "", "computed operand"),
    ("x1 ~ 'a(?=b)'", "", "(?="),
    (r"x1 ~ '(a)\1'", "", r"\1"),
    ("substring(x1 FROM 'a|ab')", "", "another part of"),
    ("regexp_replace(x1, 'a*', '-', 'g')", "", "empty text"),
    ("to_char(n1, 'L999')", "", "L999"),
    ("to_char(d1, 'DDth')", "", "DDth"),
    ("to_date(x1, 'MM-DD')", "", "MM-DD"),
    ("date_trunc('century', m1)", "", "century"),
    ("m1 AT TIME ZONE '+02'", "", "+02"),
    ("ARRAY[ai1, ai2]", "", "several dimensions"),
    ("ai1[1][2]", "", "subscript"),
    ('x1 COLLATE "en_US"', "", "en_US"),
    ("string_agg(x1, x2)", "", "computed separator"),
    ("current_user", "", "current_user"),
    ("(SELECT a / b FROM elsewhere)", "", "? / ?"),
    ("(SELECT i1 FROM t ORDER BY i1 FETCH FIRST 1 ROW WITH TIES)", "", "WITH TIES"),
    ("(SELECT count(*) FROM t TABLESAMPLE SYSTEM (10))", "", "TABLESAMPLE"),
    ("x1::size > 'small'", "CREATE TYPE size AS ENUM ('small', 'large')", "order of the enum size"),
    ("f(i1)", LOOP, "a function with a loop"),
    ("g(i1)", RECURSIVE, "recursive function g"),
    ("f(count(*)::int)", LOOKUP, "count(*)"),
]


@pytest.mark.parametrize(("expression", "model", "named"), REFUSED)
def test_refused_by_name(judge, expression, model, named):
    found = judge.refusal(f"SELECT {expression} AS x FROM t", model)
    assert found.code == "UnsupportedByTarget"
    assert named in found.message
    assert found.fix


def written(text, target, source="postgres"):
    project = load_project({"model.sql": text}, source)
    view, dialect = project.tables["v"], get_dialect(target, project)
    return dialect.sql(explicit_query(view, project), view), dialect


def test_a_refusal_names_the_table_and_the_line():
    model = "CREATE TABLE t (a text);\nCREATE VIEW v AS SELECT\n  a,\n  quote_ident(a) AS b\nFROM t"
    with pytest.raises(
        LineageError, match=r"model.sql:4: error: UnsupportedByTarget: v uses quote_"
    ):
        written(model, "duckdb")


@pytest.mark.parametrize(("model", "call", "answer"), [(LOOP, "f(1)", 2), (RECURSIVE, "g(3)", 6)])
def test_postgres_runs_the_functions_that_duckdb_refuses(judge, model, call, answer):
    text, dialect = written(f"{model}; CREATE VIEW v AS SELECT {call}", "postgres")
    [support] = dialect.support()
    judge.postgres.execute(support.create)
    assert judge.rows("postgres", text) == [(answer,)]
    judge.postgres.execute(support.drop)
    assert isinstance(judge.rows("postgres", text), Exception)


def test_a_model_in_duckdbs_own_sql_keeps_its_meaning_there_and_is_refused_elsewhere(judge):
    model = """CREATE MACRO plus(a, b := 1) AS a + b;
        CREATE VIEW v AS SELECT 7 / 2 a, [1, 2][-1] b, plus(1) c, plus(1, b := 5) d"""
    text, dialect = written(model, "duckdb", "duckdb")
    for support in dialect.support():
        judge.duckdb.execute(support.create)
    assert judge.rows("duckdb", text) == [(3.5, 2, 2, 6)]
    with pytest.raises(LineageError, match="the SQL of duckdb"):
        written(model, "postgres", "duckdb")


def test_an_unknown_dialect():
    with pytest.raises(LineageError, match='did you mean "postgres"'):
        get_dialect("postgre", load_project({"model.sql": "CREATE TABLE t (a int)"}))
