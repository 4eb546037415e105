"""Counting the rows that go into a table's groups, and those that a NULL key keeps out."""

from typing import NamedTuple

from sqlglot import exp

from lineage.compiler import trees
from lineage.compiler.incoming import Incoming
from lineage.model.table import NULL_KEY_FILTER


class Grouping(NamedTuple):
    counts: exp.Select
    """Selects how many rows come in, and how many of them are grouped."""
    is_whole: bool
    """It is the table's query that groups, and not only a branch of it."""


def groupings(incoming: Incoming) -> list[Grouping]:
    query = incoming.query()
    return [
        Grouping(_counts(select), select is query)
        for select in list(query.find_all(exp.Select))
        if _drops_null_keys(select) or (select is query and select.args.get("group"))
    ]


def _drops_null_keys(select: exp.Select) -> bool:
    where = select.args.get("where")
    return bool(where and where.meta_get(NULL_KEY_FILTER))


def _counts(select: exp.Select) -> exp.Select:
    clauses = {key: select.args.get(key) for key in ("with_", "from_", "joins", "laterals")}
    where, grouped = select.args.get("where"), trees.count_rows()
    if where and _drops_null_keys(select):
        grouped = exp.Count(this=trees.case((where.this, exp.Literal.number(1))))
        where = None
    return exp.Select(expressions=[trees.count_rows(), grouped], where=where, **clauses)
