"""Small ETL scripts in every dialect, each with the roots that must and must not reach a column."""

from pathlib import Path

import pytest
import yaml

from lineage import load_project
from lineage.graph import build_graph
from lineage.graph.column_graph import Node, edges_into
from lineage.graph_search import reachable

FILES = [Path(__file__).with_name(name) for name in ("script_cases.yaml", "write_cases.yaml")]
CASES = [case for file in FILES for case in yaml.safe_load(file.read_text())]


def behind(graph, start, only_values=False):
    """The columns from which a path leads to this one. A column depends on its table's rows."""

    def inputs(node):
        edges = edges_into(graph, node)
        if only_values:
            return [edge.source for edge in edges if edge.kind.flows and edge.source.column]
        return [Node(node.table, None), *(edge.source for edge in edges)]

    return set(reachable([start], inputs))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    project = load_project({"m.sql": case["sql"]}, case["dialect"], vars=case.get("vars", {}))
    graph = build_graph(project)
    nodes = [Node(t.name, name) for t in graph.project.tables.values() for name in t.by_name]
    written = {edge.target.table for edge in graph.edges()}
    roots = {node for node in nodes if node.table not in written}

    def named(*names):
        return {node for node in nodes for name in names if f".{node}".lower().endswith(f".{name}")}

    for name, expected in case["expect"].items():
        (column,) = named(name)
        assert behind(graph, column, only_values=True) & roots == named(*expected["values"])
        assert len(named(*expected["values"], *expected["steers"])) == len(
            {*expected["values"], *expected["steers"]}
        )
        assert named(*expected["steers"]) <= behind(graph, column)
        assert not named(*expected.get("never", ())) & behind(graph, column)
    assert project.gaps == ()
