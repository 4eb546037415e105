"""Scripts leave the tables that PostgreSQL leaves when it executes them, or fail as it does."""

import os
import re
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

import lineage
from lineage.model import LineageError
from tests.runtime.random_scripts import Script, script
from tests.runtime.warehouse import ask, connect, contents

FIRST, _, COUNT = os.environ.get("LINEAGE_SCRIPT_SEEDS", "3").rpartition("+")
SEEDS = range(int(FIRST or 0), int(FIRST or 0) + int(COUNT))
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


@pytest.mark.parametrize("seed", SEEDS)
def test_random_scripts(seed, tmp_path, emptied):
    compare(script(seed), tmp_path, emptied)


@pytest.mark.parametrize("title", CASES)
def test_cases(title, tmp_path, emptied):
    schema = "CREATE TABLE raw (id int, k int, x numeric(5, 2));"
    compare(Script(schema, CASES[title], {"raw.csv": RAW}), tmp_path, emptied)
