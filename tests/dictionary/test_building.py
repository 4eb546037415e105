"""The commands and the plugin, run as users run them."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.dictionary.sites import SOURCES, body, contents, text_of
from tests.hostile import write_model
from tests.support import ROOT, unavailable

SETTINGS = """
site_name: Manual
site_url: https://example.org/manual/
theme: {name: material}
nav: [index.md]
plugins: [search, lineage]
"""


@pytest.fixture
def manual(tmp_path):
    shutil.copytree(SOURCES["shop"], tmp_path / "models")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.md").write_text("# Manual\n\n[Dictionary](dictionary/index.md)")
    (tmp_path / "mkdocs.yml").write_text(SETTINGS)
    return tmp_path


def python(*arguments, cwd=None, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )


def test_builds_are_identical_whatever_the_hash_seed(tmp_path):
    for seed in "12":
        models = ("-m", SOURCES["claims"], "-m", SOURCES["awkward"])
        result = python(
            "-m", "lineage", "build", *models, "--out", tmp_path / seed, PYTHONHASHSEED=seed
        )
        assert result.returncode == 0, result.stderr
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    assert not any(str(ROOT).encode() in content for content in contents(tmp_path / "1").values())


@pytest.mark.parametrize(
    ("stop", "status"),
    [("os.kill(os.getpid(), signal.SIGINT)", 130), ("os.kill(os.getpid(), 9)", -9)],
)
@pytest.mark.posix("it sends signals")
def test_a_stopped_build_leaves_the_old_site(cli, tmp_path, stop, status):
    arguments = ["build", "-m", SOURCES["shop"], "--format", "markdown", "--out", tmp_path]
    cli(*arguments)
    before = contents(tmp_path / "dictionary")
    sabotage = (
        "import os, signal; from lineage.dictionary import pages;"
        f"pages.table_page = lambda ctx, table: {stop};"
        "from lineage.cli import main; main()"
    )
    command = [sys.executable, "-c", sabotage, *arguments]
    result = subprocess.run(command, start_new_session=True, capture_output=True, timeout=120)
    assert result.returncode == status
    assert b"Traceback" not in result.stderr
    assert contents(tmp_path / "dictionary") == before
    assert cli(*arguments).exit_code == 0
    assert list(tmp_path.glob("*/.lineage-draft-*")) == []


def test_an_unreadable_model_writes_nothing(cli, tmp_path):
    (tmp_path / "m.yaml").write_text("shop: [")
    result = cli("build", "-m", tmp_path / "m.yaml", "--out", tmp_path / "out")
    assert (result.exit_code, "m.yaml:2: error" in result.stderr) == (1, True)
    assert not (tmp_path / "out").exists()


def test_the_plugin_adds_the_dictionary_to_a_strict_build(manual):
    result = python("-m", "mkdocs", "build", "--strict", "-f", manual / "mkdocs.yml")
    assert result.returncode == 0, result.stderr
    site = manual / "site"
    page = (site / "dictionary/tables/shop.sales/born/index.html").read_text()
    assert "<title>shop.sales.born - Manual</title>" in page
    assert 'href="https://example.org/manual/dictionary/tables/shop.sales/born/"' in page
    assert "fonts.g" not in page
    assert "slot" not in page.lower()
    assert 'href="dictionary/columns/"' in (site / "index.html").read_text()
    entries = json.loads((site / "search/search_index.json").read_text())["docs"]
    assert "dictionary/tables/shop.sales/born/index.html" in [e["location"] for e in entries]


def test_it_works_under_instant_navigation(manual, server, sites_folder, visit):
    built = sites_folder / "under/instant"
    settings = SETTINGS.replace("https://example.org/manual", f"{server}/under/instant")
    features = "material, font: false, features: [navigation.instant, navigation.tabs]"
    (manual / "mkdocs.yml").write_text(settings.replace("material", features))
    assert python("-m", "mkdocs", "build", "--site-dir", built, cwd=manual).returncode == 0
    page = visit(built, "schemas/", served=True)
    # Material starts all of a page's scripts at once, so one that comes late must still run first.
    page.route("**/viewport.js", lambda route: (page.wait_for_timeout(1000), route.continue_()))
    for tab, heading in (("Manual", "Manual"), ("Dictionary", "Overview")):
        page.locator(".md-tabs").get_by_role("link", name=tab).click()
        expect(page.locator("h1")).to_contain_text(heading)
    expect(page.locator(".frame .tile").first).to_be_visible()
    page.locator(".bar").get_by_role("link", name="Schemas").click()
    page.locator(".lineage").get_by_role("link", name="totals").click()
    page.locator(".columns").get_by_role("link", name="revenue").click()
    page.locator("[data-more=steering] summary").click()
    expect(page.locator(".loaded")).to_contain_text("born")
    expect(page.locator("[role=search]:visible")).to_have_count(1)


@pytest.mark.parametrize(("options", "status"), [((), 0), (("--strict",), 1)])
def test_the_plugin_builds_faulty_sql_with_a_warning(manual, options, status):
    (manual / "models/bad.sql").write_text("CREATE VIEW v AS SELECT bron FROM shop.sales")
    result = python("-m", "mkdocs", "build", *options, cwd=manual)
    assert (result.returncode, result.stderr.count("WARNING -")) == (status, 1)
    assert 'did you mean "born"?' in result.stderr
    assert "bad.sql:1" in text_of(manual / "site", "tables/v", "Gaps")


def test_the_plugin_reports_an_unreadable_model_and_keeps_the_built_site(manual):
    shutil.rmtree(manual / "models")
    (manual / "site").mkdir()
    (manual / "site/index.html").write_text("earlier")
    result = python("-m", "mkdocs", "build", cwd=manual)
    assert result.returncode == 1
    assert "models: error" in result.stderr
    assert "Traceback" not in result.stderr
    assert (manual / "site/index.html").read_text() == "earlier"


@pytest.mark.heavy
def test_zensical_builds_the_markdown(cli, sites_folder, visit, tmp_path):
    zensical = shutil.which("zensical", path=ROOT / ".venv-zensical/bin")
    zensical = zensical or unavailable("Zensical is not installed in .venv-zensical")
    ours = tmp_path / "ours"
    models = ("-m", SOURCES["awkward"], "-m", write_model(tmp_path / "hostile"))
    assert cli("build", *models, "--format", "markdown", "--out", tmp_path / "docs").exit_code == 0
    assert cli("build", *models, "--out", ours).exit_code == 0
    settings = "site_name: Z\nnav: [index.md, dictionary/index.md]\ntheme: {font: false}\n"
    (tmp_path / "mkdocs.yml").write_text(settings)
    subprocess.run([zensical, "build", "--strict"], cwd=tmp_path, check=True, capture_output=True)
    built = shutil.copytree(tmp_path / "site", sites_folder / "under/zensical")
    for page in (ours / "dictionary").rglob("index.html"):
        folder = page.parent.relative_to(ours / "dictionary")
        if len(folder.parts) < 3 or folder.parent.name in ("copy", "notes"):  # of columns, a sample
            assert body(built, folder).text == body(ours, folder).text
    assert "{{ 6 * 7 }}" in text_of(built, "tables/notes")
    page = visit(built, "tables/copy/", served=True)
    page.locator(".columns").get_by_role("link", name="index", exact=True).click()
    page.locator("[data-more=steering] summary").click()
    expect(page.locator("[data-more=steering]")).to_contain_text("There are none")
    expect(page.locator(".lineage h1")).to_have_text("index")
    page.locator(".finder input").fill("index.md")
    expect(page.locator(".finder [role=option]")).to_have_count(3)


def test_a_site_without_nav_lists_each_topic_once_and_pages_lack_the_hidden_search(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.md").write_text("# Manual")
    (tmp_path / "m.sql").write_text("CREATE TABLE t (a int)")
    settings = "site_name: S\ntheme: material\nplugins: [search, lineage: {models: m.sql}]"
    (tmp_path / "mkdocs.yml").write_text(settings)
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q"], cwd=tmp_path, check=True)
    manual = (tmp_path / "site/index.html").read_text()
    page = (tmp_path / "site/dictionary/tables/t/a/index.html").read_text()
    assert manual.split().count("Columns") == 1
    assert ("md-search" in manual, "md-search" in page) == (True, False)
