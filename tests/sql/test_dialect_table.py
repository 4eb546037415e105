"""A dialect is one entry of TRAITS, and no other code knows dialects by name."""

import ast
from pathlib import Path

import pytest
from sqlglot import Dialects

import lineage
from lineage import build_graph, load_project
from lineage.sql.dialects import TRAITS, Traits, dialect_of_adapter, script_dialects

PACKAGE = Path(lineage.__file__).parent
NAMES = {dialect.value for dialect in Dialects} - {""}
NAMES_MEAN_OTHER_THINGS = {
    "db/__init__.py": "schemes of URLs",
    "db/spark/session.py": "schemes of URLs",
    "graph/exports/openlineage.py": "schemes of OpenLineage's namespaces",
    "readers/sql/procedural/languages.py": "languages of blocks, which a trait names",
    "readers/sql/time_settings.py": "a value of IntervalStyle",
    "transpile/__init__.py": "the class that writes each engine's SQL",
}
SCRIPT = """
CREATE TABLE `Shop`.`Orders` (id INT, `Amount` DECIMAL(10, 2)) ENGINE = InnoDB;
CREATE VIEW totals AS
SELECT amount * 2 AS twice, twice + 1 AS more, tally(id) AS n, _rowid AS row_id FROM shop.orders;
"""


def test_a_new_dialect_is_one_entry(monkeypatch):
    traits = Traits(aggregates="tally", system_columns=("_rowid",), dbt_adapters=("selectdb",))
    monkeypatch.setitem(TRAITS, "doris", traits)
    assert "doris" in script_dialects()
    assert dialect_of_adapter("selectdb") == "doris"
    project = load_project({"m.sql": SCRIPT}, "doris")
    edges = {(str(e.source), str(e.target), e.kind) for e in build_graph(project).edges()}
    assert not project.gaps
    assert edges == {
        ("Shop.Orders.Amount", "totals.twice", "transformation"),
        ("Shop.Orders.Amount", "totals.more", "transformation"),
        ("Shop.Orders.id", "totals.n", "aggregation"),
    }


def names_in(node):
    parts = node.elts if isinstance(node, (ast.Tuple, ast.List, ast.Set)) else [node]
    return [part for part in parts if isinstance(part, ast.Constant) and part.value in NAMES]


def lines_that_test_names(source):
    """The lines of comparisons with a name, and of collections of names."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            found = [name for side in (node.left, *node.comparators) for name in names_in(side)]
        elif isinstance(node, ast.MatchValue):
            found = names_in(node.value)
        elif isinstance(node, ast.Dict):
            found = [name for key in node.keys for name in names_in(key)]
        else:
            is_collection = isinstance(node, (ast.Tuple, ast.List, ast.Set))
            found = names_in(node) if is_collection else []
        yield from (name.lineno for name in found)


@pytest.mark.parametrize(
    "source",
    ["d == 'spark'", "'spark' != d", "d in ('a', 'trino')", "X = {'mysql'}", "X = {'duckdb': 1}"],
)
def test_the_search_finds(source):
    assert list(lines_that_test_names(source))


def test_only_the_table_knows_names():
    files = {path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py")}
    assert not [
        f"{file}:{line}"
        for file in sorted(files - {"sql/dialects.py", *NAMES_MEAN_OTHER_THINGS})
        for line in lines_that_test_names((PACKAGE / file).read_text(encoding="utf-8"))
    ]
