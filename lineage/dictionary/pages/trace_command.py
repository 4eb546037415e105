"""The command that traces one cell of a column, ready to paste into a shell."""

import re
import shlex
from functools import lru_cache

from sqlglot import exp

from lineage.dictionary.knowledge import Knowledge
from lineage.graph import Node
from lineage.model import Column, Table, TableKind

_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_PLAIN_IN_DOUBLE_QUOTES = re.compile(r"[a-zA-Z0-9_ =.']*")
_SAFE_IN_ESCAPES = frozenset(range(0x20, 0x7F)) - set(b"'\\!")


def trace_command(knows: Knowledge, table: Table, column: Column) -> str:
    """Empty for an external table, whose records we never saw."""
    if table.kind is TableKind.EXTERNAL:
        return ""
    where = _condition(_key(knows, table) or (column.name,))
    name = _quoted(f"{table.name}.{column.name}")
    if table.name.startswith("-"):
        return f"lineage trace --where {where} -- {name}"
    return f"lineage trace {name} --where {where}"


@lru_cache(maxsize=1)
def _key(knows: Knowledge, table: Table) -> tuple[str, ...]:
    """The columns that tell its rows apart; failing those, the ones that hold FILE and RECORD."""
    grain = knows.grains.get(table.name)
    if key := table.primary_key or (grain.columns if grain else ()):
        return key
    if table.file_column and table.record_column:
        return table.file_column.name, table.record_column.name
    steps = knows.provenance.of(Node(table.name, None)).steps
    return next((s.columns for s in steps if s.table == table.name and s.state == "carried"), ())


@lru_cache(maxsize=256)
def _condition(key: tuple[str, ...]) -> str:
    tests = (
        exp.column(name, quoted=not _PLAIN_NAME.fullmatch(name)).eq(exp.Literal.string("..."))
        for name in key
    )
    # DuckDB reserves the words that PostgreSQL does, and only its generator quotes them.
    sql = exp.and_(*tests, wrap=False).sql("duckdb")
    return f'"{sql}"' if _PLAIN_IN_DOUBLE_QUOTES.fullmatch(sql) else _quoted(sql)


def _quoted(word: str) -> str:
    """A pasted control character acts as a key, even between quotes, so it goes as an escape."""
    if word.isprintable():
        return shlex.quote(word)
    codes = word.encode(errors="replace")
    spelt = (chr(code) if code in _SAFE_IN_ESCAPES else f"\\{code:03o}" for code in codes)
    return f"$'{''.join(spelt)}'"
