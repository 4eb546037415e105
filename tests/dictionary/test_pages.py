"""What the pages say."""

import re
import shlex
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup

from lineage import build_graph, load_project
from lineage.dictionary import page_addresses
from lineage.dictionary.page_addresses import folder_of, slug
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.pages import Dictionary
from lineage.graph import Node, upstream
from lineage.model import EdgeKind, Location, Read
from lineage.model.dbt_nodes import Consumer, DataTest, DbtNode
from lineage.model.routine import Routine
from tests.dictionary.sites import SOURCES, body, contents, text_of
from tests.support import ROOT

FROM, HOW, ROWS = "Where it comes from", "How it is computed", "What decides its rows"
SAYS = [
    ("schemas/shop", "Tables", "shop.sales view 5 Every sale, in one layout."),
    ("schemas/shop", "Keys and relationships", "shop.purchases buyer, cents shop.buyers by buyer"),
    ("tables/shop.buyers", None, "Grain one row per buyer"),
    ("tables/shop.buyers", "Keys", "Primary key buyer Children shop.purchases"),
    ("tables/shop.buyers", "Keys", "A row that fails a key stops the run"),
    ("tables/shop.buyers", "Lineage", "shopbuyers shopsales goldtotals"),
    ("tables/shop.buyers", "Columns", "spent bigint aggregated All that was paid, in cents."),
    ("tables/shop.buyers", ROWS, "GROUP BY buyer shop.sales buyer"),
    ("tables/shop.buyers", "SQL", "SUM(cents) AS spent"),
    ("tables/shop.buyers", "Raw records", "shop.buyers no longer kept"),
    ("tables/shop.purchases", "Keys", "Parent shop.buyers by buyer"),
    ("tables/shop.purchases", "Keys", "kept with the reason in shop_audit.purchases"),
    ("tables/shop.purchases", ROWS, "its foreign key, buyer, finds no match. shop.buyers buyer"),
    ("tables/shop.purchases", "Raw records", "shop.sales carried in file, record"),
    ("tables/shop.buyers/buyer", "Where it goes", "decides the rows of shop.purchases"),
    ("tables/shop.sales_2022", "Files", "sales_2022.*"),
    ("tables/shop.sales_2022/cents", FROM, "It is read from the file's column cents"),
    ("tables/shop.sales/born", None, "Day of birth. As described at shop.sales_2022.born"),
    ("tables/shop.sales/born", FROM, "An unchanged copy of 2 raw columns: shop.sales_2022.born"),
    ("tables/shop.sales/cents", None, "Reference https://example.org/cents"),
    ("tables/shop.sales/cents", HOW, "shop.sales_2023 CAST(NULLIF(TRIM(cents), '') AS INT)"),
    ("tables/shop.buyers/born", FROM, "There: Day of birth."),
    ("tables/shop.buyers/born", "When records disagree", "Secondary shop.buyers.born_latest"),
    ("tables/shop.buyers/born", "Tags", "age comes with the value of shop.sales_2023.born"),
    ("tables/gold.totals/revenue", "Tags", "age because it depends on shop.sales_2023.born"),
    (
        "tables/gold.totals/revenue",
        FROM,
        "Computed in 3 steps from 2 raw columns: shop.sales_2022.cents shop.sales_2023.cents",
    ),
    ("tables/gold.totals/revenue", HOW, "where adult_spent is CASE WHEN born <"),
    ("tables/gold.totals/revenue", HOW, "shop.buyers.spent SUM(cents) shop.sales.cents"),
    ("tables/gold.totals/revenue", "Functions", "dollars(bigint)"),
    ("tables/gold.totals/revenue", "What steers it", "shop.buyers born (tested)"),
    (
        "tables/shop.purchases/cents",
        "Trace a value",
        """lineage trace shop.purchases.cents --where "buyer = '...' AND cents = '...'\"""",
    ),
    ("tables/shop.sales/born", "Trace a value", """--where "file = '...' AND record = '...'\""""),
]


def page_of(project, folder):
    page = Dictionary(ProjectFacts(project)).page(folder)
    return BeautifulSoup(page.body, "html.parser")


def test_the_described_share_leaves_out_the_columns_that_loading_adds():
    project = load_project({"m.yaml": "d: {tables: {t: {columns: [a, b: {description: Known}]}}}"})
    assert "50% of columns described" in page_of(project, "").text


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


@pytest.mark.parametrize("name", ["shop", "claims", "large"])
def test_each_arrow_of_a_columns_diagram_is_a_path(site, name):
    graph = build_graph(load_project(SOURCES[name]))
    tables = graph.project.tables.values()
    nodes = [Node(table.name, column) for table in tables for column in (None, *table.by_name)]
    by_address = {f"../../{folder_of(one).removeprefix('tables/')}index.html": one for one in nodes}
    arrows = 0
    for node in (one for one in nodes if one.column):
        for card in body(site(name), folder_of(node)).select(".flow a:not(.rest)"):
            listed = card.parent.parent
            near = by_address.get(listed.find_previous_sibling(class_="card").get("href"), node)
            ends = [by_address[card["href"]], near]
            source, target = ends[::-1] if listed.get("class") else ends
            is_direct = not card.find_previous_sibling("small")
            assert source in upstream(graph, target, 1 if is_direct else None).nodes
            arrows += 1
    assert arrows > 20


def test_a_page_does_not_grow_with_the_model():
    def sizes(depth):
        sums = " + ".join(f"t{n}.a" for n in range(2))
        views = (
            f"CREATE VIEW v{n + 101} AS SELECT t0.k, {sums} + r.a AS a FROM v{n + 100} t0"
            f" JOIN v{n + 100} t1 USING (k) JOIN r{n + 100} r ON r.k = t0.k;"
            f"CREATE TABLE r{n + 100} (k int, a int);"
            f"CREATE VIEW side{n + 100} AS SELECT a FROM v100;"
            for n in range(depth)
        )
        project = load_project({"m.sql": f"CREATE TABLE v100 (k int, a int);{''.join(views)}"})
        dictionary, last = Dictionary(ProjectFacts(project)), f"tables/v{depth + 100}/"
        folders = (last, f"{last}a/", "tables/v100/", "tables/v100/a/")
        return [len(re.sub(r"\d+", "", dictionary.page(folder).body)) for folder in folders]

    assert sizes(20) == sizes(60)
    assert max(sizes(20)) < 6000


def test_a_page_alone_is_the_page_of_a_whole_build():
    project = load_project(SOURCES["shop"])
    for page in Dictionary(ProjectFacts(project)).pages():
        assert Dictionary(ProjectFacts(project)).page(page.folder) == page
    assert Dictionary(ProjectFacts(project)).page("tables/none/") is None


def test_the_flag_of_duplicates_says_what_sets_it(cli, tmp_path):
    (tmp_path / "m.yaml").write_text(
        "d: {tables: {raw: {columns: [id]}, t: {create: {type: table, from: raw, select: id},"
        " columns: [quality: {type: VARCHAR DEFAULT 'PASS'}], primary_key: [id],"
        " invalid.records: {action: ignore}}}}"
    )
    page = page_of(load_project(tmp_path / "m.yaml"), "tables/t/quality/").text
    assert "key check sets it" in page
    for text in (page, cli("column", "-m", tmp_path / "m.yaml", "quality").stdout):
        assert re.search(r"(?s)DEFAULT 'PASS'.*'DUPLICATE'.* when \(id\) is repeated", text)


def test_a_table_shows_its_dbt_names_tests_consumers_and_routines():
    project = load_project({"m.sql": "CREATE TABLE t (a int, b int); CREATE VIEW v AS TABLE t"})
    at = Location("m.sql")
    tests = (DataTest("unique", "u", ("a",), "", "fail", 3), DataTest("fresh", "f", status="pass"))
    node = DbtNode("model.shop.orders", "orders", "shop", "models/marts/orders.sql")
    reads = (Read("v", "a", EdgeKind.IDENTITY),)
    project = replace(
        project,
        tables={**project.tables, "t": replace(project.tables["t"], dbt=node, tests=tests)},
        consumers={"e": Consumer("exposure", "board", "e", at, reads=reads)},
        routines={"p": Routine("nightly", "procedure", at, "postgres", "", writes=("t",))},
    )
    page = page_of(project, "tables/t/")
    said = (
        "orders in the package shop",
        "models/marts/orders.sql",
        "1 failing test",
        "fresh: pass",
    )
    for words in (*said, "3 failing rows", "board exposure", "nightly procedure"):
        assert words in page.text
    assert [page.h2.text, *(one.text for one in page.select(".columns .state"))] == [
        "Columns",
        "unique: fail",
    ]
    assert ["board" in page_of(project, f"tables/t/{one}/").text for one in "ab"] == [True, False]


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


def test_a_database_adds_counts_and_no_value(cli, tmp_path):
    model, db, out = SOURCES["shop"], tmp_path / "w.duckdb", tmp_path / "out"
    assert cli("run", "-m", model, "--db", db).exit_code == 0
    assert cli("build", "-m", model, "--db", db, "--out", out).exit_code == 0
    assert "3 rows" in text_of(out, "tables/shop.purchases")
    assert "rejected as DUPLICATE 1 kept 3" in text_of(out, "tables/shop.purchases", "Last run")
    assert "sales_2022.csv 3 rows" in text_of(out, "tables/shop.sales_2022", "Last run")
    for path, content in contents(out / "dictionary").items():
        assert "vendor" in path or not any(value in content for value in (b"7001", b"1961-02"))


SCRIPT = """CREATE TABLE raw (id int, name text);
CREATE TABLE clean (id int, name text);
CREATE TEMP TABLE trimmed AS SELECT id, trim(name) AS name FROM raw;
INSERT INTO clean SELECT id, name FROM trimmed;
DELETE FROM clean WHERE id < 0;
UPDATE clean SET name = upper(name) WHERE id > 9;
"""


def test_a_scripts_statements_are_told_in_order(cli, tmp_path):
    (tmp_path / "m.sql").write_text(SCRIPT)
    project = load_project(tmp_path / "m.sql")
    tree = cli("column", "-m", tmp_path / "m.sql", "clean.name").stdout
    column = page_of(project, "tables/clean/name/").select_one(".steps").text
    table = page_of(project, "tables/clean/").select_one("#statements + ol").text
    for text in (tree, column, table):
        assert re.findall(r"([A-Z][A-Z ]+) \w+ at \S*m\.sql:(\d)", text) == [
            ("CREATE TABLE", "3"),
            ("INSERT", "4"),
            ("DELETE", "5"),
            ("UPDATE", "6"),
        ]
    assert "Grain" not in page_of(project, "tables/clean/").text


def test_a_variable_shows_under_its_name_and_a_routines_statements_once():
    script = """CREATE TABLE t ("The key" int PRIMARY KEY, a int);
    CREATE PROCEDURE fill() LANGUAGE plpgsql AS $$ DECLARE most int; BEGIN
      SELECT max(a) INTO most FROM t;
      UPDATE t SET a = most + 1;
    END $$;
    CALL fill(); CALL fill();"""
    page = page_of(load_project({"m.sql": script}), "tables/t/a/")
    assert [sql.text for sql in page.select(".here > pre")] == ["MAX(a)", "most + 1"]
    assert "__step" not in page.text
    assert shlex.split(page.select_one(".command code").text)[-1] == """"The key" = '...'"""
