"""What a page loads on demand, its filter and its contents, in Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from lineage import load_project
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.standalone_site import build_site
from lineage.model import EdgeKind, Location, Read
from lineage.model.dbt_nodes import Consumer

RAW = [f"r{n}" for n in range(10)]
CASE = " ".join(f"WHEN a = {n} THEN 'a rather long label {n}'" for n in range(4))
MODEL = "\n".join(
    [
        f"CREATE TABLE raw (k int, flag int, {', '.join(f'{name} int' for name in RAW)});",
        "CREATE TABLE keys (k int);",
        f"CREATE VIEW s0 AS SELECT k, {' + '.join(RAW)} AS a FROM raw WHERE flag = 1;",
        *(f"CREATE VIEW s{n + 1} AS SELECT k, a * {n + 2} AS a FROM s{n};" for n in range(6)),
        "CREATE VIEW copied AS SELECT a FROM s6 JOIN keys USING (k);",
        "CREATE VIEW last AS SELECT a FROM copied;",
        f"CREATE VIEW labels AS SELECT CASE {CASE} END AS label FROM last WHERE a > 0;",
        *(f"CREATE VIEW reader{n} AS SELECT a FROM last;" for n in range(17)),
        *(f"CREATE VIEW bad{n} AS SELECT nothing{n} FROM apart;" for n in range(12)),
        f"CREATE VIEW ranked AS SELECT rank() OVER (ORDER BY {', '.join(RAW)}) AS n FROM raw;",
        "CREATE TABLE apart (k int);",
    ]
)


@pytest.fixture(scope="module")
def built(sites_folder):
    reads = (Read("last", "a", EdgeKind.IDENTITY),)
    consumers = {
        f"m{n}": Consumer("metric", f"m{n}", f"m{n}", Location("m.sql"), reads=reads)
        for n in range(7)
    }
    project = replace(load_project({"m.sql": MODEL}, allow_gaps=True), consumers=consumers)
    build_site(ProjectFacts(project), sites_folder / "under/lists")
    return sites_folder / "under/lists"


def opened(page, kind):
    details = page.locator(f"[data-more={kind}]")
    details.locator("summary").click()
    return details


def test_each_list_of_a_column_opens_and_loads_nothing_before(visit, built):
    page = visit(built, "tables/last/a/")
    assert page.locator("script[src*='/data/']").count() == 0
    expect(page.locator(".answer")).to_contain_text("7 steps from 10 raw columns")
    expect(opened(page, "sources").locator("a.name")).to_have_text(RAW[4:])
    expect(opened(page, "steps").locator("pre")).to_have_text(["a * 3", "a * 2", " + ".join(RAW)])
    expect(opened(page, "copies").locator(".chip")).to_have_text(["copied"])
    steering = opened(page, "steering").locator("tr")
    expect(steering).to_have_text(["s6join key:k", "keysjoin key:k", "rawfilter:flag"])
    steered = opened(page, "steered").locator("tr")
    expect(steered).to_have_text(["labelstested:labelfilter:(rows)"])
    expect(opened(page, "consumers").locator("tr")).to_have_count(7)
    steering.get_by_role("link", name="flag").click()
    expect(page.locator("h1")).to_have_text("flag")


def test_the_diagrams_rest_opens_a_list_that_can_be_filtered(visit, built):
    page = visit(built, "tables/last/a/", served=True)
    page.locator(".flow").get_by_text("and 15 more").click()
    readers = page.locator("[data-more=readers]")
    expect(readers.locator("tr")).to_have_count(18)
    readers.locator("input").fill("reader16")
    expect(readers.locator("tr:visible")).to_have_count(1)
    page = visit(built, "tables/ranked/n/")
    page.locator(".flow").get_by_text("and 5 more").click()
    expect(page.locator("[data-more=steering] tr a.name")).to_have_text(RAW)


def test_a_list_that_fails_to_load_says_so_and_tries_again(browser, built):
    page = browser.new_page()
    page.route("**/data/**", lambda route: route.abort())
    page.goto((built / "dictionary/tables/last/a/index.html").as_uri())
    expect(opened(page, "copies").get_by_role("alert")).to_contain_text("Could not load")
    page.unroute("**/data/**")
    opened(page, "copies")
    expect(opened(page, "copies").locator(".chip")).to_have_text(["copied"])
    page.close()


def test_a_tables_filter_contents_and_lists(visit, built):
    page = visit(built, "tables/raw/", viewport={"width": 1300, "height": 500})
    page.get_by_label("Filter the columns").fill("INTEGER r3")
    expect(page.locator(".columns tr:visible a")).to_have_text(["r3"])
    page.locator(".contents").get_by_role("link", name="Lineage").click()
    expect(page.locator("#lineage")).to_be_in_viewport()
    expect(page.locator(".contents a").first).to_be_in_viewport()
    expect(opened(page, "downstream").locator(".chip")).to_have_count(28)
    page = visit(built, "tables/s1/")
    expect(opened(page, "upstream").locator("tr")).to_have_text(["directlys0", "2 tables awayraw"])


def test_sql_is_coloured_and_a_long_case_gets_lines(visit, built):
    sql = visit(built, "tables/labels/label/").locator(".here pre")
    expect(sql.locator(".string")).to_have_count(4)
    assert sql.inner_text().split() == f"CASE {CASE} END".split()
    assert len(sql.inner_text().splitlines()) == 6


def test_many_gaps_are_told_by_kind_and_can_be_filtered(visit, built):
    page = visit(built, "gaps/")
    expect(page.locator("dt")).to_have_text(["12 errors like"])
    page.get_by_label("Filter the gaps").fill("bad11")
    page.locator(".gaps tr:visible").get_by_role("link", name="bad11").click()
    expect(page.locator(".doubt")).to_contain_text("Its code has an error")
    expect(page.locator(".doubt")).to_contain_text("nothing11")


def test_without_javascript_a_page_still_answers_and_leads_on(visit, built):
    page = visit(built, "tables/last/a/", java_script_enabled=False)
    expect(page.locator(".answer a")).to_have_count(4)
    page.locator("dd").get_by_role("link", name="copied.a").click()
    page.locator(".flow").get_by_role("link", name="s5").click()
    expect(page.locator(".here pre")).to_have_text("a * 6")


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (820, "light"), (1400, "dark")])
def test_pages_fit_the_window_and_follow_its_scheme(visit, built, width, scheme):
    page = visit(built, "gaps/", viewport={"width": width, "height": 700}, color_scheme=scheme)
    for folder in ("tables/last", "tables/last/a", "tables/s0/a", "gaps", "schemas/public"):
        page.goto((built / "dictionary" / folder / "index.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width, folder
        cut = "all => all.filter((one) => one.scrollWidth > one.clientWidth).length"
        assert page.locator(".lineage-diagram, .card").evaluate_all(cut) == 0, folder
    paper = {"dark": "rgb(30, 33, 41)", "light": "rgb(255, 255, 255)"}[scheme]
    expect(page.locator("html")).to_have_css("background-color", paper)
