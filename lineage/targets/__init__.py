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
    project = _as_built_by(Target(target), project)
    made = import_module(f"{__name__}.{Target(target)}").artifacts(project, dialect)
    return tuple(replace(one, content=signed(one.path, one.content, target)) for one in made)


@our_settings()
def omissions(
    project: Project, target: Target = Target.SQLMESH, dialect: str = "duckdb"
) -> tuple[Diagnostic, ...]:
    """A warning for each part of the model that the files of `compile_project` leave out."""
    from lineage.targets.left_out import left_out
    from lineage.transpile import get_dialect

    project = _as_built_by(Target(target), project)
    return left_out(project, Target(target), get_dialect(dialect, project).name)


def _as_built_by(target: Target, project: Project) -> Project:
    """dbt and SQLMesh build each table from one query, so they cannot run a script's versions."""
    if target is Target.SQL:
        return project.as_run
    if target in (Target.DBT, Target.SQLMESH) and any(g.changes_rows for g in project.not_run):
        if project.as_run.script_steps:
            fix = "compile the script with --target sql, or build it with `lineage run`"
            gaps = tuple(replace(gap, fix=fix) for gap in project.not_run)
            require_followed(replace(project, not_run=gaps, lowering=None))
        return project.as_run
    return project
