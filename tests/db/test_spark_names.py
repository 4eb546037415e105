"""sqlglot's parser judges which words of a query name tables."""

import pytest
from sqlglot import exp, parse_one

from tests.clusters import require_spark

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize(
    "query",
    [
        "SELECT a.t, 'FROM a.t \\' FROM a.t' FROM a.t AS a, `b c`.`d``e` WHERE a.t IN (1, a.t)",
        "SELECT extract(DAY FROM a.t), trim(BOTH 'x' FROM a.t), a.t IS DISTINCT FROM a.t FROM a.t",
        "SELECT 1 FROM (a.t JOIN b.t ON a.t IS NOT DISTINCT FROM b.t), c.t GROUP BY a.t, b.t",
        "SELECT (SELECT a.t FROM b.t), a.t FROM (SELECT a.t, b.t FROM c.t) AS a LEFT ANTI JOIN t",
        "SELECT 1 FROM a.t, LATERAL explode(a.t) JOIN b.t USING (t, t) ORDER BY a.t, b.t",
        "SELECT 1 FROM (VALUES (t, 1), (t, 2)) AS v UNION SELECT a.t, t FROM a.year -- FROM b.t",
        "WITH q AS (SELECT 1 FROM a.t), t AS (SELECT 1 FROM q) SELECT q.t, a.t FROM t AS q",
        "SELECT a.limit, a.values FROM a.t JOIN b.window ON a.limit = a.from, b.t",
    ],
)
def test_only_tables_are_respelt(query):
    require_spark()
    from lineage.db.spark.parquet_tables import with_tables

    wanted = parse_one(query, "spark")
    for table in wanted.find_all(exp.Table):
        key = ".".join(part.name for part in table.parts)
        table.set("db", None)
        table.set("this", exp.to_identifier(f"<{key}>", quoted=True))
    respelt = with_tables(query, lambda key: f"`<{key.replace('`', '``')}>`")
    assert parse_one(respelt, "spark").sql("spark") == wanted.sql("spark")


@pytest.mark.parametrize("table", ["call.logs", "explain.plans", "a.call", "t"])
def test_a_name_that_starts_like_a_command_keeps_its_parts(table):
    require_spark()
    from lineage.db.spark.parquet_tables import key_of

    assert key_of(table) == table
