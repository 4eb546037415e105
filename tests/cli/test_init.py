import json

import pytest


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_project_runs_and_traces(cli):
    assert cli("init").exit_code == cli("run").exit_code == 0
    found = cli("trace", "customers.total", "--where", "customer = 'ADA'", "--format", "json")
    found = json.loads(found.stdout)
    assert (found["value"], [r["record"] for r in found["records"]]) == ("200.00", [2, 4])


def test_nothing_is_overwritten(cli, tmp_path):
    (tmp_path / "mkdocs.yml").write_text("mine")
    result = cli("init")
    assert (result.exit_code, "mkdocs.yml" in result.stderr) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_refusal_of_the_system_is_a_message(cli, tmp_path):
    (tmp_path / "docs").write_text("a file where a folder should be")
    result = cli("init")
    assert (result.exit_code, result.stderr.startswith("docs: error: ")) == (1, True)
