import csv
import io
import json
import xml.etree.ElementTree as ET

import pytest

from tests.support import MODELS, shared

ODD = '=HYPERLINK("x"),<b>`a`</b>]\n%%#\x1b[31m'
QUOTED = ODD.replace('"', '""')
MODEL = f"""
CREATE TABLE t (k text, x int, "{QUOTED}" int);
COMMENT ON COLUMN t.k IS 'Kind';
CREATE VIEW s AS SELECT k, x + "{QUOTED}" AS y FROM t WHERE x > 0;
CREATE VIEW g AS SELECT k, count(*) AS n, sum(y) AS total FROM s GROUP BY k;
"""


@pytest.fixture
def export(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.sql").write_text(MODEL)

    def run(output_format, *more):
        result = cli("graph", "-m", "model.sql", "--format", output_format, *more)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return run


def test_json(export):
    graph = json.loads(export("json"))
    assert [(t["name"], t["layer"], t["kind"]) for t in graph["tables"]] == [
        ("g", "gold", "view"),
        ("s", "silver", "view"),
        ("t", "bronze", "table"),
    ]
    key, _, total = graph["tables"][0]["columns"]
    assert (key["description"], key["description_from"]) == ("Kind", "t.k")
    assert total == {
        "name": "total",
        "type": "bigint",
        "description": "",
        "layer": "gold",
        "family": "aggregation",
        "expression": "SUM(y)",
        "location": "model.sql:7",
    }
    assert {tuple(edge.values()) for edge in graph["edges"]} >= {
        ("s", None, "g", "n", "aggregation"),
        ("t", "x", "s", None, "filter"),
        ("t", ODD, "s", "y", "transformation"),
    }


def test_csv_has_the_same_edges_and_no_formula(export):
    _, *rows = csv.reader(io.StringIO(export("csv")))
    edges = json.loads(export("json"))["edges"]
    spelt = {None: "", ODD: f"'{ODD}"}
    assert rows == [[*(spelt.get(v, v) for v in edge.values()), "false"] for edge in edges]


def test_mermaid_dots_a_steering_edge(export):
    assert '-.->|"filter"|' in export("mermaid")


def test_graphviz_reads_the_dot_and_the_svg_is_xml(export):
    import pygraphviz

    assert len(pygraphviz.AGraph(string=export("dot")).edges()) >= 7
    assert {"t", "s", "g"} <= set(ET.fromstring(export("svg")).itertext())


def test_openlineage_lists_each_part_of_each_input(export):
    s, g = map(json.loads, export("openlineage", "--namespace", "pg://dw").splitlines())
    assert (s["job"]["name"], [one["name"] for one in g["inputs"]]) == ("s", ["public.s"])
    lineage = g["outputs"][0]["facets"]["columnLineage"]
    source = {"namespace": "pg://dw", "name": "public.s"}
    assert lineage["fields"]["total"]["inputFields"] == [
        source | {"field": "y", "transformations": [{"type": "DIRECT", "subtype": "AGGREGATION"}]}
    ]
    assert lineage["fields"]["n"]["inputDatasets"] == [source]
    assert lineage["dataset"] == [
        source | {"field": "k", "transformations": [{"type": "INDIRECT", "subtype": "GROUP_BY"}]}
    ]


def test_openlineage_is_valid(cli):
    from jsonschema import Draft202012Validator as Validator
    from referencing import Registry, Resource

    schemas = [
        json.loads(path.read_text()) for path in shared("reference/openlineage").glob("*.json")
    ]
    registry = Registry().with_resources((s["$id"], Resource.from_contents(s)) for s in schemas)

    def validate(value, url):
        checker = Validator.FORMAT_CHECKER
        Validator({"$ref": url}, registry=registry, format_checker=checker).validate(value)

    lines = cli("graph", "-m", MODELS / "claims", "--format", "openlineage").stdout.splitlines()
    assert lines
    for event in map(json.loads, lines):
        validate(event, event["schemaURL"].partition("#")[0])
        for holder in (event["job"], *event["inputs"], *event["outputs"]):
            for facet in holder["facets"].values():
                validate(facet, facet["_schemaURL"])
