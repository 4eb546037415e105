"""Scripts leave the tables that PostgreSQL leaves when it executes them, or fail as it does."""

import os
import re
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

import lineage
from lineage.model import LineageError
from lineage.runtime.bookkeeping import format_1
from lineage.runtime.bookkeeping.accounts import read_counts
from tests.runtime.random_scripts import Script, script
from tests.runtime.warehouse import ask, connect, contents

FIRST, _, COUNT = os.environ.get("LINEAGE_SCRIPT_SEEDS", "8").rpartition("+")
SEEDS = range(int(FIRST or 0), int(FIRST or 0) + int(COUNT))
HEAVY = pytest.mark.heavy
_, *PARTS = re.split(r"(?m)^-- # (.*)\n", Path(__file__).with_name("script_cases.sql").read_text())
CASES = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
RAW = "id,k,x\n1,1,1.25\n2,1,2.5\n3,2,\n4,,7\n4,,7\n"


@pytest.fixture(scope="module")
def emptied(new_postgres):
    """Gives the URL of one database, without all that it held."""
    url = new_postgres()

    def empty():
        ask(url, "DROP SCHEMA IF EXISTS public, lineage, other CASCADE; CREATE SCHEMA public")
        return url

    return empty


def users_tables(db):
    def plain(value):
        return Decimal(str(value)).normalize() if type(value) in (int, Decimal) else value

    return {
        re.sub(r"^(public|main)\.", "", name): sorted(
            (tuple(map(plain, r)) for r in rows), key=repr
        )
        for name, rows in contents(db, ("_file", "_record")).items()
        if not name.startswith("lineage.")
    }


def executed(given, url):
    """What PostgreSQL leaves. None if it fails."""
    with connect(url) as connection:
        connection.execute(given.schema)
        for name, text in given.files.items():
            statement = f"COPY {name.removesuffix('.csv')} FROM STDIN (FORMAT csv, HEADER)"
            with connection.cursor().copy(statement) as rows:
                rows.write(text)
        try:
            connection.execute(given.statements)
        except (psycopg.IntegrityError, psycopg.DataError, psycopg.errors.CardinalityViolation):
            return None
        except (psycopg.errors.PlpgsqlError, psycopg.errors.RaiseException):
            return None
        except (psycopg.errors.NoDataFound, psycopg.errors.AssertFailure):
            return None
    return users_tables(url)


def written(given, folder, dialect="postgres"):
    (folder / "data").mkdir()
    (folder / "1_tables.sql").write_text(given.schema)
    (folder / "2_statements.sql").write_text(given.statements)
    for name, text in given.files.items():
        (folder / "data" / name).write_text(text)
    return lineage.load_project(folder, dialect)


def compare(given, folder, emptied):
    """A line that says `-- stops: text` must be named in an error with that text."""
    project, expected = written(given, folder), executed(given, emptied())
    lines = enumerate(given.statements.splitlines(), 1)
    stop = next(
        ((n, line.partition("-- stops: ")[2]) for n, line in lines if "-- stops" in line), None
    )
    for db in (str(folder / "ours.duckdb"), emptied()):
        if expected is not None and not stop:
            lineage.run(project, db, accept=["totals"])
            assert users_tables(db) == expected, db
            continue
        with pytest.raises(LineageError) as caught:
            lineage.run(project, db, accept=["totals"])
        found = caught.value.diagnostics[0]
        assert found.location.file.endswith("2_statements.sql")
        assert (stop[1] if stop else "stops the run") in found.message
        assert not stop or found.location.line == stop[0]


@pytest.mark.parametrize("seed", [SEEDS[0], *(pytest.param(n, marks=HEAVY) for n in SEEDS[1:])])
def test_random_scripts(seed, tmp_path, emptied):
    compare(script(seed), tmp_path, emptied)


@pytest.mark.parametrize("title", CASES)
def test_cases(title, tmp_path, emptied):
    schema = "CREATE TABLE raw (id int, k int, x numeric(5, 2));"
    compare(Script(schema, CASES[title], {"raw.csv": RAW}), tmp_path, emptied)


CHANGES = """
CREATE TABLE raw (id int, x numeric(5, 2));
CREATE TABLE kept (id int PRIMARY KEY, x numeric(5, 1) DEFAULT 9);
CREATE INDEX by_x ON kept (x);
CREATE TABLE apart AS SELECT 1 AS n;
INSERT INTO kept SELECT * FROM raw;
"""


def test_runs_follow_the_files_and_the_statements(house):
    house.script(CHANGES)
    house.file("raw/a.csv", "id,x\n1,1.25\n2,\n")
    house.run()
    house.script(CHANGES + "DELETE FROM raw WHERE x IS NULL; UPDATE kept SET x = x * 2;")
    assert re.search(r"\nraw +2 +1 +0 +1 +dropped: deleted 1", house.run())
    assert "up to date" in house.run()
    house.file("raw/b.csv", "id,x\n3,3\n")
    assert "restating" not in house.cli("plan", house.db, house.folder).stdout
    house.edit("x * 2", "DEFAULT")
    assert "restating  table:kept" in house.cli("plan", house.db, house.folder).stdout
    assert re.search(r"apart .* unchanged", house.run())
    assert house.rows("kept") == [(1, 9), (2, 9), (3, 9)]
    house.file("raw/a.csv", "id,x\n4,4\n")
    house.run("--replace")
    assert house.rows("raw", "id, _file, _record") == [(3, "raw/b.csv", 2), (4, "raw/a.csv", 2)]
    house.edit("x = DEFAULT", "id = 1")
    assert "model.sql:7: error: UPDATE kept stops the run: DUPLICATE" in house.refusal()
    house.script(CHANGES)
    assert "no longer defines them: lineage.raw_raw" in house.run()
    assert len(house.rows("raw")) == 2


def test_a_trace_passes_a_delete_by_ctid(tmp_path):
    text = "DELETE FROM raw a USING raw b WHERE a.id = b.id AND a.ctid < b.ctid;"
    given = Script("CREATE TABLE raw (id int, k int, x numeric(5, 2));", text, {"raw.csv": RAW})
    project, db = written(given, tmp_path), tmp_path / "a.duckdb"
    assert list(lineage.run(project, db).accounts) == ["raw (as loaded)", "raw"]
    found = lineage.trace(project, "raw.x", "id = 4", db)
    assert (found.exact, [record.record for record in found.suppliers]) == (True, [6])


def test_a_compiled_script_leaves_the_same_tables(tmp_path, emptied):
    text = CASES["procedures, variables and loops"] + CASES["cascades of two levels"]
    text = f"CREATE TABLE raw AS SELECT 1 AS id, 1 AS k, 2.5 AS x; {text}".replace(
        "raw.x%TYPE", "int"
    )
    text += CASES["a MERGE into a loaded table, and matches that agree"]
    project = lineage.load_project({"a.sql": text})
    expected = executed(Script("SELECT 1", text, {}), emptied())
    for db, dialect in ((str(tmp_path / "a.duckdb"), "duckdb"), (emptied(), "postgres")):
        (file,) = lineage.compile_project(project, "sql", dialect)
        ask(db, file.content)
        assert users_tables(db) == expected
    for target, dialect in (("dbt", "duckdb"), ("sqlmesh", "duckdb"), ("sql", "spark")):
        with pytest.raises(LineageError, match=r"DELETE (of )?a\b"):
            lineage.compile_project(project, target, dialect)


def test_duckdb_scripts(tmp_path):
    given = Script(
        "CREATE TABLE raw (id int, k int, x decimal(5, 2));",
        """
        CREATE SEQUENCE numbers START 3;
        CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT nextval('numbers'), x decimal(5, 1));
        INSERT OR IGNORE INTO t (id, x) SELECT id, x FROM raw WHERE id < 4;
        INSERT OR REPLACE INTO t (id, n) VALUES (1, 10), (1, 11), (7, 12);
        INSERT INTO t BY NAME SELECT 2 AS id, 5 AS n ON CONFLICT DO UPDATE SET n = n + excluded.n;
        CREATE OR REPLACE TABLE t AS FROM t WHERE id <> 3;
        UPDATE t SET x = x / 3, n = n // 2 WHERE id IN (SELECT id FROM raw);
        MERGE INTO t USING (SELECT 7 AS id, 1 AS n, 2 AS x) s USING (id) WHEN MATCHED THEN UPDATE;
        DELETE FROM raw USING t WHERE t.id = raw.id;
        """,
        {"raw.csv": RAW},
    )
    theirs, ours = str(tmp_path / "theirs.duckdb"), str(tmp_path / "ours.duckdb")
    lineage.run(written(given, tmp_path, "duckdb"), ours)
    ask(theirs, f"{given.schema} COPY raw FROM '{tmp_path}/data/raw.csv'; {given.statements}")
    assert users_tables(ours) == users_tables(theirs)


def test_tables_that_share_random_keys_are_built_together(house):
    house.script("""
        CREATE TABLE more (n int);
        CREATE TABLE people (id uuid DEFAULT gen_random_uuid(), name text);
        CREATE TABLE visits (id uuid, n int);
        WITH new AS (INSERT INTO people (name) VALUES ('Ann') RETURNING id)
        INSERT INTO visits SELECT id, n FROM new, more;""")
    for number in (1, 2):
        house.file(f"more/{number}.csv", f"n\n{number}\n")
        house.run()
        assert len(house.ask("SELECT 1 FROM people JOIN visits USING (id)")) == number
    assert "up to date" in house.run()


def test_a_file_for_a_staging_table_is_not_also_loaded_by_its_name(house):
    house.script("""
        CREATE TEMP TABLE staging (id int);
        COPY staging FROM 'people.csv' CSV HEADER;
        CREATE TABLE people (id int PRIMARY KEY, seen int DEFAULT 1);
        INSERT INTO people (id) TABLE staging ON CONFLICT (id) DO UPDATE SET seen = 2;""")
    house.file("people.csv", "id\n1\n")
    house.run()
    assert users_tables(house.db) == {"people": [(1, 1)]}


def test_a_released_database_with_a_temporary_table_opens_at_once(tmp_path):
    """The release built the scripts without steps, and stored fingerprints of format 1."""
    text = "CREATE TEMP TABLE s AS SELECT id, k + 1 AS k FROM raw; CREATE TABLE t AS TABLE s;"
    given = Script("CREATE TABLE raw (id int, k int, x numeric(5, 2));", text, {"raw.csv": RAW})
    project, db = written(given, tmp_path), str(tmp_path / "a.duckdb")
    lineage.run(released := replace(project, lowering=None), db)
    for name, table in released.tables.items():
        old = format_1.fingerprint(table, released)
        ask(db, f"UPDATE lineage.tables SET definition = '{old}' WHERE name = '{name}'")
    assert [one.record for one in lineage.trace(project, "t.k", "id = 1", db).suppliers] == [2]
    assert read_counts(db, project).accounts["t"].kept == 5
    assert lineage.run(project, db).dropped == ["s"]
