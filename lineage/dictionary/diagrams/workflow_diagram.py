"""A workflow's steps from left to right, each with the tables that it works on."""

from collections.abc import Callable, Iterator, Mapping

from lineage.dictionary.diagrams.boxes import HEADER, Arrow, Box, Diagram, Port, Row
from lineage.graph import Node
from lineage.model import Layer
from lineage.model.workflow import Step, Workflow

_MOST_TABLES = 6
_MOST_TAKERS = 2
"""An input that more steps take gets no arrows, which would hide the order of the steps."""


def workflow_diagram(
    workflow: Workflow, layers: Mapping[str, Layer], href: Callable[[Step], str]
) -> Diagram:
    first = int(bool(workflow.inputs))
    ranks: dict[str, int] = {}
    for step in workflow.steps:
        ranks[step.name] = max((ranks[name] + 1 for name in step.after), default=first)
    heads = {name: Port(number, HEADER) for number, name in enumerate(ranks, first)}
    boxes = [_box(step, ranks[step.name], layers, href(step)) for step in workflow.steps]
    arrows = [
        Arrow(heads[name], heads[step.name], "", dashed=False)
        for step in workflow.steps
        for name in step.after
    ]
    rows = []
    for row, socket in enumerate(workflow.inputs):
        takers = [s for s in workflow.steps if any(socket.name in i.sources for i in s.inputs)]
        if len(takers) > _MOST_TAKERS:
            rows.append(Row(socket.name, None, f"to {len(takers)} steps"))
        else:
            rows.append(Row(socket.name, None, socket.type))
            arrows += (Arrow(Port(0, row), heads[step.name], "", dashed=True) for step in takers)
    inputs = [Box("Inputs", "workflow", (), None, 0, tuple(rows), "external", "#inputs")]
    return Diagram((*inputs[:first], *boxes), tuple(arrows), has_lanes=False)


def _box(step: Step, rank: int, layers: Mapping[str, Layer], href: str) -> Box:
    marks = (step.is_remote and "remote", step.workflow and "workflow")
    runs = "" if step.runs == "Workflow" else step.runs.rstrip("/").rpartition("/")[2]
    own = {layers[name] for name in step.tables}
    layer = own.pop() if len(own) == 1 else None
    caption = " · ".join(mark for mark in (*marks, runs) if mark)
    return Box(step.name, caption, (), layer, rank, tuple(_rows(step)), href=href)


def _rows(step: Step) -> Iterator[Row]:
    shown = step.tables if len(step.tables) <= _MOST_TABLES else step.tables[: _MOST_TABLES - 1]
    yield from (Row(name, Node(name, None)) for name in shown)
    if more := len(step.tables) - len(shown):
        yield Row(f"and {more:,} more", None, style="note")
    if step.scatter:
        yield Row(f"for each {', '.join(step.scatter)}", None, style="note")
    if step.condition:
        yield Row("on a condition", None, style="note")
