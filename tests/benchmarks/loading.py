"""Loading files with FILE and RECORD, against the engine's bare read of them, in CPU time.

python -m tests.benchmarks.loading [--size 0.2] [--keep FOLDER] [CASE...]

Without a case, those of TARGETS run. `all` runs every one. `memory` loads three times the rows.
"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.measure import LINEAGE, cost, judge

DUCKDB = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.argv[2]).close()"
COPY = """
import psycopg, sys
with psycopg.connect(sys.argv[1]) as server, open(sys.argv[3], "rb") as file:
    server.execute(f"CREATE TABLE bare ({sys.argv[2]})")
    with server.cursor().copy("COPY bare FROM STDIN (FORMAT csv, HEADER)") as copy:
        while chunk := file.read(1 << 20):
            copy.write(chunk)
"""
SAVE_AS = "import sys, pathlib; p = pathlib.Path(sys.argv[1]); p.write_bytes({})"

AMOUNT = "(hash(i) % 100000000 / 100)::decimal(12, 2)"
MOMENT = "(TIMESTAMP '2015-01-01' + to_seconds((hash(i) % 300000000)::bigint))"
BIRTH = "(DATE '1925-01-01' + (hash(i) % 36500)::int)"
CLIMATE = {
    "tmmx": ("float", "round(250 + hash(i) % 6000 / 100, 2)"),
    "date": ("date", "DATE '2000-01-01' + (i // 30000)::int"),
    "zcta": ("int", "10000 + i % 30000"),
}
KEY = "primary_key: [zcta, date]"
NO_INDEX = "index: explicit"
"""A column named `date` would otherwise get an index, which COPY's table does not have."""


def beside(written, value):
    """A column under test, beside a number and a name."""
    return {"id": ("int", "i"), "name": ("text", "'name ' || i % 1000"), "value": (written, value)}


def computed(written, code, reads="parameters: [value]"):
    return f'{{made: {{type: {written}, source: {{type: compute, {reads}, code: "{code}"}}}}}}'


class Case(NamedTuple):
    columns: dict
    """Each one's type, and DuckDB's SQL for its value in row `i`."""
    rows: int = 2_000_000
    limit: float = 3
    file: str = "t.csv"
    written: str = ""
    """Options of the COPY that writes the file."""
    read: str = ""
    """Options of the bare read."""
    saved: str = ""
    """Python for other bytes of the file `p`."""
    computed: str = ""
    keys: str = ""
    work: str = "run"


MANY = Case(beside("float", AMOUNT), 200_000, file="t", written="PARTITION_BY part")
WIDE = {
    f"c{n}": [("int", f"hash(i, {n}) % 100000"), ("float", AMOUNT.replace("(i)", f"(i, {n})")),
              ("date", BIRTH.replace("(i)", f"(i, {n})")), ("text", f"'k' || hash(i, {n}) % 999")
              ][n % 4]
    for n in range(300)
}  # fmt: skip
TARGETS = {
    "plain": Case(CLIMATE, 5_000_000, 5, keys=KEY),
    "commas": Case(
        beside("float", f"replace({AMOUNT}::text, '.', ',')"),
        written="DELIMITER ';'",
        read=", decimal_separator = ','",
    ),
    "timestamps": Case(
        beside("timestamp", f"strftime({MOMENT}, '%m/%d/%Y %H:%M:%S')"),
        read=", timestampformat = '%m/%d/%Y %H:%M:%S'",
    ),
    "computed": Case(
        beside("float", AMOUNT), 1_000_000, 4, computed=computed("float", "{1} * 1.8 + 32")
    ),
    "jsonl": Case(beside("float", AMOUNT), file="t.jsonl"),
    "files": MANY,
    "introspect": Case(WIDE, 20_000, work="introspect"),
    "postgres": Case(CLIMATE, limit=2.5, keys=NO_INDEX, work="postgres"),
    "postgres-key": Case(CLIMATE, limit=2.5, keys=f"{KEY}, {NO_INDEX}", work="postgres"),
    "incremental": MANY._replace(limit=2, work="incremental"),
}
ACCENTED = beside("text", "'Zoë Müller ' || i")
CASES = TARGETS | {
    "thousands": Case(beside("numeric", f"format('{{:,.2f}}', {AMOUNT}::double)")),
    "currency": Case(beside("numeric", f"format('(${{:,.2f}})', {AMOUNT}::double)")),
    "numeric": Case(beside("numeric", AMOUNT)),
    "missing": Case(beside("int", "if(i % 7, i::text, 'NA')"), read=", nullstr = 'NA'"),
    "whole-floats": Case(beside("int", "i || '.0'")),
    "exponents": Case(beside("float", f"format('{{:.8E}}', {AMOUNT}::double)")),
    "births": Case(beside("date", f"strftime({BIRTH}, '%d.%m.%Y')")),
    "month-names": Case(beside("date", f"upper(strftime({BIRTH}, '%d%b%Y'))")),
    "am-pm": Case(beside("timestamp", f"strftime({MOMENT}, '%-m/%-d/%Y %-I:%M:%S %p')")),
    "zones": Case(beside("timestamptz", f"{MOMENT} || ['.25+02:00', ' UTC', ''][i % 3 + 1]")),
    "date-format": Case(
        beside("timestamp", f"strftime({MOMENT}, '%Y%m%d%H%M%S')"),
        keys="date_format: '%Y%m%d%H%M%S'",
    ),
    "times": Case(beside("time", f"{MOMENT}::time")),
    "intervals": Case(beside("interval", "to_seconds((hash(i) % 200000)::int)")),
    "booleans": Case(beside("boolean", "i % 3 = 0")),
    "uuids": Case(beside("uuid", "md5(i::text)::uuid")),
    "arrays": Case(beside("'int[]'", "'{' || i || ',' || i % 7 || '}'")),
    "json": Case(beside("jsonb", "json_object('a', i, 'b', ['x', 'y'])")),
    "newlines": Case(beside("text", "'a \"b\"' || chr(10) || i")),
    "crlf": Case(ACCENTED, saved="b'\\xef\\xbb\\xbf' + p.read_bytes().replace(b'\\n', b'\\r\\n')"),
    "latin-1": Case(
        ACCENTED, saved="p.read_text().encode('latin-1')", read=", encoding = 'latin-1'"
    ),
    "utf-16": Case(ACCENTED, saved="p.read_text().encode('utf-16')", read=", encoding = 'utf-16'"),
    "gzip": Case(CLIMATE, file="t.csv.gz"),
    "parquet": Case(CLIMATE | beside("timestamp", MOMENT), file="t.parquet"),
    "nested-jsonl": Case(beside("jsonb", "{'a': i, 'b': ['x', 'y']}"), 500_000, file="t.jsonl"),
    "wide": Case(WIDE, 20_000),
    "journaled": Case(
        CLIMATE | {"zcta": ("int", "10000 + i % 30000 - (i % 1000 = 1)::int")},
        limit=5,
        keys=KEY + ", invalid.records: {action: insert, target: {schema: audit}}",
    ),
    "again": Case(CLIMATE, 5_000_000, keys=KEY, work="again"),
    "computed-text": Case(
        beside("text", "md5(i::text)"),
        1_000_000,
        4,
        computed=computed("text", "{1}[:8].upper() + '-' + {1}[-2:]"),
    ),
    "computed-date": Case(
        beside("text", f"strftime({BIRTH}, '%Y%m%d')"),
        1_000_000,
        4,
        computed=computed("date", "datetime.strptime({1}, '%Y%m%d').date()", "columns: [value]"),
    ),
    "memory": Case(CLIMATE, 5_000_000, 1.25, keys=KEY, work="memory"),
}


def prepare(folder, case, size):
    """In other processes, since a child's peak memory starts from its parent's."""
    path = folder / "data" / case.file
    if path.exists():
        return folder
    path.parent.mkdir(parents=True)
    columns = [f"{{{name}: {written}}}" for name, (written, _) in case.columns.items()]
    columns += filter(None, [case.computed])
    model = f"d: {{tables: {{t: {{columns: [{', '.join(columns)}], {case.keys}}}}}}}"
    (folder / "model.yaml").write_text(model)
    values = [f"{value} AS {name}" for name, (_, value) in case.columns.items()]
    values += ["i // 100 AS part"] * (case.file == "t")
    rows = f"SELECT {', '.join(values)} FROM range({int(case.rows * size)}) AS rows (i)"
    options = case.written and f"({case.written})"
    cost(sys.executable, "-c", DUCKDB, ":memory:", f"COPY ({rows}) TO '{path}' {options}")
    if case.saved:
        cost(sys.executable, "-c", SAVE_AS.format(case.saved), path)
    return folder


def fresh(folder):
    (folder / "db.duckdb").unlink(missing_ok=True)
    return folder / "db.duckdb"


def load(folder, *options):
    return cost(LINEAGE, "run", "-m", folder, "--db", fresh(folder), *options)


def read_bare(folder, case):
    reader = {"t.jsonl": "read_json", "t.parquet": "read_parquet"}.get(case.file, "read_csv")
    path = folder / "data" / ("t/*/*.csv" if case.file == "t" else case.file)
    statement = f"CREATE TABLE t AS FROM {reader}('{path}'{case.read})"
    return cost(sys.executable, "-c", DUCKDB, fresh(folder), statement)


def on_postgres(folder, case):
    """Each with the time of the server's processes, which it adds to its own when they end."""
    import psycopg

    from tests.support import postgres_server

    with ExitStack() as stack:
        url = f"postgresql://postgres@127.0.0.1:{stack.enter_context(postgres_server())}/postgres"
        server = stack.enter_context(psycopg.connect(url, autocommit=True))
        pid = server.execute("SELECT pg_read_file('postmaster.pid')").fetchone()[0].split()[0]

        def with_server(*command):
            before = ended(pid)
            used = cost(*command).cpu
            while server.execute(f"SELECT {OTHER_CLIENTS} FROM pg_sleep(0.2)").fetchone()[0]:
                pass
            return used + ended(pid) - before

        columns = ", ".join(f"{name} {written}" for name, (written, _) in case.columns.items())
        columns += ", PRIMARY KEY (zcta, date)" * (KEY in case.keys)
        bare = with_server(sys.executable, "-c", COPY, url, columns, folder / "data/t.csv")
        return bare, with_server(LINEAGE, "run", "-m", folder, "--db", url)


OTHER_CLIENTS = "(SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend')"


def ended(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[15:17]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure(folder, case, size):
    """The floor and our figure."""
    match case.work:
        case "postgres":
            return on_postgres(folder, case)
        case "incremental":
            return load(folder).cpu, load(folder, "--incremental").cpu
        case "memory":
            sizes = folder, prepare(folder.with_name("triple"), case, 3 * size)
            return [load(each, "--memory-limit", "200MB").megabytes for each in sizes]
        case "introspect":
            ours = cost(LINEAGE, "introspect", folder / "data" / case.file)
        case "again":
            load(folder)
            ours = cost(LINEAGE, "run", "-m", folder, "--db", folder / "db.duckdb")
        case _:
            ours = load(folder)
    return read_bare(folder, case).cpu, ours.cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(TARGETS))
    parser.add_argument("--size", type=float, default=1, help="times the usual number of rows")
    parser.add_argument("--runs", type=int, default=3, help="of which the cheapest counts")
    parser.add_argument("--keep", type=Path, help="where the inputs stay, for profiling")
    given = parser.parse_args()
    verdicts = []
    for name in CASES if given.cases == ["all"] else given.cases:
        case = CASES[name]
        with tempfile.TemporaryDirectory() as scratch:
            folder = prepare(Path(given.keep or scratch, name), case, given.size)
            pairs = [measure(folder, case, given.size) for _ in range(given.runs)]
            fresh(folder)
        floor, ours = map(min, zip(*pairs, strict=True))
        verdicts.append(judge(f"{name}, {ours:.2f} against {floor:.2f}", ours / floor, case.limit))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
