"""Names and descriptions stay text in every statement, and those that would clash are refused."""

import csv
import io
from datetime import datetime

import pytest
import yaml

from lineage import load_project, purge, replay
from tests.readers.entities.specs import DEDUPE, entity, mapping, model, rules

AWKWARD = "'\";%s?$1\\\n--$validation$"


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


@pytest.mark.posix("Windows allows no files of these names")
def test_awkward_names_last_through_every_change_to_a_table(house):
    schema, a, t, v, key, index = (quoted(f"{letter}{AWKWARD}") for letter in "satvki")
    text = "'" + AWKWARD.replace("'", "''") + "'"
    house.script(f"""
CREATE TABLE {schema}.{a} ({key} int PRIMARY KEY, t text DEFAULT {text});
CREATE TABLE {schema}.{t} AS SELECT {key}, t FROM {schema}.{a};
ALTER TABLE {schema}.{t} ADD FOREIGN KEY ({key}) REFERENCES {schema}.{a};
CREATE UNIQUE INDEX {index} ON {schema}.{t} ({key});
CREATE MATERIALIZED VIEW {v} AS SELECT {key}, t FROM {schema}.{t};
COMMENT ON TABLE {schema}.{t} IS {text};
COMMENT ON COLUMN {schema}.{t}.{key} IS {text};""")
    file = f"a{AWKWARD}/{AWKWARD}.csv"
    house.file(file, as_csv([f"k{AWKWARD}"], [1]))
    house.run()
    house.file(file, as_csv([f"k{AWKWARD}"], [2]))
    house.run("--replace")
    assert house.rows(f"{schema}.{a}", "_file") == [(file,)]
    house.edit(f"AS SELECT {key}, t FROM {schema}.{a}", f"AS SELECT t, {key} FROM {schema}.{a}")
    house.run()
    assert "up to date" in house.run()
    assert house.rows(v) == [(2, AWKWARD)]
    comments = "pg_description" if house.is_postgres else "duckdb_columns()"
    assert (AWKWARD,) in house.rows(comments, "description" if house.is_postgres else "comment")


@pytest.mark.posix("Windows allows no files of these names")
def test_awkward_names_are_judged_and_journaled(house):
    key, name = (letter + AWKWARD.replace('"', "") for letter in "ka")  # here " would quote
    table = {
        "description": AWKWARD,
        "columns": [key, "lineage_rank", "lineage_reason", {"quality": "TEXT DEFAULT 'PASS'"}],
        "primary_key": [key],
        "invalid.records": {"action": "INSERT", "target": {"schema": "audit"}},
    }
    house.model(yaml.safe_dump({"d": {"tables": {name: table}}}))
    for number in "12":
        rows = [key, "lineage_rank", "lineage_reason"], [AWKWARD, "genus", number]
        house.file(f"{name}/{number}{AWKWARD}.csv", as_csv(*rows))
        house.run()
    if house.is_postgres:  # the trigger judges this one
        house.ask(f"INSERT INTO {quoted(name)} ({quoted(key)}) VALUES (NULL)")
    kept = house.rows(quoted(name), f"{quoted(key)}, lineage_rank, lineage_reason, quality")
    assert kept == [(AWKWARD, "genus", "1", "DUPLICATE")]
    journaled = house.rows(f"audit.{quoted(name)}", "reason, ref_file")
    assert journaled[0] == ("DUPLICATE", f"{name}/1{AWKWARD}.csv")
    assert journaled[1:] == [("PRIMARY KEY", None)] * house.is_postgres


@pytest.mark.posix("Windows allows no files of these names")
def test_awkward_paths_and_values_are_rejected_replayed_and_purged(house):
    path = AWKWARD.replace("\n", "")
    fields = {"x": {"from": f"$.x{path}", **rules("range, min: 0")}}
    house.model(model({"m": entity({"x": "int"}, dedupe=DEDUPE)}, mapping("m", fields)))
    house.file(f"ms/{AWKWARD}.csv", as_csv(["id", f"x{path}"], [AWKWARD, -1], ["q", -9]))
    house.run()
    house.file(f"ms/{AWKWARD}.csv", as_csv(["id", f"x{path}"], ["p", 1], ["q", -9]))
    house.run("--replace")
    house.edit("min: 0", "min: -5")
    project = load_project(house.folder)
    assert replay(project, house.db)["m"].resolved == 1
    assert purge(project, house.db, now=datetime.max)["m"].deleted == 1
    assert house.rows("silver.m", "id, x") == sorted([(AWKWARD, -1), ("p", 1)], key=repr)


@pytest.mark.parametrize(
    ("script", "clash"),
    [
        ('CREATE VIEW "A" AS SELECT n + 1 AS n FROM a', 'tables "a" and "A"'),
        ("CREATE VIEW main.a AS SELECT n + 1 AS n FROM a", 'tables "a" and "main.a"'),
        ('CREATE VIEW v AS SELECT n, n + 1 AS "N" FROM a', 'columns of v "n" and "N"'),
    ],
)
def test_names_that_duckdb_would_confuse_are_refused_there(house, script, clash):
    house.script(f"CREATE TABLE a (n int); {script};")
    house.file("a.csv", "n\n1\n")
    if house.is_postgres:
        house.run()
        assert house.rows(script.split()[2])[0][-1] == 2
    else:
        assert f"duckdb cannot tell the {clash} apart" in house.refusal()


def test_our_working_names_are_refused(house):
    house.script("CREATE TABLE a (_lineage_rank int);")
    house.file("a.csv", "_lineage_rank\n1\n")
    assert "starts with _lineage_" in house.refusal()
