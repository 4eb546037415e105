"""Behind a pooler in transaction mode, nothing of ours is left in a session."""

from contextlib import ExitStack, closing

import psycopg
import pytest

from lineage import load_project
from lineage.runtime.run import Progress, run
from tests.readers.entities.specs import entity, mapping, model, rules
from tests.runtime.warehouse import CUSTOMERS, ORDERS, SHOP, Warehouse, ask
from tests.support import pgbouncer
from tests.targets.tools import Stack

STATE = """
    SELECT nullif(current_setting('lineage.judged', true), ''),
        ARRAY(SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'),
        ARRAY(SELECT relname FROM pg_class WHERE relpersistence = 't'),
        ARRAY(SELECT name FROM pg_prepared_statements),
        ARRAY(SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"""


def sessions(url, number):
    """The state of each session of the pool."""
    with ExitStack() as stack:
        clients = [stack.enter_context(psycopg.connect(url)) for _ in range(number)]
        return [client.execute(STATE).fetchone() for client in clients]


@pytest.fixture
def pooled(request, tmp_path, cli, postgres, postgres_port):
    with pgbouncer(postgres_port, request.param) as port:
        house = Warehouse(tmp_path, postgres.replace(f":{postgres_port}/", f":{port}/"), cli)
        before = sessions(house.db, request.param)
        yield house
        assert sessions(house.db, request.param) == before


def succeeds(house, *words):
    done = house.cli(*words, "-m", house.folder, "--db", house.db)
    assert done.exit_code == 0, done.stderr
    return done.stdout


@pytest.mark.heavy
def test_a_dbt_project_computes_in_utc_and_leaves_the_zone_alone(tmp_path, postgres, postgres_port):
    query = "CREATE TABLE hours AS SELECT extract(hour FROM to_timestamp(0))::int AS h"
    ask(postgres, f"ALTER DATABASE {postgres.rpartition('/')[2]} SET TimeZone = 'Asia/Tokyo'")
    with pgbouncer(postgres_port, 1) as port:
        url = postgres.replace(f":{postgres_port}/", f":{port}/")
        built = Stack("dbt", tmp_path, (url, url))
        built.compile({"m.sql": query})
        built.call("dbt", "run")
        assert ask(url, "SELECT h FROM hours") == [(0,)]
        assert sessions(url, 1)[0][1] == []


def shop(house):
    house.model(SHOP)
    house.file("customers/1.csv", CUSTOMERS)
    house.file("orders/1.csv", ORDERS)
    house.file("orders/2.csv", "id,number,amount,region\n2,2,1,S\n")


@pytest.mark.parametrize("pooled", [1, 3], indirect=True)
def test_run_and_trace(pooled):
    shop(pooled)
    pooled.run("--incremental")
    assert "orders/2.csv" in succeeds(pooled, "trace", "totals.total", "--where", "region = 'S'")
    assert "DUPLICATE" in succeeds(pooled, "record", "orders/1.csv:6")
    pooled.ask("INSERT INTO shop.orders VALUES (8, 1, 3, 'S')")
    assert pooled.rows("audit.orders WHERE _file IS NULL", "reason") == [("FOREIGN KEY",)]
    pooled.run()
    pooled.file("orders/3.csv", "id,number,amount,region\n2,many,1,S\n")
    assert "many" in pooled.refusal()


@pytest.mark.parametrize("pooled", [1, 3], indirect=True)
def test_replay_purge_and_erasure(pooled):
    pooled.model(model({"m": entity({"x": "int"})}, mapping("m", {"x": rules("range, min: 0")})))
    header = "id,x,_load_id,_ingested_at,_source_row_id\n"
    pooled.file("ms/1.csv", f"{header}p,-1,L,2020-01-01,1\nq,-9,L,2020-01-01,2\n")
    pooled.run()
    pooled.edit("min: 0", "min: -5")
    succeeds(pooled, "replay")
    assert "Deleted 1 reject" in succeeds(pooled, "purge")
    assert pooled.rows("lineage.erasures", "is_done") == [(True,)]


@pytest.mark.parametrize("pooled", [3], indirect=True)
def test_a_run_that_waits_gets_no_turn_between_the_commits_of_another(pooled, postgres):
    shop(pooled)
    waiting = "pg_locks WHERE locktype = 'advisory' AND NOT granted AND pid = {}"
    seen = []
    with closing(psycopg.connect(postgres)) as second:

        class Meanwhile(Progress):
            def begin(self, table, number, total):
                own = waiting.format(second.info.backend_pid)
                if number == 1:
                    lock = int.from_bytes(b"lineage")
                    second.pgconn.send_query(f"SELECT pg_advisory_xact_lock({lock})".encode())
                    while not ask(postgres, f"SELECT 1 FROM {own}"):
                        pass
                seen.append(bool(ask(postgres, f"SELECT 1 FROM {own}")))

        run(load_project(pooled.folder), pooled.db, incremental=True, progress=Meanwhile())
    assert seen == [True] * 4
