"""The graph as JSON, with a line for each column and edge so that two versions can be compared."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from lineage.graph.column_graph import Edge, Graph, Node, Walk
from lineage.graph.column_roles import family
from lineage.graph.coverage import descriptions
from lineage.graph.exports import exported_consumers, exported_edges
from lineage.graph.shown_sql import expressions, rule_text
from lineage.graph.tags import flowing_tags
from lineage.model import Column, Gap, Table
from lineage.process_settings import our_settings

if TYPE_CHECKING:
    from lineage.model.dbt_nodes import Consumer


@our_settings()
def render(graph: Graph, walk: Walk | None = None) -> str:
    facts = _Facts(graph)
    head: dict[str, Any] = {"version": 1}
    names: Iterable[str] = graph.project.tables
    if walk:
        direction = "downstream" if walk.downstream else "upstream"
        head |= {"column": str(walk.start), "direction": direction}
        names = {node.table for node in walk.nodes}
    tables = []
    for name in sorted(names):
        table = graph.project.tables[name]
        shown = [c for c in table.columns if not walk or Node(name, c.name) in walk.nodes]
        columns = (_encode(facts.column(table, column)) for column in shown)
        tables.append(_with_lists(facts.table(table), "  ", columns=columns))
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


def _of_dbt(table: Table) -> dict[str, Any]:
    if not table.dbt:
        return {}
    names = ("unique_id", "name", "resource_type", "package", "folder", "path", "other_names")
    return {"dbt": {name: getattr(table.dbt, name) for name in names}} | _tests(table, None)


def _tests(table: Table, column: str | None) -> dict[str, Any]:
    tests = [asdict(test) for test in table.tests if column in (test.columns or (None,))]
    return {"tests": tests} if tests else {}


def _places(gaps: tuple[Gap, ...]) -> dict[str, Any]:
    return {"gaps": list(dict.fromkeys(str(gap.location) for gap in gaps))} if gaps else {}


class _Facts:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._descriptions = descriptions(graph)
        self._tags = flowing_tags(graph)

    def table(self, table: Table) -> dict[str, Any]:
        return {
            "name": table.name,
            "layer": self._graph.layers[table.name].value,
            "kind": "outside" if table.name in self._graph.project.outside else table.kind.value,
            "description": table.description,
            "location": str(table.location),
            "primary_key": table.primary_key,
            "rows_from": self._graph.row_sources[table.name],
            "row_rules": list(dict.fromkeys(rule_text(rule, table) for rule in table.row_rules)),
            **_of_dbt(table),
            **self._tags_of(Node(table.name, None)),
            **_places(self._graph.project.gaps_into(table.name)),
        }

    def column(self, table: Table, column: Column) -> dict[str, Any]:
        node = Node(table.name, column.name)
        shown = expressions(table, column)
        described = self._descriptions.get(node)
        fields: dict[str, Any] = {
            "name": column.name,
            "type": str(column.type) if column.type else None,
            "description": described.text if described else "",
            "layer": self._graph.layers[table.name].value,
            "family": family(self._graph, node).value,
            "expression": " | ".join(one.sql for one in shown) or None,
            "location": str(column.location),
        }
        if described and described.origin != node:
            fields["description_from"] = str(described.origin)
        if len(shown) > 1 or any(one.steps for one in shown):
            fields["expressions"] = [
                {
                    "sql": one.sql,
                    "tables": one.tables,
                    "steps": [{"name": name, "sql": sql} for name, sql in one.steps],
                }
                for one in shown
            ]
        if column.functions:
            fields["functions"] = column.functions
        if column.hidden:
            fields["hidden"] = True
        gaps = self._graph.project.gaps_deciding(table.name, column.name)
        return fields | _tests(table, column.name) | self._tags_of(node) | _places(gaps)

    def _tags_of(self, node: Node) -> dict[str, Any]:
        tags = [
            {"name": tag.name, "origin": str(tag.origin), "flows": tag.flows}
            for tag in self._tags.get(node, ())
        ]
        return {"tags": tags} if tags else {}
