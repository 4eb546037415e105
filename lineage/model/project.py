"""A whole model, read and linked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self

from sqlglot import exp

from lineage.model.datatype import DataType
from lineage.model.diagnostics import Diagnostic, Location
from lineage.model.gaps import Gap
from lineage.model.table import Table

if TYPE_CHECKING:  # most models have none of these, and building the classes takes time
    from lineage.model.measures import Mart, Metric
    from lineage.model.quality import Entity, Reconciliation
    from lineage.model.workflow import Workflow


@dataclass(frozen=True, slots=True, eq=False)
class Parameter:
    name: str
    """Empty when the body knows it only as `$n`."""
    type: DataType | None
    default: exp.Expr | None = None
    variadic: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    """A user-defined function, or one overload of it."""

    name: str
    """Spelt like a table's name."""
    location: Location
    parameters: tuple[Parameter, ...] = ()
    returns: DataType | None = None
    """A `record` with fields for RETURNS TABLE and OUT parameters."""
    returns_set: bool = False
    body: exp.Query | None = None
    """None unless it is one SQL query that only reads."""
    language: str = "sql"
    volatility: str = "volatile"
    strict: bool = False
    aggregate: bool = False
    dialect: str = "postgres"
    search_path: tuple[str, ...] = ()
    definition: str = ""
    """The statement that creates it, as written."""
    reads: tuple[str, ...] = ()
    """Without a body: the tables that its code names."""
    calls: tuple[str, ...] = ()
    """Without a body: the model's functions that its code calls, directly or not."""

    def __deepcopy__(self, memo: object) -> Self:
        # Calls in a tree point at their function, and trees are copied often.
        return self


@dataclass(frozen=True, slots=True)
class Domain:
    """A named group of tables."""

    name: str
    tables: tuple[str, ...]
    description: str = ""
    reference: str = ""


@dataclass(frozen=True, eq=False)
class Project:
    tables: Mapping[str, Table]
    """By name. Each comes after the tables that it reads, refers to or journals."""
    functions: tuple[Function, ...] = ()
    types: Mapping[str, DataType] = field(default_factory=dict)
    """Composite types, enums and domains, each as the type that it stands for."""
    domains: tuple[Domain, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
    texts: Mapping[str, str] = field(default_factory=dict)
    """The model's files, under the names that locations use."""
    entities: Mapping[str, Entity] = field(default_factory=dict)
    reconciliations: Mapping[str, Reconciliation] = field(default_factory=dict)
    marts: Mapping[str, Mart] = field(default_factory=dict)
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    workflows: Mapping[str, Workflow] = field(default_factory=dict)
    workflow_files: frozenset[str] = frozenset()
    """Those of `texts` that hold workflows, their tools or their parts."""
    gaps: tuple[Gap, ...] = ()
    """In the order of their places."""
    errors: tuple[Diagnostic, ...] = ()
    """Those that `allow_gaps` let pass. Each is also a gap."""

    def gaps_into(self, table: str) -> tuple[Gap, ...]:
        """Those that could decide the table's rows, or any of its columns."""
        return tuple(gap for gap in self._gaps_naming.get(table, ()) if table in gap.writes)

    def gaps_deciding(self, table: str, column: str | None) -> tuple[Gap, ...]:
        """Those that could decide this column; with None, the table's rows."""
        return tuple(gap for gap in self.gaps_into(table) if gap.decides(table, column))

    def gaps_reading(self, table: str) -> tuple[Gap, ...]:
        """Those that may read any column of the table."""
        return tuple(gap for gap in self._gaps_naming.get(table, ()) if table in gap.reads)

    @cached_property
    def _gaps_naming(self) -> Mapping[str, list[Gap]]:
        found: dict[str, list[Gap]] = {}
        for gap in self.gaps:
            for name in gap.tables:
                found.setdefault(name, []).append(gap)
        return found
