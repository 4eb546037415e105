"""Writing a diagram in Graphviz's DOT language."""

from itertools import groupby

from graphviz import Digraph

from lineage.dictionary.diagrams.parts import HAS_GAP, Box, Diagram, Port, xml_text
from lineage.model import Layer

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
