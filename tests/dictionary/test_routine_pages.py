"""The pages of routines and of dbt's consumers, and the ways to them."""

import json

import pytest
from playwright.sync_api import expect

from lineage import load_project
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.standalone_site import build_site
from tests.dictionary.sites import body, contents, text_of

SCRIPT = """\
CREATE TABLE visits (id int, ssn text);
CREATE TABLE people (id int PRIMARY KEY, token text);
CREATE TABLE changes (id int);
CREATE PROCEDURE refresh() LANGUAGE plpgsql AS $$
DECLARE least_id int := 1;
BEGIN
  CREATE TEMP TABLE fresh AS SELECT id, hmac(ssn, 'planted', 'sha256') AS token FROM visits;
  INSERT INTO people SELECT id, token FROM fresh ON CONFLICT (id) DO UPDATE SET token = '<img>';
END $$;
CREATE PROCEDURE nightly(name text) LANGUAGE plpgsql AS $$
BEGIN
  CALL refresh();
  CALL refresh();
  EXECUTE 'DELETE FROM ' || name;
END $$;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO changes SELECT NEW.id; RETURN NEW; END $$;
CREATE TRIGGER noting AFTER INSERT ON people FOR EACH ROW EXECUTE FUNCTION note();
"""


def entry(kind, name, *parents, **others):
    known = {"resource_type": kind, "name": name, "original_file_path": "models/shop.yml"}
    return {f"{kind}.p.{name}": known | {"depends_on": {"nodes": parents}} | others}


MANIFEST = {
    "metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"},
    "nodes": entry("model", "orders", schema="s", compiled_code="SELECT 1 AS id, 2 AS cents")
    | entry("test", "positive", "model.p.orders")
    | entry("test", "whole", "model.p.orders"),
    "semantic_models": entry(
        "semantic_model",
        "sales",
        "model.p.orders",
        measures=[{"name": "paid", "agg": "sum", "expr": "cents * 2 * 3"}],
    ),
    "metrics": entry(
        "metric",
        "takings",
        "semantic_model.p.sales",
        label="Takings",
        type_params={"input_measures": [{"name": "paid"}], "measure": {"name": "paid"}},
    ),
    "exposures": entry(
        "exposure",
        "board",
        "model.p.orders",
        "metric.p.takings",
        label="<b>Board</b>",
        url="javascript:alert(1)",
        owner={"name": "Ada"},
    ),
}
RESULTS = {
    "args": {"which": "test"},
    "results": [
        {"unique_id": "test.p.positive", "status": "fail", "failures": 3},
        {"unique_id": "test.p.whole", "status": "pass"},
    ],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routines")
    (folder / "manifest.json").write_text(json.dumps(MANIFEST))
    (folder / "run_results.json").write_text(json.dumps(RESULTS))
    (folder / "etl.sql").write_text(SCRIPT)
    project = load_project([folder / "manifest.json", folder / "etl.sql"])
    build_site(ProjectFacts(project), folder / "site")
    return folder / "site"


@pytest.mark.parametrize(
    ("folder", "heading", "words"),
    [
        ("routines/refresh", None, "Writes changes people"),
        ("routines/refresh", None, "Called by nightly procedure"),
        ("routines/refresh", "Statements", "fresh from visits etl.sql:7 INSERT people from fresh"),
        ("routines/refresh", "Code", "hmac(ssn, '***', 'sha256')"),
        ("routines/nightly", None, "Calls refresh procedure"),
        ("routines/nightly", "Gaps", "etl.sql:14"),
        ("routines/noting", None, "Runs on writes to people"),
        ("routines/note", None, "Called by refresh procedure noting trigger"),
        ("tables/visits", None, "Read by"),
        ("consumers/metric.p.takings", "Definition", "sum(cents * 2 * 3)"),
        ("consumers/metric.p.takings", "What it reads", "s.orders cents value"),
        ("consumers/metric.p.takings", "Used by", "<b>Board</b> exposure"),
        ("consumers/exposure.p.board", "What it reads", "s.orders any of its columns"),
        ("quality", "dbt tests", "fail: 1 pass: 1 s.orders positive: fail"),
    ],
)
def test_what_a_page_says(built, folder, heading, words):
    assert words in text_of(built, folder, heading)


def test_each_statement_is_listed_once_and_no_secret_or_markup_gets_out(built):
    page = body(built, "routines/refresh")
    assert [one.text for one in page.select(".steps small")] == ["etl.sql:7", "etl.sql:8"]
    assert page.find("h2", string="Gaps") is None
    pages = b"".join(text for path, text in contents(built).items() if "assets/" not in path)
    assert not [
        one for one in (b"planted", b"<img>", b'href="javascript', b"__step") if one in pages
    ]


def test_they_are_reached_from_columns_search_and_their_lists(built, visit):
    page = visit(built, "tables/people/token/")
    page.locator(".steps a", has_text="refresh").first.click()
    expect(page.locator("h1")).to_have_text("refresh")
    expect(page.locator("pre .keyword").first).to_have_text("CREATE")
    for typed, title in (("nightly", "nightly"), ("takings", "Takings")):
        page.locator(".finder input").fill(typed)
        page.locator(".finder [role=option]", has_text=title).first.click()
        expect(page.locator("h1")).to_have_text(title)
    page.get_by_text("All tables upstream").click()
    page.locator("[data-more] a", has_text="s.orders").click()
    page.locator("a.chip", has_text="Board").click()
    expect(page.locator("h1")).to_have_text("<b>Board</b>")
    for tab, typed, found in (("Consumers", "ada", "Board"), ("Routines", "trigger", "noting")):
        page.locator(".bar").get_by_role("link", name=tab).click()
        page.wait_for_selector("output", state="attached")
        page.locator("[data-filter]").fill(typed)
        expect(page.locator(".filterable tr:has(td):visible")).to_contain_text([found])
        expect(page.locator(".filterable tr:has(td):visible")).to_have_count(1)
