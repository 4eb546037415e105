"""`lineage introspect`: a Bronze model for data files."""

import shlex
from pathlib import Path
from typing import Any

import click

from lineage.cli.output import print_document, report, tell
from lineage.model import Loading


@click.command("introspect")
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--domain", default="bronze", show_default=True, help="The name of the domain.")
@click.option("--header/--no-header", default=None, help="Whether the files name their columns.")
@click.option("--encoding", help="Such as utf-8 or shift_jis.")
@click.option("--delimiter", help="The character between fields.")
@click.option("--date-format", help="A strptime format, which settles 03/04/2021.")
@click.option("--decimal-mark", type=click.Choice([".", ","]), help="Settles 1,234.")
def command(files: tuple[Path, ...], domain: str, **settings: Any) -> None:
    """Print a Bronze model with one table for each file.

    Types come from the whole file. Settings are taken from each file unless they are given.

    \b
    Example:
      lineage introspect data/*.csv > models/bronze.yaml
    """
    from lineage.ingest.introspection import introspect
    from lineage.readers.domain.loaded_tables import write_loaded_tables

    if settings["delimiter"] in ("\\t", "tab"):
        settings["delimiter"] = "\t"
    found = introspect(files, Loading(**settings, has_settings=True))
    report(found.warnings)
    print_document(write_loaded_tables(domain, found.tables))
    folder, here = found.data_folder, Path.cwd()
    shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
    tell(f"Save this model, then: lineage run -m MODEL --data {shlex.quote(str(shown))}")
