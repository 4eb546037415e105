"""Users' text stays text: one hostile model, through every command and into every medium."""

import csv
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, suppress
from xml.etree import ElementTree

import pygraphviz
import pytest
from bs4 import BeautifulSoup
from markdown import markdown
from markdown_it import MarkdownIt
from mkdocs.config import load_config
from playwright.sync_api import expect

from lineage import load_project, run
from lineage.cli import main
from lineage.dictionary.diagrams.boxes import xml_text
from lineage.dictionary.page_addresses import folder_of, slug
from lineage.graph import Node
from tests.dictionary.sites import body, contents
from tests.hostile import ALL, FILE, MARKUP, STEP, TABLE, TEXTS, quoted, write_model

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
OUR_COLOURS = re.compile(r"\x1b\[[\d;]+m")
NAME = quoted(TABLE)
ESCAPES = next(text for text in TEXTS if "\x1b" in text)
TRACE = f"trace shown.joined --where 'id = {TEXTS.index(ESCAPES)}'"
WORKFLOW = f"workflows/{slug('<b>.cwl')}/"
PAGES = ["", "columns", "schemas/public", "quality", "workflows", WORKFLOW, "tables/notes"]
PAGES += ["tables/notes/note", "tables/silver.remark", "tables/silver.remark/said"]
PAGES += ["tables/gold.mart_talk", folder_of(Node(NAME, None)), folder_of(Node(NAME, MARKUP))]
RECORD = f"record {shlex.quote(f'notes/{FILE}:2')}"


def on_terminal(folder, command):
    """What the command shows with both of its streams on a terminal, less our own colours."""

    class Terminal(io.TextIOWrapper):
        def isatty(self):
            return True

    screen = Terminal(io.BytesIO(), encoding="utf-8", write_through=True)
    with chdir(folder), pytest.MonkeyPatch.context() as patch, suppress(SystemExit):
        patch.setattr(sys, "stdout", screen)
        patch.setattr(sys, "stderr", screen)
        patch.setenv("TERM", "dumb")  # no progress bars, which move the cursor
        main(shlex.split(command))
    return OUR_COLOURS.sub("", screen.buffer.getvalue().decode())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The model, its database, an earlier version of it, and one with a fault."""
    folder = tmp_path_factory.mktemp("hostile")
    run(load_project(write_model(folder / "models")), folder / "build/warehouse.duckdb")
    for name, (old, new) in {"old": ("note AS", "upper(note) AS"), "bad": ("note AS ", "")}.items():
        [script] = shutil.copytree(folder / "models", folder / name).glob("*.sql")
        script.write_bytes(script.read_bytes().replace(old.encode(), new.encode()))
    return folder


@pytest.fixture
def output(cli, project, monkeypatch):
    monkeypatch.chdir(project)

    def of(command):
        result = cli(*shlex.split(command))
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return of


@pytest.fixture(scope="module")
def built(project):
    assert "Wrote" in on_terminal(project, "build --out site --db build/warehouse.duckdb")
    return project / "site"


@pytest.mark.parametrize(
    "command",
    [
        "column joined",
        "column notes.note --downstream",
        "check --undescribed --forbid-tag =1+1:silver",
        "check -m bad",
        "plan old models",
        "run --db other.duckdb --data nowhere\x1b[2J",
        "metrics",
        "metrics total --by said",
        TRACE,
        f"trace notes.id --where {shlex.quote(quoted(ESCAPES))}",
        RECORD,
        f"introspect {shlex.quote(f'models/data/notes/{FILE}')}",
    ],
)
def test_it_neither_drives_the_terminal_nor_forges_a_line(project, command):
    shown = on_terminal(project, command)
    assert re.search(r"\\(x1b|e)\W*2J", shown), shown
    assert CONTROL.findall(shown) == []
    assert "\nforged" not in shown


@pytest.mark.parametrize(
    "command",
    [
        "compile",
        "graph --format csv",
        "plan old models --format markdown",
        f"{TRACE} --format html",
    ],
)
def test_a_document_does_not_drive_the_terminal(project, command):
    shown = on_terminal(project, command)
    assert ("\\x1b[2J" in shown, CONTROL.findall(shown)) == (True, [])


def test_a_run_lists_each_table_on_one_line(project):
    shown = on_terminal(project, "run")
    assert re.search(rf"\\x1b\[2J\\n'\$\(touch x\)\" +{len(TEXTS)} ", shown), shown
    assert CONTROL.findall(shown) == []


def test_mkdocs_shows_a_fault_as_text(project, caplog):
    (project / "docs").mkdir()
    (project / "mkdocs.yml").write_text("site_name: x\nplugins: [lineage: {models: bad}]")
    config = load_config(str(project / "mkdocs.yml"))
    config.plugins.on_config(config)
    assert "\\x1b[2J" in caplog.text
    assert CONTROL.findall("".join(caplog.messages)) == []


def test_json_keeps_it_exactly(output):
    tables = {table["name"]: table for table in json.loads(output("graph"))["tables"]}
    assert [column["name"] for column in tables[NAME]["columns"]] == ["id", *TEXTS]
    traced = json.loads(output(f"{TRACE} --format json"))
    assert traced["value"] == ESCAPES * len(TEXTS) + ALL
    assert traced["records"][0]["file"] == f"notes/{FILE}"


@pytest.mark.parametrize("command", ["graph", "plan old models", "metrics total --by said"])
def test_no_cell_of_a_csv_file_is_a_formula(output, command):
    rows = list(csv.reader(io.StringIO(output(f"{command} --format csv"))))
    assert len(set(map(len, rows))) == 1
    assert any("=1+1" in cell for row in rows for cell in row)
    assert [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))] == []


def test_graphviz_draws_each_name_as_it_is(output):
    drawn = pygraphviz.AGraph(string=output("graph --format dot")).draw(format="svg", prog="dot")
    texts = {xml_text(text.text) for text in ElementTree.fromstring(drawn).findall(".//{*}text")}
    assert texts >= set(map(xml_text, TEXTS))


def test_mermaid_gets_only_words_and_character_codes(output):
    labels = re.findall(r'\["(.*)"\]', output("graph --format mermaid"))
    assert all(re.fullmatch(r"([\w.]|#\d+;)+", label) for label in labels)
    spelt = {re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels}
    assert spelt >= set(TEXTS)


def well_formed(svg):
    ElementTree.fromstring(svg)
    return svg


def parsed(html):
    return BeautifulSoup(html, "html.parser")


def active_parts(tree):
    """The elements that would run something, load something or lead to a script."""
    return [
        tag
        for tag in tree.find_all()
        if tag.name == "img"
        or (tag.name == "script" and not tag.get("src", "").endswith("assets/dictionary.js"))
        or any(name.startswith("on") for name in tag.attrs)
        or re.match(r"(?i)\s*javascript", tag.get("href") or tag.get("xlink:href", ""))
    ]


@pytest.mark.parametrize(
    ("command", "as_html"),
    [
        ("column joined --format svg", well_formed),
        ("graph --format svg", well_formed),
        (f"{TRACE} --format html", str),
        ("plan old models --format markdown", MarkdownIt().render),
    ],
)
def test_a_document_has_no_active_part(output, command, as_html):
    html = as_html(output(command))
    assert ("&lt;script&gt;" in html, active_parts(parsed(html))) == (True, [])


def test_no_page_has_an_active_part_and_markdown_shows_the_same(built, project, output):
    output("build --format markdown --out markdown --db build/warehouse.duckdb")
    for folder in PAGES:
        text = (project / "markdown/dictionary" / folder / "index.md").read_text("utf-8")
        html = markdown(text.split("---\n", 2)[2], extensions=["extra", "pymdownx.snippets"])
        ours, theirs = body(built, folder), parsed(html)
        assert (active_parts(ours), active_parts(theirs), "{" in text) == ([], [], False), folder
        assert theirs.text.split() == ours.text.split()


@pytest.mark.parametrize("target", ["sql", "cube", "cwl"])
def test_file_names_are_plain(built, output, tmp_path, target):
    listed = output(f"compile --target {target} --out {tmp_path}").splitlines()
    assert sorted(listed) == sorted(str(tmp_path / name) for name in contents(tmp_path))
    names = [*contents(tmp_path), *contents(built / "dictionary")]
    assert [name for name in names if not re.fullmatch(r"(?a)(\w[\w.-]*/?)+", name)] == []


@pytest.mark.parametrize("column", [ESCAPES, "-1", "a'b\"c`touch x`$(touch x);|&!*"])
def test_the_trace_command_is_safe_to_paste_and_works(built, cli, project, tmp_path, column):
    command = body(built, folder_of(Node(NAME, column))).select_one(".command code").text
    assert command.isprintable()
    script = f"lineage() {{ printf '%s\\0' \"$@\"; }}; {command.replace('...', '0')}"
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, check=True)
    assert list(tmp_path.iterdir()) == []
    with chdir(project):
        traced = cli(*os.fsdecode(done.stdout).split("\0")[:-1], "--format", "json")
    assert json.loads(traced.stdout)["cell"] == f"{NAME}.{column}"


def test_a_browser_shows_it_in_pages_search_and_the_explorer(built, visit):
    page = visit(built, folder_of(Node(NAME, None)))
    for text in TEXTS[:5]:
        expect(page.locator(".about")).to_contain_text(text)
    page.locator(".badges").get_by_role("link", name="Open on the map").click()
    page.locator(".fields a", has_text=MARKUP).first.click()
    page.reload()
    expect(page.locator(".chosen-column")).to_be_visible()
    assert active_parts(parsed(page.locator(".explorer").inner_html())) == []
    page.locator(".chosen-column a.open").click()
    expect(page).to_have_title(re.compile(re.escape(f'".{MARKUP} - Data dictionary')))
    page.wait_for_load_state()
    page.locator("[data-more=readers] summary").click()
    expect(page.locator(".loaded .chip").first).to_be_visible()
    page.locator(".finder input").fill("<img")
    expect(page.locator(".finder [role=option] b").first).to_have_text(TEXTS[1])
    page.locator(".finder input").fill("__proto__")
    page.keyboard.press("Enter")
    expect(page.locator(".lineage h1")).to_have_text("__proto__")

    page = visit(built, "columns/")
    page.locator("select[name=tag]").select_option(MARKUP)
    expect(page.locator(".column-index .tag").first).to_be_visible()
    assert active_parts(parsed(page.locator(".column-index").inner_html())) == []

    page = visit(built, WORKFLOW)
    expect(page.locator("h3.step")).to_have_text(STEP)
