"""A trace as one HTML page that needs no other file."""

from itertools import groupby

from markupsafe import Markup

from lineage.dictionary.diagrams import column_diagram, to_svg
from lineage.dictionary.jinja_environment import environment
from lineage.graph import Node, build_graph, find_column, upstream
from lineage.model import Project
from lineage.tracer.results import Trace, ranges

_MOST_RECORDS = 500
"""For each list. The ranges name every record, and the JSON has all their values."""


def trace_report(project: Project, trace: Trace) -> str:
    graph = build_graph(project)
    table, column = find_column(project, trace.cell)
    start = Node(table.name, column.name)
    taken = {step.table for step in trace.steps}
    edges = [
        edge
        for edge in upstream(graph, start).edges
        if edge.source.table in taken and edge.target.table in taken
    ]
    svg = to_svg(column_diagram(graph, edges, start, fold=True))
    files = [
        (table_name, file, list(records))
        for (table_name, file), records in groupby(trace.records, lambda r: (r.table, r.file))
    ]
    return (
        environment()
        .get_template("trace.html")
        .render(
            trace=trace,
            diagram=Markup(svg[svg.index("<svg") :]),
            files=files,
            worked=[(name, [*group]) for name, group in groupby(trace.worked, lambda w: w.table)],
            ranges=ranges,
            most=_MOST_RECORDS,
        )
    )
