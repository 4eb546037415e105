"""A field of a stored struct has its own sources, tags and description."""

import json
import random
from collections import Counter
from dataclasses import replace

import duckdb
import pytest

from lineage import build_graph, load_project
from lineage.graph.column_graph import Node, downstream, upstream
from lineage.graph.tags import flowing_tags
from lineage.graph_search import reachable

RAW = "CREATE TABLE raw (id int, street varchar(9), city varchar(9), lat int, lon int);"
ADDRESS = """CREATE TABLE t AS SELECT id,
  STRUCT(street AS street, upper(city) AS city, STRUCT(lat AS lat, lon AS lon) AS geo) AS address
  FROM raw;"""
VISITS = """CREATE TABLE t AS SELECT id,
  ARRAY_AGG(STRUCT(street AS street, city AS city)) AS visits FROM raw GROUP BY id;"""
PLACE = "CREATE TYPE place AS (street text, city text);"

# Each ends in a view v, whose x must depend on exactly these columns of raw, through rows too.
CASES = [
    ("bigquery", f"{ADDRESS} => SELECT address.city x FROM t", "city"),
    ("bigquery", f"{ADDRESS} => SELECT t.address.geo.lat x FROM t", "lat"),
    ("bigquery", f"{ADDRESS} => SELECT TO_JSON_STRING(address.geo) x FROM t", "lat lon"),
    ("bigquery", f"{ADDRESS} => SELECT address x FROM t", "street city lat lon"),
    ("bigquery", f"{ADDRESS} => SELECT city x FROM (SELECT address.* FROM t)", "city"),
    ("bigquery", f"{ADDRESS} => SELECT id x FROM t WHERE address.geo.lon > 0", "id lon"),
    (
        "bigquery",
        f"""{ADDRESS} CREATE TABLE u AS SELECT * FROM t;
        CREATE TABLE w AS SELECT STRUCT(address AS home) AS s FROM u
        => SELECT s.home.geo.lon x FROM w""",
        "lon",
    ),
    (
        "bigquery",
        f"""{ADDRESS} CREATE TABLE u AS SELECT NULL AS a UNION ALL
        SELECT IF(id > 0, address, NULL) FROM t => SELECT a.geo.lat x FROM u""",
        "id lat",
    ),
    (
        "bigquery",
        f"""{ADDRESS} CREATE TABLE u AS SELECT LAG(address) OVER w AS a FROM t
        WINDOW w AS (ORDER BY id) => SELECT a.city x FROM u""",
        "id city",
    ),
    (
        "bigquery",
        """CREATE TABLE t (a STRUCT<p STRING, q STRING>);
        INSERT INTO t SELECT STRUCT(street, city) FROM raw;
        INSERT INTO t SELECT (street, CAST(lat AS STRING)) FROM raw => SELECT a.q x FROM t""",
        "city lat",
    ),
    (
        "bigquery",
        """CREATE TABLE t (a STRUCT<p STRING, q STRING>);
        CREATE TEMP TABLE step AS SELECT STRUCT(street AS p, city AS q) AS a FROM raw;
        INSERT INTO t SELECT * FROM step;
        UPDATE t SET a.p = (SELECT MAX(lat) FROM raw) WHERE TRUE => SELECT a.q x FROM t""",
        "city",
    ),
    ("bigquery", f"{VISITS} => SELECT e.city x FROM t, UNNEST(visits) e", "id city"),
    ("bigquery", f"{VISITS} => SELECT o x FROM t, t.visits e WITH OFFSET o", "id"),
    ("bigquery", f"{VISITS} => SELECT (SELECT MAX(city) FROM UNNEST(visits)) x FROM t", "id city"),
    ("bigquery", f"{VISITS} => SELECT visits[OFFSET(0)].city x FROM t", "id city"),
    ("bigquery", f"{VISITS} => SELECT ARRAY_LENGTH(visits) x FROM t", "id"),
    (
        "bigquery",
        f"""{VISITS} CREATE TABLE u AS
        SELECT ARRAY(SELECT AS STRUCT * FROM UNNEST(visits) WHERE street > '') AS kept FROM t
        => SELECT COUNT(*) x FROM u, UNNEST(kept)""",
        "id street",
    ),
    ("spark", f"{ADDRESS} => SELECT address['city'] x FROM t", "city"),
    ("spark", f"{VISITS} => SELECT e.city x FROM t LATERAL VIEW explode(visits) l AS e", "id city"),
    ("spark", f"{VISITS} => SELECT city x FROM (SELECT inline(visits) FROM t)", "id city"),
    ("spark", f"{VISITS} => SELECT visits.city x FROM t", "id city"),
    ("databricks", f"{VISITS} => SELECT transform(visits, e -> upper(e.city)) x FROM t", "id city"),
    ("databricks", f"{VISITS} => SELECT transform(visits, e -> e) x FROM t", "id street city"),
    (
        "databricks",
        f"{VISITS} => SELECT size(filter(visits, e -> e.city > '')) x FROM t",
        "id city",
    ),
    (
        "duckdb",
        """CREATE TABLE t AS SELECT list({'s': street, 'c': city}) AS l FROM raw;
        CREATE TABLE u AS SELECT unnest(l) AS e FROM t => SELECT e.c x FROM u""",
        "city",
    ),
    (
        "duckdb",
        """CREATE TABLE t AS SELECT {'s': street, 'c': city} AS a FROM raw;
        CREATE TABLE u AS SELECT struct_update(a, c := 'x') AS a FROM t
        => SELECT a.c || a.s x FROM u""",
        "street",
    ),
    (
        "athena",
        """CREATE TABLE t AS SELECT
        array_agg(CAST(ROW(street, city) AS ROW(s varchar, c varchar))) AS l FROM raw
        => SELECT e.c x FROM t CROSS JOIN UNNEST(l) AS e (s, c)""",
        "city",
    ),
    (
        "postgres",
        f"""{PLACE} CREATE TABLE t AS SELECT ROW(street, city)::place AS a FROM raw;
        CREATE VIEW u AS SELECT a FROM t => SELECT (a).city x FROM u""",
        "city",
    ),
    (
        "postgres",
        f"""{PLACE} CREATE TABLE t (a place); INSERT INTO t SELECT (street, city) FROM raw
        => SELECT (a).street x FROM t""",
        "street",
    ),
    (
        "postgres",
        f"""{PLACE} CREATE TABLE t AS SELECT array_agg((street, city)::place) AS l FROM raw
        => SELECT e.city x FROM t, unnest(l) e""",
        "city",
    ),
]


def graph_of(sql, dialect):
    return build_graph(load_project({"m.sql": sql.replace(" => ", "; CREATE VIEW v AS ")}, dialect))


def sources_of(graph, column):
    def inputs(node):
        return [Node(node.table, None), *upstream(graph, node, 1).nodes]

    return {n.column for n in reachable([Node("v", column)], inputs) if n.table == "raw"} - {None}


@pytest.mark.parametrize(("dialect", "sql", "expected"), CASES)
def test_sources(dialect, sql, expected):
    graph = graph_of(RAW + sql, dialect)
    assert sources_of(graph, "x") == set(expected.split())
    columns = {Node(t.name, c) for t in graph.project.tables.values() for c in (None, *t.by_name)}
    assert {edge.source for edge in graph.edges()} <= columns


READERS = """CREATE TABLE t (a STRUCT<street STRING, city STRING>);
CREATE TABLE u AS SELECT a FROM t => SELECT a.street, a.city, a, TO_JSON(a) AS j FROM u"""


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("street", "street a a.street j"),
        ("", "street city a a.street a.city j"),
        ("misspelt", "street city a a.street a.city j"),
    ],
)
def test_tags(path, expected):
    project = load_project({"m.sql": READERS.replace(" => ", "; CREATE VIEW v AS ")}, "bigquery")
    column = project.tables["t"].by_name["a"]
    tagged = column.with_field(path, tags=("pii",)) if path else replace(column, tags=("pii",))
    tables = {**project.tables, "t": replace(project.tables["t"], columns=(tagged,))}
    tags = flowing_tags(build_graph(replace(project, tables=tables)))
    assert {node.column for node in tags if node.table == "v"} == set(expected.split())


@pytest.mark.parametrize(
    ("start", "expected"), [("a.city", "city a.city j"), ("a", "street city a a.street a.city j")]
)
def test_downstream(start, expected):
    walk = downstream(graph_of(READERS, "bigquery"), Node("t", start))
    assert {node.column for node in walk.nodes if node.table == "v"} == set(expected.split())


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        (
            "bigquery",
            "CREATE TABLE t (a ARRAY<STRUCT<city STRING OPTIONS (description = 'Town')>>)",
        ),
        ("spark", "CREATE TABLE t (a STRUCT<city: STRING COMMENT 'Town'>)"),
        ("athena", "CREATE EXTERNAL TABLE t (a STRUCT<city: STRING COMMENT 'Town'>)"),
        ("postgres", f"{PLACE} COMMENT ON COLUMN place.city IS 'Town'; CREATE TABLE t (a place)"),
    ],
)
def test_descriptions(dialect, sql):
    assert graph_of(sql, dialect).project.tables["t"].by_name["a.city"].description == "Town"


def test_the_command_finds_a_field(cli, tmp_path):
    (model := tmp_path / "m.sql").write_text(RAW + ADDRESS)
    shown = cli("column", "address.geo.lat", "-m", model, "--dialect", "bigquery").stdout
    assert "raw.lat" in shown
    assert "raw.lon" not in shown


def test_a_linked_table_has_only_its_real_columns():
    project = load_project({"m.sql": RAW + ADDRESS}, "bigquery")
    assert list(project.tables["t"].by_name) == ["id", "address"]


def test_too_many_fields_leave_one_value():
    steps = [f"c{n + 1} AS (SELECT STRUCT(s AS l, s AS r) AS s FROM c{n})" for n in range(14)]
    sql = f"{RAW} CREATE VIEW v AS WITH c0 AS (SELECT id AS s FROM raw), {', '.join(steps)}"
    assert list(graph_of(f"{sql} SELECT s FROM c14", "bigquery").project.tables["v"].by_name) == [
        "s"
    ]


@pytest.mark.parametrize(
    ("output", "is_tagged"),
    [("a.city", False), ("a.street", True), ("a['$.street']", True), ("a.*", True)],
)
def test_a_documented_field_of_a_column_without_fields(tmp_path, output, is_tagged):
    source = {"name": "t", "columns": {"a.street": {"name": "a.street", "tags": ["pii"]}}}
    model = {"name": "v", "compiled_code": f"SELECT {output} FROM main.t"}
    manifest = {
        "metadata": {
            "adapter_type": "duckdb",
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        },
        "sources": {"source.p.s.t": {**source, "resource_type": "source", "schema": "main"}},
        "nodes": {"model.p.v": {**model, "resource_type": "model", "schema": "main"}},
    }
    (path := tmp_path / "manifest.json").write_text(json.dumps(manifest))
    tags = flowing_tags(build_graph(load_project(path)))
    assert any(node.table.endswith("v") for node in tags) == is_tagged


STEPS = [
    "SELECT * FROM {t}",
    "SELECT id, {{'p': s.q, 'q': s.p, 'n': s.n}} AS s, l FROM {t}",
    "SELECT id, struct_update(s, p := s.n.y) AS s, l FROM {t}",
    "SELECT id, CASE WHEN s.n.x > 3 THEN s END AS s, l FROM {t}",
    "SELECT id, coalesce(lag(s) OVER (ORDER BY s.q, id), s) AS s, l FROM {t}",
    "SELECT id, {{'p': s.p, 'q': len(l), 'n': l[1]}} AS s, l FROM {t}",
    "SELECT id, s, [s.n, {{'y': s.p, 'x': s.q}}] AS l FROM {t}",
    "SELECT id, s, list_filter(l, lambda e: e.y > 4) AS l FROM {t}",
    "SELECT id, s, list_transform(l, lambda e: {{'x': e.y, 'y': s.q}}) AS l FROM {t}",
    "SELECT id, s, (SELECT list(e ORDER BY e.x, e.y) FROM unnest(l) u (e)) AS l FROM {t}",
    "SELECT id, {{'p': s.p, 'q': s.q, 'n': e}} AS s, l FROM {t}, unnest(l) u (e)",
    "SELECT * FROM {t} UNION ALL SELECT id + 9, NULL, l || [s.n] FROM {t}",
    "SELECT id, s::STRUCT(q int, p int, n STRUCT(x int, y int)) AS s, l FROM {t}",
]
OUTPUTS = {"p": "s.p", "q": "s.q", "x": "s.n.x", "w": "s::text", "k": "len(l)", "f": "l[1].y"}


@pytest.mark.parametrize("seed", range(20))
def test_whatever_changes_a_value_in_duckdb_is_upstream_of_it(seed):
    first = "{'p': a, 'q': b, 'n': {'x': c, 'y': d}} AS s, [{'x': e, 'y': f}] AS l"
    views = [f"CREATE VIEW t0 AS SELECT id, {first} FROM raw"]
    for n, step in enumerate(random.Random(seed).sample(STEPS, 4)):
        views.append(f"CREATE VIEW t{n + 1} AS {step.format(t=f't{n}')}")
    outputs = ", ".join(f"{sql} AS {name}" for name, sql in OUTPUTS.items())
    raw = "CREATE TABLE raw (id int, a int, b int, c int, d int, e int, f int)"
    sql = "; ".join([raw, *views, f"CREATE VIEW v AS SELECT {outputs} FROM t4"])
    graph = graph_of(sql, "duckdb")
    with duckdb.connect() as database:
        database.execute(sql)

        def values(changed):
            cells = (f"(i * {n + 2} + {5 * (c == changed)}) % 9" for n, c in enumerate("abcdef"))
            database.execute(
                f"TRUNCATE raw; INSERT INTO raw SELECT i, {', '.join(cells)} FROM range(5) r (i)"
            )
            rows = database.sql("FROM v").fetchall()
            return {name: Counter(row[at] for row in rows) for at, name in enumerate(OUTPUTS)}

        usual = values("")
        for column in "abcdef":
            for name in (name for name, found in values(column).items() if found != usual[name]):
                assert column in sources_of(graph, name), f"{name} of {sql}"
