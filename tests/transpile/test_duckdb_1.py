"""The whole corpus as stored views, which DuckDB 1 must read as DuckDB 2 does."""

import json
import subprocess
import sys
from contextlib import contextmanager

import duckdb
import pytest

from tests.support import duckdb_1
from tests.transpile import overloads, samples
from tests.transpile.test_same_answers import HERE, QUERIES, lines_of

pytestmark = pytest.mark.heavy


@contextmanager
def storing(judge, file, version="v1.0.0"):
    """Yield a function that stores a query as a view beside t, with the macros that it calls."""
    with duckdb.connect() as connection:

        def store(kind, name, query, model="", width=2):
            text, _, dialect = judge.written(query, "duckdb", model, width=width)
            for support in dialect.support():
                if support.schema:
                    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {support.schema}")
                if support.create not in created:
                    connection.execute(support.create)
                    created.add(support.create)
            written = query.replace("'", "''")
            connection.execute(f"CREATE {kind} {name} AS {text}")
            connection.execute(f"COMMENT ON {kind} {name} IS '{written}'")

        created = set()
        connection.execute(
            f"ATTACH '{file}' AS file (STORAGE_VERSION '{version}'); USE file; BEGIN"
        )
        store("TABLE", "t", samples.fill(len(judge.ids)), width=0)
        yield lambda name, *arguments: store("VIEW", name, *arguments)
        connection.commit()


def differences(files):
    readers = [
        subprocess.Popen([python, "-P", HERE / "read_views.py", *files], stdout=subprocess.PIPE)
        for python in (duckdb_1(), sys.executable)
    ]
    old, new = (json.loads(reader.communicate()[0]) for reader in readers)
    assert new
    return {query: (old[query], new[query]) for query in new if old[query] != new[query]}


def overload_queries():
    for call, is_aggregate, _ in overloads.expressions():
        value = f"round({call}, 5)" if overloads.is_estimate(call) else call
        key, rest = ("id % 3", "GROUP BY 1 ORDER BY 1") if is_aggregate else ("id", "")
        if call != "count()":
            yield f"SELECT {key}, {value} FROM t {rest}"


def corpus_queries():
    for name in ("expressions.txt", "expressions_json.txt", "numerics.txt"):
        yield from (f"SELECT id, {line.lstrip('~!')} FROM t" for line in lines_of(name))


@pytest.mark.parametrize("queries", [corpus_queries, overload_queries])
def test_expressions(judge, tmp_path, queries):
    duckdb_1()
    with storing(judge, tmp_path / "views.duckdb") as store:
        for number, query in enumerate(queries()):
            store(f"v{number}", query)
    assert differences([tmp_path / "views.duckdb"]) == {}


def test_queries_functions_and_sketches(judge, tmp_path):
    duckdb_1()
    blocks = [block.strip().rstrip(";").rpartition(";\n") for block in QUERIES]
    # Functions of one name differ between models, and overloads need a later storage version.
    for number, model in enumerate(dict.fromkeys(model for model, _, _ in blocks)):
        version = "v1.4.0" if model else "v1.0.0"
        judge.postgres.execute(f"CREATE EXTENSION IF NOT EXISTS hll; {model}")
        with storing(judge, tmp_path / f"{number}.duckdb", version) as store:
            for at, query in enumerate(query for own, _, query in blocks if own == model):
                width = len(judge.postgres.execute(query).description)
                store(f"v{at}", query, model, width)
    assert differences(list(tmp_path.glob("*.duckdb"))) == {}
