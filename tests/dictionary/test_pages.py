"""What the pages say."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from lineage import build_graph, load_project
from lineage.dictionary import page_addresses
from lineage.dictionary.page_addresses import folder_of, slug
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.pages import Dictionary, overview
from lineage.graph import Node, downstream, upstream
from tests.dictionary.sites import SOURCES, body, contents, text_of
from tests.support import ROOT

SAYS = [
    ("", None, "7 tables"),
    ("", "Silver tables", "shop.sales view 5 Every sale, in one layout."),
    (
        "tables/shop.buyers",
        None,
        "Grain one row per buyer Primary key buyer Children shop.purchases",
    ),
    ("tables/shop.buyers", "Neighbours", "Reads shop.sales Read by gold.totals"),
    ("tables/shop.buyers", "Columns", "spent bigint aggregation All that was paid, in cents."),
    ("tables/shop.buyers", "What decides its rows", "GROUP BY buyer shop.sales buyer"),
    ("tables/shop.buyers", "Validation", "A row that fails stops the run"),
    ("tables/shop.buyers", "SQL", "SUM(cents) AS spent"),
    ("tables/shop.purchases", None, "Parent shop.buyers by buyer"),
    ("tables/shop.purchases", "Validation", "kept with the reason in shop_audit.purchases"),
    ("tables/shop.purchases", "Row provenance", "shop.sales carried in file, record"),
    ("tables/shop.sales_2022", "Files", "sales_2022.*"),
    ("tables/shop.sales_2022/cents", None, "Read from the file's column cents"),
    ("tables/shop.sales/born", None, "Day of birth. Inherited from shop.sales_2022.born"),
    ("tables/shop.sales/cents", None, "Reference https://example.org/cents"),
    (
        "tables/shop.sales/cents",
        "Expression",
        "CAST(NULLIF(TRIM(cents), '') AS INT) shop.sales_2023",
    ),
    ("tables/shop.buyers/born", "Disambiguation", "Secondary shop.buyers.born_latest"),
    ("tables/shop.buyers/born", "Tags", "age flows from shop.sales_2023.born"),
    ("tables/shop.buyers/born", "Row provenance", "shop.buyers no longer kept"),
    ("tables/gold.totals/revenue", "Tags", "age steered by shop.sales_2023.born"),
    ("tables/gold.totals/revenue", "Expression", "adult_spent CASE WHEN born <"),
    ("tables/gold.totals/revenue", "Functions", "dollars(bigint)"),
    ("tables/gold.totals/revenue", "Lineage", "conditional shop.buyers.born"),
    (
        "tables/shop.purchases/cents",
        "Trace a value",
        """lineage trace shop.purchases.cents --where "buyer = '...' AND cents = '...'\"""",
    ),
    ("tables/shop.sales/born", "Trace a value", """--where "file = '...' AND record = '...'\""""),
    ("schemas/shop", "Keys and relationships", "shop.purchases buyer, cents shop.buyers by buyer"),
]


def test_the_described_share_leaves_out_the_columns_that_loading_adds():
    project = load_project({"m.yaml": "d: {tables: {t: {columns: [a, b: {description: Known}]}}}"})
    assert "50% of columns described" in next(Dictionary(ProjectFacts(project)).topic_pages()).body


@pytest.mark.parametrize(("folder", "heading", "words"), SAYS)
def test_a_page_says(site, folder, heading, words):
    assert words in text_of(site("shop"), folder, heading)


@pytest.mark.parametrize("name", SOURCES)
def test_the_independent_checker_finds_no_fault(site, cli, tmp_path, name):
    model = SOURCES[name]
    if isinstance(model, dict):
        (model := tmp_path / "large.sql").write_text(SOURCES[name]["large.sql"])
    (tmp_path / "graph.json").write_text(cli("graph", "-m", model, "--format", "json").stdout)
    checker = (sys.executable, ROOT / "tests/check_site.py", site(name), tmp_path / "graph.json")
    result = subprocess.run(checker, capture_output=True, text=True)
    # It would put these at plain addresses, where they cannot be.
    unsafe = ("/index.html ", "/index.md ", "/.. ", "/name. ", "/.git ", "/longlong")
    faults = result.stdout.splitlines()[:-1]
    assert [f for f in faults if not (name == "awkward" and any(u in f for u in unsafe))] == []
    assert result.stdout.endswith(f"{len(faults)} faults\n")


@pytest.mark.parametrize("name", ["shop", "awkward"])
def test_the_text_of_a_path_links_all_of_it(site, name):
    graph = build_graph(load_project(SOURCES[name]))
    for node in (node for node in graph.columns if node.column is not None):
        path = {*upstream(graph, node).nodes, *downstream(graph, node).nodes}
        links = {link["href"] for link in body(site(name), folder_of(node)).select(".hops a")}
        expected = {f"../../../{folder_of(other)}index.html" for other in path}
        assert links == (expected if len(path) > 1 else set())


def test_every_name_has_a_page_of_its_own_on_any_file_system(site):
    project = load_project(SOURCES["awkward"])
    nodes = [Node(t.name, c) for t in project.tables.values() for c in (None, *t.by_name)]
    assert len({folder_of(node).casefold() for node in nodes}) == len(nodes)
    for node in nodes:
        heading = body(site("awkward"), folder_of(node)).h1.text
        assert heading == (node.column or project.tables[node.table].relation)
    assert slug("index") == "index"


def test_on_windows_the_name_of_a_device_gets_a_slug(monkeypatch):
    monkeypatch.setattr(page_addresses, "sys", SimpleNamespace(platform="win32"))
    names = ["con", "aux.orders", "com1", "contact"]
    assert [name for name in names if slug.__wrapped__(name) == name] == ["contact"]


def test_an_index_that_outgrows_a_page_goes_on_in_order(monkeypatch):
    monkeypatch.setattr(overview, "_PAGE_BYTES", 2000)
    facts = ProjectFacts(load_project(SOURCES["shop"]))
    pages = [page for page in Dictionary(facts).topic_pages() if page.title == "Columns"]
    names = [part.partition("<")[0] for page in pages for part in page.body.split("<dt>")[1:]]
    assert len(pages) > 1
    assert names == sorted({name for t in facts.project.tables.values() for name in t.by_name})


def test_a_database_adds_counts_and_no_value(cli, tmp_path):
    model, db, out = SOURCES["shop"], tmp_path / "w.duckdb", tmp_path / "out"
    assert cli("run", "-m", model, "--db", db).exit_code == 0
    assert cli("build", "-m", model, "--db", db, "--out", out).exit_code == 0
    assert "3 rows" in text_of(out, "tables/shop.purchases")
    assert "1 25.0% kept 3" in text_of(out, "tables/shop.purchases", "Last run")
    assert "loaded from sales_2022.csv 3" in text_of(out, "tables/shop.sales_2022", "Last run")
    for path, content in contents(out / "dictionary").items():
        assert "vendor" in path or not any(value in content for value in (b"7001", b"1961-02"))
