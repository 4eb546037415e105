"""No part of a model is lost without a word, and no target is stricter or laxer than a run."""

import json
from functools import partial

import pytest

from lineage import LineageError, compile_project, load_project
from lineage.targets import omissions
from tests.compiler.scripts import KEY_CASES, check_keys
from tests.support import MODELS
from tests.targets.tools import INVENTORY, execute, inventory

ORDERS = INVENTORY.parent / "orders"
LEVEL, BRONZE = "silver.inventory_level", "bronze.wms__stock_levels"
RETENTION = (LEVEL, "the retention of 90 days for its rejects")
LOADING = (BRONZE, "loading its files")
SCRIPT = """
CREATE TABLE raw (id int PRIMARY KEY, code text);
CREATE TABLE t AS SELECT id, code FROM raw;
CREATE INDEX ON t (code);
CREATE UNIQUE INDEX ON t (id, code);
CREATE MATERIALIZED VIEW m AS SELECT id FROM t;
"""
BROKEN_VIEW = """
loose:
  tables:
    twice:
      create: {type: view, select: "1 AS n", from: silver.order}
      primary_key: [n]
"""


def left_out(project, target, dialect="duckdb"):
    found = omissions(project, target, dialect)
    assert all((one.severity, one.code) == ("warning", "UnsupportedByTarget") for one in found)
    said = (one.message.partition(", since ")[0] for one in found)
    return {tuple(text.split(f": the target {target} leaves out ")) for text in said}


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("sql", {RETENTION}),
        ("dbt", {RETENTION, LOADING, (LEVEL, "the replay of its rejects")}),
        ("sqlmesh", {RETENTION, LOADING}),
        ("cube", set()),
        ("cwl", set()),
    ],
)
def test_of_an_entity(target, expected):
    assert left_out(load_project(inventory()), target) == expected


def test_of_a_script_it_is_what_a_run_creates_on_that_engine():
    project, loading = load_project({"m.sql": SCRIPT}), ("raw", "loading its files")
    assert left_out(project, "dbt") == {loading, ("t", "its indexes on (id, code)")}
    assert left_out(project, "sqlmesh", "postgres") == {
        loading,
        ("raw", "the checks of its keys and NULLs"),
        ("t", "its indexes on (code), (id, code)"),
        ("m", "its materialized view"),
    }


def test_a_materialization_a_trigger_and_the_tags_of_columns():
    kept = inventory("    quarantine:", "    materialization: incremental_by_key\n    quarantine:")
    assert left_out(load_project([MODELS / "claims"]), "sqlmesh", "postgres") >= {
        ("claims.admissions", "the trigger that checks the rows of other clients"),
        ("claims.stays", "the tags and owners of the columns member_id"),
    }
    assert (LEVEL, "its materialization incremental_by_key") in left_out(load_project(kept), "dbt")


def test_descriptions_where_the_script_has_no_comments():
    project = load_project({"m.sql": f"{SCRIPT} COMMENT ON COLUMN raw.id IS 'A number';"})
    assert left_out(project, "sql", "spark") == {("raw", "its descriptions")}
    assert left_out(project, "sql", "trino") == set()


def test_the_command_warns_and_still_writes(cli, tmp_path):
    done = cli("compile", "-m", INVENTORY / "specs", "--target", "dbt", "--out", tmp_path)
    assert done.exit_code == 0
    assert f"entity_model.yaml:3: warning: UnsupportedByTarget: {LEVEL}: " in done.stderr
    assert (tmp_path / "dbt_project.yml").exists()


@pytest.mark.parametrize("case", KEY_CASES)
def test_the_script_fails_exactly_on_a_broken_key(db, case):
    check_keys(case, "postgres" if "://" in db else "duckdb", partial(execute, db))


@pytest.mark.heavy
@pytest.mark.parametrize("command", ["dbt build", "sqlmesh plan --auto-apply"])
def test_the_answers_for_orders_and_then_a_view_whose_key_is_broken(stack, command):
    built = stack(command.split()[0])
    texts = {path.name: path.read_text() for path in (ORDERS / "specs").iterdir()}
    built.prepare(texts, ORDERS / "data")
    built.call(*command.split())
    assert built.differences() == {}
    for query in json.loads((ORDERS / "expected.json").read_text())["queries"]:
        assert list(map(list, execute(built.theirs, query["sql"]))) == query["rows"], query["name"]
    built.compile({**texts, "loose.yaml": BROKEN_VIEW})
    only = ["--select", "twice"] if built.target == "dbt" else []
    assert "twice" in built.call(*command.split(), *only, succeeds=False)


@pytest.mark.parametrize("target", ["dbt", "sqlmesh"])
def test_a_table_that_reads_itself_is_refused(target):
    script = "CREATE TABLE p (a int); INSERT INTO p SELECT 1 WHERE NOT EXISTS (TABLE p)"
    with pytest.raises(LineageError, match="UnsupportedByTarget: p reads itself"):
        compile_project(load_project({"m.sql": script}), target)


def test_a_workflow_is_refused_if_its_engine_could_not_run_a_step():
    project = load_project({"m.sql": "CREATE VIEW v AS SELECT quote_ident('a') AS b"})
    assert compile_project(project, "cwl", "postgres")
    with pytest.raises(LineageError, match="UnsupportedByTarget: v uses quote_ident"):
        compile_project(project, "cwl", "duckdb")
