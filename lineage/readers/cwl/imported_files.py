"""Reading a document through `$import`, `$include` and `$mixin`, which stand for other files.

A directive is followed only when its value is asked for, so those under `hints` cost nothing.
"""

import os
import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self
from urllib.parse import unquote

import yaml

from lineage.model import Diagnostics, LineageError, Location, fault
from lineage.readers.definitions import Definitions, SourceFile, read_files
from lineage.readers.watched_paths import is_file
from lineage.readers.yaml import Value, read_documents

IMPORT, INCLUDE, MIXIN = "$import", "$include", "$mixin"

_DEEPEST = 50
_MOST_FOLLOWED = 20_000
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


class WorkflowFiles:
    """Reads each once. A method that gives None has warned that the file is not there."""

    def __init__(
        self, documents: Sequence[Value], definitions: Definitions, diagnostics: Diagnostics
    ) -> None:
        self._texts, self._diagnostics = definitions.texts, diagnostics
        self.read = {key_of(document.file): document.file for document in documents}
        self._documents: dict[str, Value | None] = {key_of(d.file): d for d in documents}
        self._names: dict[str, str] = {}
        self._followed = 0
        named = (file.path.resolve().parent for file in self.read.values() if file.path)
        self._folders = {Path.cwd().resolve(), *named}

    def root(self, document: Value) -> "CwlValue":
        return CwlValue(document, document.file, (key_of(document.file),), self).followed()

    def follow(self, reference: Value, *, as_text: bool) -> Value | None:
        """None if the file is not there. Raises LineageError."""
        at, wanted = reference.location, reference.text().partition("#")[2]
        self._followed += 1
        if self._followed > _MOST_FOLLOWED:
            message = f"the workflows bring in files more than {_MOST_FOLLOWED:,} times, the limit"
            raise fault(message, at, "import fewer files into each other")
        if is_remote(reference.text()):
            if as_text:
                return reference
            message = "this part of the workflow is on another host, and is never fetched"
            raise fault(message, at, "import a local copy")
        self._require_in_project(reference)
        if as_text:
            file = self._file(reference, reference.file)
            return _scalar("str", file.text, reference) if file else None
        document = self.document(reference, reference.file)
        return _fragment(document, wanted, at) if document and wanted else document

    def _file(self, reference: Value, origin: SourceFile) -> SourceFile | None:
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
        file = self._file(reference, origin)
        if not file:
            return None
        if (key := key_of(file)) not in self._documents:
            self._documents[key] = None
            self._documents[key] = next(iter(read_documents(file, self._diagnostics)), None)
        return self._documents[key]

    def _require_in_project(self, reference: Value) -> None:
        """What a directive brings in is published, so it must not be just any file of this user."""
        wanted = named_file(reference.text(), reference.file)
        path = Path(key_of(wanted))
        inside = (path.relative_to(f).parts for f in self._folders if path.is_relative_to(f))
        if wanted.path and all(any(part.startswith(".") for part in parts) for parts in inside):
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
        return read_files([wanted.path], self._diagnostics) if is_file(wanted.path) else []


def imported_files(file: SourceFile) -> Iterator[str]:
    """The `key_of` each file that is a part of this one."""
    with suppress(LineageError):  # whoever reads the file reports its faults
        for _, fields in _mappings(read_documents(file, Diagnostics())):
            for key in fields.keys() & {IMPORT, MIXIN}:
                yield key_of(named_file(fields[key].text(), file))


@dataclass(frozen=True, slots=True)
class CwlValue:
    """A value of a document. Asking for the wrong shape raises LineageError; null is false."""

    value: Value
    base: SourceFile
    """The file from whose folder its `run` paths start: for a mixin, the one that takes it in."""
    within: tuple[str, ...]
    """The files that lead here, each by a directive in the one before."""
    files: WorkflowFiles

    def __bool__(self) -> bool:
        return self.value.tag != "null"

    @property
    def location(self) -> Location:
        return self.value.location

    @property
    def is_map(self) -> bool:
        return self.value.tag == "map"

    @property
    def is_list(self) -> bool:
        return self.value.tag == "seq"

    def text(self) -> str:
        return self.value.text()

    def items(self) -> list[Self]:
        """Those of a list, or else the one value. An imported list is spliced in."""
        if not self.is_list:
            return [self] if self else []
        found: list[Self] = []
        for written in self.value.items():
            item = replace(self, value=written).followed()
            found += item.items() if item.within != self.within else [item]
        return found

    def written(self) -> dict[str, tuple[Location, Self]]:
        """Each field with the place of its key. Its own directive is not yet followed."""
        pairs = self.value.pairs()
        fields = {key.text(): (key.location, replace(self, value=value)) for key, value in pairs}
        if MIXIN not in fields:
            return fields
        mixin = self._entering(fields.pop(MIXIN)[1].value)
        return replace(mixin, base=self.base).written() | fields

    def unfollowed(self, key: str) -> Self:
        """Null if there is no such field."""
        found = self.written().get(key)
        return found[1] if found else self.null()

    def __getitem__(self, key: str) -> Self:
        return self.unfollowed(key).followed()

    def followed(self) -> Self:
        fields = self.value.mapping() if self.is_map else {}
        if not fields.keys() & {IMPORT, INCLUDE}:
            return self
        if len(fields) > 1:
            message = f"{IMPORT} and {INCLUDE} cannot have other keys beside them"
            raise fault(message, self.location, f"use {MIXIN} to add to another file's keys")
        if IMPORT in fields:
            return self._entering(fields[IMPORT])
        text = self.files.follow(fields[INCLUDE], as_text=True)
        return replace(self, value=text) if text else self.null()

    def _entering(self, reference: Value) -> Self:
        value = self.files.follow(reference, as_text=False)
        if not value:
            return self.null()
        key = key_of(value.file) + "".join(reference.text().partition("#")[1:])
        if key in self.within or len(self.within) > _DEEPEST:
            message = f"files bring each other in without end, or more than {_DEEPEST} deep"
            raise fault(message, reference.location, "write this part in place")
        return replace(self, value=value, base=value.file, within=(*self.within, key)).followed()

    def null(self) -> Self:
        return replace(self, value=_scalar("null", "", self.value))


def _scalar(tag: str, text: str, place: Value) -> Value:
    mark = place.node.start_mark
    return Value(yaml.ScalarNode(f"tag:yaml.org,2002:{tag}", text, mark, mark), place.file)


def _fragment(document: Value, wanted: str, at: Location) -> Value:
    """The entry of a file that has this `id`, or for a type this `name`."""
    for entry, fields in _mappings([document]):
        names = (fields[key].node.value for key in fields.keys() & {"id", "name"})
        if any(name in (wanted, f"#{wanted}") for name in names):
            return entry
    raise fault(f'that file has no "#{wanted}"', at, "name the id of one of its entries")


def _mappings(documents: list[Value]) -> Iterator[tuple[Value, dict[str, Value]]]:
    """At any depth, the outer ones first. A default is data, and is not looked into."""
    waiting, seen = deque(documents), set()
    while waiting:
        value = waiting.popleft()
        if id(value.node) in seen:
            continue
        seen.add(id(value.node))
        if value.tag == "seq":
            waiting += value.items()
        elif value.tag == "map":
            yield value, (fields := value.mapping())
            waiting += (inner for key, inner in fields.items() if key != "default")
