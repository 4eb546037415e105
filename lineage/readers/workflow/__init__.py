"""Workflows in the Common Workflow Language. Nothing in them is run, evaluated or fetched."""

from collections.abc import Sequence

from lineage.model import Diagnostics
from lineage.readers.definitions import Definitions
from lineage.readers.workflow.documents import Library
from lineage.readers.workflow.steps import Reader
from lineage.readers.workflow.tables import with_tables
from lineage.readers.yaml_document import Value


def read(documents: Sequence[Value], definitions: Definitions, diagnostics: Diagnostics) -> None:
    """Call it after the other readers, whose tables the steps name."""
    library = Library(documents, definitions, diagnostics)
    reader = Reader(library, diagnostics)
    for document in documents:
        with diagnostics.collecting():
            for process in library.processes(document):
                reader.read(process)
    definitions.workflows = with_tables(reader.workflows, reader.presets, definitions, diagnostics)
