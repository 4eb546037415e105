"""The tracer alone, on a database that plain SQL made and that has no bookkeeping."""

import subprocess
import sys

import duckdb
import pytest

from lineage import LineageError, load_project, trace
from lineage.db import open_database
from lineage.tracer.trace_cell import trace_cell
from lineage.tracer.trace_record import trace_record

TOTALS = """
CREATE VIEW totals AS
SELECT person, SUM(amount) AS total FROM orders WHERE amount > 1 GROUP BY person;
"""
MODEL = {"model.sql": f"CREATE TABLE orders (person int, amount int); {TOTALS}"}
WAREHOUSE = f"""
CREATE TABLE orders (person int, amount int, _file text, _record bigint);
INSERT INTO orders VALUES
    (1, 5, 'a.csv', 2), (2, 9, 'a.csv', 3), (1, 1, 'a.csv', 4), (1, 7, 'b.csv', 2);
{TOTALS}"""


@pytest.fixture
def warehouse(tmp_path):
    with duckdb.connect(tmp_path / "theirs.duckdb") as connection:
        connection.execute(WAREHOUSE)
    return tmp_path / "theirs.duckdb"


def test_a_cell_is_traced_to_its_records(warehouse):
    with open_database(warehouse) as engine:
        assert engine.relation_names() == {"orders", "totals"}
        found = trace_cell(load_project(MODEL), engine, "totals.total", "person = 1")
    assert (found.value, found.exact) == ("12", True)
    assert [(one.file, one.record) for one in found.records] == [("a.csv", 2), ("b.csv", 2)]


@pytest.mark.parametrize(
    ("line", "reached", "stopped"),
    [(3, ["orders", "totals"], []), (4, ["orders"], [("totals", "filter")])],
)
def test_a_record_is_followed_forward(warehouse, line, reached, stopped):
    with open_database(warehouse) as engine:
        journey = trace_record(load_project(MODEL), engine, "a.csv", line)
    assert [one.table for one in journey.reached] == reached
    assert [(one.table, one.reason) for one in journey.stopped] == stopped


def test_the_documented_function_still_wants_bookkeeping(warehouse):
    with pytest.raises(LineageError, match="was not built by lineage"):
        trace(load_project(MODEL), "totals.total", "person = 1", warehouse)


def test_the_tracer_imports_no_runtime_and_no_reader():
    program = """
import sys, lineage.tracer.trace_cell, lineage.tracer.trace_record
print([name for name in sys.modules if name.startswith(("lineage.runtime", "lineage.readers"))])"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
