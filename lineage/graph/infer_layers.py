"""Which layer a table is in: as declared, else as its name says, else as its place shows."""

import re
from typing import TYPE_CHECKING

from sqlglot import exp

from lineage.model import EdgeKind, Layer, Table

if TYPE_CHECKING:
    from lineage.graph.column_graph import Graph

_LAYER_PREFIX = re.compile(r"_*(bronze|silver|gold)(?![a-z])", re.IGNORECASE)


def stated_layer(table: Table) -> Layer | None:
    """The layer that the model declares, or gives as a prefix of the schema or the name."""
    if table.layer:
        return table.layer
    if table.journal_of:
        return Layer.SILVER
    schema = (table.schema or "").rpartition(".")[2]
    match = _LAYER_PREFIX.match(schema) or _LAYER_PREFIX.match(table.relation)
    return Layer(match[1].lower()) if match else None


def layers(graph: "Graph") -> dict[str, Layer]:
    """Bronze has no query. Gold is the last aggregate of Silver, and what is built on Gold."""
    tables = graph.project.tables
    known = {
        name: layer
        for name, table in tables.items()
        if (layer := stated_layer(table) or (None if _is_derived(table, graph) else Layer.BRONZE))
    }
    marts = _marts(graph, known)
    for name in tables:
        if name not in known:
            on_gold = any(known.get(source) is Layer.GOLD for source in graph.sources[name])
            known[name] = Layer.GOLD if on_gold or name in marts else Layer.SILVER
    return {name: known[name] for name in tables}


def _is_derived(table: Table, graph: "Graph") -> bool:
    """Code that is not followed may make a table from others without a query."""
    return bool(table.query or (not table.loading and graph.sources[table.name]))


def _marts(graph: "Graph", known: dict[str, Layer]) -> set[str]:
    """The summaries that are read only to be presented: not aggregated again, nor joined back."""
    tables = graph.project.tables
    aggregating = {name for name, table in tables.items() if aggregates(graph, table)}
    parents = {table.parent.table for table in tables.values() if table.parent}
    summaries: set[str] = set()
    for name, table in tables.items():
        sources = graph.row_sources[name]
        if name in known or name in parents or table.parent or table.validation.journal:
            continue
        if name in aggregating:
            if any(known.get(source) is not Layer.BRONZE for source in sources):
                summaries.add(name)
        elif sources and summaries.issuperset(sources):
            summaries.add(name)
    final: set[str] = set()
    reused: set[str] = set()
    for name in reversed(list(tables)):
        if name in summaries and name not in reused:
            final.add(name)
        if name not in final or name in aggregating:
            reused.update(graph.sources[name])
    return final & aggregating


def aggregates(graph: "Graph", table: Table) -> bool:
    """Whether a row of the table stands for a group of rows."""
    return any(rule.keyword == "GROUP BY" for rule in table.row_rules) or any(
        read.kind is EdgeKind.AGGREGATION
        and read.table in graph.row_sources[table.name]
        and not any(
            tree.find(exp.Window, exp.Select)
            for tree in (way.expression, *(step for _, step in way.steps))
        )
        for column in table.columns
        for way in column.derivations
        for read in way.reads
    )
