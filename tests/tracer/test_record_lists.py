"""Records that are paged in the database, against the same read whole; and worked values."""

import os

import pytest

from lineage import load_project
from lineage.db import open_database, postgres
from lineage.db import postgres_reader as reader
from lineage.process_settings import our_settings
from lineage.tracer import query_runner
from lineage.tracer.results import Operand, Paging, Part
from lineage.tracer.trace_cell import WalkedCell, trace_cell
from lineage.tracing import Tracer
from tests.tracer.test_suppliers import CONSTRUCTS, build

SEEDS = int(os.environ.get("LINEAGE_TRACE_SEEDS", "1"))
LOSERS = {
    "SELECT g id, max(v) x FROM j GROUP BY g": (1, "t2"),
    "SELECT id, min(coalesce(w, v)) OVER (PARTITION BY g) x FROM j": (2, "t3 t5 u2"),
    "SELECT 1 id, max(m) x FROM (SELECT min(v) m FROM t GROUP BY g) s": (1, "t3 t5 t6 t7"),
    "SELECT g id, sum(v) x FROM t GROUP BY g": (1, ""),
}
OTHERS = {
    "typed in": "SELECT sum(a.v) + max(b.v) AS x FROM k AS a JOIN k AS b ON a.g = b.g",
    "keyed": "SELECT sum(v) + (SELECT min(id) FROM p) AS x FROM p WHERE id > 1",
}


def lists(warehouse, cell, where, whole):
    tables = WalkedCell(warehouse, cell, where, Paging(whole=whole), ()).tables
    pages = {(part, one.table.name): [*one.pages(part, 2)] for one in tables for part in Part}
    records = {name: [r for page in own for r in page.records] for name, own in pages.items()}
    assert all(page.total == len(records[name]) for name in pages for page in pages[name])
    return {name: sorted(map(repr, own)) for name, own in records.items()}


def test_pages_and_worked_values_agree_with_the_whole_trace(db, tmp_path, monkeypatch):
    for module in (postgres, reader):
        monkeypatch.setattr(module, "MOST_SENT", 1)
    monkeypatch.setattr(query_runner, "FEW", 1)
    constructs = [*CONSTRUCTS.items()][::-1][:SEEDS]
    project = build(tmp_path, db, dict(constructs))
    with our_settings(), open_database(db) as engine:
        for at, (query, cells) in enumerate(constructs):
            asked = Tracer(engine, project).behind(f"v{at}.x"), f"v{at}.x", f"id = {min(cells)}"
            assert lists(*asked, whole=0) == lists(*asked, whole=100), query
            whole = trace_cell(*asked)
            for worked in whole.worked:
                for value in (worked, *(p for p in worked.parts if isinstance(p, Operand))):
                    part = trace_cell(*asked, via=[value.via])
                    assert part.through[0][1].value == value.value, query
                    assert {r.place for r in part.records} <= {r.place for r in whole.records}, (
                        query
                    )


@pytest.mark.parametrize("query", OTHERS.values(), ids=OTHERS)
def test_records_without_lines_are_paged_too(db, query):
    model = f"""
        CREATE TABLE k (g int, v int); CREATE TABLE p (id int PRIMARY KEY, v int);
        CREATE VIEW s AS {query};"""
    with open_database(db, write=True) as engine:
        engine.execute(model)
        engine.execute("INSERT INTO k VALUES (1, 5), (1, 5), (1, 5), (1, NULL), (2, -9), (NULL, 1)")
        engine.execute("INSERT INTO p VALUES (1, 5), (2, 5), (3, NULL), (4, -7), (5, 1)")
        engine.commit()
    with our_settings(), open_database(db) as engine:
        asked = Tracer(engine, load_project({"m.sql": model})).behind("s.x"), "s.x", "true"
        assert lists(*asked, whole=0) == lists(*asked, whole=100)


def test_the_losers_of_min_and_max_disagree(tmp_path):
    db = tmp_path / "w.duckdb"
    project = build(tmp_path, db, LOSERS)
    with our_settings(), open_database(db) as engine:
        for at, (query, (key, lines)) in enumerate(LOSERS.items()):
            cell = f"v{at}.x"
            found = trace_cell(Tracer(engine, project).behind(cell), cell, f"id = {key}", Paging())
            lost = (r for one in found.lists if one.part is Part.DISAGREEING for r in one.records)
            assert " ".join(f"{r.table}{r.record}" for r in lost) == lines, query
