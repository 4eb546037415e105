"""Keeping a journal of rejects up to date, for a tool that runs one query for each table."""

from collections.abc import Iterator

import sqlglot
from sqlglot import exp

from lineage.compiler import trees
from lineage.compiler.audits import Companions
from lineage.compiler.dialects import Dialect
from lineage.compiler.rejects import IS_DELIVERED
from lineage.compiler.targets.blueprint.fragments import Sql
from lineage.model import Table
from lineage.model.quality import PLACE, REJECTED, REPLAYED, ROW_ID, SOURCE, WON
from lineage.sql.parsing import parse_expression

REJECT_KEY = "reject_id"
NOW = "(CURRENT_TIMESTAMP AT TIME ZONE 'UTC')"

# In these, `j` is the reject as the journal has it, and `v` as the verdicts have it now.
_LATEST = f"CASE WHEN {IS_DELIVERED} THEN v.{{0}} ELSE j.{{0}} END"
_MERGED = {
    **{name: _LATEST.format(name) for name in ("key_values", "raw", "_load_id", "_ingested_at")},
    "failed_rules": "CASE WHEN v._won AND v._rejected THEN v.failed_rules ELSE j.failed_rules END",
    "first_seen": "COALESCE(j.first_seen, v.first_seen)",
    "last_seen": "GREATEST(j.last_seen, v.last_seen)",
    "resolved_at": "CASE WHEN NOT v._won THEN j.resolved_at "
    f"WHEN NOT v._rejected THEN COALESCE(j.resolved_at, {NOW}) END",
    "last_evaluated_at": "j.last_evaluated_at",
}


def has_its_turn(table: Table) -> exp.Expr:
    """Over VERDICTS: the row wins its key, once the replayed rows that now fail have left.

    A run finds these by judging again until nothing changes, which a query or a script cannot.
    """
    assert table.routing
    turn = parse_expression(
        f"{WON} OR bool_and({REPLAYED} AND {REJECTED}) "
        f"OVER (ORDER BY {PLACE} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)",
        table.location,
    )
    turn.expression.set("partition_by", list(map(trees.column, table.routing.key_columns)))
    return turn


def merged_rejects(table: Table, journal: Table) -> exp.Select:
    """The new rejects, and the known ones as they now are. It reads VERDICTS and the journal."""
    assert table.routing and table.routing.entries
    entries = table.routing.entries.select(has_its_turn(table).as_(WON), REJECTED, REPLAYED)
    values = {name: _parsed(_MERGED.get(name, f"v.{name}")) for name in journal.by_name}
    same = _parsed(f"j.{REJECT_KEY} = v.{REJECT_KEY}")
    query = trees.select(values, trees.aliased(entries, "v"))
    known = trees.aliased(trees.stored(journal), "j")
    query.append("joins", exp.Join(this=known, side="LEFT", on=same))
    return query.where(_parsed(f"v._won AND v._rejected OR j.{REJECT_KEY} IS NOT NULL"), copy=False)


def resolution(table: Table, journal: Table, dialect: Dialect) -> Sql:
    """Marks the rejects that the table now holds."""
    assert table.routing
    source = f"kept.{SOURCE}"
    if SOURCE not in table.by_name:
        source = dialect.sql(trees.text(table.routing.entity.feeds[0].name))
    change = f" AS j SET resolved_at = {NOW}\nWHERE j.resolved_at IS NULL AND EXISTS (\n"
    same = f"kept.{ROW_ID} = j.{ROW_ID} AND {source} = j.source_relation"
    return Sql(
        ("UPDATE ", journal, f"{change}  SELECT 1 FROM ", table, f" AS kept WHERE {same}\n)")
    )


def redactions(table: Table, journal: Table, dialect: Dialect) -> Iterator[Sql]:
    """For rejects that were journaled before a column was redacted."""
    companions = Companions(table, dialect.project)
    for pair in table.routing.redaction if table.routing else ():
        where, raw = (dialect.sql(companions.in_journal(tree), table) for tree in pair)
        yield Sql(("UPDATE ", journal, f" SET raw = {raw}\nWHERE {where}"))


def _parsed(text: str) -> exp.Expr:
    return sqlglot.parse_one(text, read="postgres")
