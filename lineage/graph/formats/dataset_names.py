"""Tables under the names that OpenLineage's naming rules give them, which catalogs match."""

from typing import NamedTuple
from urllib.parse import unquote

from lineage.model import Project, Table, TableKind
from lineage.model.masking import masked_text

_DEFAULT_SCHEMAS = {"duckdb": "main", "spark": "default", "hive": "default"}
_WITHOUT_DATABASES = frozenset({"cassandra", "hive", "mysql", "teradata"})
"""What these call a database is a schema to us."""


class Dataset(NamedTuple):
    namespace: str
    name: str


class DatasetNames:
    """The namespace is the server, and the name `database.schema.table`."""

    def __init__(self, project: Project, namespace: str, database: str) -> None:
        self._tables = project.tables
        self.namespace, path = _server(namespace)
        self._database = database or unquote(path.partition("/")[0])
        self._system = self.namespace.partition(":")[0]
        dialects = {table.dialect for table in project.tables.values() if table.query}
        spoken = dialects.pop() if len(dialects) == 1 else ""
        self._schema = _DEFAULT_SCHEMAS.get(self._system) or _DEFAULT_SCHEMAS.get(spoken, "public")

    def of(self, name: str) -> Dataset:
        table = self._tables[name]
        if not _is_file(table):
            return Dataset(self.namespace, ".".join(filter(None, self._parts(table))))
        server, path = _server(table.relation)
        return Dataset(server, path or "/") if server != table.relation else Dataset("file", server)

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
