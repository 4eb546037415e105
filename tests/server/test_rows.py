"""A table's rows in a browser, on both engines."""

import json
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from lineage.db import open_database
from tests.support import MODELS

pytestmark = pytest.mark.posix("it stops the server with a signal")

SQL = """
CREATE TABLE till (id int, shop text, amount numeric(8,2));
CREATE TABLE sales AS SELECT id, replace(shop, '~', '') AS shop, amount FROM till;
CREATE VIEW shops AS SELECT shop FROM sales;
CREATE TABLE odd AS SELECT
    CAST(id AS float8) / 3 AS "a ""b", CAST(id AS real) / CAST(7 AS real) AS "Order",
    amount / 8 AS part,
    TIMESTAMP '2024-01-01 10:00:00.5' + id * INTERVAL '1 hour' AS "at",
    id * INTERVAL '1 day' AS span,
    ARRAY[shop, 'it''s "x"', NULL] AS list, CAST('{"a": [1, "\\\\"]}' AS jsonb) AS doc,
    convert_to(shop, 'UTF8') AS bytes, id > 2 AS is_late, NULLIF(id, 2) AS maybe, '<b>\\''' AS mark
FROM sales WHERE id < 5;
CREATE TABLE many AS SELECT n FROM generate_series(1, 100100) AS g (n);
CREATE VIEW slow AS SELECT 1 AS n;
"""
SHOPS = ["North", "south", "~", ""]
SALES = "".join(f"{n},{SHOPS[n % 4]},{n * 1.5}\n" for n in range(1, 61))
PEOPLE = """
clinic:
  schema: clinic
  tables:
    forms:
      columns:
        - ssn: {type: text}
        - ward: {type: text}
    people:
      create: {type: table, from: forms}
      primary_key: [code]
      invalid.records: {action: insert, target: {schema: audit}}
      columns:
        - code: {source: upper(ssn), tags: [PHI]}
        - ward
"""
INVENTORY = MODELS / "inventory"
MODEL = {
    "m.sql": SQL,
    "clinic.yaml": PEOPLE,
    "data/till.csv": f"id,shop,amount\n{SALES}",
    "data/forms.csv": "ssn,ward\nkx-11,A\nkx-22,B\nkx-22,C\n",
} | {str(f.relative_to(INVENTORY)): f.read_text() for f in INVENTORY.rglob("*.*")}


def cells(page, column):
    return page.locator(f'.grid td[data-column="{column}"]')


def view(page):
    return {name: values[0] for name, values in parse_qs(urlsplit(page.url).query).items()}


def filter_by(page, column, text):
    page.get_by_label(f"Filter {column}", exact=True).fill(text)
    page.keyboard.press("Enter")


def column(browsed, name, **asked):
    found = browsed.ask("rows", **asked)
    at = [one["name"] for one in found["columns"]].index(name)
    return [row["cells"][at] for row in found["rows"]]


def test_pages_sorts_and_filters_have_addresses(look):
    page = look("tables/sales/amount/")
    page.get_by_text("See its values").click()
    told = page.locator(".pager output")
    expect(told).to_have_text("Rows 1–25 of 60")
    assert cells(page, "shop").all_inner_texts()[:3] == ["south", "empty", "NULL"]
    page.get_by_role("button", name="Next").click()
    expect(cells(page, "id").first).to_have_text("26")
    for first in ("1", "60"):
        page.get_by_title("Sort by amount").click()
        expect(cells(page, "id").first).to_have_text(first)
    filter_by(page, "shop", "SOU")
    expect(told).to_have_text("Rows 1–15 of 15")
    page.reload()
    expect(cells(page, "id").first).to_have_text("57")
    page.go_back()
    expect(cells(page, "id").first).to_have_text("60")
    expect(page.get_by_label("Filter shop")).to_have_value("")
    filter_by(page, "id", "many")
    expect(page.get_by_role("alert")).to_contain_text("holds numbers")
    page.get_by_role("button", name="Show all rows").click()
    expect(cells(page, "id").first).to_have_text("1")


def test_a_click_or_the_keyboard_names_a_cell_or_a_row(look):
    page = look()
    page.locator(".invitation .chip").first.click()
    expect(page.locator(".grid td").first).to_be_visible()
    page = look("tables/sales/")
    cells(page, "id").first.focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert (view(page)["why"], json.loads(view(page)["row"])["id"]) == ("shop", "2")
    expect(page.locator(".grid [aria-selected]")).to_have_text("empty")
    page.locator(".grid tbody th").first.click()
    assert view(page).keys() == {"table", "row"}
    page.go_back()
    expect(page.locator(".grid [aria-selected]")).to_have_text("empty")


FILTERS = {
    ("shop", "NULL"): 15,
    ("shop", "!NULL"): 45,
    ("shop", "="): 15,
    ("shop", "=north"): 0,
    ("shop", "!=North"): 45,
    ("shop", "!th"): 30,
    ("id", "1"): 1,
    ("id", "<2.4"): 2,
    ("id", ">= -99999999999999999999"): 60,
    ("amount", "4.5"): 1,
    ("amount", ">88.499"): 2,
}


def test_filters(browsed):
    counts = {f: browsed.ask("count", table="sales", filters=dict([f])) for f in FILTERS}
    assert counts == {f: {"total": total} for f, total in FILTERS.items()}


def test_pages_of_equal_rows_and_of_a_large_table_lose_none(browsed):
    shops = [s for n in (1, 2, 3) for s in column(browsed, "shop", table="shops", page=n)]
    assert shops == [""] * 15 + ["North"] * 15 + ["south"] * 15 + [None] * 15
    assert column(browsed, "n", table="many", page=4004) == [*map(str, range(100076, 100101))]
    assert column(browsed, "n", table="many", sort="n", desc=True)[0] == "100100"


def test_a_row_of_any_types_is_found_again(browsed):
    found = browsed.ask("rows", table="odd")
    for row in found["rows"]:
        assert browsed.ask("rows", table="odd", only=row["name"])["rows"] == [row]
    assert "error" not in browsed.ask("story", table="odd", row=row["name"], why="maybe")
    for one in found["columns"]:
        asked = {"sort": one["name"], "filters": {one["name"]: "!7777"}}
        assert len(browsed.ask("rows", table="odd", **asked)["rows"]) == 4


def test_a_personal_value_is_sent_only_when_it_is_clicked(browsed, look):
    for table in ("clinic.forms", "clinic.people", "audit.people"):
        sent = browsed.ask("rows", table=table)
        assert sent["rows"]
        assert "kx-" not in json.dumps(sent).lower()
    page = look("tables/clinic.people/")
    filter_by(page, "code", "kx-22")
    expect(cells(page, "ward")).to_have_text(["B"])
    assert "kx-" not in page.content().lower()
    page.locator(".grid .masked").click()
    expect(cells(page, "code")).to_have_text(["KX-22"])
    cells(page, "ward").click()
    assert "kx-" not in page.url.lower()
    assert "error" in browsed.ask("reveal", masked=view(page)["row"])


def test_each_rule_leads_to_as_many_rows_as_it_counts(browsed, look):
    page = look("quality/")
    links = page.locator(".rates a")
    assert links.count() > 5
    for href, text in links.evaluate_all(
        "all => all.map((a) => [a.href, a.closest('tr').cells[3].innerText])"
    ):
        asked = {name: values[0] for name, values in parse_qs(urlsplit(href).query).items()}
        found = browsed.ask("count", table=href.split("/")[-2], **asked)
        assert (href, found) == (href, {"total": int(text.split()[0])})
    page.locator('.rates a[href*="__reject"]').first.click()
    place = [cells(page, name).first.inner_text() for name in ("_file", "_record")]
    cells(page, "raw").first.click()
    assert [view(page)["file"], view(page)["line"]] == place


@pytest.mark.slow
def test_a_row_of_an_entity_with_rejects_can_be_followed(browsed):
    row = browsed.ask("rows", table="gold.mart_stock")["rows"][0]
    assert "Reached 1 table" in browsed.ask("story", **row["opens"])["html"]


@contextmanager
def changed(path, text):
    old = path.read_text()
    path.write_text(text(old))
    yield
    path.write_text(old)


@pytest.mark.slow
def test_edits_and_runs_show_while_it_serves(browsed, look):
    page = look("tables/later/", is_live=True)
    with changed(browsed.model / "m.sql", lambda sql: f"{sql} CREATE VIEW later AS SELECT 7 AS n;"):
        expect(page.locator(".unbuilt")).to_contain_text("not built yet")
        browsed.run()
        expect(cells(page, "n")).to_have_text(["7"])


def test_a_request_waits_for_a_run(browsed, look):
    page = look("tables/sales/")
    expect(page.locator(".pager output")).to_contain_text("of 60")
    with open_database(browsed.db, write=True):
        page.get_by_role("button", name="Next").click()
        expect(page.locator(".rows .working")).to_contain_text("A run")
    expect(cells(page, "id").first).to_have_text("26")


@pytest.mark.slow
def test_a_value_is_hidden_as_soon_as_the_model_redacts_it(browsed, look):
    page = look("tables/silver.stock_level__reject/", is_live=True)
    file = browsed.model / "model.yaml"
    assert "Visser" not in json.dumps(browsed.ask("rows", table="bronze.wms_stock"))
    expect(cells(page, "raw").first).to_contain_text("scanner")
    with changed(file, lambda text: text.replace("[$.counted_by]", "[$.counted_by, $.scanner]")):
        expect(cells(page, "raw").first).not_to_contain_text("scanner")
        asked = {"table": "silver.stock_level__reject"}
        assert "scanner" not in json.dumps(browsed.ask("rows", **asked))
        assert "redacted" in browsed.ask("rows", **asked, filters={"raw": "S1"})["error"]
        names = [one["name"] for one in browsed.ask("rows", table="bronze.wms_stock")["columns"]]
        assert "scanner" not in names


def test_a_long_query_gives_way_to_a_run_and_is_cancelled_in_the_engine(browsed, look):
    def define(query):
        with open_database(browsed.db, write=True) as engine:  # refused while a query runs
            engine.apply("DROP VIEW slow", f"CREATE VIEW slow AS {query}")
            engine.commit()

    endless = "SELECT max((a.n + b.n + c.n) % 7) AS n FROM many AS a, many AS b, many AS c"
    define(endless)
    page = look("tables/slow/")
    expect(page.locator(".rows .working time")).to_contain_text("s")
    page.get_by_text("Cancel").click()
    # On DuckDB the next request waits for that one, and on PostgreSQL a writer does.
    assert browsed.ask("count", table="sales") == {"total": 60}
    define(endless)
    if "://" not in browsed.db:
        page.get_by_text("Try again").click()
        expect(page.locator(".rows .working time")).to_contain_text("s")
        define("SELECT 8 AS n")
        expect(cells(page, "n")).to_have_text(["8"])
