"""What is neither a file nor a URL of ours is refused, with no secret shown and no file made."""

import pytest

import lineage
from tests.support import MODELS

STRINGS = [
    "me:S3CRET@host/db",
    "me:S3CRET@host:5432/warehouse.db",
    "me:a/S3CRET@host/warehouse.duckdb",
    "me:S3CRET:/x@host/db",
    "me:S3CRET\n#?@host",
    "u:/S3CRET@host/db",
    "//me:S3CRET@host/db",
    "scott/S3CRET@orcl",
    "host:5432/db?password=S3CRET",
    "host/db?user=me&pass=S3CRET",
    "host=h password=S3CRET",
    "host=h PASSWORD='a://S3CRET'",
    "Server=h;Database=d;Uid=me;Pwd=S3CRET",
    "postgres:/me:S3CRET@host/db",
    "postgresql:me:S3CRET@host/db",
    "postgresql//me:S3CRET@host/db",
    " postgresql://me:S3CRET@host/db",
    "DATABASE_URL=postgresql://me:S3CRET@host/db",
    "postgresql://me:S3CRET/db",
    "postgresql://me:S3CRET%40host/db",
    "jdbc:postgresql://host/db?password=S3CRET",
    "jdbc:oracle:thin:me/S3CRET@host:1521:db",
    "mysql://me:S3CRET@host/db",
    "postgresql+psycopg://me:S3CRET@host/db",
    "md:warehouse?motherduck_token=S3CRET",
    "md:S3CRET",
    "spark://me:S3CRET@host",
]
COMMANDS = [
    ["run"],
    ["replay"],
    ["purge"],
    ["trace", "stock_level.on_hand", "--where", "true"],
    ["record", "erp_sites.csv:2"],
    ["metrics", "stock_value"],
    ["build", "--out", "site"],
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("psycopg.connect")
    (tmp_path / "m.sql").write_text("CREATE TABLE t AS SELECT 1 AS n;")
    return tmp_path


@pytest.mark.posix("Windows takes some of these for a drive or a network share")
@pytest.mark.parametrize("db", STRINGS)
def test_it_is_refused(folder, db):
    project = lineage.load_project("m.sql")
    for given in (db, folder / db.lstrip("/")):  # the plugin puts its folder first
        with pytest.raises(lineage.LineageError) as raised:
            lineage.run(project, given)
        assert "s3cret" not in str(raised.value).lower()
    assert [path.name for path in folder.iterdir()] == ["m.sql"]


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: words[0])
def test_every_command_refuses(folder, cli, words):
    done = cli(*words, "-m", MODELS / "inventory", "--db", STRINGS[0])
    assert "not a file or a URL" in done.stderr
    assert (done.exit_code, "S3CRET" in done.output) == (1, False)
    assert [path.name for path in folder.iterdir()] == ["m.sql"]


@pytest.mark.posix("Windows allows no colon in a name")
def test_the_folder_that_such_a_string_once_made_does_not_excuse_it(folder):
    (folder / "me:S3CRET@host").mkdir()
    with pytest.raises(lineage.LineageError, match="not a file or a URL"):
        lineage.run(lineage.load_project("m.sql"), STRINGS[0])


@pytest.mark.posix("Windows allows no colon in a name")
@pytest.mark.parametrize(
    "name", ["plain", "env=prod/w", "run-12:30.duckdb", "me@corp/w.duckdb", "12:30/me@corp/there/w"]
)
def test_a_file_may_have_an_odd_name(folder, name):
    (folder / "12:30/me@corp/there").mkdir(parents=True)
    lineage.run(lineage.load_project("m.sql"), name)
    assert (folder / name).is_file()
