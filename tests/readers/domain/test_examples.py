"""The examples, run on each engine, against what their CSV files say."""

import csv
from collections import Counter, defaultdict
from statistics import mean

import duckdb
import psycopg
import pytest

from tests.support import MODELS


def records(folder, pattern):
    for path in sorted((MODELS / folder / "data").glob(pattern)):
        yield from csv.DictReader(path.read_text().splitlines())


def run(cli, folder, db):
    result = cli("run", "-m", MODELS / folder, "--db", db)
    assert result.exit_code == 0, result.stderr

    def rows(sql):
        with (psycopg.connect if "://" in db else duckdb.connect)(db) as connection:
            return connection.execute(sql).fetchall()

    return rows


def test_climate(cli, db):
    states = {place["zcta"]: place["state"] for place in records("climate", "*places.csv")}
    highs = defaultdict(list)
    for row in records("climate", "bronze_temperature/*"):
        if row["tmax_k"] and row["zcta"] in states:
            highs[states[row["zcta"]], row["date"]].append(float(row["tmax_k"]) - 273.15)
    found = run(cli, "climate", db)("SELECT state, date, mean_celsius FROM climate.gold_state_days")
    assert {(state, str(date)): float(value) for state, date, value in found} == pytest.approx(
        {key: mean(values) for key, values in highs.items()}, abs=0.0051
    )


def test_claims(cli, db):
    def key(row):
        return row.get("member_id", row.get("person_id")), row["year"], row["state_cd"]

    enrolled = {key(row) for row in records("claims", "members_*")}
    outcomes, seen = Counter(), set()
    for row in records("claims", "stays_*"):
        whole = (*key(row), row.get("admit_dt", row.get("admitted")))
        failures = {
            "PRIMARY KEY": not all(whole),
            "FOREIGN KEY": key(row) not in enrolled,
            "DUPLICATE": whole in seen,
        }
        outcomes[next((reason for reason, failed in failures.items() if failed), "OK")] += 1
        seen.add(whole)
    assert len(outcomes) == 4

    rows = run(cli, "claims", db)
    assert dict(rows("SELECT outcome, SUM(stays) FROM claims.qc_admissions GROUP BY 1")) == outcomes
    assert rows(
        "SELECT member_id, consistent_dob, consistent_sex FROM claims.people"
        " WHERE identities > 1 OR dob IS NULL ORDER BY 1"
    ) == [
        ("M0003", "AMBIGUOUS", "CONSISTENT"),
        ("M0007", "CONSISTENT", "AMBIGUOUS"),
        ("M0011", "MISSING", "CONSISTENT"),
    ]
