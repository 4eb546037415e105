"""`lineage serve`: the data dictionary, rebuilt whenever the model changes."""

from pathlib import Path

import click

from lineage.cli.options import (
    allow_gaps_option,
    counts_option,
    end_with_gaps,
    model_options,
    require_model,
)
from lineage.cli.output import tell


@click.command("serve")
@model_options
@click.option(
    "--port",
    metavar="PORT",
    default=8000,
    show_default=True,
    type=click.IntRange(1, 65535),
    help="The port on 127.0.0.1. No other machine can connect.",
)
@counts_option
@allow_gaps_option
def command(
    models: tuple[Path, ...], dialect: str, port: int, db: str | None, allow_gaps: bool
) -> None:
    """Serve the data dictionary, and rebuild it on each edit.

    \b
    Example:
      lineage serve --port 8080
    """
    from lineage.server import serve_site

    require_model(models)
    end_with_gaps(serve_site(models, dialect, db, port, tell), allow_gaps)
