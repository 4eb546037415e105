"""The order in which tables, and the functions and types that they use, are created."""

from collections.abc import Iterable, Iterator, Sequence

from lineage.compiler.dialects import Support
from lineage.compiler.statements import Statements
from lineage.model import Table, TableKind


def has_statements(table: Table) -> bool:
    """An external table is someone else's, and a journal goes with the table that it serves."""
    return table.kind != TableKind.EXTERNAL and not table.journal_of


def in_order(
    tables: Sequence[Statements], supports: Iterable[Support]
) -> Iterator[Statements | Support]:
    """The tables in their order, and each support as soon as the tables that it reads exist."""
    awaited = {member.table.name for sql in tables for member in sql.members}
    waiting = list(supports)
    for sql in tables:
        yield from (support for support in waiting if awaited.isdisjoint(support.tables))
        waiting = [support for support in waiting if not awaited.isdisjoint(support.tables)]
        yield sql
        awaited -= {member.table.name for member in sql.members}
    yield from waiting
