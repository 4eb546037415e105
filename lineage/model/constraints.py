"""What must hold of a table's rows, beside its keys and its plain unique indexes."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sqlglot import exp

from lineage.model.diagnostics import Location

VALUE = "value"
"""The column that stands for the value in the rules of a type."""
OURS, THEIRS = "ours", "theirs"
"""The columns that stand for two rows' values of one key in a `Clash`."""


class ConstraintKind(StrEnum):
    CHECK = "check constraint"
    LABELS = "enum"
    PARTITIONS = "partition bounds"
    UNIQUE = "unique index"
    EXCLUSION = "exclusion constraint"
    PERIOD = "foreign key"


class Clash(NamedTuple):
    """How an exclusion constraint compares one key."""

    operator: str
    test: exp.Expr


@dataclass(frozen=True, slots=True, eq=False)
class Constraint:
    """Its expressions are over the table's columns. Linking does not resolve them."""

    kind: ConstraintKind
    name: str
    location: Location
    condition: exp.Expr | None = None
    """Without keys, it must not be false of any row. With them, it picks the rows to compare."""
    keys: tuple[exp.Expr, ...] = ()
    clashes: tuple[Clash, ...] = ()
    using: str = ""
    nulls_distinct: bool = True
    inheritable: bool = True
    of_domain: str = ""
    validated: bool = True
    """False for NOT VALID, which spares the rows that were there before it."""
    later_rows: exp.Query | None = None
    """If it is not validated: those of the rows of the table's query that came after it."""
    unread: str = ""
    """Its text, if we cannot read it. Then it cannot be enforced."""

    def __str__(self) -> str:
        domain = f" of the domain {self.of_domain}" if self.of_domain else ""
        return f"the {self.kind} {self.name}{domain}"

    @property
    def expressions(self) -> Iterator[exp.Expr]:
        return filter(None, (*self.keys, self.condition))

    @property
    def columns(self) -> tuple[str, ...]:
        found = (node for tree in self.expressions for node in tree.find_all(exp.Column, bfs=False))
        return tuple(dict.fromkeys(node.name for node in found if not node.table))
