import csv
import io
import json
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT

OLD = """\
CREATE TABLE t (x int, y int);
CREATE VIEW s AS SELECT x + 1 AS a, y FROM t;
CREATE VIEW g AS SELECT sum(a) AS total FROM s;
"""
NEW = OLD.replace("x + 1 AS a, y", "x + 2 AS a")


def git(*arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    command = ("git", *identity, "-c", "commit.gpgsign=false", *arguments)
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit(tag, files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    git("add", ".")
    git("commit", "-m", tag)
    git("tag", tag)


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init")
    commit("empty", {"README": "", "compose.yaml": "[not a model"})
    commit("broken", {"models/a b/m.sql": OLD.replace("x + 1", "z + 1")})
    commit("v1", {"models/a b/m.sql": OLD, "copy/m.sql": OLD})
    commit("v2", {"models/a b/m.sql": NEW})


def test_a_dbt_project_is_read_by_its_manifest(cli, monkeypatch):
    compiled = ROOT / "tests/readers/dbt/compiled"
    files = {f"shop/target/{file.name}": file.read_text() for file in compiled.iterdir()}
    commit("dbt", {"shop/dbt_project.yml": "", "shop/models/a.sql": "{{ ref('b') }}", **files})
    monkeypatch.chdir("shop")
    manifest = Path("target/manifest.json")
    manifest.write_text(manifest.read_text().replace("sum(", "max("))
    assert "column:main.spend.total" in cli("plan", "dbt", ".").stdout


def test_text(cli):
    assert cli("plan", "v1", ".").stdout == """\
breaking   column:s.y
           column dropped

restating  column:s.a  models/a b/m.sql:2
           computed differently
           - x + 1
           + x + 2
           affects 1 column:
             g.total

2 changes: 1 breaking, 1 restating.
"""  # fmt: skip


@pytest.mark.parametrize(
    ("folder", "arguments"),
    [
        (".", ["v1", "v2"]),
        (".", ["HEAD~1", ".", "-m", "models/a b"]),
        (".", ["v1", "models/a b/m.sql"]),
        (".", ["copy", "models"]),
        (".", ["copy/m.sql", "v2:models/a b"]),
        (".", ["v2:copy", "."]),
        ("models/a b", ["v1", "."]),
        ("copy", ["v1", "v2", "-m", "../models"]),
    ],
)
def test_sides(cli, monkeypatch, folder, arguments):
    monkeypatch.chdir(folder)
    found = json.loads(cli("plan", *arguments, "--format", "json").stdout)
    assert [(c["class"], c["subject"], c["affects"]) for c in found["changes"]] == [
        ("breaking", "column:s.y", ["s.y"]),
        ("restating", "column:s.a", ["s.a", "g.total"]),
    ]


def test_leaves_the_work_tree_and_the_index_alone(cli):
    Path("models/a b/m.sql").write_text(f"-- staged\n{NEW}")
    git("add", ".")
    Path("models/a b/m.sql").write_text(NEW.lower())
    before = git("diff"), git("diff", "--cached")
    assert cli("plan", "HEAD", ".").stdout == "No changes.\n"
    assert (git("diff"), git("diff", "--cached")) == before


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["v1", ".", "--fail-on", "breaking"], 1, "1 breaking change"),
        ([".", "v1", "--fail-on", "breaking"], 0, ""),
        ([".", "v1", "--fail-on", "widening"], 1, "restating"),
        (["empty", ".", "--fail-on", "widening"], 0, "all is new"),
        ([".", "empty"], 1, 'revision "empty" has no model at models'),
        (["broken", "."], 1, "broken:models/a b/m.sql:2: error"),
        (["origin/mian", "."], 1, "neither a path nor a revision"),
        (["v1", "target"], 1, "git ignores target"),
        (["v1:modles", "."], 1, "has no modles"),
        (["v1", ".", "-m", "modles"], 1, "modles"),
        (["v1", ".", "-m", "/models"], 1, "same model on both sides"),
    ],
)
def test_status(cli, arguments, status, said):
    Path(".gitignore").write_text("target")
    Path("target").mkdir()
    Path("target/m.sql").write_text(NEW)
    result = cli("plan", *arguments)
    assert result.exit_code == status
    assert said in result.stderr


def test_csv(cli):
    rows = csv.DictReader(io.StringIO(cli("plan", "v1", ".", "--format", "csv").stdout))
    assert [row["affects"] for row in rows] == ["s.y", "s.a", "g.total"]


def test_markdown_keeps_users_text_as_text(cli):
    import markdown

    odd = "<img src=x> `@all` [a](b)\n```"
    Path("models/a b/m.sql").write_text(
        NEW.replace("x + 2 AS a", f"x + 2 AS a, '{odd}' AS \"{odd}\"")
    )
    text = cli("plan", "v1", ".", "--format", "markdown").stdout
    page = markdown.markdown(text, extensions=["fenced_code"])
    assert page.count("&lt;img src=x&gt; `@all` [a](b) ```") == 2
    assert "<img" not in page
    assert "- `g`: `total`" in text


def test_markdown_fits_in_a_comment(cli):
    columns = ", ".join(f"x AS column_with_a_long_name_{n}" for n in range(900))
    Path("models/a b/m.sql").write_text(f"{NEW} CREATE VIEW wide AS SELECT {columns} FROM t;")
    Path("copy/m.sql").write_text(f"{OLD} CREATE VIEW wide AS SELECT 1 AS one FROM t;")
    text = cli("plan", "copy", "models", "--format", "markdown").stdout
    assert len(text) < 65_536
    assert "Breaking: `column:wide.one`" in text
    assert "more changes" in text
