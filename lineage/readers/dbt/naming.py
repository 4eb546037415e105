"""The model's name for each node, written into the compiled SQL."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from lineage.model import Diagnostics, table_name
from lineage.readers.dbt.manifest import Node
from lineage.sql.names import name_key, name_of, point_at, table_references

_INLINED = "__dbt__cte__"


class _Place(NamedTuple):
    database: str
    schema: str
    relation: str


class Naming:
    """Names leave out the database, unless that would make one table of two."""

    def __init__(self, nodes: Sequence[Node], diagnostics: Diagnostics) -> None:
        self.nodes = {node.key: node for node in nodes}
        self._places = {node: _stored_at(node) for node in nodes if not _is_file(node)}
        self._place_files(list(filter(_is_file, nodes)), diagnostics)
        self._namesakes: defaultdict[tuple[str, str], dict[str, Node]] = defaultdict(dict)
        self._in_default_schema: set[_Place] = set()
        for node, place in self._places.items():
            database, schema, relation = _matched(place, node)
            self._namesakes[schema, relation].setdefault(database, node)
            with diagnostics.collecting():
                if node.ours.default_schema:
                    self._in_default_schema.add(place)

    def parts(self, node: Node) -> tuple[str | None, str]:
        """Schema and relation."""
        database, schema, relation = place = self._places[node]
        if len(self._namesakes[_matched(place, node)[1:]]) > 1:
            return f"{database}.{schema}", relation
        is_default = schema in ("", "public") or place in self._in_default_schema
        return None if is_default else schema, relation

    def name(self, node: Node) -> str:
        return table_name(*self.parts(node))

    def parents(self, node: Node) -> list[Node]:
        return [self.nodes[key] for key in node.entry.depends_on.nodes if key in self.nodes]

    def code(self, reader: Node) -> str:
        """Its compiled SQL, with a source's name in the place of the call that reads its files.

        Two calls may read one file in different ways, so only their whole texts tell them apart.
        """
        code = reader.code
        calls = {p.entry.relation_name: p for p in self.parents(reader) if _is_call(p)}
        for call in sorted(calls, key=len, reverse=True):
            parts = (exp.to_identifier(p, quoted=True) for p in self._places[calls[call]] if p)
            name = ".".join(part.sql(reader.dialect) for part in parts)
            code = code.replace(call, name + "\n" * call.count("\n"))
        return code

    def write(self, query: exp.Query, reader: Node) -> list[str]:
        """Make a query read each node under its name, and return the names that it reads.

        An ephemeral model, which dbt has pasted in as a CTE, becomes a table again.
        """
        _remove_inlined(query)
        parents = self.parents(reader)
        files = {p.entry.relation_name[1:-1].replace("''", "'"): p for p in parents if _is_file(p)}
        inlined = {
            f"{_INLINED}{n}".lower(): p for p in parents for n in (p.entry.name, p.entry.alias)
        }
        names = []
        for table in list(table_references(query, reader.dialect)):
            database, schema, relation = _matched((table.catalog, table.db, table.name), reader)
            namesakes = self._namesakes.get((schema or "public", relation), {})
            node = files.get(table.name) or inlined.get(relation.lower()) or namesakes.get(database)
            if not database:
                node = node or namesakes.get(_matched(self._places[reader], reader).database)
                node = node or next(iter(namesakes.values()), None)
            if node:
                point_at(table, *self.parts(node))
            elif not namesakes:
                table.set("catalog", None)
            names.append(name_of(table))
        return names

    def _place_files(self, sources: list[Node], diagnostics: Diagnostics) -> None:
        """Such a source is known by what it reads, and its schema and name need not be free."""
        taken = set(self._places.values())
        firsts: dict[str, Node] = {}
        for source in sources:
            if (first := firsts.setdefault(source.entry.relation_name, source)) is not source:
                self._places[source] = self._places[first]
                diagnostics.warn(
                    f"the sources {first.name} and {source.name} read the same file in the same "
                    "way, so they are shown as one table",
                    source.location,
                    "keep one of them",
                )
                continue
            place = _stored_at(source)
            while place in taken:
                place = place._replace(relation=f"{place.relation}_file")
            self._places[source] = place
            taken.add(place)


def _matched(place: tuple[str, str, str], node: Node) -> _Place:
    """As the node's warehouse compares names."""
    return _Place(*(name_key(part, node.dialect) for part in place))


def _is_file(node: Node) -> bool:
    """Whether it has dbt-duckdb's `external_location`: a path, or a call that reads one."""
    written = node.entry.relation_name
    return node.resource == "source" and "'" in written and not written.startswith(('"', "`"))


def _is_call(node: Node) -> bool:
    return _is_file(node) and not node.entry.relation_name.startswith("'")


def _stored_at(node: Node) -> _Place:
    entry = node.entry
    parts = (entry.database, entry.schema, entry.identifier or entry.alias or entry.name)
    # dbt folds nothing, so only the quotes in the relation's name tell how it is stored.
    return _Place(*(node.fold(p) if f'"{p}"' in entry.relation_name else p.lower() for p in parts))


def _remove_inlined(query: exp.Query) -> None:
    for clause in list(query.find_all(exp.With)):
        kept = [cte for cte in clause.expressions if not cte.alias.lower().startswith(_INLINED)]
        if kept:
            clause.set("expressions", kept)
        else:
            clause.pop()
