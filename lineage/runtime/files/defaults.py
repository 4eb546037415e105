"""The value of a column that a file lacks."""

from datetime import UTC, datetime

from sqlglot import exp

from lineage.model import Column, fault
from lineage.runtime.files import jsontext

_NOW = ("now", "transaction_timestamp", "statement_timestamp", "clock_timestamp")


def default_text(column: Column, now: datetime) -> str | None:
    """Raises LineageError for a default that only a database could work out."""
    if column.type and column.type.name == "date":
        now = now.replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        return _constant(column.default, now.astimezone(UTC)) if column.default else None
    except ValueError:
        raise fault(
            f'a file lacks the column "{column.name}", whose default is not a constant',
            column.location,
            "add the column to the file, or make it a generated column",
        ) from None


def reads_clock(column: Column) -> bool:
    """Whether a file that lacks the column gets another value each day."""
    days = (datetime(2000, 1, day, tzinfo=UTC) for day in (1, 2))
    try:
        return bool(column.default and len({_constant(column.default, day) for day in days}) > 1)
    except ValueError:
        return False


def _constant(node: exp.Expr, now: datetime) -> str | None:
    match node:
        case exp.Null():
            return None
        case exp.Literal():
            return node.name
        case exp.Boolean():
            return str(node.this).lower()
        case exp.Neg(this=exp.Literal() as number):
            return f"-{number.name}"
        case exp.Paren() | exp.Cast():
            return _constant(node.this, now)
        case exp.Array():
            return jsontext.dumps([_constant(item, now) for item in node.expressions])
        case exp.CurrentDate():
            return now.date().isoformat()
        case exp.CurrentTimestamp() | exp.Localtimestamp():
            return now.isoformat()
        case exp.Anonymous() if node.name.lower() in _NOW:
            return now.isoformat()
    raise ValueError(node)
