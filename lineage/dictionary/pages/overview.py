"""The overview of all tables, and a page for each schema with its keys and relationships."""

from collections.abc import Iterator

from lineage.dictionary.diagrams import keys_diagram, table_diagram
from lineage.dictionary.jinja_environment import macros
from lineage.dictionary.page_addresses import schema_folder
from lineage.dictionary.page_context import Page, View
from lineage.dictionary.pages import shared_sections
from lineage.graph.coverage import coverage
from lineage.model import Layer

_MOST_LISTED = 1000
"""Beyond this many tables, the list is left to the pages of the schemas."""


def overview_pages(view: View) -> Iterator[Page]:
    knows, template = view.knows, macros("overview")
    tables = [table for _, table in sorted(knows.project.tables.items())]
    columns = sum(len(table.columns) for table in tables)
    diagram = table_diagram(knows.graph, fold=True)
    head = template.head(view, diagram, columns, coverage(knows.graph)["all"])
    sections = {"Gaps": shared_sections.of_project(view), "Domains": template.domains(view)}
    if len(tables) > _MOST_LISTED:
        sections["Schemas"] = macros("schemas").listing(view)
    else:
        for layer in reversed(Layer):
            own = [table for table in tables if knows.layers[table.name] is layer]
            sections[f"{layer.title()} tables"] = template.tables(view, own)
    yield view.page("", "Data dictionary", head, sections)


def schema_pages(view: View) -> Iterator[Page]:
    template = macros("schemas")
    yield view.page("schemas/", "Schemas", template.index(view))
    view = view.at(2)
    for name, tables in view.knows.schemas.items():
        sections = {
            "Keys and relationships": template.keys(
                view, tables, keys_diagram(view.knows.graph, tables)
            ),
            "Tables": macros("overview").tables(view, tables),
        }
        yield view.page(schema_folder(name), name, template.head(view, name, tables), sections)
