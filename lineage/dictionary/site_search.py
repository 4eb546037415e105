"""One search for a whole site: ours finds its other pages, and the theme's finds our tables."""

import json
from pathlib import Path

from markupsafe import Markup, escape

from lineage.dictionary.markdown_text import summary
from lineage.dictionary.page_addresses import FOLDER, folder_of
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.shared_data import SITE_PAGES, script
from lineage.graph import Node

_MOST_COLUMNS = 10_000
"""The theme's search indexes in the browser, so beyond this many columns it gets tables only."""


def extend_site_search(facts: ProjectFacts, site: Path) -> None:
    """Call it once the search plugin has written its index, and the dictionary its files."""
    path = site / "search" / "search_index.json"
    index = json.loads(path.read_bytes()) if path.exists() else {"docs": []}
    # With several languages, each has a dictionary in its own folder.
    for folder, up in ((FOLDER, "../"), (f"*/{FOLDER}", "../../")):
        for file in site.glob(f"{folder}/{SITE_PAGES}"):
            pages = [
                (_plain(page["title"]), up + page["location"], _plain(page["text"]))
                for page in index["docs"]
            ]
            file.write_text(script(SITE_PAGES, pages), encoding="ascii")
    if path.exists():
        index["docs"] += _documents(facts)
        path.write_text(json.dumps(index, separators=(",", ":")), encoding="ascii")


def _plain(html: str) -> str:
    return Markup(html.replace("><", "> <")).striptags()


def _documents(facts: ProjectFacts) -> list[dict[str, str]]:
    tables, described = facts.project.tables, facts.descriptions
    texts = {
        Node(name, None): f"{table.dbt.name if table.dbt else ''} {summary(table.description)}"
        for name, table in tables.items()
    }
    columns = [Node(name, column) for name, table in tables.items() for column in table.by_name]
    if len(columns) <= _MOST_COLUMNS:
        texts |= {n: summary(described[n].text) if n in described else "" for n in columns}
    return [
        {
            "location": f"{FOLDER}/{folder_of(node)}index.html",
            "title": escape(f"{node.column} · {node.table}" if node.column else node.table),
            "text": escape(text.strip()),
        }
        for node, text in texts.items()
    ]
