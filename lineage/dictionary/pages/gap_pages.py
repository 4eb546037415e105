"""The page of all gaps, and the sections in which a table or a column names its own."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_context import Page, PageContext
from lineage.graph import Node
from lineage.model import Gap, Table
from lineage.readers.short_report import kind_of

_MOST_OF_COLUMN, _MOST_OF_TABLE = 2, 10


def all_gaps(ctx: PageContext) -> Iterator[Page]:
    template, project = macros("gaps"), ctx.facts.project
    names = {*project.tables, *(name for gap in project.gaps for name in gap.tables)}
    kinds: dict[tuple[object, ...], list[Gap]] = {}
    for gap in project.gaps:
        kinds.setdefault((gap.is_error, *kind_of(gap.diagnostic, names)), []).append(gap)
    ranked = sorted(kinds.values(), key=lambda gaps: (not gaps[0].is_error, -len(gaps)))
    sections = {
        title: template.listing(ctx, [g for gaps in ranked for g in gaps if g.is_error is is_error])
        for title, is_error in (("Errors", True), ("Not followed", False))
    }
    yield ctx.page("gaps/", "Gaps", template.head(ctx, project.gaps, ranked), sections)


def of_table(ctx: PageContext, table: Table) -> Markup:
    project = ctx.facts.project
    writing, reading = project.gaps_into(table.name), project.gaps_reading(table.name)
    roles = _roles(_MOST_OF_TABLE, ("May change this table", writing), ("May read it", reading))
    return _section(ctx, roles, _MOST_OF_TABLE)


def of_column(ctx: PageContext, node: Node) -> Markup:
    project, around, most = ctx.facts.project, ctx.facts.surroundings, _MOST_OF_COLUMN
    is_near = around.gaps_above.count(node) or around.gaps_below.count(node)
    if not (is_near or project.gaps_into(node.table)):
        return NOTHING
    roles = _roles(
        most,
        ("May change this column", project.gaps_deciding(*node)),
        ("May change the rows", project.gaps_deciding(node.table, None)),
        ("May read this column", project.gaps_reading(node.table)),
        ("Upstream", ctx.facts.values.gaps.last(node, most + 1)),
        ("Upstream", around.gaps_above.last(node, most + 1)),
        ("Downstream", around.gaps_below.last(node, most + 1)),
    )
    return _section(ctx, roles, most)


def _roles(most: int, *groups: tuple[str, Sequence[Gap]]) -> dict[Gap, str]:
    """Each gap once, under the first that applies. More than `most` stand for all the rest."""
    roles: dict[Gap, str] = {}
    for role, gaps in groups:
        for gap in gaps[: most + 1]:
            roles.setdefault(gap, role)
    return roles


def _section(ctx: PageContext, roles: dict[Gap, str], most: int) -> Markup:
    shown, has_more = [*roles.items()][:most], len(roles) > most
    key = ("gaps", has_more, *((id(gap), role) for gap, role in shown))
    return ctx.once(key, lambda: macros("gaps").section(ctx, shown, has_more)) if roles else NOTHING
