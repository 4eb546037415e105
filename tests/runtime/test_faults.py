"""Killed and interrupted runs, full disks, two at once, lost connections and awkward databases."""

import random
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import pytest

from lineage import LineageError, load_project
from lineage.db import Engine, open_database
from lineage.db.postgres import PostgreSQL
from lineage.runtime.run import Progress, run
from tests.readers.entities.specs import entity, mapping, model, rules
from tests.runtime.warehouse import Warehouse, ask, contents
from tests.support import free_port, full_disk

HISTORY = ("lineage.runs", "lineage.accounts", "run", "input_state", "position", "recorded_at")
HISTORY += ("rows_hash", "loaded_at", "resolved_at", "last_evaluated_at")  # they hold a time

# Runs a model, and announces each statement before it sends it.
ANNOUNCING = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
from lineage.cli import main
from lineage.db import duckdb, postgres
def announcing(method):
    return lambda *args: (print(file=sys.stderr, flush=True), method(*args))[1]
for engine in (duckdb.DuckDB, postgres.PostgreSQL):
    engine.execute = announcing(engine.execute)
main()
"""


def start(house, *options):
    command = [sys.executable, "-c", ANNOUNCING, "run", "-m", house.folder, "--db", house.db]
    return subprocess.Popen(
        [*command, *options], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.posix("it tells a killed process by its signal")
@pytest.mark.parametrize("options", [(), ("--incremental",)])
def test_killed_runs_and_a_rerun_give_the_database_of_a_clean_run(
    shop, new_postgres, tmp_path, options
):
    chance = random.Random(f"{options} {shop.is_postgres}")
    for number in range(4):
        ids = [chance.randrange(3000) for _ in range(2000)]
        shop.file(f"customers/{number}.csv", "id,name\n" + "".join(f"{n},x\n" for n in ids))
        lines = "".join(f"{n + 1},{n % 3},{n},R{n % 7}\n" for n in ids)
        shop.file(f"orders/{number}.csv", f"id,number,amount,region\n{lines}")
    clean = new_postgres() if shop.is_postgres else str(tmp_path / "clean.duckdb")
    run(load_project(shop.folder), clean)

    kills = 0
    for statements in sorted(chance.sample(range(1, 70), 3)):
        with start(shop, *options) as process:
            for _ in range(statements):
                process.stderr.readline()
            time.sleep(chance.random() / 200)
            process.kill()
        kills += process.returncode == -signal.SIGKILL
    assert kills >= 2
    shop.run(*options)
    assert contents(shop.db, HISTORY) == contents(clean, HISTORY)


@pytest.mark.posix("it sends a signal")
def test_a_signal_in_a_long_statement_leaves_the_database_as_it_was(house):
    sent = signal.SIGTERM if house.is_postgres else signal.SIGINT
    house.script("CREATE TABLE a (n int);")
    house.file("a/1.csv", "n\n1\n")
    house.run()
    before = contents(house.db)
    house.file("a/2.csv", "n\n" + "".join(f"{n}\n" for n in range(20_000)))
    slow = "SELECT count(*) FROM a AS x, a AS y, a AS z WHERE (x.n * y.n + z.n) % 7 = 3"
    house.script(f"CREATE TABLE a (n int); CREATE TABLE endless AS {slow};")
    with start(house) as process:
        process.stderr.readline()
        time.sleep(2)
        process.send_signal(sent)
        try:
            said = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert said.strip() == "interrupted: the database is as it was"
    assert process.returncode == 128 + sent
    assert contents(house.db) == before


def cut_connection(db):
    ours = "datname = current_database() AND application_name = 'lineage'"
    ask(db, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}")


def test_each_command_survives_a_fault_at_its_commit(house, new_postgres, tmp_path, monkeypatch):
    """The disk fills under DuckDB, and PostgreSQL drops the connection."""
    clean = new_postgres() if house.is_postgres else str(tmp_path / "clean.duckdb")
    house.model(model({"m": entity({"x": "int"})}, mapping("m", {"x": rules("range, min: 0")})))
    header = "id,x,_load_id,_ingested_at,_source_row_id\n"
    house.file("ms/1.csv", f"{header}p,-1,L,2020-01-01,1\nq,-9,L,2020-01-01,2\n")
    engine_class = PostgreSQL if house.is_postgres else Engine
    commit = engine_class.commit

    def failing(engine):
        if house.is_postgres:
            cut_connection(house.db)
        with nullcontext() if house.is_postgres else full_disk():
            commit(engine)

    def survives(*words):
        def attempt(db):
            return house.cli(*words, "-m", house.folder, "--db", db)

        before = contents(house.db)
        with monkeypatch.context() as patch:
            patch.setattr(engine_class, "commit", failing)
            failed = attempt(house.db)
        assert failed.exit_code == 1
        assert ("was lost" if house.is_postgres else "the disk has room") in failed.stderr
        assert contents(house.db) == before
        assert (attempt(house.db).exit_code, attempt(clean).exit_code) == (0, 0)

    survives("run")
    house.file("ms/2.csv", f"{header}r,1,L,2020-01-01,3\n")
    survives("run", "--incremental")
    house.edit("min: 0", "min: -5")
    survives("replay")
    survives("purge")
    assert house.rows("silver.m__reject", "raw ->> 'id'") == [("p",)]
    assert contents(house.db, HISTORY) == contents(clean, HISTORY)


def test_a_first_run_on_a_full_disk_leaves_no_file(tmp_path, cli):
    house = Warehouse(tmp_path, str(tmp_path / "warehouse.duckdb"), cli)
    house.script("CREATE TABLE a (t text);")
    house.file("a.csv", "t\n" + "".join(f"line {n}\n" for n in range(20_000)))
    for room in (0, 100_000):
        with full_disk(room):
            said = house.refusal()
        assert "has room" in said


@pytest.mark.posix("it reads a file that DuckDB has open")
def test_the_log_of_a_deleted_database_is_not_taken_for_the_new_ones(tmp_path):
    path, log = tmp_path / "w.duckdb", tmp_path / "w.duckdb.wal"
    with open_database(path, write=True) as engine:
        engine.execute("CREATE TABLE old (n int)")
        engine.commit()
        left_by_a_crash = log.read_bytes()
    path.unlink()
    log.write_bytes(left_by_a_crash)
    with open_database(path, write=True) as engine:
        assert not engine.relation_names()


def test_a_second_run_at_once_is_refused(shop, monkeypatch):
    monkeypatch.setattr("lineage.db.postgres.PATIENCE", 0.01)
    said = []

    class Meanwhile(Progress):
        def begin(self, table, number, total):
            if number == 2:
                for words in (["run"], ["trace", "totals.total", "--where", "true"]):
                    said.append(shop.cli(*words, "-m", shop.folder, "--db", shop.db).stderr)

    run(load_project(shop.folder), shop.db, progress=Meanwhile())
    assert ["error: another run" in message for message in said] == [True, True]
    assert len(shop.rows("audit.orders")) == 2


def test_a_lost_connection_is_reported_and_undone(tmp_path, postgres, cli):
    house = Warehouse(tmp_path, postgres, cli)
    house.script("CREATE TABLE a (n int);")
    house.file("a.csv", "n\n1\n")

    class Cut(Progress):
        def reading(self, file, size):
            cut_connection(postgres)

    with pytest.raises(LineageError, match=r"connection to .* was lost"):
        run(load_project(house.folder), postgres, progress=Cut())
    assert contents(postgres) == {}


def test_a_file_that_grows_while_it_is_loaded_is_refused(house):
    house.script("CREATE TABLE a (n int);")
    house.file("a.csv", "n\n1\n")

    class Growing(Progress):
        def reading(self, file, size):
            house.file("a.csv", "n\n1\n2\n")

    with pytest.raises(LineageError, match="changed while it was being loaded"):
        run(load_project(house.folder), house.db, progress=Growing())


@pytest.mark.parametrize("name", ["shop", "lineage", "it's"])
def test_a_duckdb_file_may_have_any_name(tmp_path, cli, name):
    house = Warehouse(tmp_path, str(tmp_path / "new" / f"{name}.duckdb"), cli)
    house.script("CREATE TABLE shop.a (n int); CREATE VIEW memory.v AS SELECT n FROM shop.a;")
    house.file("a.csv", "n\n1\n")
    house.run()
    assert "up to date" in house.run()
    with open_database(house.db) as engine:
        engine.execute("CREATE TEMPORARY TABLE copied AS SELECT * FROM memory.v")
        assert engine.rows("SELECT * FROM copied") == [(1,)]


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    path = tmp_path / "notes.csv"
    path.write_text("a,b\n1,2\n")
    with pytest.raises(LineageError, match="cannot open"), open_database(path, write=True):
        pass
    assert Path(path).read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:s3cret@127.0.0.1:{closed}/db",
        "postgresql://me:s3cret@127.0.0.1:{open}/missing",
        "postgresql://me@127.0.0.1:{open}/missing?password=s3cret",
        "postgresql://me:s3cret%zz@127.0.0.1:{open}/db",
        "postgresql://me:s3cret@[::1/db",
        "postgresql+psycopg://me:s3cret@127.0.0.1:{open}/db",
        "host=127.0.0.1 password=s3cret",
    ],
)
def test_no_message_shows_a_password(postgres_port, url):
    url = url.format(open=postgres_port, closed=free_port())
    with pytest.raises(LineageError) as raised, open_database(url):
        pass
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("password", ["a@s3cret", "s3cret/a", "1/s3cret?a=b"])
def test_a_password_that_would_be_taken_for_a_host_is_not_sent(monkeypatch, password):
    monkeypatch.delattr("psycopg.connect")
    url = f"postgresql://me:{password}@127.0.0.1/db"
    with pytest.raises(LineageError, match="write @ as %40"), open_database(url):
        pass
