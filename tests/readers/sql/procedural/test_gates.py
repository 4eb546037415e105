"""A tag on `t.a` must be able to reach `x`, whichever procedural statement on its way is faulty."""

import pytest

from lineage import build_graph
from lineage.graph.column_graph import Node
from lineage.graph.tags import tags_through_gaps
from tests.readers.sql.procedural.roots import load

BROKEN = "SELECT max(a) FROM t JOIN JOIN"
DO = "DO $$ DECLARE {} BEGIN {} END $$".format
AFTER = "CREATE TRIGGER g AFTER INSERT ON u FOR EACH ROW INSERT INTO x VALUES (NEW.k, 1);"


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", DO(f"v int := ({BROKEN});", "INSERT INTO x VALUES (v);")),
        (
            "postgres",
            DO(f"c CURSOR FOR {BROKEN};", "FOR r IN c LOOP INSERT INTO x VALUES (r.a); END LOOP;"),
        ),
        ("postgres", DO("", f"PERFORM ({BROKEN}); IF FOUND THEN DELETE FROM x; END IF;")),
        ("postgres", DO("", f"EXECUTE 'INSERT INTO x VALUES ($1)' USING ({BROKEN});")),
        ("tsql", f"DECLARE @v int = ({BROKEN}) INSERT x VALUES (@v, 1)"),
        ("mysql", f"{AFTER} INSERT INTO u VALUES (1, 1); INSERT INTO u {BROKEN}"),
        ("mysql", f"CREATE TRIGGER g BEFORE INSERT ON x FOR EACH ROW SET NEW.p = ({BROKEN})"),
        (
            "mysql",
            f"CREATE PROCEDURE p(v int) INSERT INTO x VALUES (v, 1); CALL p(({BROKEN}))",
        ),
        ("snowflake", f"SET v = ({BROKEN}); INSERT INTO x VALUES ($v, 1)"),
        (
            "snowflake",
            f"DECLARE v int; BEGIN SELECT ({BROKEN}) INTO :v; INSERT INTO x VALUES (:v, 1); END",
        ),
        ("snowflake", "INSERT INTO x SELECT $1, $2 FROM TABLE(RESULT_SCAN('01ab'))"),
        ("bigquery", f"DECLARE v, w INT64; SET (v, w) = ({BROKEN}); INSERT x VALUES (w, 1)"),
    ],
)
def test_a_tag_passes_through_the_gap(dialect, sql):
    graph = build_graph(load(sql, dialect, allow_gaps=True))
    assert "x" in {node.table for node in tags_through_gaps(graph, [Node("t", "a")])}
