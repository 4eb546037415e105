import networkx as nx
import pytest

from lineage.graph import Impact, Node, downstream, upstream

MODEL = """
CREATE TABLE t (id int, age int, cost int, note text);
CREATE TABLE rates (id int, rate int);
CREATE VIEW adults AS SELECT id, cost, 1 AS one FROM t WHERE age >= 18;
CREATE VIEW copied AS SELECT cost FROM adults;
CREATE VIEW totals AS SELECT count(*) AS n, sum(cost) AS total FROM copied;
CREATE VIEW priced AS SELECT note, (SELECT max(rate) FROM rates) AS top FROM t;
"""


def node(name):
    table, _, column = name.partition(".")
    return Node(table, column or None)


def names(nodes):
    return " ".join(sorted(map(str, nodes)))


@pytest.mark.parametrize(
    ("walk", "start", "depth", "expected"),
    [
        (upstream, "totals.total", None, "adults.cost copied.cost t.cost totals.total"),
        (upstream, "totals.total", 1, "copied.cost totals.total"),
        (upstream, "totals.total", 0, "totals.total"),
        (upstream, "totals.n", None, "adults copied t t.age totals.n"),
        (downstream, "t.age", None, "adults copied t.age totals totals.n"),
        (downstream, "t.age", 1, "adults t.age"),
        (downstream, "rates", None, "rates"),
        (downstream, "rates.rate", None, "priced.top rates.rate"),
    ],
)
def test_walks(graph_of, walk, start, depth, expected):
    assert names(walk(graph_of(MODEL), node(start), depth).nodes) == expected


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (
            "t.age",
            "adults adults.cost adults.id adults.one copied copied.cost t.age "
            "totals totals.n totals.total",
        ),
        ("t.note", "priced.note t.note"),
        ("rates", "priced.top rates rates._file rates._record rates.id rates.rate"),
    ],
)
def test_impact_spreads_from_rows_to_columns(graph_of, changed, expected):
    assert names(Impact(graph_of(MODEL)).of([node(changed)])) == expected


@pytest.mark.parametrize(("policy", "drops"), [({}, False), ({"action": "IGNORE"}, True)])
def test_a_key_affects_the_rows_that_its_check_drops(graph_of, policy, drops):
    checked = {"create": {"type": "table", "from": "t"}, "columns": ["id", "v"]}
    checked |= {"primary_key": ["id"], **({"invalid.records": policy} if policy else {})}
    graph = graph_of(tables={"t": {"columns": ["id", "v"]}, "checked": checked})
    assert (node("checked.v") in Impact(graph).of([node("t.id")])) == drops


def test_a_union_merges_no_rows_that_carry_file_and_record(medicare):
    affected = Impact(medicare).of([Node("cms.mbsf_ab_2011", "bene_dob")])
    assert Node("medicare.qc_enrollments", "consistent_dob") in affected
    assert Node("medicare.ps", "zip") not in affected


def test_walks_reach_all_that_networkx_does(medicare):
    for column in medicare.project.tables["medicare.qc_enrollments"].columns:
        start = Node("medicare.qc_enrollments", column.name)
        expected = nx.ancestors(medicare.columns, start) | {start}
        found = set(upstream(medicare, start).nodes)
        reads_rows = any(one.column is None for one in expected)
        assert found >= expected if reads_rows else found == expected
