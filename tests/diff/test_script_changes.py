"""Edits inside scripts and procedures."""

import pytest

from lineage import load_project, plan

SCRIPT = """
CREATE TABLE raw (id int, fee int, tax int, kind text);
CREATE TABLE bills (id int, fee int, tax int, note text);
CREATE VIEW totals AS SELECT sum(fee) AS fee, sum(tax) AS tax FROM bills;
CREATE PROCEDURE refill(p_least int) LANGUAGE plpgsql AS $$
DECLARE v_rate int := 2;
BEGIN
    CREATE TEMP TABLE picked AS SELECT r.id, r.fee + 1 AS fee, r.tax FROM raw r WHERE r.kind = 'a';
    TRUNCATE bills;
    INSERT INTO bills (id, fee, tax) SELECT id, fee, tax FROM picked;
    IF p_least > 10 THEN
        UPDATE bills SET tax = tax * v_rate WHERE id > 5;
    END IF;
    UPDATE bills SET note = fee;
    UPDATE bills SET fee = fee - 3 WHERE id = 1;
END $$;
"""
NOTE, DISCOUNT = "UPDATE bills SET note = fee;", "UPDATE bills SET fee = fee - 3 WHERE id = 1;"


def planned(old, new):
    assert old in SCRIPT
    return plan(*(load_project({"m.sql": text}) for text in (SCRIPT, SCRIPT.replace(old, new))))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("r.fee + 1", "r.fee + 2", "column:bills.fee column:bills.note"),
        ("'a'", "'b'", "rows:bills"),
        (":= 2", ":= 3", "column:bills.tax"),
        ("> 10", "> 11", "column:bills.tax"),
        ("id > 5", "id > 6", "column:bills.tax"),
        (f"{NOTE}\n    {DISCOUNT}", f"{DISCOUNT}\n    {NOTE}", "column:bills.note"),
        (NOTE, f"{NOTE} DELETE FROM bills WHERE id = 0;", "rows:bills"),
        ("DECLARE", "DECLARE v_unused int := 0;", ""),
    ],
)
def test_an_edit_in_a_procedure_changes_just_what_it_decides(old, new, expected):
    subjects = [change.subject for change in planned(old, new).changes]
    assert subjects == ["procedure:refill", *expected.split()]


def test_layout_and_comments_are_no_change():
    assert not planned("TRUNCATE bills;", "-- start again\n truncate\n bills ;").changes


def test_a_change_shows_only_the_statement_that_differs():
    _, change = planned("fee - 3", "fee - 4").changes
    assert (change.before, change.after) == ("fee - 3, if id = 1", "fee - 4, if id = 1")
    assert (change.location.line, change.affects) == (15, ("bills.fee", "totals.fee"))
