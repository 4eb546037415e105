"""The nodes of manifest.json, each with its entry of catalog.json."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlglot import Dialects

from lineage.model import Diagnostics, Location, fault
from lineage.readers.definitions import SourceFile
from lineage.readers.files import read_files
from lineage.sql.names import CASE_SENSITIVE_DIALECTS, fold_name

Json = dict[str, Any]

_DIALECTS = {
    "alloydb": "postgres",
    "athena": "trino",
    "databricks": "spark",
    "glue": "spark",
    "sqlserver": "tsql",
    "synapse": "tsql",
}
_TABLES = ("model", "seed", "snapshot", "source")
_HOW_TO_WRITE = "run `dbt docs generate`, and give -m target/manifest.json"


@dataclass(eq=False)
class Node:
    """A model, a seed, a snapshot or a source."""

    entry: Json
    catalogued: Json
    dialect: str
    project_folder: Path | None
    tests: list[Json] = field(default_factory=list)

    @property
    def resource(self) -> str:
        return str(self.entry["resource_type"])

    @property
    def config(self) -> Json:
        return self.entry.get("config") or {}

    @property
    def code(self) -> str:
        return self.entry.get("compiled_code") or self.entry.get("compiled_sql") or ""

    @property
    def is_python(self) -> bool:
        return self.entry.get("language") == "python"

    @property
    def is_input(self) -> bool:
        """A source, or a model of another project, which comes without its code."""
        has_code = self.code or self.entry.get("raw_code") or self.entry.get("raw_sql")
        return self.resource == "source" or (self.resource == "model" and not has_code)

    @property
    def is_ephemeral(self) -> bool:
        return self.config.get("materialized") == "ephemeral"

    @property
    def parents(self) -> list[str]:
        return list((self.entry.get("depends_on") or {}).get("nodes") or [])

    @property
    def location(self) -> Location:
        """For SQL, the compiled file: the lines that we report are its lines."""
        path = self.entry.get("original_file_path") or self.entry["name"]
        if self.code and not self.is_python:
            compiled = f"target/compiled/{self.entry.get('package_name')}/{path}"
            if self.resource == "snapshot":
                compiled += f"/{self.entry['name']}.sql"
            path = self.entry.get("compiled_path") or compiled
        return Location(path.replace("\\", "/"), 1 if self.code else 0)

    @property
    def documented_at(self) -> Location:
        path = self.entry.get("patch_path")
        return Location(path.rpartition("://")[2].replace("\\", "/")) if path else self.location

    def fold(self, stored: str) -> str:
        """The model's spelling of a name as the database holds it."""
        return fold_name(stored, self.dialect in CASE_SENSITIVE_DIALECTS, self.dialect)


def read_nodes(file: SourceFile, diagnostics: Diagnostics) -> list[Node]:
    """Raises LineageError."""
    manifest = _document(file)
    if _schema(manifest) == "catalog" and file.path and file.path.name == "catalog.json":
        message = "this is dbt's catalog, which is read together with the manifest beside it"
        raise fault(message, Location(file.name), "give -m target/manifest.json alone")
    if _schema(manifest) != "manifest" or not isinstance(manifest.get("nodes"), dict):
        raise fault("this is not a dbt manifest", Location(file.name), _HOW_TO_WRITE)
    catalog = _catalog(file, diagnostics)
    catalogued = {**(catalog.get("nodes") or {}), **(catalog.get("sources") or {})}
    dialect, folder = _dialect(manifest, file), file.path and file.path.resolve().parent.parent
    entries = {**(manifest.get("sources") or {}), **manifest["nodes"]}
    nodes = {
        key: Node(entry, catalogued.get(key, {}), dialect, folder)
        for key, entry in entries.items()
        if entry.get("resource_type") in _TABLES
    }
    for entry in entries.values():
        if entry.get("test_metadata") and (tested := nodes.get(_tested(entry))):
            tested.tests.append(entry)
    _check_compiled(list(nodes.values()), file)
    return list(nodes.values())


def _document(file: SourceFile) -> Json:
    try:
        document = json.loads(file.text)
    except json.JSONDecodeError as error:
        at = Location(file.name, error.lineno)
        raise fault(f"this is not valid JSON: {error.msg}", at, _HOW_TO_WRITE) from None
    return document if isinstance(document, dict) else {}


def _schema(document: Json) -> str:
    metadata = document.get("metadata")
    address = str(metadata.get("dbt_schema_version")) if isinstance(metadata, dict) else ""
    return next((kind for kind in ("manifest", "catalog") if f"/{kind}/" in address), "")


def _catalog(manifest: SourceFile, diagnostics: Diagnostics) -> Json:
    path = manifest.path and manifest.path.with_name("catalog.json")
    files = read_files([path], diagnostics) if path and path.exists() else []
    return _document(files[0]) if files else {}


def _dialect(manifest: Json, file: SourceFile) -> str:
    adapter = manifest["metadata"].get("adapter_type") or "postgres"
    dialect = _DIALECTS.get(adapter, adapter)
    if dialect not in {known.value for known in Dialects}:
        raise fault(
            f"this manifest is for the adapter {adapter}, whose SQL we cannot read",
            Location(file.name),
            "compile the project for PostgreSQL, DuckDB, Snowflake, BigQuery, Spark or Trino",
        )
    return str(dialect)


def _tested(test: Json) -> str:
    """A test of a source is attached to no node, but depends on that source last."""
    parents = (test.get("depends_on") or {}).get("nodes") or [""]
    return str(test.get("attached_node") or parents[-1])


def _check_compiled(nodes: list[Node], file: SourceFile) -> None:
    missing = [
        node.entry["name"]
        for node in nodes
        if not (node.code or node.is_input or node.is_python or node.resource == "seed")
    ]
    if missing:
        others = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise fault(
            f"this manifest has no compiled SQL for {', '.join(missing[:3])}{others}",
            Location(file.name),
            "`dbt parse` and `--select` leave it out: run `dbt docs generate` or `dbt compile` "
            "on the whole project",
        )
