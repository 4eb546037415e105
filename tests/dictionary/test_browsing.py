"""Search, the index and the frame of the pages, in Chromium."""

import pytest
import yaml
from mkdocs.commands.build import build
from mkdocs.config import load_config
from playwright.sync_api import expect

from lineage import load_project
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.write_pages import write_markdown
from tests.dictionary.sites import CLIPBOARD, SOURCES

PAGES = ["", "columns/", "schemas/claims/", "tables/claims.people/", "tables/claims.people/dob/"]


def test_search_ranks_and_forgives(visit):
    page = visit("shop", "tables/shop.sales/")
    assert page.evaluate("Lineage.data.size") == 0
    for query, first in [
        ("born", "bornin"),
        ("BORN_L", "born_latestin buyers"),
        ("latest born", "born_latestin buyers"),
        ("totals", "totalsin gold"),
        ("bornLatest", "born_latestin buyers"),
        ("sales_2023.cents", "centsin sales_2023"),
        ("bornlatest", "born_latestin buyers"),
        ("all paid", "spentin buyers"),
        ("revneue", "revenuein totals"),
        ("byuers", "buyersin shop"),
        ("revenu totls", "revenuein totals"),
        ("age", "revenuein totals"),
    ]:
        page.locator(".finder input").fill(query)
        expect(page.locator(".finder [role=option]").first).to_contain_text(first)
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
    page.keyboard.press("Control+k")
    page.keyboard.type("revenue")
    page.locator(".finder [role=option]", has_text="revenue").click()
    expect(page.locator(".lineage h1")).to_have_text("revenue")


def test_a_long_list_of_results_scrolls_on_and_goes_on_in_the_index(visit):
    page = visit("large")
    page.locator(".finder input").fill("c")
    page.locator(".finder [role=option]").nth(29).scroll_into_view_if_needed()
    expect(page.locator(".finder [role=option]").nth(59)).to_be_attached()
    page.get_by_role("link", name="Filter the columns").click()
    expect(page.get_by_label("Name or description")).to_have_value("c")
    expect(page.locator(".column-index tbody tr")).to_have_count(80)


@pytest.mark.parametrize(
    ("is_plugin", "directory_urls", "served"),
    [(True, False, False), (True, True, True), (False, True, True)],
    ids=["disk", "instant navigation", "markdown"],
)
def test_a_users_site_has_one_box_that_finds_its_pages_too(
    visit, sites_folder, server, tmp_path, is_plugin, directory_urls, served
):
    (tmp_path / "docs").mkdir()
    if not is_plugin:
        write_markdown(ProjectFacts(load_project(SOURCES["shop"])), tmp_path / "docs")
    (tmp_path / "docs/guide.md").write_text("# Guide\n\n## Refunds\n\nAsk the *treasurer*.\n")
    site = sites_folder / "under" / tmp_path.name
    settings = {
        "site_name": "Ours",
        "site_url": f"{server}/under/{site.name}/",
        "theme": {"name": "material", "font": False, "features": ["navigation.instant"] * served},
        "nav": ["guide.md"],
        "use_directory_urls": directory_urls,
        "plugins": ["search", *[{"lineage": {"models": str(SOURCES["shop"])}}] * is_plugin],
    }
    (tmp_path / "mkdocs.yml").write_text(yaml.dump(settings))
    build(load_config(str(tmp_path / "mkdocs.yml"), site_dir=str(site)))

    page = visit(site, served=served)
    page.locator(".tile a", has_text="buyers").click()
    expect(page.locator(".panel h2")).to_have_text("buyers")
    page.go_back()
    expect(page.locator(".panel")).to_be_hidden()
    page.locator(".bar").get_by_role("link", name="Columns").click()
    expect(page.locator(".column-index tbody tr").first).to_be_visible()
    expect(page.locator("[role=search]:visible")).to_have_count(1)
    page.keyboard.press("/")
    page.keyboard.type("tresurer")
    page.keyboard.press("Enter")
    expect(page.locator("h2#refunds")).to_be_visible()
    expect(page.locator(".finder")).to_have_count(0)


def test_the_index_filters_on_several_values_and_keeps_them_in_the_address(visit):
    page = visit("shop", "columns/")
    status = page.locator(".column-index [role=status]")
    expect(status).to_contain_text("columns")
    for name, value, total in [
        ("type", "date", "5 columns"),
        ("tag", "age", "4 columns"),
        ("layer", "silver", "3 columns"),
        ("table", "shop.buyers", "2 columns"),
        ("table", "shop.sales", "3 columns"),
    ]:
        page.locator(f"select[name={name}]").select_option(value)
        expect(status).to_have_text(total)
    page.get_by_role("button", name="Remove table shop.buyers").click()
    expect(status).to_have_text("1 column")
    page.go_back()
    expect(status).to_have_text("3 columns")
    page.get_by_label("Name or description").fill("latest")
    page.reload()
    expect(status).to_have_text("1 column")
    page.locator(".column-index a.name").click()
    expect(page.locator(".lineage h1")).to_have_text("born_latest")


def test_the_index_is_paged_and_sorts_naturally(visit):
    page = visit("large", "columns/")
    names, tables = page.locator(".column-index a.name"), page.locator(".column-index .chip")
    expect(names).to_have_count(100)
    assert tables.all_text_contents()[:33] == [f"step{n}" for n in range(33)]
    page.get_by_role("button", name="Next").first.click()
    expect(names).to_have_text([f"c{n}" for n in range(4, 50)])
    page.get_by_label("Page", exact=True).first.select_option("1")
    expect(names).to_have_count(100)
    for first in ("reader0", "wide"):
        page.get_by_role("button", name="Table", exact=True).click()
        expect(tables.first).to_have_text(first)


def test_without_javascript_links_lead_everywhere(visit):
    page = visit("shop", java_script_enabled=False)
    expect(page.locator(".explorer button:visible")).to_have_count(0)
    expect(page.get_by_text("Reads shop.buyers")).to_be_visible()
    page.locator(".lineage-diagram a", has_text="sales_2023").click()
    page.locator(".columns a", has_text="cents").click()
    expect(page.locator(".lineage h1")).to_have_text("cents")
    page.locator(".bar").get_by_role("link", name="Columns").click()
    page.locator("dt:text-is('spent') + dd a").click()
    expect(page.locator(".lineage h1")).to_have_text("spent")


def test_the_trace_command_is_copied(visit):
    page = visit("shop", "tables/shop.buyers/born/", True, permissions=CLIPBOARD)
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == '''lineage trace shop.buyers.born --where "buyer = '...'"'''


def test_pages_fit_a_phone_and_remember_light_or_dark(visit, site):
    page = visit("claims", color_scheme="dark", viewport={"width": 360, "height": 740})
    expect(page.locator(".bar")).to_have_css("background-color", "rgb(30, 33, 41)")
    page.get_by_role("button", name="Light or dark").click()
    for folder in PAGES:
        page.goto((site("claims") / "dictionary" / folder / "index.html").as_uri())
        expect(page.locator(".bar")).to_have_css("background-color", "rgb(255, 255, 255)")
        assert page.locator("html").evaluate("e => e.scrollWidth <= e.clientWidth"), folder
