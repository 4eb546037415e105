"""Diagrams of tables and columns, as DOT and SVG. Nothing here needs MkDocs or Jinja."""

from lineage.dictionary.diagrams.boxes import Diagram
from lineage.dictionary.diagrams.compose import column_diagram, keys_diagram, table_diagram
from lineage.dictionary.diagrams.graphviz_layout import to_dot
from lineage.dictionary.diagrams.svg import inline_svg, to_svg

__all__ = [
    "Diagram",
    "column_diagram",
    "inline_svg",
    "keys_diagram",
    "table_diagram",
    "to_dot",
    "to_svg",
]
