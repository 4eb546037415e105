"""`lineage browse`: the data dictionary, with the data behind it."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from lineage.cli.commands.serve import current_settings, show, stop_on_sigterm
from lineage.cli.options import data_option, db_option, settings_options
from lineage.cli.output import print_document


@click.command("browse")
@settings_options(as_flags=True)
@db_option
@data_option
@click.option(
    "--port",
    metavar="PORT",
    default=0,
    type=click.IntRange(0, 65535),
    help="The port on 127.0.0.1. No other machine can connect.  [default: 0, any free one]",
)
@click.option("--no-open", is_flag=True, help="Only print the address, and open no browser.")
def command(
    flags: dict[str, Any], db: str, data: tuple[Path, ...], port: int, no_open: bool
) -> None:
    """Browse the rows, and click a value to see its sources.

    \b
    Example:
      lineage browse --db build/warehouse.duckdb
    """
    import threading
    import webbrowser

    from lineage.db import open_database
    from lineage.db.engine import DatabaseBusy
    from lineage.dictionary.live_model import LiveModel
    from lineage.dictionary.page_addresses import FOLDER
    from lineage.server import serve_site
    from lineage.server.browsing import Browsing
    from lineage.server.data_requests import Backend
    from lineage.server.local_server import LocalServer

    model = LiveModel(lambda: (current_settings(flags), db), data, is_browsed=True)
    site = partial(Browsing, Backend(model, db, current_settings(flags).without_secrets))
    with suppress(DatabaseBusy), open_database(db):
        pass  # a wrong path or password is told here, and not on each page
    server = LocalServer(port, is_private=True)

    def announce() -> None:
        assert server.guard
        address = f"{server.address}{FOLDER}/?token={server.guard.token}"
        print_document(f"{address}\n")
        if not no_open:  # a browser in the terminal would not return
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    stop_on_sigterm()
    serve_site(model, server, show, site, announce)
