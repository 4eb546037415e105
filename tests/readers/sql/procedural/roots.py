"""The lineage of a script's table `x`, back to the tables that nothing writes, as one line.

`p: t.a / t.b; q:` says that x.p takes its value from t.a, that t.b only steers it or its rows, and
that nothing reaches x.q.
"""

from collections import defaultdict

from lineage import build_graph, load_project
from lineage.graph_search import reachable

TABLES = """
CREATE TABLE t (a int, b int, c int);
CREATE TABLE u (k int, d int);
CREATE TABLE x (p int, q int);
"""


def behind(project, table="x"):
    """For each column: the roots whose values reach it, and all roots that reach it."""
    graph, flows, reads = build_graph(project), defaultdict(set), defaultdict(set)
    for edge in graph.edges():
        source, target = tuple(edge.source), tuple(edge.target)
        reads[target] |= {source, (source[0], None)}
        if edge.kind.flows and source[1]:
            flows[target].add(source)
    written = {name for name, _ in reads}
    for name, sources in graph.row_sources.items():
        reads[name, None] |= {(source, None) for source in sources}

    def roots(starts, inputs):
        found = reachable(starts, lambda node: inputs.get(node, ()))
        return {f"{name}.{column}" for name, column in found if column and name not in written}

    return {
        c.name: (roots([(table, c.name)], flows), roots([(table, c.name), (table, None)], reads))
        for c in graph.project.tables[table].columns
        if not c.hidden
    }


def summary(project, table="x"):
    lines = []
    for name, (values, reached) in behind(project, table).items():
        steers = ["/", *sorted(reached - values)] if reached - values else []
        lines.append(" ".join([f"{name}:", *sorted(values), *steers]))
    return "; ".join(lines)


def load(sql, dialect="postgres", **options):
    return load_project({"m.sql": TABLES + "GO\n" * (dialect == "tsql") + sql}, dialect, **options)
