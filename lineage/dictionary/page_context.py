"""What a page can ask for: facts about the project, links, diagrams and its frame."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import cache, lru_cache
from os.path import commonpath
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup, escape

from lineage.dictionary.diagrams import Diagram, inline_svg
from lineage.dictionary.diagrams.compose import index_tables
from lineage.dictionary.jinja_environment import macros
from lineage.dictionary.page_addresses import DEFAULT_SCHEMA, folder_of, schema_folder
from lineage.graph import (
    Node,
    RowProvenance,
    build_graph,
    descriptions,
    family,
    flowing_tags,
    grains,
    partners,
)
from lineage.model import Function, Gap, Location, Project, Table

if TYPE_CHECKING:
    from lineage.runtime.bookkeeping.accounts import Account, PastRun

_escaped = lru_cache(maxsize=4096)(escape)


class ProjectFacts:
    """All that the pages say about a project. Each part is worked out once."""

    def __init__(self, project: Project, db: str | None = None) -> None:
        """Only with `db` is a database opened, and then only for counts and file names.

        Raises LineageError if it cannot be read.
        """
        self.graph = build_graph(project)
        self.project = project = self.graph.project
        self.table_index = index_tables(self.graph)
        self.layers = self.graph.layers
        self.descriptions = descriptions(self.graph)
        self.partners = partners(self.graph)
        self.grains = grains(self.graph)
        self.tags = flowing_tags(self.graph)
        self.provenance = RowProvenance(self.graph)
        self.accounts: Mapping[str, Account] = {}
        self.history: list[PastRun] = []
        if db:
            from lineage.runtime.bookkeeping.accounts import read_accounts, read_history

            self.accounts, self.history = read_accounts(db, project), read_history(db)
        self.schemas: dict[str, list[Table]] = {}
        self.referrers: dict[str, dict[str, bool]] = {name: {} for name in project.tables}
        """The tables whose foreign keys name each table, with whether it is their parent."""
        for name, table in sorted(project.tables.items()):
            self.schemas.setdefault(table.schema or DEFAULT_SCHEMA, []).append(table)
            for key in table.foreign_keys:
                referrers = self.referrers.setdefault(key.table, {})
                referrers[name] = key.is_parent or referrers.get(name, False)
        placed: tuple[Table | Function | Gap, ...] = (
            *project.tables.values(),
            *project.functions,
            *project.gaps,
        )
        files = {*project.texts, *(one.location.file for one in placed)}
        self._file_names = _without_local_folders(files)

    def tag_names(self, node: Node) -> list[str]:
        return sorted({tag.name for tag in self.tags.get(node, ())})

    def family(self, node: Node) -> str:
        return family(self.graph, node).label

    def place(self, location: Location) -> str:
        return str(Location(self._file_names.get(location.file, location.file), location.line))


def _without_local_folders(files: Iterable[str]) -> dict[str, str]:
    """A published page should not show where the model lay on the machine that built it."""
    outside = {f: Path(f).resolve() for f in files if Path(f).is_absolute() or f.startswith("../")}
    # Models that share only "/" or "/home" would show the folders of their owners.
    groups: dict[tuple[str, ...], dict[str, Path]] = {}
    for file, path in outside.items():
        groups.setdefault(path.parent.parts[:3], {})[file] = path
    names: dict[str, str] = {}
    for group in groups.values():
        folder = commonpath([path.parent for path in group.values()])
        names |= {file: path.relative_to(folder).as_posix() for file, path in group.items()}
    return names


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


class PageContext:
    """The dictionary as seen from the pages at one depth, which share their relative links.

    Templates know it as `ctx`.
    """

    def __init__(
        self, facts: ProjectFacts, tabs: Mapping[str, str], drawings: Drawings | None
    ) -> None:
        self.facts = facts
        self.tabs = tabs
        """The titles in the dictionary's bar, by folder."""
        self.root = ""
        self._drawings = drawings
        self._fragments: dict[object, Markup] = {}
        self._depths = {0: self}

    def at(self, depth: int) -> "PageContext":
        """The context of the pages that lie this many folders below the overview."""
        if depth not in self._depths:
            ctx = self._depths[depth] = copy(self)
            ctx.root, ctx._fragments = "../" * depth, {}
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
        layer = self.facts.layers[node.table].value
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
