"""Tracing in databases that plain SQL made, and that have no bookkeeping."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from lineage import LineageError, follow_record, follow_row, load_project, run, trace
from lineage.runtime.bookkeeping.accounts import read_counts
from tests.support import duckdb_1
from tests.targets.tools import execute

WARDS = Path(__file__).with_name("wards")
ORDERS = "CREATE TABLE orders (id int PRIMARY KEY, person int, amount int);"
ROWS = "INSERT INTO orders VALUES (1, 1, 5), (2, 2, 9), (3, 1, 1), (4, 1, 7);"
QUERY = "SELECT person, SUM(amount) AS total FROM orders WHERE amount > 1 GROUP BY person;"
TOTALS = f"CREATE TABLE totals AS {QUERY}"
DOUBLED = "CREATE VIEW doubled AS SELECT person, total * 2 AS twice FROM totals;"
MODEL = ORDERS + TOTALS + DOUBLED
BUILT = ORDERS + ROWS + TOTALS + DOUBLED


def traced(db, script, model=MODEL, cell="doubled.twice", where="person = 1"):
    execute(db, script)
    return trace(load_project({"model.sql": model}), cell, where, db)


def ids(records):
    return [record.key["id"] for record in records]


def test_wards(db):
    execute(db, (WARDS / "raw.sql").read_text())
    for file in (WARDS / "data").iterdir():
        _, *lines = (line.split(",") for line in file.read_text().splitlines())
        rows = (", ".join(f"'{v}'" if v else "NULL" for v in line) for line in lines)
        execute(db, f"INSERT INTO raw.{file.stem} VALUES ({'), ('.join(rows)})")
    execute(db, (WARDS / "mart.sql").read_text())
    project = load_project(WARDS)
    for cell in json.loads((WARDS / "supplied.json").read_text()):
        found = trace(project, cell["cell"], cell["where"], db)
        assert (found.value, found.gaps) == (cell["value"], ())
        wanted = [(one["table"], one["key"]) for one in cell["supplied"]]
        got = [(one.table, one.key) for one in found.suppliers]
        assert sorted(got, key=str) == sorted(wanted, key=str)


NO_KEY = MODEL.replace(" PRIMARY KEY", "")
SHAPES = {
    "as the model has it": (BUILT, MODEL),
    "a key that only the database has": (BUILT, NO_KEY),
    "a key that only the model has": (BUILT.replace(" PRIMARY KEY", ""), MODEL),
    "an external table": (BUILT, TOTALS + DOUBLED),
    "rows that the model types in": (BUILT, BUILT),
    "a schema that the model leaves out": (f"CREATE SCHEMA s; SET search_path = s; {BUILT}", MODEL),
    "more columns": (f"{BUILT} ALTER TABLE orders ADD note text", MODEL),
    "fewer columns": (
        BUILT,
        MODEL.replace("amount int", "amount int, note text").replace(
            " AS total", " AS total, max(id) AS latest"
        ),
    ),
    "other letter case": (
        f"{ORDERS} {ROWS} {TOTALS} "
        'CREATE VIEW "Doubled" AS SELECT person AS "Person", total * 2 AS "Twice" FROM totals',
        MODEL,
    ),
    "a table that nothing needs is missing": (BUILT, f"{MODEL} CREATE TABLE other (id int)"),
    "a table that only a key refers to is missing": (
        BUILT,
        "CREATE TABLE people (id int PRIMARY KEY);"
        + MODEL.replace("person int", "person int REFERENCES people"),
    ),
    "a CTE that nothing reads": (
        BUILT,
        MODEL.replace("doubled AS", "doubled AS WITH unused AS (SELECT * FROM orders)"),
    ),
    "a temporary table that is gone": (
        f"{ORDERS} {ROWS} CREATE TEMP TABLE totals AS {QUERY} {DOUBLED.replace('VIEW', 'TABLE')}",
        f"{ORDERS} CREATE TEMP TABLE totals AS {QUERY} {DOUBLED.replace('VIEW', 'TABLE')}",
    ),
}


@pytest.mark.parametrize(("script", "model"), SHAPES.values(), ids=SHAPES)
def test_records_are_named_by_key(db, script, model):
    found = traced(db, script, model)
    assert (found.value, found.doubts, ids(found.suppliers)) == ("24", (), ["1", "4"])
    assert {(one.table, one.file, one.record) for one in found.records} == {("orders", None, None)}


def test_equal_rows_without_a_key_are_each_a_record(db):
    script = BUILT.replace(" PRIMARY KEY", "").replace("(4, 1, 7)", "(1, 1, 5), (NULL, 1, 5)")
    found = traced(db, script, NO_KEY)
    assert (found.value, found.exact) == ("30", True)
    assert sorted((one.values["id"] or "", one.key) for one in found.suppliers) == [
        ("", {}),
        ("1", {}),
        ("1", {}),
    ]
    journey = follow_row(load_project({"model.sql": NO_KEY}), "orders", "id = 1", db)
    assert [(one.table, one.rows) for one in journey.reached] == [
        ("orders", 1),
        ("totals", 1),
        ("doubled", 1),
    ]


def test_file_and_line_come_from_their_columns(db):
    script = """CREATE TABLE orders (id int, person int, amount int, _file text, _record bigint);
        INSERT INTO orders VALUES (1, 1, 5, 'a.csv', 2),
        (3, 1, 1, 'a.csv', 4), (4, 1, 7, NULL, NULL);"""
    found = traced(db, script + TOTALS + DOUBLED)
    assert [one.place for one in found.records] == ["orders (id=4)", "a.csv:2"]
    journey = follow_record(load_project({"model.sql": MODEL}), "a.csv", 4, db)
    assert [(one.table, one.reason) for one in journey.stopped] == [("totals", "filter")]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (ORDERS + TOTALS, "has no table doubled"),
        (f"{BUILT} DROP TABLE orders", "has no table orders"),
        (f"{BUILT} ALTER TABLE orders RENAME amount TO amounts", '(?s)no column "amount".*amounts'),
    ],
)
def test_what_is_missing_is_named(db, script, message):
    with pytest.raises(LineageError, match=message):
        traced(db, script)


# A change after the build: where stored and computed values part, and the suppliers that are left.
STALE = {
    "UPDATE orders SET amount = 6 WHERE id = 1": ([("changed", "total", "12", "13")], []),
    "UPDATE totals SET total = 0": ([("changed", "total", "0", "12")], []),
    "DELETE FROM orders WHERE person = 1": ([("gone", None, None, None)], []),
    "UPDATE orders SET amount = 6 WHERE id = 2": ([], ["1", "4"]),
}


@pytest.mark.parametrize("change", STALE)
def test_a_stale_table_is_found_out(db, change):
    found = traced(db, BUILT + change)
    parted = [(one.state, one.column, one.stored, one.computed) for one in found.stale]
    assert (parted, ids(found.suppliers)) == STALE[change]
    assert {(one.table, one.key["person"]) for one in found.stale} <= {("totals", "1")}
    assert found.exact == (not parted)


def test_a_row_is_found_by_its_key_though_the_tested_value_has_changed(db):
    found = traced(db, f"{BUILT} UPDATE totals SET total = person", where="twice = 2")
    assert found.gaps[0] == "totals (person=1) holds total = 1, but its query now gives 12"
    assert ids(found.records) == ["1", "4"]


def test_a_row_that_a_table_lacks_is_not_behind_the_value(db):
    view = "CREATE VIEW whole AS SELECT sum(total) AS total FROM totals;"
    script = f"{BUILT} {view} INSERT INTO orders VALUES (5, 3, 8)"
    found = traced(db, script, MODEL + view, "whole.total", "true")
    assert (found.value, ids(found.suppliers)) == ("21", ["1", "2", "4"])
    assert [(one.state, one.key) for one in found.stale] == [("lacking", {"person": "3"})]
    journey = follow_row(load_project({"model.sql": MODEL}), "orders", "id = 5", db)
    assert (journey.stale[0].table, journey.stale[0].state) == ("totals", "lacking")


def test_a_view_that_is_not_the_models_is_found_out(db):
    found = traced(db, BUILT.replace("* 2", "* 3"))
    assert [(one.table, one.stored, one.computed) for one in found.stale] == [
        ("doubled", "36", "24")
    ]


@pytest.mark.parametrize(
    ("column", "change", "is_exact"),
    [
        ("sum(amount / 3.0::float8)", "UPDATE t SET x = x * (1 + 4e-16)", True),
        ("sum(amount / 3.0::float8)", "UPDATE t SET x = x + 1e-6", False),
        ("avg(amount)", "", True),
        ("string_agg(id::text, ',')", "UPDATE t SET x = '4,3,1'", True),
        ("string_agg((id + 10)::text, ',')", "UPDATE t SET x = '11,31,14'", False),
        ("max(amount) * 1e-12::float8", "UPDATE t SET x = x * 2", False),
        ("(max(amount) * 1000000000000)::decimal(38, 10)", "UPDATE t SET x = x + 1", False),
        ("max(amount) + random()", "", False),
        ("max(amount), now() AS loaded_at, 0", "", True),
    ],
)
def test_only_a_real_difference_counts(db, column, change, is_exact):
    table = f"CREATE TABLE t AS SELECT person, {column} AS x FROM orders GROUP BY person;"
    found = traced(db, ORDERS + ROWS + table + change, ORDERS + table, "t.x")
    assert (found.exact, ids(found.records)) == (is_exact, ["1", "3", "4"])


def test_a_row_is_followed_as_far_as_the_database_goes(db, cli, tmp_path):
    execute(db, ORDERS + ROWS + TOTALS)
    (tmp_path / "model.sql").write_text(MODEL)
    words = ("record", "orders", "--where", "id = 2", "-m", tmp_path / "model.sql", "--db", db)
    assert cli(*words).stdout.startswith("orders (id=2)\n")
    journey = json.loads(cli(*words, "--format", "json").stdout)
    assert [one["table"] for one in journey["reached"]] == ["orders", "totals"]
    assert (journey["key"], journey["exact"]) == ({"id": "2"}, False)
    assert journey["gaps"][0].endswith("has no table doubled")


def test_a_run_may_have_built_only_some_tables(db, tmp_path):
    (tmp_path / "orders.csv").write_text("id,person,amount\n1,1,5\n")
    run(load_project({"model.sql": ORDERS + TOTALS}), db, tmp_path)
    (record,) = traced(db, DOUBLED).records
    assert (record.place, record.key) == ("orders.csv:2", {"id": "1"})
    assert read_counts(db, load_project({"model.sql": MODEL})).accounts["doubled"].kept == 1
    with pytest.raises(LineageError, match="built from a different model"):
        trace(load_project({"model.sql": MODEL.replace("> 1", "> 2")}), "twice", "true", db)


def test_the_dictionary_has_counts_and_no_value(db, cli, tmp_path):
    execute(db, BUILT.replace("(2, 2, 9)", "(2, 2, 987654321)"))
    (tmp_path / "model.sql").write_text(MODEL)
    site = tmp_path / "site"
    assert not cli("build", "-m", tmp_path / "model.sql", "--db", db, "--out", site).exit_code
    text = "".join(page.read_text(encoding="utf-8") for page in site.rglob("*.html"))
    assert "4 rows" in text
    assert "987654321" not in text


def test_the_tracer_imports_no_runtime_and_no_reader():
    program = """
import sys, lineage.tracer.trace_cell, lineage.tracer.trace_record
print([name for name in sys.modules if name.startswith(("lineage.runtime", "lineage.readers"))])"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_a_cte_with_the_tables_name_keeps_its_condition(db):
    table = """CREATE TABLE big AS WITH big AS (SELECT id FROM orders WHERE amount > 4)
        SELECT person, sum(amount) AS x FROM orders WHERE id IN (SELECT id FROM big) GROUP BY 1;"""
    found = traced(db, ORDERS + ROWS + table, ORDERS + table, "big.x")
    assert (found.exact, ids(found.records)) == (True, ["1", "4"])


def test_a_script_that_adds_the_newer_rows(db):
    declared = "CREATE TABLE t (id int, third numeric(6, 1));"
    insert = """INSERT INTO t WITH seen AS (SELECT coalesce(max(id), 0) AS id FROM t)
        SELECT id, amount / 3.0 FROM orders WHERE id > (SELECT id FROM seen);"""
    script = f"{ORDERS} {ROWS} {declared} {insert} INSERT INTO orders VALUES (5, 1, 1); {insert}"
    found = traced(db, script, ORDERS + declared + insert, "t.third", "third = 1.7")
    assert (found.doubts, ids(found.suppliers)) == ((), ["1"])


def test_a_column_of_an_enum(db):
    declared = (
        "CREATE TYPE size AS ENUM ('small', 'big'); CREATE TABLE t (id int PRIMARY KEY, s size);"
    )
    test = "s > 'small'::size" if "://" in db else "s = 'big'::size"  # DuckDB refuses an order
    view = f"CREATE VIEW v AS SELECT s AS x FROM t WHERE {test};"
    rows = "INSERT INTO t VALUES (1, 'small'), (2, 'big');"
    found = traced(db, declared + rows + view, declared + view, "v.x", "x = 'big'")
    assert (found.doubts, ids(found.suppliers)) == ((), ["2"])


def test_a_table_that_a_sequence_numbers(db):
    table = """CREATE SEQUENCE q;
        CREATE TABLE t (k int PRIMARY KEY DEFAULT nextval('q'), person int, x int);
        INSERT INTO t (person, x) SELECT person, amount FROM orders WHERE id = 4;"""
    found = traced(db, ORDERS + ROWS + table, ORDERS + table, "t.x", "k = 1")
    assert (found.doubts, ids(found.suppliers)) == ((), ["4"])
    assert not trace(load_project({"model.sql": ORDERS + table}), "t.k", "k = 1", db).exact


@pytest.mark.parametrize("query", [QUERY, "SELECT id, amount FROM orders WHERE amount > 1;"])
def test_a_table_may_still_hold_a_record_that_its_filter_now_stops(db, query):
    table = f"CREATE TABLE t AS {query}"
    execute(db, f"{ORDERS} {ROWS} {table} UPDATE orders SET amount = 0 WHERE id = 4")
    project = load_project({"model.sql": ORDERS + table})
    assert [one.table for one in follow_row(project, "orders", "id = 4", db).stale] == ["t"]
    assert follow_row(project, "orders", "id = 3", db).exact == ("GROUP" not in query)


def test_a_column_that_was_given_decimals(db):
    table = "CREATE TABLE t AS SELECT person, amount FROM orders;"
    script = f"{ORDERS} {ROWS} {table} ALTER TABLE t ALTER amount TYPE numeric(9, 2)"
    found = traced(db, script, ORDERS + table, "t.amount", "amount = 7")
    assert (found.doubts, ids(found.suppliers)) == ((), ["4"])


def test_a_version_that_an_upsert_replaced_supplies_nothing(db):
    declared = "CREATE TABLE t (person int PRIMARY KEY, amount int);"
    model = f"{ORDERS} {declared} INSERT INTO t SELECT person, amount FROM orders"
    found = traced(db, f"{ORDERS} {ROWS} {declared} INSERT INTO t VALUES (1, 7)", model, "t.amount")
    assert (found.exact, ids(found.suppliers)) == (False, ["4"])


@pytest.mark.heavy
def test_views_that_duckdb_1_stored_in_a_file_named_like_a_schema(tmp_path):
    script = """CREATE SCHEMA shop; CREATE TABLE shop.shop.t AS SELECT 1 AS id, 2 AS a, 3 AS b;
        CREATE VIEW long AS UNPIVOT shop.shop.t ON a, b INTO NAME k VALUE v"""
    program = "import duckdb, sys; duckdb.connect('shop.duckdb').execute(sys.argv[1])"
    subprocess.run([duckdb_1(), "-c", program, script], cwd=tmp_path, check=True)
    found = trace(load_project(tmp_path / "shop.duckdb"), "long.v", "k = 'b'")
    assert (found.value, found.exact, found.suppliers[0].supplying) == ("3", True, ("b",))


@pytest.mark.parametrize(
    "query",
    [
        "UNPIVOT t ON a AS Jan, b INTO NAME k VALUE v",
        "SELECT * FROM (SELECT a, b AS B FROM t) UNPIVOT (v FOR k IN (a AS Jan, b))",
    ],
)
def test_an_unpivots_label_keeps_its_case(tmp_path, query):
    db, table = str(tmp_path / "shop.duckdb"), "CREATE TABLE t (a int, b int);"
    execute(db, f"{table} INSERT INTO t VALUES (1, 2); CREATE TABLE long AS {query}")
    project = load_project({"model.sql": f"{table} CREATE TABLE long AS {query}"}, dialect="duckdb")
    found = trace(project, "long.v", "k = 'Jan'", db)
    assert (found.value, found.doubts, found.suppliers[0].supplying) == ("1", (), ("a",))


def test_a_url_in_the_wrong_place_is_not_echoed_with_its_password(cli):
    assert "(postgresql://me:***@here/db)" in cli("graph", "postgresql://me:secret@here/db").stderr
