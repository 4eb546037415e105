"""The local files that a workflow names. They need not be among the model's."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from lineage.model import Diagnostics, fault
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.files import read_files
from lineage.readers.yaml_document import Value, read_documents

_ADDRESS = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+:|//", re.IGNORECASE)


def is_remote(reference: str) -> bool:
    return bool(_ADDRESS.match(reference))


def named_file(reference: str, origin: SourceFile) -> SourceFile:
    """The file that a reference in `origin` means, still without its text."""
    path = unquote(reference.partition("#")[0].removeprefix("file://")).replace("\0", "")
    name = posixpath.normpath(posixpath.join(posixpath.dirname(origin.name), path))
    return SourceFile(name, "", origin.path and origin.path.parent / path) if path else origin


def key_of(file: SourceFile) -> str:
    """The same for every way to name one file."""
    return os.path.realpath(file.path) if file.path else posixpath.normpath(file.name)


class Files:
    """Reads each once. A method that gives None has warned that the file is not there."""

    def __init__(
        self, documents: Sequence[Value], definitions: Definitions, diagnostics: Diagnostics
    ) -> None:
        self._texts, self._diagnostics = definitions.texts, diagnostics
        self.read = {key_of(document.file): document.file for document in documents}
        self._documents: dict[str, Value | None] = {key_of(d.file): d for d in documents}
        self._names: dict[str, str] = {}
        named = (file.path.resolve().parent for file in self.read.values() if file.path)
        self._folders = {Path.cwd().resolve(), *named}

    def file(self, reference: Value, origin: SourceFile) -> SourceFile | None:
        wanted = named_file(reference.text(), origin)
        if (key := key_of(wanted)) not in self.read:
            for file in self._found(wanted):
                self.read[key], self._texts[file.name] = file, file.text
        if key not in self.read:
            self._diagnostics.warn(
                f'there is no file "{reference.text()}", so what it holds is not shown',
                reference.location,
                "write the path from this file's folder",
            )
        return self.read.get(key)

    def document(self, reference: Value, origin: SourceFile) -> Value | None:
        """Raises LineageError if the file is not YAML."""
        file = self.file(reference, origin)
        if file and key_of(file) not in self._documents:
            self._documents[key_of(file)] = None
            self._documents[key_of(file)] = next(
                iter(read_documents(file, self._diagnostics)), None
            )
        return self._documents[key_of(file)] if file else None

    def require_in_project(self, reference: Value) -> None:
        """What a directive brings in is published, so it must not be just any file of this user."""
        wanted = named_file(reference.text(), reference.file)
        path = Path(key_of(wanted))
        ways = (path.relative_to(f).parts for f in self._folders if path.is_relative_to(f))
        if wanted.path and all(any(part.startswith(".") for part in way) for way in ways):
            message = f'"{reference.text()}" is hidden or outside the project, so it is not read'
            fix = "move it, or run lineage in a folder that holds both files"
            raise fault(message, reference.location, fix)

    def short_name(self, file: SourceFile) -> str:
        """The file's own name, after as few of its folders as tell it from earlier files."""
        key, parts = key_of(file), PurePosixPath(file.name).parts
        names = ("/".join(parts[-count:]) for count in range(1, len(parts) + 1))
        return next((name for name in names if self._names.setdefault(name, key) == key), key)

    def _found(self, wanted: SourceFile) -> list[SourceFile]:
        if not wanted.path:
            text = self._texts.get(wanted.name)
            return [] if text is None else [SourceFile(wanted.name, text)]
        is_there = os.path.isfile(wanted.path)  # noqa: PTH113, as Path's raises on a long name
        return read_files([wanted.path], self._diagnostics) if is_there else []
