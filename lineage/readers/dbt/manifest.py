"""The nodes of manifest.json, each with its entry of catalog.json."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
from sqlglot import Dialects

from lineage.graph_search import reachable
from lineage.model import Diagnostics, Location, fault
from lineage.model.dbt_meta import TableMeta, checksum_of
from lineage.readers.dbt.manifest_format import (
    CatalogColumn,
    CatalogEntry,
    CodeEntry,
    Described,
    Document,
    Json,
    TableEntry,
    TestEntry,
)
from lineage.readers.definitions import SourceFile, read_files
from lineage.sql.dialects import Traits, dialect_of_adapter, script_dialects, traits_of
from lineage.sql.names import fold_name

T = TypeVar("T")

_TABLES = ("model", "seed", "snapshot", "source")
_OPERATION = "operation"
_HOW_TO_WRITE = "run `dbt docs generate`, and give -m target/manifest.json"


@dataclass(frozen=True)
class Manifest:
    """What its nodes share."""

    dialect: str
    project_folder: Path | None
    macros: Mapping[str, CodeEntry]
    functions: Mapping[str, CodeEntry]
    nodes: dict[str, "Node"] = field(default_factory=dict)

    @cached_property
    def database(self) -> str:
        """The session's. dbt does not record it, but a node that names no other is built there."""
        return next((n.entry.database for n in self._built if not n.entry.config.database), "")

    @cached_property
    def schema(self) -> str:
        return next((n.entry.schema for n in self._built if not n.entry.config.schema), "")

    @cached_property
    def macro_keys(self) -> dict[str, list[str]]:
        """By name, which several packages may have."""
        keys: dict[str, list[str]] = {}
        for key, macro in self.macros.items():
            keys.setdefault(macro.name, []).append(key)
        return keys

    @property
    def _built(self) -> Iterator["Node"]:
        return (
            n for n in self.nodes.values() if n.resource in ("model", "seed") and not n.is_input
        )


@dataclass(eq=False)
class Node:
    """A model, a seed, a snapshot or a source; or an operation, which is a hook of the project."""

    key: str
    entry: TableEntry
    config: Json
    """All of it, for the settings that only a seed or a snapshot has."""
    catalogued: CatalogEntry
    manifest: Manifest
    tests: list[TestEntry] = field(default_factory=list)

    @property
    def dialect(self) -> str:
        return self.manifest.dialect

    @property
    def traits(self) -> Traits:
        return traits_of(self.dialect)

    @property
    def is_operation(self) -> bool:
        return self.resource == _OPERATION

    @cached_property
    def depends_on(self) -> list[str]:
        """Also what the functions that it calls depend on."""
        functions, own = self.manifest.functions, self.entry.depends_on.nodes
        return list(reachable(own, lambda key: functions.get(key, CodeEntry()).depends_on.nodes))

    @property
    def resource(self) -> str:
        return self.entry.resource_type

    @property
    def name(self) -> str:
        """As dbt's users know it."""
        return ".".join(filter(None, (self.entry.source_name, self.entry.name)))

    @property
    def code(self) -> str:
        return self.entry.compiled_code or self.entry.compiled_sql

    @property
    def is_python(self) -> bool:
        return self.entry.language == "python"

    @property
    def is_input(self) -> bool:
        """A source, or a model of another project, which comes without its code."""
        has_code = self.code or self.entry.raw_code or self.entry.raw_sql
        return self.resource == "source" or (self.resource == "model" and not has_code)

    @property
    def location(self) -> Location:
        """For SQL, the compiled file: the lines that we report are its lines."""
        path = self.entry.original_file_path or self.entry.name
        if self.code and not (self.is_python or self.is_operation):
            compiled = f"target/compiled/{self.entry.package_name}/{path}"
            if self.resource == "snapshot":
                compiled += f"/{self.entry.name}.sql"
            path = self.entry.compiled_path or compiled
        line = 1 if self.code and not self.is_operation else 0
        return Location(path.replace("\\", "/").removeprefix("./"), line)

    @property
    def documented_at(self) -> Location:
        path = self.entry.patch_path
        return Location(path.rpartition("://")[2].replace("\\", "/")) if path else self.location

    @cached_property
    def catalogued_columns(self) -> list[CatalogColumn]:
        """In order."""
        columns = sorted(self.catalogued.columns.values(), key=lambda column: column.index)
        return [c for c in columns if not (self.traits.catalog_lists_fields and "." in c.name)]

    @cached_property
    def ours(self) -> TableMeta:
        """What `lineage compile` declared. Raises LineageError."""
        return self.declared(self.entry, TableMeta)

    @cached_property
    def is_as_compiled(self) -> bool:
        """Whether `lineage compile` wrote it, and nobody has edited it. Raises LineageError."""
        return self.ours.checksum == checksum_of(self.entry.raw_code.partition("\n")[2])

    def declared(self, entry: Described, shape: type[T]) -> T:
        """Its `meta.lineage`, unless that is a note of the project's own. Raises LineageError."""
        meta = entry.all_meta.get("lineage")
        return self.read(meta if isinstance(meta, dict) else {}, shape)

    def fold(self, stored: str) -> str:
        """The model's spelling of a name as the database holds it."""
        keeps_case = self.traits.case_sensitive or self.ours.keeps_case
        return fold_name(stored, keeps_case, self.dialect)

    def read(self, part: object, shape: type[T]) -> T:
        """A part of this node that its author wrote. Raises LineageError."""
        return _shaped(part, shape, self.key, self.documented_at, "correct that setting")


def read_nodes(file: SourceFile, diagnostics: Diagnostics) -> list[Node]:
    """Raises LineageError."""
    manifest, at = _document(file), Location(file.name)
    if manifest.is_a("catalog") and file.path and file.path.name == "catalog.json":
        message = "this is dbt's catalog, which is read together with the manifest beside it"
        raise fault(message, at, "give -m target/manifest.json alone")
    if not manifest.is_a("manifest"):
        raise fault("this is not a dbt manifest", at, _HOW_TO_WRITE)
    catalog = _catalog(file, diagnostics)
    folder = file.path and file.path.resolve().parent.parent
    shared = Manifest(_dialect(manifest, at), folder, manifest.macros, manifest.functions)
    nodes = shared.nodes
    tests: list[TestEntry] = []
    for key, given in manifest.entries.items():
        if given.get("resource_type") in (*_TABLES, _OPERATION):
            entry = _shaped(given, TableEntry, key, at)
            catalogued = catalog.get(key, CatalogEntry())
            nodes[key] = Node(key, entry, given.get("config", {}), catalogued, shared)
        elif given.get("test_metadata"):
            tests.append(_shaped(given, TestEntry, key, at))
    for test in tests:
        # A test of a source is attached to no node, but depends on that source last.
        if tested := nodes.get(test.attached_node or "".join(test.depends_on.nodes[-1:])):
            tested.tests.append(test)
    _require_compiled(list(nodes.values()), at)
    return list(nodes.values())


def _document(file: SourceFile) -> Document:
    at = Location(file.name)
    try:
        document = json.loads(file.text, object_hook=_without_nulls)
    except json.JSONDecodeError as error:
        at = Location(file.name, error.lineno)
        raise fault(f"this is not valid JSON: {error.msg}", at, _HOW_TO_WRITE) from None
    except (RecursionError, ValueError):
        message = "this JSON is nested too deeply, or holds too long a number"
        raise fault(message, at, _HOW_TO_WRITE) from None
    return _shaped(document if isinstance(document, dict) else {}, Document, "this file", at)


def _without_nulls(mapping: Json) -> Json:
    """dbt writes null for most of what is not set."""
    return {key: value for key, value in mapping.items() if value is not None}


def _shaped(given: object, shape: type[T], name: str, at: Location, fix: str = _HOW_TO_WRITE) -> T:
    try:
        return msgspec.convert(given, shape)
    except msgspec.ValidationError as error:
        raise fault(f"{name} is not as dbt writes it: {error}", at, fix) from None


def _catalog(manifest: SourceFile, diagnostics: Diagnostics) -> dict[str, CatalogEntry]:
    path = manifest.path and manifest.path.with_name("catalog.json")
    return {
        key: _shaped(given, CatalogEntry, key, Location(file.name))
        for file in read_files([path] if path and path.is_file() else [], diagnostics)
        for key, given in _document(file).entries.items()
    }


def _dialect(manifest: Document, at: Location) -> str:
    adapter = manifest.metadata.adapter_type or "postgres"
    dialect = dialect_of_adapter(adapter)
    if dialect not in {known.value for known in Dialects}:
        raise fault(
            f"this manifest is for the adapter {adapter}, whose SQL we cannot read",
            at,
            f"compile the project for one of {', '.join(script_dialects())}",
        )
    return dialect


def _require_compiled(nodes: list[Node], at: Location) -> None:
    missing = [
        node.name
        for node in nodes
        if node.resource in ("model", "snapshot")
        and not (node.code or node.is_input or node.is_python)
    ]
    if missing:
        others = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise fault(
            f"this manifest has no compiled SQL for {', '.join(missing[:3])}{others}",
            at,
            "`dbt parse` and `--select` leave it out: run `dbt docs generate` or `dbt compile` "
            "on the whole project",
        )
