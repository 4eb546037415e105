"""Which columns a star, or DuckDB's COLUMNS(...), picks."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase

from sqlglot import exp

from lineage.model import did_you_mean
from lineage.sql.resolve.scope import Scope, Slot, same_name

NAME_TESTS = (exp.Glob, exp.ILike, exp.Like, exp.RegexpFullMatch)


def all_columns(scope: Scope) -> list[Slot]:
    return [slot for item in scope.items for slot in item.star()]


def narrowed(star: exp.Expr, slots: list[Slot], scope: Scope) -> list[Slot]:
    """Apply a star's ILIKE and EXCLUDE."""
    if pattern := star.args.get("ilike"):
        test = exp.ILike(expression=pattern.copy())
        slots = [slot for slot in slots if slot.field.is_open or passes(slot.field.name, test)]
    for column in star.args.get("except_") or []:
        if isinstance(column, exp.Columns):
            names = {slot.field.name for slot in picked(column, scope)}
            slots = [slot for slot in slots if slot.field.name not in names]
        elif not _is_member(column, slots):
            gone = positions(column, slots, scope)
            slots = [slot for at, slot in enumerate(slots) if at not in gone]
    return slots


def passes(name: str, test: exp.Expr) -> bool:
    """Whether a column's name passes the test in `* LIKE 'a%'`."""
    pattern = test.expression.name
    if isinstance(test, exp.RegexpFullMatch):
        with suppress(re.error):
            return re.fullmatch(pattern, name) is not None
    if isinstance(test, exp.ILike):
        name, pattern = name.lower(), pattern.lower()
    glob = pattern if isinstance(test, exp.Glob) else pattern.replace("%", "*").replace("_", "?")
    return fnmatchcase(name, glob) != bool(test.args.get("negate"))


def _is_member(column: exp.Expr, slots: list[Slot]) -> bool:
    """Spark can leave out one field of a struct, which keeps its column."""
    table = column.text("table").lower()
    aliases = {source.alias.lower() for slot in slots for source, _ in slot.origins}
    return table not in aliases and any(slot.field.name.lower() == table for slot in slots)


def picked(columns: exp.Columns, scope: Scope) -> list[Slot]:
    choice, slots = columns.this, all_columns(scope)
    star = choice.this if isinstance(choice, exp.Column) else choice
    if isinstance(star, exp.Star):
        table = choice.text("table").lower()
        own = [s for s in slots if not table or table in (o.alias.lower() for o, _ in s.origins)]
        return narrowed(star, own, scope)
    if isinstance(choice, exp.Array):
        return [slots[at] for name in choice.expressions for at in positions(name, slots, scope)]
    try:
        pattern = re.compile(choice.name) if choice.is_string else None
    except re.error:
        pattern = None
    if pattern is None:
        fix = "give it a star, a list of names or a regular expression"
        scope.context.error(columns, "has a COLUMNS(...) whose columns we cannot tell", fix)
        return []
    return [slot for slot in slots if slot.field.is_open or pattern.search(slot.field.name)]


def positions(column: exp.Expr, slots: list[Slot], scope: Scope) -> list[int]:
    exact, table = scope.context.exact, column.text("table")
    found = [
        at
        for at, slot in enumerate(slots)
        if same_name(slot.field.name, column.name, exact)
        and (not table or any(same_name(one.alias, table, exact) for one, _ in slot.origins))
    ]
    if not found and not any(slot.field.is_open for slot in slots):
        fix = did_you_mean(column.name, [slot.field.name for slot in slots], "remove it")
        scope.context.error(column, f'names "{column.name}", which its * does not give', fix)
    return found
