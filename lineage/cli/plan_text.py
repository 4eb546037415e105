"""A plan, for the terminal."""

import textwrap
from collections.abc import Iterator

from lineage.cli.output import styled
from lineage.graph.plan import Change, ChangeClass, Plan
from lineage.graph.plan.formats import gap_places, others_affected, summary
from lineage.model.wording import counted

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
