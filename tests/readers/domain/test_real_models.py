"""The examples and Dorieh's own models, against the JSON Schema and PostgreSQL's answer keys."""

import subprocess
import sys

import jsonschema
import pytest
import yaml

from lineage.readers import load_project
from lineage.readers.domain import json_schema
from lineage.readers.domain.domain_keys import OBJECTS
from tests.support import MODELS, ROOT, shared

EXAMPLES = [MODELS / "climate", MODELS / "claims"]
MEDICARE = ["medicare/medicare_cms.yaml", "medicare/medicare.yaml", "medicare/lookups.sql"]


def schema_faults(text):
    validator = jsonschema.Draft7Validator(json_schema())
    return [error.message for error in validator.iter_errors(yaml.load(text, yaml.CSafeLoader))]


def test_the_schema_is_a_json_schema():
    jsonschema.Draft7Validator.check_schema(json_schema())


@pytest.mark.parametrize("path", [p for f in EXAMPLES for p in sorted(f.glob("*.yaml"))], ids=str)
def test_the_schema_accepts_the_examples(path):
    assert not schema_faults(path.read_text())


@pytest.mark.parametrize("name", [*MEDICARE[:2], "climate/example1_model.yml"])
def test_the_schema_accepts_doriehs_models(name):
    assert not schema_faults(shared(f"cases/{name}").read_text())


@pytest.mark.parametrize(
    "text",
    [
        "d: {schema: s}",
        "d: {tables: {t: {colums: [a]}}}",
        "d: {tables: {t: {columns: [a: {optional: 3}]}}}",
        "d: {tables: {t: {create: {type: veiw}}}}",
    ],
)
def test_the_schema_refuses(text):
    assert schema_faults(text)


def test_the_examples_load_together_without_warnings():
    project = load_project(EXAMPLES)
    assert not project.warnings
    assert all(table.description for table in project.tables.values())


@pytest.mark.parametrize(
    ("models", "keys"),
    [
        (MEDICARE, ["medicare/key.json", "medicare/key_cms.json"]),
        (["climate/example1_model.yml"], ["climate/key.json"]),
    ],
)
def test_the_graph_is_exact(cli, tmp_path, models, keys):
    options = [word for model in models for word in ("-m", shared(f"cases/{model}"))]
    graph = tmp_path / "graph.json"
    graph.write_text(cli("graph", *options, "--format", "json").stdout)
    for key in keys:
        command = [sys.executable, shared("tools/score.py"), shared(f"cases/{key}"), graph]
        scored = subprocess.run(command, capture_output=True, text=True, check=False)
        assert scored.returncode == 0, scored.stdout


def test_the_manual_names_every_key_and_its_first_example_loads():
    page = (ROOT / "site" / "domain-language.md").read_text()
    keys = {key for known in OBJECTS.values() for key in known.keys} - {"parameter"}
    assert not {key for key in keys if key not in page}
    example = page.split("```yaml\n")[1].split("```")[0]
    assert "weather.stations" in load_project({"weather.yaml": example}).tables
