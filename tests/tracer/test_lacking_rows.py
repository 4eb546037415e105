"""A stored table that gave a cell no row, or too few, though its query now gives them."""

import pytest

from lineage import load_project, trace
from tests.targets.tools import execute

RAW = """CREATE TABLE people (person int PRIMARY KEY, town text);
    CREATE TABLE orders (id int PRIMARY KEY, person int, amount int);"""
ROWS = """INSERT INTO people VALUES (1, 'a'), (2, 'a'), (3, 'b');
    INSERT INTO orders VALUES (1, 1, 5), (3, 3, 9);"""
T = "CREATE TABLE t AS SELECT id, person, amount FROM orders WHERE amount > 1;"
U = "CREATE TABLE u AS SELECT person, sum(amount) AS total FROM t GROUP BY person;"
OF_P = "FROM t WHERE t.person = p.person"
# Each query's cell in town a looks for the orders of person 2, who had none.
QUERIES = {
    "left join": "SELECT town, amount AS x FROM people LEFT JOIN t USING (person) WHERE person > 1",
    "anti-join": """SELECT town, 1 AS x FROM people p LEFT JOIN t ON t.person = p.person
        WHERE t.id IS NULL""",
    "not exists": f"SELECT town, 1 AS x FROM people p WHERE NOT EXISTS (SELECT 1 {OF_P})",
    "not in": "SELECT town, 1 AS x FROM people WHERE person NOT IN (SELECT person FROM t)",
    "exists in a group": f"""SELECT town, count(*) AS x FROM people p
        WHERE EXISTS (SELECT 1 {OF_P}) GROUP BY town""",
    "subquery": f"SELECT town, (SELECT count(*) {OF_P}) AS x FROM people p WHERE person > 1",
    "lateral": f"""SELECT town, x FROM people p, LATERAL (SELECT count(*) AS x {OF_P}) s
        WHERE person > 1""",
    "group": """SELECT town, sum(amount) AS x FROM people JOIN t USING (person)
        WHERE amount > 2 GROUP BY town""",
    "grouped CTE": """WITH c AS (SELECT person, max(amount) AS x FROM t GROUP BY person)
        SELECT town, x FROM people LEFT JOIN c USING (person) WHERE person > 1""",
    "behind a table that is in step with it": """SELECT town, total AS x
        FROM people LEFT JOIN u USING (person) WHERE person > 1""",
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_only_a_row_that_was_looked_for_is_missed(db, query):
    tables = f"{T} {U} CREATE TABLE v AS {query};"
    project = load_project({"model.sql": RAW + tables})
    # One order of another town, and one that t's query leaves out.
    execute(db, f"{RAW} {ROWS} {tables} INSERT INTO orders VALUES (4, 3, 7), (5, 2, 0)")
    assert trace(project, "v.x", "town = 'a'", db).doubts == ()
    execute(db, "INSERT INTO orders VALUES (6, 2, 8)")
    found = trace(project, "v.x", "town = 'a'", db)
    assert [(one.table, one.state, one.key["person"]) for one in found.stale] == [
        ("t", "lacking", "2")
    ]
    assert not found.exact


@pytest.mark.parametrize(
    ("condition", "is_missed"), [("amount > 1", True), ("random() < 2 AND amount > 1", False)]
)
def test_a_deleted_row_is_missed_unless_the_query_is_volatile(db, condition, is_missed):
    tables = f"{T.replace('amount > 1', condition)} CREATE VIEW v AS {QUERIES['left join']};"
    execute(db, f"{RAW} {ROWS} {tables} DELETE FROM t WHERE person = 3")
    found = trace(load_project({"model.sql": RAW + tables}), "v.x", "town = 'b'", db)
    assert (found.value, bool(found.stale)) == (None, is_missed)


def test_a_query_that_now_fails_leaves_its_table_unchecked(db):
    table = T.replace("amount > 1", "amount > 1 AND CAST(note AS int) > 0")
    raw, rows = RAW.replace("amount int", "amount int, note text"), ROWS.partition(";")[0]
    tables = f"{table} CREATE VIEW v AS {QUERIES['left join']};"
    execute(db, f"{raw} {rows}; {tables} INSERT INTO orders VALUES (1, 2, 5, 'x')")
    found = trace(load_project({"model.sql": raw + tables}), "v.x", "town = 'a'", db)
    assert [gap.partition(":")[0] for gap in found.gaps] == [
        "t could not be compared with its query"
    ]
