"""PostgreSQL decides what a query means."""

import json
import random
from pathlib import Path

import psycopg
import pytest

from lineage import load_project
from lineage.sql.explicit import explicit_query
from tests.sql.resolve import judge, pg_oracle
from tests.sql.resolve.random_queries import SCHEMA

SHOP = Path(__file__).with_name("shop")
SEEDS = range(200)


def wrong_tables(project, key):
    found = {name: judge.differences(project.tables[name], entry) for name, entry in key.items()}
    return {name: how for name, how in found.items() if how}


def test_the_shop_is_exact_as_written_and_as_dumped(postgres):
    key = json.loads((SHOP / "key.json").read_text())["tables"]
    with psycopg.connect(postgres) as connection:
        for name in ("schema.sql", "views.sql"):
            connection.execute((SHOP / name).read_bytes())
        answer, notes = pg_oracle.answer_key(connection)
    assert (answer["tables"], [note for note in notes if note.startswith("error")]) == (key, [])
    for project in (load_project(SHOP), load_project({"dump.sql": judge.dump(postgres)})):
        assert (len(key), wrong_tables(project, key), project.warnings) == (42, {}, ())


@pytest.fixture(scope="module")
def random_views(new_postgres):
    url = new_postgres()
    views = judge.create_random_views(url, SEEDS)
    assert len(views) > 0.8 * len(SEEDS)
    return url, load_project({"views.sql": SCHEMA + "".join(views.values())}), views


def test_random_views_agree_with_the_analyser(random_views):
    url, project, views = random_views
    key = judge.answer_key(url)
    assert key.keys() == views.keys()
    assert wrong_tables(project, key) == {}
    assert wrong_tables(load_project({"dump.sql": judge.dump(url)}), key) == {}


def test_random_views_read_only_what_postgres_records(random_views):
    """pg_depend omits whole rows and includes unused columns, so it can only bound our answer."""
    url, project, views = random_views
    with psycopg.connect(url) as connection:
        recorded = connection.execute(
            "SELECT view_name, table_schema, table_name FROM information_schema.view_table_usage"
        ).fetchall()
        columns = connection.execute(
            "SELECT table_name, array_agg(column_name::text ORDER BY ordinal_position) "
            "FROM information_schema.columns WHERE table_name ~ '^v[0-9]' GROUP BY 1"
        ).fetchall()
    allowed = {
        (view, f"{schema}.{name}".removeprefix("public.")) for view, schema, name in recorded
    }
    tables = [project.tables[name] for name in views]
    assert {(t.name, read.table) for t in tables for c in t.columns for read in c.reads} <= allowed
    assert {table.name: list(table.by_name) for table in tables} == dict(columns)


def test_an_explicit_query_gives_the_same_rows(random_views):
    url, project, views = random_views
    with psycopg.connect(url, autocommit=True) as connection:
        judge.insert_random_rows(connection, random.Random(0))
        outcomes = {
            name: judge.compare_rows(
                connection, name, explicit_query(project.tables[name], project)
            )
            for name in views
        }
    assert {name: how for name, how in outcomes.items() if how not in ("same", "unusable")} == {}
    assert list(outcomes.values()).count("same") > 0.6 * len(views)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(t2) AS n, jsonb_agg(t2) AS j FROM t1 LEFT JOIN t2 ON false",
        "SELECT n FROM (generate_series(2, 3) WITH ORDINALITY AS g (id, n) JOIN t1 USING (id))",
    ],
)
def test_explicit_forms_that_few_random_views_have(postgres, query):
    statements = f"{SCHEMA} CREATE VIEW v AS {query}"
    project = load_project({"m.sql": statements})
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(statements.encode())
        judge.insert_random_rows(connection, random.Random(0))
        explicit = explicit_query(project.tables["v"], project)
        assert judge.compare_rows(connection, "v", explicit) == "same"
