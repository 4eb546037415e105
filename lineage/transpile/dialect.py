"""What every dialect offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, UnsupportedError
from sqlglot.generator import Generator

from lineage.model import DataType, Project
from lineage.sql.dialects import traits_of
from lineage.transpile.prepare import (
    halve_long_chains,
    is_lowered,
    native,
    prepare,
    quote_names,
    underlying,
)
from lineage.transpile.quoting import quoted_name
from lineage.transpile.unsupported import Owner, Unsupported, refusal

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
    """sqlglot's name for the engine, and ours."""

    is_standard: ClassVar[bool] = False
    """Whether sqlglot is to write standard SQL, and not its own idea of the engine's."""

    def __init__(self, project: Project, *, standalone: bool = False) -> None:
        self.project = project
        self.standalone = standalone

    def sql(self, tree: exp.Expr, owner: Owner = None, *, is_scratch: bool = False) -> str:
        """The text of a query, an expression or a statement.

        `tree` is left as it was, unless it `is_scratch`: then it is used up, and not laid out.
        `owner` gives the dialect that the tree is written in, and the place for a refusal.
        Raises LineageError with the code UnsupportedByTarget.
        """
        generator = self.generator()
        generator.pretty = not is_scratch
        try:
            lowered = self._lower(tree if is_scratch else tree.copy(), owner)
            return generator.generate(lowered, copy=False)
        except UnsupportedError as error:
            raise refusal(Unsupported(f"syntax ({error})"), self.name, owner) from None

    def lower(self, tree: exp.Expr, owner: Owner = None) -> exp.Expr:
        """A rewritten copy, to put inside a statement whose other parts have other owners."""
        lowered = self._lower(tree.copy(), owner)
        for node in lowered.walk():
            native(node)
        return lowered

    def identifier(self, name: str) -> str:
        return quoted_name(name)

    def type_sql(self, datatype: DataType) -> str:
        """The type of a column that stores such values."""
        return self._type_sql(underlying(datatype, self.project.types))

    @abstractmethod
    def support(self) -> list[Support]:
        """What all the SQL written so far needs, each object after those that it uses."""

    def generator(self) -> Generator:
        return sqlglot.Dialect.get_or_raise(None if self.is_standard else self.name).generator(
            pretty=True,
            comments=False,
            normalize_functions="lower",
            unsupported_level=ErrorLevel.RAISE,
        )

    def _lower(self, tree: exp.Expr, owner: Owner) -> exp.Expr:
        # A rewrite replaces nodes, and the root needs a place to be replaced in.
        holder = exp.Paren(this=tree)
        quote_names(holder)
        try:
            if not owner or traits_of(owner.dialect).native:
                prepare(holder, self.project.types)
                halve_long_chains(holder)
                self._rewrite(holder)
            elif owner.dialect == self.name:
                self._adopt(holder)
            elif not is_lowered(tree):
                fix = f"write the model in PostgreSQL's SQL, or in that of {self.name}"
                raise Unsupported(f"the SQL of {owner.dialect}", fix)
        except Unsupported as found:
            raise refusal(found, self.name, owner) from None
        lowered: exp.Expr = holder.this.pop()
        return lowered

    @abstractmethod
    def _type_sql(self, datatype: DataType) -> str: ...

    @abstractmethod
    def _rewrite(self, tree: exp.Expr) -> None:
        """Change a tree that means what PostgreSQL means. Raises Unsupported."""

    def _adopt(self, tree: exp.Expr) -> None:
        """Take in a tree that is written for this engine."""
        self._rewrite(tree)
