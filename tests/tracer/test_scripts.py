"""Traces through UPDATE, DELETE and MERGE. LINEAGE_TRACE_SEEDS=200 makes it a long run."""

import json
import os
from random import Random

import psycopg
import pytest

from lineage import follow_record, load_project, run, trace
from tests.tracer.brute_force import COLUMNS, Row
from tests.tracer.brute_writes import Writes
from tests.tracer.test_random_models import naming, single_rows

SEEDS = range(int(os.environ.get("LINEAGE_TRACE_SEEDS", "1")))


def text(value):
    return None if value is None else str(value)


def random_script(seed, folder):
    random, tables = Random(seed), {}
    for name in ("x", "y"):
        rows = [[random.choice([None, 0, 1, 1, 2, 2, 3]) for _ in COLUMNS] for _ in range(6)]
        tables[name] = [
            Row(tuple(r), frozenset({(f"{name}.csv", n)})) for n, r in enumerate(rows, 2)
        ]
        lines = (",".join(text(value) or "" for value in (n, *row)) for n, row in enumerate(rows))
        (folder / f"{name}.csv").write_text("\n".join(["id,a,b,c", *lines, ""]))
    writes = Writes(random, tables)
    for _ in range(random.randint(3, 9)):
        writes.write(random.choice("xxy"))
    created = " ".join(f"CREATE TABLE {name} (a int, b int, c int);" for name in tables)
    return random, writes, "\n".join([created, *writes.statements])


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_both_directions_agree_with_brute_force(seed, db, tmp_path):
    random, writes, sql = random_script(seed, tmp_path)
    project = load_project({"model.sql": sql})
    run(project, data=tmp_path, db=db)
    rows = single_rows(writes.tables["x"])
    for row in random.sample(rows, min(2, len(rows))):
        at = random.randrange(3)
        found = trace(project, f"x.{COLUMNS[at]}", naming(row), db, tmp_path)
        assert (found.value, found.doubts, found.unmarked) == (text(row.values[at]), (), ()), sql
        assert {(record.file, record.record) for record in found.records} == row.behind(at), sql
        past = writes.history["x"][writes.tables["x"].index(row)][at]
        told = [(one.line, one.before, one.after) for one in found.changes if one.is_cell]
        assert told == [(line, text(before), text(after)) for line, before, after in past], sql
        assert {one.table for one in (*found.steps, *found.records, *found.worked)} <= {"x", "y"}

    line = random.choice(sorted(line for line, _ in writes.deleted) or [("y.csv", 2), ("x.csv", 3)])
    journey = follow_record(project, *line, db)
    reached = {entry.table: entry.rows for entry in journey.reached}
    for name, own in writes.tables.items():
        expected, got = sum(line in row.behind(0, 1, 2) for row in own), reached.get(name, 0)
        assert got == expected if journey.exact else got >= expected, (name, line, sql)
    told = {one.line for one in journey.changes if one.effect == "delete"}
    assert told >= {at for record, at in writes.deleted if record == line}, sql


SCRIPT = """\
CREATE TABLE stock (item text PRIMARY KEY, price int, note text);
CREATE TABLE moves (item text, price int);
CREATE TABLE shelf (item text PRIMARY KEY, price int);
CREATE PROCEDURE mark_up(p_factor int) LANGUAGE plpgsql AS $$ BEGIN
    UPDATE shelf SET price = price * p_factor WHERE price < 50;
END $$;
INSERT INTO shelf SELECT item, price FROM stock;
CREATE TEMP TABLE best AS SELECT item, max(price) AS price FROM moves GROUP BY item;
UPDATE shelf SET price = best.price FROM best WHERE best.item = shelf.item;
CALL mark_up(2);
CALL mark_up(3);
DELETE FROM shelf WHERE item = 'ink';
"""
DATA = {"stock": "item,price,note\npen,5,\nink,7,\n", "moves": "item,price\npen,20\npen,30\n"}


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for name, lines in DATA.items():
        (tmp_path / "data" / f"{name}.csv").write_text(lines)
    (tmp_path / "model.sql").write_text(SCRIPT)
    return tmp_path / "model.sql"


@pytest.mark.slow
def test_the_commands_name_the_statements(shelf, cli):
    assert cli("run", "-m", "model.sql").exit_code == 0
    asked = ("trace", "-m", "model.sql", "shelf.price", "--where", "item = 'pen'")
    tree, document = cli(*asked).stdout, json.loads(cli(*asked, "--format", "json").stdout)
    assert (
        "Set by\n  INSERT at model.sql:7\n    5\n  UPDATE at model.sql:9\n    5 → 30  overwritten\n"
        "  UPDATE at model.sql:5, in mark_up, called at model.sql:10\n    30 → 60\n\n"
    ) in tree
    assert "Supplied by 1 record\n  moves.csv:3" in tree
    assert [step["table"] for step in document["steps"]][:2] == ["shelf", "best"]
    assert [one["after"] for one in document["changes"] if one["is_cell"]] == ["5", "30", "60"]
    told = cli("record", "-m", "model.sql", "stock.csv:3").stdout
    assert "shelf  stopped: deleted\n     DELETE at model.sql:12 removed" in told
    assert (
        "item=pen:  5 → 30  overwritten" in cli("record", "-m", "model.sql", "stock.csv:2").stdout
    )
    assert "__" not in tree + told + json.dumps(document)


def test_a_subquery_in_the_condition_supplies_a_constant(shelf):
    hit = "EXISTS (SELECT 1 FROM moves m WHERE m.item = stock.item AND m.price > 25)"
    loaded = SCRIPT.partition("CREATE TABLE shelf")[0]
    shelf.write_text(f"{loaded}UPDATE stock SET note = 'dear' WHERE {hit};")
    run(project := load_project(shelf))
    found = trace(project, "stock.note", "item = 'pen'")
    assert [one.place for one in found.suppliers] == ["moves.csv:3"]


def test_a_line_is_not_deleted_with_a_row_that_it_only_numbers(shelf):
    shelf.write_text("""CREATE TABLE moves (item text, price int);
        CREATE TABLE log (id serial, price int);
        INSERT INTO log (price) SELECT price FROM moves; DELETE FROM log WHERE price = 30;
        CREATE TABLE dear AS SELECT * FROM moves WHERE price > 25; UPDATE dear SET price = 0;""")
    run(project := load_project(shelf))
    (stop,) = follow_record(project, "moves.csv", 2).stopped
    assert (stop.table, stop.reason) == ("dear", "filter")
    assert stop.detail.endswith("model.sql:4)")


@pytest.mark.parametrize("more", ["", "UPDATE moves SET item = lower(item);"])
def test_a_warehouse_that_psql_built(shelf, postgres, more):
    shelf.write_text(SCRIPT + more)
    first, _, rest = (SCRIPT + more).partition("INSERT")
    rows = "INSERT INTO stock VALUES ('pen', 5); INSERT INTO moves VALUES ('pen', 20), ('pen', 30);"
    with psycopg.connect(postgres) as connection:
        connection.execute(f"{first}{rows}INSERT{rest}")
    found = trace(load_project(shelf), "shelf.price", "item = 'pen'", postgres)
    assert (found.value, found.exact) == ("60", not more)
    if more:
        assert any("the scripts changed the loaded rows of moves" in gap for gap in found.gaps)
        assert {one.table for one in found.records} == {"moves", "stock"}
    else:
        assert [(one.table, one.values) for one in found.suppliers] == [
            ("moves", {"item": "pen", "price": "30"})
        ]
        assert [one.after for one in found.changes if one.is_cell] == ["5", "30", "60"]
