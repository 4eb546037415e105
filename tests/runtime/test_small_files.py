"""Many small files share their batches and their commits."""

import pytest

from lineage.db import open_database
from lineage.readers import load_project
from lineage.runtime.run import Progress, run

MODEL = "CREATE TABLE t (id int PRIMARY KEY, amount numeric);"


def prepare(house, **others):
    house.script(MODEL)
    for number in range(1, 13):
        house.file(f"t/{number}.csv", f"id,amount\n{others.get(f'f{number}', f'{number},NA')}\n")


@pytest.mark.parametrize("bad", ["x,1", "1,1"], ids=["value", "key"])
def test_the_files_before_a_bad_one_are_kept(house, bad):
    prepare(house, f9=bad)
    stopped = house.cli("run", "-m", house.folder, "--db", house.db, "--incremental")
    assert stopped.exit_code == 1
    assert "t/9.csv:2" in stopped.output
    prepare(house)
    report = house.run("--incremental")
    assert "4 files loaded, 8 files loaded before" in report
    assert "NA and the like, loaded as NULL: 12 in t.amount" in report


def test_an_interruption_keeps_the_finished_files(house):
    class Interrupted(Progress):
        def reading(self, file, size):
            if file == "t/9.csv":
                raise KeyboardInterrupt

    prepare(house, f1="1,0.00000010", f2="2,100", f3="3,0")
    with pytest.raises(KeyboardInterrupt):
        run(load_project(house.folder), house.db, incremental=True, progress=Interrupted())
    assert "4 files loaded, 8 files loaded before" in house.run()
    if house.is_postgres:
        found = house.ask("SELECT amount::text FROM t WHERE id < 4 ORDER BY id")
        assert found == [("0.0000001",), ("100",), ("0",)]


def test_an_attempt_is_undone_after_ctrl_c_before_an_answer(postgres):
    with open_database(postgres, write=True) as engine:
        for statement in (b"SELECT 1", b"COPY waiting FROM STDIN"):
            with pytest.raises(KeyboardInterrupt), engine.attempt():
                engine.execute("CREATE TABLE waiting (id int)")
                engine._connection.pgconn.send_query(statement)
                raise KeyboardInterrupt
        assert engine.value("SELECT to_regclass('waiting')") is None
