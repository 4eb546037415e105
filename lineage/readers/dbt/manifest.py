"""The nodes of manifest.json, each with its entry of catalog.json."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from sqlglot import Dialects

from lineage.graph_search import reachable
from lineage.model import Diagnostic, Diagnostics, Location, fault
from lineage.model.dbt_meta import TableMeta, checksum_of
from lineage.readers.dbt.manifest_format import (
    REFERENCE,
    CatalogColumn,
    CatalogEntry,
    ConsumerEntry,
    Described,
    Document,
    Json,
    Result,
    RunResults,
    TableEntry,
    TestEntry,
    shaped,
)
from lineage.readers.definitions import SourceFile, read_files
from lineage.readers.find_files import matches
from lineage.readers.settings import Settings
from lineage.readers.watched_paths import is_file, note
from lineage.sql.dialects import Traits, dialect_of_adapter, traits_of
from lineage.sql.names import fold_name

T = TypeVar("T")

_TABLES = ("model", "seed", "snapshot", "source")
_VERSION = re.compile(r"""\bv(?:ersion)?\s*=\s*['"]?([\w.]+)['"]?""")
_HOW_TO_WRITE = "run `dbt docs generate`, and give -m target/manifest.json"


@dataclass(frozen=True)
class Manifest:
    """What its nodes share."""

    dialect: str
    project_folder: Path | None
    document: Document
    results: Mapping[str, Result]
    """Of the last run of tests."""
    nodes: dict[str, "Node"] = field(default_factory=dict)
    consumers: dict[str, ConsumerEntry] = field(default_factory=dict)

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
        for key, macro in self.document.macros.items():
            keys.setdefault(macro.name, []).append(key)
        return keys

    @cached_property
    def column_tags(self) -> set[str]:
        columns = (c for node in self.nodes.values() for c in node.entry.columns.values())
        return {tag.lower() for column in columns for tag in column.all_tags}

    @property
    def _built(self) -> Iterator["Node"]:
        return (
            n for n in self.nodes.values() if n.resource in ("model", "seed") and not n.is_input
        )


@dataclass(eq=False)
class Node:
    """A model, seed, snapshot or source; a function; or an operation, which is a project's hook."""

    key: str
    entry: TableEntry
    config: Json
    """All of it, for the settings that only a seed or a snapshot has."""
    catalogued: CatalogEntry
    manifest: Manifest
    ours: TableMeta = field(default_factory=TableMeta)
    """What `lineage compile` declared."""
    layer: str = ""
    """By convention."""
    tests: dict[str, TestEntry] = field(default_factory=dict)
    faults: list[Diagnostic] = field(default_factory=list)
    """For the values of the wrong type, which were left out."""

    @property
    def dialect(self) -> str:
        return self.manifest.dialect

    @property
    def traits(self) -> Traits:
        return traits_of(self.dialect)

    @property
    def is_operation(self) -> bool:
        return self.resource == "operation"

    @property
    def is_table(self) -> bool:
        return self.resource in _TABLES

    @cached_property
    def depends_on(self) -> list[str]:
        """Also what the functions that it calls depend on."""

        def behind(key: str) -> list[str]:
            node = self.manifest.nodes.get(key)
            return node.entry.depends_on.nodes if node and not node.is_table else []

        return list(reachable(self.entry.depends_on.nodes, behind))

    @property
    def resource(self) -> str:
        return self.entry.resource_type

    @property
    def name(self) -> str:
        """As dbt's users know it."""
        entry = self.entry
        version = f"v{entry.version}" if entry.version != "" else ""
        return ".".join(filter(None, (entry.source_name, entry.name, version)))

    @property
    def path(self) -> str:
        return self.entry.original_file_path.replace("\\", "/")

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
    def is_uncompiled(self) -> bool:
        """`dbt parse` compiles nothing, and `--select` only what it selects."""
        has_sql = self.resource in ("model", "snapshot") and not (self.is_input or self.is_python)
        return has_sql and not self.code

    @property
    def location(self) -> Location:
        """For SQL, the compiled file: the lines that we report are its lines."""
        path = self.entry.original_file_path or self.entry.name
        if self.code and not (self.is_python or self.is_operation):
            compiled = f"target/compiled/{self.entry.package_name}/{path}"
            if self.resource == "snapshot":
                compiled += f"/{self.entry.name}.sql"
            # dbt 2 may give a path from another folder.
            given = self.entry.compiled_path
            path = given if given and not given.startswith(("/", "..")) else compiled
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
    def is_as_compiled(self) -> bool:
        """Whether `lineage compile` wrote it, and nobody has edited it."""
        checksum = self.ours.checksum
        return bool(checksum) and checksum == checksum_of(self.entry.raw_code.partition("\n")[2])

    def declared(self, entry: Described, shape: type[T]) -> T:
        """Its `meta.lineage`, unless that is a note of the project's own."""
        meta = entry.all_meta.get("lineage")
        return self.read(meta if isinstance(meta, dict) else {}, shape)

    def is_meant_by(self, call: str) -> bool:
        """Whether a call of `ref` or `source` means it, or is compiled to it."""
        entry, version = self.entry, _VERSION.search(call)
        names = re.findall(r"""['"]([^'"]+)['"]""", _VERSION.sub("", call))
        function = call.partition("(")[0].strip("{ ")
        if call in (entry.relation_name, self.key):
            return True
        if self.resource == "source":
            return function == "source" and names == [entry.source_name, entry.name]
        is_named = function == "ref" and names in ([entry.name], [entry.package_name, entry.name])
        return is_named and str(entry.version) == str(
            version[1] if version else entry.latest_version
        )

    def fold(self, stored: str) -> str:
        """The model's spelling of a name as the database holds it."""
        keeps_case = self.traits.case_sensitive or self.ours.keeps_case
        return fold_name(stored, keeps_case, self.dialect)

    def read(self, part: object, shape: type[T]) -> T:
        """A part of this node that its author wrote."""
        value, odd = shaped(part, shape)
        if odd:
            self.faults.append(_odd(self.key, odd, self.documented_at, "correct that setting"))
        return value


def read_manifest(file: SourceFile, settings: Settings, diagnostics: Diagnostics) -> Manifest:
    """Raises LineageError."""
    document, at = _read(file, Document, diagnostics), Location(file.name)
    if document.is_a("catalog") and file.path and file.path.name == "catalog.json":
        message = "this is dbt's catalog, which is read together with the manifest beside it"
        raise fault(message, at, "give -m target/manifest.json alone")
    if not document.is_a("manifest"):
        raise fault("this is not a dbt manifest", at, _HOW_TO_WRITE)
    catalog = _beside(file, "catalog.json", Document, diagnostics)
    catalogued = catalog.sources | catalog.nodes
    run = _beside(file, "run_results.json", RunResults, diagnostics)
    is_same_run = run.metadata.invocation_id == document.metadata.invocation_id
    built = {one.unique_id for one in run.results if is_same_run and one.status == "success"}
    # Other commands report each test that they compile as a success.
    ran_tests = (run.args.get("which") or run.args.get("command")) in ("build", "test")
    results = {result.unique_id: result for result in run.results if ran_tests}
    folder = file.path and file.path.resolve().parent.parent
    manifest = Manifest(_dialect(document, at, diagnostics), folder, document, results)
    nodes, tests = manifest.nodes, {}
    entries = document.sources | document.nodes | document.functions | document.unit_tests

    def kept(entries: Json) -> Iterator[tuple[str, Json]]:
        own = document.metadata.project_name
        for key, given in _enabled(entries):
            package, path = given.get("package_name"), str(given.get("original_file_path"))
            path = f"dbt_packages/{package}/" * (own not in ("", package)) + path.replace("\\", "/")
            if not matches(settings.exclude, path, None, settings):
                yield key, given

    for key, given in kept(entries):
        kind = given.setdefault("resource_type", "function" if key in document.functions else "")
        if kind in ("test", "unit_test"):
            tests[key] = leniently(given, TestEntry, key, at, diagnostics)
        elif kind in (*_TABLES, "operation", "function"):
            entry, odd = shaped(given, TableEntry)
            entry.name = entry.name or key.rpartition(".")[2]
            held = leniently(catalogued.get(key, {}), CatalogEntry, key, at, diagnostics)
            node = nodes[key] = Node(key, entry, given.get("config", {}), held, manifest)
            node.faults += [_odd(key, odd, at)] if odd else []
            node.ours = node.declared(entry, TableMeta)
            if node.is_uncompiled and file.path and key in built:
                _read_compiled(node, file.path.parent, diagnostics)
    for kind, given_ones in document.consumers.items():
        for key, given in kept(given_ones):
            given |= {"resource_type": kind}
            manifest.consumers[key] = leniently(given, ConsumerEntry, key, at, diagnostics)
    for key, test in tests.items():
        for tested in _tested(test, nodes):
            tested.tests[key] = test
    return manifest


def _tested(test: TestEntry, nodes: Mapping[str, Node]) -> list[Node]:
    """A generic test is of one of the nodes that it depends on, and a singular one of them all."""
    parents = [nodes[key] for key in test.depends_on.nodes if key in nodes and nodes[key].is_table]
    if not test.test_metadata.name:
        return parents
    call = REFERENCE.search(str(test.test_metadata.kwargs.get("model")))
    named = [node for node in parents if call and node.is_meant_by(call[0])]
    attached = [nodes[test.attached_node]] if test.attached_node in nodes else []
    return named[:1] or attached or parents[-1:]


def _read_compiled(node: Node, target: Path, diagnostics: Diagnostics) -> None:
    """The SQL that a run left out of the manifest. A microbatch model has a file for each batch."""
    compiled = (target / "compiled").resolve()
    note(compiled)  # which file is read depends on the clock
    own = compiled / node.entry.package_name / node.path
    paths = [own, compiled / node.path, *Path(str(own).removesuffix(".sql")).glob("*.sql")]
    found = [path for path in paths if path.resolve().is_relative_to(compiled) and path.is_file()]
    for file in read_files(sorted(found, key=os.path.getmtime)[-1:], diagnostics):
        node.entry.compiled_code = file.text


def _enabled(entries: Json) -> Iterator[tuple[str, Json]]:
    """dbt leaves the tests of a disabled model among the other nodes."""
    for key, given in entries.items():
        config = given.get("config") if isinstance(given, dict) else {"enabled": False}
        if not isinstance(config, dict) or config.get("enabled") is not False:
            yield key, given


def leniently(given: object, shape: type[T], name: str, at: Location, found: Diagnostics) -> T:
    """For what decides no lineage. A value of the wrong type is left out, with a warning."""
    value, odd = shaped(given, shape)
    if odd:
        found.warn(_odd(name, odd, at).message, at, _HOW_TO_WRITE)
    return value


def _odd(name: str, what: str, at: Location, fix: str = _HOW_TO_WRITE) -> Diagnostic:
    return Diagnostic(f"{name} is not as dbt writes it: {what}", at, fix)


def _read(file: SourceFile, shape: type[T], diagnostics: Diagnostics) -> T:
    at = Location(file.name)
    try:
        document = json.loads(file.text, object_hook=_without_nulls)
    except json.JSONDecodeError as error:
        at = Location(file.name, error.lineno)
        raise fault(f"this is not valid JSON: {error.msg}", at, _HOW_TO_WRITE) from None
    except (RecursionError, ValueError):
        message = "this JSON is nested too deeply, or holds too long a number"
        raise fault(message, at, _HOW_TO_WRITE) from None
    return leniently(document, shape, "this file", at, diagnostics)


def _without_nulls(mapping: Json) -> Json:
    """dbt writes null for most of what is not set."""
    if None not in mapping.values():
        return mapping
    return {key: value for key, value in mapping.items() if value is not None}


def _beside(manifest: SourceFile, name: str, shape: type[T], diagnostics: Diagnostics) -> T:
    """A file that the manifest can do without, so that its faults are only warnings."""
    path, found = manifest.path and manifest.path.with_name(name), Diagnostics()
    for file in read_files([path] if path and is_file(path) else [], found):
        with found.collecting():
            return _read(file, shape, diagnostics)
    diagnostics.add(*(replace(one, severity="warning") for one in found))
    return shape()


def _dialect(manifest: Document, at: Location, diagnostics: Diagnostics) -> str:
    adapter = manifest.metadata.adapter_type or "postgres"
    dialect = dialect_of_adapter(adapter)
    if dialect in {known.value for known in Dialects}:
        return dialect
    message = f"the SQL of the adapter {adapter} is read as PostgreSQL's"
    diagnostics.warn(message, at, "what does not parse that way is a gap")
    return "postgres"
