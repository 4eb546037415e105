"""`lineage compile`: the model as SQL."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from lineage.cli.options import load, model_option
from lineage.cli.output import printable
from lineage.compiler.abilities import ABILITIES
from lineage.compiler.targets import Artifact, Target, compile_project
from lineage.model import Location, fault
from lineage.readers.load import SQL_DIALECTS


@click.command("compile")
@model_option
@click.option(
    "--target",
    default=Target.SQL.value,
    show_default=True,
    type=click.Choice([target.value for target in Target], case_sensitive=False),
    help="What to write.",
)
@click.option(
    "--dialect",
    default="duckdb",
    show_default=True,
    type=click.Choice(list(ABILITIES), case_sensitive=False),
    help="The engine that will run it.",
)
@click.option(
    "--model-dialect",
    default="postgres",
    show_default=True,
    type=click.Choice(SQL_DIALECTS, case_sensitive=False),
    help="The dialect of the model's .sql files.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write files into this folder, instead of printing.",
)
def command(
    models: Sequence[Path], target: str, dialect: str, model_dialect: str, out: Path | None
) -> None:
    """Print the SQL that builds the model, in dependency order.

    \b
    Example:
      lineage compile -m models/claims --dialect postgres | psql -v ON_ERROR_STOP=1 warehouse
    """
    artifacts = compile_project(load(models, model_dialect), Target(target), dialect)
    for artifact in artifacts:
        if out:
            click.echo(printable(str(_write(artifact, out))))
        elif sys.stdout.isatty():
            click.echo(printable(artifact.content), nl=False)
        else:
            click.echo(artifact.content.encode(), nl=False)


def _write(artifact: Artifact, folder: Path) -> Path:
    path = folder / artifact.path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(artifact.content.encode())
    except OSError as error:
        message = f"cannot write this file: {error.strerror}"
        raise fault(message, Location(str(path)), "give --out another folder") from None
    return path
