"""The pages that list a whole project: the overview, its schemas and the index of columns."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from lineage.dictionary.diagrams import keys_diagram, table_diagram
from lineage.dictionary.jinja_environment import macros, summary
from lineage.dictionary.page_addresses import folder_of, schema_folder
from lineage.dictionary.page_context import Page, PageContext
from lineage.dictionary.pages import shared_sections
from lineage.graph import Node
from lineage.graph.coverage import coverage
from lineage.model import Layer

_MOST_LISTED = 1000
"""Beyond this many tables, the list is left to the pages of the schemas."""


def overview_pages(ctx: PageContext) -> Iterator[Page]:
    facts, template = ctx.facts, macros("overview")
    tables = [table for _, table in sorted(facts.project.tables.items())]
    columns = sum(len(table.columns) for table in tables)
    diagram = table_diagram(facts.graph, fold=True)
    head = template.head(ctx, diagram, columns, coverage(facts.graph)["all"])
    sections = {"Gaps": shared_sections.gaps_of_project(ctx), "Domains": template.domains(ctx)}
    if len(tables) > _MOST_LISTED:
        sections["Schemas"] = macros("schemas").listing(ctx)
    else:
        for layer in reversed(Layer):
            own = [table for table in tables if facts.layers[table.name] is layer]
            sections[f"{layer.title()} tables"] = template.tables(ctx, own)
    yield ctx.page("", "Data dictionary", head, sections)


def schema_pages(ctx: PageContext) -> Iterator[Page]:
    template = macros("schemas")
    yield ctx.page("schemas/", "Schemas", template.index(ctx))
    ctx = ctx.at(2)
    for name, tables in ctx.facts.schemas.items():
        sections = {
            "Keys and relationships": template.keys(
                ctx, tables, keys_diagram(ctx.facts.graph, tables)
            ),
            "Tables": macros("overview").tables(ctx, tables),
        }
        yield ctx.page(schema_folder(name), name, template.head(ctx, name, tables), sections)


_PAGE_BYTES = 850_000
_LINK_BYTES, _ENTRY_BYTES, _OPTION_BYTES = 60, 70, 26
_MOST_IN_ENTRY = 1000


class _Entry(NamedTuple):
    name: str
    description: str
    nodes: list[Node]

    @property
    def letter(self) -> str:
        first = self.name[:1].upper()
        return first if first.isascii() and first.isalpha() else "#"

    @property
    def size(self) -> int:
        links = sum(_LINK_BYTES + len(folder_of(node)) + len(node.table) for node in self.nodes)
        return links + _ENTRY_BYTES + len(f"{self.name}{self.description}".encode())


def index_pages(ctx: PageContext) -> Iterator[Page]:
    choices = _choices(ctx)
    options = sum(_OPTION_BYTES + 2 * len(value) for values in choices.values() for value in values)
    parts = _paginate(_entries(ctx), max(_PAGE_BYTES - options, _PAGE_BYTES // 4))
    folders = ["columns/", *(f"columns/{number}/" for number in range(2, len(parts) + 1))]
    starts: dict[str, str] = {}
    for folder, entries in zip(folders, parts, strict=True):
        starts.update((entry.letter, folder) for entry in entries if entry.letter not in starts)
    spans = {folder: entries for folder, entries in zip(folders, parts, strict=True) if entries}
    for folder, entries in zip(folders, parts, strict=True):
        here = ctx.at(folder.count("/"))
        letters = [(letter, list(own)) for letter, own in groupby(entries, lambda e: e.letter)]
        body = macros("index").index(here, folder, letters, starts, spans, choices)
        yield here.page(folder, "Columns", body)


def _entries(ctx: PageContext) -> list[_Entry]:
    """One for each name. It has a description if all that are described agree."""
    by_name: dict[str, list[Node]] = {}
    for name, table in sorted(ctx.facts.project.tables.items()):
        for column in table.columns:
            by_name.setdefault(column.name, []).append(Node(name, column.name))
    described = ctx.facts.descriptions
    entries = []
    for name, nodes in by_name.items():
        texts = {described[node].text for node in nodes if node in described}
        description = summary(texts.pop(), 120) if len(texts) == 1 else ""
        entries += [
            _Entry(name, description, nodes[start : start + _MOST_IN_ENTRY])
            for start in range(0, len(nodes), _MOST_IN_ENTRY)
        ]
    return sorted(entries, key=lambda entry: (entry.letter, entry.name.casefold(), entry.name))


def _paginate(entries: list[_Entry], room: int) -> list[list[_Entry]]:
    parts: list[list[_Entry]] = [[]]
    used = 0
    for entry in entries:
        if used + entry.size > room and parts[-1]:
            parts.append([])
            used = 0
        parts[-1].append(entry)
        used += entry.size
    return parts


def _choices(ctx: PageContext) -> dict[str, list[str]]:
    """What each filter offers."""
    facts = ctx.facts
    types = {column.type for table in facts.project.tables.values() for column in table.columns}
    unsized = {re.sub(r"\(.*?\)", "", str(datatype)) for datatype in types if datatype}
    return {
        "layer": list(Layer),
        "table": sorted(facts.project.tables),
        "type": sorted(unsized),
        "tag": sorted({tag.name for tags in facts.tags.values() for tag in tags}),
    }
