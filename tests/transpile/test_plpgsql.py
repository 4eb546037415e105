"""PL/pgSQL functions on the other engines. PostgreSQL runs them as written, and is the judge."""

import os
import re
from pathlib import Path

import duckdb
import psycopg
import pytest

from lineage import LineageError, load_project
from lineage.sql.explicit import explicit_query
from lineage.transpile import get_dialect
from tests.transpile.random_functions import RandomFunction

SEEDS = range(*map(int, os.environ.get("LINEAGE_RANDOM_FUNCTIONS", "4").split(",")))
WRITTEN = (Path(__file__).parent / "plpgsql_functions.sql").read_text()
TABLES = """
CREATE TABLE rates (k integer, n numeric(6, 2), label text);
CREATE TABLE args (id integer, a integer, b numeric(6, 3), s text);
"""
OF_CODE = "CREATE FUNCTION f(a int) RETURNS int AS $$ BEGIN {} END $$ LANGUAGE plpgsql;"
ROWS = {
    "rates": [
        (0, 1.5, "p"),
        (1, 2.25, "q"),
        (2, None, "r"),
        (3, 4, "s"),
        (3, 9, "a"),
        (5, 7, None),
    ],
    "args": [
        (at, *row)
        for at, row in enumerate(
            zip(
                [0, 1, 2, 3, 4, None, -1, 0, 5, 1],
                [0.5, 2.455, None, 1.25, -2.5, 3, 0, 1.5, 7.125, None],
                ["x", "ab", "q", None, "X", "y", "abc", None, "p", "z"],
                strict=True,
            )
        )
    ],
}


def written(model, query, engine):
    project = load_project({"m.sql": f"{TABLES}{model}\nCREATE VIEW v AS {query};"})
    dialect, view = get_dialect(engine, project), project.tables["v"]
    return dialect.sql(explicit_query(view, project), view), dialect.support()


def answers(postgres, call):
    """By row: the value, or the error."""
    found = {}
    for row_id, *_ in ROWS["args"]:
        try:
            (found[row_id],) = postgres.execute(
                f"SELECT {call} FROM args WHERE id = {row_id}"
            ).fetchone()
        except psycopg.Error as error:
            assert error.sqlstate[:2] in ("20", "22", "2F", "P0"), error
            found[row_id] = error
    return found


@pytest.fixture(scope="module")
def postgres(new_postgres):
    with psycopg.connect(new_postgres(), autocommit=True) as connection:
        connection.execute(TABLES)
        for name, rows in ROWS.items():
            holes = ", ".join(["%s"] * len(rows[0]))
            connection.cursor().executemany(f"INSERT INTO {name} VALUES ({holes})", rows)
        connection.execute(WRITTEN)
        yield connection


@pytest.fixture(scope="module")
def duck():
    """`rates` is as a run loads it. `args` is filled for each question."""
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"CREATE SCHEMA lineage; {TABLES}")
        connection.execute("ALTER TABLE rates ADD _file text; ALTER TABLE rates ADD _record bigint")
        rates = [(*row, at) for at, row in enumerate(ROWS["rates"])]
        connection.executemany("INSERT INTO rates VALUES (?, ?, ?, 'f', ?)", rates[::-1])
        yield connection


def compare(postgres, duck, model, call):
    """An error in a value that the result does not need may be passed over. RAISE never is."""
    wanted = answers(postgres, call)
    query, support = written(model, f"SELECT id, {call} AS x FROM args", "duckdb")
    for one in support:
        duck.execute(one.create)

    def ask(ids):
        duck.execute("DELETE FROM args")
        for row_id in ids:
            duck.execute("INSERT INTO args VALUES (?, ?, ?, ?)", ROWS["args"][row_id])
        return dict(duck.execute(query).fetchall())

    passing = {n: value for n, value in wanted.items() if not isinstance(value, Exception)}
    assert ask(passing) == passing, model
    raised = {e.diag.message_primary: n for n, e in wanted.items() if is_raised_by_itself(e)}
    for message, row_id in raised.items():
        with pytest.raises(duckdb.Error, match=re.escape(message[:20])):
            ask([row_id])


def is_raised_by_itself(error):
    is_error = isinstance(error, psycopg.Error) and error.sqlstate[:2] != "22"
    return is_error and (error.diag.context or "").count("PL/pgSQL function") == 1


@pytest.mark.parametrize("name", re.findall(r"FUNCTION (\w+)\(\w int, b", WRITTEN))
def test_written_functions(postgres, duck, name):
    compare(postgres, duck, WRITTEN, f"{name}(a, b, s)")


def test_a_call_in_a_branch_that_is_not_taken_does_not_fail(postgres, duck):
    compare(
        postgres, duck, WRITTEN, "CASE WHEN a <> 0 THEN share(a) ELSE coalesce(1, share(a)) END"
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_random_functions(postgres, duck, seed):
    callee = RandomFunction(-seed - 1 + 10**6)
    function = RandomFunction(seed, [callee] * (seed % 3 == 0))
    postgres.execute(model := callee.sql + function.sql)
    compare(postgres, duck, model, f"{function.name}(a, b, s)")


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_the_size_grows_in_step_with_the_code(engine):
    def size(count):
        code = (
            "IF a > 7 THEN a := a - a / 2; ELSIF a = 3 THEN RETURN a; END IF; a := a + a;" * count
        )
        query, support = written(
            OF_CODE.format(f"{code} RETURN a;"), "SELECT f(a) FROM args", engine
        )
        return len("".join((query + "".join(one.create for one in support)).split()))

    assert size(6) < 4 * size(3)


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("WHILE a > 0 LOOP a := a - 1; END LOOP; RETURN a;", "a loop at m.sql:4"),
        ("RETURN 1 / a; EXCEPTION WHEN others THEN RETURN 0;", "an EXCEPTION clause at m.sql:4"),
        ("EXECUTE 'SELECT 1' INTO a; RETURN a;", "EXECUTE at m.sql:4"),
        ("SELECT id INTO a FROM args WHERE a = 1; RETURN a;", "a as both a variable and a column"),
        ("SELECT unnest(ARRAY[2, 1]) INTO a; RETURN a;", "a SELECT INTO at m.sql:4 whose first"),
    ],
)
@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_what_is_no_query_is_refused_by_name(code, why, engine):
    with pytest.raises(LineageError, match=f"v uses f, a function with {why}"):
        written(OF_CODE.format(code), "SELECT f(1)", engine)
