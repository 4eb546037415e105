"""The pages of procedures, functions, triggers and tasks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lineage.dictionary.jinja_environment import macros
from lineage.dictionary.page_addresses import routine_folder
from lineage.dictionary.page_context import Page, PageContext
from lineage.model import Gap
from lineage.model.edges import Statement

if TYPE_CHECKING:
    from lineage.model.routine import Routine


def all_routines(ctx: PageContext) -> Iterator[Page]:
    routines = sorted(ctx.facts.project.routines.values(), key=lambda one: one.name)
    listed = [(routine, _gaps(ctx, routine)) for routine in routines]
    yield ctx.page("routines/", "Routines", macros("routines").index(ctx, listed))


def routine_page(ctx: PageContext, routine: "Routine") -> Page:
    template, project, gaps = macros("routines"), ctx.facts.project, _gaps(ctx, routine)
    calls = [project.routines[name] for name in routine.calls if name in project.routines]
    callers = [one for one in project.routines.values() if routine.name in one.calls]
    users = [name for name, table in project.tables.items() if routine.name in table.calls]
    # A routine is followed once for each call, and a MERGE once for each of its clauses.
    statements: dict[Statement, dict[str, None]] = {}
    for version in ctx.facts.statements.get(routine.name, ()):
        assert version.statement
        inputs = statements.setdefault(version.statement._replace(number=0), {})
        inputs.update(dict.fromkeys(version.rows.inputs if version.rows else ()))
    sections = {
        "Statements": template.statements(ctx, statements),
        "Gaps": template.gaps(ctx, gaps),
        "Code": template.code(routine),
    }
    head = template.head(ctx, routine, calls, callers, users, gaps)
    return ctx.page(routine_folder(routine), routine.name, head, sections)


def _gaps(ctx: PageContext, routine: "Routine") -> list[Gap]:
    return [
        gap
        for start, last in getattr(routine, "spans", ())
        for gap in ctx.facts.project.gaps
        if gap.location.file == start.file and start.line <= gap.location.line <= last
    ]
