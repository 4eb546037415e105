"""Judging a model that is free of errors: its descriptions, its layers and where its tags go."""

from collections.abc import Iterator
from typing import NamedTuple

from lineage.graph.core import Graph, Node
from lineage.graph.describing import descriptions
from lineage.graph.formulas import is_plain_copy
from lineage.graph.layering import stated_layer
from lineage.graph.tags import Tag, flowing_tags
from lineage.model import Diagnostic, Layer, Table, TableKind, did_you_mean
from lineage.model.loading import FileName, RecordNumber

_MAY_READ = {
    Layer.BRONZE: (Layer.BRONZE,),
    Layer.SILVER: (Layer.BRONZE, Layer.SILVER),
    Layer.GOLD: (Layer.SILVER,),
}
_RULES = {
    Layer.BRONZE: "Bronze is loaded and never changed",
    Layer.SILVER: "Silver is built from Bronze or Silver",
    Layer.GOLD: "Gold is built from Silver only",
}


class Coverage(NamedTuple):
    tables: int
    described_tables: int
    columns: int
    described_columns: int
    """A description that a plain copy inherits counts."""

    @property
    def percent(self) -> float:
        """Of the columns."""
        return 100 * self.described_columns / self.columns if self.columns else 100.0


def _own_tables(graph: Graph) -> list[Table]:
    return [t for t in graph.project.tables.values() if t.kind is not TableKind.EXTERNAL]


def _shown_columns(table: Table) -> list[Node]:
    return [Node(table.name, column.name) for column in table.columns if not column.hidden]


def undescribed_columns(graph: Graph) -> list[Node]:
    described = descriptions(graph)
    nodes = (node for table in _own_tables(graph) for node in _shown_columns(table))
    return [node for node in nodes if node not in described]


def coverage(graph: Graph) -> dict[str, Coverage]:
    """For each layer that has tables, and then for `all`. External tables do not count."""
    missing = set(undescribed_columns(graph))

    def count(tables: list[Table]) -> Coverage:
        columns = [node for table in tables for node in _shown_columns(table)]
        described = sum(bool(table.description.strip()) for table in tables)
        return Coverage(len(tables), described, len(columns), len(set(columns) - missing))

    own = _own_tables(graph)
    groups = {layer.value: [t for t in own if graph.layers[t.name] is layer] for layer in Layer}
    return {name: count(tables) for name, tables in groups.items() if tables} | {"all": count(own)}


def unread_columns(graph: Graph) -> list[Node]:
    """The Bronze columns that no column is computed from and that decide no rows."""
    bronze = (table for table in _own_tables(graph) if graph.layers[table.name] is Layer.BRONZE)
    nodes = (
        Node(table.name, column.name)
        for table in bronze
        for column in table.columns
        if not (column.hidden or isinstance(column.source, (FileName, RecordNumber)))
    )
    return [node for node in nodes if not graph.columns.succ[node]]


def coverage_below(found: Coverage, threshold: float) -> Iterator[Diagnostic]:
    if not found.percent >= threshold:
        yield Diagnostic(
            f"{found.described_columns:,} of {found.columns:,} columns have a description, "
            f"which is below {threshold:g}%",
            fix="describe more of them; `lineage check --undescribed` lists the rest",
        )


def tag_in_layer(graph: Graph, name: str, layer: Layer) -> Iterator[Diagnostic]:
    """An error for each column of the layer that has the tag, and each table whose rows do."""
    tags = flowing_tags(graph)
    known = {tag.name.casefold() for found in tags.values() for tag in found}
    if name.casefold() not in known:
        fix = did_you_mean(name, sorted(known), f"add `tags: [{name}]` to a column")
        yield Diagnostic(f'nothing in the model has the tag "{name}"', fix=fix)
    for node, found in tags.items():
        matching = [tag for tag in found if tag.name.casefold() == name.casefold()]
        if matching and graph.layers[node.table] is layer:
            yield _leak(graph, node, matching, layer)


def _leak(graph: Graph, node: Node, tags: list[Tag], layer: Layer) -> Diagnostic:
    table = graph.project.tables[node.table]
    tag = max(tags, key=lambda tag: tag.flows)
    others = f" (and {len(tags) - 1} more)" if len(tags) > 1 else ""
    if node.column is None:
        place, how = table.location, f"decides the rows of {node}"
    else:
        place = table.by_name[node.column].location
        how = f"flows into {node}" if tag.flows else f"steers {node}"
    message = f'the tag "{tag.name}" reaches {layer.title()}: {tag.origin}{others} {how}'
    if tag.origin in (node, Node(node.table, None)):
        return Diagnostic(
            f'{node} is in {layer.title()} and has the tag "{tag.name}"',
            place,
            "move it to another layer",
        )
    path = f"{tag.origin} --downstream" if tag.origin.column else str(node)
    shown = f"; `lineage column {path}` shows the path" if tag.origin.column or node.column else ""
    return Diagnostic(message, place, f"do not use it on the way there{shown}")


def broken_layer_rules(graph: Graph) -> Iterator[Diagnostic]:
    """An error for each table that is not built as its declared or named layer demands."""
    for table in _own_tables(graph):
        layer = stated_layer(table)
        is_bookkeeping = table.journal_of or table.scorecard
        if layer and not is_bookkeeping and (offence := _offence(graph, table, layer)):
            yield Diagnostic(
                f"{table.name} is {layer.title()}, but {offence}",
                table.location,
                f"{_RULES[layer]}: change its sources or its layer",
            )


def _offence(graph: Graph, table: Table, layer: Layer) -> str | None:
    sources = {name: graph.layers[name] for name in graph.tables.pred[table.name]}
    barred = [
        f"{name} ({of.title()})" for name, of in sources.items() if of not in _MAY_READ[layer]
    ]
    if barred:
        return f"reads {', '.join(barred)}"
    if layer is not Layer.BRONZE:
        return "is loaded from files" if table.loading else None
    outputs = (table.by_name[name] for name in table.outputs)
    changes = any(rule.reads for rule in table.row_rules) or not all(map(is_plain_copy, outputs))
    return "changes what it reads" if sources and changes else None
