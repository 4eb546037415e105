import pytest

from lineage.atomic_folder import locked_folder
from tests.support import MODELS

VIEWS = "CREATE TABLE t (x int); CREATE VIEW a AS SELECT x FROM t;"


@pytest.fixture
def compile_to(cli, tmp_path):
    def run(script=VIEWS, target="dbt", dialect="duckdb"):
        (tmp_path / "model.sql").write_text(script)
        given = ("-m", tmp_path / "model.sql", "--out", tmp_path / "out")
        return cli("compile", "--target", target, "--dialect", dialect, *given)

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("target", ["sql", "dbt", "sqlmesh", "cwl"])
def test_writing_again_gives_the_same_files(compile_to, tmp_path, target):
    listed = compile_to(target=target).stdout.split()
    first = contents(tmp_path / "out")
    assert sorted(listed) == sorted(map(str, first))
    assert compile_to(target=target).exit_code == 0
    assert contents(tmp_path / "out") == first


def test_only_our_unedited_files_go_when_the_model_loses_them(compile_to, tmp_path):
    compile_to(f"{VIEWS} CREATE VIEW b AS TABLE t; CREATE VIEW c AS TABLE t;")
    folder = tmp_path / "out/models/main"
    (folder / "mine.sql").write_text("SELECT 1")
    (folder / "copy.sql").write_bytes((folder / "b.sql").read_bytes())
    (folder / "b.sql").write_bytes((folder / "b.sql").read_bytes().replace(b"\n", b"\r\n"))
    (folder / "c.sql").write_text((folder / "c.sql").read_text() + "LIMIT 1")
    done = compile_to()
    assert sorted(p.stem for p in folder.glob("*.sql")) == ["a", "c", "copy", "mine"]
    assert "c.sql: warning: the model no longer needs this file" in done.stderr


def test_a_second_compile_is_refused_and_a_killed_one_leaves_nothing(compile_to, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    with locked_folder(out, "compile"):
        assert "another lineage compile is writing" in compile_to().stderr
    assert not list(out.iterdir())
    (out / ".lineage-draft-killed/new").mkdir(parents=True)
    assert compile_to().exit_code == 0
    assert not list(out.glob(".lineage-*"))


def edit(path):
    path.write_text(path.read_text() + "LIMIT 1")


def link(path):
    path.symlink_to(path.replace(path.parents[3] / "elsewhere.sql"))


def bury(path):
    path.parent.rename(path.parent.with_name("moved"))
    path.parent.write_text("mine")


@pytest.mark.parametrize("change", [edit, link, bury, lambda path: path.write_text("mine")])
def test_a_file_in_the_way_stops_it_before_anything_changes(compile_to, tmp_path, change):
    compile_to()
    change(tmp_path / "out/models/main/a.sql")
    before = contents(tmp_path / "out")
    done = compile_to(f"{VIEWS} CREATE VIEW b AS TABLE t;")
    assert done.exit_code == 1
    assert "move it away, or name another folder with --out" in done.stderr
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("target", ["dbt", "sqlmesh", "cwl"])
def test_no_name_leads_out_of_the_folder_or_onto_another(compile_to, tmp_path, target):
    names = ['"../.."."../x"', '"/tmp"."a/b"', "a.b_c", "a_b.c", '"X"', "s.x", "s_x"]
    names += ["x"] * (target != "dbt")
    script = "".join(f"CREATE VIEW {name} AS SELECT 1 AS n;" for name in names)
    listed = compile_to(script, target, "postgres").stdout.split()
    assert len({path.lower() for path in listed}) == len(listed) > 0
    assert sorted(map(str, contents(tmp_path / "out"))) == sorted(listed)


@pytest.mark.parametrize("target", ["sql", "dbt", "sqlmesh"])
def test_names_that_the_engine_would_confuse_are_refused(compile_to, target):
    done = compile_to('CREATE VIEW "X" AS SELECT 1 AS n; CREATE VIEW x AS SELECT 2 AS n', target)
    assert 'duckdb cannot tell the tables "X" and "x" apart' in done.stderr


def test_the_default_folder_and_one_inside_the_model(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("compile", "-m", MODELS / "climate", "--target", "cwl").exit_code == 0
    assert (tmp_path / "build/cwl/workflow.cwl").exists()
    done = cli("compile", "-m", "build/cwl", "--target", "dbt", "--out", "build/cwl/dbt")
    assert "would be read as part of the model" in done.stderr


@pytest.mark.parametrize("target", ["dbt", "sqlmesh"])
def test_every_table_that_cannot_be_expressed_is_named(compile_to, tmp_path, target):
    done = compile_to(
        "CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS\n"
        "$$ BEGIN LOOP RETURN 1; END LOOP; END $$;\n"
        "CREATE VIEW a AS SELECT f();\nCREATE VIEW b AS SELECT f();",
        target,
    )
    assert [f"UnsupportedByTarget: {name} uses f" in done.stderr for name in "ab"] == [True] * 2
    assert not (tmp_path / "out").exists()


def test_cube_needs_a_mart(compile_to):
    assert "UnsupportedByTarget: this model has no mart" in compile_to(target="cube").stderr
