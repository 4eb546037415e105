"""How much of a model is described, and what nothing reads, for the terminal."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from lineage.cli.output import LAYER_COLOURS, styled
from lineage.graph import Node
from lineage.graph.coverage import Coverage
from lineage.model import Layer

_TABLES_SHOWN = 20
_COLUMNS_SHOWN = 5


def coverage_lines(coverage: Mapping[str, Coverage]) -> Iterator[str]:
    yield styled(f"{'Described':<10}{'tables':>16}{'columns':>20}{'coverage':>10}", bold=True)
    colours = {layer.value: colour for layer, colour in LAYER_COLOURS.items()}
    for name, found in coverage.items():
        tables = f"{found.described_tables:,} of {found.tables:,}"
        columns = f"{found.described_columns:,} of {found.columns:,}"
        percent = math.floor(found.percent * 10) / 10  # never rounded up to a threshold
        yield (
            styled(f"{name:<10}", colours.get(name)) + f"{tables:>16}{columns:>20}{percent:>9.1f}%"
        )


def unread_lines(nodes: Sequence[Node]) -> Iterator[str]:
    if not nodes:
        return
    yield from ("", styled(f"Bronze columns that nothing reads: {len(nodes):,}", bold=True))
    tables = [list(group) for _, group in groupby(nodes, lambda node: node.table)]
    yield from map(_unread_line, tables[:_TABLES_SHOWN])
    if len(tables) > _TABLES_SHOWN or max(map(len, tables)) > _COLUMNS_SHOWN:
        yield styled("  --unread lists them all", dim=True)


def _unread_line(nodes: list[Node]) -> str:
    names = ", ".join(str(node.column) for node in nodes[:_COLUMNS_SHOWN])
    more = f" and {len(nodes) - _COLUMNS_SHOWN:,} more" if len(nodes) > _COLUMNS_SHOWN else ""
    return f"  {styled(nodes[0].table, LAYER_COLOURS[Layer.BRONZE])}: {styled(names + more)}"
