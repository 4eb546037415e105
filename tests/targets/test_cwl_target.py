import pytest

from lineage import compile_project, load_project, run
from tests.support import MODELS
from tests.targets.tools import AWKWARD, INVENTORY, differences

CWLTOOL = ("cwltool", "--no-container", "--outdir", "result")


def test_the_workflow_reads_back_with_a_step_for_each_table():
    project = load_project([MODELS / "claims", MODELS / "climate", AWKWARD])
    again = load_project({one.path: one.content for one in compile_project(project, "cwl")})
    built = [(name,) for name, table in project.tables.items() if not table.journal_of]
    assert [step.tables for step in again.workflows["workflow.cwl"].steps] == built
    assert (again.tables.keys(), again.warnings) == (project.tables.keys(), ())


def test_the_copied_files_keep_their_order():
    texts = {"a/z.sql": "CREATE TABLE t (x int);", "b/a.sql": "ALTER TABLE t ADD y int;"}
    made = compile_project(load_project(texts), "cwl")
    again = load_project({one.path: one.content for one in made})
    assert [*again.tables["t"].by_name][:2] == ["x", "y"]


@pytest.mark.heavy
def test_cwltool_gives_our_rows_in_a_file(stack):
    built = stack("cwl")
    built.compile(AWKWARD)
    run(built.project, built.ours)
    built.call(*CWLTOOL, "workflow.cwl")
    assert differences(built.project, built.ours, built.out / "result/warehouse.duckdb") == {}


@pytest.mark.heavy
def test_cwltool_gives_our_rows_on_a_server(stack):
    built = stack("cwl", "postgres")
    built.compile(INVENTORY / "specs")
    run(built.project, built.ours, INVENTORY / "data")
    built.call(*CWLTOOL, "workflow.cwl", "--database", built.theirs, "--data", INVENTORY / "data")
    assert built.differences() == {}


@pytest.mark.heavy
def test_cwltool_runs_the_example(stack):
    built = stack("cwl")
    built.compile(MODELS / "climate")
    run(built.project, built.ours)
    built.call(*CWLTOOL, MODELS / "climate/pipeline.cwl", "--database", built.theirs)
    assert built.differences() == {}
