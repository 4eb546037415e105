"""Search, the index and the pages themselves, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.dictionary.sites import CLIPBOARD

PAGES = ["", "columns/", "schemas/claims/", "tables/claims.people/", "tables/claims.people/dob/"]
OVERFLOWING_LABELS = """() => [...document.querySelectorAll(".box")].flatMap((box) => {
  const width = box.querySelector(".body").getBBox().width;
  const ends = (text) => text.getBBox().x + text.getBBox().width;
  return [...box.querySelectorAll("text")].filter((text) => ends(text) > width)
    .map((text) => text.textContent);
})"""


def test_search_puts_exact_names_first(visit):
    page = visit("shop")
    options = page.locator(".finder [role=option]")
    for query, first, total in [
        ("born", "bornshop.buyers", 5),
        ("BORN_L", "born_latestshop.buyers", 1),
        ("sales_2023.cents", "centsshop.sales_2023", 1),
        ("paid all", "spentshop.buyers", 1),
        ("totals", "totalsgold.totals", 3),
    ]:
        page.locator(".finder input").fill(query)
        expect(options.first).to_contain_text(first)
        expect(options).to_have_count(total)
    page.locator(".finder input").fill("no such thing")
    expect(page.get_by_text("Nothing matches.")).to_be_visible()


@pytest.mark.parametrize("served", [False, True], ids=["disk", "sub-path"])
def test_search_by_keyboard_and_by_mouse(visit, served):
    page = visit("shop", "tables/shop.sales/cents/", served)
    page.keyboard.press("/")
    page.keyboard.type("born")
    expect(page.locator(".finder [role=option]")).to_have_count(5)
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.locator(".lineage h1")).to_have_text("born_latest")
    page.wait_for_load_state()
    page.locator(".finder input").fill("revenue")
    page.locator(".finder [role=option]").click()
    expect(page.locator(".lineage h1")).to_have_text("revenue")


def test_descriptions_do_not_squeeze_names_onto_two_lines(visit):
    page = visit("claims", "columns/#layer=silver", viewport={"width": 1100, "height": 800})
    links = page.locator(".filtered td > a")
    expect(links.first).to_be_visible()
    assert max(links.evaluate_all("all => all.map((a) => a.getBoundingClientRect().height)")) < 30


def test_the_index_filters_and_keeps_its_filters_in_the_address(visit):
    page = visit("shop", "columns/")
    status = page.locator(".filtered [role=status]")
    for name, value, total in [
        ("type", "date", "5 columns"),
        ("tag", "age", "4 columns"),
        ("layer", "silver", "3 columns"),
        ("table", "shop.buyers", "2 columns"),
    ]:
        page.locator(f"select[name={name}]").select_option(value)
        expect(status).to_have_text(total)
    page.get_by_label("Name or description").fill("latest")
    page.reload()
    expect(status).to_have_text("1 column")
    expect(page.locator(".whole-index")).to_be_hidden()
    page.locator(".filtered a.name").click()
    expect(page.locator(".lineage h1")).to_have_text("born_latest")


def test_a_long_list_of_results_goes_on_in_the_index(visit):
    page = visit("large")
    page.locator(".finder input").fill("c")
    page.get_by_role("link", name="See all columns").click()
    expect(page.get_by_label("Name or description")).to_have_value("c")
    expect(page.locator(".filtered tbody tr")).to_have_count(81)


def test_without_javascript_links_lead_everywhere(visit):
    page = visit("shop", java_script_enabled=False)
    expect(page.locator(".toolbar")).to_be_hidden()
    expect(page.locator(".finder")).to_be_hidden()
    page.locator(".lineage-diagram a", has_text="sales_2023").click()
    page.locator(".columns a", has_text="cents").click()
    page.locator(".lineage-diagram a", has_text="revenue").click()
    expect(page.locator(".lineage h1")).to_have_text("revenue")
    page.locator(".bar").get_by_role("link", name="Columns").click()
    page.locator("dt:text-is('spent') + dd a").click()
    expect(page.locator(".lineage h1")).to_have_text("spent")


def test_the_trace_command_is_copied(visit):
    page = visit("shop", "tables/shop.buyers/born/", True, permissions=CLIPBOARD)
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == '''lineage trace shop.buyers.born --where "buyer = '...'"'''


@pytest.mark.parametrize(("scheme", "paper"), [("light", "255, 255, 255"), ("dark", "30, 33, 41")])
def test_pages_fit_a_phone_in_light_and_dark(visit, site, scheme, paper):
    page = visit("claims", color_scheme=scheme, viewport={"width": 360, "height": 740})
    expect(page.locator(".box .body").first).to_have_css("fill", f"rgb({paper})")
    for folder in PAGES:
        page.goto((site("claims") / "dictionary" / folder / "index.html").as_uri())
        assert page.locator(".lineage").evaluate("e => e.scrollWidth <= e.clientWidth"), folder
        assert page.evaluate(OVERFLOWING_LABELS) == []
