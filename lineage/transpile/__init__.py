"""Typed trees to one engine's SQL. A model's SQL means what PostgreSQL means, on every engine.

A tree for PostgreSQL is written nearly as it is. For the others it goes through these steps:

    reshaping   Spark, Trino          a query gets a shape that the engine can plan
    rewriting   DuckDB, Spark, Trino  an expression becomes a template, which calls macros
    inlining    Spark, Trino          each macro is written out in place, in the engine's words

A new engine is one folder with a `Dialect`, and one entry in `DIALECTS`.
"""

from collections.abc import Mapping

from lineage.model import Project, did_you_mean, fault
from lineage.transpile.dialect import Dialect, Support
from lineage.transpile.duckdb import DuckDB
from lineage.transpile.postgres import Postgres
from lineage.transpile.prepare import assignment, native
from lineage.transpile.spark import Spark
from lineage.transpile.trino import Trino

__all__ = ["DIALECTS", "Dialect", "Support", "assignment", "get_dialect", "native"]

DIALECTS: Mapping[str, type[Dialect]] = {
    "duckdb": DuckDB,
    "postgres": Postgres,
    "spark": Spark,
    "trino": Trino,
}


def get_dialect(name: str, project: Project, *, standalone: bool = False) -> Dialect:
    """A new writer of the project's SQL for one engine. Raises LineageError.

    With `standalone`, its SQL calls none of our helpers, so it suits a read-only database.
    """
    if name not in DIALECTS:
        known = f"use one of {', '.join(DIALECTS)}"
        raise fault(f'there is no dialect "{name}"', None, did_you_mean(name, DIALECTS, known))
    return DIALECTS[name](project, standalone=standalone)
