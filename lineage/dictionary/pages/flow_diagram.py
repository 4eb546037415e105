"""The small diagram of a column's or a table's page. It is nested lists, which CSS lays out.

So it needs no layout here, its names wrap, and a phone shows it as an indented tree.
"""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from markupsafe import Markup

from lineage.dictionary.jinja_environment import NOTHING, as_html, escaped
from lineage.dictionary.page_context import PageContext
from lineage.graph import Node
from lineage.graph.value_paths import key_reads
from lineage.model import Table
from lineage.model.diagnostics import counted

_Item = TypeVar("_Item")
_LEVELS, _LINES, _READERS, _TABLES = 3, 6, 4, 8
"""The most cards: in a row to the left of a column, and above one another on a side."""


def column_flow(ctx: PageContext, node: Node) -> Markup:
    """Where its value comes from, with copies folded into arrows, and where it goes next."""
    values = ctx.facts.values
    readers = values.outputs.get(node, [])
    right = [_item(_card(ctx, one), _style(ctx, node, one)) for one in _fitting(readers, _READERS)]
    right += _left_out(len(readers) - len(right), "#where-it-goes")
    left, levels = _inputs(ctx, node, _LEVELS, _LINES)
    if not left and (left := _only_steering(ctx, node)):
        levels = 1
    return _figure(ctx, node, left, _list(right, "to"), levels + bool(right))


def _only_steering(ctx: PageContext, node: Node) -> str:
    """A row's number takes no value from anywhere, so its keys are all that there is to show."""
    column = ctx.facts.project.tables[node.table].by_name[node.column or ""]
    keys = [*dict.fromkeys(Node(*read[:2]) for read in column.reads if read[:2] != node)]
    items = [_item(_card(ctx, one), "steers") for one in _fitting(keys, _LINES)]
    return _list(items + _left_out(len(keys) - len(items), "#what-steers-it", "steers"))


def _inputs(ctx: PageContext, node: Node, levels: int, lines: int) -> tuple[str, int]:
    """The list to the left of a column's card, and how many levels it takes."""
    values = ctx.facts.values
    if not values.inputs.get(node):
        return "", 0
    runs: dict[Node, tuple[int, str]] = {}
    for one in values.inputs.get(node, ()):
        copies, origin = values.run(one)
        style = _style(ctx, one, node)
        if origin in runs:  # by several ways, on which the copies have no one count
            copies, style = -bool(copies or runs[origin][0]), min(style, runs[origin][1])
        runs[origin] = copies, style
    goes_on = any(values.inputs.get(origin) for origin in runs)
    if levels < _LEVELS and (len(runs) > lines or (levels == 1 and goes_on)):
        return _leap(ctx, node, lines), 1
    items, taken = [], 0
    for origin in _fitting([*runs], lines):
        further, deep = _inputs(ctx, origin, levels - 1, lines // min(len(runs), lines))
        copies, style = runs[origin]
        label = _COPIES.get(copies, f"{copies:,} copies")
        items.append(_item(_card(ctx, origin) + further, style, label))
        taken = max(taken, deep + 1)
    return _list(items + _left_out(len(runs) - len(items), ctx.map_href(node))), taken


def _leap(ctx: PageContext, node: Node, lines: int) -> str:
    """Where the room ends, one arrow stands for all the way from the raw columns."""
    values = ctx.facts.values
    sources = values.sources(node)
    count = sources.count(node)
    steps = ctx.facts.changes_before(node)
    label = counted(steps, "step") if steps else ""
    style = "" if values.flows_from_raw(node) or not count else "steers"
    if values.doubts.count(node):
        style = "uncertain"
    if not 0 < count <= lines:
        text = counted(count, "raw column") if count else "no raw column"
        return _list([_more(ctx.href(node), text, style, label)])
    way = "steps" if steps else "copies"
    return _list(
        _item(_card(ctx, one), style, label if count == 1 and label else way)
        for one in sources.last(node, lines)
    )


def _style(ctx: PageContext, source: Node, target: Node) -> str:
    if (source, target) in ctx.facts.values.uncertain:
        return "uncertain"
    return "steers" if target in ctx.facts.values.chosen else ""


def table_flow(ctx: PageContext, table: Table) -> Markup:
    """The tables that it reads, and those that read it."""
    facts, node = ctx.facts, Node(table.name, None)
    checking = (read.table for read in key_reads(table) if read.table != table.name)
    inputs = sorted({*facts.graph.sources[table.name], *checking})
    lists = []
    for names, side in ((inputs, ""), (facts.readers[table.name], "to")):
        items = []
        for name in _fitting(names, _TABLES):
            source, target = (table.name, name) if side else (name, table.name)
            style = _table_style(ctx, source, facts.project.tables[target])
            items.append(_item(_table_card(ctx, name), style))
        lists.append(_list(items + _left_out(len(names) - len(items), ctx.map_href(node)), side))
    return _figure(ctx, node, lists[0], lists[1], sum(map(bool, lists)))


def _table_style(ctx: PageContext, source: str, target: Table) -> str:
    if source in ctx.facts.graph.row_sources[target.name]:
        return ""
    reads = [read for read in target.all_reads if read.table == source]
    if reads and all(read.uncertain for read in reads):
        return "uncertain"
    return "" if any(read.kind.flows for read in reads) else "steers"


def _figure(ctx: PageContext, node: Node, left: str, right: str, levels: int) -> Markup:
    if not levels:
        return NOTHING
    both = left + right
    keys = "".join([f'<span class="key {s}">{text}</span>' for s, text in _KEYS if s + '"' in both])
    return as_html(
        f'<div class="lineage-diagram"><div class="flow" style="--cards:{levels + 1}">'
        f'<b class="card focus">{_names(ctx, node)}</b>{left}{right}</div>'
        f'<div class="legend">{keys}<a class="aid scripted" href="{escaped(ctx.map_href(node))}">'
        "Open on the map</a></div></div>"
    )


_COPIES = {-1: "copies", 0: "", 1: "1 copy"}
_KEYS = (
    ("steers", "decides, but gives no value"),
    (
        "uncertain",
        "uncertain: the name may be another table's, or is in code that was not followed",
    ),
)


def _names(ctx: PageContext, node: Node) -> str:
    if node.column is not None:
        return f"<i>{escaped(node.table)}</i>{escaped(node.column)}"
    table = ctx.facts.project.tables[node.table]
    return f"<i>{escaped(table.schema or table.kind)}</i>{escaped(table.relation)}"


def _card(ctx: PageContext, node: Node) -> str:
    name = "(rows)" if node.column is None else escaped(node.column)
    values = ctx.facts.values
    is_made = node.column is not None and not values.inputs[node]
    style = "card raw" if node in values.raw else "card made" if is_made else "card"
    return str(ctx.link(node, style, f"<i>{escaped(node.table)}</i>{name}"))


def _table_card(ctx: PageContext, name: str) -> str:
    return str(ctx.link(Node(name, None), "card", _names(ctx, Node(name, None))))


def _fitting(items: Sequence[_Item], most: int) -> Sequence[_Item]:
    """If some must be left out, their count takes one of the places."""
    return items if len(items) <= most else items[: most - 1]


def _left_out(count: int, href: str, style: str = "") -> list[str]:
    return [_more(href, f"and {count:,} more", style)] if count else []


def _more(href: str, text: str, style: str = "", label: str = "") -> str:
    return _item(f'<a class="card rest" href="{escaped(href)}">{text}</a>', style, label)


def _item(content: str, style: str = "", label: str = "") -> str:
    style, label = style and f' class="{style}"', label and f"<small>{label}</small>"
    return f"<li{style}>{label}{content}</li>"


def _list(items: Iterable[str], style: str = "") -> str:
    content, style = "".join(items), style and f' class="{style}"'
    return content and f"<ul{style}>{content}</ul>"
