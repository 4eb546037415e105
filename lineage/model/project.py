"""A whole model, read and linked, with the gaps in what was followed."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from lineage.model.datatype import DataType
from lineage.model.diagnostics import Diagnostic, Location
from lineage.model.masking import masked_text
from lineage.model.table import Table
from lineage.model.versions import ScriptStep, Version

if TYPE_CHECKING:  # most models have none of these, and building the classes takes time
    from sqlglot import exp

    from lineage.model.dbt_nodes import Consumer
    from lineage.model.quality import Entity, Mart, Metric, Reconciliation
    from lineage.model.routine import Routine
    from lineage.model.workflow import Workflow


_QUOTED_SQL = re.compile(r' near ".*', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Gap:
    """A statement, function body or model whose effect on the data is not known.

    It may name tables that the project lacks, since nothing else reads or defines them.
    """

    location: Location
    reason: str
    """A sentence that holds no value from the statement."""
    fix: str = ""
    reads: tuple[str, ...] = ()
    """The tables that it names, any column of which may reach the tables that it writes."""
    writes: tuple[str, ...] = ()
    """The tables whose rows or values it could decide."""
    is_error: bool = False
    """The model is at fault; otherwise it is valid, and beyond what we follow."""
    changes_rows: bool = True
    """False if a run still gives the right rows, as beside a procedure that nothing calls."""
    reads_any: bool = False
    writes_any: bool = False
    """It builds a table's name as it runs. Linking then lists each table that this could be."""
    columns: tuple[tuple[str, str], ...] = ()
    """Tables and columns. Of a table that is named here, it decides only these columns."""
    function: str = ""
    """The function whose body this is. Linking adds the tables that call it to `writes`."""
    checksum: str = field(default="", repr=False)
    """Changes with its code, and not with its place or layout. To compare, never to show."""
    error: Diagnostic | None = field(default=None, repr=False)
    """The whole message, which may quote the statement."""

    @classmethod
    def of_error(cls, error: Diagnostic, at: Location, **known: Any) -> Self:
        """`at` stands in where the error has no place."""
        reason = masked_text(_QUOTED_SQL.sub("", error.message))
        return cls(error.location or at, reason, error.fix, is_error=True, error=error, **known)

    def as_warning(self, changes_rows: bool) -> Self:
        """For a fault in a routine, which its engine would find only if it got there."""
        return replace(self, is_error=False, error=None, changes_rows=changes_rows)

    def __hash__(self) -> int:
        return hash((self.location.line, self.reason))  # it may name a thousand tables

    def __str__(self) -> str:
        return f"{self.location}: {self.reason}"

    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.writes, *self.reads)))

    @property
    def diagnostic(self) -> Diagnostic:
        return self.error or Diagnostic(
            self.reason, self.location, self.fix, "error" if self.is_error else "warning"
        )

    @property
    def document(self) -> dict[str, Any]:
        """As JSON lists it."""
        return {
            "location": str(self.location),
            "reason": self.reason,
            "tables": self.tables,
            "reads": self.reads,
            "writes": self.writes,
            "error": self.is_error,
        }

    def decides(self, table: str, column: str | None) -> bool:
        """Whether it could decide this column of a table that it writes; with None, its rows."""
        return (table, column) in self.columns or all(table != name for name, _ in self.columns)


def name_parts(name: str) -> tuple[str | None, str]:
    """The schema and the relation of a table of which only the name is known."""
    *schema, relation = [a or b for a, b in re.findall(r'"([^"]*\.[^"]*)"|([^.]+)', name)] or [""]
    return ".".join(schema) or None, relation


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
    steps: tuple[tuple[str, ...], ...] | None = None
    """Set if its procedural code was followed. If that reads tables: the steps of its result,
    and then those of each parameter."""
    lowering: Callable[[Function, Project], exp.Query] | None = None
    """Without a body: makes one query of its code, for the tracer and for other engines."""
    reads_any: bool = False
    """It changes no table, but builds a query as it runs."""
    has_sized_result: bool = False
    """Whether a call has the sizes of `returns` even in PostgreSQL's dialect, which drops them."""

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
    routines: Mapping[str, Routine] = field(default_factory=dict)
    consumers: Mapping[str, Consumer] = field(default_factory=dict)
    """By `unique_id`."""
    gaps: tuple[Gap, ...] = ()
    """In the order of their places."""
    errors: tuple[Diagnostic, ...] = ()
    """Those that `allow_gaps` let pass. Each is also a gap."""
    versions: Mapping[str, tuple[Version, ...]] = field(default_factory=dict)
    """The writes to each table of a script. In a graph: all that are behind it, if several are."""
    steps: Mapping[str, Table] = field(default_factory=dict)
    """Tables as only the graph knows them: variables, and those that uncalled routines make."""
    not_run: tuple[Gap, ...] = ()
    """What the graph follows, and the queries of `tables` leave out."""
    lowering: Callable[[], Project] | None = field(default=None, repr=False)
    """Reads the scripts again, for `as_run`."""
    script_steps: Mapping[str, ScriptStep] = field(default_factory=dict)
    """In `as_run`: those of `tables` that are steps, in the order in which they run."""
    row_sources: Mapping[str, tuple[str, ...]] | None = None
    """Set once the steps are folded away: where the tables of `versions` take their rows from."""
    passed_over: Mapping[str, str] = field(default_factory=dict)
    """Files and folders that are no model, each with what it is instead."""
    databases: tuple[str, ...] = field(default=(), repr=False)
    """Those whose catalogs were read as the model. An address may hold a password."""
    whole: Project | None = field(default=None, repr=False)
    """For a selection: the project that it is a part of."""
    outside: frozenset[str] = frozenset()
    """For a selection: the tables that it only names. They are here as external ones."""

    @cached_property
    def as_run(self) -> Project:
        """With the steps of its scripts among its tables, and a gap for what cannot be run."""
        own = self.lowering() if self.lowering else self
        return replace(own, gaps=(*own.gaps, *own.not_run), not_run=()) if own.not_run else own

    def gaps_into(self, table: str) -> tuple[Gap, ...]:
        """Those that could decide the table's rows, or any of its columns."""
        return self._gaps_naming.get((table, "writes"), ())

    def gaps_deciding(self, table: str, column: str | None) -> tuple[Gap, ...]:
        """Those that could decide this column; with None, the table's rows."""
        gaps = self.gaps_into(table)
        return tuple(gap for gap in gaps if not gap.columns or gap.decides(table, column))

    def gaps_reading(self, table: str) -> tuple[Gap, ...]:
        """Those that may read any column of the table."""
        return self._gaps_naming.get((table, "reads"), ())

    @cached_property
    def _gaps_naming(self) -> Mapping[tuple[str, str], tuple[Gap, ...]]:
        found: dict[tuple[str, str], list[Gap]] = {}
        for gap in self.gaps:
            for role, names in (("writes", gap.writes), ("reads", gap.reads)):
                for name in set(names):
                    found.setdefault((name, role), []).append(gap)
        return {key: tuple(gaps) for key, gaps in found.items()}
