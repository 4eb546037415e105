"""`lineage serve`: the data dictionary, which follows the model as it is edited."""

import signal
from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

from lineage.cli.options import (
    allow_gaps_option,
    counts_option,
    end_with_gaps,
    require_model,
    settings_options,
)
from lineage.cli.output import report, tell
from lineage.model import Diagnostic
from lineage.readers.settings import Settings, database_from, existing_database, find_settings


@click.command("serve")
@settings_options(select=True, as_flags=True)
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
def command(flags: dict[str, Any], port: int, db: str | None, allow_gaps: bool) -> None:
    """Serve the data dictionary, and show each edit at once.

    \b
    Example:
      lineage serve --port 8080
    """
    from lineage.dictionary.live_model import LiveModel
    from lineage.server import serve_site
    from lineage.server.local_server import LocalServer

    context = click.get_current_context()
    is_db_given = context.get_parameter_source("db") is ParameterSource.COMMANDLINE

    def find() -> tuple[Settings, str | None]:
        settings = current_settings(flags)
        own = database_from(settings.root, settings.options.get("serve", {}).get("db"))
        return settings, db if is_db_given else own or existing_database(settings)

    stop_on_sigterm()
    end_with_gaps(serve_site(LiveModel(find), LocalServer(port), show), allow_gaps)


def current_settings(flags: dict[str, Any]) -> Settings:
    settings = find_settings(flags["models"]).overridden(**flags | {"models": ()})
    require_model(settings)
    return settings


def stop_on_sigterm() -> None:
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, usual))


def show(parts: Sequence[Diagnostic | str]) -> None:
    for part in parts:
        tell(part) if isinstance(part, str) else report([part])
