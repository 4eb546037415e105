"""The list of schemas, and for each its tables and their keys."""

from collections.abc import Iterator

from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_addresses import schema_folder
from lineage.dictionary.page_context import Page, PageContext

_MOST_DRAWN = 40
"""Of foreign keys. More make no picture, and the table of keys lists them all."""


def schema_pages(ctx: PageContext) -> Iterator[Page]:
    template = macros("schemas")
    yield ctx.page("schemas/", "Schemas", template.index(ctx))
    ctx = ctx.at(2)
    for name, tables in ctx.facts.schemas.items():
        keyed = [table for table in tables if table.primary_key or table.foreign_keys]
        diagram = None
        if 0 < sum(len(table.foreign_keys) for table in tables) <= _MOST_DRAWN:
            from lineage.dictionary.diagrams import keys_diagram

            diagram = keys_diagram(ctx.facts.graph, tables)
        sections = {
            "Tables": template.tables(ctx, tables),
            "Keys and relationships": template.keys(ctx, keyed, diagram) if keyed else NOTHING,
        }
        yield ctx.page(schema_folder(name), name, template.head(ctx, name, tables), sections)
