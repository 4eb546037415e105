"""The panel of `lineage browse`: why a value is what it is, and what became of a line."""

import csv
import io
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from lineage.db import open_database

MANY = 260
NOTE = '"7, he said ""7""\n<b>7</b>"'
MODEL = {
    "model.yaml": """
shop:
  tables:
    people:
      columns:
        - id: {type: INT}
        - born: {type: DATE}
        - town
    persons:
      create: {type: table, from: people, group by: [id]}
      columns:
        - id
        - born: {source: MIN(born), tags: [pii]}
        - age: {source: "upper(MAX(CASE WHEN town = 'Ely' THEN 'OLD' END))", tags: [phi]}
        - era: {source: "CASE WHEN MIN(born) < '1950-01-01' THEN 'early' ELSE 'late' END"}
""",
    "orders.sql": """
CREATE TABLE orders (id int, note text, qty int, price int, zip text);
CREATE TABLE tips (amount int);
CREATE VIEW lines AS SELECT id, note, zip, qty * price AS cost FROM orders WHERE qty > 0;
CREATE TABLE totals AS SELECT sum(cost) + 1 AS total, max(note) AS note, min(zip) AS zip FROM lines;
CREATE TABLE tipped AS SELECT sum(amount) AS total FROM tips;
CREATE TABLE first_order AS SELECT DISTINCT ON (zip) zip, id FROM orders ORDER BY zip, id;
CREATE TABLE wiped AS SELECT id, born FROM persons;
UPDATE wiped SET born = NULL;
CREATE VIEW broken AS SELECT id FROM persons;
""",
    "data/people.csv": "id,born,town,phone\n1,1951-02-03,Ely,555-01\n1,1949-02-03,Ely,555-02\n",
    "data/orders.csv": f"id,note,qty,price,zip\n7,{NOTE},7,7,02138\n8,=1+1,2,-3,02138\n9,,0,5,1\n",
    "data/tips.csv": "amount\n" + "".join(f"{n * 7 % MANY}\n" for n in range(MANY)),
}
PRIVATE = re.compile(r"1949|1951|555-0|OLD")


def story(look, table, column=None, row=0):
    page = look(f"tables/{table}/")
    cell = f'td[data-column="{column}"]' if column else "th"
    page.locator(".grid tbody tr").nth(row).locator(cell).click(position={"x": 2, "y": 2})
    return page, page.locator(".story")


def saved(page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).click()
    return Path(download.value.path()).read_text(encoding="utf-8-sig")


def test_a_value_leads_to_its_formula_its_lines_and_any_value_on_the_way(look):
    page, told = story(look, "totals", "total")
    expect(told.locator("h1")).to_have_text("total = 44")
    expect(told.locator("svg .field.lit")).to_have_text(["qty", "price", "cost", "total"])
    expect(told.locator(".worked").nth(2)).to_contain_text("qty = 7 * price = 7 → 49")
    line = told.locator(".supplied .raw").first
    assert line.text_content() == f"7,{NOTE},7,7,02138"
    assert line.inner_html().count('<mark title="qty">7</mark>,<mark title="price">7</mark>') == 1
    expect(line.locator("mark")).to_have_count(2)

    told.get_by_role("link", name="price = -3").first.click()
    for _ in range(2):
        expect(told.locator("h1")).to_have_text("price = -3")
        expect(told.locator(".place")).to_have_text(["orders.csv:4"])
        expect(told.locator("mark")).to_have_text(["-3"])
        page.reload()
    page.go_back()
    told.get_by_text("2 rows", exact=True).click()
    told.locator(".sample").get_by_role("link", name="49").click()
    expect(told.locator("h1")).to_have_text("cost = 49")
    page.keyboard.press("Escape")
    expect(told).to_be_hidden()


def test_many_records_come_largest_first_and_by_the_page(look):
    page, told = story(look, "tipped", "total")
    expect(told.locator(".supplied h2")).to_have_text(f"Supplied by {MANY} records")
    expect(told.locator("mark")).to_have_text([str(MANY - n) for n in range(1, 6)])
    told.get_by_role("link", name="Page through all").click()
    told.get_by_role("link", name="Next").click()
    expect(told.locator("mark")).to_have_text([str(MANY - n) for n in range(51, 101)])
    told.get_by_role("link", name="Last").click()
    expect(told.locator("mark")).to_have_text([str(n) for n in range(9, -1, -1)])
    rows = list(csv.DictReader(io.StringIO(saved(page, "Records as CSV"))))
    assert {(row["line"], row["amount"]) for row in rows} == {
        (str(n + 2), str(n * 7 % MANY)) for n in range(MANY)
    }


def test_personal_values_wait_for_a_click_and_stay_out_of_files(look):
    page, told = story(look, "persons", "born")
    expect(told.locator(".supplied .place")).to_have_text(["people.csv:3"])
    expect(told.locator(".disagreeing .place")).to_have_text(["people.csv:2"])
    files = saved(page, "Save report"), saved(page, "Records as CSV")
    assert not PRIVATE.search("".join((page.url, *files)))
    told.locator(".disagreeing mark button").click()
    expect(told.locator(".disagreeing .raw")).to_have_text("1,1951-02-03,Ely,•••••")
    page.get_by_label("Show personal values").check()
    expect(told.locator(".supplied .raw")).to_have_text("1,1949-02-03,Ely,555-02")
    assert "1949-02-03" in saved(page, "Save report")


@pytest.mark.parametrize(
    "asked",
    [
        {"table": "persons", "row": '{"id": "1"}', "why": "era"},
        {"table": "persons", "row": '{"id": "1"}', "why": "age"},
        {"table": "persons", "row": '{"id": "1"}', "why": "era", "via": "0.0"},
        {"table": "persons", "row": '{"id": "1"}', "why": "born", "list": "rows:persons"},
        {"table": "persons", "row": '{"id": "1"}'},
        {"file": "people.csv", "line": "3"},
        {"table": "wiped", "row": '{"id": "1"}', "why": "born", "via": "0"},
    ],
)
def test_no_answer_holds_a_personal_value(browsed, asked):
    html = browsed.ask("story", **asked)["html"]
    assert not PRIVATE.search(re.sub(r"[0-9a-f]{24}", "", html))


@pytest.mark.parametrize(
    "query", ["CAST(born || '' AS int)", "date_part('year', born)::int * 2000000"]
)
def test_an_error_of_the_engine_names_no_personal_value(browsed, query):
    with open_database(browsed.db, write=True) as engine:
        engine.apply("DROP VIEW broken", f"CREATE VIEW broken AS SELECT {query} AS id FROM persons")
        engine.commit()
    assert not PRIVATE.search(browsed.ask("rows", table="broken")["error"])
    assert not PRIVATE.search(str(browsed.ask("story", table="broken", row='{"id":"1"}', why="id")))


def test_a_stale_row_is_named_without_its_personal_values(browsed):
    def store(born):
        with open_database(browsed.db, write=True) as engine:
            engine.execute(f"UPDATE persons SET born = '{born}'")
            engine.commit()

    store("1951-02-03")
    html = browsed.ask("story", table="persons", row='{"id": "1"}', why="born")["html"]
    store("1949-02-03")
    assert "This is not exact" in html
    assert "persons (id=1) holds born = •••••, but its query now gives •••••" in html


def test_a_line_is_followed_to_its_rows_or_to_what_stopped_it(look):
    page = look()
    page.get_by_role("link", name="Follow a line").click()
    page.get_by_label("File").fill("orders.csv")
    page.get_by_label("Line", exact=True).fill("5")
    page.keyboard.press("Enter")
    told = page.locator(".story")
    expect(told.locator(".raw")).to_have_text("9,,0,5,1")
    expect(told.locator(".stop")).to_have_text("linesfilterIt fails orders.qty > 0.")
    told.locator("li", has_text="first_order").get_by_role("link", name="Open row").click()
    expect(page.locator('.grid td[data-column="id"]')).to_have_text(["9"])
    page.get_by_label("Line", exact=True).fill("3")
    page.keyboard.press("Enter")
    expect(page.locator(".teller .failure")).to_contain_text("No record starts on this line")


def test_a_beaten_record_shows_apart_and_leads_on(look):
    page, told = story(look, "first_order", "id")
    expect(told.locator(".supplied .place")).to_have_text(["orders.csv:2"])
    told.locator(".beaten").get_by_role("link", name="orders.csv:4").click()
    expect(told.locator(".stop")).to_contain_text("not first by order")
    page.locator(".grid tbody th").first.click()
    expect(told.locator("header")).to_contain_text("What became of this row?")


def test_saved_files_keep_text_as_text(browsed):
    asked = {"table": "totals", "row": json.dumps({"total": "44"})}
    assert '"\'=1+1"' in browsed.ask("records", **asked, why="note")
    assert ',"02138"' in browsed.ask("records", **asked, why="zip")
    assert ",2,-3\r\n" in browsed.ask("records", **asked, why="total")
    report = browsed.ask("report", **asked, why="note")
    assert "&lt;b&gt;7" in report
    assert not re.search('<script|<b>7|href="[^#]|src=', report)


@pytest.mark.parametrize(
    ("asked", "error"),
    [
        ({"why": "nope"}, 'no column "nope"'),
        ({"row": '{"total": "45"}'}, "no longer has this row"),
        ({"row": '{"1=1; --": "1"}'}, "has no column"),
        ({"via": "99.0"}, "no longer on the way"),
        ({"list": "supplied:orders", "start": "-1"}, "not a whole number"),
        ({"why": None, "row": None, "file": "../model.yaml", "line": "1"}, "no file"),
    ],
)
def test_an_address_that_names_nothing_says_so(browsed, asked, error):
    cell = {"table": "totals", "row": '{"total": "44"}', "why": "total"}
    assert error in browsed.ask("story", **cell | asked)["error"]


def test_a_story_can_be_cancelled_and_asked_again(look):
    page = look("tables/totals/")
    page.route("**/ask/story", lambda route: None, times=1)
    page.locator('.grid td[data-column="total"]').click()
    page.locator(".teller").get_by_role("button", name="Cancel").click()
    page.locator(".teller").get_by_role("button", name="Try again").click()
    expect(page.locator(".story h1")).to_have_text("total = 44")
