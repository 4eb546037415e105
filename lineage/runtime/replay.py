"""Judging rejects again, after a rule has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from os import PathLike

from lineage.compiler.dependencies import require_followed
from lineage.db import DEFAULT_DB
from lineage.diff.entity_changes import with_orphans
from lineage.ingest import DataFile, Folders, find_files
from lineage.model import Project
from lineage.model.loading import Doubt
from lineage.runtime.bookkeeping.freshness import require_built
from lineage.runtime.context import Progress, Replayed, Request, entities_with_rejects, transaction
from lineage.runtime.deleted_rows import require_bronze, restore_lost_rows
from lineage.runtime.delivery import contents
from lineage.runtime.run import carry_out
from lineage.runtime.schedule import plan_without_loading
from lineage.runtime.vanished_files import under_loaded_names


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
    names = with_orphans([one.name for one in entities_with_rejects(project, entities)], project)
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
        plan, restored = plan_without_loading(context, tables), {}
        for name, step in plan.steps.items():
            restored[name] = restore_lost_rows(context, step.sql, files)
            require_bronze(context, step.sql)
        carry_out(context, plan)
        context.commit()
    return {
        name: replace(outcome, restored=restored[project.entities[name].table])
        for name, outcome in context.request.replayed.items()
    }
