"""Sections that the pages of tables and of columns both have."""

from collections.abc import Iterable

from markupsafe import Markup

from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_context import PageContext
from lineage.graph import Node, Tag
from lineage.graph.value_paths import ROLES
from lineage.model import Read


def tags(ctx: PageContext, node: Node) -> Markup:
    """Where each tag comes from that is not written on it. The head of the page lists them all."""
    grouped: dict[tuple[str, str], list[Node]] = {}
    for tag in ctx.facts.tags.get(node, ()):
        if tag.origin != node:
            grouped.setdefault((tag.name, _arrival(tag, node)), []).append(tag.origin)
    return macros("shared").tags(ctx, sorted(grouped.items())) if grouped else NOTHING


def _arrival(tag: Tag, node: Node) -> str:
    if tag.origin == Node(node.table, None):
        return "declared on"
    return "comes with the value of" if tag.flows else "because it depends on"


def by_table(reads: Iterable[Read]) -> dict[str, dict[str | None, str]]:
    """Columns by their tables, each with the parts that it plays, in words."""
    found: dict[str, dict[str | None, str]] = {}
    for read in dict.fromkeys(reads):
        columns = found.setdefault(read.table, {})
        role = ROLES.get(read.kind, "value") + " (uncertain)" * read.uncertain
        columns[read.column] = f"{columns[read.column]}, {role}" if read.column in columns else role
    return found
