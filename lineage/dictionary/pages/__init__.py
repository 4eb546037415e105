"""The pages of the dictionary.

A new page is one entry in TOPICS, below. A new section is one entry in SECTIONS, in table_page.py
or column_page.py. Their HTML is a macro in templates/.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

from lineage.dictionary.jinja_environment import macros
from lineage.dictionary.page_addresses import consumer_folder, folder_of, routine_folder
from lineage.dictionary.page_context import Page, PageContext, ProjectFacts
from lineage.dictionary.pages.column_page import column_page
from lineage.dictionary.pages.consumer_pages import all_consumers, consumer_page
from lineage.dictionary.pages.gap_pages import all_gaps
from lineage.dictionary.pages.overview import index_pages, overview_pages
from lineage.dictionary.pages.quality_page import has_checks, quality_pages
from lineage.dictionary.pages.routine_pages import all_routines, routine_page
from lineage.dictionary.pages.schema_pages import schema_pages
from lineage.dictionary.pages.table_page import table_page
from lineage.dictionary.pages.workflow_pages import workflow_pages
from lineage.dictionary.shared_data import SharedData
from lineage.graph import Node


class Topic(NamedTuple):
    """An entry of the dictionary's bar and of the site's navigation."""

    title: str
    folder: str
    pages: Callable[[PageContext], Iterator[Page]]
    """Yields the folder's own page, and any under it."""
    applies: Callable[[ProjectFacts], bool] = lambda facts: True


TOPICS = (
    Topic("Overview", "", overview_pages),
    Topic("Columns", "columns/", index_pages),
    Topic("Schemas", "schemas/", schema_pages),
    Topic("Quality", "quality/", quality_pages, has_checks),
    Topic("Consumers", "consumers/", all_consumers, lambda facts: bool(facts.project.consumers)),
    Topic("Routines", "routines/", all_routines, lambda facts: bool(facts.project.routines)),
    Topic("Workflows", "workflows/", workflow_pages, lambda facts: bool(facts.project.workflows)),
    Topic("Gaps", "gaps/", all_gaps, lambda facts: bool(facts.project.gaps)),
)


class Dictionary:
    """Makes the pages of one project. Each depends on its address alone, and not on the others."""

    def __init__(self, facts: ProjectFacts) -> None:
        self.facts, self.data = facts, SharedData(facts)
        self.topics = [topic for topic in TOPICS if topic.applies(facts)]
        self._ctx = PageContext(facts, {topic.folder: topic.title for topic in self.topics})

    def pages(self) -> Iterator[Page]:
        for topic in self.topics:
            yield from self._of_topic(topic)
        yield from map(self._of_node, self._nodes.values())
        yield from (make() for make in self._others.values())

    def page(self, folder: str) -> Page | None:
        """The one in this folder, such as `tables/orders/id/`."""
        if node := self._nodes.get(folder):
            return self._of_node(node)
        if make := self._others.get(folder):
            return make()
        topics = (one for one in self.topics if one.folder == folder[: folder.find("/") + 1])
        pages = (page for topic in topics for page in self._of_topic(topic))
        return next((page for page in pages if page.folder == folder), None)

    def missing_page(self, folder: str) -> Page:
        """For a preview, whose open page may be of a column that has just been renamed."""
        parts = folder.split("/")[:-1]
        above = (self.page("".join(f"{part}/" for part in parts[:depth])) for depth in (2, 1, 0))
        ctx = self._ctx.at(len(parts))
        head = macros("preview").missing(ctx, next(filter(None, above)))
        return ctx.page("missing/", "No such page", head)

    @cached_property
    def _others(self) -> dict[str, Callable[[], Page]]:
        project, ctx = self.facts.project, self._ctx.at(2)
        consumers = project.consumers.values()
        return {
            **{consumer_folder(c): partial(consumer_page, ctx, c) for c in consumers},
            **{routine_folder(r): partial(routine_page, ctx, r) for r in project.routines.values()},
        }

    @cached_property
    def _nodes(self) -> dict[str, Node]:
        tables = self.facts.project.tables.values()
        nodes = (Node(table.name, name) for table in tables for name in (None, *table.by_name))
        return {folder_of(node): node for node in nodes}

    def _of_topic(self, topic: Topic) -> Iterator[Page]:
        return topic.pages(self._ctx.at(topic.folder.count("/")))

    def _of_node(self, node: Node) -> Page:
        table = self.facts.project.tables[node.table]
        if node.column is None:
            return table_page(self._ctx.at(2, in_tables=True), table)
        return column_page(self._ctx.at(3, in_tables=True), table, table.by_name[node.column])
