"""Metrics, and the marts that can answer them."""

from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from lineage.model.diagnostics import Location
from lineage.model.quality import Settings

TIME_GRAINS = ("day", "week", "month", "quarter", "year")


@dataclass(frozen=True, slots=True, eq=False)
class Metric:
    """An aggregate of an expression over a mart's columns, or the ratio of two such metrics."""

    name: str
    location: Location
    description: str = ""
    aggregate: Literal["sum", "count", "min", "max"] | None = None
    expression: exp.Expr | None = None
    """None counts the rows."""
    ratio: tuple[str, str] | None = None
    settings: Settings = ()


@dataclass(frozen=True, slots=True)
class Mart:
    name: str
    table: str
    location: Location
    measures: tuple[str, ...]
    """The metrics that it answers."""
    dimensions: tuple[str, ...]
    date_roles: tuple[str, ...] = ()
    """Each has a dimension `<role>_<grain>` for every one of TIME_GRAINS."""
    cost: int = 1
    """Of two marts that can answer, the cheaper one does."""
    is_declared: bool = True
    """If not, this is an entity's own table, which answers when no mart does."""
    settings: Settings = ()
