"""Typed trees to one engine's SQL. A model's SQL means what PostgreSQL means, on every engine.

Start at `Dialect.sql` in dialect.py. PostgreSQL gets a tree nearly as it is. For the other engines,
this is the path of `upper(name)`:

    prepare.py       gives each node a built-in type
    queries/         changes the query around it, if the engine could not run that
    expressions/     walks up from the leaves, and finds the overload `upper(text)`
    functions/       has its rule, the template `lineage.upper($1)`
    macros/          has the body of `lineage.upper`, in DuckDB's SQL
    duckdb/          stores that body as a macro, and calls it
    inline/          writes it out in place for Spark and Trino, with their own functions
    templates.py     puts the operand's finished SQL into the hole

What has no rule is refused (unsupported.py). A new function is one entry in a table of functions/.
A new engine is one `Dialect`, and one entry in `DIALECTS`.
"""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name

from lineage.model import Project, did_you_mean, fault
from lineage.transpile.dialect import Dialect, Support
from lineage.transpile.prepare import assignment, native

__all__ = ["DIALECTS", "Dialect", "Support", "assignment", "get_dialect", "native"]


def _when_used(name: str) -> Callable[..., Dialect]:
    """A run needs one engine, and importing the others takes time."""
    return lambda project, **options: resolve_name(f"{__name__}.{name}")(project, **options)


DIALECTS: Mapping[str, Callable[..., Dialect]] = {
    "duckdb": _when_used("duckdb:DuckDB"),
    "postgres": _when_used("postgres_dialect:Postgres"),
    "spark": _when_used("spark_dialect:Spark"),
    "trino": _when_used("trino_dialect:Trino"),
}


def get_dialect(name: str, project: Project, *, standalone: bool = False) -> Dialect:
    """A new writer of the project's SQL for one engine. Raises LineageError.

    With `standalone`, its SQL calls none of our helpers, so it suits a read-only database.
    """
    if name not in DIALECTS:
        known = f"use one of {', '.join(DIALECTS)}"
        raise fault(f'there is no dialect "{name}"', None, did_you_mean(name, DIALECTS, known))
    return DIALECTS[name](project, standalone=standalone)
