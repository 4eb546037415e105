"""The tracer against a brute-force one. LINEAGE_TRACE_SEEDS=500 makes it a long run."""

import os
from random import Random

import pytest

from lineage import follow_record, load_project, run, trace
from tests.tracer.brute_force import COLUMNS, Generator, Row

SEEDS = range(int(os.environ.get("LINEAGE_TRACE_SEEDS", "8")))
TIES_IN_A_FRAME = 1023
LOADED = ("x", "y")


def random_model(seed, shapes=None):
    random = Random(seed)
    tables = {
        name: [
            Row(
                tuple(random.choice([None, 0, 1, 1, 2, 2, 3]) for _ in COLUMNS),
                frozenset({(f"{name}.csv", line)}),
            )
            for line in range(2, random.randint(6, 11))
        ]
        for name in LOADED
    }
    generator = Generator(random, {f"{name}s": rows for name, rows in tables.items()}, shapes)
    for number in range(3):
        generator.define(f"v{number}", depth=2)
    created = [f"CREATE TABLE {name} (id int, a int, b int, c int);" for name in LOADED]
    views = [f"CREATE VIEW {name}s AS SELECT a, b, c FROM {name};" for name in LOADED]
    return random, tables | generator.tables, "\n".join([*created, *views, *generator.statements])


def build(sql, tables, folder, db, only=None):
    folder.mkdir()
    for name in LOADED:
        lines = [
            ",".join("" if value is None else str(value) for value in (at, *row.values))
            for at, row in enumerate(tables[name])
            if only is None or row.records <= only
        ]
        (folder / f"{name}.csv").write_text("\n".join(["id,a,b,c", *lines, ""]))
    project = load_project({"model.sql": sql})
    run(project, data=folder, db=db)
    return project


def single_rows(rows):
    return [row for row in rows if [other.values for other in rows].count(row.values) == 1]


def naming(row):
    return " AND ".join(
        f"{name} IS NULL" if value is None else f"{name} = {value}"
        for name, value in zip(COLUMNS, row.values, strict=True)
    )


@pytest.mark.parametrize("seed", [*SEEDS, TIES_IN_A_FRAME])
def test_both_directions_agree_with_brute_force(seed, db, tmp_path):
    random, tables, sql = random_model(seed)
    project = build(sql, tables, tmp_path / "data", db)
    for name in ("v1", "v2"):
        rows = single_rows(tables[name])
        for row in random.sample(rows, min(2, len(rows))):
            at = random.choice([0, 1, 2, 2])
            found = trace(project, f"{name}.{COLUMNS[at]}", naming(row), db)
            records = {(record.file, record.record) for record in found.records}
            assert found.value == (None if row.values[at] is None else str(row.values[at]))
            assert records == row.behind(at) if found.exact else records >= row.behind(at), sql

    (line,) = random.choice(tables[random.choice(LOADED)]).records
    journey = follow_record(project, *line, db)
    reached = {entry.table: entry.rows for entry in journey.reached}
    for name in ("v0", "v1", "v2"):
        expected = sum(line in row.behind(0, 1, 2) for row in tables[name])
        got = reached.get(name, 0)
        assert got == expected if journey.exact else got >= expected, (name, line, sql)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_traced_records_alone_rebuild_the_cell(seed, tmp_path):
    random, tables, sql = random_model(seed, Generator.MONOTONE)
    project = build(sql, tables, tmp_path / "data", tmp_path / "all.duckdb")
    name = next((name for name in ("v2", "v1", "v0") if single_rows(tables[name])), None)
    if name is None:
        pytest.skip("this seed gives no row that a condition can name")
    row = random.choice(single_rows(tables[name]))
    found = trace(project, f"{name}.b", naming(row), tmp_path / "all.duckdb")
    assert found.exact

    traced = {(record.file, record.record) for record in found.records}
    build(sql, tables, tmp_path / "few", tmp_path / "few.duckdb", only=traced)
    assert trace(project, f"{name}.b", naming(row), tmp_path / "few.duckdb").value == found.value
