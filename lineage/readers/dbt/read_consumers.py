"""Exposures, metrics, semantic models and saved queries, with the columns that they read."""

import re
from collections.abc import Iterator, Mapping

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import Diagnostics, EdgeKind, Location, Read, Table
from lineage.model.dbt_nodes import Consumer
from lineage.model.masking import masked_text
from lineage.readers.dbt.manifest import Manifest
from lineage.readers.dbt.manifest_format import ConsumerEntry, Element
from lineage.readers.dbt.properties import owner_of
from lineage.readers.dbt.relation_names import RelationNames
from lineage.readers.definitions import Definitions
from lineage.sql.parse.parser import parse_expression
from lineage.sql.resolve.relation import Catalog
from lineage.sql.resolve.table_columns import resolve_table
from lineage.sql.trees import table_node

_CALL = re.compile(r"\b(Dimension|TimeDimension|Entity|Metric)\(([^()]*)\)")
_QUOTED = re.compile(r"""['"](\w+)['"]""")
_KEYS = ("primary", "unique", "natural")


def read_consumers(
    manifests: list[Manifest],
    relations: RelationNames,
    definitions: Definitions,
    tables: Mapping[str, Table],
    diagnostics: Diagnostics,
) -> dict[str, Consumer]:
    catalog = Catalog(tables, definitions.functions, definitions.types)
    readers = (_Reader(manifest, relations, catalog, diagnostics) for manifest in manifests)
    return {key: one.consumer(key) for one in readers for key in one.entries}


class _Reader:
    def __init__(
        self, manifest: Manifest, relations: RelationNames, catalog: Catalog, found: Diagnostics
    ) -> None:
        self.entries, self.dialect = manifest.consumers, manifest.dialect
        self.relations, self.catalog, self.diagnostics = relations, catalog, found
        self.models = [e for e in self.entries.values() if e.resource_type == "semantic_model"]
        self.metrics = {
            e.name: key for key, e in self.entries.items() if e.resource_type == "metric"
        }

    def consumer(self, key: str) -> Consumer:
        entry = self.entries[key]
        uses = [key for key in entry.depends_on.nodes if key in self.entries]
        behind = reachable(
            uses, lambda key: self.entries.get(key, ConsumerEntry()).depends_on.nodes
        )
        homes = [
            model for model in self.models if any(self.entries.get(k) is model for k in behind)
        ]
        reads = [*self._own_reads(entry), *self._measures(entry, homes)]
        for kind, text in self._clauses(entry):
            for function, arguments in _CALL.findall(text):
                names = _QUOTED.findall(arguments) or [""]
                if function == "Metric":
                    uses += filter(None, [self.metrics.get(names[0])])
                path = names[1:] if function == "Metric" else names[0].split("__")
                path = _QUOTED.findall(arguments.partition("entity_path")[2]) + path
                reads += (r for home in homes if path for r in self._linked(path, home, kind))
        named = {read.table for read in reads}
        reads += [Read(t, None, EdgeKind.IDENTITY) for t in self._tables(entry) if t not in named]
        return Consumer(
            entry.resource_type.replace("_", " "),  # type: ignore[arg-type]
            entry.name,
            key,
            _location(entry),
            masked_text(entry.label),
            masked_text(entry.description),
            owner_of(entry.owner or entry.all_meta.get("owner")),
            masked_text(entry.url),
            entry.all_tags,
            tuple((label, masked_text(text)) for label, text in self._facts(entry, homes) if text),
            tuple(dict.fromkeys(reads)),
            tuple(dict.fromkeys(uses)),
        )

    def _tables(self, entry: ConsumerEntry) -> list[str]:
        nodes = filter(None, map(self.relations.nodes.get, entry.depends_on.nodes))
        return [name for name in map(self.relations.name, nodes) if name in self.catalog.tables]

    def _own_reads(self, entry: ConsumerEntry) -> Iterator[Read]:
        """Those of a semantic model, or of a metric as dbt had them before 1.6."""
        for one in (*entry.entities, *entry.dimensions):
            is_old = isinstance(one, str)
            yield from self._reads(entry, str(one), EdgeKind.GROUP_BY if is_old else None)
        for one in entry.measures:
            yield from self._reads(entry, str(one), EdgeKind.AGGREGATION)
        yield from self._reads(entry, entry.expression or entry.sql, EdgeKind.AGGREGATION)
        yield from self._reads(entry, entry.timestamp, EdgeKind.GROUP_BY)
        for given in entry.filters:
            yield from self._reads(entry, str(given.get("field", "")), EdgeKind.FILTER)

    def _measured(
        self, entry: ConsumerEntry, homes: list[ConsumerEntry]
    ) -> Iterator[tuple[ConsumerEntry, Element]]:
        """A metric names its measures or, since dbt 1.12, is one itself."""
        given = entry.type_params
        if own := given.metric_aggregation_params:
            own.expr = given.expr or own.expr or entry.name
            yield from ((model, own) for model in self.models if model.name == own.semantic_model)
        else:
            names = {one.name for one in given.measures}
            yield from ((home, m) for home in homes for m in home.measures if m.name in names)

    def _measures(self, entry: ConsumerEntry, homes: list[ConsumerEntry]) -> Iterator[Read]:
        conversion = entry.type_params.conversion_type_params
        for home, measure in self._measured(entry, homes):
            yield from self._reads(home, str(measure), EdgeKind.AGGREGATION)
            time = measure.agg_time_dimension or home.defaults.agg_time_dimension
            yield from self._linked([time], home, EdgeKind.GROUP_BY)
            last = measure.non_additive_dimension
            for name in (last.name, *last.window_groupings):
                yield from self._linked([name], home, EdgeKind.FILTER)
        keys = [conversion.entity, *(n for p in conversion.constant_properties for n in p.values())]
        yield from (
            r for home in homes for k in keys for r in self._linked([k], home, EdgeKind.JOIN)
        )

    def _clauses(self, entry: ConsumerEntry) -> list[tuple[EdgeKind, str]]:
        inputs, query = entry.type_params.inputs, entry.query_params
        filters = _templates([entry.filter, query.where, *(one.filter for one in inputs)])
        groups = [(EdgeKind.GROUP_BY, text) for text in query.group_by]
        return [(EdgeKind.FILTER, text) for text in dict.fromkeys(filters)] + groups

    def _linked(self, path: list[str], home: ConsumerEntry, kind: EdgeKind) -> Iterator[Read]:
        """`customer__region` is the region in the semantic model whose key is that entity."""
        *links, name = path
        if links and not any(model.element(name) for model in self.models):
            name = links.pop()  # what followed it was a grain, as in `ordered_at__month`
        if not links:
            yield from self._reads(home, home.element(name), kind)
            return
        link, rest = links[0], [*links[1:], name]
        keyed = [
            model
            for model in self.models
            if model.element(rest[0])
            and link in (model.primary_entity, *(e.name for e in model.entities if e.type in _KEYS))
        ]
        for model in [home] if any(model is home for model in keyed) else keyed:
            if model is not home and home.element(link):
                yield from self._reads(home, home.element(link), EdgeKind.JOIN)
                yield from self._reads(model, model.element(link), EdgeKind.JOIN)
            yield from self._linked(rest, model, kind)

    def _reads(self, entry: ConsumerEntry, sql: str, kind: EdgeKind | None) -> list[Read]:
        """What an expression reads of the entry's table, when it is used in this way."""
        if not (sql and (names := self._tables(entry))):
            return []
        table, at, found = self.catalog.tables[names[0]], _location(entry), Diagnostics()
        reads: tuple[Read, ...] = ()
        with found.collecting():
            value = parse_expression("1" if sql == "*" else sql, at, self.dialect)
            query = exp.select(value.as_("value")).from_(table_node(table.schema, table.relation))
            asked = Table(None, entry.name, at, query=query, dialect=self.dialect)
            reads = resolve_table(asked, self.catalog, found).columns[0].reads
        for one in found:
            self.diagnostics.warn(
                f"{one.message}, so any column may reach {entry.name}", at, one.fix
            )
        known = self.catalog.tables
        if list(found) or any(
            r.table not in known or (r.column and r.column not in known[r.table].by_name)
            for r in reads
        ):
            return [Read(table.name, None, EdgeKind.IDENTITY, uncertain=True)]
        if kind is EdgeKind.AGGREGATION and not any(read.kind.flows for read in reads):
            reads += (Read(table.name, None, kind),)
        return [
            r._replace(kind=kind) if kind and (r.kind.flows or not kind.flows) else r for r in reads
        ]

    def _facts(self, entry: ConsumerEntry, homes: list[ConsumerEntry]) -> Iterator[tuple[str, str]]:
        given = entry.type_params
        yield "Type", entry.type or entry.calculation_method
        yield "Maturity", entry.maturity
        measures = [f"{measure.agg}({measure})" for _, measure in self._measured(entry, homes)]
        ratio = " / ".join(one.name for one in (given.numerator, given.denominator) if one)
        yield (
            "Expression",
            ", ".join(measures) or str(given.expr or ratio or entry.expression or entry.sql),
        )
        for kind, text in self._clauses(entry):
            yield "Filter" if kind is EdgeKind.FILTER else "Grouped by", text.strip()
        yield from ((f"Entity {one.name}", f"{one} ({one.type})") for one in entry.entities)
        yield from (
            (f"Dimension {d.name}", str(d)) for d in entry.dimensions if isinstance(d, Element)
        )
        yield from ((f"Measure {one.name}", f"{one.agg}({one})") for one in entry.measures)


def _location(entry: ConsumerEntry) -> Location:
    return Location(entry.original_file_path.replace("\\", "/"))


def _templates(given: object) -> Iterator[str]:
    """The texts of filters, which versions of dbt wrap in different ways."""
    if isinstance(given, str):
        yield given
    elif isinstance(given, (list, dict)):
        for part in given.values() if isinstance(given, dict) else given:
            yield from _templates(part)
