"""JSON keeps its digits, its last key and its layout, and jsonb compares by value."""

import pytest

from tests.runtime.warehouse import ask
from tests.support import duckdb_1
from tests.transpile.documents import JSON_QUERIES, PATTERN_QUERIES
from tests.transpile.test_duckdb_1 import differences, storing

DEEP = "'{{\"b\": ' || repeat('[', {0}) || repeat(']', {0}) || ', \"a\": 1.50}}'"


@pytest.mark.parametrize("query", JSON_QUERIES, ids=lambda query: query.split("\n")[1][7:50])
def test_query(judge, query):
    assert judge.query_faults(query) == []


@pytest.mark.parametrize("use", ["::json ->> 'b'", "::json ->> 'é'", "::jsonb::text"])
def test_a_document_that_is_too_deep_stops(judge, use):
    assert judge.query_faults(f"SELECT ({DEEP.format(63)}){use}") == []
    text = judge.compile(f"SELECT ({DEEP.format(70)}){use}", "duckdb", width=1)[0]
    assert "64 levels" in str(judge.rows("duckdb", text))


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("SELECT greatest(j1, j2) FROM t", "greatest of jsonb"),
        ("SELECT array_position(ARRAY[j1], j2) FROM t", "array_position over jsonb"),
        ("SELECT count(DISTINCT r) FROM (SELECT j1 FROM t) AS r", "rows that hold jsonb"),
        (
            "WITH RECURSIVE r AS (SELECT j1 FROM t UNION SELECT j1 FROM r) TABLE r",
            "recursive UNION",
        ),
    ],
)
def test_what_would_compare_the_text_of_jsonb_is_refused(judge, query, named):
    assert named in judge.refusal(query).message


def test_loaded_documents(cli, db, tmp_path):
    (tmp_path / "m.sql").write_text(
        "CREATE TABLE t (j jsonb);"
        "CREATE VIEW v AS SELECT (j -> 'b')::text AS b, count(*) AS n FROM t GROUP BY j;"
    )
    (tmp_path / "data").mkdir()
    (tmp_path / "data/t.jsonl").write_text(
        '{"j": {"a": 1.10, "b": 1e2}}\n{"j": {"b": 100, "a": 1.1}}\n{"j": {"b": 0.10}}\n'
    )
    assert cli("run", "-m", tmp_path, "--data", tmp_path / "data", "--db", db).exit_code == 0
    assert ask(db, "SELECT b, n FROM v ORDER BY n") == [("0.10", 1), ("100", 2)]


def test_an_arrow_in_an_argument_reads_its_column(cli, tmp_path):
    (tmp_path / "m.sql").write_text(
        "CREATE TABLE t (j jsonb); CREATE VIEW v AS SELECT jsonb_typeof(j -> 'a') AS kind FROM t;"
    )
    assert "t.j" in cli("column", "-m", tmp_path, "v.kind").stdout


@pytest.mark.heavy
def test_duckdb_1_reads_the_same(judge, tmp_path):
    duckdb_1()
    with storing(judge, tmp_path / "views.duckdb") as store:
        for at, query in enumerate(JSON_QUERIES + PATTERN_QUERIES):
            store(f"v{at}", query, "", len(judge.postgres.execute(query).description))
    assert differences([tmp_path / "views.duckdb"]) == {}
