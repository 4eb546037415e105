"""A fault costs one table, in every language and for every command."""

import json
from pathlib import Path

import pytest

from lineage import LineageError, load_project

DOMAIN = """\
shop:
  tables:
    orders:
      columns: [{id: INT}, {total: INT}]
    sound:
      create: {from: orders}
      columns: [id]
    faulty:
      description: Doubled.
      create: {from: orders}
      columns: [id, {twice: {source: total * 2, tags: [money]}}]
    reader:
      create: {from: faulty}
      columns: [twice]
"""
FAULTS = [
    ("total * 2", "totl * 2"),
    ("total * 2", "total *"),
    ("Doubled.\n", "Doubled.\n      description: Doubled.\n"),
    ("Doubled.\n      create: {from: orders}", "Doubled.\n      create: {from: orders, type: vue}"),
    ("Doubled.\n", "Doubled.\n      primary_key: [nope]\n"),
]


def sources(project, table, column):
    return {f"{read.table}.{read.column}" for read in project.tables[table].by_name[column].reads}


@pytest.mark.parametrize("edit", FAULTS)
def test_a_faulty_table_of_a_domain(edit):
    files = {"shop.yaml": DOMAIN.replace(*edit)}
    with pytest.raises(LineageError):
        load_project(files)
    project = load_project(files, allow_gaps=True)
    (gap,) = project.gaps
    assert (gap.writes, gap.is_error, len(project.errors)) == (("faulty",), True, 1)
    assert "orders" in gap.reads
    assert project.tables["faulty"].description == "Doubled."
    assert project.tables["faulty"].by_name["twice"].tags == ("money",)
    assert sources(project, "sound", "id") == {"orders.id"}
    assert sources(project, "reader", "twice") == {"faulty.twice"}


ENTITY = """\
spec_version: 1
entities:
  {0}:
    grain: one row
    key: [id]
    fields:
      id: {{type: int}}
---
mapping_version: 1
source: raw_{0}
target: {0}
key:
  id: {{from: $.id, transform: [to_int]}}
"""


@pytest.mark.parametrize(
    "edit", [("to_int", "to_itn"), ("type: int", "type: itn"), ("[id]", "[x]")]
)
def test_a_faulty_entity(edit):
    files = {
        "a.yaml": ENTITY.format("sound"),
        "b.yaml": ENTITY.format("faulty").replace(*edit),
        "c.sql": "CREATE VIEW reader AS SELECT id FROM silver.faulty",
    }
    project = load_project(files, allow_gaps=True)
    lost = {name for gap in project.gaps for name in gap.writes}
    assert lost - {"bronze.raw_faulty"} == {"silver.faulty"}
    assert "bronze.raw_faulty" in project.gaps[0].reads
    assert "bronze.raw_sound.id" in sources(project, "silver.sound", "id")
    assert sources(project, "reader", "id") == {"silver.faulty.id"}


@pytest.fixture
def built(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models/data").mkdir(parents=True)
    Path("models/data/orders.csv").write_text("id,total\n1,5\n")
    Path("models/shop.yaml").write_text(DOMAIN)
    Path("models/more.yaml").write_text(
        "more:\n  tables:\n    extra:\n      create: {from: orders}\n      columns: [id]\n"
    )
    assert cli("run").exit_code == 0


@pytest.mark.usefixtures("built")
@pytest.mark.parametrize("edit", [FAULTS[0], FAULTS[3]])
def test_commands_refuse_only_what_they_need(cli, edit):
    Path("models/shop.yaml").write_text(DOMAIN.replace(*edit))
    for command in (["run"], ["compile"], ["run", "--table", "reader"], ["check"]):
        assert cli(*command).exit_code == 1
    assert cli("trace", "sound.id", "--where", "id = 1").exit_code == 0
    assert "cannot be traced" in cli("trace", "reader.twice", "--where", "twice = 10").stderr
    journey = json.loads(cli("record", "orders.csv:2", "--format", "json").stdout)
    assert not journey["exact"]
    assert journey["gaps"][0].startswith("models/shop.yaml:")
    assert cli("run", "--table", "sound", "--db", "new.duckdb").exit_code == 0


@pytest.mark.usefixtures("built")
@pytest.mark.parametrize("content", [b"more:\n  tables:\n    extra: {columns: [", b"\xff\xfe\x00"])
def test_a_file_that_cannot_be_read_loses_no_table(cli, content):
    whole = Path("models/more.yaml").read_bytes()
    Path("models/more.yaml").write_bytes(content)
    result = cli("graph", "--allow-gaps")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["gaps"][0]["location"].startswith("models/more.yaml")
    assert cli("run").exit_code == cli("run", "--table", "sound").exit_code == 1
    Path("models/more.yaml").write_bytes(whole)
    assert "up to date" in cli("run").stdout
