"""Every command that meets a gap says so, or refuses."""

import json
from pathlib import Path

import pytest

import lineage
from tests.runtime.warehouse import ask

PEOPLE = """
d:
  tables:
    people:
      columns:
        - id: INT
        - zip: INT
        - ssn: {tags: [pii]}
    zips:
      columns:
        - zip: INT
        - county: {tags: [place]}
"""
COPIES = """
CREATE TABLE pub AS SELECT id, zip FROM people;
CREATE TABLE other AS SELECT zip FROM zips;
CREATE VIEW gold.report AS SELECT id FROM pub;
"""
UPDATE = COPIES + "UPDATE pub SET zip = ssn::int FROM people;"
IN_A_LOOP = COPIES + "DO $$ DECLARE r record; BEGIN FOR r IN TABLE people LOOP {} END LOOP; END $$"
IN_A_LOOP = IN_A_LOOP.format("UPDATE pub SET zip = r.ssn::int;")
IN_PYTHON = "DO LANGUAGE plpython3u $$ plpy.execute('{}') $$;"
"""A statement in a language that we cannot read, which stays a gap."""
UNREAD = COPIES + IN_PYTHON.format("UPDATE pub SET zip = ssn::int FROM people")
LOOKUP = """
CREATE TABLE gold.located AS SELECT id, county_of(zip) AS county FROM people;
CREATE FUNCTION county_of(z int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE found lookup%ROWTYPE;
BEGIN SELECT * INTO found FROM lookup WHERE zip = z; RETURN shout(found.county); END $$;
CREATE FUNCTION shout(t text) RETURNS text RETURN upper(t);
CREATE TABLE lookup AS SELECT zip, county FROM zips;
"""
CHOSEN = "CREATE VIEW chosen AS SELECT id FROM people WHERE ssn > '';"
FAULTY = COPIES + "CREATE VIEW bad AS SELECT FROM people WHERE; CREATE VIEW w AS SELECT k FROM bad;"


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for table in ("people", "zips"):
        Path("models/data", table).mkdir(parents=True)
    Path("models/raw.yaml").write_text(PEOPLE)
    Path("models/data/people.csv").write_text("id,zip,ssn\n1,10,111\n2,20,222\n")
    Path("models/data/zips.csv").write_text("zip,county\n10,kent\n")
    return Path("models/m.sql").write_text


@pytest.mark.parametrize(
    "command", ["run", "run --table report", *(f"compile --target {t}" for t in lineage.Target)]
)
def test_a_table_that_a_gap_writes_is_not_built(cli, model, command):
    model(IN_A_LOOP)
    result = cli(*command.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert "m.sql:5: error: pub could get the wrong rows: this code cannot" in result.stderr
    assert not Path("build").exists()


def test_other_tables_are_built_until_they_would_refill_it(cli, model, db):
    model(COPIES + "CREATE PROCEDURE p() AS 'DELETE FROM pub'; UPDATE elsewhere SET a = 1")
    assert cli("run", "--db", db).exit_code == 0
    model(IN_A_LOOP)
    assert cli("run", "--db", db, "--table", "other").exit_code == 0
    Path("models/data/people/2.csv").write_text("id,zip,ssn\n3,30,333\n")
    with pytest.raises(lineage.LineageError, match="pub could get the wrong rows"):
        lineage.run(lineage.load_project("models"), db, tables=["people"])
    assert ask(db, "SELECT count(*) FROM people") == [(2,)]


def test_a_function_gets_its_lookup_first_and_follows_it(cli, model, postgres):
    def counties(sql):
        model(sql)
        assert cli("run", "--db", postgres).exit_code == 0
        return [
            county for (county,) in ask(postgres, "SELECT county FROM gold.located ORDER BY id")
        ]

    assert counties(LOOKUP) == ["KENT", None]
    Path("models/data/zips/2.csv").write_text("zip,county\n20,essex\n")
    assert counties(LOOKUP) == ["KENT", "ESSEX"]
    assert counties(LOOKUP.replace("upper", "initcap")) == ["Kent", "Essex"]
    project = lineage.load_project("models")
    found = lineage.trace(project, "located.county", "id = 1", postgres)
    assert (found.exact, [record.file for record in found.suppliers]) == (True, ["zips.csv"])
    assert lineage.trace(project, "located.id", "id = 1", postgres).exact
    assert lineage.follow_record(project, "zips.csv", 2, postgres).reached[-1].columns == (
        "county",
    )


def test_a_function_follows_a_lookup_that_only_the_database_has(cli, model, postgres):
    model(LOOKUP.replace("CREATE TABLE lookup", "-- "))
    ask(postgres, "CREATE TABLE lookup AS SELECT 10 AS zip, 'kent' AS county")
    for county in ("KENT", "YORK"):
        ask(postgres, f"UPDATE lookup SET county = '{county}'")
        assert cli("run", "--db", postgres).exit_code == 0
        assert ask(postgres, "SELECT county FROM gold.located WHERE id = 1") == [(county,)]


def test_a_default_may_read_its_own_table(cli, model, postgres):
    model(
        "CREATE FUNCTION next_no() RETURNS int LANGUAGE plpgsql AS"
        " 'BEGIN RETURN (SELECT count(*) + 7 FROM numbered); END';"
        "CREATE TABLE numbered (no int DEFAULT next_no(), a int);"
        "INSERT INTO numbered (a) VALUES (1)"
    )
    assert cli("run", "--db", postgres).exit_code == 0
    assert ask(postgres, "SELECT no FROM numbered") == [(7,)]


@pytest.mark.parametrize("code", ["EXECUTE 'TRUNCATE ' || z;", "DELETE FROM zips; RETURN"])
def test_a_function_that_writes_is_not_run(cli, model, postgres, code):
    model(LOOKUP.replace("BEGIN", f"BEGIN {code};"))
    assert "could get the wrong rows" in cli("run", "--db", postgres).stderr
    assert ask(postgres, "SELECT to_regclass('people')") == [(None,)]


def test_a_trace_prints_a_plain_numeric_without_padding(model, db):
    model("CREATE VIEW v AS SELECT id, zip::numeric + 0.5 AS x FROM people")
    project = lineage.load_project("models")
    lineage.run(project, db)
    assert lineage.trace(project, "v.x", "id = 1", db).value == "10.5"


def test_traces_name_the_gap(cli, model):
    model(COPIES)
    assert cli("run").exit_code == 0
    model(IN_A_LOOP)
    for command in (("trace", "report.id", "--where", "id = 1"), ("record", "people.csv:2")):
        found = json.loads(cli(*command, "--format", "json").stdout)
        assert not found["exact"]
        assert found["gaps"] == found["doubts"]
        assert "m.sql:5: UPDATE pub" in found["doubts"][0]
        assert "may be incomplete" in cli(*command).stdout
    assert json.loads(cli("record", "zips.csv:2", "--format", "json").stdout)["exact"]


@pytest.mark.parametrize(
    "query", ["SELECT id, f(zip) AS x", "SELECT id, zip AS x", "SELECT id, 1 AS x"]
)
def test_a_function_that_only_the_database_has_is_a_doubt(model, postgres, query):
    ask(postgres, "CREATE FUNCTION f(z int) RETURNS int RETURN z")
    model(f"CREATE VIEW v AS {query} FROM people" + " WHERE f(id) = 1" * ("zip AS" in query))
    project = lineage.load_project("models")
    lineage.run(project, postgres)
    expected = () if "1 AS" in query else ("v calls f, which the model does not define",)
    assert lineage.trace(project, "v.x", "id = 1", postgres).doubts == expected


@pytest.mark.parametrize(
    ("sql", "tag", "status"),
    [
        (COPIES, "pii", 0),
        (UPDATE, "pii", 0),
        (UPDATE.replace("SET zip", "SET id"), "pii", 1),
        (UNREAD, "pii", 1),
        (UNREAD, "place", 0),
        (LOOKUP, "place", 1),
        (LOOKUP, "pii", 0),
        (COPIES + "UPDATE other SET zip = 1 FROM people", "pii", 0),
        (UPDATE + "DELETE FROM pub WHERE zip = 1", "pii", 1),
        (COPIES + IN_PYTHON.format("MERGE INTO gold.undefined USING people ON true"), "pii", 1),
        (COPIES + "UPDATE step SET a = ssn FROM people; UPDATE pub SET id = a FROM step", "pii", 1),
        (COPIES + "CREATE PROCEDURE p() AS 'INSERT INTO pub SELECT ssn FROM people'", "pii", 1),
        (COPIES + "DO $$ BEGIN EXECUTE q; END $$", "pii", 1),
        (COPIES + CHOSEN + "DELETE FROM pub USING chosen", "pii", 1),
    ],
)  # fmt: skip
def test_a_tag_could_pass_through_a_gap(cli, model, sql, tag, status):
    model(sql)
    result = cli("check", "--forbid-tag", f"{tag}:gold")
    assert result.exit_code == status
    assert (f'error: the tag "{tag}"' in result.stderr) == bool(status)


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("UPDATE gold.g SET a = id FROM bronze.b", "gold.g is Gold, but reads bronze.b"),
        (
            IN_PYTHON.format("UPDATE gold.g SET a = 1 FROM bronze.b"),
            "gold.g is Gold, but could read bronze.b",
        ),
        ("DELETE FROM bronze.b WHERE id = 1", "bronze.b is Bronze, but is changed by a script"),
        (
            IN_PYTHON.format("DELETE FROM bronze.b WHERE id = 1"),
            "bronze.b is Bronze, but could be changed",
        ),
        ("COPY bronze.b FROM '/x'; UPDATE silver.s SET id = 1 FROM bronze.b", ""),
    ],
)
def test_a_gap_could_break_a_layer_rule(cli, model, statement, said):
    model(
        "CREATE TABLE bronze.b (id int); CREATE TABLE silver.s AS TABLE bronze.b;"
        f"CREATE TABLE gold.g AS SELECT id AS a FROM silver.s; {statement}"
    )
    result = cli("check", "--layer-rules")
    assert result.exit_code == bool(said)
    assert said in result.stderr


def test_a_write_that_does_not_parse_is_an_error_and_a_gap(cli, model):
    model(UPDATE.replace("::int", " 1 2"))
    assert cli("check", "--forbid-tag", "pii:gold").exit_code == 1
    result = cli("graph")
    assert result.exit_code == 1
    assert [gap["tables"] for gap in json.loads(result.stdout)["gaps"]] == [["pub", "people"]]


def test_what_a_gap_may_read_is_not_unread(cli, model):
    model(UNREAD)
    assert cli("check", "--unread").stdout == "zips.county\n"
    shown = cli("column", "people.ssn", "--downstream").stdout
    assert "may be read by a gap at models/m.sql:5" in shown
    assert "Nothing reads it" not in shown


def test_results_mark_and_count_gaps(cli, model):
    model(UNREAD)
    result = cli("graph")
    assert (result.exit_code, result.stderr.splitlines()[-1][:6]) == (0, "1 gap:")
    graph = json.loads(result.stdout)
    assert [(gap["location"], gap["tables"]) for gap in graph["gaps"]] == [
        ("models/m.sql:5", ["pub", "people"])
    ]
    marked = [(t["name"], c["name"]) for t in graph["tables"] for c in t["columns"] if "gaps" in c]
    assert marked == [("pub", "id"), ("pub", "zip")]
    assert '["pub (has a gap)"]' in cli("graph", "--format", "mermaid").stdout
    assert "gap at models/m.sql:5: DO in another" in cli("column", "report.id").stdout
    assert json.loads(cli("column", "other.zip", "--format", "json").stdout)["gaps"] == []


@pytest.mark.parametrize(
    "command",
    [
        *(f"graph --format {form}" for form in ("json", "csv", "mermaid", "dot", "openlineage")),
        "column w.k",
        "plan models models",
        "build --format markdown --out site",
    ],
)
def test_an_error_spoils_only_the_status(cli, model, command):
    model(FAULTY)
    strict, allowed = cli(*command.split()), cli(*command.split(), "--allow-gaps")
    assert (strict.exit_code, allowed.exit_code) == (1, 0)
    assert strict.stdout or Path("site/index.md").exists()
    assert strict.stderr.count(": error: ") == 1
    assert "gap" in allowed.stderr.splitlines()[-1]
