"""Each partition has the rows that PostgreSQL routes to it."""

from collections import Counter

import duckdb
import psycopg
import pytest

from lineage import LineageError, load_project, run
from tests.sql.resolve.judge import dump

SCHEMA = """
CREATE TABLE t (a int, b int, s text, twice int GENERATED ALWAYS AS (a * 2) STORED)
    PARTITION BY RANGE (a, b);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE, MINVALUE) TO (1, 1);
CREATE TABLE middle PARTITION OF t FOR VALUES FROM (1, 1) TO (2, MAXVALUE)
    PARTITION BY LIST (lower(s) COLLATE "C");
CREATE TABLE named PARTITION OF middle FOR VALUES IN ('x', NULL);
CREATE TABLE unnamed PARTITION OF middle DEFAULT;
CREATE TABLE high (s text, b int, a int, twice int GENERATED ALWAYS AS (a * 2) STORED);
INSERT INTO high VALUES ('h', 7, 9);
ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (3, MINVALUE) TO (10, MINVALUE);
CREATE TABLE other PARTITION OF t DEFAULT;
INSERT INTO named VALUES (2, 5, 'X');
INSERT INTO t (a, b, s) SELECT a, b, s
FROM (VALUES (0), (1), (2), (3), (10), (NULL)) AS x (a), (VALUES (0), (1), (NULL)) AS y (b),
     (VALUES ('X'), ('y'), (NULL)) AS z (s)
WHERE a IS NOT NULL OR s IS NOT NULL;
"""


@pytest.mark.parametrize("is_dumped", [False, True])
def test_rows(postgres, tmp_path, is_dumped):
    (tmp_path / "data").mkdir()
    with psycopg.connect(postgres, autocommit=True) as theirs:
        theirs.execute(SCHEMA)
        with theirs.cursor().copy("COPY (SELECT a, b, s FROM t) TO STDOUT CSV HEADER") as copy:
            (tmp_path / "data/t.csv").write_bytes(b"".join(copy))
        (tmp_path / "m.sql").write_text(dump(postgres) if is_dumped else SCHEMA)
        project, database = load_project(tmp_path), str(tmp_path / "w.duckdb")
        run(project, db=database)
        with duckdb.connect(database) as ours:
            for name in ("t", "low", "middle", "named", "unnamed", "high", "other"):
                query = f"SELECT a, b, s, twice FROM {name}"
                wanted = Counter(theirs.execute(query))
                assert wanted and Counter(ours.execute(query).fetchall()) == wanted, name


TABLES = SCHEMA[: SCHEMA.index("INSERT INTO named")]
MISPLACED = [
    ("low", "INSERT INTO low VALUES (0, 0, 'x'), (5, 0, 'x')"),
    ("named", "INSERT INTO named VALUES (2, 0, 'y')"),
    ("named", "INSERT INTO named VALUES (0, 0, 'x')"),  # outside the bounds of its parent
    ("middle", "INSERT INTO middle SELECT a - 8, b - 7, s FROM (VALUES (9, 7, 'x')) v (a, b, s)"),
    ("other", "INSERT INTO t VALUES (20, 0, 'x'); INSERT INTO other VALUES (0, 0, 'x')"),
    ("high", "INSERT INTO high VALUES ('h', NULL, 4)"),
]


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
@pytest.mark.parametrize(("partition", "insert"), MISPLACED)
def test_an_insert_into_the_wrong_partition(postgres, tmp_path, engine, partition, insert):
    with psycopg.connect(postgres) as theirs, pytest.raises(psycopg.errors.CheckViolation):
        theirs.execute(TABLES + insert)
    database = postgres if engine == "postgres" else str(tmp_path / "w.duckdb")
    with pytest.raises(LineageError, match=f"into the partition {partition}, but lies outside"):
        run(load_project({"m.sql": TABLES + insert}), db=database)


def test_a_partitions_bounds_are_not_declared_on_its_parent(postgres):
    run(load_project({"m.sql": TABLES}), db=postgres)
    with psycopg.connect(postgres) as connection:
        connection.execute("INSERT INTO t (a, b, s) VALUES (0, 0, 'not high')")
        assert connection.execute("SELECT count(*) FROM t").fetchone() == (2,)
