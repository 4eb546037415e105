"""A script of 10,000 statements against one of 1,000: at most 12 times the CPU.

python -m tests.benchmarks.scripts [SHAPE...]
"""

import sys
import time

from lineage import load_project
from lineage.graph import build_graph
from lineage.graph.exports.json import render

WIDTH = 40
COLUMNS = ", ".join(f"c{n} int" for n in range(WIDTH))
START = f"CREATE TABLE raw ({COLUMNS}); CREATE TABLE t AS SELECT * FROM raw;"


def update(n):
    return f"UPDATE t SET c{n % 10} = c{(n + 1) % 10} + {n} WHERE c0 = {n}"


def insert(n):
    return f"INSERT INTO t (c0, c{n % 9 + 1}) SELECT k, v FROM source_{n} WHERE v > 0"


def merge(n):
    return f"""MERGE INTO t USING raw AS r ON t.c0 = r.c0 WHEN MATCHED THEN UPDATE SET c1 = r.c2
        WHEN NOT MATCHED THEN INSERT (c0, c3) VALUES (r.c0, {n})"""


def in_turn(*makers):
    return lambda n: makers[n % len(makers)](n)


SHAPES = {
    "updates": update,
    "whole_updates": lambda n: f"UPDATE t SET c1 = c1 + c2 * {n}",
    "inserts": insert,
    "values": lambda n: f"INSERT INTO t (c0, c1) VALUES ({n}, 1)",
    "own_rows": lambda n: f"INSERT INTO t (c0, c1) SELECT c0, c1 + {n} FROM t",
    "mixed": in_turn(insert, update, merge, lambda n: f"DELETE FROM t WHERE c2 = {n}"),
    "staged": in_turn(
        lambda n: f"CREATE TEMP TABLE s AS SELECT c0, c1 + {n} AS v FROM t",
        lambda _: "UPDATE t SET c1 = v FROM s WHERE s.c0 = t.c0",
        lambda _: "DROP TABLE s",
    ),
    "refills": in_turn(lambda _: "TRUNCATE t", insert),
    "chain": lambda n: f"CREATE TEMP TABLE s{n + 1} AS SELECT c0 + 1 AS c0 FROM s{n}",
    "snapshots": in_turn(
        lambda n: f"UPDATE t SET c1 = c1 + {n} WHERE c0 = 1",
        lambda n: f"CREATE TABLE copy_{n} AS SELECT c1 FROM t",
    ),
}


def cpu(shape, count):
    text = START + ";\n".join(map(shape, range(count)))
    text += f"; CREATE TABLE last AS TABLE s{count}" * (shape is SHAPES["chain"])
    start = time.process_time()
    project = load_project({"m.sql": text})
    render(build_graph(project))
    assert not project.gaps, project.gaps[0]
    return time.process_time() - start


def main(names):
    slow = 0
    for name in names or SHAPES:
        small = sorted(cpu(SHAPES[name], 1_000) for _ in range(3))[1]
        large = cpu(SHAPES[name], 10_000)
        print(f"{name}: {small:.2f} s and {large:.2f} s, {large / small:.1f} times", flush=True)
        slow += large > 12 * small
    return slow


if __name__ == "__main__":
    sys.exit(bool(main(sys.argv[1:])))
