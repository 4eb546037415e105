"""A table's page."""

from collections.abc import Callable

from markupsafe import Markup

from lineage.dictionary.diagrams import table_diagram
from lineage.dictionary.jinja_environment import NOTHING, macros, section
from lineage.dictionary.page_addresses import folder_of
from lineage.dictionary.page_context import Page, PageContext
from lineage.dictionary.pages import entity_sections, shared_sections, workflow_pages
from lineage.graph import Node
from lineage.graph.shown_sql import query_text, rule_text
from lineage.model import Table

_LONGEST_SQL = 400_000


def table_page(ctx: PageContext, table: Table) -> Page:
    sections = {title: render(ctx, table) for title, render in SECTIONS.items()}
    folder = folder_of(Node(table.name, None))
    return ctx.page(folder, table.name, macros("table").head(ctx, table), sections)


def _neighbours(ctx: PageContext, table: Table) -> Markup:
    graph = ctx.facts.graph
    inputs, readers = sorted(graph.tables.pred[table.name]), sorted(graph.tables.succ[table.name])
    diagram = table_diagram(graph, (table.name, *inputs, *readers), table.name, fold=True)
    return macros("table").neighbours(ctx, table, diagram, inputs, readers)


def _rows(ctx: PageContext, table: Table) -> Markup:
    """Each clause once, however many branches of a UNION have it, with what it reads by table."""
    rules: dict[str, dict[str, dict[str | None, None]]] = {}
    for rule in table.row_rules:
        reads = rules.setdefault(rule_text(rule, table), {})
        for read in rule.reads:
            reads.setdefault(read.table, {})[read.column] = None
    return macros("table").rows(ctx, table, rules)


def _sql(ctx: PageContext, table: Table) -> Markup:
    if table.query is None:
        return NOTHING
    sql = query_text(table, pretty=True)
    return macros("table").query(ctx, table, sql[:_LONGEST_SQL], len(sql) > _LONGEST_SQL)


# To add a section, add its title and a function here, and its HTML to templates/table.html.
SECTIONS: dict[str, Callable[[PageContext, Table], Markup]] = {
    "Gaps": shared_sections.gaps_of_table,
    "Neighbours": _neighbours,
    "Routing": entity_sections.routing,
    "Tags": lambda ctx, table: shared_sections.tags(ctx, Node(table.name, None)),
    "Columns": section("table", "columns"),
    "Rules": entity_sections.rules,
    "Metrics": entity_sections.measures,
    "What decides its rows": _rows,
    "Validation": section("table", "validation"),
    "Files": section("table", "files"),
    "Workflow steps": workflow_pages.steps_section,
    "Last run": section("table", "last_run"),
    "Row provenance": lambda ctx, table: shared_sections.row_provenance(
        ctx, Node(table.name, None)
    ),
    "SQL": _sql,
}
