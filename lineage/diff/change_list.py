"""What a plan is made of."""

from dataclasses import dataclass
from enum import StrEnum

from lineage.graph.column_graph import Node
from lineage.model import Gap, Location


class ChangeClass(StrEnum):
    """From the mildest to the most severe."""

    ADDITIVE = "additive"
    WIDENING = "widening"
    RENAME = "rename"
    RESTATING = "restating"
    BREAKING = "breaking"

    @property
    def severity(self) -> int:
        return list(ChangeClass).index(self)


@dataclass(frozen=True, slots=True)
class Change:
    change_class: ChangeClass
    subject: str
    """A kind and a name, as in `column:silver.meter.level`."""
    detail: str
    entity: str | None = None
    """The table or entity that it belongs to."""
    location: Location | None = None
    before: str = ""
    after: str = ""
    affects: tuple[str, ...] = ()
    """The changed columns and all that lie downstream, in the order of building."""
    gaps: tuple[Gap, ...] = ()
    """Those that read or write a table which it affects, so that `affects` is a guess there."""


@dataclass(frozen=True, slots=True)
class Finding:
    """A change as a comparison reports it, before its consequences are followed."""

    change: Change
    nodes: tuple[Node, ...] = ()
    """Where it takes effect."""
    in_old: bool = False
    """The nodes are gone, so only the old graph knows what read them."""
    backfill: tuple[str, ...] | None = ()
    """What must be rebuilt; None for every stored table that it affects."""
    replay: tuple[str, ...] = ()
    """What has rejected rows that may now pass."""


@dataclass(frozen=True, slots=True)
class Scope:
    entities: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Plan:
    changes: tuple[Change, ...]
    """The most severe first."""
    backfill_scope: Scope
    replay_scope: Scope
    downstream_impact: tuple[str, ...]
    """Every column that any change affects."""
    gaps: tuple[Gap, ...] = ()
    """The new side's, and the old side's errors."""

    @property
    def has_changes(self) -> bool:
        return bool(self.changes)

    @property
    def breaking(self) -> tuple[Change, ...]:
        return self.at_least(ChangeClass.BREAKING)

    def at_least(self, change_class: ChangeClass) -> tuple[Change, ...]:
        return tuple(c for c in self.changes if c.change_class.severity >= change_class.severity)
