"""Random scripts, run on PostgreSQL: whatever a changed source column changes, it has a path to.

To add a kind of statement, add a method to `Writer` and its name to PLAIN or PROCEDURAL.
"""

import os
import random

import psycopg
import pytest

from lineage import load_project
from lineage.graph import build_graph
from lineage.graph.column_graph import Node
from tests.readers.sql.test_script_cases import behind

SEEDS = range(int(os.environ.get("SEEDS", "25")))
COLUMNS = ("a", "b", "c")
SOURCES, TARGETS = ("s1", "s2", "s3"), ("t1", "t2", "t3", "keyed")
VARIABLES = ("v1", "v2")
LARGE = 1_000_000
"""No script makes such a number of small ones, so it shows where a value went."""
PLAIN = (
    *("insert", "update", "update", "update_from", "update_tuple", "delete", "delete_using"),
    *("merge", "upsert", "move", "log_update", "refill", "stage", "through_view"),
)
PROCEDURAL = ("assign", "select_into", "branch", "loop", "row_loop")
LISTED = "(a numeric, b numeric, c numeric)"
START = [
    *(f"CREATE TABLE {name} {LISTED}" for name in SOURCES),
    *(f"CREATE TABLE t{n} AS SELECT * FROM s{n}" for n in (1, 2)),
    f"CREATE TABLE t3 {LISTED}; INSERT INTO t3 (a) VALUES (1)",
    "CREATE TABLE keyed (a numeric UNIQUE, b numeric, c numeric); INSERT INTO keyed VALUES (1)",
    "CREATE TEMP TABLE staged AS SELECT * FROM s3",
    "CREATE VIEW seen AS SELECT b AS a, a AS b, c FROM t1 WHERE c IS NOT NULL",
]


class Writer:
    def __init__(self, seed):
        self.random, self.variables, self.depth = random.Random(seed), (), 0
        self.pick = self.random.choice

    def script(self):
        kinds = [self.pick((*PLAIN, "block", "block", "call")) for _ in range(self.pick((3, 5, 7)))]
        return ";\n".join([*START, *(getattr(self, kind)() for kind in kinds)])

    def source(self):
        return self.pick((*SOURCES, *TARGETS, "staged", "seen"))

    def target(self):
        return self.pick((*TARGETS[:3], "staged"))

    def value(self, *aliases):
        names = [f"{alias}.{name}" for alias in aliases for name in COLUMNS] + [*self.variables]
        one, other = self.pick(names or ["1"]), self.pick(names or ["2"])
        lookup = f"(SELECT max(l.{self.pick(COLUMNS)}) FROM {self.source()} l WHERE l.a <> {one})"
        counted = f"(SELECT count(*) FROM {self.source()})"
        chosen = f"CASE WHEN {one} > 1 THEN {other} ELSE 0 END"
        return self.pick((one, one, one, f"{one} + {other}", "2", lookup, counted, chosen))

    def values(self, *aliases):
        return ", ".join(self.value(*aliases) for _ in COLUMNS)

    def test(self, *aliases):
        return f"{self.value(*aliases)} {self.pick(('>', '<', '<>'))} {self.pick((1, 2))}"

    def where(self, *aliases):
        return self.pick(("", f"WHERE {self.test(*aliases)}"))

    def match(self):
        return f"x.{self.pick(COLUMNS)} = y.{self.pick(COLUMNS)}"

    def sets(self, *aliases, columns=COLUMNS):
        names = self.random.sample(columns, self.pick((1, 2)))
        return ", ".join(f"{name} = {self.value(*aliases)}" for name in names)

    def query(self):
        return f"SELECT {self.values('y')} FROM {self.source()} y {self.where('y')}"

    def one_for_each_key(self):
        return f"(SELECT a, max(b) AS b, min(c) AS c FROM {self.source()} GROUP BY a) y"

    def insert(self):
        columns = ", ".join(self.random.sample(COLUMNS, 3))
        return f"INSERT INTO {self.target()} ({columns}) {self.query()}"

    def update(self):
        return f"UPDATE {self.target()} x SET {self.sets('x')} {self.where('x')}"

    def update_from(self):
        others = f"FROM {self.one_for_each_key()} WHERE y.a = x.{self.pick(COLUMNS)}"
        return f"UPDATE {self.target()} x SET {self.sets('x', 'y')} {others}"

    def update_tuple(self):
        found = f"SELECT min(y.b), max(y.c) FROM {self.source()} y WHERE {self.match()}"
        return f"UPDATE {self.target()} x SET (c, a) = ({found}) {self.where('x')}"

    def delete(self):
        return f"DELETE FROM {self.target()} x WHERE {self.test('x')}"

    def delete_using(self):
        return f"DELETE FROM {self.target()} x USING {self.source()} y WHERE {self.match()}"

    def merge(self):
        actions = (f"UPDATE SET {self.sets('x', 'y')}", "DELETE", "DO NOTHING")
        return f"""MERGE INTO {self.target()} x USING {self.one_for_each_key()} ON x.b = y.a
            WHEN MATCHED AND {self.test("x", "y")} THEN {self.pick(actions)}
            WHEN MATCHED THEN {self.pick(actions)}
            WHEN NOT MATCHED AND {self.test("y")} THEN INSERT VALUES ({self.values("y")})"""

    def upsert(self):
        sets = self.sets("x", "excluded", columns=COLUMNS[1:])
        action = self.pick(("NOTHING", f"UPDATE SET {sets} {self.where('x', 'excluded')}"))
        rows = f"SELECT * FROM {self.one_for_each_key()}"
        return f"INSERT INTO keyed AS x {rows} ON CONFLICT (a) DO {action}"

    def move(self):
        gone = f"DELETE FROM t1 x WHERE {self.test('x')} RETURNING c, a, b"
        return f"WITH gone AS ({gone}) INSERT INTO {self.pick(TARGETS[1:3])} TABLE gone"

    def log_update(self):
        changed = f"UPDATE t2 x SET {self.sets('x')} {self.where('x')} RETURNING *"
        return f"WITH changed AS ({changed}) INSERT INTO t3 SELECT b, c, a FROM changed"

    def refill(self):
        target = self.target()
        return f"DELETE FROM {target}; INSERT INTO {target} {self.query()}"

    def stage(self):
        return f"""CREATE TEMP TABLE newer (a, b, c) AS {self.query()};
            DROP TABLE staged; ALTER TABLE newer RENAME TO staged"""

    def through_view(self):
        return f"UPDATE seen x SET {self.sets('x')} {self.where('x')}"

    def statements(self):
        self.depth += 1
        plain = [kind for kind in PLAIN if kind != "stage"]
        kinds = [self.pick(self.pick((plain, PROCEDURAL)[: 4 - self.depth])) for _ in range(2)]
        text = "".join(f"{getattr(self, kind)()};\n" for kind in kinds)
        self.depth -= 1
        return text

    def body(self):
        self.variables = VARIABLES
        text = f"BEGIN {self.select_into()}; {self.statements()} {self.insert()}; END"
        self.variables = ()
        return text

    def block(self):
        return f"DO $$ DECLARE v1 numeric; v2 numeric; r record; {self.body()} $$"

    def call(self):
        body = f"DECLARE v2 numeric; r record; {self.body()}"
        head = "CREATE OR REPLACE PROCEDURE p(v1 numeric) LANGUAGE plpgsql"
        return f"{head} AS $$ {body} $$; CALL p(1)"

    def assign(self):
        return f"{self.pick(VARIABLES)} := {self.value()}"

    def select_into(self):
        return f"SELECT max(y.b), min(y.c) INTO v1, v2 FROM {self.source()} y {self.where('y')}"

    def branch(self):
        otherwise = self.pick(("", f"ELSE {self.statements()}", "ELSE RETURN;"))
        return f"IF ({self.test()}) THEN {self.statements()} {otherwise} END IF"

    def loop(self):
        return f"FOR i IN 1..2 LOOP {self.statements()} EXIT WHEN {self.test()}; END LOOP"

    def row_loop(self):
        rows = f"SELECT * FROM {self.pick(SOURCES)} y {self.where('y')} ORDER BY a LIMIT 2"
        body = f"v1 := v2; v2 := {self.value('r')}; {self.statements()}"
        return f"FOR r IN {rows} LOOP {body} END LOOP"


def outcome(connection, script, rows):
    """The sorted values of each target column."""
    filled = (
        f"INSERT INTO {name} VALUES "
        + ", ".join(str(row) for row in zip(*(rows[name, c] for c in COLUMNS), strict=True))
        for name in SOURCES
    )
    tables, rest = script.split(f"{START[2]};")
    connection.rollback()
    connection.execute(f"{tables} {START[2]}; {'; '.join(filled)}; {rest}".replace("None", "NULL"))
    nodes = [Node(name, column) for name in TARGETS for column in COLUMNS]
    lists = (f"(SELECT array_agg({c} ORDER BY {c}) FROM {name})" for name, c in nodes)
    found = connection.execute(f"SELECT {', '.join(lists)}").fetchone()
    return dict(zip(nodes, found, strict=True))


@pytest.fixture(scope="module")
def connection(new_postgres):
    with psycopg.connect(new_postgres(), options="-c jit=off") as opened:
        yield opened


@pytest.mark.parametrize("seed", SEEDS)
def test_each_effect_has_a_path(connection, seed):
    writer = Writer(seed)
    script = writer.script()
    project = load_project({"m.sql": script})
    graph = build_graph(project)
    assert project.gaps == (), script

    def numbers(*choices):
        return [writer.pick(choices) for _ in range(5)]

    rows = {Node(name, c): numbers(0, 1, 2, 3, None) for name in SOURCES for c in COLUMNS}
    usual, effects = outcome(connection, script, rows), 0
    for source in rows:
        other = outcome(connection, script, rows | {source: numbers(0, 1, 2, LARGE, 2 * LARGE)})
        for node in (node for node in usual if other[node] != usual[node]):
            has_value = any(value and value >= LARGE for value in other[node] or ())
            assert source in behind(graph, node, only_values=has_value), (source, node, script)
            effects += 1
    assert effects
