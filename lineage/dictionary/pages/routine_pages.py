"""The pages of procedures, functions, triggers and tasks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lineage.dictionary.jinja_environment import macros
from lineage.dictionary.page_addresses import routine_folder
from lineage.dictionary.page_context import Page, PageContext
from lineage.model import Gap, Location
from lineage.model.edges import Statement

if TYPE_CHECKING:
    from lineage.model.routine import Routine

_FOR_TRIGGERS = ("the new rows", "the old rows")


def all_routines(ctx: PageContext) -> Iterator[Page]:
    routines = sorted(ctx.facts.project.routines.values(), key=lambda one: one.name)
    listed = [(routine, _gaps(ctx, routine)) for routine in routines]
    yield ctx.page("routines/", "Routines", macros("routines").index(ctx, listed))


def routine_page(ctx: PageContext, routine: "Routine") -> Page:
    template, project, gaps = macros("routines"), ctx.facts.project, _gaps(ctx, routine)
    calls = [project.routines[name] for name in routine.calls if name in project.routines]
    callers = [one for one in project.routines.values() if routine.name in one.calls]
    users = [name for name, table in project.tables.items() if routine.name in table.calls]
    statements = _as_written(ctx, routine)
    listed = {one: inputs for one, inputs in statements.items() if inputs or one.verb != "SET"}
    sections = {
        "Statements": template.statements(ctx, listed, len(statements) - len(listed)),
        "Gaps": macros("gaps").listing(ctx, gaps),
        "Code": template.code(routine),
    }
    head = template.head(ctx, routine, calls, callers, users, gaps)
    return ctx.page(routine_folder(routine), routine.name, head, sections)


def _as_written(ctx: PageContext, routine: "Routine") -> dict[Statement, list[str]]:
    """Without the steps that a statement makes for itself or a trigger, such as its new rows."""
    every = ctx.facts.statements.get(routine.name, {})
    steps = {(one.location, one.target): one for one in every if one.target not in ctx.facts.layers}
    own = (one for one in every if one.target in ctx.facts.layers or _holds(routine, one.location))
    found = {one: dict(every[one]) for one in sorted(own, key=lambda one: one.location)}
    for one, inputs in every.items():
        for step in (steps.get((one.location, name)) for name in inputs):
            if step and step != one and one in found:
                del found[one][step.target]
                found[one] |= found.pop(step, every[step])
    # The code shows which IF a statement lies in.
    tests = {one.target for one in found if one.verb == "IF"}
    shown = (one for one in found if one.target not in _FOR_TRIGGERS)
    return {one: sorted(found[one].keys() - tests) for one in shown}


def _gaps(ctx: PageContext, routine: "Routine") -> list[Gap]:
    return [gap for gap in ctx.facts.project.gaps if _holds(routine, gap.location)]


def _holds(routine: "Routine", at: Location) -> bool:
    return any(start <= at <= Location(start.file, last) for start, last in routine.spans)
