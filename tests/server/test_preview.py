"""`lineage serve` and `mkdocs serve`, run as users run them, and edited as editors save."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection

import duckdb
import pytest
from playwright.sync_api import expect

import lineage
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.standalone_site import build_site
from tests.dictionary.conftest import browser  # noqa: F401
from tests.dictionary.sites import SOURCES, contents
from tests.support import free_port

pytestmark = pytest.mark.posix("it stops the server with a signal")

TOTALS = "/dictionary/tables/gold.totals/index.html"
MKDOCS = "site_name: M\nnav: [index.md]\nplugins: [{lineage: {db: warehouse.duckdb}}]\n"


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(SOURCES["shop"], tmp_path / "models")
    (tmp_path / ".temporary").mkdir()
    return tmp_path


def edit(path, old, new):
    """As editors do that write a draft, and rename it."""
    text = path.read_text()
    assert old in text
    (draft := path.with_name(f".{path.name}.draft")).write_text(text.replace(old, new))
    draft.replace(path)


class Served:
    def __init__(self, port, process):
        self.port, self.process, self.address = port, process, f"http://127.0.0.1:{port}"

    def get(self, path, **headers):
        connection = HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request("GET", path, headers=headers)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
        finally:
            connection.close()

    def wait_for(self, path, words):
        deadline, page = time.monotonic() + 60, ""
        while time.monotonic() < deadline and self.process.poll() is None:
            try:
                if words in (page := self.get(path)[1]):
                    return page
            except OSError:
                pass
            time.sleep(0.1)
        pytest.fail(f"{path} never showed {words!r}")


@contextmanager
def serving(folder, *options, command="lineage serve --port {}", stop=signal.SIGINT):
    """It must end without a traceback, and leave no file."""
    port, temporary = free_port(), folder / ".temporary"
    arguments = [sys.executable, "-m", *command.format(port).split(), *options]
    with (folder / "log").open("w") as log:
        variables = os.environ | {"TMPDIR": str(temporary)}
        process = subprocess.Popen(arguments, cwd=folder, stderr=log, env=variables)
    try:
        (served := Served(port, process)).wait_for("/dictionary/", "lineage")
        yield served
    finally:
        process.send_signal(stop)
        try:
            process.wait(30)
        finally:
            process.kill()
    said = (folder / "log").read_text()
    assert ("Traceback" not in said, f"127.0.0.1:{port}" in said) == (True, True), said
    assert list(temporary.iterdir()) == []


def test_it_serves_the_files_of_a_build_to_this_machine_only(folder, monkeypatch):
    monkeypatch.chdir(folder)
    build_site(ProjectFacts(lineage.load_project("models")), folder / ".site")
    with serving(folder, stop=signal.SIGTERM) as served:
        (folder / ".site/dictionary/data/site.js").unlink()  # a MkDocs site's own pages
        for path, built in contents(folder / ".site/dictionary").items():
            status, text = served.get(f"/dictionary/{path}")
            start = '<div class="page">' if path.endswith(".html") else ""
            assert (status, text[text.index(start) :].strip()) == (
                200,
                built[built.index(start.encode()) :].decode().strip(),
            )
        statuses = {"/": 302, "/dictionary/tables/shop.sales": 302, "/dictionary/../log": 404}
        assert {path: served.get(path)[0] for path in statuses} == statuses
        assert served.get(TOTALS, Host=f"localhost:{served.port}")[0] == 200
        assert served.get(TOTALS, Host="127.0.0.1.example.org")[0] == 403
        socket = {"Upgrade": "websocket", "Connection": "upgrade", "Origin": "http://example.org"}
        assert served.get("/dictionary/editions", **socket)[0] == 403
    assert served.process.returncode == 0


def test_it_follows_every_file_that_the_model_reads(folder):
    models, page = folder / "models", "/dictionary/tables/{}/".format
    with serving(folder) as served:
        (models / "new/er").mkdir(parents=True)
        (script := models / "new/er/a.sql").write_text("CREATE VIEW a AS SELECT 1 AS first;")
        served.wait_for(page("a"), "first")
        script = script.rename(models / "renamed.sql")
        served.wait_for(page("a"), "renamed.sql")
        script.write_text("\\ir ../later.sql\n")
        served.wait_for(page("a"), "no such page")
        (folder / "later.sql").write_text("CREATE VIEW b AS SELECT 1 AS included;")
        served.wait_for(page("b"), "included")
        (folder / "lineage.toml").write_text('vars = {name = "filled"}')
        edit(folder / "later.sql", "included", "${name}")
        served.wait_for(page("b"), "filled")
        edit(folder / "lineage.toml", '"filled"}', '"filled"')
        assert "not valid TOML" in served.wait_for(page("b/filled"), "last good dictionary")
        edit(folder / "lineage.toml", '"filled"', '"mended"}')
        assert "lineage-notice" not in served.wait_for(page("b"), "mended")
        script.unlink()
        (models / "begun.yaml").write_text("shop: [")
        served.wait_for(page("b"), "no such page")
        served.wait_for(TOTALS, "begun.yaml: warning: this file is passed over")


def test_it_follows_a_dbt_project_that_is_cleaned_and_compiled(folder):
    source = {"resource_type": "source", "name": "t", "source_name": "s", "schema": "raw"}
    manifest = {
        "metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"},
        "nodes": {},
        "sources": {"source.p.s.t": source},
    }
    columns = {"catalogued": {"name": "catalogued", "type": "int", "index": 1}}
    (folder / "dbt_project.yml").write_text("name: p")
    (target := folder / "target").mkdir()
    (target / "manifest.json").write_text(json.dumps(manifest))
    with serving(folder) as served:
        shutil.rmtree(target)
        served.wait_for("/dictionary/tables/raw.t/", "dbt docs generate")
        target.mkdir()
        source["description"] = "Compiled again."
        (target / "manifest.json").write_text(json.dumps(manifest))
        served.wait_for("/dictionary/tables/raw.t/", "Compiled again.")
        catalog = {"sources": {"source.p.s.t": {"columns": columns}}}
        (target / "catalog.json").write_text(json.dumps(catalog))
        served.wait_for("/dictionary/tables/raw.t/", "catalogued")


@pytest.mark.parametrize(("options", "status"), [((), 1), (("--allow-gaps",), 0)])
def test_faulty_sql_is_a_gap(folder, options, status):
    sql = "CREATE VIEW v AS SELECT hmac(bron, 'planted') FROM shop.sales"
    (folder / "models/bad.sql").write_text(sql)
    with serving(folder, *options) as served:
        page = served.wait_for("/dictionary/tables/v/index.html", 'id="gaps"')
    assert ("did you mean" in page, "planted" in page) == (True, False)
    assert served.process.returncode == status
    assert "1 gap, with 1 error" in (folder / "log").read_text()


def test_counts_are_marked_as_older_until_the_next_run(folder, db):
    def run():
        lineage.run(lineage.load_project(folder / "models"), db)

    with serving(folder, "--db", db) as served:
        served.wait_for(TOTALS, "lineage run")
        run()
        assert "lineage-notice" not in served.wait_for(TOTALS, "Run 1,")
        edit(folder / "models/marts.sql", "AS revenue", "AS takings")
        page = served.wait_for(TOTALS, "takings")
        assert ("older than the model</span>" in page, "error" in page) == (True, False)
        unchanged = served.get("/dictionary/tables/shop.sales/")[1]
        assert ("4 rows" in unchanged, "older than the model</span>" in unchanged) == (True, False)
        run()
        assert "older than" not in served.wait_for(TOTALS, "Run 2,")


def test_counts_that_cannot_be_read_are_a_warning_and_no_change(folder):
    db = str(folder / "warehouse.duckdb")
    lineage.run(lineage.load_project(folder / "models"), db)
    with duckdb.connect(db) as connection:
        connection.execute("CREATE TABLE theirs (id int)")
    (folder / "models/v.sql").write_text("CREATE VIEW v AS SELECT lacking FROM theirs")
    with serving(folder, "--db", db) as served:
        edit(folder / "models/marts.sql", "AS revenue", "AS takings")
        assert "2 warnings" in served.wait_for(TOTALS, "takings")
    assert (folder / "log").read_text().count("Read the model") <= 1


def test_a_run_waits_for_a_reader_of_the_database(folder):
    project, db = lineage.load_project(folder / "models"), str(folder / "warehouse.duckdb")
    lineage.run(project, db)
    code = (
        f"import duckdb, time; c = duckdb.connect({db!r}, True); print(flush=True); time.sleep(0.3)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        assert lineage.run(project, db).accounts["shop.sales"].kept == 4


def test_the_open_page_reloads_and_keeps_its_place(folder, browser):  # noqa: F811
    model, faults = folder / "models/model.yaml", []
    with (
        serving(folder) as served,
        browser.new_page(viewport={"width": 900, "height": 400}) as page,
    ):
        page.on("pageerror", faults.append)
        page.goto(f"{served.address}/dictionary/tables/shop.buyers/")
        page.get_by_placeholder("Filter the columns").fill("spent")
        page.get_by_text("All tables upstream").click()
        listed, notice = page.locator("[data-more=upstream] table"), page.locator(".lineage-notice")
        listed.scroll_into_view_if_needed()
        top = page.evaluate("scrollY")
        edit(model, "in cents.", "in pence.")
        expect(page.locator(".columns tr:has(td):visible")).to_contain_text(["in pence."])
        expect(listed).to_be_in_viewport()
        expect(page.locator(".columns tr:has(td):visible")).to_have_count(1)
        page.wait_for_function(f"scrollY === {top}")
        assert top > 0

        edit(model, "shop:\n", "shop: [<b>\n")
        expect(notice).to_contain_text("last good dictionary")
        expect(notice.locator("pre").first).to_be_visible()
        expect(page.locator("h1")).to_have_text("buyers")
        (folder / "models/empty.sql").write_text("CREATE VIEW w AS SELECT x FROM elsewhere")
        edit(model, "shop: [<b>\n", "shop:\n")
        expect(notice.locator("summary")).to_have_text("1 warning.")
        notice.click()
        expect(notice.locator("pre")).to_contain_text("elsewhere", use_inner_text=True)

        page.goto(f"{served.address}/dictionary/tables/w/x/")
        edit(folder / "models/empty.sql", "SELECT x", "SELECT y")
        page.get_by_role("link", name="Go to w").click()
        expect(page.locator(".columns a")).to_have_text(["y"])
    assert faults == []


def test_mkdocs_serve_writes_only_the_pages_that_changed(folder):
    (folder / "docs/dictionary").mkdir(parents=True)
    (folder / "docs/index.md").write_text("# Manual")
    (folder / "docs/dictionary/own.txt").write_text("The user's.")
    (folder / "mkdocs.yml").write_text(MKDOCS)
    lineage.run(lineage.load_project(folder / "models"), folder / "warehouse.duckdb")

    def written():
        (site,) = (folder / ".temporary").glob("mkdocs_*/dictionary/tables")
        return {str(p.parent.relative_to(site)): p.stat().st_mtime_ns for p in site.rglob("*.html")}

    command = "mkdocs serve --dev-addr 127.0.0.1:{}"
    with serving(folder, command=command, stop=signal.SIGTERM) as served:
        before = written()
        edit(folder / "models/marts.sql", "AS revenue", "AS takings")
        assert "older than the model" in served.wait_for(TOTALS, "takings")
        assert served.get("/dictionary/tables/gold.totals/takings/index.html")[0] == 200
        assert served.get("/dictionary/tables/gold.totals/revenue/")[0] == 404
        assert served.get("/dictionary/tables/shop.sales/")[0] == 200
        assert "takings" in served.get("/dictionary/data/tables/gold.totals.js")[1]
        after = written()
        changed = {name for name in before | after if before.get(name) != after.get(name)}
        assert {"gold.totals", "gold.totals/revenue", "gold.totals/takings"} <= changed
        assert not [name for name in changed if name.startswith("shop.sales")]
        assert served.get("/dictionary/own.txt") == (200, "The user's.")
        lineage.run(lineage.load_project(folder / "models"), folder / "warehouse.duckdb")
        assert "older than" not in served.wait_for(TOTALS, "Run 2,")
        edit(folder / "models/model.yaml", "shop:\n", "shop: [\n")
        assert "takings" in served.wait_for(TOTALS, "last good dictionary")
