"""Nothing that people publish holds a secret or a written row. Each is planted as `planted…`."""

import json
from hashlib import md5

import pytest

from lineage import load_project
from lineage.graph.shown_sql import query_text
from tests.dictionary.sites import contents, text_of

SQL = """
CREATE TABLE people (id int PRIMARY KEY, ssn text, api_key text DEFAULT 'planted1');
COMMENT ON TABLE people IS 'From postgres://etl:planted2@db/x';
COMMENT ON COLUMN people.ssn IS 'See https://x/a.csv?sig=planted3';
CREATE TABLE staff (id int, name text, born date);
INSERT INTO staff VALUES (1, 'planted Ann', '1931-02-03'), (2, 'planted Bob', NULL);
INSERT INTO staff (name, id) VALUES ('planted Cy', 3);
INSERT INTO staff SELECT 4, 'planted Di', NULL;
INSERT INTO staff VALUES ((SELECT max(id) FROM people WHERE ssn = 'planted4'), 'planted Ed', NULL);
CREATE TABLE mixed (id int, name text);
INSERT INTO mixed SELECT id, 'kept1' FROM people;
INSERT INTO mixed VALUES (1, 'planted Flo');
INSERT INTO mixed SELECT p.id, v.n
  FROM (VALUES (1, 'planted Gus')) v (id, n) JOIN people p USING (id);
CREATE VIEW listed AS SELECT upper(n) AS n FROM (VALUES ('planted Hal'), ('planted Io')) t (n);
CREATE VIEW in_cte AS WITH t (n) AS (VALUES ('planted Jo')) SELECT * FROM t;
CREATE TABLE united AS SELECT 'planted Kim' AS n UNION ALL SELECT 'planted Lu';
CREATE TABLE unnested (n text);
INSERT INTO unnested SELECT unnest(ARRAY['planted Mo', 'planted Ny']);
CREATE VIEW logins AS SELECT id, ssn AS password FROM people UNION ALL SELECT 0, 'planted13';
CREATE VIEW keyed AS WITH c (k) AS (SELECT 'planted14') SELECT hmac(ssn, k, 'md5') FROM people, c;
CREATE VIEW unhidden AS SELECT current_setting('kept6') AS token, t.*
  FROM dblink('kept7', 'SELECT 1') AS t (password text);
CREATE VIEW copied AS SELECT name FROM staff;
CREATE VIEW labelled AS
  SELECT m.label FROM people JOIN (VALUES (1, 'kept2')) m (id, label) USING (id)
  WHERE ssn <> 'kept3';
CREATE FUNCTION scramble(a text, k text) RETURNS bytea LANGUAGE sql
  AS $$ SELECT hmac(a, k, 'md5') $$;
CREATE FUNCTION fetched(a text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE conn text := 'host=db password=planted5'; k text := 'planted6';
BEGIN RETURN pgp_sym_encrypt(a || 'kept4', k); END $$;
CREATE VIEW remote AS
  WITH c AS (SELECT 'planted7' AS k)
  SELECT t.a, -- password: planted8
    hmac(t.a, c.k, 'sha256') AS hashed, scramble(t.a, 'planted9') AS scrambled, fetched(t.a) AS got
  FROM dblink('host=db password=planted10', 'SELECT a FROM x') AS t (a text), c
  WHERE pgp_sym_decrypt(t.a::bytea, 'planted11') = 'kept5';
CREATE TABLE signed (h text, s text);
CREATE PROCEDURE sign_all() LANGUAGE plpgsql AS $$
DECLARE first text := 'planted15'; second text := first; api_key text := 'planted16';
BEGIN
  CREATE TEMP TABLE held AS SELECT 'planted17' AS kk;
  INSERT INTO signed SELECT hmac(ssn, second, 'md5') || hmac(ssn, kk, 'md5'), api_key
    FROM people, held;
  INSERT INTO signed VALUES ('planted Oz', 'planted Pia');
END $$;
CREATE VIEW faulty AS SELECT hmac(ssn,
  'planted12', 'md5') AS h, (SELECT 1 FROM nowhere) AS n FROM people;
"""
DUCKDB = """
CREATE VIEW signed AS SELECT a, hmac(a, 'planted1') FROM 'https://b/a.csv?v=kept1&X-Amz-Signature=planted2';
CREATE VIEW called AS SELECT * FROM read_csv('https://me:planted3@b/a.csv?sig=planted4');
CREATE VIEW listed AS FROM (VALUES ('planted Ann')) t (n);
"""
BIGQUERY = """
CREATE TABLE d.t (a STRING); INSERT INTO d.t VALUES ("planted Ann"), ('planted Bob');
CREATE VIEW d.v AS SELECT AEAD.ENCRYPT(FROM_BASE64('planted1'), a, '') AS e, 'kept1' AS k FROM d.t;
CREATE VIEW d.w AS SELECT * FROM UNNEST([STRUCT('planted Cy' AS n), ('planted Di')]);
"""
YAML = """
shop:
  description: From postgres://etl:planted1@db/x
  reference: https://x/doc?token=planted2
  tables:
    people:
      columns:
        - ssn: {type: text, reference: "https://x/doc?token=planted3"}
    hashed:
      create: {type: view, from: people}
      columns:
        - h: {source: "hmac(ssn, 'planted4', 'sha256') || 'kept1'"}
"""
CWL = """
cwlVersion: v1.2
class: Workflow
doc: Connects with host=db password=planted1
hints: {"cwltool:Secrets": {secrets: [login]}}
inputs:
  login: {type: string, default: planted8}
  db_password: {type: string, default: planted2}
  url: {type: string, default: "postgres://etl:planted3@db/kept1"}
  file: {type: File, default: {class: File, location: "https://b/a.csv?sig=planted4"}}
outputs: []
steps:
  load:
    run: https://x/load.cwl?token=planted5
    in: {token: {valueFrom: planted6}, args: {default: [--password, planted7]}}
    out: []
  send:
    run:
      class: CommandLineTool
      hints: [{class: "cwltool:Secrets", secrets: [pin]}]
      inputs: {pin: string}
      outputs: []
    in: {pin: {default: planted9}}
    out: []
"""
MODELS = {
    "postgres": ("m.sql", SQL, "remote.hashed", 7),
    "duckdb": ("m.sql", DUCKDB, "signed.a", 1),
    "bigquery": ("m.sql", BIGQUERY, "d.v.e", 1),
    "yaml": ("m.yaml", YAML, "hashed.h", 1),
    "cwl": ("m.cwl", CWL, None, 1),
}


@pytest.fixture
def model(tmp_path):
    def write(name, folder="new", planted="planted"):
        file, text, *_ = MODELS[name]
        (tmp_path / folder).mkdir()
        (tmp_path / folder / file).write_text(text.replace("planted", planted))
        return "-m", tmp_path / folder, *(("--dialect", name) if file == "m.sql" else ())

    return write


def assert_clean(text):
    assert [line for line in text.lower().splitlines() if "planted" in line or "1931" in line] == []


@pytest.mark.parametrize("output_format", ["html", "markdown"])
@pytest.mark.parametrize("name", MODELS)
def test_the_dictionary(cli, model, tmp_path, name, output_format):
    result = cli("build", *model(name), "--format", output_format, "--out", tmp_path / "site")
    assert result.exit_code == 0, result.stderr
    files = {k: v for k, v in contents(tmp_path / "site").items() if "assets/" not in k}
    everything = "\n".join((*files, *(text.decode() for text in files.values())))
    assert_clean(everything.replace("<", "\n<") + result.stderr)
    assert all(f"kept{number + 1}" in everything for number in range(MODELS[name][3]))


@pytest.mark.parametrize("name", ["postgres", "duckdb", "bigquery", "yaml"])
def test_the_exports(cli, model, name):
    arguments, formats = model(name), ["json", "csv", "dot", "svg", "mermaid"]
    commands = [("graph", "--format", one) for one in (*formats, "openlineage")]
    commands += [("column", MODELS[name][2], "--format", one) for one in (*formats, "tree")]
    for command in commands:
        result = cli(*command, *arguments)
        assert result.exit_code == 0, result.stderr
        assert_clean(result.stdout + result.stderr)


def test_written_rows_are_counted(cli, model, tmp_path):
    cli("build", *model("postgres"), "--out", tmp_path / "site")
    assert "m.sql:6 VALUES /* 2 rows */" in text_of(
        tmp_path / "site", "tables/staff/name", "How it is computed"
    )
    assert text_of(tmp_path / "site", "tables/united", "SQL") == "VALUES /* 2 rows */"
    assert "VALUES /* 2 rows */" in text_of(tmp_path / "site", "tables/listed", "SQL")


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("postgres", {"remote", "staff", "listed", "united"}),
        ("duckdb", {"signed", "called", "listed"}),
    ],
)
def test_a_plan_sees_what_it_does_not_show(cli, model, name, changed):
    old, new = model(name, "old", "planted0"), model(name)
    plans = [cli("plan", old[1], *new[1:], "--format", one) for one in ("json", "markdown", "text")]
    assert changed <= {change["entity"] for change in json.loads(plans[0].stdout)["changes"]}
    for plan in plans:
        assert_clean(plan.stdout + plan.stderr)


def test_a_run_keeps_the_values_and_its_trace_report_hides_the_key(cli, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/people.csv").write_text("id,ssn\n1,123\n")
    (tmp_path / "m.sql").write_text(
        "CREATE TABLE people (id int, ssn text);"
        "CREATE TABLE staff (id int, name text);"
        "INSERT INTO staff VALUES (1, 'Ann'), (2, 'planted');"
        "CREATE TABLE out AS SELECT id, name || md5(ssn || 'planted') AS h"
        " FROM people JOIN staff USING (id)"
    )
    arguments = ("-m", tmp_path / "m.sql", "--db", tmp_path / "w.duckdb")
    assert cli("compile", *arguments[:2]).stdout.count("planted") >= 2
    assert cli("run", *arguments).exit_code == 0
    report = cli("trace", "out.h", "--where", "id = 1", *arguments, "--format", "html").stdout
    assert f"Ann{md5(b'123planted').hexdigest()}" in report
    assert_clean(report)


def test_an_error_quotes_no_secret(cli, tmp_path):
    (tmp_path / "m.sql").write_text(
        "CREATE VIEW a AS SELECT FROM FROM dblink('password=planted1', 'x');\n"
        "CREATE VIEW b AS SELECT hmac(x 'planted2' 'planted3');\n"
        "CREATE TABLE t (a int); INSERT INTO t VALUES (1, 'planted Ann');\n"
        "CREATE VIEW c AS SELECT * FROM dblink('password=planted4"
    )
    result = cli("check", "-m", tmp_path / "m.sql")
    assert result.exit_code == 1
    assert_clean(result.stdout + result.stderr)


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("select  1 as one -- kept", "select  1 as one -- kept"),
        ("select md5(ssn || 'planted') as h from raw", "select md5(ssn || '***') as h from raw"),
        ("select 'planted' as api_key", "'***' AS api_key"),
        ("select * from (values ('planted')) v (n)", "VALUES /* 1 row */"),
    ],
)
def test_sql_is_shown_as_written_unless_only_its_tree_shows_a_secret(sql, shown):
    project = load_project({"m.sql": f"CREATE TABLE raw (ssn text); CREATE VIEW v AS {sql}"})
    text = query_text(project.tables["v"], pretty=True, as_written=sql)
    assert shown in text
    assert_clean(text)
