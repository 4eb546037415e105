"""Edges as CSV, safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from lineage.graph.column_graph import Graph, Walk
from lineage.graph.exports import exported_edges

_HEADER = ("source_table", "source_column", "target_table", "target_column", "kind", "uncertain")
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")


def render(graph: Graph, walk: Walk | None = None) -> str:
    edges = exported_edges(graph, walk)
    rows = ((*e.source, *e.target, e.kind.value, str(e.uncertain).lower()) for e in edges)
    return csv_text(_HEADER, rows)


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(inert, header))
    writer.writerows(
        [inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def inert(cell: str) -> str:
    plain = cell.replace("\r", "\n")  # the writer quotes only its own line end
    return f"'{plain}" if _FORMULA.match(plain) else plain
