"""Layers, families, grain, descriptions, partners, tags and provenance."""

import re
from pathlib import Path

import pytest

import lineage.graph
from lineage.graph import Node, RowProvenance, descriptions, family, flowing_tags, grains, partners

RAW = """
CREATE TABLE t (id int PRIMARY KEY, k text, x int, xs int[]);
CREATE TABLE u (id int, x int);
CREATE VIEW s AS SELECT * FROM t;
"""
SUMS = "SELECT k, sum(x) AS x FROM s GROUP BY k"


def views(**queries):
    return RAW + "".join(f"CREATE VIEW {name} AS {sql};\n" for name, sql in queries.items())


@pytest.mark.parametrize(
    ("queries", "expected"),
    [
        ({"a": SUMS}, "gold"),
        ({"a": "SELECT count(*) FROM s"}, "gold"),
        ({"a": "SELECT k, count(*) FROM t GROUP BY k"}, "silver"),
        ({"a": "SELECT sum(x) OVER () FROM s"}, "silver"),
        ({"a": "SELECT (SELECT max(x) FROM s) FROM s"}, "silver"),
        ({"a": "SELECT id FROM s WHERE k IN (SELECT k FROM s GROUP BY k)"}, "silver"),
        ({"a": SUMS, "b": "SELECT x * 2 AS y FROM a"}, "gold gold"),
        ({"a": SUMS, "b": "SELECT max(x) FROM a"}, "silver gold"),
        ({"a": SUMS, "b": "SELECT id, a.x FROM s JOIN a USING (k)"}, "silver silver"),
        ({"a": SUMS, "silver_b": "SELECT x FROM a"}, "silver silver"),
        ({"gold.a": "SELECT x FROM t", "b": "SELECT x FROM gold.a"}, "gold gold"),
        ({"goldfish": "SELECT x FROM t", "bronze_b": "SELECT x FROM t"}, "silver bronze"),
    ],
)
def test_layers(graph_of, queries, expected):
    layers = graph_of(views(**queries)).layers
    assert " ".join(layers[name] for name in ("t", "s", *queries)) == f"bronze silver {expected}"


def test_a_declared_layer_beats_the_name(graph_of):
    graph = graph_of(tables={"gold_t": {"layer": "silver", "columns": ["x"]}})
    assert graph.layers["gold_t"] == "silver"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT x AS c FROM t", "copy"),
        ("SELECT x::text AS c FROM t", "copy"),
        ("SELECT k AS c FROM t GROUP BY k", "copy"),
        ("SELECT x - 273.15 AS c FROM t", "conversion"),
        ("WITH w AS (SELECT x + 1 AS c FROM t) SELECT c FROM w", "conversion"),
        ("SELECT CASE WHEN x > 1 THEN 'a' END AS c FROM t", "conversion"),
        ("SELECT (SELECT max(x) FROM u WHERE u.id = t.id) AS c FROM t", "lookup"),
        ("SELECT zip_to_state(x) AS c FROM t", "lookup"),
        ("SELECT min(x) AS c FROM t", "aggregation"),
        ("SELECT count(*) AS c FROM t", "aggregation"),
        ("SELECT rank() OVER (ORDER BY x) AS c FROM t", "window"),
        ("SELECT x AS c FROM t UNION ALL SELECT x FROM u", "federation"),
        ("SELECT ARRAY[id, x] AS c FROM t", "array"),
        ("SELECT unnest(xs) AS c FROM t", "array"),
        ("SELECT e AS c FROM t, unnest(xs) AS e", "array"),
        ("SELECT 'OK' AS c FROM t", "constant"),
    ],
)
def test_families(graph_of, query, expected):
    graph = graph_of(views(v=query))
    assert (family(graph, Node("v", "c")), family(graph, Node("t", "x"))) == (expected, "loaded")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT id AS n, x FROM s", "one row per n"),
        ("SELECT x FROM s WHERE x > 0", "one row per selected row of s"),
        ("SELECT k AS kind, x % 2 AS odd, count(*) FROM t GROUP BY k, 2", "one row per kind, odd"),
        ("SELECT DISTINCT k, x FROM t", "one row per k, x"),
        ("SELECT DISTINCT ON (k) k, x FROM t", "one row per k"),
        ("SELECT sum(x) FROM t", "a single row"),
        ("SELECT k, sum(x) FROM t GROUP BY ROLLUP (k)", None),
        ("SELECT id, unnest(xs) FROM t", None),
        ("SELECT id FROM t JOIN u USING (id)", None),
        ("SELECT u.x, k FROM u LEFT JOIN t USING (id)", "one row per row of u"),
        ("SELECT s.id FROM s JOIN t ON t.id = s.x AND t.x > 0", "one row per id"),
        ("SELECT s.id FROM s JOIN t ON t.id = s.x OR t.x > 0", None),
    ],
)
def test_grain(graph_of, query, expected):
    grain = grains(graph_of(views(v=query))).get("v")
    assert (grain and grain.text) == expected


@pytest.mark.parametrize(
    ("query", "origin"),
    [
        ("SELECT x AS c FROM s", "t.x"),
        ("SELECT x AS c FROM s UNION ALL SELECT NULL FROM u", "t.x"),
        ("SELECT x AS c FROM s UNION ALL SELECT id FROM u", "t.x"),
        ("SELECT x AS c FROM s UNION ALL SELECT x FROM u", None),
        ("SELECT x AS c FROM s UNION ALL SELECT 0", None),
        ("SELECT x + 1 AS c FROM s", None),
        ("SELECT max(x) AS c FROM s", None),
    ],
)
def test_only_a_plain_copy_inherits_a_description(graph_of, query, origin):
    comments = "COMMENT ON COLUMN t.x IS 'Kelvin'; COMMENT ON COLUMN u.x IS 'Celsius';"
    found = descriptions(graph_of(views(v=query) + comments)).get(Node("v", "c"))
    assert (found and str(found.origin)) == origin


@pytest.mark.parametrize(
    ("second", "flag", "expected"),
    [
        (
            "CASE WHEN min(x) <> max(x) THEN max(x) END",
            "CASE WHEN a IS NULL THEN 'MISSING' WHEN b IS NULL THEN 'ok' ELSE 'odd' END",
            "v.a v.b w.c",
        ),
        ("NULLIF(max(x), min(x))", "b IS NULL", "v.a v.b w.c"),
        ("CASE WHEN count(DISTINCT x) > 1 THEN max(x) ELSE NULL END", "a + b", "v.a v.b None"),
        ("CASE WHEN min(x) = max(x) THEN 'CONSISTENT' ELSE 'AMBIGUOUS' END", "1", "v.a None v.b"),
        ("max(x)", "CASE WHEN a > 0 THEN 'high' ELSE 'low' END", None),
        ("CASE WHEN min(id) <> max(id) THEN max(id) END", "1", None),
    ],
)
def test_partners_are_known_by_structure(graph_of, second, flag, expected):
    grouped = f"SELECT k, min(x) AS a, {second} AS b FROM t GROUP BY k"
    found = partners(graph_of(views(v=grouped, w=f"SELECT {flag} AS c FROM v"))).get(Node("v", "a"))
    assert (found and " ".join(map(str, found[1:]))) == expected


TAGGED = {"t": {"columns": ["id", "state", {"dx": {"tags": ["pii"]}}]}}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT id, upper(dx) AS c FROM t", {"v.c": True}),
        ("SELECT id, CASE WHEN dx = 'B20' THEN 1 END AS c FROM t", {"v.c": False}),
        ("SELECT id FROM t WHERE dx = 'B20'", {"v": False}),
        ("SELECT count(*) AS c FROM (SELECT 1 FROM t WHERE dx = 'B20') AS q", {"v": False}),
        ("SELECT DISTINCT id, dx FROM t", {"v.dx": True, "v": False}),
        ("SELECT state, count(*) AS c FROM t GROUP BY state", {}),
    ],
)
def test_tags(graph_of, query, expected):
    tags = flowing_tags(graph_of(f"CREATE VIEW v AS {query}", TAGGED))
    found = {str(node): tag for node, (tag,) in tags.items() if node.table == "v"}
    assert {name: tag.flows for name, tag in found.items()} == expected
    assert all(tag[:2] == ("pii", Node("t", "dx")) for tag in found.values())


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT id, EXISTS (SELECT 1 FROM sick s WHERE s.id = t.id) AS hiv FROM t", {"v.hiv"}),
        ("SELECT id FROM t WHERE id IN (SELECT id FROM sick)", {"v"}),
        ("SELECT id FROM sick", {"v"}),
    ],
)
def test_a_tag_passes_through_a_table_whose_rows_it_chose(graph_of, query, expected):
    sql = f"CREATE VIEW sick AS SELECT id FROM t WHERE dx = 'B20'; CREATE VIEW v AS {query}"
    tags = flowing_tags(graph_of(sql, TAGGED))
    assert {str(node) for node in tags if node.table == "v"} == expected


def test_a_union_that_keeps_file_and_record_tags_no_rows(graph_of):
    marks = [{kind: {"source": {"type": kind}}} for kind in ("file", "record")]
    table = {"columns": [{"dx": {"tags": ["pii"]}}, *marks]}
    sql = "CREATE VIEW v AS SELECT * FROM a UNION SELECT * FROM b"
    tags = flowing_tags(graph_of(sql, {"a": table, "b": table}))
    assert {str(node) for node in tags if node.table == "v"} == {"v.dx"}


def test_a_tables_tag_is_on_each_of_its_columns(graph_of):
    graph = graph_of("CREATE VIEW v AS SELECT x FROM t", {"t": {"tags": ["pii"], "columns": ["x"]}})
    assert flowing_tags(graph)[Node("v", "x")] == [("pii", Node("t", None), True)]


def test_provenance(graph_of):
    marked = ["k", {"f": {"source": {"type": "file"}}}, {"r": {"source": {"type": "record"}}}]
    graph = graph_of(
        """
        CREATE VIEW a AS SELECT *, (SELECT max(name) FROM names) AS name FROM t;
        CREATE VIEW b AS SELECT k, max(name) AS name, array_agg(r) AS rs FROM a GROUP BY k;
        CREATE VIEW c AS SELECT k, name FROM b;
        """,
        {"t": {"columns": marked}, "names": {"columns": ["name"]}},
    )
    provenance = RowProvenance(graph)
    assert provenance.of(Node("c", None)) == (
        (("t", "f", "r"),),
        (
            ("a", "carried", ("f", "r"), ()),
            ("b", "aggregated", ("rs",), ()),
            ("c", "no longer kept", (), ("t",)),
        ),
    )
    assert ("names", "_file", "_record") in provenance.of(Node("c", "name")).origins


def test_medicare(medicare):
    gold = {name for name, layer in medicare.layers.items() if layer == "gold"}
    assert gold == {"medicare.qc_enrollments", "medicare.qc_admissions"}
    assert medicare.layers["medicare_audit.admissions"] == "silver"
    assert family(medicare, Node("medicare.admissions", "quality")) == "validation"

    found = partners(medicare)
    groups = {
        tuple(partner and partner.column for partner in group[1:]) for group in found.values()
    }
    assert groups == {
        ("dob", "dob_latest", "consistent_dob"),
        ("dod", "dod_earliest", "consistent_dod"),
        ("age", "age_min", None),
        ("yob", "yob_latest", None),
        ("orec", "orec_latest", "consistent_orec"),
        ("curec", "curec_latest", "consistent_curec"),
        ("race", None, "consistent_race"),
        ("sex", None, "consistent_sex"),
    }
    steps = RowProvenance(medicare).of(Node("medicare.qc_enrollments", "consistent_dob")).steps
    states = {step.table.removeprefix("medicare."): step.state for step in steps}
    assert (states["ps"], states["_enrollments"], states["_beneficiaries"]) == (
        "carried",
        "aggregated",
        "no longer kept",
    )


def test_the_package_has_the_names_that_the_manual_lists():
    manual = (Path(__file__).parents[2] / "site/graph.md").read_text()
    names = re.findall(r"`(\w+)`", manual.partition("`lineage.graph` also has")[2].split(".")[0])
    assert "layers" in names
    assert [name for name in names if not callable(getattr(lineage.graph, name, None))] == []
