"""The pages that show rules, routing and failure rates, in a real browser."""

import shutil

import pytest

import lineage
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.standalone_site import build_site
from tests.support import MODELS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two runs of the inventory and the claims, with markup in a pattern."""
    root = tmp_path_factory.mktemp("quality")
    for name in ("inventory", "claims"):
        shutil.copytree(MODELS / name, root / "models" / name)
    spec = root / "models/inventory/model.yaml"
    spec.write_text(spec.read_text().replace("<= on_hand", "<= on_hand AND sku <> '<img src=x>'"))
    project, db = lineage.load_project(root / "models"), str(root / "warehouse.duckdb")
    late = root / "models/inventory/data/wms_stock/2026-03-04.csv"
    late.rename(root / "late")
    lineage.run(project, db)
    (root / "late").rename(late)
    lineage.run(project, db)
    build_site(ProjectFacts(project, db), root / "site")
    return root / "site/dictionary"


@pytest.fixture
def show(browser, folder):
    page = browser.new_page()
    yield lambda path: page.goto((folder / path / "index.html").as_uri()) and page
    page.close()


def rows(page, selector):
    return [text.split() for text in page.locator(selector).all_inner_texts()]


def test_a_fields_page_has_its_path_its_chain_and_its_rules(show):
    page = show("tables/silver.stock_level/reserved")
    chain = ["bronze.wms_stock", "$.reserved", 'coalesce("0")', "to_int", "bigint"]
    assert page.locator(".chain li").all_inner_texts() == chain
    assert [row[:2] for row in rows(page, ".judged tr")[1:]] == [
        ["reserved_coercible", "quarantine"],
        ["reserved_within_stock", "flag"],
    ]
    assert "<img src=x>" in page.locator(".judged").inner_text()


def test_the_routing_diagram_adds_up(show):
    stages = show("tables/silver.stock_level").locator(".routing .stage")
    counts = zip(
        *(stages.locator(part).all_text_contents() for part in (".title", ".count")), strict=True
    )
    assert dict(counts) == {
        "Bronze": "21",
        "Superseded": "4",
        "Deduped": "17",
        "Rejected": "5",
        "Kept": "12",
        "Flagged": "2",
    }


def test_the_quality_page_charts_both_languages_by_run(show):
    page = show("quality")
    bars = page.locator(".rates tr", has_text="on_hand_coercible").locator("g title")
    rates = [text.rpartition("UTC: ")[2] for text in bars.all_text_contents()]
    assert rates == ["0 of 15, 0.0%", "1 of 17, 5.9%"]
    assert ["DUPLICATE", "journal", "2", "of", "30", "6.7%"] in rows(page, ".rates tr")


def test_no_value_from_the_data_is_in_the_site(folder):
    text = "".join(path.read_text() for path in folder.rglob("*.html"))
    assert not [value for value in ("Imke", "Rotterdam", "LATCH") if value in text]
