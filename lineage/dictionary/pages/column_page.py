"""A column's page."""

import re
import shlex
from collections.abc import Callable
from functools import lru_cache

from markupsafe import Markup
from sqlglot import exp

from lineage.dictionary.diagrams import column_diagram
from lineage.dictionary.diagrams.compose import edge_label
from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_addresses import folder_of
from lineage.dictionary.page_context import Page, PageContext, ProjectFacts
from lineage.dictionary.pages import entity_sections, shared_sections
from lineage.graph import Node, Walk, downstream, expressions, upstream
from lineage.graph.column_graph import edges_into, edges_out_of
from lineage.graph.shown_sql import is_plain_copy, sql_text
from lineage.model import Column, Table, TableKind

_MOST_HOP_BYTES = 250_000
"""Of the text of a path in one direction. The column's own edges are always there in full."""
_ways = lru_cache(maxsize=4096)(expressions)


def column_page(ctx: PageContext, table: Table, column: Column) -> Page:
    node = Node(table.name, column.name)
    sections = {title: render(ctx, table, column) for title, render in SECTIONS.items()}
    head = macros("column").head(ctx, table, column, node)
    return ctx.page(folder_of(node), str(node), head, sections)


def _lineage(ctx: PageContext, table: Table, column: Column) -> Markup:
    graph, node = ctx.facts.graph, Node(table.name, column.name)
    if not column.reads and not graph.columns.succ[node]:
        project = ctx.facts.project
        doubts = bool(project.gaps_deciding(*node)), bool(project.gaps_reading(table.name))
        return ctx.once(("no lineage", doubts), lambda: macros("column").no_lineage(*doubts))
    up, down = upstream(graph, node), downstream(graph, node)
    diagram = column_diagram(graph, (*up.edges, *down.edges), node, fold=True)
    return macros("column").lineage(ctx, node, diagram, _hops(ctx, up), _hops(ctx, down))


def _hops(ctx: PageContext, walk: Walk) -> Markup:
    """A walk as text: each of its columns, nearest first, beside its edges."""
    if not walk.edges:
        return NOTHING
    rows: list[Markup] = []
    size = 0
    for node in walk.nodes:
        if size > _MOST_HOP_BYTES:
            break
        rows.append(_hop(ctx, node, walk.downstream))
        size += len(rows[-1])
    left_out = len(walk.nodes) - len(rows)
    return macros("column").hops(walk, Markup("".join(rows)), left_out)


def _hop(ctx: PageContext, node: Node, is_downstream: bool) -> Markup:
    def render() -> Markup:
        ends: dict[Node, list[str]] = {}
        for edge in (edges_out_of if is_downstream else edges_into)(ctx.facts.graph, node):
            ends.setdefault(edge.target if is_downstream else edge.source, []).append(
                edge_label(edge)
            )
        by_kinds: dict[str, list[Node]] = {}
        for end, kinds in ends.items():
            by_kinds.setdefault(", ".join(kinds), []).append(end)
        formula = NOTHING if is_downstream else _formula(ctx, node)
        return macros("column").hop(ctx, node, by_kinds, formula) if ends else NOTHING

    return ctx.once((node, is_downstream), render)


def _formula(ctx: PageContext, node: Node) -> Markup:
    """A column's SQL, if it is one expression that does more than copy."""
    table = ctx.facts.project.tables[node.table]
    column = table.by_name.get(node.column or "")
    ways = _ways(table, column) if column and not is_plain_copy(column) else []
    return macros("column").formula(ways[0], table.dialect) if len(ways) == 1 else NOTHING


def _expression(ctx: PageContext, table: Table, column: Column) -> Markup:
    if not column.derivations and not column.default:
        return NOTHING
    ways = _ways(table, column)
    default = sql_text(column.default, table, column.name) if column.default else ""
    node = origin = Node(table.name, column.name)
    while is_plain_copy(column) and len(column.reads) == 1 and column.reads[0].column:
        origin = Node(column.reads[0].table, column.reads[0].column)
        column = ctx.facts.project.tables[origin.table].by_name[column.reads[0].column]
    formula = _formula(ctx, origin) if origin != node else ""
    return macros("column").expression(ctx, table, ways, default, origin, formula)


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


def _of_node(
    render: Callable[[PageContext, Node], Markup],
) -> Callable[[PageContext, Table, Column], Markup]:
    return lambda ctx, table, column: render(ctx, Node(table.name, column.name))


# To add a section, add its title and a function here, and its HTML to templates/column.html.
SECTIONS: dict[str, Callable[[PageContext, Table, Column], Markup]] = {
    "Gaps": shared_sections.gaps_of_column,
    "Mapping": entity_sections.mapping,
    "Rules": entity_sections.rules,
    "Expression": _expression,
    "Lineage": _lineage,
    "Disambiguation": _of_node(_partners),
    "Tags": _of_node(shared_sections.tags),
    "Functions": _functions,
    "Row provenance": _of_node(shared_sections.row_provenance),
    "Trace a value": _trace,
}


_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_PLAIN_IN_DOUBLE_QUOTES = re.compile(r"[a-zA-Z0-9_ =.']*")
_SAFE_IN_ESCAPES = frozenset(range(0x20, 0x7F)) - set(b"'\\!")


def trace_command(facts: ProjectFacts, table: Table, column: Column) -> str:
    """Empty for an external table, whose records we never saw."""
    if table.kind is TableKind.EXTERNAL:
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
    if table.file_column and table.record_column:
        return table.file_column.name, table.record_column.name
    steps = facts.provenance.of(Node(table.name, None)).steps
    return next((s.columns for s in steps if s.table == table.name and s.state == "carried"), ())


@lru_cache(maxsize=256)
def _condition(key: tuple[str, ...]) -> str:
    tests = (
        exp.column(name, quoted=not _PLAIN_NAME.fullmatch(name)).eq(exp.Literal.string("..."))
        for name in key
    )
    # DuckDB reserves the words that PostgreSQL does, and only its generator quotes them.
    sql = exp.and_(*tests, wrap=False).sql("duckdb")
    return f'"{sql}"' if _PLAIN_IN_DOUBLE_QUOTES.fullmatch(sql) else _quoted(sql)


def _quoted(word: str) -> str:
    """A pasted control character acts as a key, even between quotes, so it goes as an escape."""
    if word.isprintable():
        return shlex.quote(word)
    codes = word.encode(errors="replace")
    spelt = (chr(code) if code in _SAFE_IN_ESCAPES else f"\\{code:03o}" for code in codes)
    return f"$'{''.join(spelt)}'"
