"""SQL at the limits of nesting passes every step, and SQL past them is refused."""

import pytest

from lineage import LineageError, build_graph, compile_project, load_project, plan, run, trace
from lineage.graph.exports.json import render

SETUP = "CREATE TABLE t (a int, s text); CREATE FUNCTION f(x int) RETURNS int RETURN x;\n"
# What opens and closes each level of `SELECT ... FROM t`, and a depth that the manual promises.
SHAPES = {
    "parentheses": ("(", "a", ")", 750),
    "a dumped chain": ("(", "a", " + 1)", 730),
    "mixed operators": ("", "a", " + a - a", 730),
    "calls": ("replace(", "s", ", 'a', 'b')", 290),
    "calls of SQL functions": ("f(", "a", ")", 290),
    "CASE": ("CASE WHEN a > 0 THEN 1 ELSE ", "a", " END", 290),
    "subqueries": ("(SELECT ", "a", ")", 115),
    "FROM": ("a FROM (SELECT ", "a", " FROM t) AS q UNION SELECT 1", 75),
    "BETWEEN": ("", "a", " BETWEEN 1 AND 2", 730),
    "NOT": ("NOT ", "a > 0", "", 750),
}
RECURSIVE = "(WITH RECURSIVE r AS (SELECT 1 AS a UNION SELECT a + ", " FROM r) TABLE r)"


def load(query, dialect="postgres"):
    return load_project({"m.sql": f"{SETUP}CREATE VIEW v AS {query}"}, dialect)


def nested(opening, core, shutting, depth):
    return f"SELECT {opening * depth}{core}{shutting * depth} FROM t"


def check_every_step(project):
    graph = build_graph(project)
    assert graph.sources and graph.layers and graph.tables and graph.columns
    assert '"target_table": "v"' in render(graph)
    assert not plan(project, project).changes
    for dialect in ("duckdb", "postgres"):
        assert compile_project(project, "sql", dialect=dialect)


@pytest.mark.parametrize("shape", SHAPES)
def test_at_the_limit(shape):
    check_every_step(load(nested(*SHAPES[shape])))


def test_a_deep_query_runs_and_is_traced(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/t.csv").write_text("a,s\n7,x\n")
    query = nested(*SHAPES["CASE"]).replace(" FROM t", " AS b FROM t")
    (tmp_path / "m.sql").write_text(f"{SETUP}CREATE TABLE v AS {query}")
    project, database = load_project(tmp_path), str(tmp_path / "w.duckdb")
    run(project, db=database)
    assert len(trace(project, "v.b", "b = 1", database).records) == 1


def test_a_chain_of_one_operator_has_no_limit():
    chains = (sign.join([term] * 2600) for sign, term in [(" OR ", "a = 1"), (" || ", "s")])
    check_every_step(load("SELECT {} AS x, {} AS y FROM t".format(*chains)))


@pytest.mark.parametrize(
    ("dialect", "query"),
    [
        *(pytest.param("postgres", nested(*SHAPES[s][:3], 2000), id=s) for s in SHAPES),
        pytest.param("postgres", "SELECT 1 FROM t" + " CROSS JOIN t" * 2000, id="joins"),
        pytest.param("spark", "SELECT 1 FROM t" + " JOIN t" * 40, id="joins without ON"),
        pytest.param("postgres", nested("ARRAY[", "a", "]", 40), id="arrays"),
        pytest.param("postgres", nested("", "a", "[1]", 5000), id="subscripts"),
        pytest.param("postgres", nested(RECURSIVE[0], "1", RECURSIVE[1], 14), id="recursion"),
        pytest.param("duckdb", nested("x := ", "a", "", 50_000), id="the C stack"),
    ],
)
def test_past_the_limit(dialect, query):
    with pytest.raises(LineageError, match=r"m.sql:2: error: .* is nested too deeply"):
        load(query, dialect)


def test_unpivots_that_multiply():
    with pytest.raises(LineageError, match="stands for too much SQL"):
        load("SELECT * FROM t" + f" UNPIVOT (x FOR k IN ({', '.join('a' * 20)}))" * 9, "duckdb")
