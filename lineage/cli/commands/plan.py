"""`lineage plan`: what a change to a model does."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import click

from lineage.cli.git_revisions import load_sides
from lineage.cli.options import allow_gaps_option, dialect_option, end_with_gaps, format_option
from lineage.cli.output import line_width, print_document, print_styled, report, styled
from lineage.diff import Change, ChangeClass, Plan, plan
from lineage.diff.change_list import FORMATS, gap_places, others_affected, summary
from lineage.model import Diagnostic, fault
from lineage.model.diagnostics import counted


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


_COLOURS = {
    ChangeClass.ADDITIVE: "green",
    ChangeClass.WIDENING: "cyan",
    ChangeClass.RENAME: "blue",
    ChangeClass.RESTATING: "yellow",
    ChangeClass.BREAKING: "red",
}
_MARGIN = " " * 11


def plan_lines(plan: Plan, width: int | None) -> Iterator[str]:
    for change in plan.changes:
        yield from _change_lines(change, width)
        yield ""
    yield styled(summary(plan), bold=True)
    for label, scope in (("Backfill", plan.backfill_scope), ("Replay", plan.replay_scope)):
        if scope.entities:
            yield styled(f"{label}: {', '.join(scope.entities)}")


def _change_lines(change: Change, width: int | None) -> Iterator[str]:
    def indented(text: str, colour: str | None = None, *, dim: bool = False) -> Iterator[str]:
        room = width and max(width - len(_MARGIN), 30)
        lines = textwrap.wrap(text, room, subsequent_indent="    ") if room else [text]
        return (_MARGIN + styled(line, colour, dim=dim) for line in lines)

    label = styled(
        change.change_class.ljust(len(_MARGIN)), _COLOURS[change.change_class], bold=True
    )
    place = styled(f"  {change.location}", dim=True) if change.location else ""
    yield label + styled(change.subject, bold=True) + place
    yield from indented(change.detail)
    if change.before:
        yield from indented(f"- {change.before}", "red")
    if change.after:
        yield from indented(f"+ {change.after}", "green")
    if change.gaps:
        yield from indented(f"touches what is not followed, at {gap_places(change)}", "yellow")
    if tables := others_affected(change):
        yield from indented(
            f"affects {counted(sum(map(len, tables.values())), 'column')}:", dim=True
        )
        for table, columns in tables.items():
            names = f"{table}: {', '.join(columns)}" if columns[1:] else f"{table}.{columns[0]}"
            yield from indented(f"  {names}")
