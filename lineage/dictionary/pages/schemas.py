"""A page for each schema, with its keys and relationships."""

from collections.abc import Iterator

from lineage.dictionary.addresses import schema_folder
from lineage.dictionary.diagrams import keys_diagram
from lineage.dictionary.templating import macros
from lineage.dictionary.view import Page, View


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
