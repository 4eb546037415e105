"""What a diagram shows. These are plain values, so equal diagrams can share one drawing."""

import re
from html import escape
from typing import NamedTuple

from lineage.graph import Node
from lineage.model import Layer

HAS_GAP = "has a gap"
"""Ends the caption of a table that a gap may change."""
HEADER = -1
"""The row number of an arrow's end that belongs to the box as a whole."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Row(NamedTuple):
    label: str
    node: Node | None
    """What the row links to."""
    aside: str = ""
    style: str = ""
    """`focus`, `note` or nothing."""


class Box(NamedTuple):
    """One table, or several folded together."""

    title: str
    caption: str
    tables: tuple[str, ...]
    layer: Layer | None
    rank: int
    """Its column in the diagram, from the left."""
    rows: tuple[Row, ...] = ()
    style: str = ""
    """`focus`, `external` or nothing."""
    href: str = ""
    """Where its head leads, if it is not a table."""


class Port(NamedTuple):
    box: int
    row: int


class Arrow(NamedTuple):
    source: Port
    target: Port
    label: str
    dashed: bool
    is_lit: bool = False


class Diagram(NamedTuple):
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]
    has_lanes: bool = True
    """One for each layer, with the boxes in their order."""


def xml_text(text: str) -> str:
    """Text that stays text in SVG and in DOT's labels, neither of which has control characters."""
    return escape(text if text.isprintable() else _CONTROL.sub("\ufffd", text))
