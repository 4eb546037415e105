"""What a command asks of the journals of rejects, beyond what every run does."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


@dataclass(frozen=True, slots=True)
class Replayed:
    resolved: int
    """The rejects that are now in the entity."""
    superseded: int
    """Those that pass, but lose their key to another row."""
    failing: int


@dataclass(frozen=True, slots=True)
class Purged:
    unresolved: int
    resolved: int
    held: int
    """Expired, but the only copy of a row that is in the entity."""
    remaining: int

    @property
    def deleted(self) -> int:
        return self.unresolved + self.resolved


@dataclass(frozen=True, slots=True)
class Errand:
    replay: Collection[str] = ()
    purge: Collection[str] = ()
    """Both name the tables of entities."""
    now: datetime = field(default_factory=utc_now)
    replayed: dict[str, Replayed] = field(default_factory=dict)
    purged: dict[str, Purged] = field(default_factory=dict)
    """Both are filled by entity, as the work is done."""

    def concerns(self, table: str) -> bool:
        return table in self.replay or table in self.purge
