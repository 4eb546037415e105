"""`lineage run`, `trace` and `record` on Spark. DuckDB is the judge of the rows."""

import json
import shlex
import shutil
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from lineage import LineageError, follow_record, load_project, run, trace
from lineage.db import open_database
from tests.clusters import (
    connect_port,
    differences,
    local_spark,
    model_folder,
    standalone_spark,
)
from tests.compiler.scripts import KEY_CASES, check_keys, script_differences
from tests.runtime.warehouse import CUSTOMERS, ORDERS, SHOP, Warehouse
from tests.support import free_port, shared
from tests.tracer import test_random_models as random_models

pytestmark = pytest.mark.heavy

SMALL = """
CREATE TABLE sales (id int PRIMARY KEY, "The `note`" text NOT NULL, code text UNIQUE, n text);
CREATE VIEW totals AS SELECT sum(n::int) AS total FROM sales;
"""
HEADER = "id,The `note`,code,n\n"


def stored(folder, table):
    """A table's rows, as any reader of Parquet finds them."""
    parts = json.loads((folder / "manifest.json").read_text())["tables"][table]["parts"]
    rows = (row for part in parts for row in pq.read_table(folder / part).to_pylist())
    return sorted((tuple(row.values()) for row in rows), key=repr)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def differing(project, folder, duckdb):
    manifest = json.loads((folder / "manifest.json").read_text())["tables"]

    def rows_of(table, columns):
        parts, names = manifest[table.name.lower()]["parts"], [column.name for column in columns]
        tables = (pq.read_table(folder / part, columns=names) for part in parts)
        return [row.values() for part in tables for row in part.to_pylist()]

    with open_database(duckdb) as engine:
        return differences(project, rows_of, engine)


def command(*arguments):
    return [sys.executable, "-m", "lineage", *map(str, arguments)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A function that runs a model on both engines, once."""
    done = {}

    def build(model):
        if model not in done:
            project, folder = load_project(model_folder(model)), tmp_path_factory.mktemp(model)
            dbs = local_spark(folder / "spark"), folder / "warehouse.duckdb"
            ours, theirs = (run(project, db).accounts for db in dbs)
            assert ours == theirs
            done[model] = project, folder / "spark", *dbs
        return done[model]

    return build


@pytest.fixture
def small(tmp_path, cli):
    house = Warehouse(tmp_path, local_spark(tmp_path / "the [spark] *"), cli)
    house.script(SMALL)
    house.file("sales/1.csv", f'{HEADER}1,"two\nlines",a,5\n\n2,x,b,7\n')
    house.place = tmp_path / "the [spark] *"
    return house


@pytest.mark.parametrize(
    "model", ["claims", "climate", "inventory", pytest.param("medicare", marks=pytest.mark.opt_in)]
)
def test_a_model_gives_the_rows_of_duckdb_and_a_second_run_changes_nothing(model, built):
    project, folder, spark, duckdb = built(model)
    assert differing(project, folder, duckdb) == []
    before = files(folder)
    assert not run(project, spark).changed
    assert files(folder) == before


def test_trace_and_record_answer_as_on_duckdb(built):
    project, _, *dbs = built("claims")
    ours, theirs = (trace(project, "people.dob", "member_id = 'M0003'", db) for db in dbs)
    assert ours == theirs
    assert ours.records
    ours, theirs = (follow_record(project, "stays_2022.csv", 8, db) for db in dbs)
    assert ours == theirs


def test_a_rejected_record_is_explained_as_on_duckdb(built):
    project, _, *dbs = built("inventory")
    ours, theirs = (follow_record(project, "wms_stock/2026-03-03.csv", 7, db) for db in dbs)
    assert ours == theirs
    assert ours.stopped


@pytest.mark.parametrize(
    "question",
    [
        "quality_rows_failed quality_quarantine_rate --by entity rule",
        "stock_value reserved_share units_on_hand --by site_region counted_week",
        "stock_value --by counted_day --grain month --order-by -stock_value --limit 2 --format csv",
        "units_on_hand --where 'counted_day >= 2026-03-02' --where 'sku ilike %e%' --format json",
        "reserved_share --where 'unit_cost > 1.5' --where 'has_quality_flags in false,true'",
    ],
)
def test_metrics_answer_as_on_duckdb(question, built, cli):
    _, _, *dbs = built("inventory")
    model = model_folder("inventory")
    ours, theirs = (cli("metrics", "-m", model, "--db", db, *shlex.split(question)) for db in dbs)
    assert (ours.exit_code, ours.stdout) == (0, theirs.stdout), ours.stderr


FUNCTION = """
CREATE FUNCTION worth(p_id int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE v int;
BEGIN
    SELECT n INTO v FROM sales WHERE id = p_id;
    IF NOT FOUND THEN RETURN -1; END IF;
    RETURN v * 2;
END $$;
CREATE TABLE following AS SELECT id, worth(id + 1) FROM sales WHERE id < 3;
"""


def test_the_driver_reads_no_data_and_a_plpgsql_function_runs(small, monkeypatch):
    small.script(SMALL + FUNCTION)
    data = small.folder / "data/sales"
    for name, kind in ("3", "gztar"), ("4", "zip"):
        (folder := small.place.parent / name).mkdir()
        (folder / "part.csv").write_text(f"{HEADER}{name},x,{name},1\n")
        shutil.make_archive(data / name, kind, folder)
    # Executors are other processes, in which these still work.
    monkeypatch.setattr("tarfile.open", None)
    monkeypatch.setattr("zipfile.ZipFile.open", None)
    monkeypatch.setattr("lineage.ingest.data_file.Opened", None)
    small.run()
    assert [row[-2:] for row in stored(small.place, "sales")[2:]] == [
        ("sales/3.tar.gz/part.csv", 2),
        ("sales/4.zip/part.csv", 2),
    ]
    assert stored(small.place, "following") == [(1, 14), (2, 2)]


@pytest.mark.opt_in
def test_replay_and_purge_do_what_they_do_on_duckdb(built, cli, tmp_path):
    project, folder, _, duckdb = built("inventory")
    dbs = local_spark(shutil.copytree(folder, tmp_path / "spark")), shutil.copy(duckdb, tmp_path)
    for name in ("replay", "purge"):
        ours, theirs = (cli(name, "-m", model_folder("inventory"), "--db", db) for db in dbs)
        assert (ours.exit_code, ours.stdout) == (0, theirs.stdout), ours.stderr
        assert differing(project, tmp_path / "spark", dbs[1]) == []


@pytest.mark.opt_in
def test_the_traces_of_medicare(built):
    project, _, *dbs = built("medicare")
    for cell in json.loads(shared("cases/medicare/traces.json").read_text()):
        ours, theirs = (trace(project, cell["cell"], cell["where"], db) for db in dbs)
        assert (ours.value, ours.records) == (cell["value"], theirs.records)


@pytest.mark.opt_in
@pytest.mark.parametrize("seed", random_models.SEEDS)
def test_traces_agree_with_brute_force(seed, tmp_path):
    db = local_spark(tmp_path / "spark")
    random_models.test_both_directions_agree_with_brute_force(seed, db, tmp_path)


def test_a_failed_run_changes_no_file(small, cli):
    small.run()
    assert stored(small.place, "sales") == [
        (1, "two\nlines", "a", "5", "sales/1.csv", 2),
        (2, "x", "b", "7", "sales/1.csv", 5),
    ]
    before = files(small.place)
    for line, said in {
        "x,a,c,1": "sales/2.csv:2",
        "1,a,c,1": "already taken by sales/1.csv:2",
        "3,a,b,1": "(code) = (b)",
        "3,a,c,2.5": "cannot build totals: The value '2.5'",
    }.items():
        small.file("sales/2.csv", f"{HEADER}{line}\n")
        done = cli("run", "-m", small.folder, "--db", small.db)
        assert (done.exit_code, said in done.stderr) == (1, True), done.stderr
        assert files(small.place) == before


# Stops for good where it would switch the manifest.
STALLING = """
import time
from lineage.cli import main
from lineage.db.spark.warehouse import Warehouse
Warehouse.commit = lambda _: (print(flush=True), time.sleep(600))
main()
"""


def test_a_killed_run_over_spark_connect_leaves_the_tables_readable(small, cli):
    small.run()
    small.file("sales/1.csv", f"{HEADER}1,y,a,100\n")
    arguments = ["run", "--replace", "-m", small.folder]
    arguments += ["--db", f"sc://127.0.0.1:{connect_port()}?warehouse={small.place}"]
    stalling = [sys.executable, "-c", STALLING, *arguments]
    with subprocess.Popen(stalling, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        second = cli("run", "-m", small.folder, "--db", small.db)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "another run is writing" in second.stderr
    with open_database(small.db) as reader:
        done = subprocess.run(command(*arguments), capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        assert reader.rows("SELECT total FROM totals") == [(12,)]
    assert stored(small.place, "totals") == [(100,)]
    small.run()
    assert len(list(small.place.glob("tables/totals-*"))) == 1


@pytest.mark.opt_in
def test_later_files_are_judged_as_on_duckdb(tmp_path, cli):
    house = Warehouse(tmp_path, local_spark(tmp_path / "spark"), cli)
    house.model(SHOP)
    house.file("customers/1.csv", CUSTOMERS)
    house.file("orders/1.csv", ORDERS)
    project, dbs = load_project(house.folder), (house.db, tmp_path / "warehouse.duckdb")
    for name, text, wishes in [
        ("customers/2.csv", "id,name\n3,Cy\n", {"incremental": True}),
        ("customers/3.csv", "id,name\n2,Late\n4,Di\n", {}),
        ("customers/2.csv", "id,name\n9,Flo\n", {"replace": True}),
    ]:
        house.file(name, text)
        ours, theirs = (run(project, db, **wishes).accounts for db in dbs)
        assert ours == theirs
        assert differing(project, tmp_path / "spark", dbs[1]) == []


@pytest.mark.opt_in
def test_a_standalone_cluster(tmp_path):
    folder, duckdb = model_folder("climate"), tmp_path / "warehouse.duckdb"
    with standalone_spark(tmp_path) as master:
        db = f"{master}?warehouse={tmp_path / 'spark'}"
        db += "&spark.driver.host=127.0.0.1&spark.driver.bindAddress=127.0.0.1"
        done = subprocess.run(command("run", "-m", folder, "--db", db), capture_output=True)
    assert done.returncode == 0, done.stderr
    run(project := load_project(folder), duckdb)
    assert differing(project, tmp_path / "spark", duckdb) == []


@pytest.fixture
def ask(tmp_path):
    """A function that runs a statement in Spark's own catalog."""
    db = local_spark(tmp_path / "spark")
    from lineage.db.spark.session import Cluster, parse_address

    session = Cluster(parse_address(db), None).session

    def ask(sql):
        place = f" LOCATION '{tmp_path / sql.split()[-1]}'" * sql.startswith("CREATE SCHEMA")
        return session.sql(sql + place).collect()

    return ask


@pytest.mark.opt_in
def test_the_compiled_script_gives_the_rows_of_duckdb(ask, tmp_path):
    ask("CREATE SCHEMA scratch")
    ask("USE scratch")
    assert script_differences(model_folder("claims"), "spark", ask, tmp_path) == []


@pytest.mark.opt_in
@pytest.mark.parametrize("case", KEY_CASES)
def test_the_compiled_script_fails_exactly_on_a_broken_key(case, ask):
    ask("DROP SCHEMA IF EXISTS keys CASCADE")
    check_keys(case, "spark", ask)


@pytest.mark.parametrize(
    ("db", "said"),
    [
        ("spark://local/folder", "not an address of Spark"),
        ("spark://local?wharehouse=x", "not an address of Spark"),
        ("spark://local?warehouse=s3://bucket", "cannot be a URL"),
        ("spark://local?warehouse={}/model", "holds other files"),
        ("sc://127.0.0.1:{1}/;token=secret?warehouse={0}/new", "cannot reach sc://127.0.0.1"),
    ],
)
def test_a_bad_address(db, said, small, tmp_path):
    with pytest.raises(LineageError, match=said) as raised:
        run(load_project(small.folder), db.format(tmp_path, free_port()))
    assert "secret" not in str(raised.value)


def test_a_loaded_table_takes_its_rows_into_a_new_order_of_columns(small):
    small.run()
    small.file("sales/1.csv", None)
    small.edit("code text UNIQUE, n text", "n text, code text UNIQUE")
    small.run()
    assert [row[2:4] for row in stored(small.place, "sales")] == [("5", "a"), ("7", "b")]
    assert stored(small.place, "totals") == [(12,)]
