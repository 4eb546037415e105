"""Nothing of anyone else's is dropped or overwritten."""

import pytest

from tests.runtime.warehouse import CUSTOMERS, ORDERS, SHOP, Warehouse, ask

MODEL = """
CREATE TABLE a (n int);
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';
CREATE TABLE t AS SELECT twice(n) AS n FROM a;
CREATE VIEW v AS SELECT n FROM t;
"""


@pytest.fixture
def small(house):
    house.script(MODEL)
    house.file("a/1.csv", "n\n1\n")
    return house


@pytest.mark.parametrize(
    "theirs", ["TABLE a (n int)", "TABLE v (n int)", "VIEW t AS SELECT 1 AS n"]
)
def test_a_name_that_is_taken_is_refused(small, theirs):
    small.ask(f"CREATE {theirs}")
    assert "already exists, and lineage did not create it" in small.refusal("--reset")


def test_a_function_of_the_same_name_is_not_overwritten(small):
    body = "(n int) RETURNS int RETURN 0" if small.is_postgres else "(n) AS 0"
    small.ask(f"CREATE FUNCTION twice{body}")
    assert "the function twice already exists" in small.refusal()
    assert small.ask("SELECT twice(4)") == [(0,)]


@pytest.mark.parametrize(
    "change",
    [
        "DROP VIEW v; DROP TABLE t; CREATE TABLE t (n int); INSERT INTO t VALUES (5)",
        "ALTER TABLE t ADD COLUMN note text",
        "CREATE OR REPLACE VIEW v AS SELECT n + 1 AS n FROM t",
    ],
)
def test_a_table_that_someone_replaced_is_theirs(small, change):
    small.run()
    small.ask(change)
    assert "has been altered or replaced" in small.refusal("--reset")


def test_a_table_that_someone_dropped_is_built_again(shop):
    shop.run()
    shop.ask("DROP TABLE shop.orders CASCADE")
    shop.run()
    assert len(shop.rows("audit.orders")) == 2
    assert shop.rows("shop.totals") == [("N", 10), ("S", 5)]


def test_a_view_on_our_table_outlives_new_data_and_new_definitions(small):
    small.run()
    small.ask("CREATE VIEW mine AS SELECT n FROM t")
    small.file("a/2.csv", "n\n2\n")
    small.run()
    small.run("--reset")
    assert small.rows("mine") == [(2,), (4,)]
    small.edit("n * 2", "n * 3")
    if small.is_postgres:
        assert "view mine depends on" in small.refusal()
    else:
        small.run()
        assert small.rows("mine") == [(3,), (6,)]


def test_an_index_on_our_table_is_not_dropped_with_it(small):
    small.run()
    small.ask("CREATE INDEX mine ON t (n)")
    small.edit("twice(n) AS n", "n")
    assert "the index mine, which lineage did not create" in small.refusal()


def test_rows_that_others_added_to_bronze_flow_on_and_are_not_lost(small):
    small.run()
    small.ask("INSERT INTO a (n) VALUES (50)")
    small.file("a/1.csv", "n\n2\n")
    small.run("--replace")
    assert small.rows("v") == [(100,), (4,)]
    assert "would lose the 1 row that other clients added" in small.refusal("--reset")
    small.ask("DELETE FROM a")
    assert "a lacks 1 of the rows" in small.refusal()
    small.run("--reset")
    assert small.rows("v") == [(4,)]


def test_rows_that_others_added_to_silver_stop_its_rebuilding(small):
    small.run()
    small.ask("INSERT INTO t VALUES (7)")
    small.run()
    small.file("a/2.csv", "n\n2\n")
    assert "t must be built again, which would lose the 1 row" in small.refusal()
    small.ask("DELETE FROM t")
    small.run()
    assert small.rows("t") == [(2,), (4,)]


@pytest.mark.parametrize("table", ["a", "t"])
@pytest.mark.parametrize(
    "edit", ["UPDATE {0} SET n = 7", "DELETE FROM {0}; INSERT INTO {0} (n) VALUES (7)"]
)
def test_changed_rows_are_not_overwritten(small, table, edit):
    small.run()
    small.ask(edit.format(table))
    lost = f"{table} must be built again, which would lose the changes that other clients made"
    assert lost in small.refusal("--reset")
    small.file("a/1.csv", "n\n2\n")
    assert lost in small.refusal("--replace")
    small.ask(f"DELETE FROM {table}")
    small.run("--reset")
    assert small.rows("v") == [(4,)]


def test_a_change_to_bronze_is_remembered_through_later_files(small):
    small.run()
    small.ask("UPDATE a SET n = 7")
    small.file("a/2.csv", "n\n2\n")
    small.run()
    assert "would lose the changes" in small.refusal("--reset")


def test_deleted_rows_come_back_only_with_reset(small):
    small.file("a/2.csv", "n\n2\n")
    small.run()
    small.ask("DELETE FROM t WHERE n = 2")
    assert "t lacks 1 of the rows" in small.refusal()
    small.run("--reset")
    assert small.rows("t") == [(2,), (4,)]


def test_a_unique_index_holds_through_rebuilding(house):
    house.script(
        "CREATE TABLE a (n int); CREATE TABLE t AS SELECT n FROM a; CREATE UNIQUE INDEX u ON t (n);"
    )
    house.file("a/1.csv", "n\n1\n")
    house.run()
    house.file("a/2.csv", "n\n2\n")
    house.edit("CREATE UNIQUE", "COMMENT ON COLUMN t.n IS 'A number'; CREATE UNIQUE")
    house.run()
    house.file("a/3.csv", "n\n2\n3\n")
    assert ("a/3.csv:2: (n) = (2)" if house.is_postgres else "cannot build t") in house.refusal()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("UPDATE lineage.format SET version = 99", "in format 99"),
        ("DROP TABLE lineage.erasures", "lacks lineage.erasures"),
        ("DROP TABLE lineage.format", "is not our bookkeeping"),
    ],
)
def test_unknown_bookkeeping_is_refused(small, change, said):
    small.run()
    small.ask(change)
    assert said in small.refusal()


def test_a_run_keeps_the_trigger_and_the_keys_for_other_clients(tmp_path, postgres, cli):

    shop = Warehouse(tmp_path, postgres, cli)
    shop.model(SHOP)
    shop.file("customers.csv", CUSTOMERS)
    shop.file("orders.csv", ORDERS)
    shop.run()
    shop.run("--reset")
    ask(postgres, "INSERT INTO shop.orders VALUES (2, 2, 1, 'S'), (2, 2, 3, 'S'), (8, 1, 3, 'S')")
    assert shop.rows("audit.orders WHERE _file IS NULL", "reason") == [
        ("DUPLICATE",),
        ("FOREIGN KEY",),
    ]
    shop.run()
    assert shop.rows("shop.totals") == [("N", 10), ("S", 6)]
    assert len(shop.rows("pg_constraint WHERE contype = 'f'", "conname")) == 1


def test_tables_are_filled_again_when_a_macro_is_written_in_another_way(tmp_path, cli):
    house = Warehouse(tmp_path, str(tmp_path / "warehouse.duckdb"), cli)
    house.script(MODEL)
    house.file("a/1.csv", "n\n1\n")
    house.run()
    house.ask(
        "CREATE OR REPLACE MACRO twice(n) AS n * 3;"
        "UPDATE lineage.objects SET checksum = 'of an earlier version' WHERE name = 'twice'"
    )
    assert "2 of 3 tables changed" in house.run()
    assert house.rows("t", "n, twice(n)") == [(2, 4)]
    assert "up to date" in house.run()
