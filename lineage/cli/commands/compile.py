"""`lineage compile`: the model as SQL, or as a project for another tool."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from lineage.cli.options import load, model_option
from lineage.cli.output import printable, report
from lineage.compiler.abilities import ABILITIES
from lineage.compiler.targets import Target, compile_project, omissions
from lineage.compiler.targets.folder import write_artifacts
from lineage.model import Diagnostic, Location, fault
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
    help="The folder to write into.  [default: build/TARGET; sql is printed]",
)
def command(
    models: Sequence[Path], target: str, dialect: str, model_dialect: str, out: Path | None
) -> None:
    """Print the SQL that builds the model, or write a project for another tool.

    \b
    Examples:
      lineage compile -m models/claims --dialect postgres | psql -v ON_ERROR_STOP=1 warehouse
      lineage compile -m models/inventory --target dbt --out build/dbt
    """
    project = load(models, model_dialect)
    artifacts = compile_project(project, Target(target), dialect)
    report(omissions(project, Target(target), dialect))
    if not out and target == Target.SQL:
        text = "".join(artifact.content for artifact in artifacts)
        click.echo(printable(text) if sys.stdout.isatty() else text.encode(), nl=False)
        return
    out = out or Path("build", target)
    if target != Target.SQL:
        _require_apart(out, models)
    outcome = write_artifacts(artifacts, target, out)
    for path in outcome.written:
        click.echo(printable(str(path)))
    for path in outcome.removed:
        click.echo(printable(f"removed {path}, which the model no longer needs"), err=True)
    message = "the model no longer needs this file, which was edited and so is kept"
    report([Diagnostic(message, Location(str(p)), "delete it", "warning") for p in outcome.left])


def _require_apart(out: Path, models: Sequence[Path]) -> None:
    place = out.resolve()
    for model in models:
        if place.is_relative_to(model.resolve()) or model.resolve() == place / "models":
            message = f"files written here would be read as part of the model in {model}"
            raise fault(message, Location(str(out)), "give --out a folder of its own")
