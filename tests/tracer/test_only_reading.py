"""`trace` and `record` for a role that may only SELECT, on a standby, and on a read-only file."""

import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
import pytest

from lineage import LineageError, follow_record, load_project, run, trace
from lineage.db import open_database
from lineage.model import DataType, Project
from lineage.model.datatype import BIGINT, TEXT
from lineage.readers.entities import field_types
from lineage.sql.trees import column
from lineage.transpile import get_dialect
from tests.support import MODELS, SERVER_USER, free_port, postgres_program

TOTALS = "CREATE TABLE totals AS SELECT person, sum(amount) AS total FROM orders GROUP BY person;"
ONE_STOCK = "warehouse_id = 'RTM' AND sku = 'BOLT8' AND stock_date = '2026-03-02'"
only_postgres = pytest.mark.parametrize("db", ["postgres"], indirect=True)


def admin(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def reader(url, schemas):
    """A new role with nothing but SELECT in these schemas, and its URL."""
    role = f"reader_{uuid.uuid4().hex[:8]}"
    admin(
        url,
        f"CREATE ROLE {role} LOGIN; REVOKE TEMP ON DATABASE {url.rpartition('/')[2]} FROM PUBLIC;"
        f"GRANT USAGE ON SCHEMA {schemas} TO {role};"
        f"GRANT SELECT ON ALL TABLES IN SCHEMA {schemas} TO {role}",
    )
    return role, url.replace("//postgres@", f"//{role}@")


@only_postgres
def test_a_hot_standby_answers_as_its_primary(shop, db, postgres_port, cli, tmp_path):
    project, (_, url), port = shop(TOTALS), reader(db, "public, lineage"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        if SERVER_USER:
            shutil.chown(folder, SERVER_USER)

        def call(program, *arguments):
            command, quiet = [postgres_program(program), *arguments], subprocess.DEVNULL
            subprocess.run(command, user=SERVER_USER, cwd=folder, check=True, stdout=quiet)

        call("pg_basebackup", "-d", db, "-D", "data", "-R", "-N", "-c", "fast")
        settings = f"-p {port} -h 127.0.0.1 -c unix_socket_directories= -c fsync=off"
        call("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", settings)
        try:
            url = url.replace(f":{postgres_port}/", f":{port}/")
            assert admin(url, "SELECT pg_is_in_recovery()") == [(True,)]
            found = trace(project, "totals.total", "person = 1", url)
            journey = follow_record(project, "orders.csv", 3, url)
            built = cli(
                "build", "-m", tmp_path / "model.sql", "--db", url, "--out", tmp_path / "site"
            )
            assert built.exit_code == 0, built.output
        finally:
            call("pg_ctl", "stop", "-D", "data", "-m", "immediate")
    assert (found.value, [one.record for one in found.records]) == ("12", [2, 3])
    assert journey == follow_record(project, "orders.csv", 3, db)


def test_an_entity_is_traced_without_any_right_on_our_schema(postgres):
    project = load_project(MODELS / "inventory")
    run(project, postgres)
    _, url = reader(postgres, "bronze, silver, gold")
    for cell, where in (
        ("stock_level.unit_cost", ONE_STOCK),
        ("ledger_total.units", "warehouse_id = 'RTM' AND stock_date = '2026-03-02'"),
    ):
        found = trace(project, cell, where, url)
        whole = trace(project, cell, where, postgres)
        assert (found.value, found.exact) == (whole.value, True)
        assert [one.values for one in found.records] == [one.values for one in whole.records]
        assert [one.record for one in found.records] == [one.record for one in whole.records]
    assert follow_record(project, "wms_stock/2026-03-03.csv", 7, url).reached


SHOP = """
CREATE SCHEMA "Back Office";
CREATE FUNCTION doubled(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';
CREATE TABLE "Back Office".orders AS SELECT id, doubled(amount) AS amount, day FROM orders;
CREATE TABLE large AS SELECT id, amount FROM "Back Office".orders WHERE amount > 10;"""
TAKEN = {
    'USAGE ON SCHEMA "Back Office"': 'REVOKE USAGE ON SCHEMA "Back Office" FROM {0}',
    "SELECT ON public.orders": "REVOKE SELECT ON orders FROM {0}",
    'SELECT (amount) ON "Back Office".orders': (
        'REVOKE SELECT ON "Back Office".orders FROM {0};'
        'GRANT SELECT (id, day) ON "Back Office".orders TO {0}'
    ),
    "EXECUTE ON FUNCTION public.doubled(n integer)": "REVOKE ALL ON FUNCTION doubled FROM PUBLIC",
}


@only_postgres
def test_a_missing_right_is_named_with_the_grant_that_mends_it(shop, db):
    project = shop(SHOP)
    role, url = reader(db, 'public, "Back Office"')
    for right, taking in TAKEN.items():
        admin(db, taking.format(role))
        with pytest.raises(LineageError, match="permission denied") as refusal:
            trace(project, "large.amount", "id = 11", url)
        grant = refusal.value.diagnostics[0].fix.partition(": ")[2]
        assert grant == f"GRANT {right} TO {role}"
        admin(db, grant)
    assert trace(project, "large.amount", "id = 11", url).exact


@only_postgres
def test_rows_that_a_policy_hides_give_no_confident_answer(shop, db):
    project, (role, url) = shop(TOTALS), reader(db, "public")
    admin(
        db,
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON orders USING (id > 10)",
    )
    with pytest.raises(LineageError, match=f"ALTER ROLE {role} BYPASSRLS"):
        trace(project, "totals.total", "person = 1", url)
    admin(db, f"ALTER ROLE {role} SET row_security = on")
    assert (
        "row security may hide rows of orders"
        in trace(project, "totals.total", "person = 1", url).gaps
    )


VALUES = [
    "0.1::float8 + 0.2",
    "'NaN'::real",
    "'-0'::float8",
    "1.50::numeric",
    """'{"a":  1, "a": "\\\\"}'::json""",
    """ARRAY[['a,"b', NULL], ['NULL', '']]""",
    "'{}'::int[]",
    "NULL::int[]",
    "'ab'::char(4)",
    "B'101'",
    "'\\x00ff'::bytea",
    "'1 mon -2 days'::interval",
    "'0044-03-15 BC'::date",
    "'infinity'::timestamptz",
    "'low'::level",
    "ROW(1, NULL)::pair",
    "E'a\\\\\\n$1%s''' COLLATE \"POSIX\"",
]


def test_remembered_values_keep_their_bytes_types_and_collations(postgres):
    admin(postgres, "CREATE TYPE level AS ENUM ('low'); CREATE TYPE pair AS (a int, b text)")
    names = [f"k{at}" for at in range(len(VALUES))]
    query = "SELECT " + ", ".join(f"{v} AS {n}" for v, n in zip(VALUES, names, strict=True))
    query += " FROM generate_series(1, 2)"
    shown = f"SELECT t::text, {', '.join(f'pg_typeof({n})::text' for n in names)}, "
    shown += f"pg_collation_for({names[-1]}) FROM "
    with open_database(postgres) as engine:
        assert engine.remember("kept_rows", query, names)[0] == 2
        assert engine.rows(f"{shown} kept_rows AS t") == engine.rows(f"{shown} ({query}) AS t")


@pytest.mark.parametrize("db", ["duckdb"], indirect=True)
def test_a_duckdb_file_and_its_folder_stay_as_they_were(shop, db):
    project, file = shop(TOTALS), Path(db)
    before = file.read_bytes(), file.parent.stat().st_mtime_ns
    file.chmod(0o444)
    assert trace(project, "totals.total", "person = 1", db).value == "12"
    assert follow_record(project, "orders.csv", 3, db).reached
    assert (file.read_bytes(), file.parent.stat().st_mtime_ns) == before


ASKING = """
import sys
from lineage.db import open_database
with open_database(sys.argv[1]) as engine:
    print(flush=True)
    engine.remember("endless", "SELECT max(a.n + b.n) AS k0 FROM {0} a (n), {0} b (n)", ["k0"])
""".format("generate_series(1, 3000000)")
BUSY = "SELECT count(*) FROM pg_stat_activity WHERE query ~ 'endless' AND pid <> pg_backend_pid()"


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGINT for one process")
def test_ctrl_c_ends_the_query(shop, db):
    shop("")
    is_server, pipe = db.startswith("postgres"), subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", ASKING, db], stdout=pipe, stderr=pipe) as process:
        process.stdout.readline()
        time.sleep(0.2)
        while is_server and admin(db, BUSY) == [(0,)]:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
    assert not is_server or admin(db, f"{BUSY} AND state = 'active'") == [(0,)]


DAYS = """
    SELECT format('%s-%s-%s', y, m, d) FROM unnest('{0000,1900,2000,2023,2024}'::text[]) AS y,
        generate_series(0, 13) AS m, generate_series(0, 32) AS d"""
NUMBERS = f"""
    SELECT unnest('{{99.994,99.995,-99.995,1e2,.5,+7.,{2**63 - 1},{2**63},{-(2**63)}}}'::text[])"""


@pytest.mark.parametrize(
    ("datatype", "texts"),
    [(field_types.DATE, DAYS), (BIGINT, NUMBERS), (DataType("numeric", (4, 2)), NUMBERS)],
)
def test_a_cast_without_the_helper_agrees_with_the_helper(postgres, datatype, texts):
    read = {"date": field_types.iso_date, "bigint": lambda x: field_types._integer(x, BIGINT)}
    value = read.get(datatype.name, lambda x: field_types._decimal(x, datatype))(
        column("x", None, TEXT)
    )
    alone, helped = (get_dialect("postgres", Project({}), standalone=s) for s in (True, False))
    query = f"SELECT {alone.sql(value)}, {helped.sql(value)} FROM ({texts}) AS t (x)"
    assert not alone.support()
    admin(postgres, ";".join(["CREATE SCHEMA lineage", *(one.create for one in helped.support())]))
    ours, theirs = zip(*admin(postgres, query), strict=True)
    assert ours == theirs
    assert None in ours
    assert any(ours)
