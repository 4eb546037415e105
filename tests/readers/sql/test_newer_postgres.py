"""postgres18_dump.sql is what pg_dump 18 wrote for a schema of ours, without its comments."""

from pathlib import Path

import pytest

from lineage import load_project
from lineage.model import Location
from lineage.sql.parse.parser import parse_expression
from tests.sql.resolve.notation import lineage_of

DUMP = Path(__file__).with_name("postgres18_dump.sql")
DOC = "docs.doc transformation, docs.n transformation"
LINEAGE = {
    "v_agg": "k: docs.k; a: docs.n aggregation, docs.raw aggregation, docs.shown filter; "
    "b: docs.id sort, docs.n sort, docs.raw aggregation; c: docs.n aggregation; "
    "d: docs.fallback aggregation; e: docs.n aggregation; "
    "f: docs.n aggregation, docs.raw aggregation; rows: docs.k group_by",
    "v_fn": "a: docs.doc transformation, docs.id filter, stays.id filter; "
    "b: stays.s transformation",
    "v_query": "a: docs.doc transformation; b: docs.doc transformation; "
    "c: docs.doc transformation; d: docs.doc transformation, docs.raw transformation; "
    f"e: {DOC}; rows: docs.js filter",
    "v_table": "id: docs.id; "
    + "".join(f"{n}: {DOC}; " for n in ("pos", "sku", "Qty", "tags", "txt", "has", "last"))
    + f"part: {DOC}; path: {DOC}; nested: {DOC}; rows: docs.doc join, docs.n join",
    "v_table3": "a: docs.js transformation; rows: docs.js join",
    "v_win": "a: docs.k window, docs.n aggregation; "
    "b: docs.id window, docs.k aggregation, docs.n aggregation",
}
TYPES = {
    "v_build": "jsonb json text varchar(40) json jsonb json json json bytea text json json json",
    "v_query": "jsonb text integer[] bytea boolean",
    "v_value2": "text numeric(8,2) timestamptz text",
}


def test_a_dump_of_version_18():
    tables = load_project(DUMP).tables
    assert {name: lineage_of(tables[name]) for name in LINEAGE} == LINEAGE
    assert {n: " ".join(str(c.type) for c in tables[n].columns) for n in TYPES} == TYPES
    assert lineage_of(tables["v_misc"]).startswith(
        "a: docs.at transformation; b: docs.t transformation; "
        "c: docs.at transformation, docs.k transformation; d:; e: docs.n transformation"
    )
    assert [read.column for read in tables["docs"].by_name["twice"].reads] == ["n"]


def test_a_temporal_key_is_no_plain_key():
    tables = load_project(DUMP).tables
    assert (tables["rooms"].primary_key, tables["rooms"].indexes) == ((), ())
    assert "rooms" not in [key.table for key in tables["stays"].foreign_keys]


@pytest.mark.parametrize(
    "sql",
    [
        """JSON_VALUE(a, '$' PASSING b AS x, c AS "Y" RETURNING INT DEFAULT 1 ON EMPTY)""",
        "JSON_VALUE(passing, path PASSING passing AS passing DEFAULT NULL ON EMPTY)",
        "JSON_QUERY(a FORMAT JSON, '$' WITH CONDITIONAL ARRAY WRAPPER EMPTY OBJECT ON ERROR)",
        "JSON_OBJECT(value : path, error VALUE value, 'n' : NULL NULL ON NULL WITH UNIQUE KEYS)",
        "JSON_OBJECT(keys, texts)",
        "JSON_ARRAYAGG(format FORMAT JSON ORDER BY b DESC, c ABSENT ON NULL RETURNING JSONB)",
        "XMLSERIALIZE(CONTENT indent AS VARCHAR(3) NO INDENT)",
        "JSON(a FORMAT JSON ENCODING UTF8 WITH UNIQUE KEYS)",
    ],
)
def test_clauses_are_written_back(sql):
    assert parse_expression(sql, Location("")).sql("postgres") == sql


@pytest.mark.parametrize(
    ("sql", "meant"),
    [
        ("1_000", "1000"),
        ("1_000.000_1 + 1e1_0", "1000.0001 + 1e10"),
        ("0x1F + 0x_FF + 0o1_7 + 0b11", "31 + 255 + 15 + 3"),
        ("x'1F' || b'11'", "x'1F' || b'11'"),
        ("at AT LOCAL", "at AT TIME ZONE CURRENT_SETTING('TimeZone')"),
    ],
)
def test_newer_spellings(sql, meant):
    assert parse_expression(sql, Location("")).sql("postgres") == meant


def test_forms_that_only_people_write():
    sql = """
    CREATE TABLE t (doc jsonb, system_user text, wait text);
    CREATE VIEW v AS SELECT j.*, system_user, wait::interval q, JSON_ARRAY(SELECT wait FROM t)
    FROM t, JSON_TABLE(doc, '$' COLUMNS (NESTED '$.a' COLUMNS (path path), nested text)) j (a)
    """
    assert lineage_of(load_project({"m.sql": sql}).tables["v"]) == (
        "a: t.doc transformation; path: t.doc transformation; system_user: t.system_user; "
        "q: t.wait transformation; json_array: t.wait aggregation; rows: t.doc join"
    )


@pytest.mark.parametrize(
    "value",
    [
        "JSON_VALUE(a, '$.x')",
        "JSON_OBJECT('x' : a)",
        "JSON_ARRAY(a ABSENT ON NULL)",
        "JSON_ARRAYAGG(a)",
        "JSON(a)",
        "now() AT LOCAL",
    ],
)
def test_duckdb_refuses_what_it_would_read_otherwise(value, tmp_path, cli):
    model = tmp_path / "m.sql"
    model.write_text(f"CREATE TABLE t (a text); CREATE VIEW v AS SELECT {value} AS b FROM t")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/t.csv").write_text("a\n1\n")
    result = cli("run", "-m", model, "--db", tmp_path / "w.duckdb")
    assert (result.exit_code, "UnsupportedByTarget" in result.stderr) == (1, True)
