"""A repository as it is: what is passed over, lineage.toml, the short report and its advice."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import lineage

TABLE = "CREATE TABLE orders (id int, total int);\n"
DOMAIN = "shop:\n  tables:\n    people:\n      columns: [id]\n"


@pytest.fixture(autouse=True)
def in_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def tables(result):
    assert result.exit_code == 0, result.stderr
    return {table["name"] for table in json.loads(result.stdout)["tables"]}


NO_MODELS = {
    "docker-compose.yml": "services:\n  db:\n    image: postgres\n",
    "jobs/export.yml": "export:\n  tables: [orders]\ntarget: prod\n",
    "jobs/sync.yaml": "sync:\n  tables:\n    orders: {mode: full}\n",
    "chart/values.yaml": "metrics:\n  enabled: true\n",
    "chart/deploy.yaml": "{{- if .Values.on }}\nkind: {{ .Kind }}\n{{- end }}\n",
    "playbook.yml": "- hosts: all\n",
    "empty.yml": "# later\n",
    "empty.sql": "-- later\n",
    "report.sql": "SELECT total FROM orders;\nSELECT TOP 3 [no such] FROM elsewhere",
    "dated.sql": "DECLARE @day date = '2020-01-01'; SELECT [update], \"it's\" FROM orders",
    "node_modules/a/b.sql": "nonsense",
    "env/pyvenv.cfg": "",
    "env/lib/a.sql": "nonsense",
    "dbt/dbt_project.yml": "name: x",
    "dbt/models/a.sql": "{{ config() }}",
}


def test_what_is_no_model_is_counted(cli):
    write({"orders.sql": TABLE, **NO_MODELS})
    result = cli("graph", "-m", ".")
    assert tables(result) == {"orders"}
    (line,) = result.stderr.splitlines()
    counts = "other YAML (6)", "empty (2)", "only queries (2)", "packages (2)", "dbt project (1)"
    assert all(count in line for count in counts)
    assert "report.sql: only queries" in cli("check", "-m", ".", "--passed-over").stdout


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yml", DOMAIN.replace("tables", "tabels")),
        ("a.yml", DOMAIN.replace("columns", "colums")),
        ("a.yml", DOMAIN.replace("[id]", "[id")),
        ("a.yml", "tables:\n  people:\n    columns: [id]\n"),
        ("a.yml", "spec_verison: 1\nentities: {}\n"),
        ("a.sql", "CRAETE VIEW v AS SELECT id FROM orders;"),
        ("a.sql", "SELECT 1;\nCRAETE VIEW v AS SELECT id FROM orders;"),
    ],
)
def test_a_misspelt_model_is_an_error(cli, name, text):
    write({"orders.sql": TABLE, name: text})
    result = cli("graph", "-m", ".")
    assert result.exit_code == 1
    assert f"{name}:" in result.stderr
    assert '"orders"' in result.stdout


@pytest.mark.parametrize("name", ["docker-compose.yml", "report.sql", "empty.sql", "empty.yml"])
def test_a_file_that_is_named_is_never_passed_over_in_silence(cli, name):
    write({"orders.sql": TABLE, **NO_MODELS})
    assert name in cli("check", "-m", "orders.sql", "-m", name).stderr


@pytest.mark.parametrize("glob", ["old", "old/", "old/*", "./old/**", "**/b.sql", "sql/old", "b.*"])
def test_exclude(cli, glob):
    write({"sql/orders.sql": TABLE, "sql/old/2020/b.sql": "nonsense"})
    assert tables(cli("graph", "-m", "sql", "--exclude", glob)) == {"orders"}


@pytest.mark.parametrize(
    ("model", "place"), [(".", "out"), (".", "docs"), ("out", "out"), ("..", "out")]
)
def test_a_dbt_folder_finds_its_manifest(cli, monkeypatch, model, place):
    manifest = next(Path(__file__).parents[1].glob("readers/dbt/compiled/**/manifest.json"))
    write({"dbt/dbt_project.yml": "name: x\ntarget-path: 'out'  # here\n", "ci.yml": "on: push"})
    monkeypatch.chdir("dbt")
    said = cli("graph").stderr
    assert "no out/manifest.json" in said
    assert "dbt docs generate" in said
    write({f"{place}/manifest.json": manifest.read_text()})
    assert tables(cli("graph", "-m", model)) == tables(cli("graph", "-m", f"{place}/manifest.json"))


SETTINGS = """
models = ["sql"]
exclude = ["sql/old/"]
db = "out/w.duckdb"

[dialects]
"sql/ms/" = "tsql"

[vars]
schema = "shop"
api_key = "hunter2-xyzzy"

[graph]
namespace = "ours"
"""
PROJECT = {
    "lineage.toml": SETTINGS,
    "sql/a.sql": "CREATE TABLE ${schema}.orders AS SELECT 1 AS id, 'k' || '${api_key}' AS code;",
    "sql/ms/b.sql": "CREATE VIEW @schema.few AS SELECT TOP 3 [id] FROM @schema.orders",
    "sql/old/c.sql": "nonsense",
}


def test_settings_are_said_once(cli, monkeypatch):
    write(PROJECT)
    expected = {"shop.orders", "shop.few"}
    assert tables(cli("graph")) == set(lineage.load_project().tables) == expected
    assert tables(cli("graph", "--var", "schema=x", "--exclude", "ms")) == {"x.orders"}
    assert '"ours"' in cli("graph", "--format", "openlineage").stdout
    monkeypatch.chdir("sql/ms")
    assert tables(cli("graph")) == tables(cli("graph", "-m", "../..")) == expected
    assert cli("run", "--exclude", "ms").exit_code == 0
    assert Path("../../out/w.duckdb").exists()


def test_a_secret_is_run_and_never_shown(cli):
    write({**PROJECT, "docs/index.md": "# Hi", "mkdocs.yml": "site_name: x\nplugins: [lineage]\n"})
    assert "hunter2" in cli("compile", "--exclude", "ms").stdout
    assert cli("run", "--exclude", "ms").exit_code == 0
    traced = cli("trace", "orders.code", "--where", "id = 1", "--exclude", "ms")
    assert traced.exit_code == 0
    assert "'hunter2" not in traced.stdout + cli("graph").stdout
    built = cli("build", "--exclude", "ms", "--db", "out/w.duckdb", "--out", "site/own")
    assert built.exit_code == 0, built.stderr
    subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "-q", "--strict", "-d", "site/plugin"], check=True
    )
    site = b"".join(path.read_bytes() for path in Path("site").rglob("*") if path.is_file())
    assert b"shop.few" in site
    assert b"hunter2" not in site


def test_each_side_of_a_plan_has_its_own_settings(cli):
    write({f"{side}/{name}": text for side in "ab" for name, text in PROJECT.items()})
    assert json.loads(cli("plan", "a", "b", "--format", "json").stdout)["changes"] == []
    write({"b/lineage.toml": SETTINGS.replace('"shop"', '"store"')})
    assert "store.orders" in cli("plan", "a", "b").stdout
    assert "store" not in cli("plan", "a", "b", "--var", "schema=x").stdout


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("modles = ['sql']", 'did you mean "models"'),
        ("dialect = 'postgress'", 'did you mean "postgres"'),
        ("exclude = 3", 'write exclude = ["tests/"]'),
        ("models = [sql]", "straight quotes"),
        ("graph = {fromat = 'csv'}", 'did you mean "format"'),
        ("graph = {format = 'png'}", "lineage graph --help"),
    ],
)
def test_a_faulty_setting_has_its_place_and_fix(cli, text, fix):
    write({"lineage.toml": f"# ours\n{text}\n", "orders.sql": TABLE})
    result = cli("graph")
    assert result.exit_code == 1
    assert result.stderr.startswith("lineage.toml:2: error")
    assert fix in result.stderr


def test_only_check_lists_everything(cli):
    view = (
        "CREATE VIEW v{0} AS SELECT id FROM raw{0};\nCREATE VIEW w{0} AS SELECT no FROM orders;\n"
    )
    write({"models/a.sql": TABLE + "".join(map(view.format, range(30)))})
    short, whole = cli("graph").stderr, cli("check").stderr
    assert (short.count("warning:"), short.count("error:")) == (1, 2)
    assert "30 errors and 30 warnings in all; `lineage check` lists them" in short
    assert (whole.count("warning:"), whole.count("error:")) == (30, 30)
    assert "these options" not in short


@pytest.mark.parametrize(
    ("folder", "sound", "view", "advice"),
    [
        ("a", 0, "v{} AS SELECT TOP 3 [id] FROM orders", "--dialect tsql"),
        ("ms", 40, "v{} AS SELECT TOP 3 [id] FROM orders", "--dialect ms/=tsql"),
        ("a", 0, "@cdm.v{} AS SELECT id, 'a@b' AS mail FROM orders", "--var cdm=VALUE"),
    ],
)
def test_the_advice_mends_it(cli, folder, sound, view, advice):
    write({f"models/{folder}/{n}.sql": f"CREATE VIEW {view.format(n)};" for n in range(5)})
    write({"models/t.sql": TABLE + "".join(f"CREATE TABLE t{n} (a int);" for n in range(sound))})
    assert f"none of 5 errors: {advice}\n" in cli("graph").stderr
    assert cli("graph", *advice.split()).exit_code == 0
