"""Where a line stops, and why."""

import pytest

from lineage import LineageError, follow_record, load_project, run, trace
from tests.runtime.warehouse import CUSTOMERS, ORDERS, SHOP

# The query of v; the line; its reason for stopping, and a part of the detail.
STOPS = {
    "filter": (
        "SELECT * FROM orders WHERE id > 0 AND amount > 1",
        "orders.csv:6",
        ("filter", "it fails orders.amount > 1"),
    ),
    "having": (
        "SELECT person FROM orders GROUP BY 1 HAVING count(*) > 1",
        "orders.csv:5",
        ("filter", "COUNT(*) > 1"),
    ),
    "join": (
        "SELECT o.id FROM orders o JOIN people p ON p.id = o.person",
        "orders.csv:6",
        ("no join partner", "p.id = o.person"),
    ),
    "the optional side of an outer join": (
        "SELECT o.id FROM orders o LEFT JOIN people p ON p.id = o.person",
        "people.csv:5",
        ("no join partner", "p.id = o.person"),
    ),
    "limit": (
        "SELECT id FROM orders ORDER BY id LIMIT 1",
        "orders.csv:3",
        ("not first by order", ""),
    ),
    "except": (
        "SELECT id FROM people EXCEPT SELECT person FROM orders",
        "people.csv:4",
        ("EXCEPT", ""),
    ),
    "empty array": (
        "SELECT unnest(string_to_array(tags, ';')) AS tag FROM orders",
        "orders.csv:5",
        ("no elements", ""),
    ),
}


def follow(project, db, place):
    file, line = place.split(":")
    return follow_record(project, file, int(line), db)


def reached(journey):
    return {entry.table: entry.rows for entry in journey.reached}


@pytest.mark.parametrize(("query", "place", "expected"), STOPS.values(), ids=STOPS)
def test_stops(shop, db, query, place, expected):
    journey = follow(shop(f"CREATE VIEW v AS {query};"), db, place)
    (stop,) = journey.stopped
    assert (stop.table, stop.reason) == ("v", expected[0])
    assert expected[1] in stop.detail
    assert "v" not in reached(journey)


def test_a_lookup_reaches_only_the_columns_that_use_it(shop, db):
    project = shop(
        """
        CREATE VIEW v AS SELECT id, (SELECT max(town) FROM people WHERE id = person) x FROM orders;
        CREATE VIEW ids AS SELECT id FROM v;
        CREATE VIEW towns AS SELECT DISTINCT x FROM v;
        """
    )
    journey = follow(project, db, "people.csv:2")
    assert reached(journey) == {"people": 1, "v": 2, "towns": 1}
    assert journey.reached[1].columns == ("x",)


def test_recursion(shop, db):
    project = shop(
        """
        CREATE VIEW v AS WITH RECURSIVE r (id) AS (
            SELECT id FROM orders WHERE id = 10
            UNION ALL SELECT o.id FROM r JOIN orders o ON o.id = r.id + 1
        ) SELECT id FROM r;
        """
    )
    assert reached(follow(project, db, "orders.csv:3"))["v"] == 3


def test_places_that_hold_no_record(shop, db):
    project = shop("")
    assert reached(follow(project, db, "some/data/orders.csv:5")) == {"orders": 1}
    for place, message in {
        "orders.csv:1": "no record starts",
        "orders.csv:4": "no record starts",
        "ordres.csv:2": 'did you mean "orders.csv"',
    }.items():
        with pytest.raises(LineageError, match=message):
            follow(project, db, place)


def test_key_checks_of_loaded_tables(tmp_path, db):
    (tmp_path / "customers.csv").write_text(CUSTOMERS)
    (tmp_path / "orders.csv").write_text(ORDERS)
    project = load_project({"shop.yaml": SHOP})
    run(project, db, tmp_path)

    duplicate = follow(project, db, "orders.csv:6")
    (stop,) = duplicate.stopped
    assert (stop.table, stop.reason, stop.kept["RECORD"]) == ("shop.orders", "DUPLICATE", "2")
    assert reached(duplicate) == {"audit.orders": 1}
    (stop,) = follow(project, db, "orders.csv:3").stopped
    assert (stop.table, stop.reason) == ("shop.totals", "NULL group key")
    (record,) = trace(project, "audit.orders.amount", "reason = 'FOREIGN KEY'", db).records
    assert (record.file, record.record, record.values) == ("orders.csv", 5, {"amount": "7"})


def test_a_line_that_no_subquery_matches_does_not_reach_its_table(shop, db):
    counted = "(SELECT count(*) FROM orders WHERE person = p.id)"
    project = shop(f"CREATE VIEW v AS SELECT id, {counted} AS n FROM people p;")
    assert reached(follow(project, db, "orders.csv:6")) == {"orders": 1}


def test_groups_by_a_time_that_cannot_be_computed_again_are_a_superset(shop, db):
    project = shop(
        """
        CREATE TABLE dated AS SELECT id, now() + id * interval '1 day' AS due FROM orders;
        CREATE VIEW v AS SELECT due, count(*) FROM dated GROUP BY due;
        """
    )
    journey = follow(project, db, "orders.csv:2")
    assert reached(journey)["v"] == 1 or not journey.exact


FLAGGED = """
d:
  tables:
    raw:
      columns: [id, who]
      primary_key: [who]
      invalid.records: {action: IGNORE}
    visits:
      create: {type: table, select: "id, who", from: raw}
      columns: [quality: VARCHAR(12) DEFAULT 'PASS']
      primary_key: [id]
      invalid.records: {action: IGNORE}
    counts:
      create: {type: materialized view, from: visits, group by: [quality]}
      columns: [quality, n: {source: COUNT(*)}]
"""


def test_the_flag_of_a_kept_duplicate_is_followed_exactly(tmp_path, db):
    (tmp_path / "raw.csv").write_text("id,who\n1,a\n1,b\n2,c\n3,c\n")
    project = load_project({"d.yaml": FLAGGED})
    run(project, db, tmp_path)

    found = trace(project, "counts.n", "quality = 'DUPLICATE'", db)
    assert ([record.record for record in found.records], found.exact) == ([2], True)
    assert follow(project, db, "raw.csv:4").reached[-1].sample == ({"quality": "PASS"},)
    (stop,) = follow(project, db, "raw.csv:5").stopped
    assert stop.reason == "IGNORE" and stop.detail.endswith("DUPLICATE 1")
