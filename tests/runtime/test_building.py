"""Silver and Gold follow their definitions and their inputs."""

import re

import pytest

from lineage import LineageError, load_project
from lineage.db import open_database
from lineage.runtime.bookkeeping.accounts import read_counts
from lineage.runtime.bookkeeping.freshness import require_built
from tests.runtime.warehouse import Warehouse, contents

VISITS = """
d:
  schema.audit: audit
  tables:
    raw:
      columns: [{id: INT}, who]
    visits:
      create: {type: table, select: "id, who", from: raw}
      columns:
        - quality: VARCHAR(12) DEFAULT 'PASS'
        - is_clean:
            type: boolean
            source: {type: generated, code: "GENERATED ALWAYS AS (quality = 'PASS') STORED"}
      primary_key: [id]
      invalid.records: {action: INSERT, target: {schema: $schema.audit}}
"""
CHAIN = """
CREATE TABLE a (n int);
CREATE TABLE b (n int);
CREATE TABLE rates (rate int);
CREATE FUNCTION scaled(n int) RETURNS int LANGUAGE sql STABLE AS 'SELECT max(n * rate) FROM rates';
CREATE VIEW v AS SELECT scaled(n) AS n FROM a;
CREATE MATERIALIZED VIEW m AS SELECT sum(n) AS total FROM v;
CREATE TABLE of_b AS SELECT n FROM b;
"""


@pytest.fixture
def chain(house):
    house.script(CHAIN)
    house.file("a/1.csv", "n\n1\n2\n")
    house.file("b/1.csv", "n\n7\n")
    house.file("rates/1.csv", "rate\n10\n")
    return house


def changed(report):
    lines = report.split("\n\n")[0].splitlines()[1:]
    is_idle = re.compile(r"  (unchanged|\d+ files? loaded before)$").search
    return {line.split()[0] for line in lines if not is_idle(line)}


def test_the_first_by_file_and_record_is_kept_though_the_table_stores_neither(house):
    house.model(VISITS)
    house.file("raw/B.csv", "id,who\n1,zed\n2,one\n1,abe\n")
    house.file("raw/a.csv", "id,who\n1,aaron\n")
    house.run()
    assert house.rows("visits") == [(1, "zed", "DUPLICATE", False), (2, "one", "PASS", True)]
    assert house.rows("audit.visits", "who, ref_file, ref_record") == [
        ("aaron", "raw/B.csv", 2),
        ("abe", "raw/B.csv", 2),
    ]


def test_a_rebuilt_journal_holds_each_row_once_with_its_first_date(house):
    house.model(VISITS)
    house.file("raw/a.csv", "id,who\n1,a\n1,b\n")
    house.run()
    (first,) = house.rows("audit.visits", "who, recorded_at")
    house.file("raw/b.csv", "id,who\n,c\n")
    house.run()
    again, new = house.rows("audit.visits", "who, recorded_at")
    assert again == first
    assert new[0] == "c" and new[1] > first[1]
    house.edit('"id, who"', '"id, who, upper(who) AS loud"')
    house.file("raw/c.csv", "id,who\n2,d\n")
    house.run("--incremental")
    assert house.rows("audit.visits", "who, recorded_at") == [again, new]


@pytest.mark.parametrize("kind", ["table", "materialized view"])
def test_a_key_violation_names_the_key_and_both_records(house, kind):
    house.model(f"""
        d:
          tables:
            raw: {{columns: [id, who]}}
            visits: {{create: {{type: {kind}, select: "*", from: raw}}, primary_key: [id]}}""")
    house.file("raw.csv", "id,who\nk,a\nk,b\n")
    assert (
        "model.yaml:5: error: visits, in the row from raw.csv:3: DUPLICATE: "
        "the primary key (id) = (k) is already taken by raw.csv:2"
    ) in house.refusal()


@pytest.mark.parametrize(
    ("kind", "key", "reason"),
    [
        ("view", "[]", "FOREIGN KEY"),
        ("materialized view", "[]", "FOREIGN KEY"),
        ("view", "[who]", "DUPLICATE"),
    ],
)
def test_a_view_that_breaks_its_keys_stops_the_run(house, kind, key, reason):
    house.model(f"""
        d:
          tables:
            raw: {{columns: [id, who]}}
            people:
              create: {{type: materialized view, from: raw, group by: [id]}}
              columns: [id]
              children:
                visits:
                  create: {{type: {kind}, from: raw}}
                  columns: [who]
                  primary_key: {key}""")
    house.file("raw.csv", "id,who\nk,a\n,a\n")
    assert f"error: visits, in the row from raw.csv:3: {reason}" in house.refusal()


def test_only_what_depends_on_a_change_is_built_again(chain):
    chain.run()
    chain.file("rates/2.csv", "rate\n100\n")
    assert changed(chain.run()) == {"rates", "v", "m"}
    assert chain.rows("m") == [(300,)]
    chain.edit("RETURNS int LANGUAGE sql STABLE", "RETURNS bigint LANGUAGE sql")
    chain.edit("n * rate", "n + rate")
    assert changed(chain.run()) == {"v", "m"}
    assert chain.rows("m") == [(203,)]
    chain.edit("LANGUAGE sql", "LANGUAGE sql STABLE")
    assert changed(chain.run()) == set()
    chain.edit("SELECT n FROM b", "SELECT n, n + 1 AS next FROM b")
    assert changed(chain.run()) == {"of_b"}
    assert chain.rows("of_b") == [(7, 8)]
    chain.edit("CREATE VIEW v", "CREATE TABLE v")
    assert changed(chain.run()) == {"v", "m"}


def test_one_table_is_built_with_what_it_needs(chain):
    assert changed(chain.run("--table", "V")) == {"a", "rates", "v"}
    assert changed(chain.run("--table", "m")) == {"m"}
    chain.file("a/2.csv", "n\n3\n")
    assert changed(chain.run("--table", "a")) == {"a", "v", "m"}
    assert chain.rows("m") == [(60,)]
    assert 'did you mean "rates"' in chain.refusal("--table", "rate")
    assert changed(chain.run()) == {"b", "of_b"}


def test_a_removed_table_is_dropped_unless_it_holds_loaded_rows(chain):
    chain.run()
    chain.script("CREATE TABLE a (n int);")
    report = chain.run()
    assert "no longer defines them: m, v" in report
    assert "does not define them: b, of_b, rates" in report
    names = {name.rpartition(".")[2] for name in contents(chain.db)}
    assert {"b", "of_b", "rates"} <= names and not {"m", "v"} & names
    chain.script(CHAIN)
    assert changed(chain.run()) == {"v", "m"}


@pytest.mark.parametrize("reader", ["", "CREATE TABLE c AS SELECT * FROM v;"])
def test_an_engine_error_names_the_table_and_its_place(house, reader):
    house.script(f"CREATE TABLE a (n int);\nCREATE VIEW v AS SELECT 1 / n AS r FROM a;\n{reader}")
    house.file("a.csv", "n\n0\n")
    said = house.refusal()
    assert f"cannot build {'c' if reader else 'v'}: " in said
    assert "model.sql:2" in said and "zero" in said


def test_an_external_table_is_read_and_followed(house):
    house.script("CREATE TABLE halves AS SELECT *, n / 2 AS half FROM theirs;")
    assert "the model does not define theirs" in house.refusal()
    house.ask("CREATE TABLE theirs AS SELECT 7 AS n")
    house.run()
    assert house.rows("halves") == [(7, 3)]
    assert "up to date" in house.run()
    house.ask("UPDATE theirs SET n = 9")
    house.run()
    assert house.rows("halves") == [(9, 4)]


def test_rows_of_an_external_table_are_judged(house):
    house.model(VISITS.replace('"id, who", from: raw', '"*", from: theirs'))
    house.ask("CREATE TABLE theirs AS SELECT * FROM (VALUES (1, 'b'), (1, 'a')) AS v (id, who)")
    house.run()
    assert house.rows("visits") == [(1, "a", "DUPLICATE", False)]
    assert house.rows("audit.visits", "who, reason") == [("b", "DUPLICATE")]
    assert read_counts(house.db, load_project(house.folder)).accounts["visits"].rows_in == 2
    house.edit('"*"', '"id, whom"')
    assert 'did you mean "who"' in house.refusal()


def test_the_engine_gives_the_types_that_we_cannot_tell(tmp_path, postgres, cli):
    house = Warehouse(tmp_path, postgres, cli)
    house.ask("CREATE FUNCTION unlisted() RETURNS int RETURN 5")
    house.model(VISITS.replace('"id, who"', '"id, unlisted() AS n"'))
    house.file("raw.csv", "id,who\n1,a\n1,b\n")
    house.run()
    assert house.rows("visits") == [(1, 5, "DUPLICATE", False)]
    assert house.rows("audit.visits", "n, ref_record") == [(5, 2)]


def test_a_model_in_the_sql_of_duckdb_runs_there(tmp_path, cli):
    house = Warehouse(tmp_path, str(tmp_path / "warehouse.duckdb"), cli)
    house.script("""
        CREATE TABLE main.a (n int PRIMARY KEY);
        CREATE TABLE h AS SELECT n / 2 AS half FROM main.a;""")
    house.file("a.csv", "n\n7\n")
    house.run("--dialect", "duckdb")
    assert house.rows("h") == [(3.5,)]
    assert "up to date" in house.run("--dialect", "duckdb")


def test_a_database_of_another_model_is_refused_for_reading(chain):
    def refusal(tables=None):
        try:
            with open_database(chain.db) as engine:
                require_built(engine, load_project(chain.folder), tables)
        except LineageError as error:
            return str(error)

    assert "`lineage run`" in refusal()
    chain.run("--table", "m")
    assert refusal(["m"]) is None
    assert "it lacks b" in refusal()
    chain.run()
    chain.edit("CREATE TABLE b (n int);", "\nCREATE TABLE b (n int); COMMENT ON TABLE b IS 'x';")
    assert refusal() is None
    chain.ask("INSERT INTO b (n) VALUES (1)")
    assert "what of_b reads has changed" in refusal()
    chain.edit("max(", "min(")
    assert "different model: v is defined in another way" in refusal(["m"])


@pytest.mark.parametrize(
    "numbered", ["serial", "int GENERATED BY DEFAULT AS IDENTITY", "int DEFAULT nextval('s')"]
)
def test_a_numbered_column_takes_given_values_and_is_never_left_null(house, numbered):
    tables = f"CREATE TABLE a (id {numbered}, n int); CREATE TABLE b (id {numbered}, n int);"
    house.script(f"{tables} INSERT INTO b SELECT * FROM a;")
    house.file("a/1.csv", "id,n\n5,1\n")
    house.run()
    assert house.rows("b") == [(5, 1)]
    house.script(f"CREATE SEQUENCE s; {tables} INSERT INTO b (n) SELECT n FROM a;")
    house.run()
    assert house.rows("b") == [(1, 1)]
