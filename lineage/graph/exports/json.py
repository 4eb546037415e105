"""The graph as JSON, with a line for each column and edge so that two versions can be compared."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from lineage.graph.column_graph import Edge, Graph, Node, Tag, Walk
from lineage.graph.exports import exported_consumers, exported_edges
from lineage.graph.table_facts import ColumnFacts, FactGraph, TableFacts
from lineage.model import Gap
from lineage.process_settings import our_settings

if TYPE_CHECKING:
    from lineage.model.dbt_nodes import Consumer


@our_settings()
def render(graph: Graph, walk: Walk | None = None) -> str:
    if not isinstance(graph, FactGraph):
        from lineage.graph.gather_facts import gather_facts

        graph = gather_facts(graph)
    head: dict[str, Any] = {"version": 1}
    names: Iterable[str] = graph.project.tables
    if walk:
        direction = "downstream" if walk.downstream else "upstream"
        head |= {"column": str(walk.start), "direction": direction}
        names = {node.table for node in walk.nodes}
    tables = []
    for name in sorted(names):
        table = graph.facts[name]
        shown = [c for c in table.columns if not walk or Node(name, c.name) in walk.nodes]
        columns = (_encode(_column(graph, name, column)) for column in shown)
        tables.append(_with_lists(_table(graph, table), "  ", columns=columns))
    edges = map(_edge, exported_edges(graph, walk))
    touching = (g for g in graph.project.gaps if not walk or not set(names).isdisjoint(g.tables))
    gaps = (_encode(gap.document) for gap in touching)
    lists: dict[str, Iterable[str]] = {"tables": tables, "edges": edges, "gaps": gaps}
    if graph.project.consumers:
        lists["consumers"] = map(_consumer, exported_consumers(graph, walk))
    return _with_lists(head, "", **lists) + "\n"


_OF_CONSUMERS = (
    "kind",
    "name",
    "unique_id",
    "label",
    "description",
    "owner",
    "url",
    "tags",
    "uses",
)
_encode = json.JSONEncoder(ensure_ascii=True).encode


def _with_lists(fields: dict[str, Any], indent: str, **lists: Iterable[str]) -> str:
    """An object whose last members are lists of encoded items, each on its own line."""
    text = _encode(fields).removesuffix("}")
    for key, items in lists.items():
        lines = ",".join(f"\n{indent}  {item}" for item in items)
        text += f', "{key}": [{lines}\n{indent}]' if lines else f', "{key}": []'
    return text + "}"


_encode_name = lru_cache(maxsize=1 << 14)(_encode)


def _edge(edge: Edge) -> str:
    """Encoded by hand: there are a great many, and they repeat a few names."""
    (table, column), (target, target_column), kind, uncertain = edge
    doubt = ', "uncertain": true' if uncertain else ""
    return (
        f'{{"source_table": {_encode_name(table)}, "source_column": {_encode_name(column)}, '
        f'"target_table": {_encode_name(target)}, "target_column": {_encode_name(target_column)}, '
        f'"kind": "{kind}"{doubt}}}'
    )


def _consumer(consumer: "Consumer") -> str:
    fields = {name: getattr(consumer, name) for name in _OF_CONSUMERS}
    keys = ("table", "column", "kind", "uncertain")
    reads = [{key: getattr(read, key) for key in keys} for read in consumer.reads]
    place, facts = str(consumer.location), consumer.facts
    return _encode(fields | {"location": place, "facts": facts, "reads": reads})


def _places(gaps: tuple[Gap, ...]) -> dict[str, Any]:
    return {"gaps": list(dict.fromkeys(str(gap.location) for gap in gaps))} if gaps else {}


def _table(graph: Graph, table: TableFacts) -> dict[str, Any]:
    return {
        "name": table.name,
        "layer": graph.layers[table.name].value,
        "kind": "outside" if table.name in graph.project.outside else table.kind.value,
        "description": table.description,
        "location": str(table.location),
        "primary_key": table.primary_key,
        "rows_from": graph.row_sources[table.name],
        "row_rules": list(dict.fromkeys(rule.text for rule in table.rules)),
        **table.more,
        **_tags(table.tags),
        **_places(graph.project.gaps_into(table.name)),
    }


def _column(graph: Graph, table: str, column: ColumnFacts) -> dict[str, Any]:
    shown = column.ways
    description, origin = column.description or ("", None)
    fields: dict[str, Any] = {
        "name": column.name,
        "type": column.type,
        "description": description,
        "layer": graph.layers[table].value,
        "family": column.family,
        "expression": " | ".join(one.sql for one in shown) or None,
        "location": str(column.location),
    }
    if origin and origin != (table, column.name):
        fields["description_from"] = str(origin)
    if len(shown) > 1 or any(one.steps for one in shown):
        fields["expressions"] = [
            {
                "sql": one.sql,
                "tables": one.tables,
                "steps": [{"name": name, "sql": sql} for name, sql in one.steps],
            }
            for one in shown
        ]
    gaps = graph.project.gaps_deciding(table, column.name)
    return fields | column.more | _tags(column.tags) | _places(gaps)


def _tags(tags: list[Tag]) -> dict[str, Any]:
    found = [{"name": tag.name, "origin": str(tag.origin), "flows": tag.flows} for tag in tags]
    return {"tags": found} if found else {}
