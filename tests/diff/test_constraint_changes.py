"""`plan` on constraints, enum labels and gaps."""

import json

import pytest

from lineage import load_project, plan

BASE = """
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE DOMAIN positive AS int CONSTRAINT above CHECK (VALUE > 0);
CREATE TABLE t (a int CHECK (a > 0), b text, m mood, p positive);
CREATE UNIQUE INDEX u ON t (lower(b)) WHERE a > 1;
CREATE TABLE copied AS SELECT a, m FROM t;
CREATE TABLE lookup (k int, v text);
UPDATE t SET b = v FROM lookup WHERE k = a;
"""
DROP = "ALTER TABLE t DROP CONSTRAINT t_a_check;"


def planned(old, new, base=BASE):
    assert old in base
    sides = (base, base.replace(old, new) if old else base + new)
    return plan(*(load_project({"m.sql": text}, allow_gaps=True) for text in sides))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("CHECK (a > 0)", "CONSTRAINT named check ((t.A>0))", ""),
        ("UPDATE t SET b", "\n-- moved down\nupdate t  set b", ""),
        ("a > 0", "a > 5", "breaking constraint:t"),
        ("", "ALTER TABLE t ADD CHECK (b <> '')", "breaking constraint:t"),
        ("", "ALTER TABLE t ADD EXCLUDE (a WITH =)", "breaking constraint:t"),
        ("", "ALTER TABLE t ADD CHECK (b IN IN)", "breaking constraint:t"),
        ("", DROP, "widening constraint:t"),
        ("", "ALTER TABLE lookup ADD n int CHECK (n > 0)", "additive column:lookup.n"),
        ("VALUE > 0", "VALUE > 1", "breaking constraint:t"),
        ("", "ALTER DOMAIN positive SET NOT NULL", "breaking constraint:t"),
        ("a > 1", "a > 2", "restating key:t"),
        ("lower(b)", "upper(b)", "restating key:t"),
        ("", "DROP INDEX u", "restating key:t"),
        ("", "ALTER TYPE mood ADD VALUE 'glad' BEFORE 'ok'", "widening type:mood"),
        ("'sad', 'ok'", "'ok', 'sad'", "restating type:mood"),
        ("'sad', 'ok'", "'ok'", "breaking type:mood"),
        ("b = v", "b = upper(v)", "restating column:t.b"),
        ("UPDATE t SET b = v FROM lookup WHERE k = a;", "", "restating column:t.b"),
        ("", "DELETE FROM copied WHERE a = 1", "restating rows:copied"),
        ("SELECT a, m FROM t", "SELECT a, m FROM t WHERE (", "breaking rows:copied"),
        ("SELECT a, m FROM t", "SELECT a, nothing FROM t", "breaking rows:copied"),
    ],
)
def test_changes(old, new, expected):
    assert "; ".join(f"{c.change_class} {c.subject}" for c in planned(old, new).changes) == expected


def test_a_constraint_shows_both_forms_and_needs_no_backfill():
    result = planned("a > 0", "a > 5")
    (change,) = result.changes
    assert (change.before, change.after) == ("CHECK (a > 0)", "CHECK (a > 5)")
    assert "copied.a" in change.affects
    assert not result.backfill_scope.entities


def test_a_change_passes_through_a_gap():
    result = planned("v text", "v int", BASE.replace("UPDATE t", "EXPLAIN ANALYZE UPDATE t"))
    (change,) = result.changes
    assert "t.b" in change.affects
    assert change.gaps == result.gaps != ()


def test_a_new_update_fails_the_gate(cli, tmp_path):
    for name, more in (("old.sql", ""), ("new.sql", "UPDATE copied SET a = 987654")):
        (tmp_path / name).write_text(BASE + more)
    sides = tmp_path / "old.sql", tmp_path / "new.sql"
    done = cli("plan", *sides, "--format", "json", "--fail-on", "restating")
    document = json.loads(done.stdout)
    assert done.exit_code == 1
    assert [(c["subject"], c["after"]) for c in document["changes"]] == [
        ("column:copied.a", "987654")
    ]
    assert document["backfill"] == ["copied"]
