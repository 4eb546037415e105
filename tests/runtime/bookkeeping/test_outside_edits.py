"""What other clients do to rows reaches the tables that read them, and traces own up to it."""

import json

import pytest

from lineage.db import Engine
from tests.runtime.warehouse import Warehouse, contents

MODEL = """
CREATE TABLE bronze (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED);
CREATE TABLE silver AS SELECT id, n FROM bronze;
CREATE VIEW joined AS SELECT s.id, s.n * e.n AS n FROM silver AS s JOIN outside AS e ON e.id = s.id;
CREATE TABLE gold AS SELECT sum(n) AS total FROM joined;
"""
EDITS = [
    "UPDATE {0} SET n = 5 WHERE id = 1",
    "DELETE FROM {0} WHERE id = 1; INSERT INTO {0} (id, n) VALUES (1, 5)",
]


def build(house):
    house.ask("CREATE TABLE outside AS SELECT * FROM (VALUES (1, 1), (2, 1)) AS v (id, n)")
    house.script(MODEL)
    house.file("bronze/1.csv", "id,n\n1,1\n2,10\n")
    house.run()
    return house


@pytest.fixture
def built(house):
    return build(house)


def ask(house, *words):
    return house.cli(*words, "--format", "json", "-m", house.folder, "--db", house.db)


def trace(house, cell="gold.total", where="true"):
    return ask(house, "trace", cell, "--where", where)


@pytest.mark.parametrize("table", ["bronze", "silver", "outside"])
@pytest.mark.parametrize("edit", EDITS)
def test_dependent_tables_follow(built, table, edit):
    built.ask(edit.format(table))
    found = json.loads(trace(built).stdout)
    assert found["stale"]
    assert not found["exact"]
    built.run()
    assert built.rows("gold") == [(15,)]
    before = contents(built.db)
    assert "up to date" in built.run()
    assert contents(built.db) == before
    built.ask(f"UPDATE {table} SET n = 1 WHERE id = 1")
    built.run()
    assert built.rows("gold") == [(11,)]


def test_values_that_change_places_are_noticed(built):
    built.ask("UPDATE outside SET n = 2 WHERE id = 2; UPDATE bronze SET n = 11 - n")
    built.run()
    assert built.rows("gold") == [(12,)]
    built.ask("UPDATE bronze SET n = 11 - n")
    built.run()
    assert built.rows("gold") == [(21,)]


@pytest.mark.parametrize(("table", "column"), [("bronze", "n"), ("silver", "n"), ("gold", "total")])
def test_a_trace_through_changed_rows_is_not_exact(built, table, column):
    built.ask(f"UPDATE {table} SET {column} = {column} + 1")
    built.run()
    for done in (trace(built), ask(built, "record", "1.csv:2")):
        found = json.loads(done.stdout)
        assert not found["exact"]
        assert f"{table} has rows that another client has changed" in found["doubts"]


def test_a_row_that_was_added_to_bronze_casts_no_doubt_on_the_others(built):
    built.ask("INSERT INTO bronze (id, n) VALUES (3, 1)")
    built.run()
    assert json.loads(trace(built).stdout)["exact"]


def test_generated_columns_follow(built):
    built.ask("UPDATE bronze SET n = 4 WHERE id = 1; INSERT INTO bronze (id, n) VALUES (3, 3)")
    built.run()
    assert built.rows("bronze", "id, twice") == [(1, 8), (2, 20), (3, 6)]


@pytest.mark.parametrize("edit", ["INSERT INTO bronze (id) VALUES (1)", "UPDATE bronze SET id = 1"])
def test_a_key_that_duckdb_let_another_client_break_stops_the_run(tmp_path, cli, edit):
    house = build(Warehouse(tmp_path, str(tmp_path / "warehouse.duckdb"), cli))
    house.ask(edit)
    assert "after another client's changes, bronze: DUPLICATE" in house.refusal()


def test_changes_are_not_overwritten_after_an_upgrade_of_the_engine(built):
    built.ask("UPDATE lineage.tables SET rows_hash = '0' || rows_hash WHERE rows_hash <> ''")
    assert "up to date" in built.run()
    built.ask("UPDATE silver SET n = 7")
    built.file("bronze/2.csv", "id,n\n3,1\n")
    assert "SET rows_hash = ''" in built.refusal()
    built.ask("UPDATE lineage.tables SET rows_hash = ''")
    built.run()
    built.ask("UPDATE bronze SET n = 1")
    built.run()
    assert built.rows("gold") == [(2,)]


def test_postgres_hashes_none_of_our_rows_until_they_change(tmp_path, postgres, cli, monkeypatch):
    house = build(Warehouse(tmp_path, postgres, cli))
    house.ask("INSERT INTO bronze (id, n) VALUES (3, 1)")
    house.run()
    house.file("bronze/2.csv", "id,n\n4,1\n")
    house.run()
    hashed, hash_sum = set(), Engine.hash_sum
    monkeypatch.setattr(Engine, "hash_sum", lambda e, t: (hashed.add(t), hash_sum(e, t))[1])
    assert "up to date" in house.run()
    assert hashed == {'"outside"'}
