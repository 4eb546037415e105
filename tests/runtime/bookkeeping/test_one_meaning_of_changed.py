"""`plan`, `trace` and `run` agree on what is a change."""

import re

import pytest
import sqlglot
from sqlglot import exp
from sqlglot.generator import Generator

from lineage import load_project, plan
from lineage.compiler.table_fingerprints import stored_fingerprint
from lineage.runtime.bookkeeping.accounts import read_counts
from tests.readers.entities.specs import entity, mapping, model, rules
from tests.runtime.warehouse import SHOP, contents

MODEL = """
CREATE FUNCTION less(x int, y int) RETURNS int LANGUAGE sql IMMUTABLE AS $$ SELECT x - y AS d $$;
CREATE TABLE t (k int PRIMARY KEY, a int, b int, c int DEFAULT 2,
    g int GENERATED ALWAYS AS (less(a, 1) * 2) STORED, CONSTRAINT positive CHECK (k > 0));
CREATE TABLE u (k int REFERENCES t, s text);
CREATE VIEW v AS WITH w AS (SELECT k, a + b AS total FROM t WHERE a > 0 AND b > 0)
    SELECT w.k, w.total AS n, CAST(s AS varchar) AS s FROM w JOIN u AS o ON w.k = o.k;
CREATE TABLE m AS SELECT r.k, less(x => r.n, y => 1) AS n, r.k * 7 AS p FROM v AS r;
CREATE TABLE z AS SELECT * FROM m;
"""
ROWS = [(1, 29, 7), (2, 69, 14)]

SPELLINGS = {
    "layout": [("SELECT w.k, w.total", "SELECT\n  w.k ,\n  w.total")],
    "comments": [("FROM v AS r", "/* all */ FROM v AS r"), ("x - y", "x /* minus */ - y")],
    "letter case": [("SELECT k, a + b AS total FROM t", "select K, A + B as TOTAL from T")],
    "parentheses": [("a > 0 AND b > 0", "(a > 0) AND (b > 0)"), ("r.k * 7", "(r.k * 7)")],
    "a formula's parentheses": [("less(a, 1) * 2", "(less((a), 1)) * 2"), ("T 2", "T (2)")],
    "cast": [("CAST(s AS varchar)", "s::varchar")],
    "using": [("ON w.k = o.k", "USING (k)")],
    "star": [("SELECT * FROM m", "SELECT k, n, p FROM m")],
    "aliases": [("r.", "q."), ("AS r", "AS q"), ("AS o ON w.k = o.k", "AS x ON w.k = x.k")],
    "a function's alias": [("AS d $$", "AS difference $$")],
    "cte": [("WITH w", "WITH sums"), ("w.", "sums."), ("FROM w", "FROM sums")],
    "inner column": [("total", "both_of_them")],
    "description": [("CREATE TABLE u", "COMMENT ON TABLE t IS 'Things'; CREATE TABLE u")],
    "constraint's name": [("positive", "above_zero")],
    "index": [("CREATE TABLE u", "CREATE INDEX ON t (a); CREATE TABLE u")],
}
LAYOUTS = {
    "parameters": [("x int, y", "y int, x"), ("x - y", "y - x"), ("x => r.n, y", "y => r.n, x")],
    "columns": [("r.k, less", "r.k * 7 AS p, r.k, less"), (", r.k * 7 AS p FROM", " FROM")],
    "loaded columns": [("a int, b int", "b int, a int")],
    "final order": [("w.k = o.k;", "w.k = o.k ORDER BY n DESC;")],
}
CHANGES = {
    "filter": [("a > 0 AND", "a > 5 AND")],
    "inner value": [("a + b", "a * b")],
    "join": [("JOIN u", "LEFT JOIN u")],
    "limit": [("w.k = o.k;", "w.k = o.k ORDER BY n LIMIT 1;")],
    "column's name": [("AS p FROM", "AS q FROM")],
    "named arguments": [("x => r.n, y => 1", "y => r.n, x => 1")],
}
LOADED_CHANGES = {
    "function": [("x - y", "x + y")],
    "formula": [("* 2)", "* 3)")],
    "default": [("DEFAULT 2", "DEFAULT 3")],
    "type": [("c int", "c bigint")],
}


def cases(table):
    return pytest.mark.parametrize("edits", table.values(), ids=list(table))


@pytest.fixture
def built(house):
    """Its files are gone, so nothing can be loaded again."""
    house.script(MODEL)
    files = {"t/1.csv": "k,a,b\n1,10,20\n2,30,40\n", "u/1.csv": "k,s\n1,one\n2,two\n"}
    for name, text in files.items():
        house.file(name, text)
    house.run()
    for name in files:
        house.file(name, None)
    return house


def edited(house, edits):
    """Whether `plan` sees a change."""
    old = load_project(house.folder)
    for edit in edits:
        house.edit(*edit)
    return plan(old, load_project(house.folder)).has_changes


def trace(house):
    return house.cli("trace", "z.n", "--where", "k = 1", "-m", house.folder, "--db", house.db)


def assert_traces(house):
    done = trace(house)
    assert "t/1.csv" in done.stdout, done.stderr


@cases(SPELLINGS)
def test_another_spelling_is_no_change(built, edits):
    before = contents(built.db, ["lineage.objects"])
    assert not edited(built, edits)
    assert_traces(built)
    built.run()
    assert contents(built.db, ["lineage.objects"]) == before  # which has each table's last run
    settled = contents(built.db)
    built.run()
    assert contents(built.db) == settled


@cases(LAYOUTS)
def test_another_layout_is_no_change_but_reaches_the_database(built, edits):
    assert not edited(built, edits)
    assert_traces(built)
    built.run()
    assert_traces(built)
    assert built.rows("z", "k, n, p") == ROWS
    tables = load_project(built.folder).tables
    for name in ("t", "m", "z"):
        assert built.rows(name) == built.rows(name, ", ".join(tables[name].by_name))
    if "DESC" in edits[0][1]:
        assert built.ask("SELECT n FROM v") == [(70,), (30,)]
    built.file("t/2.csv", "k,a,b\n3,5,6\n")
    built.run()
    assert built.rows("t", "k, a, b, c, g, _file, _record") == [
        (1, 10, 20, 2, 18, "t/1.csv", 2),
        (2, 30, 40, 2, 58, "t/1.csv", 3),
        (3, 5, 6, 2, 8, "t/2.csv", 2),
    ]


@cases(CHANGES)
def test_a_change_is_one_to_all_three(built, edits):
    assert edited(built, edits)
    assert "is defined in another way" in trace(built).stderr
    built.run()
    assert_traces(built)
    assert built.ask("SELECT run FROM lineage.tables WHERE name = 'z'") == [(2,)]


@cases(LOADED_CHANGES)
def test_a_change_to_a_loaded_table_is_one_to_all_three(built, edits):
    assert edited(built, edits)
    assert "--reset" in trace(built).stderr
    assert "t was loaded under another definition" in built.refusal()


def test_a_loaded_table_takes_its_journal_and_account_into_a_new_order(shop):
    shop.run()
    accounts = read_counts(shop.db, load_project(shop.folder)).accounts
    before = shop.rows("audit.customers", "id, name, reason, recorded_at")
    shop.edit("- id: INT\n        - name", "- name\n        - id: INT")
    shop.run()
    assert read_counts(shop.db, load_project(shop.folder)).accounts == accounts
    assert shop.rows("audit.customers", "id, name, reason, recorded_at") == before
    assert shop.rows("shop.customers")[0][:2] == ("Ann", 1)


def test_a_new_order_is_a_change_for_a_file_without_a_header(house):
    house.script("CREATE TABLE t (a int, b int)")
    house.file("t/1.csv", "1,2\n")
    house.run()
    house.edit("a int, b int", "b int, a int")
    assert "loaded under another definition" in house.refusal()
    house.run("--reset")
    assert house.rows("t", "a, b") == [(2, 1)]


def test_with_header_false_the_order_of_columns_is_a_change():
    text = "d: {tables: {t: {header: false, columns: [%s]}}}"
    old, new = ({"model.yaml": text % columns} for columns in ("a, b", "b, a"))
    assert [one.subject for one in plan(load_project(old), load_project(new)).changes] == [
        "loading:t"
    ]
    assert fingerprints(old)["t"].split(":")[1] != fingerprints(new)["t"].split(":")[1]


def test_the_order_of_an_entitys_fields_is_only_its_layout():
    def with_fields(*names):
        one = entity(dict.fromkeys(names, "int"), quarantine={"retention": "30d"})
        fed = mapping("m", {name: rules("range, min: 0") for name in "xy"})
        return {"model.yaml": model({"m": one}, fed)}

    old, new = with_fields("x", "y"), with_fields("y", "x")
    assert not plan(load_project(old), load_project(new)).has_changes
    before, after = (fingerprints(side)["silver.m"].split(":") for side in (old, new))
    assert before[:3] == after[:3]
    assert before[3] != after[3]


def test_another_spelling_does_not_hide_an_upgrade(built, monkeypatch):
    edited(built, SPELLINGS["aliases"])
    monkeypatch.setattr(sqlglot, "__version__", "99")
    built.run()
    assert built.ask("SELECT run FROM lineage.tables WHERE name = 'm'") == [(2,)]


def test_other_trees_from_a_new_sqlglot_need_no_reset(built, monkeypatch):
    monkeypatch.setattr(sqlglot, "__version__", "99")
    monkeypatch.setattr(exp.Mul, "key", "times")
    built.run()
    assert_traces(built)
    assert built.rows("z") == ROWS
    edited(built, LOADED_CHANGES["formula"])
    assert "loaded under another definition" in built.refusal()


@pytest.mark.parametrize(
    ("definition", "value", "edit", "after"),
    [
        ("DOMAIN e AS numeric(9, 1)", "(a / 3.0)::e", ("9, 1", "9, 2"), "3.33"),
        ("DOMAIN e AS numeric(9, 1)", "(ARRAY[a / 3.0]::e[])[1]", ("9, 1", "9, 2"), "3.33"),
        ("TYPE e AS (x int, y int)", "(ROW(k, a)::e).x", ("x int, y", "y int, x"), "10"),
    ],
)
def test_a_cast_changes_with_the_type_that_it_names(house, definition, value, edit, after):
    house.script(
        f"CREATE {definition}; CREATE TABLE t (k int, a int);"
        f"CREATE TABLE z AS SELECT k, ({value})::text AS n FROM t;"
    )
    house.file("t/1.csv", "k,a\n1,10\n")
    house.run()
    assert edited(house, [edit])
    assert "z is defined in another way" in trace(house).stderr
    house.run()
    assert house.rows("z", "n") == [(after,)]


@pytest.mark.parametrize("rows", ["t AS x (k, p)", "t AS y LEFT JOIN t AS x (k, p) ON TRUE"])
def test_a_list_of_aliases_does_not_rename_the_keys_of_a_tables_row(house, rows):
    house.script(
        f"CREATE TABLE t (k int, a int); CREATE TABLE z AS SELECT to_json(x)::text FROM {rows};"
    )
    house.file("t/1.csv", "k,a\n1,10\n")
    house.run()
    assert house.rows("z") == [('{"k":1,"a":10}',)]


def fingerprints(model, dialect="postgres"):
    project = load_project(model, dialect)
    return {name: str(stored_fingerprint(t, project)) for name, t in project.tables.items()}


def test_no_fingerprint_depends_on_generated_sql(monkeypatch):
    project = load_project({"model.sql": MODEL, "shop.yaml": SHOP})
    before = [stored_fingerprint(table, project) for table in project.tables.values()]
    generate = Generator.generate
    monkeypatch.setattr(Generator, "generate", lambda *a, **k: f"/**/ {generate(*a, **k)}")
    assert exp.true().sql() == "/**/ TRUE"
    assert [stored_fingerprint(table, project) for table in project.tables.values()] == before


PINNED = {
    "t": "2:dec12f2713c2:ef9509184683:1fd45a3b19e0",
    "u": "2:ae288728b850:5e8439638a89:9ea8203b6c74",
    "v": "2:27cef982332e:2d329f4e0198:b7d3e7deac5c",
    "shop.customers": "2:530fd10f984b:6f16c23c50a5:a3a32078d600",
    "audit.customers": "2:6fe237b84f51:eb42312c5481:98350632fc4a",
}


def test_the_fingerprints_of_this_version_stay_as_they_are():
    """Users' databases hold these. A loaded table's changes only with VERSION and a migration."""
    found = fingerprints({"model.sql": MODEL, "shop.yaml": SHOP})
    assert {name: re.sub(r"(\w{12})\w+", r"\1", found[name]) for name in PINNED} == PINNED


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("CAST(a AS int)", "A::INT /* a comment */", True),
        ("CAST(a AS int)", "TRY_CAST(a AS int)", False),
        ("lag(a) OVER (ORDER BY a)", "lag(a IGNORE NULLS) OVER (ORDER BY a)", False),
        ("to_json({'x': a})", "to_json({'y': a})", False),
    ],
)
def test_a_fingerprint_changes_with_the_meaning(one, other, is_same):
    script = "CREATE TABLE t (a text); CREATE VIEW v AS SELECT {} AS b FROM t;"
    first, second = (fingerprints({"m.sql": script.format(v)}, "duckdb") for v in (one, other))
    assert (first == second) == is_same
