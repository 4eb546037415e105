"""A federation's equal rows: merged, counted, and never missing from a total unasked."""

import duckdb
import pytest

import lineage
from lineage.compiler.merged_rows import merge_audits

MODEL = """
shop:
  schema: shop
  tables:
    sales_1: {columns: [{item: TEXT}, {amount: INT}]}
    sales_2: {columns: [{item: TEXT}, {amount: INT}]}
    sales:
      create: {type: view, from: [sales_*]}
      columns: [item, amount]
"""
TOTAL = "CREATE VIEW shop.total AS SELECT sum(amount) AS amount FROM shop.sales;"


@pytest.fixture
def shop(house):
    house.model(MODEL)
    house.file("sales_1.csv", "item,amount\nA,5\nA,5\n")
    house.file("sales_2.csv", "item,amount\nA,5\n")
    return house


def account(shop):
    found = lineage.run(lineage.load_project(shop.folder), shop.db).accounts["shop.sales"]
    return found.rows_in, found.kept, found.dropped


def test_merged_rows_are_counted(shop):
    assert "dropped: merged 2" in shop.run()
    assert account(shop) == (3, 1, {"merged": 2})


@pytest.mark.parametrize(("distinct", "total", "kept"), [("true", 5, 1), ("false", 15, 3)])
def test_a_total_of_merged_rows_stops_until_the_model_decides(shop, distinct, total, kept):
    shop.run()
    shop.script(TOTAL)
    message = shop.refusal()
    assert "shop.total sums or counts" in message
    assert "merged: 2" in message
    assert "`distinct: false`" in message
    shop.edit("from: [sales_*]", f"from: [sales_*], distinct: {distinct}")
    shop.run()
    assert shop.rows("shop.total") == [(total,)]
    assert account(shop)[:2] == (3, kept)


def test_a_total_runs_until_a_file_brings_an_equal_row(shop):
    shop.script(TOTAL)
    shop.file("sales_1.csv", "item,amount\nB,7\n")
    shop.run()
    assert shop.rows("shop.total") == [(12,)]
    shop.file("sales_1/late.csv", "item,amount\nA,5\n")
    assert "merged: 1" in shop.refusal()


@pytest.mark.parametrize(("setting", "kept"), [("", 2), (", distinct: true", 1)])
def test_one_branch_merges_only_if_asked(shop, setting, kept):
    shop.edit("from: [sales_*]", f"from: [sales_1]{setting}")
    assert account(shop)[:2] == (2, kept)


def test_the_script_stops_too():
    project = lineage.load_project({"model.yaml": MODEL, "total.sql": TOTAL})
    (script,) = lineage.compile_project(project, lineage.Target.SQL)
    created, _, rest = script.content.partition("-- shop.sales ")
    with duckdb.connect() as connection:
        connection.execute(created)
        connection.execute("INSERT INTO shop.sales_1 VALUES ('A', 5, 'f', 2), ('A', 5, 'f', 3)")
        with pytest.raises(duckdb.Error, match="sales_merged_rows"):
            connection.execute(f"-- {rest}")


def test_distinct_outside_a_federation_is_an_error():
    model = MODEL.replace("from: [sales_*]", "from: sales_1, distinct: true")
    with pytest.raises(lineage.LineageError, match="only a federation"):
        lineage.load_project({"model.yaml": model})


FUNCTIONS = """
SET search_path = shop;
CREATE FUNCTION total() RETURNS bigint LANGUAGE sql AS 'SELECT sum(amount) FROM shop.sales';
CREATE FUNCTION amounts() RETURNS TABLE (n int) LANGUAGE sql AS 'SELECT amount FROM shop.sales';
CREATE VIEW copied AS SELECT * FROM sales;
CREATE VIEW pairs AS SELECT DISTINCT item, amount FROM sales;
"""
COUNTING = [
    "SELECT count(*) FROM sales",
    "SELECT item, avg(amount) FROM copied GROUP BY item",
    "SELECT sum(amount) OVER () FROM sales",
    "SELECT string_agg(item, ',') FROM (SELECT item FROM sales UNION ALL SELECT 'x') AS s",
    "WITH a AS (SELECT * FROM sales), b AS (SELECT * FROM a) SELECT count(*) FROM b",
    "SELECT sum(s.amount) FROM sales_1 AS s JOIN sales USING (item)",
    "SELECT item FROM sales GROUP BY item HAVING count(*) > 1",
    "SELECT (SELECT count(*) FROM sales) AS n",
    "SELECT ARRAY(SELECT item FROM sales) AS items",
    "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY amount) FROM sales",
    "SELECT total()",
    "SELECT sum(n) FROM amounts()",
]
NOT_COUNTING = [
    "SELECT * FROM copied",
    "SELECT min(amount), max(item), bool_or(amount > 1), count(DISTINCT item) FROM sales",
    "SELECT array_agg(DISTINCT item ORDER BY item) FROM sales",
    "SELECT count(*) FROM pairs",
    "SELECT sum(most) FROM (SELECT max(amount) AS most FROM sales GROUP BY item) AS s",
    "SELECT count(*) FROM (SELECT item FROM sales UNION SELECT 'x') AS s",
    "SELECT sum(amount) FROM sales_1 WHERE item IN (SELECT item FROM sales)",
    "SELECT max(n) FROM amounts()",
]


@pytest.mark.parametrize("query", COUNTING + NOT_COUNTING)
def test_only_what_repeats_would_change_needs_a_decision(query):
    script = f"{FUNCTIONS} CREATE VIEW asked AS {query};"
    project = lineage.load_project({"model.yaml": MODEL, "views.sql": script})
    assert bool(merge_audits(project.tables["shop.sales"], project)) == (query in COUNTING)
