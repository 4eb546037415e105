"""Judging only the touched keys gives what a whole build gives, whatever came before."""

import os
import random
from collections import Counter
from datetime import datetime

import pytest

from lineage import LineageError, load_project
from lineage.runtime import touched_rows
from lineage.runtime.replay_and_purge import purge, replay
from lineage.runtime.run import run
from tests.readers.entities.specs import DEDUPE, entity, mapping, model, rules
from tests.runtime.warehouse import connect

SEEDS = range(int(os.environ.get("LINEAGE_RANDOM_HISTORIES", "1")))
CLOCKS = ("resolved_at", "last_evaluated_at")
ORPHANS = {"rule": "referential", "via": "at_site", "on_missing": "quarantine"}
AT_SITE = {"name": "at_site", "from": "meter", "to": "site", "via": {"site": "id"}}


def meters(low=0, sources=("meters",), checks=(), **more):
    has_journal = more.get("quarantine", True)
    fields = {"level": rules(f"range, min: {low}", *checks) if has_journal else {}, "site": {}}
    given = {"dedupe": DEDUPE, "quality": [ORPHANS]} | more
    mart = {"grain": "meter", "base": "meter"} | ({"reading": "current"} if "scd" in more else {})
    return model(
        {
            "site": entity({}, quarantine=None),
            "meter": entity({"level": "int", "site": "string"}, **given),
        },
        mapping("site", {}),
        *(mapping("meter", fields, one, key={"transform": ["trim", "upper"]}) for one in sources),
        {"marts_version": 1, "marts": {"m": mart}},
        relationships=[AT_SITE | {"cardinality": "many_to_one"}],
    )


SEVEN = {"rule": "expression", "name": "seven", "expr": "level <> 7", "on_fail": "flag"}
SHAPES = [
    {"quality": [ORPHANS, SEVEN]},
    {"scd": "type2"},
    {"sources": ("meters", "others"), "quality": [ORPHANS | {"on_missing": "unknown_member"}]},
    {"dedupe": None},
    {"dedupe": None, "quality": None, "quarantine": None},
    {"dedupe": DEDUPE | {"field": "level"}},
    {"dedupe": None, "scd": "type2"},
]


class Twins:
    """Each action is taken on two databases, of which the second always builds in full."""

    def __init__(self, seed, folder, first, monkeypatch, shape):
        self.random, self.folder, self.patch = random.Random(seed), folder / "data", monkeypatch
        self.databases = first or str(folder / "part.duckdb"), str(folder / "whole.duckdb")
        self.shape, self.files, self.count, self.parts = shape, {}, 0, 0
        self.project = load_project({"model.yaml": meters(**shape)})
        remove = touched_rows.TouchedRows.remove

        def counting(rows):
            self.parts += rows._table.relation == "meter"
            remove(rows)

        monkeypatch.setattr(touched_rows.TouchedRows, "remove", counting)
        monkeypatch.setattr(touched_rows, "LARGEST_SHARE", 9)
        self.write("sites/0.csv", ["a", "b"], "id")

    def write(self, name, lines, header="id,level,site,_ingested_at"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text("\n".join([header, *lines]) + "\n")

    def line(self, source):
        pick, self.count = self.random.choice, self.count + 1
        key = pick([f"{source}{pick('abcdefgABC')}"] * 9 + [""])
        if "dedupe" in self.shape and not self.shape["dedupe"] and self.random.random() < 0.97:
            key = f"{source}{self.count}"
        level = pick(["7", "1", "1", "12", "0", "-3", "-8", "", "1" if key[-1:] < "A" else "x"])
        return f"{key},{level},{pick('aaaabbbz')},2025-0{pick('123')}-01 00:00"

    def each(self, action, **options):
        outcomes = []
        for db, fewest in zip(self.databases, (0, float("inf")), strict=True):
            self.patch.setattr(touched_rows, "FEWEST_ROWS", fewest)
            try:
                done = action(self.project, db, **options)
                outcomes.append((getattr(done, "accounts", done), contents(db)))
            except LineageError as error:
                outcomes.append(error.diagnostics)
        assert outcomes[0] == outcomes[1]
        return isinstance(outcomes[0][-1], dict)

    def run(self, **options):
        return self.each(run, data=self.folder, **options)

    def deliver(self, *, sources=None):
        every = self.shape.get("sources", ["meters"])
        new = {
            f"{one}/{self.count}.csv": [self.line(one) for _ in range(self.random.randint(1, 8))]
            for one in sources or [self.random.choice(every)]
        }
        for name, lines in new.items():
            self.write(name, lines)
        if self.run(replace=True):
            self.files |= new
        else:
            for name in new:
                (self.folder / name).unlink()

    def correct(self):
        for name in self.random.sample(sorted(self.files), min(len(self.files), 1)):
            kept = [line for line in self.files[name] if self.random.random() < 0.5]
            self.write(name, [*kept, self.line(name.partition("/")[0])])
            if not self.run(replace=True):
                self.write(name, self.files[name])

    def add_site(self):
        self.write(f"sites/{self.count}.csv", [f"z{self.count}" if self.count % 2 else "z"], "id")
        if not self.run(replace=True):
            (self.folder / f"sites/{self.count}.csv").unlink()

    def relax(self):
        self.project = load_project(
            {"model.yaml": meters(self.random.choice([-9, -5]), **self.shape)}
        )
        self.each(replay) if self.random.random() < 0.7 else self.run(replace=True)

    def purge(self):
        self.each(purge, now=datetime(2025, 3, self.random.choice([1, 20])))

    def execute(self, statement):
        for db in self.databases:
            with connect(db) as connection:
                connection.execute(statement)


def contents(db):
    listed = "SELECT table_schema || '.' || table_name, column_name FROM information_schema.columns"
    tables = {"lineage.purged": []}
    with connect(db) as connection:
        wanted = "table_schema IN ('silver', 'gold') OR table_name = 'purged'"
        for table, column in connection.execute(
            f"{listed} WHERE {wanted} ORDER BY 1, 2"
        ).fetchall():
            if column not in ("raw", "key_values", "content_hash") or table.endswith("reject"):
                shown = (
                    f"replace({column}::text, ' ', '')"
                    if column in ("raw", "key_values")
                    else column
                )
                tables.setdefault(table, []).append(
                    f"{column} IS NULL" if column in CLOCKS else shown
                )
        return {
            table: Counter(
                map(
                    repr, connection.execute(f"SELECT {', '.join(columns)} FROM {table}").fetchall()
                )
            )
            for table, columns in tables.items()
            if columns
        }


@pytest.mark.parametrize("seed", SEEDS)
def test_any_history_ends_as_whole_builds_do(seed, tmp_path, monkeypatch, request):
    first = request.getfixturevalue("postgres") if seed % 2 else None
    twins = Twins(seed, tmp_path, first, monkeypatch, SHAPES[seed % len(SHAPES)])
    twins.deliver(sources=twins.shape.get("sources"))
    for action in twins.random.sample(
        ["correct", "relax", "purge", "purge", "add_site"], 2 + 3 * (seed > 0)
    ):
        getattr(twins, action)()
        twins.deliver()
    assert twins.parts


@pytest.mark.parametrize(
    ("shape", "edit"),
    [
        ({"checks": ["unique"]}, ""),
        ({"quality": [SEVEN | {"expr": "_ingested_at < now()"}]}, ""),
        ({}, "DELETE FROM silver.meter__reject"),
        ({}, "DROP TABLE silver.meter__reject"),
        ({}, "DELETE FROM lineage.purged"),
        ({}, "UPDATE bronze.meters SET level = '2' WHERE id = 'a'"),
    ][: None if SEEDS[1:] else 1],
)
def test_all_is_judged_when_more_than_the_new_rows_may_matter(shape, edit, tmp_path, monkeypatch):
    twins = Twins(0, tmp_path, None, monkeypatch, shape)
    twins.write("meters/1.csv", ["a,1,a,2025-01-01", "b,-1,a,2025-01-01", "c,-2,a,2025-03-01"])
    twins.run()
    if edit:
        twins.purge()
        twins.execute(edit)
    twins.parts = 0
    twins.write("meters/2.csv", ["d,1,a,2025-01-02"])
    assert twins.run() and not twins.parts


COUNTING = "CREATE FUNCTION f() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM bronze.meters'"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "script"),
    [
        ({"checks": ["unique"], "partition_by": ["id"]}, ""),
        ({"quality": [SEVEN | {"expr": "level > f()"}]}, COUNTING),
    ],
)
def test_a_new_row_changes_the_verdict_of_another_key(shape, script, tmp_path, monkeypatch):
    twins = Twins(0, tmp_path, None, monkeypatch, {})
    twins.project = load_project(
        {"model.yaml": meters(**shape)} | ({"f.sql": script} if script else {})
    )
    for day in "12":
        twins.write(f"meters/{day}.csv", [f",2,a,2025-01-0{day}"])
        assert twins.run()


@pytest.mark.slow
def test_a_replayed_reject_that_comes_again_frees_its_old_key(tmp_path, monkeypatch):
    twins = Twins(0, tmp_path, None, monkeypatch, {})
    header = "id,level,site,_ingested_at,_source_row_id"
    lines = ["a,1,a,2025-01-01,r1", "a,-2,a,2025-01-02,r2"]
    for kept in (lines, lines[:1]):
        twins.write("meters/1.csv", kept, header)
        assert twins.run(replace=True)
    twins.project = load_project({"model.yaml": meters(-9)})
    assert twins.each(replay)
    twins.write("meters/2.csv", ["b,2,a,2025-01-03,r2"], header)
    assert twins.run()
    with connect(twins.databases[0]) as connection:
        held = connection.execute("SELECT id, level FROM silver.meter ORDER BY 1").fetchall()
    assert held == [("A", 1), ("B", 2)]


@pytest.mark.slow
def test_no_delete_cascades_to_another_clients_table(postgres, tmp_path, monkeypatch):
    twins = Twins(0, tmp_path, postgres, monkeypatch, {})
    monkeypatch.setattr(touched_rows, "FEWEST_ROWS", 0)
    for day in "12":
        twins.write(f"meters/{day}.csv", [f"a,1,a,2025-01-0{day}"])
        run(twins.project, postgres, data=twins.folder)
    assert twins.parts == 1
    twins.write("meters/3.csv", ["a,1,a,2025-01-03"])
    with connect(postgres) as connection:
        connection.execute("""
            CREATE UNIQUE INDEX ON silver.meter (id);
            CREATE TABLE notes (id text REFERENCES silver.meter (id) ON DELETE CASCADE);
            INSERT INTO notes VALUES ('A')""")
    with pytest.raises(LineageError, match="foreign key"):
        run(twins.project, postgres, data=twins.folder)
    with connect(postgres) as connection:
        assert connection.execute("SELECT id FROM notes").fetchall() == [("A",)]
