"""A trace computes its operators only for the cell's keys."""

import pytest

from lineage import follow_record, load_project, run, trace
from lineage.db import open_database
from lineage.db.duckdb import DuckDB

ROWS, ACCOUNTS = 6000, 1500
WATCHED = "watched(amount)"
QUERIES = {
    "window": f"SELECT id, sum({WATCHED}) OVER (PARTITION BY account ORDER BY id) n FROM payments",
    "first": f"""
        SELECT DISTINCT ON (upper(code)) id, {WATCHED} AS n FROM payments
        ORDER BY upper(code), id""",
    "two windows": f"""
        SELECT id, max({WATCHED}) OVER (PARTITION BY code)
            + sum({WATCHED}) OVER (PARTITION BY account) AS n FROM payments""",
    "joined group": f"""
        WITH totals AS (SELECT account, sum({WATCHED}) AS n FROM payments GROUP BY account)
        SELECT id, n FROM payments LEFT JOIN totals USING (account)""",
    "union": f"""
        SELECT id, max(n) AS n FROM (
            SELECT id, {WATCHED} AS n FROM payments UNION SELECT account, {WATCHED} FROM payments
        ) AS either GROUP BY id""",
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_only_the_rows_with_the_cells_keys_are_computed(query, tmp_path, monkeypatch):
    lines = (f"{i},{i % ACCOUNTS},c{i % ACCOUNTS},{i}\n" for i in range(ROWS))
    (tmp_path / "payments.csv").write_text("id,account,code,amount\n" + "".join(lines))
    model = f"""
        CREATE TABLE payments (id int, account int, code text, amount int);
        CREATE FUNCTION watched(n int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT n';
        CREATE TABLE result AS {query};"""
    project, db, seen = load_project({"model.sql": model}), tmp_path / "w.duckdb", set()
    run(project, db, data=tmp_path)
    remember, connections = DuckDB.remember, set()

    def note(n: int) -> int:
        seen.add(n)
        return n

    def watching(engine, name, sql, *more):
        if engine not in connections:
            connections.add(engine)
            engine._connection.create_function(
                "noted", note, ["INTEGER"], "INTEGER", side_effects=True
            )
        return remember(engine, name, sql.replace("watched(", "noted("), *more)

    monkeypatch.setattr(DuckDB, "remember", watching)
    assert trace(project, "result.n", "id = 7", db).exact
    assert follow_record(project, "payments.csv", 9, db).reached
    assert 7 in seen
    assert seen <= {*range(7, ROWS, ACCOUNTS)}


def test_a_formula_is_not_blamed_for_rows_that_a_later_filter_keeps_from_it(shop, db):
    shares = " + ".join(["100 / (amount - 5)"] * 15)
    project = shop(f"""
        CREATE TABLE shares AS SELECT person, sum(share) AS total
        FROM (SELECT person, amount, {shares} AS share FROM orders) AS o
        WHERE amount <> 5 GROUP BY person;""")
    found = trace(project, "shares.total", "person = 1", db)
    assert (found.value, [one.record for one in found.records]) == ("750", [3])


def test_many_keys_with_a_null_among_them_find_their_own_rows(tmp_path, db):
    lines = "".join(f"{i or ''},{i % 2}\n" for i in range(100))
    (tmp_path / "t.csv").write_text(f"k,odd\n{lines}")
    model = """
        CREATE TABLE t (k int, odd int);
        CREATE TABLE s AS SELECT odd, count(*) AS n
        FROM (SELECT k, max(odd) AS odd FROM t GROUP BY k) AS each_key GROUP BY odd;"""
    project = load_project({"model.sql": model})
    run(project, db, data=tmp_path)
    for odd in (0, 1):
        found = trace(project, "s.n", f"odd = {odd}", db)
        assert [one.record for one in found.records] == [*range(2 + odd, 102, 2)]


KEYS = {
    "numeric(30, 9)": ("123456789012345678901.000000001", "123456789012345678901.000000002"),
    "date": ("0001-01-01", "9999-12-31"),
    "timestamp": ("2024-01-01 00:00:00.000001", "2024-01-01 00:00:00.000002"),
    "timestamptz": ("2024-01-01 01:00:00+01", "2024-01-01 01:00:00+02"),
    "uuid": (f"{'0' * 31}1", f"{'0' * 31}2"),
    "text": ("it's", "IT'S"),
}


def test_a_key_of_any_type_finds_its_own_rows(tmp_path, db):
    names = [f"k{at}" for at in range(len(KEYS))]
    lines = [",".join([str(at), *(pair[at] for pair in KEYS.values())]) for at in (0, 1)]
    (tmp_path / "t.csv").write_text("\n".join([",".join(["id", *names]), *lines]))
    model = f"CREATE TABLE t (id int, {', '.join(map('{} {}'.format, names, KEYS))});"
    for name in names:
        model += f"CREATE TABLE {name} AS SELECT {name}, max(id) AS id FROM t GROUP BY {name};"
    project = load_project({"model.sql": model})
    run(project, db, data=tmp_path)
    for name in names:
        assert [one.record for one in trace(project, f"{name}.id", "id = 1", db).records] == [3]


UNLIKE = """
    CREATE TABLE a (id int PRIMARY KEY, n numeric(6, 2), loose text COLLATE nocase);
    CREATE TABLE b (id int PRIMARY KEY, k int, t text);
    CREATE VIEW by_k AS SELECT k, sum(id) AS s FROM b GROUP BY k;
    CREATE VIEW by_t AS SELECT t, sum(id) AS s FROM b GROUP BY t;"""
UNLIKE_KEYS = {
    "SELECT a.id, s AS x FROM a JOIN by_k ON k = n": "a1 b1",
    "SELECT a.id, s AS x FROM a JOIN by_t ON t = loose": "a1 b1",
    "SELECT min(id) AS id, count(*) AS x FROM (SELECT id, loose FROM a UNION ALL "
    "SELECT id + 5, t FROM b) AS u GROUP BY loose": "a1 b1",
    "SELECT 1 AS id, count(*) AS x FROM (SELECT loose FROM a UNION ALL SELECT t FROM b) AS u "
    "WHERE loose = 'ab'": "a1 b1",
    "SELECT a.id, count(s) AS x FROM b LEFT JOIN by_k USING (k) "
    "JOIN a ON a.n - 1 = 0 AND a.id = CASE WHEN by_k.k IS NULL THEN 1 END GROUP BY 1": "a1 b2",
    "SELECT a.id, other.s AS x FROM a LEFT JOIN by_k ON by_k.k = a.id + 5 "
    "LEFT JOIN by_k AS other ON other.k = coalesce(by_k.k, 1)": "a1 b1",
}


def test_keys_of_another_type_or_collation_or_of_a_missing_row(db):
    model = UNLIKE + "".join(f"CREATE VIEW v{at} AS {q};" for at, q in enumerate(UNLIKE_KEYS))
    with open_database(db, write=True) as engine:
        if engine.dialect == "postgres":
            options = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
            engine.execute(f"CREATE COLLATION nocase ({options})")
        engine.execute(f"{model} INSERT INTO a VALUES (1, 1, 'Ab');")
        engine.execute("INSERT INTO b VALUES (1, 1, 'AB'), (2, NULL, 'cd')")
        engine.commit()
    project = load_project({"model.sql": model})
    for at, wanted in enumerate(UNLIKE_KEYS.values()):
        found = trace(project, f"v{at}.x", "id = 1", db)
        assert " ".join(one.table + one.key["id"] for one in found.records) == wanted, at
        assert found.exact
