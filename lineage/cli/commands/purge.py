"""`lineage purge`: apply the retention of rejects."""

from collections.abc import Sequence

import click

from lineage.cli.options import db_option, load, settings_options
from lineage.cli.output import print_columns, print_styled, styled
from lineage.model.diagnostics import counted, first_names
from lineage.readers.settings import Settings


@click.command("purge")
@click.argument("entities", nargs=-1, metavar="[ENTITY]...")
@settings_options()
@db_option
@click.option("--dry-run", is_flag=True, help="Count what would be deleted, and change nothing.")
def command(entities: Sequence[str], settings: Settings, db: str, dry_run: bool) -> None:
    """Delete the rejects that have outlived their retention.

    Nothing else deletes one. By default it takes every entity.

    \b
    Example:
      lineage purge --dry-run
    """
    from lineage.cli.progress import watching
    from lineage.runtime.replay_and_purge import purge

    project = load(settings)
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
    files = sorted({file for one in done.values() for file in one.in_bronze})
    if loaded := sum(sum(one.in_bronze.values()) for one in done.values()):
        lines += [
            f"Bronze still holds the {'row' if loaded == 1 else 'rows'} of {loaded:,} of them, "
            f"from {styled(first_names(files, 5))}.",
            "To erase those too, take their lines out of the files, and `lineage run --replace`.",
            "Where a file is gone, delete the rows from Bronze, and `lineage run`.",
        ]
    print_styled(lines)
