"""Sections that the pages of tables and of columns both have."""

from markupsafe import Markup

from lineage.dictionary.templating import NOTHING, macros
from lineage.dictionary.view import View
from lineage.graph import Node, Origin, Tag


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
