"""Entities: compiling many, running a large one on PostgreSQL, and adding one row to it.

python -m tests.benchmarks.entities [compiling|postgres|one_row [ROWS]]

The large one is that of the inventory example, with its mart. Runs are whole processes, and
PostgreSQL's own CPU time is counted too.
"""

import sys
import tempfile
import time
from itertools import pairwise

import psycopg

from lineage import Target, compile_project, load_project
from lineage.compiler.statements import Statements, has_statements
from lineage.transpile import get_dialect
from tests.benchmarks.measure import LINEAGE, cost, judge
from tests.benchmarks.tracing import CASES, database, write_files
from tests.readers.entities.specs import DEDUPE, entity, mapping, model, rules

FIELDS = {
    "parent": ("string", {"transform": ["trim", "upper"]}),
    "level": ("int", rules("range, min: 0", "not_null")),
    "code": ("string", rules("pattern, regex: '^[A-Z]{3}$'", "unique", on_fail="flag")),
    "price": ("decimal(12,2)", {"transform": [{"to_decimal": [12, 2]}]}),
    "day": ("date", {"transform": [{"parse_date": "ISO8601"}]}),
}


def chain_of(count):
    """Each entity refers to the one before it, and is reconciled with itself."""
    names = [f"e{number}" for number in range(count)]
    kinds, mapped = ({name: pair[at] for name, pair in FIELDS.items()} for at in (0, 1))
    orphans = {
        n: [{"rule": "referential", "via": n, "on_missing": "quarantine"}] for n in names[1:]
    }
    link = {"via": {"parent": "id"}, "cardinality": "many_to_one"}
    check = {"tolerance": 0, "on_fail": "fail"}
    return model(
        {name: entity(kinds, dedupe=DEDUPE, quality=orphans.get(name)) for name in names},
        *(mapping(name, mapped) for name in names),
        relationships=[{"name": b, "from": b, "to": a, **link} for a, b in pairwise(names)],
        reconcile=[
            {"name": name, "left": f"sum({name}.level) by id", "right": f"{name}.level", **check}
            for name in names
        ],
    )


def seconds(count):
    """In this process, since start-up would flatter the ratio."""
    text, start = chain_of(count), time.process_time()
    compile_project(load_project({"model.yaml": text}), Target.SQL)
    return time.process_time() - start


def compiling(_):
    seconds(2)
    few, many = min(seconds(10) for _ in range(3)), seconds(100)
    print(f"reading and compiling: {few:.2f} CPU s for 10 entities, {many:.2f} for 100")
    return judge("100 entities against 10", many / few, 15)


def directly(url, project, data):
    """COPY of each file, and each table's query: no journal, audit, index or account."""
    dialect = get_dialect("postgres", project, standalone=True)
    tables = (table for table in project.tables.values() if has_statements(table) and table.query)
    queries = [Statements(table, dialect).rows_sql for table in tables]
    start = time.process_time()
    with psycopg.connect(url) as connection:
        for number, file in enumerate(data.rglob("*.csv")):
            header, _, lines = file.read_text().partition("\n")
            connection.execute(f"CREATE TABLE file{number} ({header.replace(',', ' text,')} text)")
            with connection.cursor().copy(f"COPY file{number} FROM STDIN (FORMAT csv)") as copy:
                copy.write(lines)
        for number, query in enumerate(queries):
            connection.execute(f"CREATE TABLE query{number} AS {query}")
    return time.process_time() - start


def postgres(rows):
    with tempfile.TemporaryDirectory() as scratch, database("postgres", scratch) as (db, server):
        path, data = write_files(CASES["entities"], rows, scratch)
        start = server()
        run = cost(LINEAGE, "run", "-m", path, "--db", db, "--data", data).cpu + server() - start
        start = server()
        floor = directly(db, load_project(path), data) + server() - start
    return judge(f"run on PostgreSQL ({run:.1f} s) / its SQL ({floor:.1f} s)", run / floor, 2)


def one_row(rows):
    with tempfile.TemporaryDirectory() as scratch, database("duckdb", scratch) as (db, _):
        path, data = write_files(CASES["entities"], rows, scratch)
        command = (LINEAGE, "run", "-m", path, "--db", db, "--data", data)
        first, later = cost(*command).cpu, []
        header = (data / "wms_stock/2.csv").read_text().partition("\n")[0]
        for number in (3, 4, 5):
            line = f"w20,art-24{number},2026-01-01,7,1,5,ok,Imke,S1"
            (data / f"wms_stock/{number}.csv").write_text(f"{header}\n{line}\n")
            later.append(cost(*command).cpu)
    least = min(later)
    return judge(f"one new row ({least:.1f} s) / the first run ({first:.1f} s)", least / first, 0.2)


def main(name=None, rows=500_000):
    chosen = [one for one in (compiling, postgres, one_row) if name in (None, one.__name__)]
    return all([one(int(rows)) for one in chosen])  # noqa: C419


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
