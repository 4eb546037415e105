"""The model's name for each node, written into the compiled SQL."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import chain

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import Diagnostics, table_name
from lineage.readers.dbt.manifest import Node
from lineage.readers.sql.cursor import Name
from lineage.sql.names import NAMES_FILE, call_name, name_of, point_at, table_key, table_references

_INLINED = "__dbt__cte__"
_STORED_QUERIES = ("dynamic_table", "materialized_view", "view")


class RelationNames:
    """Names leave out the database, unless that would make one table of two."""

    def __init__(
        self, nodes: Sequence[Node], sql: Container[str], diagnostics: Diagnostics
    ) -> None:
        """`sql` has the tables that SQL files define."""
        self._sql = sql
        self.in_functions: dict[str, list[str]] = {}
        """For each function that we follow, the tables that its body names."""
        self._databases: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self.nodes = {node.key: node for node in nodes}
        self._places = {node: _stored_at(node) for node in nodes if not is_file(node)}
        # An ephemeral model is stored nowhere, so a source may have its name.
        stored = {place for node, place in self._places.items() if not _is_ephemeral(node)}
        for node, place in self._places.items():
            if _is_ephemeral(node) and place in stored:
                self._places[node] = place._replace(relation=f"{place.relation}_ephemeral")
        self.earlier = self._circular_sources()
        """Sources that are a model as an earlier run left it, each with that model."""
        for source in self.earlier:
            place = self._places[source]
            self._places[source] = place._replace(relation=f"{place.relation}_source")
        self._place_files(list(filter(is_file, nodes)), diagnostics)
        self._namesakes: defaultdict[tuple[str, str], dict[str, Node]] = defaultdict(dict)
        self._in_default_schema: set[Name] = set()
        for node, place in self._places.items():
            database, schema, relation = _matched(place, node)
            self._namesakes[schema, relation].setdefault(database, node)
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

    def database(self, node: Node) -> str:
        return "" if is_file(node) else self._places[node].database

    def in_sql(self, node: Node) -> str:
        parts = (exp.to_identifier(part, quoted=True) for part in self._places[node] if part)
        return ".".join(part.sql(node.dialect) for part in parts)

    def referred(self, call: str, first: Iterable[str] = ()) -> Node | None:
        """The node that a call of `ref` or `source` means, or that dbt compiled it to.

        Packages may have models of one name, so the nodes of `first` are tried before the others.
        """
        nodes = chain(filter(None, map(self.nodes.get, first)), self.nodes.values())
        return next((node for node in nodes if node.is_meant_by(call)), None) if call else None

    def parents(self, node: Node) -> list[Node]:
        return [self.nodes[key] for key in node.depends_on if key in self.nodes]

    def code(self, reader: Node) -> str:
        """Its compiled SQL, with a source's name in the place of the call that reads its files.

        Two calls may read one file in different ways, so only their whole texts tell them apart.
        """
        code = reader.code
        calls = {p.entry.relation_name: p for p in self.parents(reader) if _is_call(p)}
        for call in sorted(calls, key=len, reverse=True):
            code = code.replace(call, self.in_sql(calls[call]) + "\n" * call.count("\n"))
        return code

    def note(self, query: exp.Query, reader: Node) -> list[exp.Table]:
        """The query's references to tables, to `write` once the databases of all are known.

        An ephemeral model, which dbt has pasted in as a CTE, becomes a table again.
        """
        if _INLINED in reader.code.lower():
            _remove_inlined(query)
        _shorten_calls(query, reader)
        references = list(table_references(query, reader.dialect))
        for name in {Name.of_node(t) for t in references if not t.meta_get(NAMES_FILE)}:
            place = _matched(self._meant(name, reader), reader)
            self._databases[place[1:]].add(place.database)
        return references

    def write(self, references: list[exp.Table], reader: Node) -> list[str]:
        """Make a query read each table under its name, and return the names that it reads."""
        parents = self.parents(reader)
        files = {p.entry.relation_name[1:-1].replace("''", "'"): p for p in parents if is_file(p)}
        inlined = {
            f"{_INLINED}{n}".lower(): p for p in parents for n in (p.entry.name, p.entry.alias)
        }
        elsewhere = self._elsewhere(references, reader)
        names = []
        for table in references:
            node = files.get(table.name) or inlined.get(table.name.lower())
            if node := node or elsewhere.get(Name.of_node(table)):
                point_at(table, *self.parts(node))
            elif not table.meta_get(NAMES_FILE):
                table.meta["database"] = table.catalog
                point_at(table, *self.written(Name.of_node(table), reader))
            names.append(name_of(table))
        return names

    def _elsewhere(self, references: list[exp.Table], reader: Node) -> dict[Name, Node]:
        """The parents that it names by another place than their own.

        With `--defer`, a `ref` to a model that is not compiled names it in another environment.
        """
        names = {Name.of_node(table) for table in references}
        meant = {name: self._node_at(self._meant(name, reader), reader) for name in names}
        unnamed = [p for p in self.parents(reader) if p not in meant.values()]
        unnamed = [p for p in unnamed if p.resource != "source" and not p.code]
        by_hand = re.sub(r'["`\[\]]', "", reader.entry.raw_code if unnamed else "").lower()
        earlier = {self.earlier.get(p): p for p in self.parents(reader) if p in self.earlier}
        found = {name: earlier[node] for name, node in meant.items() if node in earlier}
        for name in (name for name, node in meant.items() if name.schema and not node):
            same = [p for p in unnamed if self._places[p].relation.lower() == name.relation.lower()]
            # Models of one alias differ in their custom schemas, which end the schema's name.
            if len(same) > 1:
                ends = {p: p.entry.config.schema.lower() for p in same}
                same = [p for p, end in ends.items() if end and name.schema.lower().endswith(end)]
            if len(same) == 1 and f"{name.schema}.{name.relation}".lower() not in by_hand:
                found[name] = same[0]
        return found

    def written(self, parts: Name, reader: Node) -> tuple[str | None, str]:
        """Schema and relation of the table that a name in the reader's SQL means."""
        database, schema, relation = place = self._meant(parts, reader)
        if node := self._node_at(place, reader):
            return self.parts(node)
        key = _matched(place, reader)
        whole = f"{database}.{schema}"
        clashes = self._databases[key[1:]] - {key.database} or self._namesakes.get(key[1:])
        # A SQL file that names no database declares the session's table.
        is_declared = database == _session(reader)[0] and table_name(schema, relation) in self._sql
        if database and (table_name(whole, relation) in self._sql or (clashes and not is_declared)):
            return whole, relation
        return None if schema == "public" else schema, relation

    def node_named(self, dotted: str, reader: Node) -> Node | None:
        """The node that a name such as `raw.people` means, in code that we do not parse."""
        parts = [_stored(part.strip('"`'), reader) for part in dotted.split(".")]
        return self._node_at(self._meant(Name.of(parts), reader), reader)

    def _meant(self, parts: Name, reader: Node) -> Name:
        """With the parts that the name leaves out."""
        database, schema, relation = parts
        if database and schema:
            return parts
        session = _session(reader)
        schemas = [schema] if schema else ["public", reader.traits.default_schema]
        if reader.traits.views_read_own_schema:
            is_stored = reader.entry.config.materialized in _STORED_QUERIES
            session = _stored_at(reader)[:2] if is_stored else session
            schemas = [schema or session[1] or "public", *([] if is_stored else schemas)]
        places = [Name(database or session[0], one, relation) for one in schemas]
        return next((place for place in places if self._node_at(place, reader)), places[0])

    def _node_at(self, place: Name, reader: Node) -> Node | None:
        database, schema, relation = _matched(place, reader)
        namesakes = self._namesakes.get((schema, relation), {})
        if not database:  # as with Spark's adapter
            return namesakes.get("") or next(iter(namesakes.values()), None)
        is_home = place.database == _session(reader)[0]
        return namesakes.get(database) or (namesakes.get("") if is_home else None)

    def _circular_sources(self) -> dict[Node, Node]:
        """dbt allows no cycle of refs, so a model that needs a later one reads it as a source."""
        built = {place: node for node, place in self._places.items() if not node.is_input}
        same = {n: built[at] for n, at in self._places.items() if n.is_input and at in built}

        def behind(node: Node) -> list[Node]:
            if node in same:
                return [same[node]]
            return [parent for parent in self.parents(node) if same.get(parent) is not node]

        return {source: one for source, one in same.items() if source in reachable([one], behind)}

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


def _matched(place: Name, node: Node) -> Name:
    """As the node's warehouse compares names."""
    return Name(*(table_key(part, node.dialect) for part in place))


def is_file(node: Node) -> bool:
    """Whether it has dbt-duckdb's `external_location`: a path, or a call that reads one."""
    written = node.entry.relation_name
    return node.resource == "source" and "'" in written and not written.startswith(('"', "`"))


def _is_ephemeral(node: Node) -> bool:
    return node.entry.config.materialized == "ephemeral"


def _is_call(node: Node) -> bool:
    return is_file(node) and not node.entry.relation_name.startswith("'")


def _stored_at(node: Node) -> Name:
    entry = node.entry
    parts = (entry.database, entry.schema, entry.identifier or entry.alias or entry.name)
    return Name(*(_stored(part, node) for part in parts))


def _stored(part: str, node: Node) -> str:
    if node.traits.table_names_keep_case:
        return part
    # dbt folds nothing, so only the quotes in the relation's name tell how it is stored.
    is_quoted = any(f"{mark}{part}{mark}" in node.entry.relation_name for mark in '"`')
    return node.fold(part) if is_quoted else part.lower()


def _session(node: Node) -> tuple[str, str]:
    """The database and the schema that are current while dbt runs it."""
    manifest = node.manifest
    return _stored(manifest.database or node.entry.database, node), _stored(manifest.schema, node)


def function_name(node: Node) -> str:
    return table_name(*_stored_at(node)[1:])


def _shorten_calls(query: exp.Query, reader: Node) -> None:
    """Like a table, a function of the project is named without its database."""
    needed = filter(None, map(reader.manifest.nodes.get, reader.depends_on))
    names = {function_name(node) for node in needed if node.resource == "function"}
    for dot in list(query.find_all(exp.Dot)) if names else ():
        if call_name(dot.expression) in names and isinstance(dot.this, exp.Dot):
            dot.set("this", dot.this.expression)


def _remove_inlined(query: exp.Query) -> None:
    for clause in list(query.find_all(exp.With)):
        kept = [cte for cte in clause.expressions if not cte.alias.lower().startswith(_INLINED)]
        if kept:
            clause.set("expressions", kept)
        else:
            clause.pop()
