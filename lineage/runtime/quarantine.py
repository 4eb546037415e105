"""Judging rejects again, and applying their retention."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from os import PathLike

from lineage.graph.plan.rules import with_orphans
from lineage.model import Project, did_you_mean, fault
from lineage.model.quality import Entity
from lineage.runtime.engines import DEFAULT_DB
from lineage.runtime.quality.requests import Errand, Purged, Replayed, utc_now
from lineage.runtime.running import run_errand

__all__ = ["Purged", "Replayed", "purge", "replay"]


def replay(
    project: Project, db: str | PathLike[str] = DEFAULT_DB, *, entities: Sequence[str] = ()
) -> Mapping[str, Replayed]:
    """Judge the unresolved rejects under the model as it is now, and let in those that pass.

    By default those of every entity. One transaction, which loads no file, and which also brings
    up to date all that is built from them. Raises LineageError.
    """
    names = with_orphans([entity.name for entity in _chosen(project, entities)], project)
    errand = Errand(replay={project.entities[name].table for name in names})
    run_errand(project, db, errand)
    return errand.replayed


def purge(
    project: Project,
    db: str | PathLike[str] = DEFAULT_DB,
    *,
    entities: Sequence[str] = (),
    dry_run: bool = False,
    now: datetime | None = None,
) -> Mapping[str, Purged]:
    """Delete the rejects that are older than their retention, at `now`. Raises LineageError."""
    if now and now.tzinfo:
        now = now.astimezone(UTC).replace(tzinfo=None)
    errand = Errand(purge={one.table for one in _chosen(project, entities)}, now=now or utc_now())
    run_errand(project, db, errand, dry_run=dry_run)
    return errand.purged


def _chosen(project: Project, names: Sequence[str]) -> list[Entity]:
    known = {name: one for name, one in project.entities.items() if one.quarantine and one.feeds}
    if not known:
        raise fault("no entity of this model keeps rejects", fix="name another model with -m")
    wanted = [name.lower().removeprefix("silver.") for name in names]
    for name in (name for name in wanted if name not in known):
        fix = did_you_mean(name, known, f"name one of: {', '.join(known)}")
        raise fault(f'no entity "{name}" keeps rejects', fix=fix)
    return [known[name] for name in wanted or known]
