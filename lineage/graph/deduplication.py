"""DISTINCT and UNION, which compare whole rows and so make every column decide them."""

from lineage.graph.core import Edge, Graph, Node
from lineage.graph.formulas import is_plain_copy
from lineage.model import Read, RowRule, Table
from lineage.model.loading import EachValue, FileName, RecordNumber


def _removes_duplicates(rule: RowRule) -> bool:
    return rule.keyword in ("DISTINCT", "UNION")


def idle_edges(graph: Graph) -> set[Edge]:
    """The row edges of each DISTINCT and UNION that can merge no rows, and so decides nothing."""
    tables = (table for table in graph.project.tables.values() if not may_merge_rows(graph, table))
    return {edge for table in tables for edge in _duplicate_edges(table)}


def _duplicate_edges(table: Table) -> set[Edge]:
    """The row edges that exist only because whole rows are compared."""
    others: set[Read] = set()
    others.update(*(rule.reads for rule in table.row_rules if not _removes_duplicates(rule)))
    return {
        Edge(Node(read.table, read.column), Node(table.name, None), read.kind, read.uncertain)
        for read in table.row_reads
        if read not in others
    }


def may_merge_rows(graph: Graph, table: Table) -> bool:
    """False if no whole rows are compared, or if FILE and RECORD keep them all apart."""
    if not any(map(_removes_duplicates, table.row_rules)):
        return False
    if any(rule.keyword not in ("DISTINCT", "UNION", "WHERE") for rule in table.row_rules):
        return True
    sources = [graph.project.tables[name] for name in graph.row_sources[table.name]]
    if any(_shares_records(source) for source in sources):
        return True
    return not all(_copies_from_each(table, sources, kind) for kind in (FileName, RecordNumber))


def _shares_records(table: Table) -> bool:
    spreads = any(isinstance(column.source, EachValue) for column in table.columns)
    return table.loading is None or bool(table.loading.files_of) or spreads


def _copies_from_each(table: Table, sources: list[Table], kind: type) -> bool:
    wanted = {(s.name, c.name) for s in sources for c in s.columns if isinstance(c.source, kind)}
    return any(
        is_plain_copy(column)
        and len(column.derivations) == len(sources)
        and {(read.table, read.column) for read in column.reads} == wanted
        for column in table.columns
    )
