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
    """Delete the rejects that are older than their retention. Nothing else deletes one.

    \b
    Example:
      lineage purge -m models/inventory --dry-run
    """
    from lineage.cli.columns import print_columns
    from lineage.model.wording import counted
    from lineage.runtime.quarantine import purge

    done = purge(load(models, dialect), db, entities=entities, dry_run=dry_run)
    rows = [(name, one.unresolved, one.resolved, one.remaining) for name, one in done.items()]
    print_columns(("entity", "expired unresolved", "expired resolved", "remaining"), rows)
    total = counted(sum(one.deleted for one in done.values()), "reject")
    click.echo(
        f"\nWould delete {total}; nothing was changed." if dry_run else f"\nDeleted {total}."
    )
    if held := sum(one.held for one in done.values()):
        click.echo(
            f"Kept {counted(held, 'expired reject')}: each is the only copy of a replayed row."
        )
