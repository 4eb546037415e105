"""A model against a database: no change where it was just built, and each edit found."""

import json
import uuid

import pytest

from lineage import load_project, plan
from tests.readers.test_database_models import dialect_of, execute

TABLES = """
CREATE TABLE people (id integer PRIMARY KEY, name varchar(20), born date);
CREATE TABLE visits (id integer, person integer NOT NULL, cost numeric(8, 2), day date);
"""
VIEW = """
CREATE VIEW report AS
  WITH rates (kind, rate) AS (VALUES ('a', 1.5), ('b', 2.5))
  SELECT v.id, v.cost * 1.19 AS gross, r.rate, p.born + interval '2 days' AS later,
    sum(v.cost) OVER (PARTITION BY v.person ORDER BY v.day ROWS 3 PRECEDING) AS recent
  FROM visits v JOIN people p ON p.id = v.person JOIN rates r ON r.kind = p.name
  WHERE v.day BETWEEN '2020-01-01' AND '2021-01-01' AND p.name LIKE 'A%' AND v.id IN (4, 5)
    AND v.id + 7 NOT IN (SELECT id FROM people)
  ORDER BY v.id LIMIT 100;
"""
STORED = "CREATE TABLE totals AS SELECT person, sum(cost) + 11 AS total FROM visits GROUP BY 1;"
MODEL = TABLES + VIEW + STORED
VIEW_EDITS = [
    ("1.19", "1.2"),
    ("2.5", "2.6"),
    ("2 days", "3 days"),
    ("3 PRECEDING", "4 PRECEDING"),
    ("ROWS 3", "GROUPS 3"),
    ("2021-01-01", "2021-01-02"),
    ("A%", "a%"),
    ("(4, 5)", "(4, 6)"),
    ("+ 7", "+ 8"),
    ("LIMIT 100", "LIMIT 101"),
    ("JOIN rates", "LEFT JOIN rates"),
]


def changes(old, new):
    return [(one.change_class.value, one.subject) for one in plan(old, new).changes]


@pytest.fixture(params=["client", "run"])
def built(request, db, cli, tmp_path):
    if request.param == "client":
        execute(db, MODEL)
        return db
    (tmp_path / "data").mkdir()
    (tmp_path / "data/people.csv").write_text("id,name,born\n1,Ann,2000-01-01\n")
    (tmp_path / "data/visits.csv").write_text("id,person,cost,day\n1,1,2.5,2020-02-02\n")
    (tmp_path / "model.sql").write_text(MODEL)
    assert cli("run", "-m", tmp_path / "model.sql", "--db", db).exit_code == 0
    return db


def test_only_an_edit_is_drift(built):
    held = load_project(built)
    model = load_project({"model.sql": MODEL})
    assert changes(model, held) == changes(held, model) == []
    assert "table:report" not in plan(model, held).not_compared
    for before, after in VIEW_EDITS:
        edited = load_project({"model.sql": MODEL.replace(before, after)})
        assert changes(held, edited) == [("restating", "table:report")], after


def test_a_stored_query_is_compared_only_by_the_bookkeeping(built, request):
    found = plan(load_project({"model.sql": MODEL.replace("11", "12")}), load_project(built))
    is_run = "run" in request.node.callspec.id
    assert [one.subject for one in found.changes] == ["table:totals"] * is_run
    assert list(found.not_compared) == ["table:totals"] * (not is_run)


def test_edits_to_the_database_are_found_in_either_order(built, cli, tmp_path):
    execute(
        built,
        """DROP VIEW report; CREATE TABLE extra (a integer);
        ALTER TABLE visits ADD note text; ALTER TABLE visits ALTER id TYPE bigint;
        ALTER TABLE visits ADD PRIMARY KEY (person); ALTER TABLE people DROP born;
        ALTER TABLE totals ALTER total TYPE text""",
    )
    (model := tmp_path / "model.sql").write_text(MODEL)
    expected = {
        "table:report": ("breaking", "additive"),
        "table:extra": ("additive", "breaking"),
        "column:visits.note": ("additive", "breaking"),
        "column:visits.id": ("widening", "breaking"),
        "key:visits": ("breaking", "breaking"),
        "column:people.born": ("breaking", "additive"),
        "column:totals.total": ("breaking", "breaking"),
    }
    for at, sides in enumerate([(model, built), (built, model)]):
        found = json.loads(cli("plan", *sides, "--format", "json").stdout)["changes"]
        assert {one["subject"]: one["class"] for one in found} == {
            subject: classes[at] for subject, classes in expected.items()
        }


def test_two_databases(db, new_postgres, tmp_path):
    other = new_postgres() if dialect_of(db) == "postgres" else str(tmp_path / "other.duckdb")
    execute(db, MODEL)
    execute(other, MODEL.replace("1.19", "1.2"))
    assert changes(load_project(db), load_project(other)) == [("restating", "column:report.gross")]


def test_without_a_right_nothing_is_claimed(postgres):
    role = f"r{uuid.uuid4().hex}"
    execute(postgres, f"{MODEL} CREATE ROLE {role} LOGIN")
    held = load_project(postgres.replace("postgres@", f"{role}@"))
    found = plan(load_project({"model.sql": MODEL}), held)
    assert not found.changes
    assert "permission denied" in found.not_compared["table:report"]


def test_a_function_s_body(postgres):
    code = "CREATE FUNCTION f(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN n + 1; END $$;"
    execute(postgres, TABLES + code)
    held = load_project(postgres)
    assert changes(load_project({"m.sql": TABLES + code}), held) == []
    edited = load_project({"m.sql": TABLES + code.replace("1", "2")})
    assert changes(edited, held) == [("restating", "function:f")]


def test_a_secret_variable_is_compared_and_not_shown(db, cli, tmp_path):
    view = "CREATE VIEW v AS SELECT name || '${password}' || 'x' AS n FROM people;"
    execute(db, TABLES + view.replace("${password}", "hunter2"))
    for suffix, count in (("'x'", 0), ("'y'", 1)):
        (model := tmp_path / "model.sql").write_text(TABLES + view.replace("'x'", suffix))
        result = cli("plan", model, db, "--var", "password=hunter2", "--format", "json")
        assert len(json.loads(result.stdout)["changes"]) == count
        assert "hunter2" not in result.output
