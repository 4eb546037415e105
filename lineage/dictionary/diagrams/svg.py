"""Drawing a diagram as SVG. Its colours and fonts are in templates/assets/diagram.css."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from importlib.resources import files
from itertools import accumulate, groupby
from operator import add
from typing import NamedTuple
from unicodedata import east_asian_width

from lineage.dictionary.diagrams.boxes import Arrow, Box, Diagram, Port, Row, xml_text
from lineage.dictionary.diagrams.graphviz_layout import (
    HEADER_HEIGHT,
    ROW_HEIGHT,
    Layout,
    box_height,
    lay_out,
    port_offset,
)
from lineage.graph import Node

Link = Callable[[Node], str]
"""The address of a column's page, or of a table's."""

_LETTER, _SMALL_LETTER = 7.25, 6.05  # the widths of monospace letters at 12px and at 10px
_LONGEST_LABEL = 40
_PADDING = 10
_RANK_GAP = 44
_LANE_HEAD, _LANE_FOOT = 38, 16
_TIP = 6
_LOOP_RISE = 5
_NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'


class _Label(NamedTuple):
    markup: str
    letters: int


class _Grid(NamedTuple):
    """Where each rank and each box stands."""

    diagram: Diagram
    layout: Layout
    lefts: list[int]
    widths: list[int]

    def y(self, port: Port) -> int:
        return _LANE_HEAD + self.layout.tops[port.box] + port_offset(port.row)

    def right(self, rank: int) -> int:
        return self.lefts[rank] + self.widths[rank]

    def border(self, rank: int) -> int:
        """Halfway between a rank and the one before it."""
        if rank == len(self.lefts):
            return self.right(rank - 1) + _RANK_GAP // 2
        return (self.right(rank - 1) + self.lefts[rank]) // 2 if rank else 0


def to_svg(diagram: Diagram, link: Link | None = None) -> str:
    """An image that carries its own styles, for a file or for any page."""
    styles = files("lineage.templates").joinpath("assets/diagram.css").read_text(encoding="utf-8")
    head, _, rest = inline_svg(diagram, link).partition(">")
    head = head.replace('class="lineage-svg"', 'class="lineage-svg standalone"')
    return f"{head} {_NAMESPACES}><style>{styles}</style>{rest}\n"


def inline_svg(diagram: Diagram, link: Link | None = None) -> str:
    """An image for a page that has the styles."""
    widths = [0] * (1 + max((box.rank for box in diagram.boxes), default=0))
    for box in diagram.boxes:
        widths[box.rank] = max(widths[box.rank], _width(box))
    layout = lay_out(diagram)
    gaps = [_RANK_GAP + min(_RANK_GAP, climb // 6) for climb in layout.climbs]
    *lefts, end = accumulate(map(add, widths, gaps), initial=_RANK_GAP // 2)
    grid = _Grid(diagram, layout, lefts, widths)
    width, height = end - _RANK_GAP // 2, _LANE_HEAD + layout.height + _LANE_FOOT
    parts = (
        f'<svg class="lineage-svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' height="{height}" style="--width:{width}px" role="group" aria-label="Lineage diagram">',
        *(_lanes(grid, height) if diagram.has_lanes else ()),
        *(_arrow(grid, arrow) for arrow in diagram.arrows),
        *(_box(grid, number, link) for number in range(len(diagram.boxes))),
        "</svg>",
    )
    return "".join(parts)


@lru_cache(maxsize=50_000)
def _label(text: str) -> _Label:
    shown = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    wide = 0 if shown.isascii() else sum(east_asian_width(letter) in "WF" for letter in shown)
    hint = "" if shown is text else f"<title>{xml_text(text)}</title>"
    return _Label(xml_text(shown) + hint, len(shown) + wide)


def _width(box: Box) -> int:
    lines = (
        _label(box.title).letters * _LETTER,
        _label(box.caption).letters * _SMALL_LETTER,
        *(
            _label(row.label).letters * _LETTER
            + (_label(row.aside).letters * _SMALL_LETTER + _PADDING if row.aside else 0)
            for row in box.rows
        ),
    )
    return max(round(max(lines)) + 2 * _PADDING, 72)


def _lanes(grid: _Grid, height: int) -> Iterator[str]:
    for layer, boxes in groupby(grid.diagram.boxes, key=lambda box: box.layer):
        ranks = [box.rank for box in boxes]
        left = grid.border(ranks[0]) + 2
        width = grid.border(ranks[-1] + 1) - 2 - left
        yield (
            f'<g class="lane {layer}"><rect x="{left}" width="{width}" height="{height}" rx="8"/>'
            f'<text x="{grid.lefts[ranks[0]]}" y="23">{str(layer).title()}</text></g>'
        )


def _arrow(grid: _Grid, arrow: Arrow) -> str:
    first, last = (grid.diagram.boxes[port.box].rank for port in (arrow.source, arrow.target))
    x, y, end_y = grid.right(first), grid.y(arrow.source), grid.y(arrow.target)
    path = [f"M{x} {y}"]
    if first < last:
        for rank in range(first + 1, last):
            track = _LANE_HEAD + grid.layout.tracks[arrow.source, rank]
            path.append(f"{_curve(x, y, grid.lefts[rank], track)}H{grid.right(rank)}")
            x, y = grid.right(rank), track
        end, tip = grid.lefts[last], -_TIP
        path.append(_curve(x, y, end + tip, end_y))
    else:
        # Within a table, or against the order of the layers: it comes back in from the right.
        # It ends above the row's middle, or an arrow that leaves there would seem two-headed.
        end, end_y, tip = grid.right(last), end_y - _LOOP_RISE, _TIP
        path.append(f"C{x + 24} {y - 4} {end + 26} {end_y + 2} {end + tip} {end_y}")
    style = "edge" + " dashed" * arrow.dashed + " uncertain" * ("uncertain" in arrow.label)
    style += " lit" * arrow.is_lit
    hint = f"<title>{arrow.label}</title>" if arrow.label else ""
    return (
        f'<g class="{style}">{hint}<path d="{"".join(path)}"/>'
        f'<path class="tip" d="M{end} {end_y}l{tip} -3v6z"/></g>'
    )


def _curve(x: int, y: int, to_x: int, to_y: int) -> str:
    middle = (x + to_x) // 2
    return f"C{middle} {y} {middle} {to_y} {to_x} {to_y}"


def _box(grid: _Grid, number: int, link: Link | None) -> str:
    box = grid.diagram.boxes[number]
    width = grid.widths[box.rank]
    cap = f"M0 {HEADER_HEIGHT}V6q0-6 6-6H{width - 6}q6 0 6 6V{HEADER_HEIGHT}z"
    whole = f'width="{width}" height="{box_height(len(box.rows))}" rx="6"'
    head = (
        (f'<path class="cap" d="{cap}"/>' if box.rows else f'<rect class="cap" {whole}/>')
        + f'<text class="caption" x="{_PADDING}" y="15">{_label(box.caption).markup}</text>'
        + f'<text class="name" x="{_PADDING}" y="31">{_label(box.title).markup}</text>'
    )
    href = link(Node(box.tables[0], None)) if link and len(box.tables) == 1 else box.href
    return (
        f'<g class="box {box.layer or "plain"} {box.style}"'
        f' transform="translate({grid.lefts[box.rank]} {_LANE_HEAD + grid.layout.tops[number]})">'
        f'<rect class="body" {whole}/>{_linked(head, "head", href)}'
        f"{''.join(_row(row, place, width, link) for place, row in enumerate(box.rows))}"
        f'<rect class="outline" {whole}/></g>'
    )


def _row(row: Row, place: int, width: int, link: Link | None) -> str:
    y = port_offset(place)
    content = (
        f'<rect y="{y - ROW_HEIGHT // 2}" width="{width}" height="{ROW_HEIGHT}"/>'
        f'<text x="{_PADDING}" y="{y + 4}">{_label(row.label).markup}</text>'
    )
    if row.aside:
        aside = _label(row.aside).markup
        content += f'<text class="aside" x="{width - _PADDING}" y="{y + 4}">{aside}</text>'
    return _linked(content, f"field {row.style}", link(row.node) if link and row.node else "")


def _linked(content: str, style: str, href: str) -> str:
    if href:
        # Material's instant navigation fails on a plain href in SVG.
        return f'<a class="{style}" xlink:href="{xml_text(href)}">{content}</a>'
    return f'<g class="{style}">{content}</g>'
