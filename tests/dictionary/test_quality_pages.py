"""The pages that show rules, routing and failure rates, in a real browser."""

import shutil

import pytest

import lineage
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.standalone_site import build_site
from tests.dictionary.sites import body, text_of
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
        ["reserved_coercible", "rejects"],
        ["reserved_within_stock", "flags"],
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
    assert "DUPLICATE rejects the row 2 of 30 6.7%".split() in rows(page, ".rates tr")


def test_counts_agree_from_page_to_page(show, folder):
    totals = show("quality").locator("h2:has-text('silver.stock_level') + .totals > *")
    assert totals.all_inner_texts() == [
        "17 rows judged",
        "12 kept",
        "5 rejected",
        "2 of the kept are flagged",
    ]
    assert text_of(folder.parent, "tables/silver.stock_level", "Last run").endswith(
        "came in 21 left out as deduplicated 4 rejected as quarantined 5 kept 12"
    )
    assert text_of(folder.parent, "tables/claims.people", "Last run").endswith(
        "No later run has changed it. Rows Run 1 came in 51 left out as NULL GROUP KEY 1 "
        "merged into the same group as another 32 kept 18"
    )


KEYED = """
d:
  schema: d
  header: true
  tables:
    t:
      columns: [{id: {type: INT}}]
      primary_key: [id]
      invalid.records: {action: INSERT, target: {table: rejects}}
"""


def test_a_run_is_told_from_the_totals_and_a_mended_fault_is_no_alarm(tmp_path):
    (tmp_path / "data/t").mkdir(parents=True)
    (tmp_path / "model.yaml").write_text(KEYED)
    project, db = lineage.load_project(tmp_path / "model.yaml"), str(tmp_path / "w.duckdb")

    def deliver(name, ids):
        (tmp_path / f"data/t/{name}.csv").write_text("\n".join(["id", *ids]))
        lineage.run(project, db, replace=True)
        build_site(ProjectFacts(project, db), site := tmp_path / f"site{ids}")
        alarms = body(site, "quality").select(".doubt, .fate, .bars:not(.lost)")
        return text_of(site, "tables/d.t", "Last run"), text_of(site, "quality"), alarms

    assert deliver("a", "1")[2] == []
    deliver("b", "223")
    last_run, quality, alarms = deliver("c", "45")
    assert "Run 3 All 3 files came in 2 6 rejected as DUPLICATE 0 1 kept 2 5" in last_run
    assert (quality.startswith("1 of 2 checks found"), bool(alarms)) == (True, True)
    last_run, quality, alarms = deliver("b", "23")
    assert "loaded 3 files. Rows Run 4 came in 5 kept 5" in last_run  # a keyed table loads anew
    assert (quality.startswith("2 checks passed"), alarms) == (True, [])


def test_the_checks_that_pass_open_on_a_click(show):
    page = show("quality")
    passed = page.get_by_text("reserved_coercible")
    assert not passed.is_visible()
    page.locator("summary", has_text="checks passed").first.click()
    assert passed.is_visible()


def test_no_value_from_the_data_is_in_the_site(folder):
    text = "".join(path.read_text() for path in folder.rglob("*.html"))
    assert not [value for value in ("Imke", "Rotterdam", "LATCH") if value in text]
