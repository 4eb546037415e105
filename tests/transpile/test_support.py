"""What the runtime and the tracer ask of a dialect, beside a model's own queries."""

from decimal import Decimal

import pytest
from sqlglot import exp

from lineage.model import DataType, Location, Project
from lineage.readers import load_project
from lineage.sql.explicit import explicit_query
from lineage.sql.parse.parser import parse_column_type, parse_expression
from lineage.sql.types import to_sqlglot
from lineage.transpile import assignment, get_dialect, native

ENGINES = pytest.mark.parametrize("engine", ["duckdb", "postgres"])
HERE = Location("test")
ERROR = "an error"


def value(judge, engine, tree):
    dialect = get_dialect(engine, Project({}))
    text = dialect.sql(exp.select(tree))
    for support in dialect.support():
        judge.engines[engine].execute(support.create)
    found = judge.rows(engine, text)
    return ERROR if isinstance(found, Exception) else found[0][0]


@ENGINES
@pytest.mark.parametrize(
    ("written", "column", "stored"),
    [
        ("'abc'", "varchar(3)", "abc"),
        ("'abcd'", "varchar(3)", ERROR),
        ("'abc  '", "varchar(3)", "abc"),
        ("'ab' || 'cd'", "char(3)", ERROR),
        ("1234", "varchar(3)", ERROR),
        ("ARRAY['a', NULL]", "varchar(1)[]", ["a", None]),
        ("ARRAY['a', 'bc']", "varchar(1)[]", ERROR),
        ("2.5", "int", 3),
        ("'2.5'::text", "int", ERROR),
        ("1.25", "numeric(2,1)", Decimal("1.3")),
        ("10", "numeric(2,1)", ERROR),
        ("NULL", "hll", None),
    ],
)
def test_assignment(judge, engine, written, column, stored):
    tree = assignment(parse_expression(written, HERE), parse_column_type(column, HERE).type)
    assert value(judge, engine, tree) == stored


@ENGINES
@pytest.mark.parametrize(
    ("written", "name", "result"),
    [
        ("' 7'", "integer", 7),
        ("'2.5'", "integer", None),
        ("'maybe'", "boolean", None),
        ("'x'", "date", None),
        ("1.5", "integer", 2),
        ("1e15::float", "bigint", 10**15),
        ("1e15", "integer", None),
        ("2", "boolean", True),
    ],
)
def test_try_cast(judge, engine, written, name, result):
    tree = exp.TryCast(this=parse_expression(written, HERE), to=to_sqlglot(DataType(name)))
    assert value(judge, engine, tree) == result


@ENGINES
def test_a_built_tree_keeps_its_shape(judge, engine):
    one, two = exp.Literal.number(1), exp.Literal.number(2)
    difference = exp.Sub(this=exp.Literal.number(10), expression=exp.Sub(this=two, expression=one))
    assert value(judge, engine, exp.Div(this=difference, expression=two.copy())) == 4


def test_native_and_lowered_nodes_are_not_rewritten_again(judge):
    dialect = get_dialect("duckdb", Project({}))
    half = dialect.lower(parse_expression("(ARRAY[7, 9])[2] / 2", HERE))
    assert (
        value(judge, "duckdb", native(exp.Anonymous(this="typeof", expressions=[half])))
        == "INTEGER"
    )
    assert value(judge, "duckdb", half) == 4


MODEL = """
CREATE TABLE rates (rate int, code text);
CREATE FUNCTION unused() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION top() RETURNS int LANGUAGE sql AS 'SELECT max(code::int) FROM rates';
CREATE FUNCTION s.scaled(n int) RETURNS int LANGUAGE sql AS 'SELECT n * top()';
CREATE VIEW v AS SELECT s.scaled(2)
"""


@pytest.mark.parametrize(("engine", "helpers"), [("duckdb", ["integer_syntax"]), ("postgres", [])])
def test_support_is_what_is_used_in_its_order(engine, helpers):
    project = load_project({"model.sql": MODEL})
    dialect = get_dialect(engine, project)
    dialect.sql(explicit_query(project.tables["v"], project))
    assert [(s.schema, s.name, s.tables) for s in dialect.support()] == [
        *(("lineage", name, ()) for name in helpers),
        (None, "top", ("rates",)),
        ("s", "scaled", ("rates",)),
    ]


@pytest.mark.parametrize(
    "step", ["round({} / 1.5, 9)", "lpad({}::text, id, 'x')::int", "(ARRAY[1, 2])[{}]"]
)
def test_nesting_does_not_blow_up(judge, step):
    expression = "1"
    for _ in range(25):
        expression = step.format(expression)
    text = judge.compile(f"SELECT id, {expression} FROM t WHERE id = 1", "duckdb")[0]
    assert len(text) < 400 * 25
    assert len(judge.rows("duckdb", text)) == 1


@ENGINES
def test_long_chains(judge, engine):
    total = " + ".join(["id / 2"] * 300)
    query = " UNION ALL ".join(
        [f"SELECT id, {total} FROM t WHERE id = 4", *["SELECT 1, 1.5"] * 200]
    )
    rows = judge.rows(engine, judge.compile(query, engine)[0])
    assert sorted(rows) == [*[(1, 1.5)] * 200, (4, 600)]
