"""Databases that release 0.1.0 wrote open, trace and run again, with nothing lost.

released/make.sh says how they were made.
"""

import gzip
import json
import shutil
from decimal import Decimal
from pathlib import Path

import pytest

from lineage import load_project
from lineage.runtime.bookkeeping import format_1
from tests.runtime.warehouse import Warehouse, contents
from tests.support import ask_duckdb1

RELEASED = Path(__file__).parent / "released"
KEPT = [
    *("clinic.patients", "clinic.visits_a", "clinic.visits_b", "bronze.meters", "bronze.tickets"),
    *("audit.patients", "audit.first_visits", "silver.meter__reject", "silver.ticket__reject"),
    *("clinic.visits", "silver.meter", "lineage.purged", "lineage.files", "lineage.loads"),
]
GROWING = ["lineage.runs", "lineage.accounts", "gold.mart_data_quality_history"]
TRACES = [
    ("clinic.fees.total", "patient = 1", ["visits_a/1.csv:2", "visits_a/2.csv:2"]),
    ("clinic.first_visits.code", "patient = 3", ["visits_b/1.csv:2"]),
    ("lab.monthly.total", "month = '2024-01'", ["readings/1.csv:2", "readings/1.csv:3"]),
    ("lab.serials.serial", "id = 3", ["readings/2.csv:2"]),
    ("silver.meter.level", "id = 'q'", ["meters/1.csv:3"]),
    ("silver.ticket.price", "id = 'a'", ["tickets/1.csv:2"]),
]


def restored(folder, db, cli):
    house = Warehouse(folder, db, cli)
    shutil.copytree(RELEASED / "model", house.folder, dirs_exist_ok=True)
    if house.is_postgres:
        house.ask((RELEASED / "warehouse.sql").read_text())
    else:
        Path(db).write_bytes(gzip.decompress((RELEASED / "warehouse.duckdb.gz").read_bytes()))
    return house


@pytest.fixture
def old(tmp_path, db, cli):
    return restored(tmp_path, db, cli)


def says(house, *words):
    done = house.cli(*words, "-m", house.folder, "--db", house.db)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def assert_traces(house):
    for cell, where, places in TRACES:
        found = json.loads(says(house, "trace", cell, "--where", where, "--format", "json"))
        assert [f"{one['file']}:{one['record']}" for one in found["records"]] == places
        assert found["exact"]
    assert "DUPLICATE" in says(house, "record", "patients/1.csv:4")
    assert "lab.monthly" in says(house, "record", "readings/1.csv:2")
    assert "purged" in says(house, "record", "tickets/1.csv:3")


def test_it_is_read_at_once(old, tmp_path):
    before = contents(old.db)
    assert_traces(old)
    says(old, "build", "--out", tmp_path / "site")
    assert any("readings/1.csv" in page.read_text() for page in tmp_path.glob("site/**/*.html"))
    assert "Would delete 0" in says(old, "purge", "--dry-run")
    assert contents(old.db) == before


def test_it_runs_again_with_nothing_lost(old):
    before = contents(old.db)
    readings = old.rows("lab.readings", "id, level, taken, extra, _file, _record")
    old.run()
    after = contents(old.db)
    assert {name: after[name] for name in KEPT} == {name: before[name] for name in KEPT}
    assert old.rows("lab.readings", "id, level, taken, extra, _file, _record") == readings
    assert all(row in after[name] for name in GROWING for row in before[name])
    assert old.rows("clinic.fees", "patient, total, weight") == [
        (1, Decimal("30.5"), 141.25),
        (2, 3, 80.5),
        (3, Decimal("7.25"), 60),
        (5, 0, 0),
    ]
    assert_traces(old)
    assert "up to date" in old.run()
    assert contents(old.db) == after

    old.file("readings/3.csv", "id,level,taken,extra\n4,6.00,2024-02-09,{}\n")
    old.file("visits_a/3.csv", "patient,fee,weight,notes\n2,1.5,1,{}\n")
    old.file("patients/3.csv", "id,name\n1,Late\n4,Di\n")
    old.file("meters/3.csv", "id,level,reader\np,7,Cy\n")
    old.run()
    says(old, "replay")
    assert old.rows("lab.monthly") == [("2024-01", Decimal("2.5"), 2), ("2024-02", 5, 2)]
    assert old.rows("clinic.fees WHERE patient = 2", "total") == [(Decimal("4.5"),)]
    assert old.rows("clinic.patients", "name") == [("Ann",), ("Bob",), ("Cy",), ("Di",)]
    assert old.rows("silver.meter", "id, level") == [("p", 7), ("q", -3)]
    assert old.rows("silver.ticket__reject", "raw ->> 'id'") == [("c",)]


def test_its_first_run_migrates_it_or_changes_nothing(old):
    def versions():
        return old.rows("lineage.format"), old.rows(
            "lineage.tables", "DISTINCT definition LIKE '2:%'"
        )

    old.file("readings/3.csv", "id,level,taken,extra\n4,high,2024-02-09,{}\n")
    assert "readings/3.csv" in old.refusal()
    assert versions() == ([(1,)], [(False,)])
    old.file("readings/3.csv", None)
    old.run("--table", "lab.monthly")
    assert versions() == ([(2,)], [(False,), (True,)])
    assert "readings/1.csv" in says(old, "trace", TRACES[2][0], "--where", TRACES[2][1])
    old.run()
    assert versions() == ([(2,)], [(True,)])


@pytest.mark.parametrize("table", ["lab.serials", "lab.readings"])
def test_a_run_mends_the_values_that_were_computed_wrongly(old, table):
    old.run()
    assert old.rows(table, "id, serial") == [(1, "12345678901234567.89"), (2, "1.10"), (3, "x")]


def test_a_table_that_is_mended_keeps_what_others_built_on_it(old):
    old.ask("CREATE VIEW mine AS SELECT price FROM silver.ticket WHERE id = 't'")
    old.ask("CREATE INDEX also_mine ON silver.ticket (id)")
    assert old.rows("mine") == [(9,)]
    old.run()
    assert old.rows("mine") == [(10,)]


def test_a_purged_reject_does_not_return_when_its_file_is_replaced(old):
    old.file("meters/2.csv", "id,level,reader\nu,1,Cy\np,2,Bob\ns,many,Bob\n")
    old.ask(
        "INSERT INTO lineage.purged SELECT 'silver.meter__reject', source_relation, _source_row_id,"
        " _ingested_at, _file, md5(replace(raw::text, _source_row_id, ''))"
        " FROM silver.meter__reject WHERE raw ->> 'id' = 's';"  # as the release's purge did
        "DELETE FROM silver.meter__reject WHERE raw ->> 'id' = 's'"
    )
    old.run("--replace")
    assert old.rows("silver.meter__reject", "raw ->> 'id'") == [("q",), ("r",)]


@pytest.mark.heavy
def test_duckdb_1_reads_it_after_a_run(tmp_path, cli):
    old = restored(tmp_path, str(tmp_path / "warehouse.duckdb"), cli)
    old.run()
    labels = "SELECT scaled::double, month, site FROM lab.labelled WHERE id = 1"
    fees = "SELECT sum(fee)::double, max(code) FROM clinic.visits"
    assert ask_duckdb1(old.db, labels, fees) == [[[1, "2024-01", "North Wing"]], [[40.75, "c"]]]


def test_a_call_had_the_sizes_of_its_functions_type():
    model = """\
CREATE TABLE codes (id int, code text);
CREATE FUNCTION tag(p text) RETURNS varchar(9) LANGUAGE plpgsql AS $$ BEGIN RETURN p; END $$;
CREATE FUNCTION half(p int) RETURNS numeric(8, 2) LANGUAGE sql AS 'SELECT p / 2.0';
CREATE TABLE tagged AS SELECT id, tag(code), half(id) FROM codes;
CREATE VIEW copied AS SELECT * FROM tagged;
"""
    project = load_project({"m.sql": model})
    found = [format_1.fingerprint(project.tables[n], project)[:16] for n in ("tagged", "copied")]
    assert found == ["166e1083df6feaec", "3706c84267c3762f"]  # as the release stored them
