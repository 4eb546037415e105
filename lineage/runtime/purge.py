"""Deleting the rejects that have outlived their retention."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from os import PathLike

from lineage.db import DEFAULT_DB
from lineage.model import Project
from lineage.runtime.bookkeeping.freshness import require_built
from lineage.runtime.bookkeeping.ledger import utc_now
from lineage.runtime.context import Progress, Purged, Request, entities_with_rejects, transaction
from lineage.runtime.deleted_rows import require_bronze
from lineage.runtime.run import carry_out
from lineage.runtime.schedule import plan_without_loading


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
    tables = [entity.table for entity in entities_with_rejects(project, entities)]
    with transaction(project, db, progress, dry_run=dry_run) as context:
        require_built(context.engine, context.project, tables)  # it must apply no change
        context.request = Request(purge=tables, now=now or utc_now())
        plan = plan_without_loading(context, tables)
        for step in plan.steps.values():
            require_bronze(context, step.sql)
        carry_out(context, plan)
        purged = context.request.purged
        if not dry_run and any(outcome.deleted for outcome in purged.values()):
            context.commit()
    return purged
