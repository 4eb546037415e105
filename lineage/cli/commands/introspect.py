"""`lineage introspect`: a Bronze model for data files."""

import shlex
from pathlib import Path
from typing import Any

import click

from lineage.cli.output import print_document, report, tell
from lineage.model import Loading
from lineage.model.loading import Field


def _layout(_: click.Context, __: click.Parameter, given: str | None) -> tuple[Field, ...]:
    pairs = (item.partition("=") for item in given.split(",")) if given else ()
    try:
        return tuple(Field.at(name.strip().lower(), place) for name, _, place in pairs)
    except ValueError as error:
        raise click.BadParameter(f"give NAME=PLACE for each field; {error}") from None


@click.command("introspect")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--domain", help="The name of the domain.  [default: bronze, or cms for FTS files]")
@click.option("--header/--no-header", default=None, help="Whether the files name their columns.")
@click.option("--encoding", help="Such as utf-8 or shift_jis.")
@click.option("--delimiter", help="The character between fields.")
@click.option("--layout", callback=_layout, help="Fields of fixed width: id=1-5,name=6-20.")
@click.option("--null", multiple=True, help="A text that means NULL in any column.")
@click.option("--date-format", help="A strptime format, which settles 03/04/2021.")
@click.option("--decimal-mark", type=click.Choice([".", ","]), help="Settles 1,234.")
def command(files: tuple[Path, ...], domain: str | None, **settings: Any) -> None:
    """Print a Bronze model with one table for each file, sheet or FTS. Folders are searched.

    Types come from the whole file. Settings are taken from each file unless they are given.

    \b
    Example:
      lineage introspect data/*.csv > models/bronze.yaml
    """
    from lineage.ingest.introspection import introspect
    from lineage.readers.domain.loaded_tables import write_loaded_tables

    if settings["delimiter"] in ("\\t", "tab"):
        settings["delimiter"] = "\t"
    settings["null"] = settings["null"] or None
    found = introspect(files, Loading(**settings, has_settings=True))
    report(found.warnings)
    print_document(write_loaded_tables(domain, found.tables))
    folder, here = found.data_folder, Path.cwd()
    shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
    tell(f"Save this model, then: lineage run -m MODEL --data {shlex.quote(str(shown))}")
