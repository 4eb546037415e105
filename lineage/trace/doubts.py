"""Why a trace may not be exact, in either direction."""

from collections.abc import Iterable, Iterator

from lineage.compiler.dependencies import upstream
from lineage.model import Column, Project
from lineage.sql.builtins import is_builtin

# Why it may give too many rows. Each follows a table's name.
ALIKE = "has rows that cannot be told apart by any column that comes out the same each time"
TIED = "has rows that tie in an order that decides between them"
VOLATILE = "has a volatile condition, or takes first rows without an order"


def unseen_behind(project: Project, table: str, column: str) -> tuple[str, ...]:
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
    undefined = _undefined_calls(((name, c) for name, c in columns if c), project)
    return tuple(dict.fromkeys((*map(str, gaps), *undefined)))


def unseen_ahead(project: Project, tables: Iterable[str]) -> tuple[str, ...]:
    """What could take a record of these tables elsewhere, or change its rows there."""
    names = set(tables)
    needed = upstream(names, project)
    gaps = [
        gap
        for gap in project.gaps
        if not needed.isdisjoint(gap.writes) or (gap.writes and not names.isdisjoint(gap.reads))
    ]
    columns = ((name, c) for name in sorted(names) for c in project.tables[name].columns)
    return tuple(dict.fromkeys((*map(str, gaps), *_undefined_calls(columns, project))))


def _undefined_calls(columns: Iterable[tuple[str, Column]], project: Project) -> Iterator[str]:
    """A function that only the database has may read any table, or be an aggregate."""
    defined = {function.name for function in project.functions}
    for table, column in columns:
        is_checked = project.tables[table].dialect == "postgres"  # we know its own functions
        for name in column.functions if is_checked else ():
            if not (name in defined or is_builtin(name) or name.startswith("hll_")):
                yield f"{table}.{column.name} calls {name}, which the model does not define"
