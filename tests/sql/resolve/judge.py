"""Comparing our lineage with the one that PostgreSQL's own analyser gives.

python -m tests.sql.resolve.judge 0 20000    # judge the random views of these seeds
"""

import subprocess
import sys

import psycopg
from sqlglot import exp

from lineage import load_project
from lineage.model import LineageError
from tests.sql.resolve import pg_oracle
from tests.sql.resolve.random_queries import SCHEMA, TABLES, TYPE_OF, random_view
from tests.support import postgres_program, postgres_server

BATCH = 250


def create_random_views(url, seeds):
    """The statements that PostgreSQL accepts, by view."""
    accepted = {}
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(SCHEMA)
        for seed in seeds:
            try:
                connection.execute((statement := random_view(seed)).encode())
                accepted[f"v{seed}"] = statement
            except psycopg.Error:
                continue
    return accepted


def answer_key(url):
    with psycopg.connect(url) as connection:
        return pg_oracle.answer_key(connection)[0]["tables"]


def dump(url):
    command = [postgres_program("pg_dump"), "--schema-only", url]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def differences(table, key):
    """How a linked table differs from its entry in an answer key."""
    columns = {c.name.lower(): c.reads for c in table.columns if not c.hidden}
    if list(columns) != list(key["columns"]):
        return [f"has the columns {list(columns)}, not {list(key['columns'])}"]
    found = []
    for name, reads in {**columns, None: table.row_reads}.items():
        wanted = key["columns"][name] if name else key["rows"]
        ours = {f"{r.table}.{r.column}".lower() for r in reads if r.column and not r.uncertain}
        if missing := set(wanted["must"]) - ours:
            found.append(f"{name or 'the row set'} lacks {sorted(missing)}")
        if extra := ours - {*wanted["must"], *wanted["may"]}:
            found.append(f"{name or 'the row set'} has {sorted(extra)}")
    return found


def disagreements(schema, views, key):
    """For each view on which we and the key disagree, its statement and how."""
    found = {}
    for name, statement in views.items():
        try:
            table = load_project({"schema.sql": schema, "view.sql": statement}).tables[name]
            found[statement] = differences(table, key[name])
        except LineageError as error:
            found[statement] = [diagnostic.message for diagnostic in error.diagnostics]
        except Exception as error:
            found[statement] = [repr(error)]
    return {statement: how for statement, how in found.items() if how}


def as_postgres_writes(url, names):
    """The views as pg_dump would write them."""
    with psycopg.connect(url) as connection:
        connection.execute("SET search_path = ''")
        query = "SELECT pg_get_viewdef(('public.' || %s)::regclass)"
        texts = {name: connection.execute(query, [name]).fetchone()[0] for name in names}
    return {name: f"CREATE VIEW {name} AS {text}\n" for name, text in texts.items()}


_VALUES = {
    "int": ["1", "2", "3", "NULL"],
    "text": ["'k'", "'a,k'", "'b'", "NULL"],
    "ints": ["'{1}'", "'{2,1}'", "NULL"],
    "json": ["""'{"k": 1}'""", """'{"k": [2], "a": "b"}'"""],
    "pair": ["'(1,k)'", "'(2,b)'"],
}


def insert_random_rows(connection, chooser):
    for table, columns in TABLES.items():
        for _ in range(3):
            row = ", ".join(chooser.choice(_VALUES[TYPE_OF[column]]) for column in columns)
            connection.execute(f"INSERT INTO {table} VALUES ({row})".encode())
    connection.execute("ANALYZE; SET statement_timeout = '2s'")


def compare_rows(connection, view, query):
    """Returns "same", "unusable" if the view itself fails, or how the query differs from it."""

    def rows(sql):
        return sorted(connection.execute(f"SELECT ROW(q.*)::text FROM ({sql}) AS q".encode()))

    try:
        wanted = rows(f"TABLE {view}")
    except psycopg.Error:
        return "unusable"
    query = query.transform(_row_for_postgres)
    try:
        return "same" if rows(query.sql("postgres")) == wanted else "other rows"
    except psycopg.errors.QueryCanceled:
        return "unusable"
    except psycopg.Error as error:
        return str(error).splitlines()[0]


def _row_for_postgres(node):
    """An explicit tree spells a whole row as a struct, which PostgreSQL writes as a subquery."""
    if not isinstance(node, exp.Struct):
        return node
    fields = [exp.alias_(field.expression, field.this) for field in node.expressions]
    return exp.select("whole").from_(exp.select(*fields).subquery("whole")).subquery()


def main(first, end):
    judged = wrong = 0
    with postgres_server() as port:
        for start in range(first, end, BATCH):
            with pg_oracle.scratch_database(f"postgresql://postgres@127.0.0.1:{port}") as url:
                views = create_random_views(url, range(start, min(end, start + BATCH)))
                key, rewritten = answer_key(url), as_postgres_writes(url, views)
            found = disagreements(SCHEMA, views, key) | disagreements(SCHEMA, rewritten, key)
            for statement, how in found.items():
                print(" ".join(statement.split()), *how, sep="\n  ", flush=True)
            judged, wrong = judged + len(views), wrong + len(found)
    print(f"{judged} views, each as written and as PostgreSQL rewrites it: {wrong} disagreements")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
