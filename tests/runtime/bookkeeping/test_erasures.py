"""What is purged or redacted leaves the database's files, not only its tables."""

import signal
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest

from lineage import LineageError, load_project, purge
from lineage.db import duckdb
from tests.readers.entities.specs import entity, mapping, model, rules
from tests.runtime.warehouse import Warehouse, ask, connect, contents

SECRET = "Zq7SECRETxk"


def meters(*redact):
    quarantine = {"retention": "30d", "redact": list(redact)} if redact else {"retention": "30d"}
    fields = {"x": rules("range, min: 0")}
    return model(
        {"m": entity({"x": "int"}, quarantine=quarantine)},
        mapping("m", fields, unmapped=["$.note"]),
    )


def is_on_disk(house):
    if house.is_postgres:
        house.ask("CHECKPOINT")
        ((folder,),) = house.ask(
            "SELECT current_setting('data_directory') || '/base/' || oid "
            "FROM pg_database WHERE datname = current_database()"
        )
        files = Path(folder).iterdir()
    else:
        files = (path for path in house.folder.parent.rglob("*duckdb*") if path.is_file())
    for file in files:
        with suppress(FileNotFoundError):  # the server removes files as a session ends
            if SECRET.encode() in file.read_bytes():
                return True
    return False


def reject_only_in_the_journal(house):
    house.model(meters())
    house.file("ms.csv", f"id,x,note\np,-1,{SECRET}\nq,1,\n")
    house.run()
    house.file("ms.csv", "id,x,note\nq,1,\n")
    house.run("--replace")
    assert is_on_disk(house)


def test_a_column_that_is_redacted_later_is_erased(house):
    house.model(meters())
    house.file("ms.csv", f"id,x,note\np,-1,{SECRET}\nq,1,{SECRET}\n")
    house.run()
    house.ask("ANALYZE bronze.ms")
    assert is_on_disk(house)
    house.model(meters("$.note"))
    house.run("--reset")
    assert not is_on_disk(house)
    assert "up to date" in house.run()


def test_a_purged_reject_is_erased(house):
    reject_only_in_the_journal(house)
    assert purge(load_project(house.folder), house.db, now=datetime.max)["m"].deleted == 1
    assert not is_on_disk(house)


def test_the_statistics_of_an_emptied_journal_are_erased(tmp_path, postgres, cli):
    house = Warehouse(tmp_path, postgres, cli)
    house.model(meters())
    house.file("ms.csv", f"id,x,note\np,-1,{SECRET}\nq,-1,{SECRET}\n")
    house.run()
    house.ask("ANALYZE")
    house.file("ms.csv", "id,x,note\n")
    house.run("--replace")
    assert purge(load_project(house.folder), postgres, now=datetime.max)["m"].remaining == 0
    assert not house.ask(f"SELECT 1 FROM pg_stats AS s WHERE s::text LIKE '%{SECRET}%'")
    assert not is_on_disk(house)
    assert "up to date" in house.run()


@pytest.mark.parametrize(
    ("is_listed", "said"), [(True, "older transaction"), (False, "needs the old rows")]
)
def test_an_older_transaction_puts_the_erasure_off(
    tmp_path, postgres, cli, monkeypatch, is_listed, said
):
    house = Warehouse(tmp_path, postgres, cli)
    reject_only_in_the_journal(house)
    with connect(postgres) as other, monkeypatch.context() as patch:
        patch.setattr("lineage.db.postgres.PATIENCE", 0.2)
        if not is_listed:  # as a prepared one is not
            patch.setattr("lineage.db.postgres._OLDER_TRANSACTION", "SELECT $1::text LIMIT 0")
        other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        with pytest.raises(LineageError, match=said):
            purge(load_project(house.folder), postgres, now=datetime.max)
    house.run()
    assert not is_on_disk(house)


def test_a_hard_link_or_ctrl_c_puts_the_erasure_off(tmp_path, cli, monkeypatch):
    house = Warehouse(tmp_path, str(tmp_path / "w.duckdb"), cli)
    reject_only_in_the_journal(house)
    other_name = tmp_path / "other.duckdb"
    other_name.hardlink_to(house.db)
    with pytest.raises(LineageError, match="hard link"):
        purge(load_project(house.folder), house.db, now=datetime.max)
    other_name.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(duckdb, "_give_rights_of", lambda *_: signal.raise_signal(signal.SIGTERM))
        stopped = cli("run", "-m", house.folder, "--db", house.db)
    assert (stopped.exit_code, "the work is kept" in stopped.stderr) == (143, True)
    assert is_on_disk(house)
    house.run()
    assert not is_on_disk(house)


@pytest.mark.posix("it checks a file's mode")
def test_a_failed_erasure_is_made_up_for_and_keeps_all_else(tmp_path, cli, monkeypatch):
    house = Warehouse(tmp_path, str(tmp_path / "link.duckdb"), cli)
    real = tmp_path / "real.duckdb"
    ask(str(real), "CREATE TABLE mine AS SELECT 7 AS n")
    Path(house.db).symlink_to(real)
    real.chmod(0o600)
    reject_only_in_the_journal(house)

    def refusing(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(duckdb.shutil, "copystat", refusing)
        with pytest.raises(LineageError, match="still hold values that were purged"):
            purge(load_project(house.folder), house.db, now=datetime.max)
    before = contents(house.db, ["is_done"])
    assert before["main.mine"] == [(7,)]
    assert "up to date" in house.run()
    assert not is_on_disk(house)
    assert contents(house.db, ["is_done"]) == before
    assert real.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.duckdb", "model", real.name]
    assert Path(house.db).is_symlink()


@pytest.mark.parametrize("is_gone", [False, True])
def test_purge_says_that_bronze_holds_the_row_and_the_way_out_erases_it(house, is_gone):
    house.model(meters())
    header = "id,x,note,_load_id,_ingested_at,_source_row_id\nq,1,,L,2020-01-01,1\n"
    house.file("ms.csv", f"{header}p,-1,{SECRET},L,2020-01-01,2\n")
    house.run()
    said = house.cli("purge", "-m", house.folder, "--db", house.db).stdout
    assert "Bronze still holds the row of 1 of them, from ms.csv" in said
    assert is_on_disk(house)
    house.file("ms.csv", None if is_gone else header)
    if is_gone:
        house.ask("DELETE FROM bronze.ms WHERE id = 'p'")
    house.run("--replace")
    assert not is_on_disk(house)
    assert house.rows("silver.m", "id") == [("q",)]


def test_files_are_replaced_after_a_purged_row_was_deleted_from_bronze(house):
    house.model(meters())
    header = "id,x,note,_load_id,_ingested_at,_source_row_id\n"
    house.file("ms/a.csv", f"{header}q,1,,L,2020-01-01,1\np,-1,,L,2020-01-01,2\n")
    house.file("ms/b.csv", f"{header}r,1,,L,2020-01-01,3\n")
    house.run()
    house.cli("purge", "-m", house.folder, "--db", house.db)
    house.file("ms/a.csv", None)
    house.ask("DELETE FROM bronze.ms WHERE id = 'p'")
    house.run()
    house.file("ms/b.csv", f"{header}r,2,,L,2020-01-01,3\n")
    house.run("--replace")
    assert house.rows("silver.m", "id, x") == [("q", 1), ("r", 2)]
    assert "up to date" in house.run()
    house.ask("UPDATE bronze.ms SET x = '7' WHERE id = 'r'")
    house.file("ms/b.csv", f"{header}r,3,,L,2020-01-01,3\n")
    assert "changes that other clients made" in house.refusal("--replace")


@pytest.mark.linux("it lists open files from /proc")
def test_purge_works_with_what_windows_offers(tmp_path, cli, monkeypatch):
    house = Warehouse(tmp_path, str(tmp_path / "w.duckdb"), cli)
    reject_only_in_the_journal(house)
    replace = Path.replace

    def refusing_open_files(source, target):
        opened = {link.resolve() for link in Path("/proc/self/fd").iterdir()}
        if opened & {source, target}:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.delattr("os.chown")
    monkeypatch.setattr(Path, "replace", refusing_open_files)
    purged = purge(load_project(house.folder), house.db, now=datetime.max)["m"]
    assert (purged.deleted, purged.in_bronze) == (1, {})
    assert not is_on_disk(house)
    assert "up to date" in house.run()


def test_a_lock_on_the_journal_puts_the_erasure_off(tmp_path, postgres, cli, monkeypatch):
    house = Warehouse(tmp_path, postgres, cli)
    reject_only_in_the_journal(house)
    with connect(postgres) as other, monkeypatch.context() as patch:
        patch.setattr("lineage.db.postgres.PATIENCE", 0.2)
        other.execute("BEGIN; LOCK silver.m__reject IN ACCESS SHARE MODE")
        with pytest.raises(LineageError, match="has a lock on silver"):
            purge(load_project(house.folder), postgres, now=datetime.max)
    house.run()
    assert not is_on_disk(house)
