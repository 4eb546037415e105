"""What we write for Trino, on a real server. PostgreSQL and DuckDB are the judges."""

import uuid

import pytest

from tests.clusters import model_folder, trino_server
from tests.compiler.scripts import KEY_CASES, check_keys, script_differences
from tests.transpile.batches import BatchJudge
from tests.transpile.documents import knowing_letters
from tests.transpile.inlined import SameAnswers
from tests.transpile.judge import Judge

pytestmark = pytest.mark.opt_in


@pytest.fixture(scope="module")
def connect(tmp_path_factory):
    """A function that opens a session in a new schema, and gives a function to ask it with."""
    with trino_server(tmp_path_factory.mktemp("trino")) as port:
        import trino

        def opened(zone="UTC"):
            schema = f"test_{uuid.uuid4().hex}"
            where = {"host": "127.0.0.1", "port": port, "catalog": "memory", "schema": schema}
            cursor = trino.dbapi.connect(user="test", timezone=zone, **where).cursor()
            cursor.execute(f"CREATE SCHEMA {schema}").fetchall()
            return lambda sql: cursor.execute(sql).fetchall()

        yield opened


@pytest.fixture(scope="module")
def samples(connect, new_postgres):
    ask, judge = connect("America/New_York"), Judge(knowing_letters(new_postgres()))
    ask(f"CREATE TABLE t AS {BatchJudge(judge, 'trino', ask).sample_table()}")
    yield judge, "trino", ask
    judge.postgres.close()


@pytest.fixture
def batches(samples):
    return BatchJudge(*samples)


class TestTrino(SameAnswers):
    @pytest.mark.parametrize("use", ["{} = f1", "{} > 1", "max({})", "least({}, 1)"])
    def test_nan_is_not_compared(self, batches, use):
        query = f"SELECT 1, {use.format('f1 + $$NaN$$::float')} FROM t"
        assert "cannot compare NaN" in str(batches.rows(batches.compile(query)[0]))


@pytest.mark.parametrize("model", ["claims", "climate", "inventory"])
def test_the_script_gives_the_rows_of_duckdb(model, connect, tmp_path):
    assert script_differences(model_folder(model), "trino", connect(), tmp_path) == []


@pytest.mark.parametrize("case", KEY_CASES)
def test_the_script_fails_exactly_on_a_broken_key(case, connect):
    ask = connect()
    for relation in ("VIEW w", "TABLE t", "VIEW v"):
        ask(f"DROP {relation.replace(' ', ' IF EXISTS keys.')}")
    check_keys(case, "trino", ask)
