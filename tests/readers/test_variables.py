"""--var, and psql's own commands."""

import subprocess

import pytest

from lineage import load_project
from lineage.readers.definitions import SourceFile
from lineage.readers.sql.fill_variables import filled
from lineage.readers.sql.psql_commands import PsqlSession
from tests.support import postgres_program

VALUES = {"s": "cdm", "n": "5", "example": "no", "who": "O'Hara", "lines": "a,\nb"}


def sent(text, dialect):
    text = filled(text, VALUES, dialect)
    if dialect == "postgres":
        return PsqlSession(VALUES, lambda *_: None).run(SourceFile("a.sql", text)).text
    return text


@pytest.mark.parametrize("dialect", ["postgres", "spark", "tsql"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@s.t :s.t ${s}.t {s}.t {{ s }}.t {{.s}}.t $(s).t", "cdm.t " * 6 + "cdm.t"),
        ("t_@s t_${s}_x @s_other :s_other ${other}", "t_cdm t_cdm_x @s_other :s_other ${other}"),
        ("'@s.t' '${s}' '{{ s }}' \"@s\"", "'cdm.t' 'cdm' 'cdm' \"cdm\""),
        (":'who', :\"s\", ARRAY[1, :n]", "'O''Hara', \"cdm\", ARRAY[1, 5]"),
        ("SELECT ${lines}\nFROM t", "SELECT a, b\nFROM t"),
        ("-- it's @s\n@s /* @s */", "-- it's @s\ncdm /* @s */"),
        ("CAST(@n AS int)", "CAST(5 AS int)"),
        ("{@n == 4} ? {\na\n} : {\nb\n}\nc", "\n\n\nb\n\nc"),
        ("{@s == 'cdm' & @n IN (5, 6)} ? {a {@n != 5} ? {b}}", "a "),
        ("{DEFAULT @k = 7}\n{DEFAULT @n = 7}\n@k @n", "\n\n7 5"),
        *(
            (text, text)
            for text in (
                "x::s, a[1:n], a[i : n], a[f(i):n], @@s",
                "'ann@example.org', 'ann@s', name || '@example.com', '12:n', 'a :n'",
                """'{"s": 1, "a":s}', '{s}'::text[]""",
                "DECLARE @n int = 1; SELECT @n",
                "DECLARE @a int, @n AS int; SELECT @n",
                "CREATE PROCEDURE p @n int AS SELECT @n",
            )
        ),
    ],
)
def test_filling(text, expected, dialect):
    assert sent(text, dialect) == expected


def test_a_parameter_is_a_string():
    assert sent("IDENTIFIER(:s || '.' || :who)", "spark") == "IDENTIFIER('cdm' || '.' || 'O''Hara')"


def test_backticks_and_paths_into_json():
    assert sent("`@s`.t `${s}.{s}.t` `:s.t` v:s", "bigquery") == "`cdm`.t `cdm.cdm.t` `cdm.t` v:s"


SCRIPTS = {
    "main.sql": r"""
\set ON_ERROR_STOP on
\set kept id \set name first
CREATE SCHEMA :s;
SET search_path TO :s;
\ir parts/z_table.sql
\i parts/a_view.sql
\set name second
\set kept ssn
\ir parts/a_view.sql
\if :{?s}
  \set more yes
\else
  CREATE VIEW never AS SELECT 1 AS one;
\endif
\if :more
  CREATE VIEW third AS
  \echo making it
  SELECT * FROM people;
\endif
\q
CREATE VIEW too_late AS SELECT 1 AS one;
""",
    "parts/z_table.sql": "CREATE TABLE people (id int, ssn text);",
    "parts/a_view.sql": 'CREATE VIEW :"name" AS SELECT :kept FROM people;',
}


@pytest.fixture
def scripts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    for name, text in SCRIPTS.items():
        (tmp_path / name).write_text(text)


@pytest.mark.usefixtures("scripts")
@pytest.mark.parametrize("model", [".", "main.sql"])
def test_psql_makes_the_same_tables(model, postgres):
    listing = """SELECT table_schema || '.' || table_name || '.' || column_name
        FROM information_schema.columns WHERE table_schema = 'cdm'"""
    psql = [postgres_program("psql"), "-XqAt", postgres]
    subprocess.run([*psql, "-v", "s=cdm", "-f", "main.sql"], check=True, capture_output=True)
    made = subprocess.check_output([*psql, "-c", listing], text=True).split()
    project = load_project(model, vars={"s": "cdm"})
    tables = project.tables.values()
    assert {f"{t.name}.{c.name}" for t in tables for c in t.columns if not c.hidden} == set(made)
    assert not project.gaps
    assert str(project.tables["cdm.second"].location) == "parts/a_view.sql:1"


def test_a_file_that_two_scripts_include_or_that_includes_itself():
    files = {
        "a.sql": "\\i common.sql\nCREATE VIEW a AS SELECT id FROM t;",
        "b.sql": "\\i common.sql\nCREATE VIEW b AS SELECT id FROM t;",
        "common.sql": "SET search_path TO s;\nCREATE TABLE t (id int);",
        "loop.sql": "CREATE VIEW c AS SELECT 1 AS one;\n\\i loop.sql\n",
    }
    project = load_project(files)
    assert set(project.tables) == {"s.t", "s.a", "s.b", "c"}
    assert [str(gap.location) for gap in project.gaps] == ["loop.sql:2"]


@pytest.mark.parametrize(
    "command",
    [
        "\\copy (\n  SELECT id -- one (\n  FROM t\n) TO 'out.csv' CSV HEADER",
        "\\COPY t (\n  id\n)\nFROM 'in.csv'\nWITH (FORMAT csv);",
        "\\copy t from stdin\n1\nit's\n\\.",
        "\\copy t TO 'out.csv' -- all of it",
    ],
)
def test_what_follows_a_copy_keeps_its_line(command):
    text = f"CREATE TABLE t (id int);\n{command}\nCREATE VIEW v AS SELECT id FROM t;"
    assert load_project({"a.sql": text}).tables["v"].location.line == text.count("\n") + 1


JINJA = {"full": "false", "cols": "a, coalesce(b, c)", "n": "2", "params.col": "B"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{% if full %}\na\n{% else %}\nb\n{% endif %}\nc", "|||b||c"),
        ("{% for c in cols -%}\n{{ c }}, -- it's\n{% endfor %}\n1", "a,||coalesce(b, c),|1"),
        ("{% for i in range(n) %}x{{ i }} {% endfor %}{{ cols | length }}", "x0 x1 2"),
        ("{% macro m(x) %}\n{{ x }}_1\n{% endmacro %}t_{{ m('a') | trim }}\nz", "t_a_1|||z"),
        (
            "{{ params.col | lower }} '{{ add(ds, 1) }}' {{ k | default(3) }}",
            "b '{{ add(ds, 1) }}' 3",
        ),
        *(
            (text, text)
            for text in (
                "{% if not_given %} a {% endif %}",
                "{% if n %} a",
                "'{% if n %} a {% endif %}'",
            )
        ),
    ],
)
def test_jinja(text, expected):
    lines = filled(text, JINJA, "postgres").split("\n")
    assert "|".join(" ".join(line.partition("--")[0].split()) for line in lines) == expected


@pytest.mark.parametrize("dialect", ["postgres", "bigquery", "duckdb", "snowflake"])
@pytest.mark.parametrize("use", ["{a}", "{{ a }}", "{{ a | upper }}"])
def test_an_unfilled_placeholder_is_no_column(use, dialect):
    text = f"CREATE TABLE t (a int); CREATE VIEW v AS SELECT {use} AS x FROM t"
    (gap,) = load_project({"a.sql": text}, dialect, allow_gaps=True).gaps
    assert (gap.writes, gap.reason) == (("v",), "this is a template, not SQL")


def test_an_error_does_not_quote_a_secret(tmp_path, cli):
    (tmp_path / "a.sql").write_text("CREATE VIEW v AS SELECT md5('${salt}') FROM;")
    result = cli("run", "-m", tmp_path, "--var", "salt=pepper77", "--db", tmp_path / "w.duckdb")
    assert "md5('***')" in result.stderr
    assert "pepper77" not in result.output
