"""The data behind search and the explorer, as scripts, since a page on disk may not fetch."""

import json
from collections.abc import Iterator
from pathlib import Path

from markupsafe import escape

from lineage.dictionary.diagrams.compose import LANES, caption, edge_label, is_solid
from lineage.dictionary.jinja_environment import summary
from lineage.dictionary.page_addresses import FOLDER, folder_of, slug
from lineage.dictionary.page_context import ProjectFacts
from lineage.graph import Edge, Node
from lineage.graph.column_graph import edges_into, edges_out_of, parallel_edges
from lineage.model import Table

File = tuple[str, str]
"""A path under the dictionary's folder, and its text."""
_MOST_IN_SITE_SEARCH = 10_000
"""The theme's search indexes in the browser, so beyond this many columns it gets tables only."""


def project_data(facts: ProjectFacts) -> Iterator[File]:
    yield _script("search", _search(facts))
    yield _script("tables", _tables(facts))


def table_data(facts: ProjectFacts, table: Table) -> File:
    """Its columns, and the edges that start or end in it."""
    nodes = [Node(table.name, name) for name in (*table.by_name, None)]
    inputs = parallel_edges(edge for node in nodes for edge in edges_into(facts.graph, node))
    outputs = parallel_edges(edge for node in nodes for edge in edges_out_of(facts.graph, node))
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


def _tables(facts: ProjectFacts) -> list[object]:
    index = facts.table_index
    numbers = {name: number for number, name in enumerate(index.tables)}
    return [
        (
            *(name, slug(name), table.relation, table.schema, caption(index, [table])),
            *(LANES[index.layers[name]], index.series.get(name)),
            [(numbers[source], int(flows)) for source, flows in index.inputs[name].items()],
        )
        for name, table in index.tables.items()
    ]


def _search(facts: ProjectFacts) -> dict[str, object]:
    """Each text is stored once. A column is four numbers: its name, type, description and tags."""
    texts: dict[str, int] = {}

    def number(text: str) -> int:
        return texts.setdefault(text, len(texts))

    def numbers(table: Table) -> Iterator[int]:
        for column in table.columns:
            node = Node(table.name, column.name)
            description = facts.descriptions.get(node)
            tags = "\0".join(facts.tag_names(node))
            about = " ".join(description.text.split()) if description else ""
            yield from map(number, (column.name, str(column.type or ""), about, tags))

    lanes = {name: LANES[layer] for name, layer in facts.layers.items()}
    tables = sorted(facts.project.tables.values(), key=lambda t: (-lanes[t.name], t.name))
    listed = [
        (t.name, slug(t.name), t.relation, lanes[t.name], number(t.description), [*numbers(t)])
        for t in tables
    ]
    slugs = {name: slug(name) for table in tables for name in table.by_name if slug(name) != name}
    return {"texts": list(texts), "slugs": list(slugs.items()), "tables": listed}


def extend_site_search(facts: ProjectFacts, site: Path) -> None:
    """Let the theme's own search box find tables and columns too."""
    path = site / "search" / "search_index.json"
    if not path.exists():
        return
    texts = {Node(name, None): table.description for name, table in facts.project.tables.items()}
    columns = [Node(name, c) for name, table in facts.project.tables.items() for c in table.by_name]
    if len(columns) <= _MOST_IN_SITE_SEARCH:
        described = facts.descriptions
        texts |= {node: described[node].text if node in described else "" for node in columns}
    index = json.loads(path.read_bytes())
    index["docs"] += [
        {
            "location": f"{FOLDER}/{folder_of(node)}index.html",
            "title": escape(f"{node.column} · {node.table}" if node.column else node.table),
            "text": escape(summary(text)),
        }
        for node, text in texts.items()
    ]
    path.write_text(json.dumps(index, separators=(",", ":")), encoding="ascii")
