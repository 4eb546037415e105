"""`lineage replay`: judge the rejects again."""

from collections.abc import Sequence
from pathlib import Path

import click

from lineage.cli.options import data_option, db_option, load, settings_options
from lineage.cli.output import print_columns, print_styled, styled
from lineage.model.diagnostics import counted
from lineage.readers.settings import Settings


@click.command("replay")
@click.argument("entities", nargs=-1, metavar="[ENTITY]...")
@settings_options()
@data_option
@db_option
def command(entities: Sequence[str], settings: Settings, data: Sequence[Path], db: str) -> None:
    """Judge the rejects again, under the current rules.

    Those that pass enter their entity, even if Bronze no longer has them. It loads no new file.
    By default it takes every entity.

    \b
    Example:
      lineage replay stock_level
    """
    from lineage.cli.progress import watching
    from lineage.runtime.replay_and_purge import replay

    project = load(settings)
    with watching() as progress:
        done = replay(project, db, data, entities=entities, progress=progress)
    rows = [(name, one.resolved, one.superseded, one.failing) for name, one in done.items()]
    print_columns(("entity", "resolved", "superseded", "still failing"), rows, thousands=",")
    print_styled(
        styled(f"Bronze had lost {counted(one.restored, 'row')} of {name}, now read again.")
        for name, one in done.items()
        if one.restored
    )
