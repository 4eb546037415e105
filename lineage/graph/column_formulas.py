"""How one column is computed, as a reader is told it: by source, or statement by statement."""

from collections.abc import Iterable
from typing import NamedTuple

from lineage.model.edges import Statement

_MAY_REMOVE_ROWS = ("DELETE", "MERGE")


class ShownExpression(NamedTuple):
    """The text of one of a column's derivations."""

    sql: str
    tables: tuple[str, ...]
    """The tables that it reads. Equal branches of a UNION are shown once."""
    steps: tuple[tuple[str, str], ...]
    """The computed columns of CTEs and subqueries that it uses, by name."""
    statement: Statement | None = None


class ShownRule(NamedTuple):
    text: str
    statement: Statement | None


class Formula(NamedTuple):
    sql: str
    parts: tuple[tuple[str, str], ...] = ()
    """The computed columns of CTEs and subqueries that it uses, by name."""
    tables: tuple[str, ...] = ()
    statement: Statement | None = None
    is_value: bool = True
    """False for a clause of SQL, and for a comment on what the SQL does not show."""

    @property
    def text(self) -> str:
        return "\n".join((self.sql, *(f"  where {name} = {sql}" for name, sql in self.parts)))


def in_order(table: str, ways: list[ShownExpression], rules: Iterable[ShownRule]) -> list[Formula]:
    """In the order in which they apply. A statement that removes rows has its place among them."""
    found = [_without_passing_on(way) for way in ways]
    if any(one.statement for one in found):
        own = {one.statement for one in found}
        found += (
            Formula(rule.text, statement=rule.statement, is_value=False)
            for rule in rules
            if rule.statement and rule.statement not in own
            if rule.statement.verb in _MAY_REMOVE_ROWS and rule.statement.target == table
        )
        found.sort(key=lambda one: one.statement.number if one.statement else -1)
        # A routine that is called twice has each of its statements twice.
        first = {(one.text, one.statement and one.statement[1:]): one for one in found[::-1]}
        found = [
            one for one in found if first[one.text, one.statement and one.statement[1:]] is one
        ]
    return found


def _without_passing_on(way: ShownExpression) -> Formula:
    """Where the query only selects what a CTE computed, the CTE's expression comes first."""
    sql = way.sql
    names = [name.lower() for name, _ in way.steps]
    parts = tuple(one for one in dict.fromkeys(way.steps) if one[0].lstrip("@:") != one[1])
    selected = sql.rpartition(".")[2].lower() if sql.replace(".", "_").isidentifier() else ""
    # Several parts of that name may be the branches of a UNION, of which none is the whole.
    if parts and parts[0][0].lower() == selected and names.count(selected) == 1:
        sql, parts = parts[0][1], parts[1:]
    return Formula(sql, parts, way.tables, way.statement)
