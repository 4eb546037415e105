"""The pages of exposures, metrics, semantic models and saved queries."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lineage.dictionary.jinja_environment import macros
from lineage.dictionary.page_addresses import consumer_folder
from lineage.dictionary.page_context import Page, PageContext
from lineage.dictionary.pages.shared_sections import by_table
from lineage.graph import Node

if TYPE_CHECKING:
    from lineage.model.dbt_nodes import Consumer


def all_consumers(ctx: PageContext) -> Iterator[Page]:
    yield ctx.page("consumers/", "Consumers", macros("consumers").index(ctx))


def consumer_page(ctx: PageContext, consumer: "Consumer") -> Page:
    template, known = macros("consumers"), ctx.facts.project.consumers
    reads = [read for read in consumer.reads if read.table in ctx.facts.layers]
    whole = {read.table for read in reads if read.column is None and read.kind == "identity"}
    used = [known[key] for key in consumer.uses if key in known]
    users = [one for one in known.values() if consumer.unique_id in one.uses]
    sections = {
        "Definition": template.definition(consumer),
        "What it reads": template.reads(ctx, by_table(reads), whole, used),
        "Used by": template.listing(ctx, users),
    }
    title, node = consumer.label or consumer.name, Node(consumer.unique_id, None)
    return ctx.page(consumer_folder(consumer), title, template.head(ctx, consumer), sections, node)
