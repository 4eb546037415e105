"""A query in the shape for Spark and Trino gives its rows on PostgreSQL too, or is refused."""

import pytest

from lineage.model import LineageError
from lineage.transpile import DIALECTS
from lineage.transpile.postgres_dialect import Postgres
from lineage.transpile.queries import rewrite_queries
from tests.transpile import correlated
from tests.transpile.batches import BatchJudge
from tests.transpile.inlined import CORRELATED, query_faults


class Reshaped(Postgres):
    def _rewrite(self, tree):
        rewrite_queries(tree, self.project, ())
        super()._rewrite(tree)


@pytest.mark.parametrize("block", CORRELATED + correlated.queries()[::7], ids=lambda b: b[:40])
def test_the_rows_stay_the_same(judge, monkeypatch, block):
    monkeypatch.setitem(DIALECTS, "postgres", Reshaped)
    judge.postgres.execute("CREATE EXTENSION IF NOT EXISTS hll")
    batches = BatchJudge(judge, "postgres", judge.postgres.execute)
    with judge.postgres.transaction(force_rollback=True):
        assert query_faults(batches, [block]) == []
    assert not batches.refused


@pytest.mark.parametrize(
    "tied",
    [
        "SELECT b1, id FROM {} ORDER BY b1 LIMIT 3",
        "SELECT DISTINCT ON (b1) b1, id FROM {} ORDER BY b1",
        "SELECT id, lag(id) OVER (ORDER BY b1) AS before FROM {}",
        "SELECT id, row_number() OVER (PARTITION BY b1) AS place FROM {} GROUP BY id, b1",
    ],
)
def test_rows_that_are_read_twice_do_not_depend_on_their_order(judge, monkeypatch, tied):
    monkeypatch.setitem(DIALECTS, "postgres", Reshaped)
    batches = BatchJudge(judge, "postgres", judge.postgres.execute)
    lookup = "(SELECT o.id FROM t AS o WHERE o.id >= s.id ORDER BY o.id LIMIT 1)"
    answers = []
    for order in ("ASC", "DESC"):
        rows = tied.format(f"(SELECT id, b1 FROM t ORDER BY id {order}) AS t")
        query = f"SELECT s.id, {lookup}, s.* FROM ({rows}) AS s ORDER BY 1"
        answers.append(batches.rows(batches.compile(query, width=4)[0]))
    assert answers[0] == answers[1]
    assert {found == own for own, found, *_ in answers[0]} == {True}


FIRST = "SELECT o.id FROM t AS o WHERE o.i1 < a.i1 ORDER BY o.n1"
COUNTING = (
    "WITH RECURSIVE r (n) AS (SELECT {} SELECT n + 1 FROM r WHERE n < 3) SELECT max(n) FROM r"
)
REFUSED = [
    (f"SELECT ({FIRST} LIMIT a.i2) FROM t AS a", "LIMIT or an OFFSET that reads a column"),
    (f"SELECT ({FIRST}, random() LIMIT 1) FROM t AS a", "random value"),
    (f"SELECT ({FIRST} LIMIT 1) FROM (SELECT random() AS i1) AS a", "rows with random values"),
    (f"SELECT 1 FROM t AS a FULL JOIN t AS b ON b.id = ({FIRST} LIMIT 1)", "FULL JOIN"),
    (f"SELECT 1 FROM t JOIN (t AS a JOIN LATERAL ({FIRST}) AS b ON true) ON true", "parentheses"),
    ("SELECT (SELECT sum(a.i1) FROM t LIMIT 1) FROM t AS a", "only outer columns"),
    ("SELECT ARRAY(SELECT sum(i1) FROM t WHERE b1 = a.b1 GROUP BY CUBE (b2)) FROM t AS a", "CUBE"),
    ("SELECT rank() OVER () > ALL (SELECT i1 FROM t) FROM t", "window function"),
    ("SELECT count(*) OVER (ORDER BY z1 RANGE '1 day' PRECEDING) FROM t", "window frame"),
    (f"SELECT ({COUNTING.format('i1 UNION ALL')}) FROM t", "reads an outer column"),
    (COUNTING.format("1 UNION"), "recursive query"),
]


@pytest.mark.parametrize("engine", ["spark", "trino"])
@pytest.mark.parametrize(("query", "reason"), REFUSED)
def test_refused_with_the_table_and_the_reason(judge, engine, query, reason):
    with pytest.raises(LineageError, match=f"UnsupportedByTarget: v uses .*{reason}"):
        judge.compile(query, engine, width=0)
