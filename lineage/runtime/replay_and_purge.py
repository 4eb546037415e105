"""The two commands on the rejects of entities: judge them again, and delete the expired ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from os import PathLike

from lineage.compiler.rule_queries import with_orphans
from lineage.db import DEFAULT_DB
from lineage.ingest import DataFile, Folders, find_files
from lineage.model import Project, did_you_mean, fault
from lineage.model.loading import Doubt
from lineage.model.quality import Entity
from lineage.process_settings import our_settings
from lineage.runtime.bookkeeping.freshness import require_built
from lineage.runtime.bookkeeping.ledger import utc_now
from lineage.runtime.context import Progress, Purged, Replayed, Request, transaction
from lineage.runtime.reject_journal import require_bronze, restore_lost_rows
from lineage.runtime.run import carry_out
from lineage.runtime.schedule import schedule_without_loading
from lineage.runtime.stream_files import contents
from lineage.runtime.vanished_files import under_loaded_names
from lineage.sql.dependencies import require_followed


@our_settings()
def replay(
    project: Project,
    db: str | PathLike[str] = DEFAULT_DB,
    data: Folders = None,
    *,
    entities: Sequence[str] = (),
    progress: Progress | None = None,
) -> Mapping[str, Replayed]:
    """Judge the unresolved rejects under the model as it is now, and let in those that pass.

    By default those of every entity. One transaction, which also brings up to date all that is
    built from them. `data` is read only for rows of an entity that were deleted from Bronze.
    Raises LineageError.
    """
    names = with_orphans([one.name for one in _with_rejects(project, entities)], project)
    chosen = [project.entities[name] for name in names]
    tables = [entity.table for entity in chosen]
    require_followed(project, tables)
    with transaction(project, db, progress) as context:

        @cache
        def files() -> Mapping[str, Sequence[DataFile]]:
            # Only rows that were loaded before are read, so every doubt has been settled.
            engine, loaded = context.engine, context.ledger.files
            found = find_files(project.tables.values(), data, engine.each, frozenset(Doubt)).files
            return {
                name: list(under_loaded_names(contents(engine, own), loaded.get(name, {})))
                for name, own in found.items()
            }

        feeds = (feed.table for entity in chosen for feed in entity.feeds)
        require_built(context.engine, context.project, feeds)
        context.request = Request(replay=tables)
        schedule, restored = schedule_without_loading(context, tables), {}
        for name, step in schedule.steps.items():
            restored[name] = restore_lost_rows(context, step.sql, files)
            require_bronze(context, step.sql)
        carry_out(context, schedule)
        context.commit()
    return {
        name: replace(outcome, restored=restored[project.entities[name].table])
        for name, outcome in context.request.replayed.items()
    }


@our_settings()
def purge(
    project: Project,
    db: str | PathLike[str] = DEFAULT_DB,
    *,
    entities: Sequence[str] = (),
    dry_run: bool = False,
    now: datetime | None = None,
    progress: Progress | None = None,
) -> Mapping[str, Purged]:
    """Delete the rejects that are older than their retention, at `now`, and erase their bytes.

    By default those of every entity. Raises LineageError.
    """
    if now and now.tzinfo:
        now = now.astimezone(UTC).replace(tzinfo=None)
    tables = [entity.table for entity in _with_rejects(project, entities)]
    with transaction(project, db, progress, dry_run=dry_run) as context:
        require_built(context.engine, context.project, tables)  # it must apply no change
        context.request = Request(purge=tables, now=now or utc_now())
        schedule = schedule_without_loading(context, tables)
        for step in schedule.steps.values():
            require_bronze(context, step.sql)
        carry_out(context, schedule)
        purged = context.request.purged
        if not dry_run and any(outcome.deleted for outcome in purged.values()):
            context.commit()
    return purged


def _with_rejects(project: Project, names: Sequence[str]) -> list[Entity]:
    """The entities that are named, or else all. Raises LineageError."""
    known = {name: one for name, one in project.entities.items() if one.quarantine and one.feeds}
    if not known:
        raise fault("no entity of this model keeps rejects", fix="name another model with -m")
    wanted = [name.lower().rpartition(".")[2] for name in names]
    for name in (name for name in wanted if name not in known):
        fix = did_you_mean(name, known, f"name one of: {', '.join(known)}")
        raise fault(f'no entity "{name}" keeps rejects', fix=fix)
    return [known[name] for name in wanted or known]
