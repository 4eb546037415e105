"""The path of a value, judged by a plain walk from each column."""

import pytest

from lineage import build_graph, load_project
from lineage.graph import Node, downstream, upstream
from lineage.graph.surroundings import Surroundings
from lineage.graph.value_paths import ValuePaths
from lineage.graph_search import Gathered, reachable
from tests.support import MODELS

MODEL = """
CREATE TABLE raw (id int, name text, code varchar(3), cost int);
CREATE TABLE more (name text);
CREATE VIEW a AS SELECT id, name, code, cost FROM raw WHERE id > 0;
CREATE VIEW b AS SELECT CAST(name AS text) AS same, CAST(code AS text) AS wider,
  CAST(CAST(name AS int) AS text) AS there_and_back, CASE WHEN id > 9 THEN cost END AS picked,
  CASE WHEN cost > 9 THEN 'dear' ELSE 'cheap' END AS band, 1 AS one FROM a;
CREATE VIEW twice AS SELECT name FROM a UNION ALL SELECT same FROM b;
CREATE VIEW both_sources AS SELECT name FROM a UNION ALL SELECT name FROM more;
CREATE VIEW total AS SELECT count(*) AS n FROM b;
"""


def node(name):
    return Node(*name.split("."))


@pytest.mark.parametrize(
    ("name", "sources", "flows", "steps", "run"),
    [
        ("a.name", "raw.name", True, 0, (1, "raw.name")),
        ("b.same", "raw.name", True, 0, (2, "raw.name")),
        ("b.wider", "raw.code", True, 1, (0, "b.wider")),
        ("b.there_and_back", "raw.name", True, 1, (0, "b.there_and_back")),
        ("b.picked", "raw.cost", True, 1, (0, "b.picked")),
        ("b.band", "raw.cost", False, 1, (0, "b.band")),
        ("b.one", "", False, 1, (0, "b.one")),
        ("twice.name", "raw.name", True, 0, (3, "raw.name")),
        ("both_sources.name", "more.name raw.name", True, 0, (0, "both_sources.name")),
        ("total.n", "b", True, 1, (0, "total.n")),
    ],
)
def test_a_columns_answer(name, sources, flows, steps, run):
    values, start = ValuePaths(build_graph(load_project({"m.sql": MODEL}))), node(name)
    assert " ".join(map(str, values.sources(start).last(start, 9))) == sources
    assert (values.flows_from_raw(start), values.changes.count(start)) == (flows, steps)
    assert values.run(start) == (run[0], node(run[1]))


def test_one_pass_finds_what_a_walk_finds():
    graph = build_graph(load_project(MODELS))
    values = ValuePaths(graph)

    def flowing(one):
        return [edge.source for edge in upstream(graph, one, 1).edges if edge.kind.flows]

    for start in values.inputs:
        behind = reachable([start], lambda one: flowing(one) if one.column is not None else ())
        if raw := behind.keys() & values.raw:
            assert set(values.sources(start).last(start, 999)) == raw


def test_gaps_are_found_along_any_edge():
    faulty = (
        "CREATE VIEW bad AS SELECT id, nothing FROM a;"
        "CREATE VIEW below AS SELECT r.cost FROM raw r JOIN bad USING (id);"
        "CREATE VIEW counted AS SELECT count(*) AS n FROM below;"
    )
    graph = build_graph(load_project({"m.sql": MODEL + faulty}, allow_gaps=True))
    project, around = graph.project, Surroundings(graph)
    found = []
    for start in (Node(t.name, c) for t in project.tables.values() for c in t.by_name):
        above = {g for one in upstream(graph, start).nodes for g in project.gaps_deciding(*one)}
        below = {g for one in downstream(graph, start).nodes for g in project.gaps_reading(one[0])}
        assert set(around.gaps_above.last(start, 9)) == above
        assert set(around.gaps_below.last(start, 9)) == below
        found.append((bool(above), bool(below)))
    assert {(True, False), (False, True), (False, False)} <= set(found)


def test_gathering_goes_round_a_cycle():
    found = Gathered({1: [2], 2: [3], 3: [1, 4], 4: []}, [(4, "x"), (1, "y")])
    assert [found.last(one, 9) for one in (1, 2, 3, 4)] == [["y", "x"]] * 3 + [["x"]]
