"""Running the output of `lineage compile` on an engine, with the Bronze rows of a DuckDB run."""

import re

import pytest
from sqlglot import exp

from lineage import load_project, run
from lineage.db import open_database
from lineage.targets import Target, compile_project
from lineage.transpile import get_dialect
from tests.clusters import differences

_STATEMENT = {
    "spark": re.compile(r"(?:--.*|'(?:[^'\\]|\\[\s\S])*'|[^';])+(?=;)"),
    "trino": re.compile(r"(?:--.*|'[^']*'|[^';])+(?=;)"),
}

_TABLE = """
CREATE VIEW keys.v AS SELECT 1 AS id;
CREATE TABLE keys.t (id int PRIMARY KEY, up int REFERENCES keys.{} (id), n int NOT NULL);
INSERT INTO keys.t SELECT a, b::int, c::int FROM keys.v, (VALUES {}) AS given (a, b, c);
"""
_VIEW = """
keys:
  schema: keys
  tables:
    w:
      create: {{type: view, select: "{} AS k", from: keys.t}}
      primary_key: [k]
"""
_SOUND = "(1, 1, 0), (2, NULL, 0)"
KEY_CASES = {
    "sound, with a late key": ("t", _SOUND, "id", ""),
    "sound, with a key to a view": ("v", _SOUND, "id", ""),
    "a late key": ("t", "(1, 2, 0)", "id", "foreign key"),
    "a key to a view": ("v", "(1, 2, 0)", "id", "foreign key"),
    "a repeated key": ("v", "(1, 1, 0), (1, 1, 1)", "id", "duplicate"),
    "a NULL": ("v", "(1, 1, NULL)", "id", "not.null"),
    "a view's repeated key": ("v", _SOUND, "n", "duplicate"),
    "a view's NULL key": ("v", _SOUND, "up", "not null"),
}
"""The table that `t` refers to, the rows of `t`, the key of a view of it, and the error."""


def check_keys(case, engine, ask):
    """Run the script of one of KEY_CASES, where there is no schema `keys`."""
    parent, rows, key, error = KEY_CASES[case]
    project = load_project({"m.sql": _TABLE.format(parent, rows), "m.yaml": _VIEW.format(key)})
    [script] = compile_project(project, Target.SQL, engine)
    listed = statements(project, engine) if engine in _STATEMENT else [script.content]
    if error:
        # An engine may quote the statement, so only the first line of its message counts.
        with pytest.raises(Exception, match=rf"(?i)\A.*{error}"):
            list(map(ask, listed))
    else:
        list(map(ask, listed))
        assert sorted(k for (k,) in ask("SELECT k FROM keys.w")) == [1, 2]


def statements(project, engine):
    [script] = compile_project(project, Target.SQL, engine)
    return [re.sub(r"^\s*(--.*\n)?", "", s) for s in _STATEMENT[engine].findall(script.content)]


def script_differences(folder, engine, ask, scratch):
    """How the tables that the script builds differ from those of `lineage run` on DuckDB."""
    project = load_project(folder)
    dialect = get_dialect(engine, project)

    def name(table):
        return ".".join(map(dialect.identifier, table.name.split(".")))

    def rows_of(table, columns):
        listed = ", ".join(dialect.identifier(column.name) for column in columns)
        return ask(f"SELECT {listed} FROM {name(table)}")

    run(project, scratch / "warehouse.duckdb")
    loaded = {f"CREATE TABLE {name(t)} (": t for t in project.tables.values() if t.loading}
    with open_database(scratch / "warehouse.duckdb") as duckdb:
        for statement in statements(project, engine):
            ask(statement)
            table = loaded.get(statement.partition("\n")[0])
            if table and duckdb.count(table.name):
                ask(f"INSERT INTO {name(table)} {_bronze(table, duckdb, dialect)}")
        return differences(project, rows_of, duckdb, leaving_out={"run_id"})


def _bronze(table, duckdb, dialect):
    rows = duckdb.rows(f"SELECT CAST(COLUMNS(*) AS TEXT) FROM {table.name}")
    texts = ([exp.convert(value) for value in row] for row in rows)
    values = ", ".join(f"({', '.join(map(dialect.sql, row))})" for row in texts)
    names = [f"c{at}" for at in range(len(table.columns))]
    types = (dialect.type_sql(column.stored_type) for column in table.columns)
    casts = ", ".join(f"CAST({name} AS {kind})" for name, kind in zip(names, types, strict=True))
    return f"SELECT {casts} FROM (VALUES {values}) AS given ({', '.join(names)})"
