"""PostgreSQL is the judge: if changing a source column changes `x`, the graph must have a path."""

import random

import psycopg
import pytest

from tests.readers.sql.procedural.roots import TABLES, behind, load
from tests.readers.sql.procedural.test_languages import POSTGRES
from tests.sql.resolve.notation import cases

SOURCES = ["t.a", "t.b", "t.c", "u.k", "u.d"]
VARIABLES = ["v0", "v1", "v2", "v3"]


def random_value(rng, rows):
    table, column = rng.choice(SOURCES).split(".")
    fields = [f"{row}.n" for row in rows]
    return rng.choice([*VARIABLES, *fields, "1", f"(SELECT max({column}) FROM {table})"])


def random_block(rng, depth=0, rows=(), in_loop=False):
    def value():
        return random_value(rng, rows)

    def inner(more=(), loops=in_loop):
        return random_block(rng, depth + 1, (*rows, *more), loops)

    def statement():
        one, test = rng.choice(VARIABLES), f"{value()} > {rng.randrange(8)}"
        table, column = rng.choice(SOURCES).split(".")
        simple = [
            f"{one} := {value()};",
            f"{one} := ({value()} + {value()}) % 10;",
            f"SELECT min({column}) INTO {one} FROM {table} WHERE {column} > {value()};",
            f"SELECT max(q) INTO {one} FROM x;",
            f"CALL swap({one}, {rng.choice(VARIABLES)});",
            f"INSERT INTO x VALUES ({value()}, {value()});",
            f"UPDATE x SET p = q, q = {value()} WHERE {test};",
            f"DELETE FROM x WHERE p > {value()}; IF FOUND THEN {one} := 7; END IF;",
            f"IF {test} THEN RETURN; END IF;",
            *[f"EXIT WHEN {test};", f"CONTINUE WHEN {test};"] * in_loop,
        ]
        if depth > 1 or rng.random() < 0.7:
            return rng.choice(simple)
        row = f"r{depth}"
        return rng.choice(
            [
                f"IF {test} THEN {inner()} ELSE {inner()} END IF;",
                f"FOR {row} IN SELECT {column} AS n FROM {table} ORDER BY 1 LOOP "
                f"{inner([row], True)} END LOOP;",
                f"FOR i IN 1..coalesce({value()}, 0) % 4 LOOP {inner((), True)} END LOOP;",
                f"BEGIN {inner()} IF {test} THEN RAISE 'no'; END IF; {inner()} "
                f"EXCEPTION WHEN others THEN {inner()} END;",
            ]
        )

    return " ".join(statement() for _ in range(rng.randint(1, 3) if depth else 6))


def random_script(seed):
    declared = " ".join(f"{name} int := {at};" for at, name in enumerate(VARIABLES))
    return f"""
    CREATE PROCEDURE swap(INOUT one int, INOUT two int) LANGUAGE plpgsql AS
    'DECLARE kept int := one; BEGIN one := two; two := kept; END';
    DO $$ DECLARE {declared} r0 record; r1 record; BEGIN
    {random_block(random.Random(seed))} INSERT INTO x VALUES (v0, v1); END $$"""


def outcome(connection, script, data):
    with connection.transaction(force_rollback=True):
        for table in "tu":
            rows = zip(*(data[name] for name in SOURCES if name[0] == table), strict=True)
            connection.execute(f"INSERT INTO {table} VALUES {', '.join(map(str, rows))}")
        connection.execute("DEALLOCATE ALL")
        connection.execute(script)
        rows = connection.execute("SELECT p, q FROM x").fetchall()
    return {name: sorted(str(row[at]) for row in rows) for at, name in enumerate("pq")}


def effects(connection, script, rng):
    def values():
        return rng.sample(range(rng.choice([4, 10])), 3)

    for _ in range(2):
        data = {name: values() for name in SOURCES} | {"u.k": [1, *rng.sample(range(2, 9), 2)]}
        before = outcome(connection, script, data)
        for source in SOURCES:
            changed = rng.sample(data[source], 3) if source == "u.k" else values()
            after = outcome(connection, script, data | {source: changed})
            yield from ((source, name) for name in "pq" if after[name] != before[name])


@pytest.mark.parametrize(
    "scripts",
    [[sql for sql, _ in cases(POSTGRES)], list(map(random_script, range(30)))],
    ids=["written", "random"],
)
def test_each_effect_has_a_path(postgres, scripts):
    seen, rng = 0, random.Random(1)
    with psycopg.connect(postgres, autocommit=True, prepare_threshold=None) as connection:
        connection.execute(TABLES)
        for script in scripts:
            project = load(script)
            paths = behind(project)
            assert not project.gaps, script
            for source, column in effects(connection, script, rng):
                assert source in paths[column][1], f"{source} -> {column} in {script}"
                seen += 1
    assert seen > len(scripts)
