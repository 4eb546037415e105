"""The overview and the index of columns. Scripts fill both; these are their frames and links."""

import re
from collections.abc import Iterator

from markupsafe import Markup

from lineage.dictionary.jinja_environment import escaped, macros
from lineage.dictionary.page_context import Page, PageContext
from lineage.dictionary.shared_data import table_folders
from lineage.graph import Node
from lineage.graph.coverage import coverage
from lineage.model import Layer, Table

_COLUMNS_PER_PAGE = 500


def overview_pages(ctx: PageContext) -> Iterator[Page]:
    facts, tables = ctx.facts, ctx.facts.project.tables
    folders = table_folders(facts)
    groups: dict[str, list[Table]] = {}
    for name in sorted(tables, key=lambda name: (folders[name][:3], _naturally(name))):
        groups.setdefault("/".join(folders[name][:3]) or "Tables", []).append(tables[name])
    columns = sum(map(facts.column_count, tables.values()))
    unread = (table for table in tables.values() if not facts.readers[table.name])
    ends = [one.name for one in unread if not (one.journal_of or one.history or one.audits)]
    ends.sort(key=lambda name: facts.layers[name] != Layer.GOLD)
    last = ends[:3] if facts.is_browsed else ()
    body = macros("overview").overview(ctx, groups, columns, coverage(facts.graph)["all"], last)
    yield ctx.page("", "Data dictionary", body)


def index_pages(ctx: PageContext) -> Iterator[Page]:
    tables = ctx.facts.project.tables
    by_name: dict[str, list[Node]] = {}
    for table in sorted(tables, key=_naturally):
        for column in tables[table].columns:
            if not column.hidden:
                by_name.setdefault(column.name, []).append(Node(table, column.name))
    nodes = [node for name in sorted(by_name, key=_naturally) for node in by_name[name]]
    starts = range(0, len(nodes) or 1, _COLUMNS_PER_PAGE)
    parts = {
        f"columns/{number}/" if start else "columns/": nodes[start : start + _COLUMNS_PER_PAGE]
        for number, start in enumerate(starts, 1)
    }
    folders = list(parts)
    for place, (folder, own) in enumerate(parts.items()):
        here = ctx.at(folder.count("/"))
        # Only the first page lists all the others.
        near = dict.fromkeys((folders[0], *folders[place - 1 : place + 2])) if place else folders
        others = {other: parts[other] for other in near if folders[1:]}
        body = macros("index").index(here, folder, _entries(here, own), others)
        yield here.page(folder, "Columns", body)


def _entries(ctx: PageContext, nodes: list[Node]) -> Markup:
    """Each name, with links to the tables that have it. A macro would be slow for so many."""
    links: dict[str, list[str]] = {}
    for node in nodes:
        link = f'<a href="{ctx.href(node)}">{escaped(node.table)}</a>'
        links.setdefault(node.column or "", []).append(link)
    return Markup(
        "".join(f"<dt>{escaped(name)}</dt><dd>{' '.join(own)}</dd>" for name, own in links.items())
    )


def _naturally(name: str) -> tuple[str, str]:
    """`c2` comes before `c10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name
