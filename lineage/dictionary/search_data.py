"""The data behind search and the explorer, as scripts: a page on disk may not fetch."""

import json
from collections.abc import Iterator

from lineage.dictionary.diagrams.compose import LANES, caption, edge_label, is_solid
from lineage.dictionary.page_addresses import slug
from lineage.dictionary.page_facts import Knowledge
from lineage.graph import Edge, Node
from lineage.graph.column_graph import parallel_edges
from lineage.graph.walks import edges_into, edges_out_of
from lineage.model import Table

File = tuple[str, str]
"""A path under the dictionary's folder, and its text."""


def project_data(knows: Knowledge) -> Iterator[File]:
    yield _script("search", _search(knows))
    yield _script("tables", _tables(knows))


def table_data(knows: Knowledge, table: Table) -> File:
    """Its columns, and the edges that start or end in it."""
    nodes = [Node(table.name, name) for name in (*table.by_name, None)]
    inputs = parallel_edges(edge for node in nodes for edge in edges_into(knows.graph, node))
    outputs = parallel_edges(edge for node in nodes for edge in edges_out_of(knows.graph, node))
    content = {
        "columns": [(c.name, slug(c.name), str(c.type or "")) for c in table.columns],
        "inputs": [_arc(target, source, edges) for (source, target), edges in inputs.items()],
        "outputs": [_arc(source, target, edges) for (source, target), edges in outputs.items()],
    }
    return _script(f"tables/{slug(table.name)}", content)


def _script(name: str, content: object) -> File:
    text = json.dumps(content, separators=(",", ":"))
    return f"data/{name}.js", f"Lineage.data.set({json.dumps(name)},{text});\n"


def _arc(own: Node, other: Node, edges: list[Edge]) -> tuple[object, ...]:
    return own.column, *other, ", ".join(map(edge_label, edges)), int(any(map(is_solid, edges)))


def _tables(knows: Knowledge) -> list[object]:
    atlas = knows.atlas
    numbers = {name: number for number, name in enumerate(atlas.tables)}
    return [
        (
            *(name, slug(name), table.relation, table.schema, caption(atlas, [table])),
            *(LANES[atlas.layers[name]], atlas.series.get(name)),
            [(numbers[source], int(flows)) for source, flows in atlas.inputs[name].items()],
        )
        for name, table in atlas.tables.items()
    ]


def _search(knows: Knowledge) -> dict[str, object]:
    """Each text is stored once. A column is four numbers: its name, type, description and tags."""
    texts: dict[str, int] = {}

    def number(text: str) -> int:
        return texts.setdefault(text, len(texts))

    def numbers(table: Table) -> Iterator[int]:
        for column in table.columns:
            node = Node(table.name, column.name)
            description = knows.descriptions.get(node)
            tags = "\0".join(knows.tag_names(node))
            about = " ".join(description.text.split()) if description else ""
            yield from map(number, (column.name, str(column.type or ""), about, tags))

    lanes = {name: LANES[layer] for name, layer in knows.layers.items()}
    tables = sorted(knows.project.tables.values(), key=lambda t: (-lanes[t.name], t.name))
    listed = [
        (t.name, slug(t.name), t.relation, lanes[t.name], number(t.description), [*numbers(t)])
        for t in tables
    ]
    slugs = {name: slug(name) for table in tables for name in table.by_name if slug(name) != name}
    return {"texts": list(texts), "slugs": list(slugs.items()), "tables": listed}
