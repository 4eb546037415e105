"""`lineage purge`: apply the retention of rejects."""

from collections.abc import Sequence
from pathlib import Path

import click

from lineage.cli.options import db_option, load, model_options


@click.command("purge")
@click.argument("entities", nargs=-1, metavar="[ENTITY]...")
@model_options
@db_option
@click.option("--dry-run", is_flag=True, help="Count what would be deleted, and change nothing.")
def command(
    entities: Sequence[str], models: Sequence[Path], dialect: str, db: str, dry_run: bool
) -> None:
    """Delete the rejects that have outlived their retention.

    Nothing else deletes one. By default it takes every entity.

    \b
    Example:
      lineage purge --dry-run
    """
    from lineage.cli.columns import print_columns
    from lineage.cli.output import print_styled
    from lineage.cli.progress import watching
    from lineage.model.wording import counted
    from lineage.runtime.purging import purge

    project = load(models, dialect)
    with watching() as progress:
        done = purge(project, db, entities=entities, dry_run=dry_run, progress=progress)
    rows = [(name, one.unresolved, one.resolved, one.remaining) for name, one in done.items()]
    print_columns(
        ("entity", "expired unresolved", "expired resolved", "remaining"), rows, thousands=","
    )
    total = counted(sum(one.deleted for one in done.values()), "reject")
    lines = ["", f"Would delete {total}; nothing was changed." if dry_run else f"Deleted {total}."]
    if held := sum(one.held for one in done.values()):
        lines += [f"Kept {counted(held, 'expired reject')}: each is a replayed row's only copy."]
    print_styled(lines)
