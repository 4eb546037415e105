"""Counting the rows that go into a table's groups, and those that a NULL key keeps out."""

from sqlglot import exp

from lineage.compiler import trees
from lineage.compiler.incoming import Incoming

NULL_KEY_FILTER = "null_group_key"
"""A reader sets this in the `meta` of a WHERE that only drops the rows with a NULL group key."""


def grouping_counts(incoming: Incoming) -> exp.Select | None:
    """Selects the number of rows in, and of those that are grouped. None unless the query groups."""
    query = incoming.query()
    if not isinstance(query, exp.Select) or not query.args.get("group"):
        return None
    sources = {key: query.args.get(key) for key in ("with_", "from_", "joins", "laterals", "where")}
    grouped = trees.count_rows()
    where = sources["where"]
    if where and where.meta_get(NULL_KEY_FILTER):
        grouped = exp.Count(this=trees.case((where.this, exp.Literal.number(1))))
        sources["where"] = None
    return exp.Select(expressions=[trees.count_rows(), grouped], **sources)
