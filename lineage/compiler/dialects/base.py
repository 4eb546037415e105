"""What every dialect offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from sqlglot import exp

from lineage.compiler.dialects.marks import LOWERED
from lineage.model import DataType, Function, Project, Table

HELPER_SCHEMA = "lineage"


@dataclass(frozen=True, slots=True)
class Support:
    """An object that the rendered SQL needs, beside the model's tables."""

    kind: Literal["extension", "type", "function", "aggregate", "macro", "table macro"]
    schema: str | None
    name: str
    create: str
    drop: str
    tables: tuple[str, ...] = ()
    """The model's tables that it reads, directly or not, and that must exist before it."""


class Dialect(ABC):
    """Writes one project's SQL for one engine, and remembers what that SQL needs."""

    name: ClassVar[str]

    def __init__(self, project: Project, *, standalone: bool = False) -> None:
        self.project = project
        self.standalone = standalone

    def sql(self, tree: exp.Expr, owner: Table | Function | None = None) -> str:
        """The text of a query, an expression or a statement. `tree` is left as it was.

        `owner` gives the dialect that the tree is written in, and the place for a refusal.
        Raises LineageError with the code UnsupportedByTarget.
        """
        return self.lower(tree, owner).sql(self.name, pretty=True, identify=True, comments=False)

    def lower(self, tree: exp.Expr, owner: Table | Function | None = None) -> exp.Expr:
        """A rewritten copy, to put inside a statement whose other parts have other owners."""
        lowered = tree.copy()
        lowered.meta[LOWERED] = True
        return lowered

    @abstractmethod
    def type_sql(self, datatype: DataType) -> str:
        """The type of a column that stores such values."""

    def support(self) -> list[Support]:
        """What all the SQL written so far needs, each object after those that it uses."""
        return []
