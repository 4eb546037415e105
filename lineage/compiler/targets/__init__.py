"""A model as files for another tool. A new target is one module and one member of `Target`."""

import hashlib
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib import import_module

from lineage.compiler.targets.folder import signed
from lineage.model import Project


class Target(StrEnum):
    """Each names a module here, with a function `artifacts(project, dialect)`."""

    SQL = "sql"
    SQLMESH = "sqlmesh"
    DBT = "dbt"
    CUBE = "cube"
    CWL = "cwl"


@dataclass(frozen=True, slots=True)
class Artifact:
    path: str
    """Relative, with forward slashes."""
    content: str
    kind: str

    @property
    def checksum(self) -> str:
        """The SHA-256 of the content in UTF-8."""
        return hashlib.sha256(self.content.encode()).hexdigest()


def compile_project(
    project: Project, target: Target = Target.SQL, dialect: str = "duckdb"
) -> tuple[Artifact, ...]:
    """The files that build the project with another tool. Needs no database.

    Raises LineageError with all that the target or the dialect cannot express.
    """
    made = import_module(f"{__name__}.{Target(target)}").artifacts(project, dialect)
    return tuple(replace(one, content=signed(one.path, one.content, target)) for one in made)
