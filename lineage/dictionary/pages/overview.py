"""The overview: all tables, as a diagram and as a list."""

from collections.abc import Iterator

from lineage.dictionary.diagrams import table_diagram
from lineage.dictionary.pages import unknowns
from lineage.dictionary.templating import macros
from lineage.dictionary.view import Page, View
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
    sections = {"Gaps": unknowns.of_project(view), "Domains": template.domains(view)}
    if len(tables) > _MOST_LISTED:
        sections["Schemas"] = macros("schemas").listing(view)
    else:
        for layer in reversed(Layer):
            own = [table for table in tables if knows.layers[table.name] is layer]
            sections[f"{layer.title()} tables"] = template.tables(view, own)
    yield view.page("", "Data dictionary", head, sections)
