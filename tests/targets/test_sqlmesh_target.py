import shutil

import duckdb
import psycopg
import pytest
import yaml

from lineage import LineageError, compile_project, load_project, replay, run
from tests.support import MODELS
from tests.targets.tools import AWKWARD, INVENTORY, deliver, execute, inventory, rows

PLAN = ("sqlmesh", "plan", "--auto-apply")
RUN = ("sqlmesh", "run", "--ignore-cron")
JOURNAL = "silver.inventory_level__reject"
BELOW_ZERO = "bronze.wms__stock_levels WHERE _load_id = 'L10' AND on_hand LIKE '-%'"


def replay_script(project, db):
    """That of the inventory case. The helpers that it calls are created in `db`."""
    made = compile_project(project, "sqlmesh", "postgres" if "://" in db else "duckdb")
    texts = {one.path: one.content for one in made}
    setup = yaml.safe_load(texts["config.yaml"].partition("\nbefore_all:")[2].split("after_all")[0])
    execute(db, ";".join(setup))
    return texts["replay/inventory_level.sql"]


def test_the_files_for_the_inventory_case():
    assert sorted(one.path for one in compile_project(load_project(inventory()))) == [
        "audits/inventory_level_conservation.sql",
        "audits/inventory_level_ingestion_metadata.sql",
        "audits/inventory_level_stock_level_not_null.sql",
        "audits/stock_level_matches_snapshot_reconcile.sql",
        "config.yaml",
        "models/gold/mart_data_quality.sql",
        "models/silver/inventory_level.sql",
        "models/silver/inventory_level__reject.sql",
        "models/silver/stock_level_matches_snapshot__reconcile.sql",
        "replay/inventory_level.sql",
    ]


def test_a_catalog_is_refused_by_name():
    with pytest.raises(LineageError, match="a catalog is not supported"):
        compile_project(load_project(inventory()), catalog={})


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ('CREATE VIEW v AS SELECT 1 AS "@start_ds"', 'the name "@start_ds" in v'),
        ('CREATE VIEW v AS SELECT 1 AS "{% a"', 'the name "{% a" in v'),
        ("CREATE VIEW v AS SELECT * FROM gold.mart_data_quality_history", "v reads gold.mart"),
    ],
)
def test_what_it_cannot_express_is_refused(script, reason):
    with pytest.raises(LineageError) as raised:
        compile_project(load_project({**inventory(), "v.sql": script}), "sqlmesh")
    assert "v.sql:1: error: UnsupportedByTarget: " in str(raised.value)
    assert reason in str(raised.value)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("DELETE FROM bronze.wms__stock_levels", "Bronze has lost rows"),
        ("UPDATE bronze.wms__stock_levels SET on_hand = NULL", "stock_level_not_null"),
    ],
)
def test_a_replay_that_would_lose_rows_or_break_a_rule_changes_nothing(db, change, reason):
    project = load_project(inventory())
    run(project, db, INVENTORY / "data")
    script = replay_script(project, db)
    execute(db, change)
    tables = [project.tables[name] for name in ("silver.inventory_level", JOURNAL)]
    before = [rows(db, table) for table in tables]
    with pytest.raises((duckdb.Error, psycopg.Error), match=reason):
        execute(db, script)
    assert [rows(db, table) for table in tables] == before


def replayed_rows_that_fail_in_turn(data, *dbs):
    """Let rejects in that only the journal has. Under the model returned, four share each key."""
    for name, oldest in ("EDI", 9), ("GLA", 2):
        levels = enumerate([oldest, -1, -2, -3, -4])
        lines = (
            f"{name}-{n},2025-03-01,{v},,L10,2025-03-09 0{n}:00:00,{name}{n}" for n, v in levels
        )
        deliver(data, f"{name}.csv", *lines)
    for db in dbs:
        run(load_project(inventory()), db, data)
        execute(db, f"DELETE FROM {BELOW_ZERO}")
        replay(load_project(inventory("min: 0", "min: -50")), db)
    texts = inventory("[to_string]", "[{split_part: ['-', 1]}]")
    return {name: text.replace("min: 0", "min: 5") for name, text in texts.items()}


@pytest.mark.heavy
def test_the_script_passes_a_key_down_past_every_replayed_row_that_now_fails(db, tmp_path):
    data, ours = shutil.copytree(INVENTORY / "data", tmp_path / "data"), tmp_path / "ours.duckdb"
    project = load_project(replayed_rows_that_fail_in_turn(data, db, ours))
    replay(project, ours)
    execute(db, replay_script(project, db))
    held = "SELECT warehouse_id, stock_level FROM silver.inventory_level WHERE _load_id = 'L10'"
    assert execute(db, held) == [("EDI", 9)]
    verdicts = f"SELECT _source_row_id, failed_rules, resolved_at IS NULL FROM {JOURNAL} ORDER BY 1"
    assert sorted(execute(db, verdicts)) == sorted(execute(ours, verdicts))


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_sqlmesh_gives_our_rows_twice(stack, engine):
    built = stack("sqlmesh", engine)
    built.prepare([MODELS / "claims", AWKWARD])
    built.call(*PLAN)
    assert built.differences() == {}
    execute(built.theirs, "DELETE FROM claims.admissions")
    built.call(*RUN)
    assert built.differences() == {}


@pytest.mark.opt_in
@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_a_plan_and_a_run_give_our_rows_after_columns_change(stack, engine):
    built = stack("sqlmesh", engine)
    for columns in ("1 AS a, 'x'::text AS b, 2 AS gone", "'y'::text AS a, 3 AS added, 4.5 AS b"):
        script = f"CREATE TABLE t AS SELECT {columns}; CREATE VIEW v AS TABLE t;"
        built.compile({"m.sql": f"{script} CREATE TABLE u AS TABLE v"})
        run(built.project, built.ours)
        built.call(*PLAN)
        built.call(*RUN)
        assert built.differences() == {}


@pytest.mark.opt_in
@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_a_build_passes_a_key_down_past_every_replayed_row_that_now_fails(stack, engine, tmp_path):
    built, data = stack("sqlmesh", engine), shutil.copytree(INVENTORY / "data", tmp_path / "data")
    later = replayed_rows_that_fail_in_turn(data, built.ours)
    built.compile(inventory())
    run(built.project, built.theirs, data, tables=built.loaded)
    built.call(*PLAN)
    execute(built.theirs, f"DELETE FROM {BELOW_ZERO}")
    built.compile(inventory("min: 0", "min: -50"))
    execute(built.theirs, (built.out / "replay/inventory_level.sql").read_text())
    built.compile(later)
    run(built.project, built.ours, data)
    built.call(*PLAN)
    built.call(*RUN)
    assert built.differences().keys() <= {"gold.mart_data_quality_history"}


@pytest.mark.heavy
@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_rejects_last_between_runs_and_the_script_replays_them(stack, engine, tmp_path):
    built, data = stack("sqlmesh", engine), shutil.copytree(INVENTORY / "data", tmp_path / "data")
    built.prepare(inventory(), data)
    built.call(*PLAN)
    assert built.differences() == {}

    deliver(data, "later.csv", "EDI,2025-03-01,-2,,L10,2025-03-09 08:00:00,r30")
    built.prepare(inventory(), data)
    built.call(*RUN)
    assert built.differences() == {}

    # Two rejects are now only in the journal, and the relaxed rule passes one of them.
    for db in (built.ours, built.theirs):
        execute(db, "DELETE FROM bronze.wms__stock_levels WHERE _source_row_id IN ('r18', 'r30')")
    built.compile(inventory("min: 0", "min: -50"))
    assert replay(built.project, built.ours)["inventory_level"].resolved > 1
    execute(built.theirs, (built.out / "replay/inventory_level.sql").read_text())
    assert not {"silver.inventory_level", JOURNAL} & built.differences().keys()

    built.call(*PLAN)
    built.call(*RUN)
    assert built.differences().keys() <= {"gold.mart_data_quality_history"}
    assert execute(built.theirs, "SELECT 1 FROM silver.inventory_level WHERE warehouse_id = 'EDI'")

    execute(built.theirs, "UPDATE bronze.wms__stock_levels SET on_hand = NULL")
    assert "inventory_level_stock_level_not_null" in built.call(*RUN, succeeds=False)
