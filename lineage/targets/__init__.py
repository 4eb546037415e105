"""A model as files for another tool. A new target is one module and one member of `Target`."""

from dataclasses import replace
from enum import StrEnum
from importlib import import_module

from lineage.model import Diagnostic, Project, fault
from lineage.process_settings import our_settings
from lineage.sql.dependencies import require_followed
from lineage.targets.write_artifacts import Artifact, signed

__all__ = ["Artifact", "Target", "compile_project", "omissions"]


class Target(StrEnum):
    """Each names a module here, with a function `artifacts(project, dialect)`."""

    SQL = "sql"
    SQLMESH = "sqlmesh"
    DBT = "dbt"
    CUBE = "cube"
    CWL = "cwl"


@our_settings(allocations=10_000)
def compile_project(
    project: Project,
    target: Target = Target.SQLMESH,
    dialect: str = "duckdb",
    catalog: object = None,
) -> tuple[Artifact, ...]:
    """The files that build the project with another tool. Needs no database.

    Raises LineageError with all that the target or the dialect cannot express. What it can
    do without is not an error: see `omissions`.
    """
    if catalog is not None:
        raise fault("a catalog is not supported", fix="leave `catalog` out; no target needs one")
    require_followed(project)
    made = import_module(f"{__name__}.{Target(target)}").artifacts(project, dialect)
    return tuple(replace(one, content=signed(one.path, one.content, target)) for one in made)


@our_settings()
def omissions(
    project: Project, target: Target = Target.SQLMESH, dialect: str = "duckdb"
) -> tuple[Diagnostic, ...]:
    """A warning for each part of the model that the files of `compile_project` leave out."""
    from lineage.targets.left_out import left_out
    from lineage.transpile import get_dialect

    return left_out(project, Target(target), get_dialect(dialect, project).name)
