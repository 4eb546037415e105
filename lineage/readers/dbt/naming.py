"""The model's name for each node, written into the compiled SQL."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from sqlglot import exp

from lineage.model import LineageError, table_name
from lineage.readers.dbt.declared import is_in_default_schema
from lineage.readers.dbt.manifest import Node
from lineage.sql.names import name_key, name_of, point_at, table_references
from lineage.sql.parsing import parse_query

_INLINED = "__dbt__cte__"


class Naming:
    """Names leave out the database, unless that would make one table of two."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = {node.entry["unique_id"]: node for node in nodes}
        self._namesakes: defaultdict[tuple[str, str], dict[str, Node]] = defaultdict(dict)
        for node in self.nodes.values():
            database, schema, relation = _stored_name(node)
            self._namesakes[schema, relation].setdefault(database, node)

    def parts(self, node: Node) -> tuple[str | None, str]:
        """Schema and relation."""
        database, schema, relation = _stored_name(node)
        if len(self._namesakes[schema, relation]) > 1:
            return f"{database}.{schema}", relation
        return None if schema in ("", "public") or is_in_default_schema(node) else schema, relation

    def name(self, node: Node) -> str:
        return table_name(*self.parts(node))

    def parents(self, node: Node) -> list[Node]:
        return [self.nodes[key] for key in node.parents if key in self.nodes]

    def write(self, query: exp.Query, reader: Node) -> list[str]:
        """Make a query read each node under its name, and return the names that it reads.

        An ephemeral model, which dbt has pasted in as a CTE, becomes a table again.
        """
        _remove_inlined(query)
        stand_ins = {name: parent for parent in self.parents(reader) for name in _stand_ins(parent)}
        names = []
        for table in list(table_references(query, reader.dialect)):
            database, schema, relation = (
                name_key(part, reader.dialect) for part in (table.catalog, table.db, table.name)
            )
            namesakes = self._namesakes.get((schema or "public", relation), {})
            node = stand_ins.get(relation.lower()) or namesakes.get(database)
            if not database:
                node = node or namesakes.get(_stored_name(reader)[0])
                node = node or next(iter(namesakes.values()), None)
            if node:
                point_at(table, *self.parts(node))
            elif not namesakes:
                table.set("catalog", None)
            names.append(name_of(table))
        return names


def _stored_name(node: Node) -> tuple[str, str, str]:
    entry = node.entry
    relation = entry.get("identifier") or entry.get("alias") or entry["name"]
    parts = [entry.get("database") or "", entry.get("schema") or "", relation]
    written = entry.get("relation_name") or ""
    # dbt folds nothing, so only the quotes in the relation's name tell how it is stored.
    database, schema, relation = (node.fold(p) if f'"{p}"' in written else p.lower() for p in parts)
    return database, schema, relation


def _stand_ins(node: Node) -> Iterator[str]:
    """What compiled SQL may have in place of the node's name: a CTE, or a source's files."""
    yield from (f"{_INLINED}{node.entry.get(key)}".lower() for key in ("name", "alias"))
    written = node.entry.get("relation_name") or ""
    if node.resource == "source" and "'" in written:
        with suppress(LineageError):
            query = parse_query(f"SELECT * FROM {written}", node.location, node.dialect)
            if isinstance(files := query.args["from_"].this, exp.Table):
                yield files.name.lower()


def _remove_inlined(query: exp.Query) -> None:
    for clause in list(query.find_all(exp.With)):
        kept = [cte for cte in clause.expressions if not cte.alias.lower().startswith(_INLINED)]
        if kept:
            clause.set("expressions", kept)
        else:
            clause.pop()
