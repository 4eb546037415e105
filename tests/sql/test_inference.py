"""PostgreSQL judges the types. The dialects' tests do so for each overload that DuckDB runs."""

import psycopg
import pytest

from lineage.readers import load_project
from lineage.sql.types import builtin_functions
from tests.sql.postgres_signatures import signatures
from tests.support import ROOT

TABLE = """CREATE TABLE t (
    s smallint, i int, g bigint, n numeric(8,2), r real, f float, x text, v varchar(9), c char(3),
    b boolean, d date, m timestamp, p interval, a int[], j jsonb, h hll
);"""
EXPRESSIONS = r"""
    1; 3000000000; 1.5; -2147483648; 'a'; NULL; E'\n'; s + s; s + 1; i / g; i * n; n + r; r * r
    r + i; 2 ^ i; n ^ 2; i + '1'; d + 1; d - d; d + p; m - m; p * 2; v || c; i || 'a'; a || 1
    a || '{1}'; j || j; j - 'a'; j #- '{a}'; j -> 'a'; j ->> 0; j @> j; i = ANY(a); v LIKE 'a'
    NOT b; n::numeric; i::char; x::bpchar; f::float(10); coalesce(v, v); coalesce(v, 'a')
    coalesce(c, v); coalesce(n, 0); coalesce(s, g, NULL); CASE WHEN b THEN v ELSE x END
    CASE WHEN b THEN x ELSE v END; CASE WHEN b THEN n END; CASE WHEN b THEN 'a' END
    greatest(d, m); nullif(i, 1.5); nullif(v, ''); ARRAY[i, n]; ARRAY[v]; ARRAY['a']
    ARRAY(SELECT g FROM t); a[1]; a[1:2]; unnest(a); upper(c); round(i); round(n); round(i, 1)
    floor(r); sqrt(i); abs(s); length(v); trim(v); substring(v, 1); extract(year FROM d)
    date_part('year', d); date_trunc('month', d); date_trunc('day', m); age(d); justify_days(p)
    to_timestamp(1); now(); current_date; m AT TIME ZONE 'UTC'; quote_ident(v)
    generate_series(1, g); generate_series(d, d, p); jsonb_set(j, '{a}', '1')
    jsonb_path_query(j, '$'); array_fill(1, ARRAY[2]); regexp_match(v, 'a'); pg_catalog.lower(v)
    #h; h || h; hll_hash_text(v); count(*); sum(s); sum(g); sum(r); avg(i); avg(r); avg(p); max(v)
    max(c); min(n); max(a); every(b); array_agg(DISTINCT v ORDER BY v); array_agg(a)
    string_agg(v, ','); stddev(i); jsonb_agg(i); mode() WITHIN GROUP (ORDER BY v)
    percentile_cont(0.5) WITHIN GROUP (ORDER BY n)
    percentile_disc(ARRAY[0.5]) WITHIN GROUP (ORDER BY d); rank() OVER (); ntile(2) OVER ()
    lag(i, 1, 0.5) OVER (); first_value(v) OVER (); sum(i) FILTER (WHERE b) OVER (); (SELECT 'a')
"""


@pytest.fixture(scope="module")
def connection(new_postgres):
    with psycopg.connect(new_postgres(), autocommit=True) as found:
        found.execute(f"CREATE EXTENSION hll; {TABLE}")
        yield found


def stored_type(expression):
    view = f"CREATE VIEW o AS SELECT {expression} AS x FROM t"
    return load_project({"model.sql": TABLE + view}).tables["o"].columns[0].stored_type


@pytest.mark.parametrize(
    "expression", [e.strip() for line in EXPRESSIONS.strip().split("\n") for e in line.split(";")]
)
def test_type_is_that_of_postgres(connection, expression):
    ours = str(stored_type(expression))
    ours = "bpchar" if ours == "char" else ours
    with connection.transaction(force_rollback=True):
        connection.execute(f"CREATE VIEW o AS SELECT {expression} AS x, NULL::{ours} AS y FROM t")
        types = connection.execute(
            "SELECT format_type(atttypid, atttypmod) FROM pg_attribute "
            "WHERE attrelid = 'o'::regclass"
        ).fetchall()
    assert types[0] == types[1]


@pytest.mark.parametrize(
    ("expression", "places"),
    [("n * n + 1", (4, 4)), ("round(n / 3, 1)", (1, 1)), ("coalesce(sum(n), 0)", (0, 2))],
)
def test_places(expression, places):
    assert stored_type(expression).places == places


@pytest.mark.parametrize("expression", ["nothing(i)", "nothing(i) + 1", "coalesce(nothing(i), 1)"])
def test_a_type_is_never_guessed(expression):
    assert stored_type(expression) is None


def test_our_catalog_is_that_of_postgres(connection):
    if connection.info.server_version // 10000 != 15:
        pytest.skip("the signatures are those of PostgreSQL 15")
    ours = (ROOT / "lineage/sql/types/signatures.txt").read_text().splitlines()
    assert set(ours) <= set(signatures(connection).splitlines())


@pytest.mark.parametrize(
    ("names", "test"),
    [
        (builtin_functions.AGGREGATES, "prokind = 'a'"),
        (builtin_functions.SET_RETURNING, "proretset"),
    ],
)
def test_kinds_of_functions(connection, names, test):
    found = {name for (name,) in connection.execute(f"SELECT proname FROM pg_proc WHERE {test}")}
    assert names - found <= {"any_value", *builtin_functions.NEWER_AGGREGATES}
    assert all(map(builtin_functions.is_builtin, names))
