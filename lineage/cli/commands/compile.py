"""`lineage compile`: the model as SQL, or as a project for another tool."""

from collections.abc import Sequence
from pathlib import Path

import click

from lineage.cli.options import choice_option, load, settings_options
from lineage.cli.output import print_document, print_styled, report, styled, tell
from lineage.model import Diagnostic, Location, fault
from lineage.readers.settings import Settings
from lineage.sql.dialects import engine_dialects
from lineage.targets import Target, compile_project, omissions
from lineage.targets.write_artifacts import write_artifacts


@click.command("compile")
@settings_options("--model-dialect")
@choice_option("--target", choices=[target.value for target in Target], help="What to write.")
@choice_option(
    "--dialect", choices=engine_dialects(), default="duckdb", help="The engine that will run it."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write into.  [default: build/TARGET; sql is printed]",
)
def command(settings: Settings, target: str, dialect: str, out: Path | None) -> None:
    """Print the model as SQL, or write it for another tool.

    \b
    Examples:
      lineage compile --dialect postgres | psql -v ON_ERROR_STOP=1 warehouse
      lineage compile --target dbt --out build/dbt
    """
    project = load(settings)
    artifacts = compile_project(project, Target(target), dialect)
    report(omissions(project, Target(target), dialect))
    if not out and target == Target.SQL:
        print_document("".join(artifact.content for artifact in artifacts))
        return
    out = out or Path("build", target)
    if target != Target.SQL:
        _require_apart(out, settings.paths)
    outcome = write_artifacts(artifacts, target, out)
    print_styled(styled(str(path)) for path in outcome.written)
    for path in outcome.removed:
        tell(f"removed {path}, which the model no longer needs")
    message = "the model no longer needs this file, which was edited and so is kept"
    report([Diagnostic(message, Location(str(p)), "delete it", "warning") for p in outcome.left])


def _require_apart(out: Path, models: Sequence[Path]) -> None:
    place = out.resolve()
    for model in models:
        if place.is_relative_to(model.resolve()) or model.resolve() == place / "models":
            message = f"files written here would be read as part of the model in {model}"
            raise fault(message, Location(str(out)), "give --out a folder of its own")
