"""clinic/ is a dbt project with each kind of node. The real dbt builds it once."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import duckdb
import pytest

from lineage import build_graph, load_project
from lineage.graph import Node, downstream, find_column, find_table, flowing_tags
from lineage.graph.reached_consumers import reached_consumers
from lineage.model import LineageError
from tests.sql.resolve.notation import lineage_of
from tests.support import ROOT, unavailable

pytestmark = pytest.mark.heavy

COMMANDS = [
    "build",
    "docs generate --no-compile",
    "compile --target dev --target-path partial --select notes patients.v2 --defer --state target",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    dbt = shutil.which("dbt", path=f"{ROOT / '.venv-tools/bin'}{os.pathsep}{os.environ['PATH']}")
    if not dbt:
        unavailable("dbt-duckdb is not installed in .venv-tools or on PATH")
    folder = shutil.copytree(Path(__file__).parent / "clinic", tmp_path_factory.mktemp("dbt") / "c")
    with duckdb.connect(folder / "clinic.duckdb") as database:
        database.execute((folder / "raw.sql").read_text())
    for command in COMMANDS:
        quiet = {**os.environ, "DO_NOT_TRACK": "1"}
        arguments = [dbt, *command.split()]
        subprocess.run(arguments, cwd=folder, env=quiet, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def project(folder):
    return load_project(folder / "target/manifest.json")


@pytest.mark.parametrize("target", ["target", "partial"])
def test_the_graph_has_every_reference_that_dbt_knows(target, folder, cli):
    manifest = folder / target / "manifest.json"
    graph = json.loads(cli("graph", "-m", manifest, "--format", "json").stdout)
    ids = {table["name"]: table["dbt"]["unique_id"] for table in graph["tables"]}
    ours = {(ids[e["source_table"]], ids[e["target_table"]]) for e in graph["edges"]}
    for one in graph["consumers"]:
        parents = [*one["uses"], *(ids[read["table"]] for read in one["reads"])]
        ours |= {(parent, one["unique_id"]) for parent in parents}
    theirs = {
        (parent, key)
        for key, parents in json.loads(manifest.read_text())["parent_map"].items()
        for parent in parents
        if not key.startswith("test.") and not parent.startswith("function.")
    }
    assert theirs <= ours
    assert "model.clinic.retired" not in ids.values()


@pytest.mark.parametrize(
    ("typed", "table"),
    [
        ("stg_patients", "prod.people"),
        ("model.clinic.stg_patients", "prod.people"),
        ("clinic.int_costs", "prod.costs"),
        ("visits", "prod.visits"),
        ("ehr.visits", "raw.visits"),
        ("patients", "prod.patients_v2"),
        ("patients.v1", "prod.patients_v1"),
    ],
)
def test_dbt_names(typed, table, project):
    assert find_table(project, typed).name == table
    first = project.tables[table].columns[0]
    assert find_column(project, f"{typed}.{first.name}")[1] is first


def test_layers(project):
    layers = build_graph(project).layers
    expected = {
        "bronze": "ehr.visits rates",
        "silver": "stg_patients int_costs patient_history",
        "gold": "visits notes scores patients.v1",
    }
    for layer, names in expected.items():
        assert {layers[find_table(project, name).name] for name in names.split()} == {layer}
    dbt = project.tables["prod.people"].dbt
    assert (dbt.package, dbt.folder) == ("clinic", "models/staging")


def test_a_selection_tag_stays_but_a_gate_follows_it(project, folder, cli):
    tags = flowing_tags(build_graph(project))
    assert {tag.name for tag in tags[Node("prod.people", None)]} == {"nightly", "contains_phi"}
    assert [tag.name for tag in tags[Node("prod.patients_v2", "name")]] == ["contains_phi"]
    result = cli("check", "-m", folder / "target/manifest.json", "--forbid-tag", "nightly:gold")
    assert (result.exit_code, "flows into prod.patients_v2.name" in result.output) == (1, True)


@pytest.mark.parametrize(
    ("start", "reached"),
    [
        ("raw.visits.cents", "visits north_cost cost_per_visit board"),
        ("raw.patients.region", "patients north_cost cost_per_visit board"),
        ("raw.patients.name", "patients visits_by_name"),
        ("raw.visits.id", "visits board"),
        ("prod.rates.rate", ""),
    ],
)
def test_what_a_column_reaches(start, reached, project):
    walk = downstream(build_graph(project), Node(*start.rsplit(".", 1)))
    assert {one.name for one in reached_consumers(project, walk.nodes)} == set(reached.split())


def test_a_metric_reads_its_measure_and_its_filter(project):
    reads = project.consumers["metric.clinic.north_cost"].reads
    assert {f"{r.table}.{r.column} {r.kind}" for r in reads} == {
        "prod.visits.cost aggregation",
        "prod.visits.kind conditional",
        "prod.visits.seen_at group_by",
        "prod.visits.patient_id join",
        "prod.patients_v2.patient_id join",
        "prod.patients_v2.region filter",
    }
    board = project.consumers["exposure.clinic.board"]
    assert (board.owner, board.url) == ("Finance", "https://example.com/board")


def test_tests_have_the_results_of_a_run_of_tests_only(project, folder):
    found = {(t.name, t.columns, t.status, t.failures) for t in project.tables["prod.visits"].tests}
    assert found == {
        ("no_refunds", (), "pass", 0),
        ("unique", ("visit_id",), "pass", 0),
        ("not_null", ("visit_id",), "pass", 0),
        ("relationships", ("patient_id",), "pass", 0),
        ("accepted_values", ("kind",), "warn", 1),
    }
    assert [len(project.tables[f"raw.{name}"].tests) for name in ("visits", "patients")] == [1, 0]
    compiled = load_project(folder / "partial/manifest.json").tables["dev.patients_v2"]
    assert [test.status for test in compiled.tests] == ["", ""]


def test_foreign_keys_of_versions(project):
    def keys(name):
        return {(*k.columns, k.table, *k.referenced) for k in project.tables[name].foreign_keys}

    first, second = ("prod.patients_v1", "id"), ("prod.patients_v2", "patient_id")
    assert keys("prod.visits") == {("patient_id", *first), ("patient_id", *second)}
    assert keys("prod.patients_v3") == {("pk", *first), ("pk", *second)}
    assert (keys("prod.patients_v2"), project.gaps_into("prod.patients_v3")) == (set(), ())


def test_a_function_a_microbatch_model_and_a_snapshot(project):
    assert project.tables["prod.costs"].calls == ("prod.dollars",)
    assert lineage_of(project.tables["prod.visit_log"]) == (
        "visit_id: prod.stg_visits.visit_id; seen_at: prod.stg_visits.seen_at; "
        "rows: prod.stg_visits.seen_at filter"
    )
    ends = project.tables["prod.patient_history"].by_name["dbt_valid_to"]
    assert {read.column for read in ends.reads} == {"id", "region"}


def test_a_column_that_a_hook_adds_is_kept(project):
    assert project.tables["prod.notes"].by_name["note"].reads[0][:2] == ("prod.visits", "note")
    assert [len(project.gaps_deciding("prod.visits", name)) for name in ("note", "cost")] == [1, 0]


def test_a_deferred_ref_is_the_model_itself(folder):
    project = load_project(folder / "partial/manifest.json")
    assert '"prod"' in project.texts[project.tables["dev.notes"].location.file]
    notes = lineage_of(project.tables["dev.notes"])
    assert notes == "visit_id: dev.visits.visit_id; note: dev.visits.note"
    assert project.gaps_into("dev.notes") == ()
    assert "no compiled SQL for visits" in project.gaps_into("dev.visits")[0].reason


def test_run_and_trace_beside_a_python_model(folder, tmp_path, cli):
    (folder / "data").mkdir()
    (folder / "data/visits.csv").write_text("id,patient_id,kind,cents,seen_at\n7,1,er,500,\n")
    (folder / "data/patients.csv").write_text("id,name,region\n1,Ann,north\n")
    given = ["-m", folder / "target/manifest.json", "--db", tmp_path / "w.duckdb"]
    refused = cli("run", *given)
    assert (type(refused.exception), "Python model" in refused.output) == (SystemExit, True)
    assert cli("run", *given, "--table", "model.clinic.notes").exit_code == 0
    traced = cli("trace", *given, "int_costs.cost", "--where", "visit_id=7")
    assert (traced.exit_code, "visits.csv" in traced.stdout) == (0, True)


def test_an_ambiguous_name_lists_dbt_names(project):
    with pytest.raises(LineageError, match=r"prod.people.region \(model.clinic.stg_patients"):
        find_column(project, "region")
