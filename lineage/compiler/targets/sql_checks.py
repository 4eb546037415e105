"""The constraints that an engine cannot declare, as queries that fail when one is broken."""

from collections.abc import Iterable, Iterator, Sequence

from sqlglot import exp

from lineage.compiler import keys, trees
from lineage.compiler.attachments import can_be_declared
from lineage.compiler.statements import Statements
from lineage.model import ForeignKey
from lineage.model.datatype import TEXT


def checks(sql: Statements) -> Iterator[str]:
    """For a table that has been filled."""
    table, is_judged = sql.table, sql.table.validation.action != "stop"
    if not is_judged:
        yield from _parents(sql, keys.checked_foreign_keys(table, sql.dialect.project))
    if sql.abilities.constraints:
        return
    required = [c.name for c in table.columns if c.not_null or c.name in table.primary_key]
    if required:
        lacks = trees.any_of(map(trees.is_null, sql.incoming.columns("held", required).values()))
        message = f"NOT NULL: a row of {table.name} lacks one of {', '.join(required)}"
        yield _failing(sql, _rows(sql).where(lacks), message)
    unique = [index.columns for index in table.indexes if index.unique]
    for names in filter(None, [() if is_judged else table.primary_key, *unique]):
        message = f"{keys.DUPLICATE}: rows of {table.name} share their {', '.join(names)}"
        yield _failing(sql, _repeated(sql, names), message)


def late_checks(sql: Statements) -> Iterator[str]:
    """For the end of the script, when the tables that come later are filled too."""
    return _parents(sql, keys.late_foreign_keys(sql.table, sql.dialect.project))


def _parents(sql: Statements, wanted: Iterable[ForeignKey]) -> Iterator[str]:
    table = sql.table
    for key in wanted:
        if not (sql.abilities.foreign_keys and can_be_declared(sql, key)):
            message = f"{keys.FOREIGN_KEY}: a row of {table.name} has none in {key.table}"
            yield _failing(sql, keys.orphans(sql.incoming, trees.stored(table), key, ()), message)


def _rows(sql: Statements) -> exp.Select:
    return trees.select({"found": exp.true()}, trees.aliased(trees.stored(sql.table), "held"))


def _repeated(sql: Statements, names: Sequence[str]) -> exp.Select:
    key = sql.incoming.columns("held", names).values()
    rows = _rows(sql).where(trees.all_of(trees.is_set(part.copy()) for part in key))
    repeats = exp.GT(this=trees.count_rows(), expression=exp.Literal.number(1))
    return rows.group_by(*key).having(repeats)


def _failing(sql: Statements, offenders: exp.Select, message: str) -> str:
    offenders.set("expressions", [exp.alias_(exp.true(), "found")])
    return failing(sql, sql.sql(offenders), message)


def failing(sql: Statements, offenders: str, message: str) -> str:
    """A query that fails with the message if there are offenders: it casts that to a number."""
    text = sql.sql(trees.text(f"{message}; offending rows: "))
    count = f"CAST(COUNT(*) AS {sql.dialect.type_sql(TEXT)})"
    # Spark computes the select list before HAVING.
    return (
        f"SELECT CAST(CASE WHEN COUNT(*) > 0 THEN {text} || {count} END AS INTEGER) FROM (\n"
        f"{offenders}\n) AS offenders HAVING COUNT(*) > 0"
    )
