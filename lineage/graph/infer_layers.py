"""Which layer a table is in: as declared, else as its name or dbt says, else as its place shows."""

import re
from collections.abc import Collection, Mapping

from sqlglot import exp

from lineage.model import EdgeKind, Layer, Table

_Sources = Mapping[str, tuple[str, ...]]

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


def infer_layers(
    tables: Mapping[str, Table], sources: _Sources, row_sources: _Sources
) -> dict[str, Layer]:
    """Bronze has no query. Gold is the last aggregate of Silver, and what is built on Gold."""
    known = {
        name: layer
        for name, table in tables.items()
        if (layer := stated_layer(table) or _evident_layer(table, sources))
    }
    marts = _marts(tables, sources, row_sources, known)
    for name in tables:
        if name not in known:
            on_gold = any(known.get(source) is Layer.GOLD for source in sources[name])
            known[name] = Layer.GOLD if on_gold or name in marts else Layer.SILVER
    return {name: known[name] for name in tables}


def layer_clues(table: Table, row_sources: Collection[str]) -> tuple[object, ...]:
    """All that `infer_layers` asks of a table, beside its sources and what dbt says."""
    parts = (table.query, table.loading, table.validation.journal, aggregates(table, row_sources))
    return stated_layer(table), table.parent and table.parent.table, *map(bool, parts)


def _evident_layer(table: Table, sources: _Sources) -> Layer | None:
    """Code that is not followed may make a table from others without a query."""
    if table.dbt and table.dbt.layer:
        return Layer(table.dbt.layer)
    return None if table.query or (not table.loading and sources[table.name]) else Layer.BRONZE


def _marts(
    tables: Mapping[str, Table], sources: _Sources, row_sources: _Sources, known: dict[str, Layer]
) -> set[str]:
    """The summaries that are read only to be presented: not aggregated again, nor joined back."""
    aggregating = {name for name, table in tables.items() if aggregates(table, row_sources[name])}
    parents = {table.parent.table for table in tables.values() if table.parent}
    summaries: set[str] = set()
    for name, table in tables.items():
        if name in known or name in parents or table.parent or table.validation.journal:
            continue
        if name in aggregating:
            if any(known.get(source) is not Layer.BRONZE for source in row_sources[name]):
                summaries.add(name)
        elif row_sources[name] and summaries.issuperset(row_sources[name]):
            summaries.add(name)
    final: set[str] = set()
    reused: set[str] = set()
    for name in reversed(list(tables)):
        if name in summaries and name not in reused:
            final.add(name)
        if name not in final or name in aggregating:
            reused.update(sources[name])
    return final & aggregating


def aggregates(table: Table, row_sources: Collection[str]) -> bool:
    """Whether a row of the table stands for a group of rows."""
    return any(rule.keyword == "GROUP BY" for rule in table.row_rules) or any(
        read.kind is EdgeKind.AGGREGATION
        and read.table in row_sources
        and not any(tree.find(exp.Window, exp.Select) for tree in branch.trees)
        for column in table.columns
        for branch in column.derivations
        for read in branch.reads
    )
