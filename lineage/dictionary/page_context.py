"""What a page can ask for: facts about the project, links, and its frame."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import cache, cached_property, lru_cache, partial
from os.path import commonpath
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, urlencode

from markupsafe import Markup

from lineage.dictionary.jinja_environment import as_html, escaped, macros
from lineage.dictionary.page_addresses import (
    DEFAULT_SCHEMA,
    TABLES,
    consumer_folder,
    folder_of,
    routine_folder,
    schema_folder,
    slug,
)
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
from lineage.graph.column_formulas import Formula
from lineage.graph.shown_sql import formulas
from lineage.graph.surroundings import Surroundings
from lineage.graph.value_paths import ValuePaths
from lineage.model import Function, Gap, Location, Project, Table
from lineage.model.edges import Statement
from lineage.model.versions import STEP_MARK

if TYPE_CHECKING:
    from lineage.dictionary.diagrams import Diagram
    from lineage.model.dbt_nodes import Consumer
    from lineage.model.routine import Routine
    from lineage.runtime.bookkeeping.accounts import Account, PastRun


class ProjectFacts:
    """All that the pages say about a project. Each part is worked out once, in one pass."""

    def __init__(self, project: Project, db: str | None = None) -> None:
        """Only with `db` is a database opened, and then only for counts and file names.

        Raises LineageError if it cannot be read.
        """
        self._as_read, self.graph = project, build_graph(project)
        self.project = project = self.graph.project
        self.layers = self.graph.layers
        self.descriptions = descriptions(self.graph)
        self.partners = partners(self.graph)
        self.grains = grains(self.graph)
        self.tags = flowing_tags(self.graph)
        self.provenance = RowProvenance(self.graph)
        self.values = ValuePaths(self.graph)
        self.surroundings = Surroundings(self.graph)
        self.accounts: Mapping[str, Account] = {}
        self.history: list[PastRun] = []
        self.older = frozenset[str]()
        """The tables whose counts are older than the model. Only a preview has any."""
        self.is_browsed = False
        """Whether a server gives the pages their rows."""
        self.trace_options = ""
        """The words that lead `lineage trace` to this model and its database."""
        if db:
            self.add_counts(db)
        self.schemas: dict[str, list[Table]] = {}
        self.readers: dict[str, list[str]] = {name: [] for name in project.tables}
        self.referrers: dict[str, dict[str, bool]] = {name: {} for name in project.tables}
        """The tables whose foreign keys name each table, with whether it is their parent."""
        for name, table in sorted(project.tables.items()):
            self.schemas.setdefault(table.schema or DEFAULT_SCHEMA, []).append(table)
            for source in self.graph.sources[name]:
                self.readers[source].append(name)
            for key in table.foreign_keys:
                referrers = self.referrers.setdefault(key.table, {})
                referrers[name] = key.is_parent or referrers.get(name, False)
        placed: tuple[Table | Function | Gap | Routine | Consumer, ...] = (
            *project.tables.values(),
            *project.functions,
            *project.gaps,
            *project.routines.values(),
            *project.consumers.values(),
        )
        files = {*project.texts, *(one.location.file for one in placed)}
        self.file_names = _without_local_folders(files)
        self.gap_anchors = {gap: f"gap-{number}" for number, gap in enumerate(project.gaps, 1)}
        self.formulas, self.formula = cache(self._formulas), cache(self._formula)
        self.family = cache(self._family)

    @property
    def to_query(self) -> Project:
        """The project as a database was built from it: all of it, and with its secrets."""
        return self._as_read.whole or self._as_read

    def add_counts(self, db: str, allow_older: bool = False) -> None:
        from lineage.runtime.bookkeeping.accounts import read_counts

        self.accounts, self.history, self.older = read_counts(db, self._as_read, allow_older)

    def runs_of(self, table: Table) -> list["PastRun"]:
        return [run for run in self.history if table.name in run.accounts]

    @cached_property
    def statements(self) -> Mapping[str, Mapping[Statement, dict[str, None]]]:
        """By routine, its writes in order, each with the tables and variables that it reads."""
        versions = self.to_query.versions.items()
        writes = [(v.statement, name, v.rows) for name, own in versions for v in own if v.statement]
        labels = {name: statement.target for statement, name, _ in writes}
        found: dict[str, dict[Statement, dict[str, None]]] = {}
        for statement, _, rows in sorted(writes, key=lambda write: write[0]):
            # A routine is followed once for each call, and a MERGE once for each of its clauses.
            own = found.setdefault(statement.routine, {}).setdefault(
                statement._replace(number=0), {}
            )
            for name in rows.inputs if rows else ():
                own[labels.get(name) or STEP_MARK.sub("", name)] = None
        return found

    @cached_property
    def routines_of(self) -> Mapping[str, Mapping[str, list["Routine"]]]:
        """For each table that has any, by what they do with it."""
        found: dict[str, dict[str, list[Routine]]] = {}
        for one in self.project.routines.values():
            for role, names in (("Written by", one.writes), ("Read by", one.reads)):
                for name in names:
                    found.setdefault(name, {}).setdefault(role, []).append(one)
        return found

    def _formulas(self, node: Node) -> list[Formula]:
        table = self.project.tables[node.table]
        return formulas(table, table.by_name[node.column or ""])

    def _formula(self, node: Node) -> str:
        """How it makes or changes its value, as lines of SQL. Empty for a copy."""
        if node.column is None or node in self.values.copies:
            return ""
        return "\n".join(dict.fromkeys(one.text for one in self.formulas(node)))

    def changes_before(self, node: Node) -> int:
        """How many other columns change its value on the way."""
        values = self.values
        return values.changes.count(node) - (node not in values.copies and node not in values.raw)

    def column_count(self, table: Table) -> int:
        """As every page counts: without a struct's fields, and the two columns of loading."""
        return sum(not (column.hidden or column.field_of) for column in table.columns)

    def tag_names(self, node: Node) -> list[str]:
        return sorted({tag.name for tag in self.tags[node]}) if node in self.tags else []

    def _family(self, node: Node) -> str:
        """How it gets its value, in a word or two."""
        if node in self.values.copies:
            return "computed upstream" if self.values.changes.count(node) else "copied"
        return family(self.graph, node).label

    def place(self, location: Location) -> str:
        return str(Location(self.file_names.get(location.file, location.file), location.line))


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


class PageContext:
    """The dictionary as seen from the pages at one depth, which share their relative links.

    Templates know it as `ctx`.
    """

    def __init__(self, facts: ProjectFacts, tabs: Mapping[str, str]) -> None:
        self.facts = facts
        self.tabs = tabs
        """The titles in the dictionary's bar, by folder."""
        self.root, self._tables = "", TABLES
        self._fragments: dict[object, Markup] = {}
        self._depths = {(0, False): self}

    def at(self, depth: int, in_tables: bool = False) -> "PageContext":
        """The context of the pages that lie this many folders below the overview."""
        if (depth, in_tables) not in self._depths:
            ctx = self._depths[depth, in_tables] = copy(self)
            ctx.root, ctx._fragments = "../" * depth, {}
            ctx._tables = "../" * (depth - 1) if in_tables else ctx.root + TABLES
        return self._depths[depth, in_tables]

    def href(self, node: Node) -> str:
        return f"{self._tables}{folder_of(node).removeprefix(TABLES)}index.html"

    def rows_href(self, table: str, **view: str) -> str:
        query = urlencode(view, errors="replace")
        return f"{self.href(Node(table, None))}{query and '?'}{query}#rows"

    def failing(self, table: Table, rule: str, disposition: str) -> Markup:
        """A rule's name. Under `lineage browse`, it links to the rows that fail it."""
        journal = table.reject_journal or table.validation.journal
        holder = {"flag": table.name, "quarantine": journal, "journal": journal}
        if not self.facts.is_browsed or (name := holder.get(disposition)) not in self.facts.layers:
            return as_html(escaped(rule))
        return _FAILING.format(self.rows_href(str(name), rule=rule), rule)

    def schema_href(self, schema: str | None) -> str:
        return f"{self.root}{schema_folder(schema)}index.html"

    def map_href(self, node: Node) -> str:
        """The overview, with this table or column chosen."""
        column = "" if node.column is None else f"&column={_in_address(node.column)}"
        return f"{self.root}index.html#table={_in_address(node.table)}{column}"

    def table(self, name: str) -> Markup:
        """A link to a table, in the colour of its layer."""
        return self.once(name, lambda: self.link(Node(name, None), "chip", escaped(name)))

    def column(self, table: str, name: str) -> Markup:
        """A link to a column, without its table's name."""
        href = f"{self._tables}{slug(table)}/{slug(name)}/index.html"
        return as_html(f'<a class="name" href="{href}">{escaped(name)}</a>')

    def columns(self, table: str, names: Iterable[str | None]) -> Markup:
        return as_html(", ".join([self.column(table, one) for one in names if one is not None]))

    def node(self, node: Node) -> Markup:
        """A link to a column under its full name, or to a table's rows."""
        if (found := self._fragments.get(node)) is None:
            name = node.column
            end = " <i>(rows)</i>" if name is None else f".<wbr><b>{escaped(name)}</b>"
            found = self._fragments[node] = self.link(node, "node", escaped(node.table) + end)
        return found

    def tables(self, names: Iterable[str]) -> list[Markup]:
        return list(map(self.table, names))

    def nodes(self, nodes: Iterable[Node]) -> list[Markup]:
        return list(map(self.node, nodes))

    def link(self, node: Node, style: str, html: str) -> Markup:
        layer = self.facts.layers[node.table]
        return as_html(f'<a class="{style} {layer}" href="{self.href(node)}">{html}</a>')

    def consumer(self, consumer: "Consumer") -> Markup:
        """A link to an exposure, a metric or the like."""
        href = f"{self.root}{consumer_folder(consumer)}index.html"
        return _NAMED.format(href, consumer.label or consumer.name, consumer.kind)

    def routine(self, routine: "Routine") -> Markup:
        return _NAMED.format(
            f"{self.root}{routine_folder(routine)}index.html", routine.name, routine.kind
        )

    def once(self, key: object, make: Callable[[], Markup]) -> Markup:
        """A fragment that many pages show."""
        if (found := self._fragments.get(key)) is None:
            found = self._fragments[key] = make()
        return found

    def svg(self, diagram: "Diagram") -> Markup:
        """A diagram that Graphviz lays out, which is too slow for every table or column."""
        from lineage.dictionary.diagrams import inline_svg

        return Markup(inline_svg(diagram, self.href))

    def page(
        self,
        folder: str,
        title: str,
        head: Markup,
        sections: Mapping[str, Markup] | None = None,
        subject: Node | None = None,
    ) -> Page:
        """A page under the dictionary's bar. Empty sections are left out.

        Scripts load more about the `subject`. A table's page gets a table of contents.
        """
        about = f' data-table="{escaped(subject.table)}"' if subject else ""
        if subject and subject.column is not None:
            about += f' data-column="{escaped(subject.column)}"'
        shown = {name: body for name, body in (sections or {}).items() if body}
        parts = [f'<div class="lineage"{about}>', self._bar(folder), '<div class="page">', head]
        if subject and subject.column is None:
            links = (f'<a href="#{_anchor(name)}">{name}</a>' for name in shown)
            parts += '<nav class="contents" aria-label="On this page"><p>', *links, "</p></nav>"
        for name, body in shown.items():
            parts += _heading(name), body
        return Page(folder, title, "".join((*parts, "</div></div>")))

    def _bar(self, folder: str) -> Markup:
        tab = folder[: folder.find("/") + 1]
        return self.once(("bar", tab), lambda: macros("page").bar(self, tab))


_in_address = lru_cache(maxsize=20_000)(partial(quote, errors="replace"))
_FAILING = Markup('<a href="{}" title="Show the rows that fail it">{}</a>')
_NAMED = Markup('<a class="chip" href="{}">{} <i>{}</i></a>')


@cache
def _heading(title: str) -> str:
    return f'<h2 id="{_anchor(title)}">{title}</h2>'


def _anchor(heading: str) -> str:
    return heading.lower().replace(" ", "-")
