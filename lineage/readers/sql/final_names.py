"""Each table's final name, written into the queries that read it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from lineage.graph_search import reachable
from lineage.model import TableKind, table_name
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import Reference, ScriptTable
from lineage.sql.names import point_at, table_references


class FinalNames:
    """Names leave out the database, unless that would make one table of two."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self.tables = _kept_tables(script)
        databases: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        in_functions = list(_with_database_in_functions(script))
        in_tables = (reference for table in self.tables for reference in table.references())
        used = [reference.name for reference in (*in_tables, *in_functions)]
        self._spellings: dict[tuple[str, str], str] = {}
        for name in (*(table.name for table in self.tables), *used):
            if name.schema not in ("", "public"):
                self._spellings.setdefault(self._key(name), name.schema)
            databases[self._key(name)].add(script.key(name.database))
        self._clashing = {key for key, found in databases.items() if len(found - {""}) > 1}
        self._versions: dict[ScriptTable, int] = {}
        self._numbers = {table: number for number, table in enumerate(script.tables)}
        counts: Counter[Name] = Counter()
        for table in self.tables:
            if table.replaced and not table.place.scheduled:
                counts[table.name] += 1
                self._versions[table] = counts[table.name]
        for reference in in_functions:
            self.write(reference)

    def _key(self, name: Name) -> tuple[str, str]:
        return self._script.schema_key(name.schema or "public"), self._script.key(name.relation)

    def _parts(self, name: Name) -> tuple[str | None, str]:
        if name.database and self._key(name) in self._clashing:
            return f"{name.database}.{self._schema(name)}", name.relation
        return name.schema or None, name.relation

    def _schema(self, name: Name) -> str:
        """`dbo.t` and `t` are one table, spelt in one way."""
        is_default = name.schema in ("", "public")
        return self._spellings.get(self._key(name), "public") if is_default else name.schema

    def of_table(self, table: ScriptTable) -> tuple[str | None, str]:
        """Schema and relation. An earlier table of the same name is numbered: `staging__1`."""
        schema, relation = self._parts(table.name)
        version = self._versions.get(table)
        if table.place.scheduled and table.is_step and not table.label:
            relation += f"__step{self._numbers[table]}"
        return (
            None if schema == "public" else schema,
            f"{relation}__{version}" if version else relation,
        )

    def name(self, table: ScriptTable) -> str:
        return table_name(*self.of_table(table))

    def of_reference(self, reference: Reference) -> str:
        table = self._script.target(reference)
        return self.name(table) if table else table_name(*self._of_undefined(reference.name))

    def _of_undefined(self, name: Name) -> tuple[str | None, str]:
        schema = self._schema(name)
        return self._parts(name if schema == "public" else name._replace(schema=schema))

    def write(self, reference: Reference) -> None:
        """Make a query's table node spell the final name."""
        node, table = reference.node, self._script.target(reference)
        assert node is not None
        schema, relation = self.of_table(table) if table else self._of_undefined(reference.name)
        is_hidden = table and not schema and reference.search_path
        node.meta["database"] = reference.name.database
        point_at(node, "public" if is_hidden else schema, relation)


def _with_database_in_functions(script: Script) -> Iterator[Reference]:
    """Linking finds a body's other tables by their schemas alone."""
    for function in script.functions.values():
        for node in table_references(function.body, script.dialect) if function.body else ():
            if database := node.catalog or node.meta_get("database"):
                name = Name(database, node.db, node.name)
                yield Reference(name, function.location, function.search_path, None, node)


def _kept_tables(script: Script) -> list[ScriptTable]:
    """The tables that exist in the end, and the earlier ones from which they took rows."""
    kept = {d for d in script.tables if d.is_there and not d.label}
    kept.update(d for d in script.tables if d.label and (d.definition or d.changes))
    kept.update(filter(None, map(script.target, script.named_by_gaps)))

    def sources(table: ScriptTable) -> Iterator[ScriptTable]:
        for reference in table.references():
            old = reference.table
            if old and old.replaced and table.kind is not TableKind.TABLE and not table.replaced:
                reference.table = None  # a view reads whatever has the name
            if source := script.target(reference):
                yield source

    needed = reachable(kept, sources)
    return [table for table in script.tables if table in needed]
