"""Traces into PL/pgSQL functions."""

import pytest

from lineage import LineageError, follow_record, trace

FUNCTIONS = """
CREATE FUNCTION price(who int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE v_town text; v_amount int;
BEGIN
    SELECT town INTO v_town FROM people WHERE id = who;
    IF v_town IS NULL THEN RETURN who; END IF;
    IF v_town = 'nowhere' THEN RAISE 'no such town'; END IF;
    SELECT amount INTO v_amount FROM orders WHERE id = who + 10;
    RETURN coalesce(v_amount, 0) * 2;
END $$;
CREATE FUNCTION any_amount(who int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE v int;
BEGIN SELECT amount INTO v FROM orders WHERE person = who; RETURN v; END $$;
CREATE FUNCTION next_town(who int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE v text;
BEGIN
    SELECT town INTO v FROM people WHERE id = who;
    IF v IS NULL AND who < 5 THEN RETURN next_town(who + 1); END IF;
    RETURN v;
END $$;
CREATE TABLE priced AS
SELECT n, price(n), any_amount(n), next_town(n) FROM (VALUES (1), (2), (3)) AS v (n);
"""


def places(records):
    return sorted(record.place for record in records)


@pytest.mark.slow
def test_a_function_adds_the_rows_of_the_lookups_that_it_came_to(shop, db):
    project = shop(FUNCTIONS)
    found = trace(project, "priced.price", "n = 1", db)
    assert (found.value, found.doubts, found.unmarked) == ("14", (), ())
    assert places(found.records) == ["orders.csv:3", "people.csv:2", "people.csv:3"]
    assert places(found.suppliers) == ["orders.csv:3"]

    found = trace(project, "priced.price", "n = 2", db)  # it returns before the second
    assert (found.value, found.doubts, places(found.records)) == ("2", (), ["people.csv:4"])

    found = trace(project, "priced.next_town", "n = 2", db)
    assert (found.value, found.doubts) == ("Ayr", ())
    assert places(found.records) == ["people.csv:4", "people.csv:5"]

    found = trace(project, "priced.any_amount", "n = 1", db)
    assert (found.value, found.suppliers) == ("5", ())
    assert "takes any one of the rows that it finds at" in found.doubts[0]
    assert {"orders.csv:2", "orders.csv:3"} <= {*places(found.records)}
    assert trace(project, "priced.any_amount", "n = 2", db).exact

    reached = follow_record(project, "people.csv", 4, db).reached
    assert "2" in (row["n"] for row in reached[-1].sample)


def test_a_function_with_a_loop_gives_a_superset(shop, db):
    if "postgresql" not in db:
        return
    project = shop("""
        CREATE FUNCTION total(who int) RETURNS int LANGUAGE plpgsql AS $$
        DECLARE r record; v int := 0;
        BEGIN
            FOR r IN SELECT amount FROM orders WHERE person = who LOOP v := v + r.amount; END LOOP;
            RETURN v;
        END $$;
        CREATE TABLE totals AS SELECT name, total(id) FROM people WHERE id > 1;""")
    found = trace(project, "totals.total", "name = 'Bob'", db)
    assert (found.value, found.exact, found.gaps) == ("7", False, ())
    assert places(found.records) == [*(f"orders.csv:{n}" for n in (2, 3, 5, 6)), "people.csv:4"]
    assert trace(project, "totals.name", "name = 'Bob'", db).exact
    journey = follow_record(project, "orders.csv", 5, db)
    assert (journey.exact, journey.reached[-1].table) == (False, "totals")


def test_a_function_that_builds_a_name_comes_after_all_that_it_could_read(shop, db):
    model = """
        CREATE FUNCTION size_of(name text) RETURNS int LANGUAGE plpgsql AS $$
        DECLARE v int;
        BEGIN EXECUTE format('SELECT count(*) FROM %I', name) INTO v; RETURN v; END $$;
        CREATE TABLE large AS SELECT * FROM orders WHERE amount > 5;
        CREATE TABLE sizes AS SELECT 1 AS id, size_of('large') AS size;
        CREATE TABLE again AS SELECT 1 AS id, size_of('sizes') AS size;
        CREATE TABLE doubled AS SELECT id, size * 2 AS size FROM sizes;"""
    if "postgresql" not in db:
        with pytest.raises(LineageError, match="size_of, a function with EXECUTE"):
            shop(model)
        return
    project = shop(model)
    found = trace(project, "doubled.size", "id = 1", db)
    assert (found.value, found.exact, found.gaps) == ("4", False, ())
    assert {f"orders.csv:{n}" for n in (2, 3, 5, 6)} <= {*places(found.records)}
    journey = follow_record(project, "orders.csv", 3, db)
    assert {"again", "doubled"} <= {one.table for one in journey.reached}
    assert not journey.exact
