"""Sections that the pages of tables and of columns both have."""

from collections.abc import Iterable

from markupsafe import Markup

from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_context import PageContext
from lineage.graph import Node, Origin, Tag, downstream, upstream
from lineage.model import Column, Gap, Table


def row_provenance(ctx: PageContext, node: Node) -> Markup:
    provenance = ctx.facts.provenance.of(node)

    def render() -> Markup:
        origins: dict[tuple[str | None, str | None], list[Origin]] = {}
        for origin in sorted(provenance.origins, key=lambda origin: origin.table):
            origins.setdefault((origin.file, origin.record), []).append(origin)
        return macros("shared").provenance(ctx, list(origins.values()), provenance.steps)

    # Equal answers are one object, and hashing a long one would cost more than it saves.
    return ctx.once(("provenance", id(provenance)), render)


def tags(ctx: PageContext, node: Node) -> Markup:
    grouped: dict[tuple[str, str], list[Node]] = {}
    for tag in ctx.facts.tags.get(node, ()):
        grouped.setdefault((tag.name, _arrival(tag, node)), []).append(tag.origin)
    return macros("shared").tags(ctx, sorted(grouped.items())) if grouped else NOTHING


def _arrival(tag: Tag, node: Node) -> str:
    if tag.origin == node:
        return "declared"
    if tag.origin == Node(node.table, None):
        return "declared on"
    return "flows from" if tag.flows else "steered by"


def gaps_of_project(ctx: PageContext) -> Markup:
    return _listed(ctx, dict.fromkeys(ctx.facts.project.gaps, ""))


def gaps_of_table(ctx: PageContext, table: Table) -> Markup:
    project = ctx.facts.project
    writing, reading = project.gaps_into(table.name), project.gaps_reading(table.name)
    return _listed(ctx, _roles(("May change this table", writing), ("May read it", reading)))


def gaps_of_column(ctx: PageContext, table: Table, column: Column) -> Markup:
    project, graph, node = ctx.facts.project, ctx.facts.graph, Node(table.name, column.name)
    if not project.gaps:
        return NOTHING
    above, below = upstream(graph, node).nodes, downstream(graph, node).nodes
    roles = _roles(
        ("May change this column", project.gaps_deciding(*node)),
        ("May change the rows", project.gaps_deciding(table.name, None)),
        ("May read this column", project.gaps_reading(table.name)),
        ("Upstream", (gap for one in above for gap in project.gaps_deciding(*one))),
        ("Downstream", (gap for one in below for gap in project.gaps_reading(one.table))),
    )
    return _listed(ctx, roles)


def _roles(*groups: tuple[str, Iterable[Gap]]) -> dict[Gap, str]:
    """Each gap once, under the first that applies."""
    roles: dict[Gap, str] = {}
    for role, gaps in groups:
        for gap in gaps:
            roles.setdefault(gap, role)
    return roles


def _listed(ctx: PageContext, roles: dict[Gap, str]) -> Markup:
    key = ("gaps", *((id(gap), role) for gap, role in roles.items()))
    return ctx.once(key, lambda: macros("shared").gaps(ctx, roles)) if roles else NOTHING
