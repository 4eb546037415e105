"""`lineage trace` and `lineage record` on the claims example and on text that is hard to show."""

import csv
import json
import shutil
from contextlib import suppress

import pytest

from lineage import LineageError, load_project, run, trace
from tests.fuzzing import fuzz, mutate_text
from tests.support import MODELS

CLAIMS = MODELS / "claims"


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    db = tmp_path_factory.mktemp("claims") / "claims.duckdb"
    run(load_project(CLAIMS), db)
    return "-m", CLAIMS, "--db", db


def lines_of(person):
    for file in sorted(CLAIMS.glob("data/members_*.csv")):
        for line, row in enumerate(csv.reader(file.read_text().splitlines()), 1):
            if person in row:
                yield file.name, line


def test_json_names_the_lines_of_the_files(cli, claims):
    where = "member_id = 'M0003'"
    found = json.loads(
        cli("trace", "people.dob", "--where", where, *claims, "--format", "json").stdout
    )
    assert [(r["file"], r["record"]) for r in found["records"]] == list(lines_of("M0003"))
    assert found["exact"]
    assert any(record["supplied"] for record in found["records"])


def test_tracing_changes_nothing(cli, claims, tmp_path):
    before = shutil.copy(claims[-1], tmp_path / "before")
    file, line = next(lines_of("M0003"))
    journey = json.loads(cli("record", f"{file}:{line}", *claims, "--format", "json").stdout)
    assert {"claims.people", "claims.qc_enrollments"} <= {e["table"] for e in journey["reached"]}
    assert claims[-1].read_bytes() == before.read_bytes()


def test_a_place_needs_a_line(cli, claims):
    assert cli("record", "stays_2022.csv", *claims).exit_code == 2


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "data").mkdir()
    rows = [f"{n},{'other' if n == 1500 else 'x'}" for n in range(3000)]
    hostile = '9999,"<script>alert(1)</script>\x1b[2J"'
    (tmp_path / "data/notes.csv").write_text("\n".join(["id,note", *rows, hostile, ""]))
    (tmp_path / "model.sql").write_text(
        """
        CREATE TABLE notes (id int, note text);
        CREATE VIEW counts AS SELECT note, count(*) AS n, max(id) AS last FROM notes GROUP BY 1;
        CREATE VIEW few AS SELECT count(*) AS n FROM (SELECT * FROM notes LIMIT 5) AS t;
        """
    )
    run(load_project(tmp_path), tmp_path / "notes.duckdb")
    return "-m", tmp_path, "--db", tmp_path / "notes.duckdb"


def test_the_tree_gives_ranges_and_json_every_record(cli, notes):
    command = "trace", "counts.last", "--where", "note = 'x'", *notes
    tree = cli(*command).stdout
    assert "notes.csv:2-1501, 1503-3001  2,999 records" in tree
    assert "Supplied by 1 record\n  notes.csv:3001  id=2999\n    2999,x\n" in tree
    assert len(json.loads(cli(*command, "--format", "json").stdout)["records"]) == 2999


def test_every_format_says_superset(cli, notes):
    command = "trace", "few.n", "--where", "true", *notes
    assert "This is a superset" in cli(*command).stdout
    assert "This is a superset" in cli(*command, "--format", "html").stdout
    assert json.loads(cli(*command, "--format", "json").stdout)["exact"] is False


def test_values_stay_text(cli, notes):
    command = "trace", "counts.note", "--where", "last = 9999", *notes
    assert "\x1b" not in cli(*command).stdout
    report = cli(*command, "--format", "html").stdout
    assert "<script" not in report
    assert "&lt;script&gt;alert(1)" in report
    assert "<svg" in report


CONDITIONS = [
    "member_id = 'M0003'",
    "dob BETWEEN '1956-01-01' AND DATE '1956-12-31' AND lower(sex) IN ('f', 'm')",
    "CASE WHEN dob IS NULL THEN 1 ELSE extract(year FROM dob)::int / 2 END = 978",
    "people.member_id LIKE 'M%3' OR NOT (ARRAY[1, 2])[1] <> 1",
]
WORDS = ["people", "claims.", "*", "$1", "?", ":a", "random()", "unnest(", "::json", " AS x", "row"]


def test_fuzzed_conditions_get_a_trace_or_a_diagnostic(claims):
    project = load_project(CLAIMS)

    def check(where):
        with suppress(LineageError):
            assert trace(project, "people.dob", where, claims[-1]).records

    fuzz(check, CONDITIONS, mutate_text, rounds=20, tokens=WORDS)


def test_fuzzed_places_get_a_journey_or_a_diagnostic(cli, claims):
    def check(place):
        done = cli("record", *claims, "--", place)
        assert done.stdout if done.exit_code == 0 else "error" in done.stderr.lower()

    fuzz(check, ["stays_2022.csv:8"], mutate_text, rounds=8)
