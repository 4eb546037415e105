"""What a trace could not follow, so that records may be missing."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import Column, Gap, Project, Table
from lineage.sql.dependencies import upstream
from lineage.sql.dialects import traits_of
from lineage.sql.names import call_name
from lineage.sql.trees import nodes_of
from lineage.sql.types.builtin_functions import is_builtin


def columns_behind(project: Project, table: str, column: str) -> list[tuple[str, str]]:
    """Those that make a cell's value, or decide the rows of a table on its way."""
    tables = [project.tables[name] for name in sorted(upstream([table], project))]

    def inputs(node: tuple[str, str]) -> Iterator[tuple[str, str]]:
        known = project.tables[node[0]].by_name.get(node[1])
        return ((r.table, r.column) for r in (known.reads if known else ()) if r.column)

    steering = ((r.table, r.column) for t in tables for r in t.row_reads if r.column)
    return list(reachable([(table, column), *steering], inputs))


def gaps_behind(
    project: Project, table: str, column: str, edited: Iterable[str]
) -> tuple[str, ...]:
    """What could decide a cell and is not followed, so that records may be missing."""
    tables = [project.tables[name] for name in sorted(upstream([table], project))]
    behind = columns_behind(project, table, column)
    gaps = [gap for one in tables for gap in project.as_run.gaps_deciding(one.name, None)]
    gaps += (gap for node in behind for gap in project.as_run.gaps_deciding(*node))
    columns = ((name, project.tables[name].by_name.get(own)) for name, own in behind)
    undefined = _undefined_calls(tables, ((name, c) for name, c in columns if c), project)
    return _listed(_unfollowed(gaps, project), undefined, edited)


def gaps_ahead(project: Project, tables: Iterable[str], edited: Iterable[str]) -> tuple[str, ...]:
    """What could take a record of these tables elsewhere, or change its rows there."""
    names = set(tables)
    needed = upstream(names, project)
    gaps = [
        gap
        for gap in project.as_run.gaps
        if not needed.isdisjoint(gap.writes) or (gap.writes and not names.isdisjoint(gap.reads))
    ]
    own = [project.tables[name] for name in sorted(names)]
    columns = ((table.name, column) for table in own for column in table.columns)
    return _listed(_unfollowed(gaps, project), _undefined_calls(own, columns, project), edited)


def _unfollowed(gaps: Iterable[Gap], project: Project) -> Iterator[Gap]:
    """The tracer goes into a PL/pgSQL function that only reads, or takes all that it names."""
    followed = {f.name for f in project.functions if f.lowering}
    return (gap for gap in gaps if gap.changes_rows or gap.is_error or gap.function not in followed)


def _listed(gaps: Iterable[Gap], calls: Iterable[str], edited: Iterable[str]) -> tuple[str, ...]:
    edits = (f"{name} has rows that another client has changed" for name in edited)
    return tuple(dict.fromkeys((*map(str, gaps), *calls, *edits)))


def _undefined_calls(
    tables: Iterable[Table], columns: Iterable[tuple[str, Column]], project: Project
) -> Iterator[str]:
    """A function that only the database has may read any table, or be an aggregate."""
    trees = [(t.name, tree) for t in tables for rule in t.row_rules for tree in rule.expressions]
    names: list[tuple[str, str]] = []
    for table, column in columns:
        names += ((table, name) for name in column.functions)
        trees += ((table, way.expression) for way in column.derivations)
    names += ((t, call_name(c) or "") for t, tree in trees for c in nodes_of(tree, exp.Anonymous))
    defined = {function.name.rpartition(".")[2] for function in project.functions}
    for table, name in names:
        own = name.rpartition(".")[2]
        is_known = own in defined or is_builtin(own) or own.startswith("hll_")
        if not is_known and traits_of(project.tables[table].dialect).native:
            yield f"{table} calls {name}, which the model does not define"
