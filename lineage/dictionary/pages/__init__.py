"""The pages of the dictionary.

A new page is one entry in TOPICS, below. A new section is one entry in SECTIONS, in table_page.py
or column_page.py. Their HTML is a macro in templates/.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from lineage.dictionary.page_context import Drawings, Page, PageContext, ProjectFacts
from lineage.dictionary.pages.column_page import column_page
from lineage.dictionary.pages.entity_sections import has_checks, quality_pages
from lineage.dictionary.pages.overview import index_pages, overview_pages, schema_pages
from lineage.dictionary.pages.table_page import table_page
from lineage.dictionary.pages.workflow_pages import workflow_pages
from lineage.model import Table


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
    Topic("Workflows", "workflows/", workflow_pages, lambda facts: bool(facts.project.workflows)),
)


class Dictionary:
    """Makes the pages of one project, when they are asked for."""

    def __init__(self, facts: ProjectFacts, drawings: Drawings | None = None) -> None:
        self.facts = facts
        self.topics = [topic for topic in TOPICS if topic.applies(facts)]
        self._ctx = PageContext(
            facts, {topic.folder: topic.title for topic in self.topics}, drawings
        )

    def topic_pages(self) -> Iterator[Page]:
        for topic in self.topics:
            yield from topic.pages(self._ctx.at(topic.folder.count("/")))

    def table_pages(self, table: Table) -> Iterator[Page]:
        yield table_page(self._ctx.at(2), table)
        ctx = self._ctx.at(3)
        yield from (column_page(ctx, table, column) for column in table.columns)
