"""What a template can ask for: links, diagrams and the frame of a page."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import cache, lru_cache
from typing import NamedTuple

from markupsafe import Markup, escape

from lineage.dictionary.diagrams import Diagram, inline_svg
from lineage.dictionary.jinja_environment import macros
from lineage.dictionary.page_addresses import folder_of, schema_folder
from lineage.dictionary.page_facts import Knowledge
from lineage.graph import Node

_escaped = lru_cache(maxsize=4096)(escape)


class Page(NamedTuple):
    folder: str
    """Under the dictionary's folder: empty, or ending in a slash."""
    title: str
    body: str
    """HTML."""


class Drawings:
    """The diagrams of one build, kept so that the next draws only those that changed."""

    def __init__(self, earlier: "Drawings | None" = None) -> None:
        self.kept: dict[object, str] = {}
        self.drawn = 0
        self._earlier: Mapping[object, str] = earlier.kept if earlier else {}

    def get(self, key: object, draw: Callable[[], str]) -> str:
        if key not in self.kept:
            self.drawn += key not in self._earlier
            self.kept[key] = self._earlier.get(key) or draw()
        return self.kept[key]


class View:
    """The dictionary as seen from the pages at one depth, which share their relative links."""

    def __init__(
        self, knows: Knowledge, tabs: Mapping[str, str], drawings: Drawings | None
    ) -> None:
        self.knows = knows
        self.tabs = tabs
        """The titles in the dictionary's bar, by folder."""
        self.root = ""
        self._drawings = drawings
        self._fragments: dict[object, Markup] = {}
        self._depths = {0: self}

    def at(self, depth: int) -> "View":
        """The view from pages that lie this many folders below the overview."""
        if depth not in self._depths:
            view = self._depths[depth] = copy(self)
            view.root, view._fragments = "../" * depth, {}
        return self._depths[depth]

    def href(self, node: Node) -> str:
        return f"{self.root}{folder_of(node)}index.html"

    def schema_href(self, schema: str | None) -> str:
        return f"{self.root}{schema_folder(schema)}index.html"

    def table(self, name: str) -> Markup:
        """A link to a table, in the colour of its layer."""
        if (found := self._fragments.get(name)) is None:
            found = self._fragments[name] = self._link(Node(name, None), "chip", escape(name))
        return found

    def in_tables(self, nodes: Iterable[Node]) -> list[Markup]:
        """Links to columns of one name, each under its table's name."""
        return [self._link(node, "chip", _escaped(node.table)) for node in nodes]

    def column(self, table: str, name: str) -> Markup:
        """A link to a column, without its table's name."""
        return self._link(Node(table, name), "name", escape(name))

    def node(self, node: Node) -> Markup:
        """A link to a column under its full name, or to a table's rows."""
        if (found := self._fragments.get(node)) is None:
            end = " <i>(rows)</i>" if node.column is None else f".<wbr><b>{escape(node.column)}</b>"
            found = self._fragments[node] = self._link(node, "node", f"{escape(node.table)}{end}")
        return found

    def tables(self, names: Iterable[str]) -> list[Markup]:
        return list(map(self.table, names))

    def nodes(self, nodes: Iterable[Node]) -> list[Markup]:
        return list(map(self.node, nodes))

    def _link(self, node: Node, style: str, text: str) -> Markup:
        layer = self.knows.layers[node.table].value
        return Markup(f'<a class="{style} {layer}" href="{self.href(node)}">{text}</a>')

    def once(self, key: object, make: Callable[[], Markup]) -> Markup:
        """A fragment that many pages show."""
        if key not in self._fragments:
            self._fragments[key] = make()
        return self._fragments[key]

    def svg(self, diagram: Diagram, explorable: bool = False) -> Markup:
        def draw() -> str:
            return inline_svg(diagram, self.href, explorable=explorable)

        key = (diagram, self.root, explorable)
        return Markup(self._drawings.get(key, draw) if self._drawings else draw())

    def page(
        self, folder: str, title: str, head: Markup, sections: Mapping[str, Markup] | None = None
    ) -> Page:
        """A page under the dictionary's bar. Empty sections are left out."""
        tab = next(
            (tab for tab in self.tabs if folder.startswith(tab) and (tab or not folder)), None
        )
        bar = self.once(("bar", tab), lambda: macros("page").bar(self, tab))
        parts = ['<div class="lineage">', bar, head]
        for name, body in (sections or {}).items():
            if body:
                parts += _heading(name), body
        return Page(folder, title, "".join((*parts, "</div>")))


@cache
def _heading(title: str) -> Markup:
    return macros("page").heading(title)
