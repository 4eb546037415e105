"""Manifests of other adapters and versions of dbt, and with faults."""

import json

import pytest

from lineage import build_graph, load_project
from lineage.graph import Node, find_table, flowing_tags
from lineage.graph.exports import mermaid, openlineage
from lineage.graph.reached_consumers import reached_consumers
from lineage.model import LineageError
from tests.readers.dbt.test_nothing_slips import model, source, written
from tests.sql.resolve.notation import lineage_of

PEOPLE = source(held="id email born", columns={})
COPY = "select id, email from raw.people"


def read(folder, nodes, adapter="duckdb", **more):
    return load_project(written(folder, nodes, adapter, **more), allow_gaps=True)


@pytest.mark.parametrize(
    ("path", "more", "layer"),
    [
        ("models/staging/orders.sql", {}, "silver"),
        ("models/marts/claims/staging/orders.sql", {}, "silver"),
        ("models/data_marts/claims/orders.sql", {}, "gold"),
        ("models\\marts\\orders.sql", {}, "gold"),
        ("models/marts/claims__int_orders.sql", {}, "silver"),
        ("models/staging/dim_orders.sql", {}, "silver"),
        ("models/core_web_vitals/orders.sql", {}, "silver"),
        ("models/fct_orders.sql", {}, "gold"),
        ("models/1_bronze/stg_orders.sql", {}, "bronze"),
        ("models/interest.sql", {"config": {"schema": "reporting"}}, "gold"),
        ("models/orders.sql", {"tags": ["mart"]}, "gold"),
        ("models/orders.sql", {"schema": "analytics"}, "silver"),
        ("models/marts/orders.sql", {"meta": {"layer": "silver"}}, "silver"),
    ],
)
def test_layers_by_convention(path, more, layer, tmp_path):
    name = path.replace("\\", "/").rpartition("/")[2].removesuffix(".sql")
    project = read(tmp_path, [PEOPLE, model(name, COPY, "people", original_file_path=path, **more)])
    assert build_graph(project).layers[find_table(project, name).name] == layer


def test_layers_of_models_that_no_word_marks(tmp_path):
    def layers(*names, **more):
        parents = ["people", *names]
        nodes = [
            model(name, f"select id from {'app' if at else 'raw'}.{parents[at]}", parents[at])
            for at, name in enumerate(names)
        ]
        found = build_graph(read(tmp_path, [PEOPLE, *nodes], **more)).layers
        return " ".join(found[f"app.{name}"] for name in names)

    assert layers("a", "b", "c") == "silver silver gold"
    assert layers("stg_a", "b", "c") == "silver gold gold"
    assert layers("stg_a", "b", "fct_c") == "silver silver gold"
    assert layers("a", exposures={"e": {"depends_on": {"nodes": ["a"]}}}) == "gold"


@pytest.mark.parametrize(
    ("tag", "flows"),
    [
        *((tag, True) for tag in ("pii", "has_PHI", "pci-dss", "Confidential", "on_a_column")),
        *((tag, False) for tag in ("nightly", "graphics", "personalization", "hospital")),
    ],
)
def test_which_tags_of_a_table_flow(tag, flows, tmp_path):
    tagged = PEOPLE | {"tags": [tag], "columns": {"born": {"tags": ["on_a_column"]}}}
    tags = flowing_tags(build_graph(read(tmp_path, [tagged, model("m", COPY, "people")])))
    assert (Node("app.m", "id") in tags) == flows
    assert [one.name for one in tags[Node("raw.people", None)]] == [tag]


def test_a_name_that_is_another_models_alias_is_ambiguous(tmp_path):
    nodes = [model("a", "select 1 as n", alias="b"), model("b", "select 1 as n", alias="c")]
    project = read(tmp_path, [node | {"key": f"model.p.{node['name']}"} for node in nodes])
    with pytest.raises(LineageError, match=r"(?s)app.b \(model.p.a\).*app.c \(model.p.b\)"):
        find_table(project, "b")
    assert [find_table(project, name).name for name in ("app.b", "p.b")] == ["app.b", "app.c"]


OF_PEOPLE = {"depends_on": {"nodes": ["people"]}}
SEMANTIC = OF_PEOPLE | {"name": "folk", "dimensions": [{"name": "birth", "expr": "born"}]}
OWN_MEASURE = {"semantic_model": "folk", "agg": "count", "agg_time_dimension": "birth"}
METRICS = {
    "before 1.3": OF_PEOPLE | {"type": "count", "sql": "id", "timestamp": "born"},
    "before 1.6": OF_PEOPLE | {"expression": "ID", "dimensions": ["born"]},
    "since 1.12": {
        "depends_on": {"nodes": ["s"]},
        "type_params": {"expr": "id", "metric_aggregation_params": OWN_MEASURE},
    },
}


@pytest.mark.parametrize("version", METRICS)
def test_metrics_of_each_version(version, tmp_path):
    metrics = {"m": METRICS[version] | {"name": "heads"}}
    project = read(tmp_path, [PEOPLE], metrics=metrics, semantic_models={"s": SEMANTIC})
    reads = {(one.column, one.kind) for one in project.consumers["m"].reads}
    assert reads == {("id", "aggregation"), ("born", "group_by")}
    assert reached_consumers(project, [("raw.people", "email")]) == []
    assert len(reached_consumers(project, [("raw.people", None)])) == 2
    assert '{{"metric: heads"}}' in mermaid.render(build_graph(project))


def test_a_field_reaches_a_metric_of_its_struct(tmp_path):
    metrics = {"m": OF_PEOPLE | {"name": "m", "sql": "born.year"}}
    project = read(tmp_path, [PEOPLE], metrics=metrics)
    assert len(reached_consumers(project, [("raw.people", "born.year")])) == 1
    assert reached_consumers(project, [("raw.people", "id")]) == []


def test_a_metric_of_a_missing_column_depends_on_any_column(tmp_path):
    project = read(tmp_path, [PEOPLE], metrics={"m": OF_PEOPLE | {"name": "m", "sql": "gone"}})
    assert (project.errors, '"gone"' in project.warnings[0].message) == ((), True)
    assert len(reached_consumers(project, [("raw.people", "email")])) == 1


@pytest.mark.parametrize(
    ("adapter", "call", "body"),
    [
        ("postgres", '"shop"."app"."f"', "select email from shop.raw.people where id = a"),
        ("snowflake", "SHOP.APP.f", "select max(email) from shop.raw.people where id = a"),
        ("bigquery", "`shop`.`app`.`f`", "(select email from `shop`.`raw`.`people` where id = a)"),
    ],
)
def test_a_function_is_followed_into_its_body(adapter, call, body, tmp_path):
    arguments = [{"name": name, "data_type": "int"} for name in "ab"]
    function = model("f", body, "people", resource_type="function", arguments=arguments)
    user = model("m", f"select {call}(k, unused) as out from raw.other", "f", "other")
    nodes = [PEOPLE, source("other", "k unused", columns={}), user]
    project = read(tmp_path, nodes, adapter, functions={"f": function})
    reads = {one.column for one in project.tables["app.m"].by_name["out"].reads}
    assert (reads, project.gaps) == ({"email", "id", "k"}, ())


def test_an_adapter_that_we_do_not_know(tmp_path):
    project = read(tmp_path, [PEOPLE, model("m", COPY, "people")], "vertica")
    assert lineage_of(project.tables["app.m"]) == "id: raw.people.id; email: raw.people.email"


def test_models_without_sql_keep_their_inputs_and_columns(tmp_path):
    bare = model("bare", "", "people", raw_code="select {{ m() }}", columns={"id": {}})
    other = model("theirs", "", package_name="upstream")
    user = model("m", "select b.id, t.x from app.bare b, app.theirs t", "bare", "theirs")
    project = read(tmp_path, [PEOPLE, bare, other, user])
    assert lineage_of(project.tables["app.m"]) == "id: app.bare.id; x: app.theirs.x"
    assert [(gap.reads, gap.writes, gap.is_error) for gap in project.gaps] == [
        (("raw.people",), ("app.bare",), False)
    ]
    events = map(json.loads, openlineage.render(build_graph(project)).splitlines())
    assert [(e["job"]["name"], len(e["inputs"])) for e in events] == [("app.bare", 1), ("app.m", 2)]


def test_two_projects(tmp_path):
    shared = model("shared", "select 1 as n")
    stub = model("public", "", "people", package_name="upstream")
    ours = [PEOPLE, shared, stub, model("m", "select email from app.public", "public")]
    theirs = [PEOPLE, shared, model("public", COPY, "people")]
    manifests = []
    for name, nodes in (("ours", ours), ("theirs", theirs)):
        (tmp_path / name).mkdir()
        manifests.append(written(tmp_path / name, nodes))
    alone, both = load_project(manifests[0]), load_project(manifests)
    assert [gap.reads for gap in alone.gaps_into("app.public")] == [("raw.people",)]
    assert (both.gaps, len(both.tables["app.public"].by_name["email"].reads)) == ((), 1)


def test_a_faulty_model_keeps_what_a_source_says_of_it(tmp_path):
    nodes = [model("people", "select (", schema="raw", key="m"), source()]
    assert find_table(read(tmp_path, nodes), "people").by_name["email"].tags == ("pii",)


def test_a_source_may_be_a_later_model(tmp_path):
    earlier = source("b", "id", schema="app", key="s", columns={})
    first = model("a", "select id from raw.people where id not in (select id from app.b)", "s")
    project = read(tmp_path, [PEOPLE, earlier, first, model("b", "select id from app.a", "a")])
    assert lineage_of(project.tables["app.b"]) == "id: app.a.id"
    assert lineage_of(project.tables["app.a"]).startswith(
        "id: raw.people.id; rows: app.b_source.id"
    )
    (gap,) = project.gaps
    assert (gap.reads, gap.writes, gap.is_error) == (("app.b",), ("app.b_source",), False)


@pytest.mark.parametrize(("status", "gaps"), [("success", 0), ("skipped", 1)])
def test_a_compiled_file_counts_only_if_this_run_wrote_it(status, gaps, tmp_path):
    bare = model("m", "", "people", raw_code="--placeholder--", original_file_path="m.sql")
    (tmp_path / "compiled").mkdir()
    (tmp_path / "compiled/m.sql").write_text(COPY)
    results = {"results": [{"unique_id": "m", "status": status}]}
    (tmp_path / "run_results.json").write_text(json.dumps(results))
    assert len(read(tmp_path, [PEOPLE, bare]).gaps) == gaps


@pytest.mark.parametrize(
    ("parent", "written_as", "meant"),
    [("", "{{ ref('a') }}", "app.a"), ("", "old.a", "old.a"), (COPY, "{{ var('t') }}", "old.a")],
)
def test_which_names_are_deferred_refs(parent, written_as, meant, tmp_path):
    reader = model("m", "select id from old.a", "a", raw_code=f"select id from {written_as}")
    project = read(tmp_path, [model("a", parent, raw_code=COPY), reader])
    assert project.tables["app.m"].by_name["id"].reads[0].table == meant


def test_an_ephemeral_model_may_have_the_name_of_a_source(tmp_path):
    inlined = model("people", COPY, "people", key="e", schema="raw")
    project = read(tmp_path, [PEOPLE, inlined | {"config": {"materialized": "ephemeral"}}])
    assert build_graph(project).sources["raw.people_ephemeral"] == ("raw.people",)


def test_a_stale_relationship_costs_no_table(tmp_path):
    given = {"column_name": "id", "to": "source('raw', 'people')", "field": "gone"}
    test = {"resource_type": "test", "name": "t", "attached_node": "m"}
    test |= {"test_metadata": {"name": "relationships", "kwargs": given}}
    project = read(tmp_path, [PEOPLE, model("m", COPY, "people"), test])
    assert (project.gaps, project.tables["app.m"].tests[0].columns) == ((), ("id",))


@pytest.mark.parametrize("name", ["catalog.json", "run_results.json"])
def test_a_broken_file_beside_the_manifest_is_a_warning(name, tmp_path):
    manifest = written(tmp_path, [PEOPLE, model("m", COPY, "people")])
    (tmp_path / name).write_text('{"nodes": {')
    assert "not valid JSON" in str(load_project(manifest).warnings)


ODD = [5, "odd", [5], {"lineage": {"columns": 5}, "tags": 5, "nodes": 5, "post-hook": [5]}]
KEYS = "config meta tags columns constraints depends_on refs version raw_code compiled_code fqn"


@pytest.mark.parametrize("key", KEYS.split())
def test_an_odd_value_costs_at_most_its_table(key, tmp_path):
    for value in ODD:
        middle = model("middle", COPY, "people", held=["id", "email"]) | {key: value}
        last = model("last", "select email from app.middle", "middle")
        project = read(tmp_path, [PEOPLE, middle, last], exposures={"e": {key: value}})
        assert lineage_of(project.tables["app.last"]) == "email: app.middle.email"
        assert build_graph(project).sources["app.middle"] == ("raw.people",)
        assert {name for gap in project.gaps for name in gap.writes} <= {"app.middle"}
        assert project.tables["app.middle"].dbt.unique_id == "middle"


def test_an_odd_value_leaves_the_rest_of_its_node(tmp_path):
    columns = {"id": {"description": 5}, "email": {"tags": ["pii"]}}
    project = read(tmp_path, [PEOPLE, model("m", COPY, "people", columns=columns)])
    email = project.tables["app.m"].by_name["email"]
    assert (email.tags, len(email.reads), len(project.errors)) == (("pii",), 1, 1)


@pytest.mark.parametrize(
    ("glob", "left"),
    [("models/old/", "new used"), ("dbt_packages", "new old"), ("n*.sql", "old used")],
)
def test_exclude_leaves_out_the_nodes_of_a_path(glob, left, tmp_path):
    places = {"new": ("shop", "models"), "old": ("shop", "models/old"), "used": ("x", "models/old")}
    nodes = [
        model(name, COPY, "people", package_name=package, original_file_path=f"{folder}/{name}.sql")
        for name, (package, folder) in places.items()
    ]
    metadata = {"dbt_schema_version": "/manifest/", "project_name": "shop"}
    path = written(tmp_path, [PEOPLE | {"package_name": "shop"}, *nodes], metadata=metadata)
    tables = load_project(path, exclude=[glob]).tables
    assert set(tables) == {"raw.people", *(f"app.{name}" for name in left.split())}


def test_secrets_in_an_owner_and_in_a_tests_arguments(tmp_path):
    generic = {"name": "reachable", "kwargs": {"password": "hunter", "port": 5}}
    test = {"resource_type": "test", "name": "t", "test_metadata": generic} | OF_PEOPLE
    people = PEOPLE | {"meta": {"owner": "https://me:hunter@example.org"}}
    table = load_project(written(tmp_path, [people, test])).tables["raw.people"]
    assert table.tests[0].arguments == "password: ***; port: 5"
    assert table.owner == "https://me:***@example.org"
