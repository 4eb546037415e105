"""OpenLineage events, one for each line, in the form that catalogs keep.

Marquez finds a column's inputs through the run, DataHub takes only run events, and OpenMetadata
only those that are COMPLETE. So each table's definition is told as a finished run.
"""

import json
import os
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote
from uuid import NAMESPACE_URL, uuid5

from lineage.graph.column_graph import Graph, Node
from lineage.graph.coverage import descriptions
from lineage.graph.shown_sql import expressions, query_text
from lineage.model import UNKNOWN_COLUMNS, Column, Diagnostic, Project, Read, Table, TableKind
from lineage.model.masking import masked_text
from lineage.process_settings import our_settings
from lineage.sql.dialects import traits_of

_SAME_CATALOG = {"hive": "spark"}
_WITHOUT_DATABASES = frozenset({"cassandra", "hive", "mysql", "teradata"})
"""What these call a database is a schema to us."""


class DatasetNames:
    """The namespace is the server, and the name `database.schema.table`."""

    def __init__(self, project: Project, namespace: str, database: str) -> None:
        self._tables = project.tables
        self.namespace, path = _server(namespace)
        self._database = database or unquote(path.partition("/")[0])
        self._system = self.namespace.partition(":")[0]
        dialects = {table.dialect for table in project.tables.values() if table.query}
        systems = self._system, dialects.pop() if len(dialects) == 1 else ""
        schemas = (traits_of(_SAME_CATALOG.get(name, name)).default_schema for name in systems)
        self._schema = next((schema for schema in schemas if schema != "public"), "public")

    def of(self, name: str) -> dict[str, Any]:
        table = self._tables[name]
        if _is_file(table):
            server, path = _server(table.relation)
            is_url = server != table.relation
            namespace, name = (server, path or "/") if is_url else ("file", server)
        else:
            namespace, name = self.namespace, ".".join(filter(None, self._parts(table)))
        return {"namespace": namespace, "name": name}

    def without_database(self) -> list[str]:
        stored = (table for table in self._tables.values() if not _is_file(table))
        unplaced = [table.name for table in stored if not self._parts(table)[0]]
        return [] if self._system in _WITHOUT_DATABASES else unplaced

    def _parts(self, table: Table) -> tuple[str, str, str]:
        # Where two tables would clash, the model's schema starts with the database.
        database, _, schema = (table.schema or "").rpartition(".")
        database = database or table.database
        if self._system in _WITHOUT_DATABASES:
            return "", schema or self._database or self._schema, table.relation
        schema = schema or ("public" if database else self._schema)
        return database or self._database, schema, table.relation


def _is_file(table: Table) -> bool:
    is_path = "/" in table.relation or ("." in table.relation and not table.schema)
    return is_path and table.kind is TableKind.EXTERNAL


def _server(address: str) -> tuple[str, str]:
    """The server of a URL, without its login and its query; and its path.

    >>> _server("postgresql://me:hunter2@dw/sales?sslmode=require")
    ('postgres://dw:5432', 'sales')
    """
    scheme, _, rest = masked_text(address).partition("://")
    if not rest or rest.startswith("/"):
        return address, ""
    host, _, path = rest.partition("?")[0].partition("/")
    # In Azure's addresses, what stands before the "@" is the container.
    host = host if scheme.startswith(("abfs", "wasb")) else host.rpartition("@")[2]
    if scheme in ("postgres", "postgresql"):
        return f"postgres://{host}{'' if host.rpartition(':')[2].isdigit() else ':5432'}", path
    return f"{scheme}://{host}", path


_SPEC = "https://openlineage.io/spec"
_CORE = f"{_SPEC}/2-0-2/OpenLineage.json#/$defs"
_FACETS = {
    "columnLineage": ("1-2-0", "ColumnLineageDatasetFacet"),
    "documentation": ("1-1-0", "DocumentationDatasetFacet"),
    "schema": ("1-2-0", "SchemaDatasetFacet"),
    "sql": ("1-1-0", "SQLJobFacet"),
}


@our_settings()
def render(graph: Graph, namespace: str = "default", database: str = "") -> str:
    """An event for each derived table, in the order of building."""
    events = _Events(graph, DatasetNames(graph.project, namespace, database))
    derived = (table for table in graph.project.tables.values() if table.query or table.row_reads)
    return "".join(json.dumps(events.of(table)) + "\n" for table in derived)


def warnings(graph: Graph, namespace: str = "default", database: str = "") -> list[Diagnostic]:
    if not (unplaced := DatasetNames(graph.project, namespace, database).without_database()):
        return []
    message = f"the database of {unplaced[0]} is not known, so a catalog may not match its name"
    return [Diagnostic(message, fix="name it with --database", severity="warning")]


class _Events:
    def __init__(self, graph: Graph, names: DatasetNames) -> None:
        self._graph = graph
        self._names = names
        self._descriptions = descriptions(graph)
        self._version = version("medallion-lineage")
        self._producer = f"urn:medallion-lineage:{self._version}"
        seconds = int(os.environ.get("SOURCE_DATE_EPOCH") or time.time())
        self._time = datetime.fromtimestamp(seconds, UTC).isoformat()

    def of(self, table: Table) -> dict[str, Any]:
        project = self._graph.project
        sql = {"sql": {"query": query_text(table), "dialect": table.dialect}} if table.query else {}
        lineage: dict[str, Any] = {
            "fields": {column.name: self._field(table, column) for column in table.columns},
            "dataset": self._input_fields(table.row_reads),
        }
        if gaps := project.gaps_into(table.name):
            lineage["gaps"] = [gap.document for gap in gaps]
        inputs = (project.tables[name] for name in self._graph.sources[table.name])
        job = {"namespace": self._names.namespace, "name": table.name}
        content = {
            "job": job | self._facets(sql),
            "inputs": [self._dataset(source, {}) for source in inputs],
            "outputs": [self._dataset(table, {"columnLineage": lineage})],
        }
        return {
            "eventType": "COMPLETE",
            "eventTime": self._time,
            "producer": self._producer,
            "schemaURL": f"{_CORE}/RunEvent",
            "run": self._run(json.dumps(content)),
            **content,
        }

    def _run(self, content: str) -> dict[str, Any]:
        """Sent twice, it is one run. DataHub refuses a run whose engine it cannot name."""
        engine = {"name": "lineage", "version": self._version}
        facet = {"_producer": self._producer, "_schemaURL": f"{_CORE}/RunFacet", **engine}
        return {"runId": str(uuid5(NAMESPACE_URL, content)), "facets": {"processing_engine": facet}}

    def _facets(self, bodies: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
        facets = {}
        for key, body in bodies.items():
            release, title = _FACETS[key]
            url = f"{_SPEC}/facets/{release}/{title}.json#/$defs/{title}"
            facets[key] = {"_producer": self._producer, "_schemaURL": url, **body}
        return {"facets": facets}

    def _dataset(self, table: Table, more: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
        fields = []
        for position, column in enumerate(table.columns, 1):
            described = self._descriptions.get(Node(table.name, column.name))
            field = {
                "name": column.name,
                "type": str(column.type or "unknown"),
                "description": described and described.text,
                "ordinal_position": position,
            }
            if column.name != UNKNOWN_COLUMNS:
                fields.append({key: value for key, value in field.items() if value})
        bodies: dict[str, dict[str, Any]] = {"schema": {"fields": fields}, **more}
        if table.description:
            bodies["documentation"] = {"description": table.description}
        return self._names.of(table.name) | self._facets(bodies)

    def _field(self, table: Table, column: Column) -> dict[str, Any]:
        field: dict[str, Any] = {"inputFields": self._input_fields(column.reads)}
        if ways := expressions(table, column):
            field["transformationDescription"] = " | ".join(way.sql for way in ways)
        # An input field must have a name, so a table that is read as a whole is listed apart.
        if whole := dict.fromkeys(read.table for read in column.reads if read.column is None):
            field["inputDatasets"] = [self._names.of(name) for name in whole]
        return field

    def _input_fields(self, reads: Iterable[Read]) -> list[dict[str, Any]]:
        parts: dict[tuple[str, str], list[dict[str, str]]] = {}
        for read in reads:
            if read.column is not None:
                part = {
                    "type": "DIRECT" if read.kind.flows else "INDIRECT",
                    "subtype": read.kind.name,
                    **({"description": "uncertain"} if read.uncertain else {}),
                }
                parts.setdefault((read.table, read.column), []).append(part)
        return [
            self._names.of(table) | {"field": column, "transformations": transformations}
            for (table, column), transformations in parts.items()
        ]
