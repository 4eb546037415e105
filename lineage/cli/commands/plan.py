"""`lineage plan`: what a change to a model does."""

from pathlib import Path

import click

from lineage.cli.options import allow_gaps_option, dialect_option, end_with_gaps, format_option
from lineage.cli.output import line_width, print_document, print_styled, report
from lineage.cli.plan_text import plan_lines
from lineage.cli.revisions import load_sides
from lineage.graph.plan import ChangeClass, plan
from lineage.graph.plan.formats import FORMATS
from lineage.model import Diagnostic, fault
from lineage.model.wording import counted


@click.command("plan")
@click.argument("old")
@click.argument("new")
@click.option(
    "-m",
    "--model",
    "models",
    multiple=True,
    type=click.Path(path_type=Path),
    help="The model's file or folder within each side. May be repeated.  "
    "[default: models, if there is such a folder]",
)
@dialect_option()
@format_option("text", *FORMATS)
@click.option(
    "--fail-on",
    type=click.Choice([one.value for one in ChangeClass], case_sensitive=False),
    help="Exit with 1 if a change is of this class or a more severe one.",
)
@allow_gaps_option
def command(
    old: str,
    new: str,
    models: tuple[Path, ...],
    dialect: str,
    output_format: str,
    fail_on: str | None,
    allow_gaps: bool,
) -> None:
    """Show what a change to a model does, and what it affects.

    OLD and NEW are two versions of the model, each a path, a git revision, or REVISION:PATH.

    \b
    Example:
      lineage plan origin/main . --fail-on breaking
    """
    was, now = load_sides(old, new, models, dialect)
    report(dict.fromkeys((*(was.errors if was else ()), *now.warnings, *now.errors)))
    if was is None:
        report(
            [Diagnostic(f'revision "{old}" lacks this model, so all is new', severity="warning")]
        )
    result = plan(was, now)
    if output_format == "text":
        print_styled(plan_lines(result, line_width()))
    else:
        print_document(FORMATS[output_format](result))
    end_with_gaps(result.gaps, allow_gaps)
    if fail_on and (severe := result.at_least(ChangeClass(fail_on))):
        classes = " or ".join(dict.fromkeys(change.change_class for change in severe))
        raise fault(f"the plan has {counted(len(severe), f'{classes} change')}")
