"""Diagrams, judged by reading the drawn SVG and by Graphviz's own reading of the DOT."""

import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import pytest

from lineage import build_graph, load_project
from lineage.dictionary.diagrams import column_diagram, table_diagram, to_svg
from lineage.dictionary.diagrams.graphviz_layout import lay_out
from lineage.graph import Node, downstream, upstream
from tests.dictionary.sites import SOURCES

AGAINST_THE_LAYERS = """
CREATE TABLE gold.first (a int, b int GENERATED ALWAYS AS (a + 1) STORED);
CREATE VIEW silver.second AS SELECT b FROM gold.first;
CREATE VIEW bronze.third AS SELECT b FROM silver.second;
CREATE TABLE silver.apart (c int);
CREATE VIEW gold.apart AS SELECT c FROM silver.apart;
"""
HREF = "{http://www.w3.org/1999/xlink}href"
MODELS = {**SOURCES, "backwards": {"m.sql": AGAINST_THE_LAYERS}}


def graph_of(name):
    return build_graph(load_project(MODELS[name]))


def read_picture(diagram):
    """The boxes as rectangles, and the arrows as the rows that their two ends touch."""
    nodes = []
    root = ElementTree.fromstring(to_svg(diagram, lambda n: str(nodes.append(n) or len(nodes) - 1)))
    boxes, rows, arrows = [], {}, set()
    for group in root.findall("{*}g[@transform]"):
        x, y = map(int, re.findall(r"\d+", group.get("transform")))
        width, height = (int(group.find("{*}rect").get(size)) for size in ("width", "height"))
        boxes.append((x, y, x + width, y + height))
        for link in group.findall("{*}a"):
            if link.get("class").startswith("field"):
                top = y + int(link.find("{*}rect").get("y"))
                for level in range(top + 4, top + 17):  # where an arrow's tip is all on this row
                    rows[x, level] = rows[x + width, level] = nodes[int(link.get(HREF))]
    for group in root.findall("{*}g"):
        if group.get("class").startswith("edge"):
            ends = (re.match(r"M(\d+) (\d+)", path.get("d")) for path in group.findall("{*}path"))
            source, target = (rows.get((int(end[1]), int(end[2]))) for end in ends)
            arrows.add((source, target, "dashed" in group.get("class")))
    return boxes, arrows


def arcs(edges):
    solid = {
        (edge.source, edge.target) for edge in edges if edge.kind.flows and not edge.links_rows
    }
    return {(e.source, e.target, (e.source, e.target) not in solid) for e in edges}


@pytest.mark.parametrize("name", MODELS)
def test_the_picture_holds_exactly_the_edges_and_no_boxes_overlap(name):
    graph = graph_of(name)
    boxes, arrows = read_picture(column_diagram(graph, graph.edges()))
    assert arrows == arcs(list(graph.edges()))
    for a, b in combinations(boxes, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]


def test_folding_yearly_tables_loses_no_edge():
    graph = graph_of("shop")
    for node in graph.columns:
        edges = upstream(graph, node).edges + downstream(graph, node).edges
        assert read_picture(column_diagram(graph, edges, node, fold=True))[1] == arcs(edges)


def test_the_overview_runs_through_the_lanes_and_lists_the_years():
    boxes = table_diagram(graph_of("shop")).boxes
    assert [row.label for row in boxes[0].rows] == ["sales_2022", "sales_2023"]
    assert [(box.title, box.layer) for box in boxes if box.layer != "silver"] == [
        ("sales_*", "bronze"),
        ("totals", "gold"),
    ]
    assert boxes[-1].rank == max(box.rank for box in boxes[:-1]) + 1


@pytest.mark.parametrize("node", [Node("wide", "c0"), Node("step0", "a"), Node("step32", "a")])
def test_a_large_diagram_folds_around_its_column(node):
    graph = graph_of("large")
    edges = upstream(graph, node).edges + downstream(graph, node).edges
    boxes = column_diagram(graph, edges, node, fold=True).boxes
    assert len(boxes) <= 18
    assert max(len(box.rows) for box in boxes) <= 14
    assert [row.node for box in boxes for row in box.rows if row.style == "focus"] == [node]
    assert {t for box in boxes for t in box.tables} == {end.table for e in edges for end in e[:2]}


def test_diagrams_of_one_shape_share_a_layout():
    graph = graph_of("large")
    nodes = (Node("reader1", "c0"), Node("reader22", "c0"))
    first, second = (column_diagram(graph, upstream(graph, node).edges, node) for node in nodes)
    assert first != second
    assert lay_out(first) is lay_out(second)


def test_an_empty_diagram_is_a_valid_image():
    assert read_picture(column_diagram(graph_of("shop"), [])) == ([], set())


def test_diagrams_need_neither_mkdocs_nor_jinja():
    code = "import sys, lineage.dictionary.diagrams; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
