"""A user's text or name is never taken for SQL, nor for a hole of a template."""

import pytest

from lineage.readers import load_project
from lineage.sql.explicit import explicit_query
from lineage.transpile import get_dialect

LOOKUP = (
    "CREATE FUNCTION find(n bigint) RETURNS int LANGUAGE sql AS 'SELECT i1 FROM t WHERE id = n'"
)


@pytest.mark.parametrize(
    ("model", "query"),
    [
        (
            "",
            """SELECT id, json_build_array(id, u)::text
            FROM t JOIN (SELECT id AS n, i1 AS "cost $1" FROM t) AS u ON n = id ORDER BY id""",
        ),
        ("", "SELECT id, upper(x1 || 'lineage.only_an_estimate()') FROM t ORDER BY id"),
        (
            """CREATE FUNCTION tag(n bigint) RETURNS text LANGUAGE sql
            AS $$ SELECT 'SELECT ' || n $$""",
            "SELECT 1, tag(count(*)) FROM t",
        ),
    ],
)
def test_text_that_looks_like_ours(judge, model, query):
    assert judge.query_faults(query, model) == []


def test_a_name_does_not_hide_a_count_that_would_move_into_a_subquery(judge):
    query = "SELECT find(count(*) + length('selected')) FROM t"
    assert "count(*)" in judge.refusal(query, LOOKUP).message


def test_a_function_keeps_its_path_whatever_its_body_mentions():
    model = """SET search_path = s; CREATE TABLE s.rates (rate int);
        CREATE FUNCTION "top(1)"() RETURNS int LANGUAGE plpgsql
        AS $$ BEGIN /* needs the search_path */ RETURN (SELECT max(rate) FROM rates); END $$;
        CREATE VIEW v AS SELECT "top(1)"()"""
    project = load_project({"model.sql": model})
    dialect = get_dialect("postgres", project)
    dialect.sql(explicit_query(project.tables["s.v"], project))
    [support] = dialect.support()
    assert support.create.startswith('CREATE OR REPLACE FUNCTION s."top(1)"() RETURNS int')
    assert support.create.endswith("SET search_path = s, public")
