"""A database as the model. Its graph must be that of the script that built it."""

import json
import uuid
from pathlib import Path

import duckdb
import psycopg
import pytest

from lineage import load_project

SHARED = """
CREATE SCHEMA "Odd/Schema";
CREATE TYPE mood AS ENUM ('fine', 'it''s bad');
CREATE TABLE people (id integer PRIMARY KEY, "Full name" text NOT NULL, mood mood);
CREATE TABLE "Odd/Schema"."a.b" (id integer PRIMARY KEY, "x;y" numeric(8, 2), "@z" integer);
CREATE TABLE visits (person integer REFERENCES people (id), cost integer, days integer[]);
CREATE VIEW costs AS
  SELECT p.id, sum(v.cost) FILTER (WHERE p.mood = 'fine') AS total, max(o."x;y") AS most,
    percentile_cont(0.5) WITHIN GROUP (ORDER BY v.cost) AS middle
  FROM people AS p JOIN visits AS v ON v.person = p.id LEFT JOIN "Odd/Schema"."a.b" AS o USING (id)
  WHERE p."Full name" NOT LIKE ':x%' GROUP BY p.id;
COMMENT ON TABLE people IS 'Who''s who.';
COMMENT ON COLUMN people.id IS 'Their number.';
"""
OWN = {
    "postgres": """
        CREATE EXTENSION pg_buffercache;
        CREATE DOMAIN price AS numeric(8, 2) CHECK (VALUE > 0);
        CREATE TABLE sales (day date, paid price,
          twice numeric GENERATED ALWAYS AS (paid * 2) STORED) PARTITION BY RANGE (day);
        CREATE TABLE sales_2024 PARTITION OF sales FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
        CREATE TABLE events (id integer);
        CREATE TABLE alarms (level integer) INHERITS (events);
        CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER far FOREIGN DATA WRAPPER nothing;
        CREATE FOREIGN TABLE remote (id integer) SERVER far OPTIONS (password 'hunter2');
        CREATE FUNCTION doubled(n integer) RETURNS integer LANGUAGE sql AS 'SELECT n * 2';
        CREATE MATERIALIZED VIEW stored AS SELECT doubled(id) AS n FROM events;
        CREATE TABLE log (person integer);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS $$ BEGIN INSERT INTO log VALUES (NEW.id); RETURN NEW; END $$;
        CREATE TRIGGER noted AFTER INSERT ON people FOR EACH ROW EXECUTE FUNCTION note();
        CREATE PROCEDURE refill() LANGUAGE sql AS $$ INSERT INTO log SELECT person FROM visits $$;
        """,
    "duckdb": """
        CREATE MACRO doubled(n) AS n * 2;
        CREATE MACRO above(n) AS TABLE (SELECT person, cost FROM visits WHERE cost > n);
        CREATE VIEW lists AS SELECT list_transform(days, lambda d: d + cost) AS later,
          list_reduce(days, lambda a, b: a + b) AS total, doubled(cost) AS twice FROM visits;
        CREATE VIEW dear AS SELECT * FROM above(3);
        CREATE SCHEMA other; CREATE TABLE other.people (nick text);
        USE other; CREATE VIEW nicks AS SELECT nick FROM people;
        """,
}


def dialect_of(db):
    return "postgres" if "://" in db else "duckdb"


def execute(db, sql):
    with psycopg.connect(db, autocommit=True) if "://" in db else duckdb.connect(db) as client:
        client.execute(sql)


def facts(project):
    return {
        table.name: (
            table.kind,
            table.description,
            table.primary_key,
            table.foreign_keys,
            {(read.table, read.column, read.kind) for read in table.row_reads},
            [
                (c.name, c.description, {(read.table, read.column, read.kind) for read in c.reads})
                for c in table.columns
            ],
        )
        for table in project.tables.values()
    }


def test_a_database_reads_as_the_script_that_built_it(db):
    execute(db, script := SHARED + OWN[dialect_of(db)])
    written, held = load_project({"model.sql": script}, dialect_of(db)), load_project(db)
    assert facts(held) == facts(written)
    assert {f.name for f in held.functions} == {f.name for f in written.functions}
    assert {name: one.writes for name, one in held.routines.items()} == {
        name: one.writes for name, one in written.routines.items()
    }
    assert held.types["mood"].labels == ("fine", "it's bad")
    assert not held.gaps
    assert "hunter2" not in "".join(held.texts.values())


def test_a_reader_gets_a_dictionary_without_passwords_or_data(postgres, cli, tmp_path):
    role = f"r{uuid.uuid4().hex}"
    execute(postgres, SHARED + "INSERT INTO people VALUES (1, 'Zebulon', 'fine');")
    execute(postgres, f"CREATE ROLE {role} LOGIN; GRANT SELECT ON visits TO {role}")
    execute(postgres, f"ALTER ROLE {role} SET default_transaction_read_only = on")
    url = postgres.replace("postgres@", f"{role}:hunter2@")
    (tmp_path / "lineage.toml").write_text(f'models = ["{url}"]')
    built = cli("build", "-m", tmp_path, "--out", tmp_path / "out", "--format", "markdown")
    graph = cli("graph", "-m", url, "--format", "json")
    pages = "".join(page.read_text() for page in (tmp_path / "out").rglob("*.md"))
    assert (built.exit_code, graph.exit_code) == (0, 0)
    assert "Their number" in pages
    shown = pages + built.output + graph.output + repr(load_project(url))
    assert "hunter2" not in shown
    assert "Zebulon" not in shown


@pytest.mark.parametrize(
    "address",
    ["mysql://me:hunter2@host/db", "host=x password=hunter2", "me:hunter2@host/db"],
)
@pytest.mark.parametrize("command", [("check", "-m"), ("plan", "models/claims")])
def test_a_faulty_address_is_not_shown(cli, command, address):
    result = cli(*command, address)
    assert result.exit_code == 1
    assert "hunter2" not in result.output


def test_a_view_that_we_cannot_read_is_one_gap(postgres, cli):
    execute(
        postgres,
        """CREATE TABLE t (a integer);
        CREATE OPERATOR <<<|>>> (RIGHTARG = integer, FUNCTION = int4um);
        CREATE VIEW odd AS SELECT xmlpi(NAME php, a::text) IS DOCUMENT AS b, <<<|>>> a AS c FROM t;
        CREATE VIEW later AS SELECT c FROM odd""",
    )
    result = cli("graph", "-m", postgres, "--format", "json")
    assert result.exit_code == 0
    assert [gap["writes"] for gap in json.loads(result.stdout)["gaps"]] == [["odd"]]
    assert load_project(postgres).tables["later"].by_name["c"].reads[0].table == "odd"


def test_files_define_their_tables_and_the_database_the_rest(db, tmp_path):
    execute(db, "CREATE TABLE raw (a int); CREATE TABLE made (a int); CREATE TABLE log (b int)")
    script = tmp_path / "model.sql"
    script.write_text("CREATE TABLE made AS SELECT * FROM raw; INSERT INTO log SELECT a FROM made;")
    project = load_project([script, db], dialect_of(db))
    assert not project.warnings
    assert [read.table for read in project.tables["made"].by_name["a"].reads] == ["raw"]
    assert [read.table for read in project.tables["log"].by_name["b"].reads] == ["made"]


def test_what_a_run_built_is_read_and_traced_but_not_run(db, cli):
    assert cli("run", "-m", "models/claims", "--db", db).exit_code == 0
    before = Path(db).read_bytes() if "://" not in db else None
    model, held = load_project("models/claims"), load_project(db)
    assert held.tables.keys() == model.tables.keys()
    assert not (held.gaps or held.routines)
    assert {one.name for one in held.functions} <= {one.name for one in model.functions}
    assert "can be read, but not run" in cli("run", "-m", db).output
    assert cli("plan", "models/claims", db).stdout.splitlines()[-1].startswith("No changes.")
    assert before is None or before == Path(db).read_bytes()


def test_trace_needs_no_db(db, cli):
    execute(db, SHARED + "INSERT INTO people VALUES (1, 'A', 'fine');")
    execute(db, "INSERT INTO visits VALUES (1, 7, NULL)")
    result = cli("trace", "costs.total", "--where", "id = 1", "-m", db, "--format", "json")
    assert result.exit_code == 0, result.output
    assert "visits" in {record["table"] for record in json.loads(result.stdout)["records"]}


def test_a_database_in_a_folder_is_not_read(tmp_path):
    execute(str(tmp_path / "w.duckdb"), "CREATE TABLE held (a int)")
    (tmp_path / "a.sql").write_text("-- from DUCKDB\nCREATE TABLE written (a int)")
    assert list(load_project([tmp_path, tmp_path / "a.sql"]).tables) == ["written"]
