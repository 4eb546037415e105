"""DuckDB 1, which most BI tools embed, opens our files."""

from datetime import datetime

import duckdb
import pytest

from lineage import load_project, purge
from tests.runtime.bookkeeping.test_erasures import reject_only_in_the_journal
from tests.runtime.test_released_databases import restored
from tests.runtime.warehouse import Warehouse, contents
from tests.support import ask_duckdb1

OVERLOADS = """
CREATE FUNCTION f(n int) RETURNS int LANGUAGE sql AS 'SELECT n + 1';
CREATE FUNCTION f(n text) RETURNS int LANGUAGE sql AS 'SELECT 0';
CREATE TABLE u AS SELECT f(n) AS n, f(n::text) AS m FROM t;
"""


@pytest.fixture
def db(tmp_path):
    return str(tmp_path / "warehouse.duckdb")


def version(house):
    query = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE path IS NOT NULL"
    return house.ask(query)[0][0]


def test_a_file_is_only_as_new_as_its_model_needs(house):
    house.script("CREATE TABLE t AS SELECT 1 AS n;")
    house.run()
    assert version(house) == "v1.0.0+"
    house.model(OVERLOADS, "more.sql")
    house.run()
    assert (version(house), house.rows("u")) == ("v1.4.0+", [(2, 0)])


def test_a_released_file_is_rewritten_with_all_that_it_holds(tmp_path, db, cli):
    house = restored(tmp_path, db, cli)
    house.ask("CREATE TABLE mine AS SELECT 7 AS n")
    (link := tmp_path / "link").hardlink_to(db)
    house.run()
    before = contents(db)
    assert version(house) == "v1.5.0+"
    link.unlink()
    assert "up to date" in house.run()
    assert (version(house), contents(db)) == ("v1.0.0+", before)


def test_a_released_file_with_overloads_is_rewritten_too(house):
    duckdb.connect().execute(f"ATTACH '{house.db}' (STORAGE_VERSION 'v1.5.0')").close()
    house.script(f"CREATE TABLE t AS SELECT 1 AS n; {OVERLOADS}")
    house.run()
    assert (version(house), house.rows("u", "f(n)")) == ("v1.4.0+", [(3,)])


def test_a_file_that_needs_its_version_keeps_it(tmp_path, db, cli):
    house = restored(tmp_path, db, cli)
    house.ask("CREATE TABLE mine AS SELECT 'POINT (1 2)'::GEOMETRY AS place")
    house.run()
    assert version(house) == "v1.5.0+"


@pytest.mark.heavy
def test_duckdb_1_opens_a_new_file_and_the_copy_of_an_erasure(tmp_path, db, cli):
    house = Warehouse(tmp_path, db, cli)
    reject_only_in_the_journal(house)
    queries = "SELECT id FROM silver.m", "SELECT count(*) FROM silver.m__reject"
    assert ask_duckdb1(db, *queries) == [[["q"]], [[1]]]
    purge(load_project(house.folder), db, now=datetime.max)
    assert ask_duckdb1(db, *queries) == [[["q"]], [[0]]]


RESPELT = """
CREATE TABLE a AS SELECT 1 AS n;
CREATE VIEW v AS WITH c AS MATERIALIZED (SELECT n FROM a)
SELECT n FROM c UNION SELECT 2 UNION SELECT cardinality(array_remove(ARRAY[n, 2, 3, 4], 2)) FROM c;
"""


@pytest.mark.parametrize("is_released", [False, True])
def test_a_view_that_the_older_format_respells_stays_ours(house, is_released):
    if is_released:
        duckdb.connect().execute(f"ATTACH '{house.db}' (STORAGE_VERSION 'v1.5.0')").close()
    house.script(RESPELT)
    house.run()
    before = contents(house.db)
    assert "up to date" in house.run()
    assert (contents(house.db), house.rows("v")) == (before, [(1,), (2,), (3,)])
    house.ask("CREATE OR REPLACE VIEW v AS SELECT 7 AS n; COMMENT ON VIEW v IS 'Mine'")
    assert "has been altered or replaced" in house.refusal()
