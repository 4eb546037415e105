"""Running the output of `lineage compile` on an engine, with the Bronze rows of a DuckDB run."""

import re

from sqlglot import exp

from lineage import load_project, run
from lineage.compiler.dialects import get_dialect
from lineage.compiler.targets import Target, compile_project
from lineage.runtime.engines import open_database
from tests.clusters import differences

_STATEMENT = {
    "spark": re.compile(r"(?:--.*|'(?:[^'\\]|\\[\s\S])*'|[^';])+(?=;)"),
    "trino": re.compile(r"(?:--.*|'[^']*'|[^';])+(?=;)"),
}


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
