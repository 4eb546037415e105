"""A column's page: its answer first. Lists are cut short, and page.js loads the rest."""

import re
import shlex
from collections.abc import Callable
from functools import lru_cache, partial

from markupsafe import Markup
from sqlglot import Dialect, exp

from lineage.dictionary.jinja_environment import NOTHING, joined, macros
from lineage.dictionary.markdown_text import shortened
from lineage.dictionary.page_addresses import folder_of
from lineage.dictionary.page_context import Page, PageContext, ProjectFacts
from lineage.dictionary.pages import entity_sections, gap_pages, shared_sections
from lineage.dictionary.pages.flow_diagram import column_flow
from lineage.graph import Node
from lineage.graph.column_formulas import Formula
from lineage.graph.value_paths import key_reads
from lineage.model import Column, Table, TableKind

Section = Callable[[PageContext, Table, Column], Markup]

_MOST_SOURCES, _MOST_STEPS, _MOST_CONSUMERS = 8, 4, 5
_STEPS_LOOKED_AT = 32
_LONGEST_STEP = 320
"""Of the SQL of an earlier step, whose own page has all of it."""


def column_page(ctx: PageContext, table: Table, column: Column) -> Page:
    node = Node(table.name, column.name)
    sections = {title: render(ctx, table, column) for title, render in SECTIONS.items()}
    head = macros("column").head(ctx, table, column, node)
    return ctx.page(folder_of(node), str(node), head, sections, node)


def _origin(ctx: PageContext, table: Table, column: Column) -> Markup:
    node, facts = Node(table.name, column.name), ctx.facts
    # All copies of one column have the same answer.
    copies, origin = facts.values.run(node)
    key = ("answer", origin, bool(copies), node in facts.descriptions)
    return joined((ctx.once(key, partial(_answer, ctx, table, column)), column_flow(ctx, node)))


def _answer(ctx: PageContext, table: Table, column: Column) -> Markup:
    node, values, described = (
        Node(table.name, column.name),
        ctx.facts.values,
        ctx.facts.descriptions,
    )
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


def _steps(ctx: PageContext, table: Table, column: Column) -> Markup:
    node, values = Node(table.name, column.name), ctx.facts.values
    is_copy = node in values.copies
    if is_copy and not any(way.statement for way in column.derivations):
        steps = ctx.once(("steps", values.run(node).origin), partial(_steps_to, ctx, node, []))
    else:
        steps = _steps_to(ctx, node, ctx.facts.formulas(node))
    direct = ctx.nodes(one for one in values.inputs[node] if one.column is not None)
    copies = values.passes.count(node) - is_copy
    return joined((steps, macros("column").inputs(copies, direct))) if direct else steps


def _steps_to(ctx: PageContext, node: Node, own: list[Formula]) -> Markup:
    values = ctx.facts.values
    total = values.steps.count(node) - (node not in values.copies and node not in values.raw)
    if not (own or total):
        return NOTHING
    # The branches of a UNION often take the same step, which would fill the page.
    earlier: dict[object, Node] = {}
    for one in values.steps.last(node, _STEPS_LOOKED_AT):
        if one != node and len(earlier) < _MOST_STEPS:
            earlier.setdefault(ctx.facts.formula(one) if total > _MOST_STEPS else one, one)
    rows = [ctx.once(("step", one), partial(_step, ctx, one)) for one in earlier.values()]
    return macros("column").steps(ctx, own, rows, total - len(rows))


def _step(ctx: PageContext, node: Node) -> Markup:
    return macros("column").step(ctx.node(node), shortened(ctx.facts.formula(node), _LONGEST_STEP))


def _steering(ctx: PageContext, table: Table, column: Column) -> Markup:
    """The page holds the column's own tests and keys, and loads those of the whole path."""
    node = Node(table.name, column.name)
    inputs = ctx.facts.values.inputs[node]
    own = [r for r in column.reads if not r.kind.flows and (r[:2] not in inputs or r[:2] == node)]
    if not (own or inputs or table.query or key_reads(table)):
        return NOTHING
    if not own:
        return ctx.once("no steering", lambda: macros("column").steering(ctx, {}))
    return macros("column").steering(ctx, shared_sections.by_table(own))


def _uses(ctx: PageContext, table: Table, column: Column) -> Markup:
    node, facts = Node(table.name, column.name), ctx.facts
    around = facts.surroundings
    consumers = around.consumers.last(node, _MOST_CONSUMERS)
    checked = [
        name
        for name in (table.name, *facts.referrers[table.name])
        if any(read[:2] == node for read in key_reads(facts.project.tables[name]))
    ]
    readers = len(facts.values.outputs.get(node, ()))
    doubt = bool(facts.project.gaps_reading(table.name))
    key = (readers, node in around.steering, doubt, around.consumers.count(node))
    return ctx.once(
        ("uses", *key, *checked, *map(id, consumers)),
        lambda: macros("column").uses(ctx, *key, consumers, checked),
    )


def _tests(ctx: PageContext, table: Table, column: Column) -> Markup:
    tests = [test for test in table.tests if column.name in test.columns]
    return macros("shared").tests(ctx, table, tests) if tests else NOTHING


def _functions(ctx: PageContext, table: Table, column: Column) -> Markup:
    def render(name: str) -> Markup:
        overloads = [f for f in ctx.facts.project.functions if f.name == name]
        return ctx.once(("call", name), lambda: macros("column").function(ctx, name, overloads))

    return NOTHING.join(map(render, column.functions)) if column.functions else NOTHING


def _partners(ctx: PageContext, node: Node) -> Markup:
    group = ctx.facts.partners.get(node)
    return macros("column").partners(ctx, node, group) if group else NOTHING


def _trace(ctx: PageContext, table: Table, column: Column) -> Markup:
    command = trace_command(ctx.facts, table, column)
    return macros("column").trace(command) if command else NOTHING


def _of_node(render: Callable[[PageContext, Node], Markup]) -> Section:
    return lambda ctx, table, column: render(ctx, Node(table.name, column.name))


# To add a section, add its title and a function here, and its HTML to templates/column.html.
SECTIONS: dict[str, Section] = {
    "Where it comes from": _origin,
    "Mapping": entity_sections.mapping,
    "How it is computed": _steps,
    "What steers it": _steering,
    "Where it goes": _uses,
    "Gaps": _of_node(gap_pages.of_column),
    "Tests": _tests,
    "Rules": entity_sections.rules,
    "When records disagree": _of_node(_partners),
    "Tags": _of_node(shared_sections.tags),
    "Functions": _functions,
    "Trace a value": _trace,
}


_QUOTER = Dialect.get_or_raise("duckdb").generator()
"""DuckDB reserves the words that PostgreSQL does, and only its generator quotes them."""
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_PLAIN_IN_DOUBLE_QUOTES = re.compile(r"[a-zA-Z0-9_ =.'\"]*")
_SAFE_IN_ESCAPES = frozenset(range(0x20, 0x7F)) - set(b"'\\!")


def trace_command(facts: ProjectFacts, table: Table, column: Column) -> str:
    """Empty for an external table, of which nothing is known that would name a row."""
    if table.kind is TableKind.EXTERNAL and not _key(facts, table):
        return ""
    where = _condition(_key(facts, table) or (column.name,))
    name = _quoted(f"{table.name}.{column.name}")
    if table.name.startswith("-"):
        return f"lineage trace --where {where} -- {name}"
    return f"lineage trace {name} --where {where}"


@lru_cache(maxsize=1)
def _key(facts: ProjectFacts, table: Table) -> tuple[str, ...]:
    """The columns that tell its rows apart; failing those, the ones that hold FILE and RECORD."""
    grain = facts.grains.get(table.name)
    if key := table.primary_key or (grain.columns if grain else ()):
        return key
    if table.dbt or (facts.accounts and not facts.history):  # others built it, with no hidden column
        if table.dbt and table.dbt.unique_key:
            return table.dbt.unique_key
        if table.file_column and table.file_column.hidden:
            return ()
    if table.file_column and table.record_column:
        return table.file_column.name, table.record_column.name
    steps = () if table.dbt else facts.provenance.of(Node(table.name, None), 1).steps
    return next((s.columns for s in steps if s.table == table.name and s.state == "carried"), ())


@lru_cache(maxsize=256)
def _condition(key: tuple[str, ...]) -> str:
    names = (exp.to_identifier(name, not _PLAIN_NAME.fullmatch(name)) for name in key)
    sql = " AND ".join(f"{_QUOTER.identifier_sql(name)} = '...'" for name in names)
    is_plain = _PLAIN_IN_DOUBLE_QUOTES.fullmatch(sql)
    return '"{}"'.format(sql.replace('"', '\\"')) if is_plain else _quoted(sql)


def _quoted(word: str) -> str:
    """A pasted control character acts as a key, even between quotes, so it goes as an escape."""
    if word.isprintable():
        return shlex.quote(word)
    codes = word.encode(errors="replace")
    spelt = (chr(code) if code in _SAFE_IN_ESCAPES else f"\\{code:03o}" for code in codes)
    return f"$'{''.join(spelt)}'"
