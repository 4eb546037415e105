"""The explorer, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from lineage import build_graph, load_project
from lineage.graph import downstream, upstream
from tests.dictionary.sites import CLIPBOARD, SOURCES

REVENUE = "#open=gold.totals&table=gold.totals&column=revenue"
LIT = """() => [...document.querySelectorAll(".field.lit[data-column]")]
    .map((row) => `${row.dataset.table}.${row.dataset.column}`)"""
WHOLE_PATH = {
    "gold.totals.revenue",
    "shop.buyers.spent",
    "shop.buyers.born",
    *(f"shop.sales{year}.{name}" for year in ("", "_2022", "_2023") for name in ("cents", "born")),
}
anywhere = pytest.mark.parametrize("served", [False, True], ids=["disk", "sub-path"])


def settled(page):
    expect(page.locator(".lineage-diagram[aria-busy]")).to_have_count(0)
    return page


def lit(page):
    return set(settled(page).evaluate(LIT))


def titles(page):
    return set(settled(page).locator(".box .name").all_text_contents())


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settled(page)


@anywhere
def test_a_table_opens_on_demand_and_a_column_lights_its_path(visit, served):
    page = visit("shop", served=served)
    assert page.evaluate("[...Lineage.data.keys()]") == []
    press(page, "Columns of gold.totals")
    assert page.evaluate("[...Lineage.data.keys()]") == ["tables", "tables/gold.totals"]
    press(page, "revenue")
    assert lit(page) == WHOLE_PATH
    page.mouse.move(0, 0)
    expect(page.locator(".box:not(.lit)").first).to_have_css("opacity", "0.42")
    press(page, "revenue")
    assert lit(page) == set()
    press(page, "Columns of gold.totals")
    expect(page.locator("[data-column]")).to_have_count(0)


@pytest.mark.parametrize("name", ["claims", "awkward"])
def test_every_path_is_the_one_that_the_graph_gives(visit, name):
    graph = build_graph(load_project(SOURCES[name]))
    page = visit(name, "#dashed=0")
    nodes = [node for node in graph.columns if node.column is not None]
    found = settled(page).evaluate(
        """async (nodes) => {
          const graph = await Lineage.openGraph();
          const paths = [];
          for (const [table, column] of nodes) {
            const state = {table, column, open: [], whole: [], show: [], dashed: 1};
            const scene = await Lineage.scene(graph, state, new Map(), "");
            paths.push([...scene.lit].map((node) => [node.table.name, node.column]));
          }
          return paths;
        }""",
        list(map(list, nodes)),
    )
    for node, path in zip(nodes, found, strict=True):
        assert set(map(tuple, path)) == {
            *upstream(graph, node).nodes,
            *downstream(graph, node).nodes,
        }


def test_a_path_steps_one_hop_at_a_time(visit):
    page = settled(visit("shop", REVENUE))
    press(page, "One hop fewer upstream")
    press(page, "One hop fewer upstream")
    assert lit(page) == {"gold.totals.revenue", "shop.buyers.spent", "shop.buyers.born"}
    press(page, "One more hop upstream")
    assert len(lit(page)) == 5
    press(page, "shop.buyers.spent")
    expect(page.locator(".details a")).to_have_text("shop.buyers.spent")
    press(page, "One hop fewer downstream")
    assert "gold.totals.revenue" not in lit(page)
    page.locator(".details a").click()
    expect(page.locator(".lineage h1")).to_have_text("spent")
    page.get_by_role("link", name="Explore this path").click()
    page.wait_for_url(re.compile("shop.buyers/index.html"))
    expect(page.locator(".field.focus")).to_have_text("spent")


def test_a_table_steps_to_further_neighbours_and_years_unfold(visit):
    page = visit("shop", "tables/shop.buyers/")
    assert titles(page) == {"sales", "buyers", "totals"}
    press(page, "One more hop upstream")
    press(page, "One hop fewer downstream")
    assert titles(page) == {"sales_*", "sales", "buyers"}
    expect(page.get_by_role("button", name="One more hop upstream")).to_be_disabled()
    press(page, "Unfold sales_*")
    assert titles(page) == {"sales_2022", "sales_2023", "sales", "buyers"}
    press(page, "Reset")
    assert titles(page) == {"sales", "buyers", "totals"}
    assert "#" not in page.url


def test_dashed_edges_switch_off(visit):
    page = settled(visit("shop", REVENUE))
    expect(page.locator(".edge.dashed.lit")).to_have_count(1)
    page.get_by_label("Dashed edges").uncheck()
    assert lit(page) == {name for name in WHOLE_PATH if "born" not in name}
    expect(page.locator(".edge.dashed")).to_have_count(0)


@anywhere
def test_the_view_pans_zooms_and_travels_in_the_address(visit, served):
    page = settled(visit("shop", REVENUE, served, permissions=CLIPBOARD))
    picture, place = page.locator(".viewport svg"), "e => [e.scrollLeft, e.scrollWidth]"
    width = picture.bounding_box()["width"]
    for _ in range(3):
        press(page, "Zoom in")
    page.locator(".viewport").hover()
    page.keyboard.down("Control")
    page.mouse.wheel(0, -50)
    page.keyboard.up("Control")
    page.wait_for_function(f"document.querySelector('.viewport svg').clientWidth > {2.2 * width}")

    page.locator(".box a.head").nth(1).hover()  # a drag that starts on a link does not follow it
    box, left = page.locator(".box a.head").nth(1).bounding_box(), picture.bounding_box()["x"]
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 - 60, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
    assert picture.bounding_box()["x"] == pytest.approx(left - 60, abs=2)

    page.get_by_label("Dashed edges").uncheck()
    press(page, "Copy link")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    address = page.evaluate("navigator.clipboard.readText()") if served else page.url
    other = visit("shop", "#" + address.partition("#")[2], served)
    assert lit(other) == lit(page)
    expect(other.get_by_label("Dashed edges")).not_to_be_checked()
    seen = page.locator(".viewport").evaluate(place)
    assert other.locator(".viewport").evaluate(place) == pytest.approx(seen, abs=2)
    press(page, "Fit")
    assert picture.bounding_box()["width"] <= width


def test_the_keyboard_alone_explores(visit):
    page = visit("shop", "tables/gold.totals/")

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("(wanted) => document.activeElement.matches(wanted)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to(".toggle[data-table='gold.totals']")
    page.keyboard.press("Enter")
    expect(page.locator(".toggle[aria-expanded=true]")).to_be_focused()
    tab_to("[data-column=revenue]")
    page.keyboard.press("Space")
    assert lit(page) == WHOLE_PATH
    expect(page.locator(".field.focus")).to_be_focused()
    page.keyboard.press("+")
    expect(page.locator(".viewport.zoomed")).to_be_visible()
    page.keyboard.press("Escape")
    assert lit(page) == set()


def test_large_boxes_fold_and_unfold(visit):
    page = visit("large", "tables/wide/")
    assert titles(page) == {"wide", "*"}
    press(page, "Unfold *")
    assert len(titles(page)) == 14
    press(page, "Columns of wide")
    expect(page.locator("[data-column]")).to_have_count(29)
    page.locator("[data-action=whole]").click()
    expect(page.locator("[data-column=c49]")).to_have_count(1)


def test_an_address_that_is_out_of_date_shows_what_it_can(visit):
    page = visit("shop", "#open=gone&table=gold.totals&column=gone&up=x&view=a_b&show=__proto__")
    assert "totals" in titles(page)
    assert lit(page) == set()
