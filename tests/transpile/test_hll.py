"""The sketch on DuckDB, judged by exact counts."""

import pytest


def ask(judge, query):
    text = judge.compile(query, "duckdb", width=0)[0]
    return judge.duckdb.execute(text).fetchone()


@pytest.mark.parametrize("count", [1, 160, 1024, 1025, 5000, 12000, 100_000])
def test_counts_and_merges(judge, count):
    whole, merged, same, size = ask(
        judge,
        f"""
        WITH n AS (SELECT n, hll_hash_text('id' || n) AS hash FROM generate_series(1, {count}) n),
        parts AS (
            SELECT hll_add_agg(hash) AS part FROM n GROUP BY least(n / 700, 3)
            UNION ALL SELECT hll_add_agg(hash) FROM n WHERE n % 2 = 0
        )
        SELECT #whole AS a, #merged AS b, whole = merged AS c, whole AS d
        FROM (SELECT hll_add_agg(hash) AS whole FROM n) AS w,
             (SELECT hll_union_agg(part) AS merged FROM parts) AS m
        """,
    )
    assert whole == (count if count <= 1024 else pytest.approx(count, rel=0.05))
    assert same and merged == whole
    assert len(size) <= 4097


def test_the_sketch_of_an_array_counts_alike_on_both_engines(judge):
    query = "SELECT id, #hll_arr_agg(ax1 || ax2) FROM t ORDER BY id"
    wanted = judge.rows(
        "postgres",
        """SELECT id, CASE WHEN ax1 || ax2 IS NOT NULL
             THEN (SELECT count(DISTINCT item) FROM unnest(ax1 || ax2) AS item) END
           FROM t ORDER BY id""",
    )
    for engine in judge.engines:
        assert judge.rows(engine, judge.compile(query, engine)[0]) == wanted


def test_any_client_can_ask_a_sketch(judge):
    judge.compile("SELECT 1, hll_hash_text('a')", "duckdb")
    parts = "SELECT hll_add_agg(hll_hash_text(x1)) AS part FROM t GROUP BY b1"
    counted = judge.rows("duckdb", f"SELECT hll_cardinality(hll_union_agg(part)) FROM ({parts})")
    assert counted == judge.rows("duckdb", "SELECT count(DISTINCT x1) FROM t")
