"""Statements that change a database, as values. `str` of one is its SQL.

An engine that cannot run that text, as Spark cannot update Parquet, reads the fields instead.
Every name, type, condition and query in them is already in the engine's SQL.

>>> print(Delete("shop.orders", "amount < 0"))
DELETE FROM shop.orders
WHERE amount < 0
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

JUDGED_SETTING = "lineage.judged"
"""A session that sets this to `on` has judged its rows itself, and the trigger lets them pass."""


@dataclass(frozen=True, slots=True)
class ColumnDefinition:
    name: str
    type: str
    required: bool = False
    default: str = ""
    generated: str = ""

    def __str__(self) -> str:
        return _words(
            self.name,
            self.type,
            self.generated and f"GENERATED ALWAYS AS ({self.generated}) STORED",
            self.default and f"DEFAULT ({self.default})",
            "NOT NULL" * self.required,
        )


@dataclass(frozen=True, slots=True)
class CreateTable:
    table: str
    columns: Sequence[ColumnDefinition]
    primary_key: Sequence[str] = ()
    if_missing: bool = False
    temporary: bool = False

    def __str__(self) -> str:
        key = [f"PRIMARY KEY {_listed(self.primary_key)}"] if self.primary_key else []
        body = ",\n".join(f"  {line}" for line in (*self.columns, *key))
        head = "CREATE TEMPORARY TABLE" if self.temporary else "CREATE TABLE"
        return _words(head, "IF NOT EXISTS" * self.if_missing, self.table, f"(\n{body}\n)")


@dataclass(frozen=True, slots=True)
class CreateAs:
    """A table that holds the rows of a query."""

    table: str
    query: str
    temporary: bool = False

    def __str__(self) -> str:
        return _words(
            "CREATE", "TEMPORARY" * self.temporary, f"TABLE {self.table} AS\n{self.query}"
        )


@dataclass(frozen=True, slots=True)
class SetNotNull:
    table: str
    column: str

    def __str__(self) -> str:
        return f"ALTER TABLE {self.table} ALTER COLUMN {self.column} SET NOT NULL"


@dataclass(frozen=True, slots=True)
class CreateIndex:
    name: str
    """Without a schema: it has that of its table."""
    table: str
    columns: Sequence[str]
    unique: bool = False
    using: str = ""
    include: Sequence[str] = ()

    def __str__(self) -> str:
        return _words(
            "CREATE UNIQUE INDEX" if self.unique else "CREATE INDEX",
            f"{self.name} ON {self.table}",
            self.using and f"USING {self.using}",
            _listed(self.columns),
            f"INCLUDE {_listed(self.include)}" if self.include else "",
        )


@dataclass(frozen=True, slots=True)
class Insert:
    table: str
    query: str
    columns: Sequence[str] = ()
    """Those that the query fills, unless it is all of them in their order."""

    def __str__(self) -> str:
        return f"{_words('INSERT INTO', self.table, _listed(self.columns))}\n{self.query}"


@dataclass(frozen=True, slots=True)
class Update:
    table: str
    values: Mapping[str, str]
    """By column."""
    where: str = "TRUE"
    alias: str = ""
    beside: str = ""
    """A FROM item whose rows the condition and the values also read."""

    def __str__(self) -> str:
        changes = ", ".join(f"{name} = {value}" for name, value in self.values.items())
        beside = self.beside and f"FROM {self.beside}"
        head = _words("UPDATE", _aliased(self.table, self.alias), "SET", changes, beside)
        return f"{head}\nWHERE {self.where}"

    @property
    def probe(self) -> str:
        """A query that gives a row if this would change one."""
        beside = self.beside and f"CROSS JOIN {self.beside}"
        rows = _words(_aliased(self.table, self.alias), beside)
        return f"SELECT 1 FROM {rows} WHERE {self.where} LIMIT 1"


@dataclass(frozen=True, slots=True)
class Delete:
    table: str
    where: str
    alias: str = ""
    beside: str = ""
    """A FROM item whose rows the condition also reads."""

    def __str__(self) -> str:
        beside = self.beside and f"USING {self.beside}"
        head = _words("DELETE FROM", _aliased(self.table, self.alias), beside)
        return f"{head}\nWHERE {self.where}"


@dataclass(frozen=True, slots=True)
class Truncate:
    table: str

    def __str__(self) -> str:
        return f"TRUNCATE {self.table}"


@dataclass(frozen=True, slots=True)
class Drop:
    name: str
    kind: str = "table"
    """Or view, materialized view or index."""

    def __str__(self) -> str:
        return f"DROP {self.kind.upper()} {self.name}"


@dataclass(frozen=True, slots=True)
class Analyze:
    """Lets the engine's planner learn what a table holds."""

    table: str

    def __str__(self) -> str:
        return f"ANALYZE {self.table}"


Change = (
    CreateTable
    | CreateAs
    | SetNotNull
    | CreateIndex
    | Insert
    | Update
    | Delete
    | Truncate
    | Drop
    | Analyze
    | str
)
"""Plain text is for what only some engines have: views, comments, constraints, triggers."""


def _words(*words: str) -> str:
    return " ".join(filter(None, words))


def _listed(names: Sequence[str]) -> str:
    return f"({', '.join(names)})" if names else ""


def _aliased(table: str, alias: str) -> str:
    return f"{table} AS {alias}" if alias else table
