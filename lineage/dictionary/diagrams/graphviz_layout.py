"""Placing boxes with Graphviz, and writing a diagram in its DOT language.

Graphviz is given no names and no widths, so all diagrams of one shape share one layout, and the
result does not depend on the fonts of the machine.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby, pairwise
from operator import add
from typing import NamedTuple

from graphviz import Digraph

from lineage.dictionary.diagrams.boxes import HAS_GAP, HEADER, Box, Diagram, Port, xml_text
from lineage.model import Layer

HEADER_HEIGHT = 40
ROW_HEIGHT = 20
_FOOT = 4
_BOX_GAP = 16
_TRACK_GAP = 8

Track = tuple[Port, int]
"""Where the arrows from a port cross a rank that they do not end in."""
_Shape = tuple[tuple[tuple[int, int], ...], tuple[tuple[Port, Port], ...]]


class Layout(NamedTuple):
    tops: tuple[int, ...]
    tracks: Mapping[Track, int]
    height: int
    climbs: list[int]
    """How far the steepest arrow rises or falls after each rank. A steep one needs more room."""


def box_height(rows: int) -> int:
    return HEADER_HEIGHT + rows * ROW_HEIGHT + (_FOOT if rows else 0)


def port_offset(row: int) -> int:
    """From the top of a box to the middle of a row."""
    if row == HEADER:
        return HEADER_HEIGHT // 2
    return HEADER_HEIGHT + _FOOT // 2 + row * ROW_HEIGHT + ROW_HEIGHT // 2


def lay_out(diagram: Diagram) -> Layout:
    boxes = tuple((box.rank, len(box.rows)) for box in diagram.boxes)
    return _lay_out((boxes, tuple((arrow.source, arrow.target) for arrow in diagram.arrows)))


@lru_cache(maxsize=20_000)
def _lay_out(shape: _Shape) -> Layout:
    boxes, arrows = shape
    tracks: dict[Track, int] = {}
    steps: dict[tuple[Port, Port], None] = {}
    for source, target in arrows:
        first, last = boxes[source.box][0], boxes[target.box][0]
        if first < last:
            crossed = (
                Port(tracks.setdefault((source, rank), len(boxes) + len(tracks)), HEADER)
                for rank in range(first + 1, last)
            )
            steps.update(dict.fromkeys(pairwise((source, *crossed, target))))
    ranks = [*(rank for rank, _ in boxes), *(rank for _, rank in tracks)]
    heights = [*(box_height(rows) for _, rows in boxes), *(0 for _ in tracks)]
    tops = _spread(ranks, heights, _run_dot([rows for _, rows in boxes], len(tracks), list(steps)))
    climbs = [0] * (1 + max(ranks, default=0))
    for step in steps:
        start, end = (tops[box] + (port_offset(row) if heights[box] else 0) for box, row in step)
        climbs[ranks[step[0].box]] = max(climbs[ranks[step[0].box]], abs(end - start))
    return Layout(
        tuple(tops[: len(boxes)]),
        {track: tops[number] for track, number in tracks.items()},
        max(map(add, tops, heights), default=0),
        climbs,
    )


def _run_dot(boxes: list[int], tracks: int, steps: list[tuple[Port, Port]]) -> list[float]:
    """The middle of each box, then of each track. Graphviz sees the diagram turned on its side."""
    from pygraphviz import AGraph

    def end(port: Port) -> str:
        return f"{port.box}:p{port.row + 1}" if port.box < len(boxes) else str(port.box)

    lines = [
        *(f"{number} [label={_cells(rows)}]" for number, rows in enumerate(boxes)),
        'node [shape=box label="" width=0.01 height=0.01]',
        *(str(len(boxes) + number) for number in range(tracks)),
        *(f"{end(source)} -> {end(target)}" for source, target in steps),
    ]
    # The limits on iterations matter only to graphs of thousands of arrows.
    settings = f"splines=none nslimit=20 nodesep={_BOX_GAP / 72:.3f} node [shape=plain]"
    placed = AGraph(string=f"digraph {{ {settings} {' '.join(lines)} }}")
    placed.layout("dot")
    middles = [
        float(placed.get_node(str(number)).attr["pos"].partition(",")[0])
        for number in range(len(boxes) + tracks)
    ]
    placed.close()
    return middles


def _cells(rows: int) -> str:
    cells = "".join(
        f'<td port="p{number}" width="{size}" height="9"></td>'
        for number, size in enumerate((HEADER_HEIGHT, *(ROW_HEIGHT for _ in range(rows))))
    )
    return f'<<table border="0" cellspacing="0" cellpadding="0"><tr>{cells}</tr></table>>'


def _spread(ranks: list[int], heights: list[int], middles: list[float]) -> list[int]:
    """Tops, from zero. Graphviz ranks unconnected parts as it likes, so they may need parting."""
    wanted = [
        round(middle - (height - _FOOT * (height > HEADER_HEIGHT)) / 2)
        for middle, height in zip(middles, heights, strict=True)
    ]
    origin = min(wanted, default=0)
    tops = [0] * len(ranks)
    free: dict[int, int] = {}
    for number in sorted(range(len(ranks)), key=middles.__getitem__):
        tops[number] = max(wanted[number] - origin, free.get(ranks[number], 0))
        free[ranks[number]] = tops[number] + heights[number] + _TRACK_GAP
    return tops


_FILLS = {Layer.BRONZE: "#f6e3d3", Layer.SILVER: "#e2e8f0", Layer.GOLD: "#fbeeb8"}


def to_dot(diagram: Diagram) -> str:
    dot = Digraph(
        "lineage",
        graph_attr={"rankdir": "LR", "fontname": "Helvetica", "color": "#cbd5e1"},
        node_attr={"shape": "plain", "fontname": "Helvetica", "fontsize": "11"},
        edge_attr={"color": "#64748b", "arrowsize": "0.6"},
    )
    for layer, boxes in groupby(enumerate(diagram.boxes), key=lambda entry: entry[1].layer):
        with dot.subgraph(
            name=f"cluster_{layer}", graph_attr={"label": str(layer).title()}
        ) as lane:
            for number, box in boxes:
                lane.node(f"t{number}", _label(box))
    for arrow in diagram.arrows:
        style = "dashed" if arrow.dashed else "solid"
        dot.edge(_end(arrow.source), _end(arrow.target), style=style, tooltip=arrow.label or None)
    return str(dot.source)


def _end(port: Port) -> str:
    return f"t{port.box}:r{port.row + 1}"


def _label(box: Box) -> str:
    title = box.tables[0] if len(box.tables) == 1 else f"{box.title} ({box.caption})"
    if len(box.tables) == 1 and box.caption.endswith(HAS_GAP):
        title += f" ({HAS_GAP})"
    cells = [
        f'<td port="r0" bgcolor="{_FILLS[box.layer or Layer.SILVER]}"><b>{_text(title)}</b></td>'
    ]
    for number, row in enumerate(box.rows, 1):
        fill = ' bgcolor="#dbeafe"' if row.style == "focus" else ""
        text = _text(f"{row.label} ({row.aside})" if row.aside else row.label)
        cells.append(f'<td port="r{number}" align="left"{fill}>{text}</td>')
    rows = "".join(f"<tr>{cell}</tr>" for cell in cells)
    return f'<<table border="0" cellborder="1" cellspacing="0" cellpadding="4">{rows}</table>>'


def _text(text: str) -> str:
    # Graphviz would replace \N, \G and their like with names.
    return xml_text(text).replace("\\", "\\\\")
