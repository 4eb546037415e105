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


def test_a_file_in_the_place_of_a_folder_is_named(cli, tmp_path):
    (tmp_path / "docs").write_text("a file where a folder should be")
    result = cli("init")
    assert (result.exit_code, result.stderr.startswith("docs: error: ")) == (1, True)


def test_a_command_in_an_empty_folder_points_to_init(cli):
    for command in ("run", "serve"):
        result = cli(command)
        assert (result.exit_code, "`lineage init`" in result.stderr) == (1, True)


def test_the_list_of_commands_cuts_no_summary_short(cli):
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]
