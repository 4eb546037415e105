"""--select, for scripts and beside the real `dbt ls`."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT, unavailable

FILES = {
    "raw.yaml": """\
raw:
  schema: raw
  tables:
    people:
      columns: [id, {ssn: {tags: [pii], description: The number.}}]
    orders:
      columns: [id, person]
""",
    "staging/a.sql": """
        CREATE VIEW stg_people AS SELECT id, ssn FROM raw.people;
        CREATE VIEW stg_orders AS SELECT id, person FROM raw.orders;
        CREATE VIEW sales AS SELECT o.id, ssn FROM stg_orders o JOIN stg_people p ON p.id = person;
    """,
    "marts/b.sql": """
        CREATE VIEW gold.leaky AS SELECT ssn FROM sales;
        CREATE VIEW gold.clean AS SELECT id FROM stg_orders;
        CREATE VIEW faulty AS SELECT nope FROM gold.clean;
    """,
}


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path("models", name).parent.mkdir(parents=True, exist_ok=True)
        Path("models", name).write_text(text)


def graph(cli, *options):
    result = cli("graph", "--allow-gaps", *options)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def chosen(document):
    return [table for table in document["tables"] if table["kind"] != "outside"]


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("+clean", "raw.orders stg_orders gold.clean"),
        ("1+SALES+1", "stg_orders stg_people sales gold.leaky"),
        ("@stg_people", "raw.people raw.orders stg_people stg_orders sales gold.leaky"),
        ("stg_* gold", "stg_orders stg_people gold.leaky gold.clean"),
        ("tag:pii+,path:models/marts", "gold.leaky"),
        ("marts/,layer:gold,source:raw.orders+2", "gold.clean"),
        ("package:raw", "raw.people raw.orders"),
        ("a.sql,+leaky,+clean", "stg_orders"),
    ],
)
def test_selectors(cli, selector, expected):
    assert {table["name"] for table in chosen(graph(cli, "-s", selector))} == set(expected.split())


@pytest.mark.usefixtures("model")
def test_a_selected_table_is_as_in_the_whole(cli):
    whole, part = graph(cli), graph(cli, "-s", "leaky")
    (leaky,) = (table for table in whole["tables"] if table["name"] == "gold.leaky")
    leaky["columns"][0]["description_from"] = "sales.ssn"  # the nearest that has a page
    assert chosen(part) == [leaky]
    assert part["edges"] == [
        edge for edge in whole["edges"] if edge["target_table"] == "gold.leaky"
    ]
    (sales,) = (table for table in part["tables"] if table["name"] == "sales")
    assert (sales["kind"], sales["layer"]) == ("outside", "silver")
    assert not part["gaps"]


@pytest.mark.usefixtures("model")
def test_gates_see_what_flows_in(cli):
    def check(selector):
        return cli("check", "-s", selector, "--forbid-tag", "pii:gold")

    assert "raw.people.ssn flows into gold.leaky.ssn" in check("leaky").stderr
    assert check("clean").exit_code == 0
    assert check("clean+").exit_code == 1
    assert cli("check", "-s", "leaky", "--min-coverage", "100").exit_code == 0
    assert cli("check", "-s", "raw.people", "--unread").stdout == ""


@pytest.mark.usefixtures("model")
def test_pages_of_a_selection_have_no_dead_links(cli):
    Path("lineage.toml").write_text('select = "leaky"')
    assert cli("build", "--out", "site", "--format", "markdown").exit_code == 0
    pages = list(Path("site").rglob("*.md"))
    links = [(p, to) for p in pages for to in re.findall(r"\]\(([^):#]+)[#)]", p.read_text())]
    assert links
    assert [(page, to) for page, to in links if not (page.parent / to).exists()] == []
    assert not any("clean" in str(page) for page in pages)


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("selector", "said"),
    [
        ("+slaes", 'did you mean "sales"'),
        ("sales tag:pi", 'did you mean "pii"'),
        ("tga:pii", 'did you mean "tag"'),
        ("leaky,clean", "selects nothing"),
        ("@sales+", "is no selector"),
    ],
)
def test_a_selector_that_matches_nothing(cli, selector, said):
    result = cli("graph", "-s", selector)
    assert (result.exit_code, result.stdout) == (1, "")
    assert said in result.stderr


DBT_SELECTORS = (
    "+customer_value,stg_orders+",
    "@stg_customers",
    "config.materialized:table",
    "config.tags:finance access:protected,config.materialized:view",
    "1+spend+1 tag:finance",
    "source:shop+1,package:shop",
    "path:models/*.sql,shop.*order* staging.stg_c* countries.csv",
)


@pytest.mark.heavy
def test_dbt_selects_the_same(cli, tmp_path):
    python = ROOT / ".venv-tools/bin/python"
    if not python.exists():
        unavailable("dbt-duckdb is not installed in .venv-tools")
    folder = shutil.copytree(ROOT / "tests/readers/dbt/shop", tmp_path / "shop")
    script = """
import json, sys
from dbt.cli.main import dbtRunner
dbt = dbtRunner(dbtRunner().invoke(["-q", "parse"]).result)
for selector in sys.argv[1:]:
    found = dbt.invoke(["--log-level", "none", "ls", "--output", "json", "-s", selector]).result
    print("SELECTED", *(json.loads(node)["unique_id"] for node in found))
"""
    quiet = {**os.environ, "DO_NOT_TRACK": "1"}
    said = subprocess.check_output([python, "-c", script, *DBT_SELECTORS], cwd=folder, env=quiet)
    lists = [line.split()[1:] for line in said.decode().splitlines() if line.startswith("SELECTED")]
    for selector, ids in zip(DBT_SELECTORS, lists, strict=True):
        ours = {t["dbt"]["unique_id"] for t in chosen(graph(cli, "-m", folder, "-s", selector))}
        assert ours == {one for one in ids if not one.startswith("test.")} != set(), selector
