"""Sections that the pages of tables and of columns both have."""

from collections.abc import Iterable

from markupsafe import Markup

from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_context import View
from lineage.graph import Node, Origin, Tag, downstream, upstream
from lineage.model import Column, Gap, Table


def row_provenance(view: View, node: Node) -> Markup:
    provenance = view.knows.provenance.of(node)

    def render() -> Markup:
        origins: dict[tuple[str | None, str | None], list[Origin]] = {}
        for origin in sorted(provenance.origins, key=lambda origin: origin.table):
            origins.setdefault((origin.file, origin.record), []).append(origin)
        return macros("shared").provenance(view, list(origins.values()), provenance.steps)

    # Equal answers are one object, and hashing a long one would cost more than it saves.
    return view.once(("provenance", id(provenance)), render)


def tags(view: View, node: Node) -> Markup:
    grouped: dict[tuple[str, str], list[Node]] = {}
    for tag in view.knows.tags.get(node, ()):
        grouped.setdefault((tag.name, _arrival(tag, node)), []).append(tag.origin)
    return macros("shared").tags(view, sorted(grouped.items())) if grouped else NOTHING


def _arrival(tag: Tag, node: Node) -> str:
    if tag.origin == node:
        return "declared"
    if tag.origin == Node(node.table, None):
        return "declared on"
    return "flows from" if tag.flows else "steered by"


def of_project(view: View) -> Markup:
    return _listed(view, dict.fromkeys(view.knows.project.gaps, ""))


def of_table(view: View, table: Table) -> Markup:
    project = view.knows.project
    writing, reading = project.gaps_into(table.name), project.gaps_reading(table.name)
    return _listed(view, _roles(("May change this table", writing), ("May read it", reading)))


def of_column(view: View, table: Table, column: Column) -> Markup:
    project, graph, node = view.knows.project, view.knows.graph, Node(table.name, column.name)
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
    return _listed(view, roles)


def _roles(*groups: tuple[str, Iterable[Gap]]) -> dict[Gap, str]:
    """Each gap once, under the first that applies."""
    roles: dict[Gap, str] = {}
    for role, gaps in groups:
        for gap in gaps:
            roles.setdefault(gap, role)
    return roles


def _listed(view: View, roles: dict[Gap, str]) -> Markup:
    key = ("gaps", *((id(gap), role) for gap, role in roles.items()))
    return view.once(key, lambda: macros("shared").gaps(view, roles)) if roles else NOTHING
