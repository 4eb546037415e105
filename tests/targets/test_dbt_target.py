import shutil

import pytest

from lineage import LineageError, compile_project, load_project
from tests.support import MODELS, shared
from tests.targets.tools import AWKWARD, EXAMPLES, INVENTORY, deliver, execute, inventory, outline

JOURNAL = "silver.inventory_level__reject"


def test_a_name_that_dbt_cannot_write_is_refused():
    with pytest.raises(LineageError, match=r"v.sql:1: error: UnsupportedByTarget: .*it's"):
        compile_project(load_project({"v.sql": 'CREATE VIEW "it\'s" AS SELECT 1 AS x'}), "dbt")


def test_tables_that_differ_only_in_case_are_refused_even_on_a_server():
    project = load_project(
        {"v.sql": 'CREATE VIEW "X" AS SELECT 1 AS n; CREATE VIEW x AS TABLE "X"'}
    )
    with pytest.raises(LineageError, match='UnsupportedByTarget: dbt takes the tables "X" and "x"'):
        compile_project(project, "dbt", "postgres")


@pytest.mark.heavy
def test_dbt_gives_our_rows_and_its_manifest_gives_our_graph(stack):
    built = stack("dbt")
    built.prepare([*EXAMPLES, AWKWARD])
    built.call("dbt", "build")
    assert built.differences() == {}
    manifest = built.out / "target/manifest.json"
    without_catalog = load_project([manifest, AWKWARD / "functions.sql"])
    built.call("dbt", "docs", "generate", "--no-compile")
    for again in without_catalog, load_project([manifest, AWKWARD / "functions.sql"]):
        assert again.warnings == ()
        assert outline(again) == outline(built.project)

    # Once a model is edited, only its SQL counts.
    manifest.write_text(manifest.read_text().replace("WITH lineage_query", "with lineage_query"))
    edited = load_project(manifest).tables["odd.queues"].by_name["hours"]
    assert [read[:2] for read in edited.reads] == [("odd.tickets", "minutes")]


@pytest.mark.opt_in
def test_medicare_gives_our_rows_and_reads_back_as_our_graph(stack):
    built, case = stack("dbt"), shared("cases/medicare")
    built.prepare(case)
    built.call("dbt", "build")
    assert built.differences() == {}
    built.call("dbt", "docs", "generate", "--no-compile")
    again = load_project([built.out / "target/manifest.json", case / "functions.sql"])
    assert (outline(again), again.warnings) == (outline(built.project), ())


@pytest.mark.heavy
def test_dbt_gives_our_rows_on_a_server(stack):
    built = stack("dbt", "postgres")
    built.prepare([MODELS / "inventory", AWKWARD])
    built.call("dbt", "build")
    assert built.differences() == {}


@pytest.mark.heavy
def test_rejects_last_between_builds_and_a_failed_rule_holds_back_the_rest(stack, tmp_path):
    built, data = stack("dbt"), shutil.copytree(INVENTORY / "data", tmp_path / "data")
    built.prepare(inventory(), data)
    built.call("dbt", "build")
    assert built.differences() == {}

    deliver(data, "later.csv", "EDI,2025-03-01,-70,,L10,2025-03-09 08:00:00,r30")
    built.prepare(inventory("min: 0", "min: -50"), data)
    built.call("dbt", "build", "--full-refresh")
    assert built.differences() == {}
    assert execute(built.theirs, f"SELECT 1 FROM {JOURNAL} WHERE resolved_at IS NOT NULL")

    execute(built.theirs, "UPDATE bronze.wms__stock_levels SET on_hand = NULL")
    assert "inventory_level_stock_level_not_null" in built.call("dbt", "build", succeeds=False)
    assert not any(name.startswith("gold.") for name in built.differences())
