"""Workflows in the Common Workflow Language. Nothing in them is run, evaluated or fetched."""

from collections.abc import Sequence

from lineage.model import Diagnostics
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.workflow.directives import IMPORT, MIXIN, Directives, imported_files
from lineage.readers.workflow.files import Files, key_of
from lineage.readers.workflow.processes import processes_in
from lineage.readers.workflow.steps import Reader
from lineage.readers.workflow.tables import with_tables
from lineage.readers.yaml_document import Value


def read(documents: Sequence[Value], definitions: Definitions, diagnostics: Diagnostics) -> None:
    """Call it after the other readers, whose tables the steps name."""
    files = Files(documents, definitions, diagnostics)
    directives, reader = Directives(files), Reader(diagnostics)
    for document in documents:
        with diagnostics.collecting():
            for process in processes_in(document, directives):
                reader.read(process)
    with diagnostics.collecting():
        definitions.workflows = with_tables(
            reader.workflows, reader.presets, definitions, diagnostics
        )
    definitions.workflow_files.update(file.name for file in files.read.values())


def set_parts_aside(files: list[SourceFile], definitions: Definitions) -> list[SourceFile]:
    """The files that are left to read, without those that are only parts of a workflow."""
    importing = (file for file in files if IMPORT in file.text or MIXIN in file.text)
    imported = {key for file in importing for key in imported_files(file)}
    parts = [file for file in files if key_of(file) in imported and "cwlVersion" not in file.text]
    definitions.texts.update((file.name, file.text) for file in parts)
    definitions.workflow_files.update(file.name for file in parts)
    return [file for file in files if file not in parts]
