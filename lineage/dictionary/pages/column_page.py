"""A column's page: its answer first. Lists are cut short, and page.js loads the rest."""

from collections.abc import Callable
from functools import lru_cache, partial

from markupsafe import Markup

from lineage.dictionary.jinja_environment import NOTHING, joined, macros
from lineage.dictionary.markdown_text import shortened
from lineage.dictionary.page_addresses import folder_of
from lineage.dictionary.page_context import Page, PageContext, ProjectFacts
from lineage.dictionary.pages import entity_sections, gap_pages, shared_sections
from lineage.dictionary.pages.flow_diagram import column_flow
from lineage.dictionary.trace_command import trace_command
from lineage.graph import Node
from lineage.graph.column_formulas import Formula
from lineage.graph.value_paths import key_reads
from lineage.model import Column, Table

Section = Callable[[PageContext, Table, Column, Node], Markup]

_MOST_SOURCES, _MOST_CHANGES, _MOST_CONSUMERS = 8, 4, 5
_CHANGES_LOOKED_AT = 32
_LONGEST_SQL = 320
"""Of the SQL of an earlier change, whose own page has all of it."""


def column_page(ctx: PageContext, table: Table, column: Column) -> Page:
    node = Node(table.name, column.name)
    sections = {title: render(ctx, table, column, node) for title, render in SECTIONS.items()}
    head = macros("column").head(ctx, table, column, node)
    return ctx.page(folder_of(node), str(node), head, sections, node)


def _origin(ctx: PageContext, table: Table, column: Column, node: Node) -> Markup:
    facts = ctx.facts
    # All copies of one column have the same answer.
    copies, origin = facts.values.run(node)
    key = ("answer", origin, bool(copies), node in facts.descriptions)
    return joined(
        (ctx.once(key, partial(_answer, ctx, table, column, node)), column_flow(ctx, node))
    )


def _answer(ctx: PageContext, table: Table, column: Column, node: Node) -> Markup:
    values, described = ctx.facts.values, ctx.facts.descriptions
    gathered, is_raw = values.sources(node), node in values.raw
    total = gathered.count(node) - is_raw
    most = _MOST_SOURCES if total <= _MOST_SOURCES else _MOST_SOURCES // 2
    sources = [one for one in gathered.last(node, most + is_raw) if one != node]
    # What its raw columns all say is the next best thing to a description.
    texts = {described[one].text if one in described else "" for one in sources}
    hint = (
        texts.pop() if node not in described and len(sources) == total and len(texts) == 1 else ""
    )
    return macros("column").origin(ctx, table, column, node, ctx.nodes(sources), total, hint)


def _changes(ctx: PageContext, table: Table, column: Column, node: Node) -> Markup:
    values = ctx.facts.values
    is_copy = node in values.copies
    if is_copy and not any(way.statement for way in column.derivations):
        changes = ctx.once(
            ("changes", values.run(node).origin), partial(_changes_to, ctx, node, [])
        )
    else:
        changes = _changes_to(ctx, node, ctx.facts.formulas(node))
    direct = ctx.nodes(one for one in values.inputs[node] if one.column is not None)
    copies = values.passes.count(node) - is_copy
    return joined((changes, macros("column").inputs(copies, direct))) if direct else changes


def _changes_to(ctx: PageContext, node: Node, own: list[Formula]) -> Markup:
    values, total = ctx.facts.values, ctx.facts.changes_before(node)
    if not (own or total):
        return NOTHING
    # The branches of a UNION often make the same change, which would fill the page.
    earlier: dict[object, Node] = {}
    for one in values.changes.last(node, _CHANGES_LOOKED_AT):
        if one != node and len(earlier) < _MOST_CHANGES:
            earlier.setdefault(ctx.facts.formula(one) if total > _MOST_CHANGES else one, one)
    rows = [ctx.once(("change", one), partial(_change, ctx, one)) for one in earlier.values()]
    return macros("column").changes(ctx, own, rows, total - len(rows))


def _change(ctx: PageContext, node: Node) -> Markup:
    return macros("column").change(ctx.node(node), shortened(ctx.facts.formula(node), _LONGEST_SQL))


def _steering(ctx: PageContext, table: Table, column: Column, node: Node) -> Markup:
    """The page holds the column's own tests and keys, and loads those of the whole path."""
    inputs = ctx.facts.values.inputs[node]
    own = [r for r in column.reads if not r.kind.flows and (r[:2] not in inputs or r[:2] == node)]
    if not (own or inputs or table.query or key_reads(table)):
        return NOTHING
    if not own:
        return ctx.once("no steering", lambda: macros("column").steering(ctx, {}))
    return macros("column").steering(ctx, shared_sections.by_table(own))


def _uses(ctx: PageContext, table: Table, column: Column, node: Node) -> Markup:
    facts = ctx.facts
    around = facts.surroundings
    consumers = around.consumers.last(node, _MOST_CONSUMERS)
    checked = _checked_by(facts, table).get(column.name, ())
    readers = len(facts.values.outputs.get(node, ()))
    doubt = bool(facts.project.gaps_reading(table.name))
    key = (readers, node in around.steering, doubt, around.consumers.count(node))
    return ctx.once(
        ("uses", *key, *checked, *map(id, consumers)),
        lambda: macros("column").uses(ctx, *key, consumers, checked),
    )


@lru_cache(maxsize=1)
def _checked_by(facts: ProjectFacts, table: Table) -> dict[str | None, list[str]]:
    """For each of its columns, the tables that turn rows away by it."""
    found: dict[str | None, list[str]] = {}
    for name in dict.fromkeys((table.name, *facts.referrers[table.name])):
        for read in key_reads(facts.project.tables[name]):
            if read.table == table.name:
                found.setdefault(read.column, []).append(name)
    return found


def _tests(ctx: PageContext, table: Table, column: Column, node: Node) -> Markup:
    tests = [test for test in table.tests if column.name in test.columns]
    return macros("shared").tests(ctx, table, tests) if tests else NOTHING


def _functions(ctx: PageContext, table: Table, column: Column, node: Node) -> Markup:
    def render(name: str) -> Markup:
        overloads = [f for f in ctx.facts.project.functions if f.name == name]
        return ctx.once(("call", name), lambda: macros("column").function(ctx, name, overloads))

    return NOTHING.join(map(render, column.functions)) if column.functions else NOTHING


def _partners(ctx: PageContext, table: Table, column: Column, node: Node) -> Markup:
    group = ctx.facts.partners.get(node)
    return macros("column").partners(ctx, node, group) if group else NOTHING


def _trace(ctx: PageContext, table: Table, column: Column, node: Node) -> Markup:
    if table.journal_of and ctx.facts.project.tables[table.journal_of].history:
        return NOTHING  # the rows that earlier runs counted may be gone
    return macros("column").trace(trace_command(ctx.facts, table, str(node)))


# To add a section, add its title and a function here, and its HTML to templates/column.html.
SECTIONS: dict[str, Section] = {
    "Where it comes from": _origin,
    "Mapping": lambda ctx, table, column, node: entity_sections.mapping(ctx, table, column),
    "How it is computed": _changes,
    "What steers it": _steering,
    "Where it goes": _uses,
    "Gaps": lambda ctx, table, column, node: gap_pages.of_column(ctx, node),
    "Tests": _tests,
    "Rules": lambda ctx, table, column, node: entity_sections.rules(ctx, table, column),
    "When records disagree": _partners,
    "Tags": lambda ctx, table, column, node: shared_sections.tags(ctx, node),
    "Functions": _functions,
    "Trace a value": _trace,
}
