"""Which records supplied a value, and its worked expressions."""

import json
import os
from decimal import Decimal
from pathlib import Path
from random import Random

import duckdb
import pytest

from lineage import load_project, run, trace
from lineage.db import open_database
from lineage.process_settings import our_settings
from lineage.tracer.stored_tables import Warehouse
from lineage.tracer.trace_cell import trace_cell

WARDS = Path(__file__).with_name("wards")

DATA = {
    "t": "id,g,v\n1,1,10\n2,1,30\n3,1,\n4,1,30\n5,2,20\n6,2,0\n",
    "u": "id,w,kind\n1,15,n\n2,,n\n3,5,n\n7,x,s\n",
}
MODEL = """
CREATE TABLE t (id int, g int, v int);
CREATE TABLE u (id int, w text, kind text);
CREATE VIEW n AS SELECT id, CAST(w AS int) AS w FROM u WHERE kind = 'n';
CREATE VIEW j AS SELECT t.id, g, v, w FROM t LEFT JOIN n ON n.id = t.id;
CREATE FUNCTION larger(a int, b int) RETURNS int LANGUAGE sql IMMUTABLE AS
    $$ SELECT CASE WHEN a > b THEN a ELSE b END $$;
CREATE FUNCTION top(p int) RETURNS int LANGUAGE sql STABLE AS
    $$ SELECT max(v) FROM t WHERE g = p $$;
"""
# A query with the columns id and x; for some ids, the ids of the suppliers. ? is "cannot tell".
CONSTRUCTS = {
    "SELECT id, CASE WHEN v > 20 THEN v ELSE w END x FROM j": {1: "u1", 2: "t2"},
    "SELECT id, CASE WHEN w > 9 THEN 1 WHEN v > 20 THEN 2 ELSE 0 END x FROM j": {
        1: "u1", 2: "t2", 3: "t3 u3"},
    "SELECT id, CASE v WHEN 10 THEN w WHEN 30 THEN -1 END x FROM j": {1: "u1", 2: "t2"},
    "SELECT id, CASE WHEN v > 99 OR w > 9 THEN 1 END x FROM j": {1: "u1", 3: "t3 u3"},
    "SELECT id, CASE WHEN v > 9 AND w > 9 THEN 1 END x FROM j": {1: "t1 u1", 2: "u2"},
    "SELECT id, CASE WHEN v <> 0 AND 60 / v > 2 THEN 1 ELSE 0 END x FROM t": {6: "t6"},
    "SELECT id, coalesce(v, w, 0) x FROM j": {1: "t1", 3: "u3"},
    "SELECT id, nullif(v, w - 5) x FROM j": {1: "t1 u1", 2: "t2"},
    "SELECT id, greatest(v, w, 25) x FROM j": {1: "", 2: "t2"},
    "SELECT id, least(v + 5, w) x FROM j": {1: "t1 u1", 3: "u3"},
    "SELECT g id, max(v) x FROM j GROUP BY g": {1: "t2 t4"},
    "SELECT g id, sum(v) x FROM j GROUP BY g": {1: "t1 t2 t4"},
    "SELECT g id, sum(CASE WHEN v = 0 THEN NULL WHEN 60 / v = 3 THEN v END) x FROM t GROUP BY g": {
        2: "t5"},
    "SELECT g id, sum(2 * v) FILTER (WHERE v <> 0) x FROM t GROUP BY g": {2: "t5"},
    "SELECT g id, count(w) x FROM j GROUP BY g": {1: "u1 u3", 2: ""},
    "SELECT g id, count(*) x FROM j GROUP BY g": {1: ""},
    "SELECT g id, count(*) FILTER (WHERE v > 20) x FROM j GROUP BY g": {1: "t2 t4"},
    "SELECT g id, count(DISTINCT v) x FROM t GROUP BY g": {1: "t1 t2 t4"},
    "SELECT g id, bool_or(v > 20) x FROM t GROUP BY g": {1: "t2 t4"},
    "SELECT g id, string_agg(v::text, ',' ORDER BY w, id) x FROM j GROUP BY g": {1: "t1 t2 t4"},
    "SELECT g id, (array_agg(v ORDER BY id))[2] x FROM t GROUP BY g": {1: "t2"},
    "SELECT g id, (array_agg(id ORDER BY g))[1] x FROM t GROUP BY g": {1: "?"},
    "SELECT g id, mode() WITHIN GROUP (ORDER BY v) x FROM t GROUP BY g": {1: "t2 t4"},
    "SELECT g id, percentile_disc(0.1) WITHIN GROUP (ORDER BY v) x FROM t GROUP BY g": {1: "t1"},
    "SELECT g id, percentile_cont(0.5) WITHIN GROUP (ORDER BY id) x FROM t GROUP BY g": {
        1: "t2 t3"},
    "SELECT coalesce(g, 0) id, min(v) x FROM t GROUP BY ROLLUP (g)": {0: "t6", 1: "t1"},
    "SELECT count(*) id, g x FROM t GROUP BY ROLLUP (g)": {6: "", 2: "t5 t6"},
    "SELECT 1 id, max(s) x FROM (SELECT sum(v * 0.1::float) s FROM t GROUP BY g) s": {
        1: "t1 t2 t4"},
    "SELECT DISTINCT g id, g x FROM j": {2: "t5 t6"},
    "SELECT id, lag(v, 2, w) OVER (ORDER BY id) x FROM j": {1: "u1", 4: "t2"},
    "SELECT id, lead(v) OVER (PARTITION BY g ORDER BY id) x FROM t": {1: "t2", 4: ""},
    "SELECT id, lag(id) OVER (ORDER BY g) x FROM t": {2: "?"},
    "SELECT id, nth_value(v, 2) OVER (ORDER BY id) x FROM t": {1: "", 5: "t2"},
    "SELECT id, first_value(v) OVER (ORDER BY v DESC NULLS LAST) x FROM t": {1: "t2 t4"},
    "SELECT id, sum(v) OVER (ORDER BY id ROWS 2 PRECEDING) x FROM t": {4: "t2 t4"},
    "SELECT id, max(v) FILTER (WHERE id <> 2) OVER (ORDER BY id) x FROM t": {2: "t1", 5: "t4"},
    "SELECT id, rank() OVER (ORDER BY v) x FROM t": {1: ""},
    "SELECT DISTINCT ON (g) g id, v x FROM t ORDER BY g, t.id DESC": {1: "t4"},
    "SELECT id, v x FROM t UNION SELECT id, w - 5 FROM n": {1: "t1 u1"},
    "SELECT id, id x FROM t FULL JOIN u USING (id)": {1: "t1", 7: "u7"},
    "SELECT id, (SELECT min(w) FROM n WHERE n.id >= t.id) x FROM t": {1: "u3", 5: ""},
    "SELECT id, (SELECT greatest(w, v) FROM n WHERE n.id = 1) x FROM t": {1: "u1", 2: "t2"},
    "SELECT id, EXISTS (SELECT 1 FROM u WHERE u.id = t.id) x FROM t": {1: "u1", 5: ""},
    "SELECT id, v + 5 IN (SELECT w FROM n) x FROM t": {1: "t1 u1"},
    "SELECT id, larger(v, w) x FROM j": {1: "u1", 3: "u3"},
    "SELECT g id, sum(larger(v, coalesce(w, 0))) x FROM j WHERE id <> 3 GROUP BY g": {
        1: "t2 t4 u1"},
    "SELECT id, top(id) x FROM u": {2: "t5"},
    "SELECT id * 10 + k id, x FROM j, LATERAL (VALUES (1, v), (2, w)) p (k, x)": {
        11: "t1", 12: "u1"},
    "SELECT x id, x FROM j, unnest(ARRAY[v, w]) x WHERE id = 1": {10: "t1", 15: "u1"},
    "SELECT x id, x FROM (SELECT unnest(ARRAY[v, w]) x FROM j WHERE id = 1) s": {15: "u1"},
    "SELECT x id, x FROM (SELECT array_agg(v) a FROM t) s, unnest(a) x": {10: "?"},
    "SELECT id, x FROM j, LATERAL (SELECT least(v, w) x) s": {1: "t1", 3: "u3"},
    "WITH RECURSIVE r (id, x) AS (SELECT id, v FROM t WHERE id = 1 UNION ALL SELECT t.id, "
    "greatest(x, v + t.id) FROM r JOIN t ON t.id = r.id + 1) SELECT * FROM r": {3: "t2", 6: "t4"},
    "SELECT 1 id, max(v) x FROM t WHERE random() < 2": {1: "?"},
}  # fmt: skip
ON_DUCKDB = {
    "SELECT id, if(v > 20, v, w) x FROM j": {1: "u1", 2: "t2"},
    "SELECT id, ifnull(v, w) x FROM j": {3: "u3"},
    "SELECT g id, arg_max(v, w) x FROM j GROUP BY g": {1: "t1"},
    "SELECT g id, count_if(v > 20) x FROM j GROUP BY g": {1: "t2 t4"},
    "SELECT g id, median(id) x FROM t GROUP BY g": {1: "t2 t3"},
    "SELECT g id, last(v ORDER BY id) x FROM t GROUP BY g": {1: "t4"},
    "SELECT g id, any_value(v) x FROM t GROUP BY g": {1: "?"},
    "SELECT id, last_value(v IGNORE NULLS) OVER (ORDER BY id) x FROM t": {3: "t2"},
    "SELECT g id, v x FROM t QUALIFY row_number() OVER (PARTITION BY g ORDER BY v) = 1": {1: "t1"},
}


def build(folder, db, queries, model=MODEL, dialect="postgres"):
    for name, text in DATA.items():
        (folder / f"{name}.csv").write_text(text)
    views = (f"CREATE VIEW v{at} AS {query};" for at, query in enumerate(queries))
    project = load_project({"model.sql": "\n".join([model, *views])}, dialect=dialect)
    run(project, db, folder)
    return project


def marked(project, db, constructs):
    def ids(found):
        rows = (DATA[r.table].splitlines()[r.record - 1] for r in found.suppliers)
        named = (f"{r.table}{row[0]}" for r, row in zip(found.suppliers, rows, strict=True))
        return " ".join(named) + "?" * bool(found.unmarked)

    with our_settings(allocations=500_000), open_database(db) as engine:
        warehouse = Warehouse(engine, project)
        return {
            query: {key: ids(trace_cell(warehouse, f"v{at}.x", f"id = {key}")) for key in cells}
            for at, (query, cells) in enumerate(constructs.items())
        }


def test_constructs(db, tmp_path):
    assert marked(build(tmp_path, db, CONSTRUCTS), db, CONSTRUCTS) == CONSTRUCTS


def test_constructs_of_duckdb(tmp_path):
    db, model = tmp_path / "w.duckdb", MODEL.partition("CREATE FUNCTION")[0]
    assert marked(build(tmp_path, db, ON_DUCKDB, model, "duckdb"), db, ON_DUCKDB) == ON_DUCKDB


def test_wards(db):
    project = load_project(WARDS)
    run(project, db)
    for cell in json.loads((WARDS / "supplied.json").read_text()):
        found = trace(project, cell["cell"], cell["where"], db)
        wanted = {(record["file"], record["record"]) for record in cell["supplied"]}
        assert found.value == cell["value"]
        assert {(record.file, record.record) for record in found.suppliers} == wanted, cell["cell"]


WORKED = {
    "SELECT id, least(v, abs(id - 20)) x FROM t": ["x: LEAST(v: 10, ABS((id = 1) - 20)) → 10"],
    "SELECT id, CASE WHEN v > 99 THEN 9 WHEN v >= 10 THEN 4 WHEN v > 0 THEN 1 END x FROM t": [
        "x: CASE … WHEN v = 10 >= 10 THEN 4 … END → 4"
    ],
    "SELECT id, CASE WHEN v > 99 THEN 9 WHEN v > 50 THEN 4 ELSE 0 END x FROM t": [
        "x: CASE … WHEN v = 10 > 50 THEN … ELSE 0 END → 0"
    ],
    "SELECT g id, 2 * max(v + id) x FROM t GROUP BY g": [
        "x: 2 * (MAX(v + id) = 34) → 68",
        ": (v = 30) + (id = 4) → 34",
    ],
    "SELECT g id, min(-id) + max(CASE WHEN id = 2 THEN v ELSE 3 * id + 18 END) x "
    "FROM t GROUP BY g": [
        "x: (MIN(-id) = -4) + (MAX(CASE WHEN id = 2 THEN v ELSE 3 * id + 18 END) = 30) → 26",
        ": -(id = 4) → -4",
        ": CASE WHEN (id = 2) = 2 THEN v = 30 END → 30",
        ": CASE WHEN (id = 4) = 2 THEN … ELSE 3 * (id = 4) + 18 END → 30",
    ],
    "SELECT id, md5(v || api_key) > '' x FROM t, (SELECT 'hunter22' AS api_key) k": [
        "x: MD5((v = 10) || (api_key = '***')) > '' → true",
        "api_key: '***' → ***",
    ],
}


def test_worked_expressions(tmp_path):
    db = tmp_path / "w.duckdb"
    project = build(tmp_path, db, WORKED)
    for at, wanted in enumerate(WORKED.values()):
        found = trace(project, f"v{at}.x", "id = 1", db).worked
        assert [f"{one.column}: {one.text} → {one.value}" for one in found] == wanted


# Each takes relations (id, v) with unique ids. No value steers unless it also has a wide margin,
# and all count positively, so a small change of a record moves just the cells that it supplied.
SHAPES = [
    "SELECT id, {pair} AS v FROM {a} a FULL JOIN {b} b USING (id)",
    "SELECT a.id, {pair} AS v FROM {a} a LEFT JOIN {b} b ON b.id = a.id + 1",
    "SELECT id % 4 AS id, {total}(v) AS v FROM {a} GROUP BY 1",
    "SELECT id % 3 AS id, {total}(v) FILTER (WHERE id % 5 > 0) AS v FROM {a} GROUP BY 1",
    "SELECT a.id % 3 AS id, {total}({pair}) AS v FROM {a} a JOIN {b} b ON b.id = a.id GROUP BY 1",
    "SELECT id % 3 AS id, (array_agg(v ORDER BY id DESC))[1] AS v FROM {a} GROUP BY 1",
    "SELECT id, {total}(v) OVER (PARTITION BY id % 2 ORDER BY id ROWS 2 PRECEDING) AS v FROM {a}",
    "SELECT id, {shift} OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING) AS v FROM {a}",
    "SELECT DISTINCT ON (k) k AS id, v FROM (SELECT id n, id % 4 k, v FROM {a}) s ORDER BY k, n",
    "SELECT 2 * id AS id, v FROM {a} UNION ALL SELECT 2 * id + 1, v FROM {b}",
    "SELECT a.id, (SELECT {total}(b.v) FROM {b} b WHERE b.id < a.id) AS v FROM {a} a",
    "SELECT a.id, (SELECT {pair} FROM {b} b WHERE b.id = a.id) AS v FROM {a} a",
]
PAIRS = [
    "a.v + b.v",
    "coalesce(a.v, b.v)",
    "greatest(a.v, b.v)",
    "least(a.v, 2 * b.v)",
    "CASE WHEN a.v > 500000 THEN b.v WHEN b.v > 300000 THEN a.v + b.v ELSE a.v END",
    "CASE a.id % 2 WHEN 0 THEN a.v ELSE nullif(b.v, a.v + 0.5) END",
]
SHIFTS = ["lag(v)", "lead(v, 2, v)", "first_value(v)", "last_value(v)", "nth_value(v, 2)"]
SCORE = "CREATE VIEW score AS SELECT id, CASE WHEN v > 700000 THEN {} ELSE v END AS v FROM r3;"
NUDGE = Decimal("0.001")


def random_views(random):
    names = ["x", "y"]
    for at in range(4):
        query = random.choice(SHAPES).format(
            a=names[-1],
            b=random.choice(names),
            pair=random.choice(PAIRS),
            total=random.choice(["min", "max", "sum"]),
            shift=random.choice(SHIFTS),
        )
        names.append(f"r{at}")
        yield f"CREATE {random.choice(['VIEW', 'TABLE'])} r{at} AS {query};"


@pytest.mark.parametrize("seed", range(int(os.environ.get("LINEAGE_TRACE_SEEDS", "3"))))
def test_just_the_suppliers_move_a_cell(seed, db, tmp_path):
    random = Random(seed)
    tables = "".join(f"CREATE TABLE {name} (id int, v numeric(18, 3));" for name in "xy")
    views = "\n".join(random_views(random))
    # In the judge's model, the constant moves with the operand of its test.
    judge = duckdb.connect()
    judge.execute(tables + views.replace("TABLE", "VIEW") + SCORE.format("4 + v - round(v)"))
    for name in "xy":
        rows = [(n, random.randrange(10**6) if random.random() < 0.8 else None) for n in range(9)]
        judge.executemany(f"INSERT INTO {name} VALUES (?, ?)", rows)
        judge.table(name).write_csv(str(tmp_path / f"{name}.csv"))

    def cells():
        return dict(judge.execute("SELECT id, v FROM score WHERE v IS NOT NULL").fetchall())

    before = cells()
    moved_by = {key: set() for key in before}
    for name, n in ((name, n) for name in "xy" for n in range(9)):
        judge.execute(f"UPDATE {name} SET v = v + {NUDGE} WHERE id = {n}")
        for key, value in cells().items():
            moved_by[key] |= {(name, n + 2)} if value != before[key] else set()
        judge.execute(f"UPDATE {name} SET v = v - {NUDGE} WHERE id = {n}")

    project = load_project({"model.sql": tables + views + SCORE.format(4)})
    run(project, db, tmp_path)
    for key in random.sample(sorted(before), min(2, len(before))):
        found = trace(project, "score.v", f"id = {key}", db)
        assert {(r.table, r.record) for r in found.suppliers} == moved_by[key], (key, views)
