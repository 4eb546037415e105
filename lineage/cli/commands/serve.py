"""`lineage serve`: the data dictionary, rebuilt whenever the model changes."""

import click

from lineage.cli.options import (
    allow_gaps_option,
    counts_option,
    end_with_gaps,
    require_model,
    settings_options,
)
from lineage.cli.output import tell
from lineage.readers.settings import Settings


@click.command("serve")
@settings_options(select=True)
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
def command(settings: Settings, port: int, db: str | None, allow_gaps: bool) -> None:
    """Serve the data dictionary, and rebuild it on each edit.

    \b
    Example:
      lineage serve --port 8080
    """
    from lineage.server import serve_site

    require_model(settings)
    end_with_gaps(serve_site(settings, db, port, tell), allow_gaps)
