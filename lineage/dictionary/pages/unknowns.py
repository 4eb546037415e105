"""The section that says what was not followed, so that no page claims to know it."""

from collections.abc import Iterable

from markupsafe import Markup

from lineage.dictionary.templating import NOTHING, macros
from lineage.dictionary.view import View
from lineage.graph import Node, downstream, upstream
from lineage.model import Column, Gap, Table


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
