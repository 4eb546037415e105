"""The data that all pages share, as scripts, since a page on disk may not fetch.

`tables` has every table and the links between them, `tables/<slug>` one table's columns and edges,
and `search` the words to find. assets/explorer/model.js and assets/search.js read them.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from lineage.dictionary.markdown_text import summary
from lineage.dictionary.page_addresses import DEFAULT_SCHEMA, consumer_folder, routine_folder, slug
from lineage.dictionary.page_context import ProjectFacts
from lineage.graph import Node
from lineage.graph.value_paths import ROLES, key_reads, value_reads
from lineage.model import EdgeKind, Location, Read, Table, TableKind
from lineage.model.diagnostics import counted
from lineage.model.masking import masked_text

if TYPE_CHECKING:
    from lineage.model.dbt_nodes import Consumer

SITE_PAGES = "data/site.js"
_MOST_TEXT = 2000
_BITS: dict[str, int] = {kind: 16 << place for place, kind in enumerate(EdgeKind)}
_VALUE, _FLOWS, _UNCERTAIN, _ROWS = 1, 2, 4, 8
"""All that joins two columns is one number. `_VALUE` marks the path of the target's value, which
for a CASE of constants leads to what it tests. `_ROWS` says that the target takes its rows."""
_Arcs = dict[str, list[tuple[str | None, str | None, int]]]
"""By the other table: this table's column, the other's, and the bits. None stands for the rows."""


def script(path: str, content: object) -> str:
    text = json.dumps(content, separators=(",", ":"))
    return f"Lineage.data.set({json.dumps(path)},{text});\n"


class SharedData:
    """Makes each file of data when it is asked for."""

    def __init__(self, facts: ProjectFacts) -> None:
        self._facts, self._project = facts, facts.project
        self._about = cache(lambda text: summary(text, _MOST_TEXT))
        self._columns = cache(lambda table: list(self._column_texts(table)))
        self._makers: dict[str, Callable[[], object]] = {
            "data/tables.js": self._tables,
            "data/search.js": self._search,
            SITE_PAGES: lambda: None,
        }
        for name, table in self._project.tables.items():
            self._makers[f"data/tables/{slug(name)}.js"] = partial(self._detail, table)

    def paths(self) -> Iterable[str]:
        """Under the dictionary's folder."""
        return self._makers.keys()

    def text(self, path: str) -> str | None:
        return script(path, self._makers[path]()) if path in self._makers else None

    def _tables(self) -> dict[str, object]:
        project, folders = self._project, table_folders(self._facts)
        accounts = self._facts.accounts
        changed = {name for gap in project.gaps for name in gap.writes}
        read = {name for gap in project.gaps for name in gap.reads}
        places = {name: place for place, name in enumerate(project.tables)}
        tables = [
            _filled(
                name=name,
                slug=slug(name) != name and slug(name),
                label=table.dbt.name if table.dbt else table.relation,
                names=table.dbt and table.dbt.names,
                schema=table.schema or DEFAULT_SCHEMA,
                folder=folders[name],
                layer=self._facts.layers[name],
                kind=_kind(table),
                tags=sorted({*table.tags}),
                rows=name in accounts and counted(accounts[name].kept, "row"),
                hasGap=name in changed,
                readByGap=name in read,
                reads=[(places[source], bits) for source, bits in self._links(table)],
            )
            for name, table in project.tables.items()
        ]
        consumers = list(map(self._consumer, project.consumers.values()))
        marks = {"value": _VALUE, "flows": _FLOWS, "uncertain": _UNCERTAIN}
        kinds: dict[str, int] = {"rows": _ROWS, **_BITS}
        return {
            "marks": marks,
            "kinds": kinds,
            "roles": ROLES,
            "tables": tables,
            "consumers": consumers,
        }

    def _links(self, table: Table) -> Iterator[tuple[str, int]]:
        """A link is uncertain if all of its edges are."""
        rows = self._facts.graph.row_sources[table.name]
        flowing, certain = set(rows), set(rows)
        for source, arcs in self._arcs[0][table.name].items():
            if any(bits & _FLOWS for *_, bits in arcs):
                flowing.add(source)
            if not all(bits & _UNCERTAIN for *_, bits in arcs):
                certain.add(source)
        for name in self._facts.graph.sources[table.name]:
            doubt = 0 if name in certain else _UNCERTAIN
            yield name, doubt | (_VALUE | _FLOWS if name in flowing else 0)

    def _consumer(self, consumer: "Consumer") -> dict[str, object]:
        return _filled(
            name=consumer.unique_id,
            page=consumer_folder(consumer),
            label=consumer.label or consumer.name,
            names=[consumer.name],
            kind=consumer.kind,
            about=self._about(consumer.description),
            owner=consumer.owner,
            tags=consumer.tags,
            uses=[key for key in consumer.uses if key in self._project.consumers],
            columns=[
                (read.table, read.column, read.kind is EdgeKind.IDENTITY)
                for read in consumer.reads
                if read.table in self._project.tables
            ],
        )

    @cached_property
    def _arcs(self) -> tuple[Mapping[str, _Arcs], Mapping[str, _Arcs]]:
        """For each table, those that end in it and those that start in it."""
        tables = self._project.tables
        inputs: dict[str, _Arcs] = {name: defaultdict(list) for name in tables}
        outputs: dict[str, _Arcs] = {name: defaultdict(list) for name in tables}
        for name, table in tables.items():
            rows = _bits((*table.row_reads, *key_reads(table)), ())
            for source in self._facts.graph.row_sources[name]:
                rows[source, None] = rows.get((source, None), 0) | _ROWS
            columns = ((one.name, _bits(one.reads, value_reads(one))) for one in table.columns)
            for own, sources in (*columns, (None, rows)):
                for (source, column), bits in sources.items():
                    inputs[name][source].append((own, column, bits))
                    outputs[source][name].append((column, own, bits))
        return inputs, outputs

    def _column_texts(self, table: Table) -> Iterator[tuple[str, ...]]:
        """Each one's name, type, description and tags, and why it is not counted, if it is not."""
        for column in table.columns:
            node = Node(table.name, column.name)
            description = self._facts.descriptions.get(node)
            about = self._about(description.text) if description else ""
            tags = "\0".join(self._facts.tag_names(node))
            extra = "hidden" if column.hidden else "field" if column.field_of else ""
            yield column.name, str(column.type or ""), about, tags, extra

    def _detail(self, table: Table) -> dict[str, object]:
        inputs, outputs = (side[table.name] for side in self._arcs)
        nodes = [Node(table.name, column.name) for column in table.columns]
        return {
            "about": self._about(table.description),
            "columns": [
                (*texts, self._facts.formula(node), int(node in self._facts.values.raw))
                for node, texts in zip(nodes, self._columns(table), strict=True)
            ],
            "slugs": _odd_slugs([table]),
            "key": table.primary_key,
            "tests": [(t.name, masked_text(t.arguments), t.columns, t.status) for t in table.tests],
            "inputs": list(inputs.items()),
            "outputs": list(outputs.items()),
        }

    def _search(self) -> dict[str, object]:
        """Each text is stored once. A table is its description, then five numbers for a column."""
        numbers: dict[str, int] = {}
        tables = [
            [
                numbers.setdefault(text, len(numbers))
                for texts in ([self._about(table.description)], *self._columns(table))
                for text in texts
            ]
            for table in self._project.tables.values()
        ]
        routines = [
            (one.name, one.kind, routine_folder(one), self._about(one.description))
            for one in self._project.routines.values()
        ]
        slugs = _odd_slugs(self._project.tables.values())
        return {"texts": list(numbers), "tables": tables, "slugs": slugs, "routines": routines}


def table_folders(facts: ProjectFacts) -> dict[str, list[str]]:
    """Where people look for each table: dbt's package and folder, or the file that defines it."""
    tables = facts.project.tables
    files = {name: facts.place(Location(t.location.file)) for name, t in tables.items()}
    sizes = Counter(files.values())

    def folder(table: Table) -> list[str]:
        if table.dbt and table.dbt.resource_type == "source":
            return ["sources", table.dbt.name.partition(".")[0]]
        if table.dbt:
            path = table.dbt.path.replace("\\", "/").removeprefix("models/")
            return [table.dbt.package, *path.split("/")[:-1]]
        if table.kind is TableKind.EXTERNAL:
            return ["external"]
        parts = files[table.name].split("/")
        return parts if sizes[files[table.name]] > 1 else parts[:-1]

    return {name: folder(table) for name, table in tables.items()}


def _kind(table: Table) -> str:
    return (
        table.dbt.resource_type if table.dbt and table.dbt.resource_type != "model" else table.kind
    )


def _bits(reads: Iterable[Read], values: Iterable[Read]) -> dict[tuple[str, str | None], int]:
    found: dict[tuple[str, str | None], int] = {}
    for read in reads:
        source, doubt = (read.table, read.column), _UNCERTAIN * read.uncertain
        found[source] = found.get(source, 0) | _BITS[read.kind] | doubt | _FLOWS * read.kind.flows
    for read in values:
        found[read.table, read.column] |= _VALUE
    return found


def _odd_slugs(tables: Iterable[Table]) -> list[tuple[str, str]]:
    names = dict.fromkeys(name for table in tables for name in table.by_name)
    return [(name, slug(name)) for name in names if slug(name) != name]


def _filled(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}
