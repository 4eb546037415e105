"""`lineage replay`: judge the rejects again."""

from collections.abc import Sequence
from pathlib import Path

import click

from lineage.cli.options import db_option, load, model_options


@click.command("replay")
@click.argument("entities", nargs=-1, metavar="[ENTITY]...")
@model_options
@db_option
def command(entities: Sequence[str], models: Sequence[Path], dialect: str, db: str) -> None:
    """Judge the unresolved rejects under the current rules, and let in those that pass.

    It loads no file, and needs no reject to be in Bronze still. By default it takes every entity.

    \b
    Example:
      lineage replay -m models/inventory stock_level
    """
    from lineage.cli.columns import print_columns
    from lineage.runtime.quarantine import replay

    done = replay(load(models, dialect), db, entities=entities)
    rows = [(name, one.resolved, one.superseded, one.failing) for name, one in done.items()]
    print_columns(("entity", "resolved", "superseded", "still failing"), rows)
