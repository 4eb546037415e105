"""What a replay or a purge asks of the journals of rejects, and what it is told."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from lineage.model import Project, did_you_mean, fault
from lineage.model.quality import Entity
from lineage.runtime.bookkeeping.ledger import utc_now


@dataclass(frozen=True, slots=True)
class Replayed:
    resolved: int
    """The rejects that are now in the entity."""
    superseded: int
    """Those that pass, but lose their key to another row."""
    failing: int
    restored: int = 0
    """Rows of the entity that Bronze had lost, and that were read again from their files."""


@dataclass(frozen=True, slots=True)
class Purged:
    unresolved: int
    resolved: int
    held: int
    """Expired, but the only copy of a row that is in the entity."""
    remaining: int
    in_bronze: Mapping[str, int] = field(default_factory=dict)
    """By FILE, how many of the deleted rejects have a row that Bronze still holds."""

    @property
    def deleted(self) -> int:
        return self.unresolved + self.resolved


@dataclass(frozen=True, slots=True)
class Request:
    replay: Collection[str] = ()
    purge: Collection[str] = ()
    """Both name the tables of entities."""
    now: datetime = field(default_factory=utc_now)
    replayed: dict[str, Replayed] = field(default_factory=dict)
    purged: dict[str, Purged] = field(default_factory=dict)
    """Both are filled by entity, as the work is done."""

    def concerns(self, table: str) -> bool:
        return table in self.replay or table in self.purge


def entities_with_rejects(project: Project, names: Sequence[str]) -> list[Entity]:
    """Those that are named, or else all. Raises LineageError."""
    known = {name: one for name, one in project.entities.items() if one.quarantine and one.feeds}
    if not known:
        raise fault("no entity of this model keeps rejects", fix="name another model with -m")
    wanted = [name.lower().rpartition(".")[2] for name in names]
    for name in (name for name in wanted if name not in known):
        fix = did_you_mean(name, known, f"name one of: {', '.join(known)}")
        raise fault(f'no entity "{name}" keeps rejects', fix=fix)
    return [known[name] for name in wanted or known]
