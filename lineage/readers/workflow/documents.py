"""Finding the process that a step runs: in place, in the same file, or in a local one."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from lineage.model import Diagnostics, did_you_mean, fault
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.files import read_files
from lineage.readers.workflow.shapes import short_name, text
from lineage.readers.yaml_document import Value, read_documents

WORKFLOW = "Workflow"
_CLASSES = (WORKFLOW, "CommandLineTool", "ExpressionTool", "Operation")
_ADDRESS = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+:|//", re.IGNORECASE)


class Process(NamedTuple):
    name: str
    value: Value

    @property
    def kind(self) -> str:
        """Raises LineageError."""
        kind = text(self.value.mapping(), "class")
        if kind not in _CLASSES:
            message = f'"{kind}" is not a class of CWL' if kind else "this process has no class"
            fix = did_you_mean(kind, _CLASSES, f"add `class:` with one of {', '.join(_CLASSES)}")
            raise fault(message, self.value.location, fix)
        return kind


def is_remote(reference: str) -> bool:
    return bool(_ADDRESS.match(reference))


class Library:
    """Reads each file once. A file that a step names need not be one of the model's."""

    def __init__(
        self, documents: Sequence[Value], definitions: Definitions, diagnostics: Diagnostics
    ) -> None:
        self._definitions, self._diagnostics = definitions, diagnostics
        self._documents: dict[str, Value | None] = {_key(d.file): d for d in documents}
        self._names: dict[str, str] = {}

    def processes(self, document: Value) -> list[Process]:
        name = self._name(document.file)
        if not (graph := document.mapping().get("$graph")):
            return [Process(name, document)]
        own = ((short_name(text(item.mapping(), "id")), item) for item in graph.items())
        return [Process(name if id_ == "main" else f"{name}#{id_}", item) for id_, item in own]

    def find(self, reference: Value) -> Process | None:
        """None, after a warning, if the file is not there."""
        path, _, wanted = reference.text().partition("#")
        document = self._document(path, reference)
        if not document:
            return None
        processes = self.processes(document)
        if "$graph" not in document.mapping() and path:
            return processes[0]
        by_id = {short_name(text(one.value.mapping(), "id")): one for one in processes}
        if (wanted := wanted or "main") not in by_id:
            fix = did_you_mean(wanted, by_id, "name a process of that file's $graph")
            raise fault(f'there is no process "#{wanted}"', reference.location, fix)
        return by_id[wanted]

    def imported(self, value: Value | None) -> Value | None:
        """The document that `$import` names, or else the value itself."""
        reference = value.mapping().get("$import") if value and value.tag == "map" else None
        if reference and is_remote(reference.text()):
            message = "this part of the workflow is on another host, and is never fetched"
            raise fault(message, reference.location, "import a local copy")
        return self._document(reference.text(), reference) if reference else value

    def _document(self, path: str, reference: Value) -> Value | None:
        origin, path = reference.file, unquote(path.removeprefix("file://"))
        name = posixpath.normpath(posixpath.join(posixpath.dirname(origin.name), path))
        wanted = SourceFile(name, "", origin.path and origin.path.parent / path) if path else origin
        try:
            key, is_there = _key(wanted), bool(wanted.path and wanted.path.is_file())
        except (OSError, ValueError):
            key, is_there = name, False
        if key not in self._documents and wanted.path and is_there:
            self._documents[key] = None
            for file in read_files([wanted.path], self._diagnostics):
                self._definitions.texts[file.name] = file.text
                self._documents[key] = next(iter(read_documents(file, self._diagnostics)), None)
        if key not in self._documents:
            self._diagnostics.warn(
                f'there is no file "{path}", so what it holds is not shown',
                reference.location,
                "write the path from this file's folder",
            )
        return self._documents.get(key)

    def _name(self, file: SourceFile) -> str:
        """The file's own name, after as few of its folders as tell it from earlier files."""
        key, parts = _key(file), PurePosixPath(file.name).parts
        names = ("/".join(parts[-count:]) for count in range(1, len(parts) + 1))
        return next((name for name in names if self._names.setdefault(name, key) == key), key)


def _key(file: SourceFile) -> str:
    return str(file.path.resolve()) if file.path else posixpath.normpath(file.name)
