"""Shapes that the random models lack, and the marks that a trace puts on its records."""

import pytest

from lineage import LineageError, load_project, run, trace

ONE = "true"

# The query of v; the row; the records behind its column x, with * on those that supplied it.
EXACT = {
    "min": ("SELECT id, min(born) AS x FROM people GROUP BY id", "id = 1", "p2 p3*"),
    "max with a tie": ("SELECT max(amount) AS x FROM orders", ONE, "o2 o3* o5* o6"),
    "range": ("SELECT max(amount) - min(amount) AS x FROM orders", ONE, "o2 o3* o5* o6*"),
    "first by order": (
        "SELECT (array_agg(amount ORDER BY day DESC))[1] AS x FROM orders WHERE person = 1",
        ONE,
        "o2 o3*",
    ),
    "a test supplies the NULL that it chose": (
        "SELECT id, CASE WHEN max(born) <> min(born) THEN max(born) END AS x "
        "FROM people GROUP BY id",
        "id = 2",
        "p4*",
    ),
    "filtered maximum": (
        "SELECT max(amount) FILTER (WHERE person <> 1) AS x FROM orders",
        ONE,
        "o2 o3 o5* o6",
    ),
    "null group": ("SELECT town, count(*) AS x FROM people GROUP BY 1", "town IS NULL", "p4"),
    "empty aggregate": ("SELECT count(*) AS x FROM orders WHERE id < 0", ONE, ""),
    "a sum of floats does not name the row": (
        "SELECT person, sum(amount * 0.1::float) AS x FROM orders GROUP BY 1",
        "x > 1",
        "o2* o3*",
    ),
    "latest by subquery": (
        "SELECT p.id, (SELECT amount FROM orders WHERE person = p.id ORDER BY day DESC LIMIT 1) x "
        "FROM people p WHERE born > '1950-01-01'",
        "id = 1",
        "o2 o3* p2",
    ),
    "in": ("SELECT id, id IN (SELECT person FROM orders) AS x FROM people", "id = 2", "o5* p4*"),
    "exists": (
        "SELECT id, EXISTS (SELECT 1 FROM orders WHERE person = p.id) AS x FROM people p",
        "id = 3",
        "p5",
    ),
    "another column's subquery adds nothing": (
        "SELECT id, name AS x, (SELECT count(*) FROM orders) AS n FROM people",
        "id = 2",
        "p4*",
    ),
    "lag": (
        "SELECT id, lag(amount) OVER (ORDER BY day) AS x FROM orders",
        "id = 12",
        "o2 o3* o5",
    ),
    "lead": (
        "SELECT id, lead(amount) OVER (ORDER BY day) AS x FROM orders",
        "id = 11",
        "o2 o3 o5*",
    ),
    "named window": (
        "SELECT id, first_value(amount) OVER w AS x FROM orders "
        "WINDOW w AS (PARTITION BY person ORDER BY day)",
        "id = 11",
        "o2* o3",
    ),
    "unnest": (
        "SELECT tag, count(*) AS x FROM orders, unnest(string_to_array(tags, ';')) AS tag "
        "GROUP BY tag",
        "tag = 'b'",
        "o2 o3",
    ),
    "values": (
        "SELECT o.id, k.label AS x FROM orders o JOIN (VALUES (7, 'seven')) k (n, label) "
        "ON k.n = o.amount",
        "id = 12",
        "o5",
    ),
    "one cte twice": (
        "WITH s AS (SELECT person, sum(amount) AS t FROM orders GROUP BY 1) "
        "SELECT a.person, a.t - b.t AS x FROM s a JOIN s b ON b.person = a.person + 1",
        "person = 1",
        "o2* o3* o5*",
    ),
    "recursion": (
        "WITH RECURSIVE r (id, total) AS (SELECT id, amount FROM orders WHERE id = 10 UNION ALL "
        "SELECT o.id, r.total + o.amount FROM r JOIN orders o ON o.id = r.id + 1) "
        "SELECT id, total AS x FROM r",
        "id = 12",
        "o2* o3* o5*",
    ),
    "hll": (
        "SELECT person, hll_cardinality(hll_add_agg(hll_hash_text(tags))) AS x, "
        "hll_add_agg(hll_hash_text(tags)) AS sketch FROM orders GROUP BY 1",
        "person = 1",
        "o2* o3*",
    ),
    "a volatile value does not blur its row": (
        "SELECT id, amount + random() AS x FROM orders",
        "id = 11",
        "o3*",
    ),
}

SUPERSETS = {
    "limit without an order": "SELECT count(*) AS x FROM (SELECT * FROM orders LIMIT 2) AS t",
    "volatile filter": "SELECT count(*) AS x FROM orders WHERE random() < 0.5",
    "volatile join": (
        "SELECT count(*) AS x FROM orders a LEFT JOIN orders b ON a.id = b.id AND random() < 0.5"
    ),
}


def marks(records):
    return " ".join(f"{r.table[0]}{r.record}{'*' * r.supplied}" for r in records)


@pytest.mark.parametrize(("query", "where", "expected"), EXACT.values(), ids=EXACT)
def test_exact(shop, db, query, where, expected):
    found = trace(shop(f"CREATE TABLE v AS {query};"), "v.x", where, db)
    assert (marks(found.records), found.doubts) == (expected, ())


@pytest.mark.parametrize("query", SUPERSETS.values(), ids=SUPERSETS)
def test_superset_is_said_and_lacks_nothing(shop, db, query):
    project = shop(f"CREATE VIEW w AS {query}; CREATE TABLE v AS SELECT x FROM w;")
    found = trace(project, "v.x", ONE, db)
    assert (marks(found.records), found.exact) == ("o2 o3 o5 o6", False)


def test_a_tie_at_the_limit_gives_both_rows(shop, db):
    top = "SELECT * FROM orders ORDER BY amount DESC LIMIT 1"
    found = trace(shop(f"CREATE TABLE v AS SELECT count(*) x FROM ({top}) t;"), "v.x", ONE, db)
    assert (marks(found.records), found.exact) == ("o3 o5", False)


def test_the_first_of_a_partition_names_those_it_beat(shop, db):
    project = shop("CREATE VIEW v AS SELECT DISTINCT ON (id) * FROM people ORDER BY id, born;")
    found = trace(project, "v.born", "id = 1", db)
    assert (marks(found.records), marks(found.beaten)) == ("p3*", "p2")


def test_steps_and_raw_values(shop, db):
    project = shop(
        """
        CREATE FUNCTION spent(p int) RETURNS bigint LANGUAGE sql STABLE AS
            $$ SELECT sum(amount) FROM orders WHERE person = p $$;
        CREATE VIEW v AS SELECT name, spent(id) * 2 AS x FROM people WHERE id > 1;
        """
    )
    found = trace(project, "V.X", "name = 'Bob'", db)
    assert (found.cell, found.value) == ("v.x", "14")
    assert [dict(r.values) for r in found.records] == [{"person": "2", "amount": "7"}, {"id": "2"}]
    step = found.steps[0]
    assert (step.table, step.rows, step.inputs) == ("v", 1, ("orders", "people"))
    assert [text.lower() for text in step.columns[0].expressions] == ["spent(id) * 2"]


def test_a_generated_column_leads_to_what_it_is_made_of(shop, db):
    project = shop(
        """
        CREATE TABLE v (id int, amount int, x int GENERATED ALWAYS AS (amount * 2) STORED);
        INSERT INTO v (id, amount) SELECT id, amount FROM orders;
        """
    )
    (record,) = trace(project, "v.x", "x = 10", db).records
    assert (record.record, dict(record.values)) == (2, {"amount": "5"})


REFUSED = {
    "id = 99": "no row of people matches(?s:.*)_record = 2",
    "id = 1": "2 rows of people match",
    "id = 1; DROP TABLE people": "one SQL condition",
    "id = 1) OR (1 = 1": "one SQL condition",
    "id = 1 UNION SELECT true": "one SQL condition",
    "id IN (SELECT 1)": "has a subquery",
    "nmae = 'Ann'": 'did you mean "name"',
    "id + 1": "compare it",
    "born = 'soon'": "--where",
    "town = Ely": "text goes in 'quotes'",
}


def test_the_conditions_that_an_error_offers_name_one_row_each(shop, db):
    project = shop('CREATE VIEW v AS SELECT id, name, town, born AS "when" FROM people;')
    with pytest.raises(LineageError) as caught:
        trace(project, "v.name", "id = 1", db)
    offered = str(caught.value).splitlines()[2:]
    assert [trace(project, "v.name", one, db).records[0].record for one in offered] == [3, 2]


def test_a_where_must_name_one_row(shop, db):
    project = shop("")
    for where, message in REFUSED.items():
        with pytest.raises(LineageError, match=message):
            trace(project, "people.name", where, db)


def test_a_database_of_another_model_is_refused(shop, db, tmp_path):
    shop("CREATE VIEW v AS SELECT id AS x FROM orders;")
    model = tmp_path / "model.sql"
    model.write_text(model.read_text().replace("id AS x", "person AS x"))
    with pytest.raises(LineageError, match=r"different model(?s:.*)lineage run"):
        trace(load_project(model), "v.x", "x = 2", db)


def test_depth_costs_no_more_than_its_length(tmp_path):
    """Forty CTEs that each read the last one twice have 2**40 paths."""
    ctes = ["c0 AS (SELECT id, id AS x FROM t)"] + [
        f"c{n} AS (SELECT a.id, greatest(a.x, b.x) AS x FROM c{n - 1} a JOIN c{n - 1} b USING (id))"
        for n in range(1, 41)
    ]
    sql = f"CREATE TABLE t (id int); CREATE TABLE v AS WITH {', '.join(ctes)} SELECT * FROM c40;"
    (tmp_path / "data").mkdir()
    (tmp_path / "data/t.csv").write_text("id\n1\n2\n")
    project, db = load_project({"model.sql": sql}), tmp_path / "deep.duckdb"
    run(project, db, tmp_path / "data")
    assert marks(trace(project, "v.x", "id = 2", db).records) == "t3*"


def test_a_transposed_record_lists_its_values_as_they_are(tmp_path, db):
    model = """
    d:
      tables:
        raw:
          columns:
            - part: {type: INT, source: {type: range, values: [1, 2, 3]}}
            - who: {source: {type: multi_column, pattern: "who_{}"}}
        named:
          create: {type: view, select: "count(who) AS n", from: raw}"""
    (tmp_path / "raw.csv").write_text('who_1,who_2,who_3\n"Roe, Al",,"Doe, Jo"\n')
    project = load_project({"d.yaml": model})
    run(project, db, tmp_path)
    (record,) = trace(project, "named.n", ONE, db).records
    assert record.values == {"who": "Doe, Jo, NULL, Roe, Al"}
