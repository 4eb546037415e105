"""The overview of all tables, and a page for each schema with its keys and relationships."""

from collections.abc import Iterator

from lineage.dictionary.diagrams import keys_diagram, table_diagram
from lineage.dictionary.jinja_environment import macros
from lineage.dictionary.page_addresses import schema_folder
from lineage.dictionary.page_context import Page, PageContext
from lineage.dictionary.pages import shared_sections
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
