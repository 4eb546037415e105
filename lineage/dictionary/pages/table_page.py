"""A table's page: its columns first."""

from collections.abc import Callable

from markupsafe import Markup

from lineage.dictionary.jinja_environment import NOTHING, macros, section
from lineage.dictionary.page_addresses import folder_of
from lineage.dictionary.page_context import Page, PageContext
from lineage.dictionary.pages import entity_sections, gap_pages, shared_sections, workflow_pages
from lineage.dictionary.pages.flow_diagram import table_flow
from lineage.graph import Node, Origin
from lineage.graph.shown_sql import query_text, rule_text
from lineage.model import Project, Read, Table
from lineage.model.edges import Statement
from lineage.model.versions import STEP_MARK, Effect

_GRID = Markup('<div class="rows"></div>')
_LONGEST_SQL = 400_000
_FILL_TEMPORARY = ("CREATE TABLE", "INSERT", "MERGE")
_ADDING = (Effect.INSERT, Effect.REPLACE, Effect.VIEW)
_MOST_CONSUMERS, _MOST_STEPS = 12, 8


def table_page(ctx: PageContext, table: Table) -> Page:
    node = Node(table.name, None)
    sections = {title: render(ctx, table) for title, render in SECTIONS.items()}
    return ctx.page(folder_of(node), table.name, macros("table").head(ctx, table), sections, node)


def _lineage(ctx: PageContext, table: Table) -> Markup:
    reached = ctx.facts.surroundings.consumers
    names = (None, *table.by_name) if ctx.facts.project.consumers else ()
    nodes = [Node(table.name, name) for name in names]
    found = {id(one): one for node in nodes for one in reached.last(node, _MOST_CONSUMERS + 1)}
    consumers = [ctx.consumer(one) for one in found.values()]
    shown, has_more = consumers[:_MOST_CONSUMERS], len(consumers) > _MOST_CONSUMERS
    return macros("table").lineage(ctx, table, table_flow(ctx, table), shown, has_more)


def _rows(ctx: PageContext, table: Table) -> Markup:
    """Each clause once, however many branches of a UNION have it, with what it reads by table."""
    rules: dict[tuple[str, Statement | None], list[Read]] = {}
    for rule in sorted(table.row_rules, key=lambda r: r.statement.number if r.statement else -1):
        rules.setdefault((rule_text(rule, table), rule.statement), []).extend(rule.reads)
    listed = [(*rule, shared_sections.by_table(reads)) for rule, reads in rules.items()]
    return macros("table").rows(ctx, table, listed)


def _last_run(ctx: PageContext, table: Table) -> Markup:
    return macros("quality").last_run(ctx, table) if table.name in ctx.facts.accounts else NOTHING


def _records(ctx: PageContext, table: Table) -> Markup:
    if table.dbt:  # its sources are tables of the warehouse, and no files
        return NOTHING
    provenance = ctx.facts.provenance.of(Node(table.name, None), _MOST_STEPS)
    origins: dict[tuple[str | None, str | None], list[Origin]] = {}
    for origin in sorted(provenance.origins):
        origins.setdefault((origin.file, origin.record), []).append(origin)
    steps = [one for one in provenance.steps if one.columns or one.lost or one.table == table.name]
    if not (origins and steps):
        return NOTHING
    return macros("table").records(ctx, table, list(origins.values()), steps)


def _sql(ctx: PageContext, table: Table) -> Markup:
    if table.query is None or table.name in ctx.facts.project.versions:
        return NOTHING
    sql = query_text(table, pretty=True, as_written=_as_written(ctx.facts.project, table)).strip()
    return macros("table").query(ctx, table, sql[:_LONGEST_SQL], len(sql) > _LONGEST_SQL)


def _statements(ctx: PageContext, table: Table) -> Markup:
    """Those of a script that shape it, in order. One that adds its rows comes with its query."""
    listed: dict[Statement, str] = {}
    for version in ctx.facts.project.versions.get(table.name, ()):
        made = version.statement and version.statement._replace(number=0)  # once for all calls
        if made and (made.target == table.name or made.verb in _FILL_TEMPORARY):
            adds = made.target == table.name and version.effect in _ADDING
            rows = version.rows if adds else None
            sql = query_text(rows, pretty=True)[:_LONGEST_SQL] if rows and rows.query else ""
            # With a variable in it, the query is ours and no longer the author's.
            listed[made] = listed.get(made) or ("" if STEP_MARK.search(sql) else sql)
    return macros("table").statements(ctx, list(listed.items())) if listed else NOTHING


def _as_written(project: Project, table: Table) -> str:
    """A dbt model's compiled file, unless it holds more than the query: ephemeral models too."""
    is_model = table.dbt and table.dbt.resource_type == "model" and table.dbt.path.endswith(".sql")
    text = project.texts.get(table.location.file, "") if is_model else ""
    return "" if "__dbt__cte__" in text else text


# To add a section, add its title and a function here, and its HTML to templates/table.html.
SECTIONS: dict[str, Callable[[PageContext, Table], Markup]] = {
    "Rows": lambda ctx, table: _GRID if ctx.facts.is_browsed else NOTHING,
    "Columns": section("table", "columns"),
    "Lineage": _lineage,
    "Gaps": gap_pages.of_table,
    "Tests": lambda ctx, table: macros("shared").tests(ctx, table, table.tests),
    "Routing": entity_sections.routing,
    "Rules": entity_sections.rules,
    "Metrics": entity_sections.measures,
    "What decides its rows": _rows,
    "Keys": section("table", "keys"),
    "Tags": lambda ctx, table: shared_sections.tags(ctx, Node(table.name, None)),
    "Files": section("table", "files"),
    "Workflow steps": workflow_pages.steps_section,
    "Last run": _last_run,
    "Raw records": _records,
    "Statements": _statements,
    "SQL": _sql,
}
