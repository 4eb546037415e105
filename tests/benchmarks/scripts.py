"""A script of 10,000 statements against one of 1,000: at most 12 times the CPU, without start-up.

python -m tests.benchmarks.scripts [SHAPE...]
"""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import LINEAGE, judge, least_cost

WIDTH = 40
COLUMNS = ", ".join(f"c{n} int" for n in range(WIDTH))
START = f"CREATE TABLE raw ({COLUMNS}); CREATE TABLE t AS SELECT * FROM raw;"


def update(n):
    return f"UPDATE t SET c{n % WIDTH} = c{(n + 1) % WIDTH} + {n} WHERE c0 = {n}"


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
    """That of `lineage graph`, which would end with an error at a statement that it cannot read."""
    text = START + ";\n".join(map(shape, range(count)))
    text += f"; CREATE TABLE last AS TABLE s{count}" * (shape is SHAPES["chain"])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.sql").write_text(text)
        return least_cost(LINEAGE, "graph", "-m", "m.sql", runs=2, cwd=folder).cpu


def main(names):
    held, start_up = [], cpu(update, 0)
    for name in names or SHAPES:
        small, large = (cpu(SHAPES[name], count) - start_up for count in (1_000, 10_000))
        held.append(judge(f"{name}, {large:.1f} s against {small:.1f} s", large / small, 12))
    return all(held)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
