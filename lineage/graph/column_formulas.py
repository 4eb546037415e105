"""How one column is computed, as a reader is told it: by source, or statement by statement."""

from typing import NamedTuple

from lineage.graph.shown_sql import ShownExpression, expressions, rule_text, sql_text
from lineage.model import Column, Table
from lineage.model.edges import Statement
from lineage.model.quality import DUPLICATE

_MAY_REMOVE_ROWS = ("DELETE", "MERGE")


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


def formulas(table: Table, column: Column) -> list[Formula]:
    """In the order in which they apply. A statement that removes rows has its place among them."""
    found = [_without_passing_on(way) for way in expressions(table, column)]
    if any(one.statement for one in found):
        own = {one.statement for one in found}
        found += (
            Formula(rule_text(rule, table), statement=rule.statement, is_value=False)
            for rule in table.row_rules
            if rule.statement and rule.statement not in own
            if rule.statement.verb in _MAY_REMOVE_ROWS and rule.statement.target == table.name
        )
        found.sort(key=lambda one: one.statement.number if one.statement else -1)
        # A routine that is called twice has each of its statements twice.
        first = {(one.text, one.statement and one.statement[1:]): one for one in found[::-1]}
        found = [
            one for one in found if first[one.text, one.statement and one.statement[1:]] is one
        ]
    if column.default:
        default = sql_text(column.default, table, column.name)
        found.append(Formula(f"DEFAULT {default}", is_value=False))
    if column.name == table.validation.duplicate_flag and table.primary_key:
        key = ", ".join(table.primary_key)
        note = f"set by the key check, on the row that is kept when ({key}) is repeated"
        found.append(Formula(f"'{DUPLICATE}' -- {note}"))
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
