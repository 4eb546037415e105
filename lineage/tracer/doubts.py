"""Why a trace may not be exact, in either direction."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from lineage.model import Column, Gap, Project, Table
from lineage.sql.dependencies import upstream
from lineage.sql.dialects import traits_of
from lineage.sql.names import call_name
from lineage.sql.trees import nodes_of
from lineage.sql.types.builtin_functions import is_builtin

# Why it may give too many rows. Each follows a table's name.
ALIKE = "has rows that cannot be told apart by any column that comes out the same each time"
TIED = "has rows that tie in an order that decides between them"
VOLATILE = "has a volatile condition, or takes first rows without an order"


def gaps_behind(
    project: Project, table: str, column: str, edited: Iterable[str]
) -> tuple[str, ...]:
    """What could decide a cell and is not followed, so that records may be missing."""
    tables = [project.tables[name] for name in sorted(upstream([table], project))]
    behind = {(table, column): None}
    behind |= {(r.table, r.column): None for t in tables for r in t.row_reads if r.column}
    waiting = list(behind)
    for name, own in waiting:
        known = project.tables[name].by_name.get(own)
        for read in known.reads if known else ():
            if read.column and (read.table, read.column) not in behind:
                behind[read.table, read.column] = None
                waiting.append((read.table, read.column))
    gaps = [gap for one in tables for gap in project.gaps_deciding(one.name, None)]
    gaps += (gap for node in behind for gap in project.gaps_deciding(*node))
    columns = ((name, project.tables[name].by_name.get(own)) for name, own in behind)
    undefined = _undefined_calls(tables, ((name, c) for name, c in columns if c), project)
    return _listed(gaps, undefined, edited)


def gaps_ahead(project: Project, tables: Iterable[str], edited: Iterable[str]) -> tuple[str, ...]:
    """What could take a record of these tables elsewhere, or change its rows there."""
    names = set(tables)
    needed = upstream(names, project)
    gaps = [
        gap
        for gap in project.gaps
        if not needed.isdisjoint(gap.writes) or (gap.writes and not names.isdisjoint(gap.reads))
    ]
    own = [project.tables[name] for name in sorted(names)]
    columns = ((table.name, column) for table in own for column in table.columns)
    return _listed(gaps, _undefined_calls(own, columns, project), edited)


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
