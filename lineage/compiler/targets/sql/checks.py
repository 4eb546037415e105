"""The keys that an engine cannot declare, as queries that fail when one is broken."""

from collections.abc import Iterator

from lineage.compiler.attachments import can_be_declared, declares
from lineage.compiler.statements import Statements
from lineage.compiler.targets.blueprint.checks import key_checks
from lineage.model import TableKind
from lineage.model.datatype import TEXT


def undeclared_checks(sql: Statements, *, foreign: bool) -> Iterator[str]:
    """Those of the foreign keys, which must wait for all tables, or else the others."""
    is_table = sql.kind == TableKind.TABLE
    has_keys = sql.abilities.foreign_keys if foreign else sql.abilities.constraints
    for check in key_checks(sql.table, sql.dialect):
        is_declared = is_table and has_keys and (not check.key or can_be_declared(sql, check.key))
        if one := check.constraint:
            is_declared = one.validated and declares(sql, one)
        if bool(check.key) == foreign and not is_declared:
            yield failing(sql, check.offenders.text(sql.table_sql), check.problem)


def failing(sql: Statements, offenders: str, message: str) -> str:
    """A query that fails with the message if there are offenders: it casts that to a number."""
    text = sql.literal(f"{message}; offending rows: ")
    count = f"CAST(COUNT(*) AS {sql.dialect.type_sql(TEXT)})"
    # Spark computes the select list before HAVING.
    return (
        f"SELECT CAST(CASE WHEN COUNT(*) > 0 THEN {text} || {count} END AS INTEGER) FROM (\n"
        f"{offenders}\n) AS offenders HAVING COUNT(*) > 0"
    )
