"""Column types, under PostgreSQL's names."""

from dataclasses import dataclass, field
from typing import Self


@dataclass(frozen=True, slots=True)
class DataType:
    """A type such as `varchar(12)`, `integer[]` or a row.

    Each type has one spelling: smallint, integer, bigint, numeric, real, double precision, text,
    varchar, char, boolean, date, time, timestamp, timestamptz, interval, json, jsonb, uuid, bytea.
    An array is named `array` and an anonymous row `record`. Any other type keeps its own name.
    """

    name: str
    sizes: tuple[int, ...] = ()
    """Length, or precision and scale."""
    element: "DataType | None" = None
    fields: "tuple[tuple[str, DataType | None], ...]" = ()
    places: tuple[int, int] | None = field(default=None, compare=False)
    """For a computed numeric without sizes: the fewest and most decimal places of its values."""
    labels: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """Those of an enum, in their order."""
    descriptions: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)
    """Those of its fields that have one, by name."""

    def __str__(self) -> str:
        if self.name == "array":
            return f"{self.element}[]" if self.element else "array"
        return f"{self.name}({','.join(map(str, self.sizes))})" if self.sizes else self.name

    def __deepcopy__(self, memo: object) -> Self:
        # Trees carry types, and are copied often.
        return self

    @property
    def is_text(self) -> bool:
        return self.name in ("text", "varchar", "char")

    @property
    def is_integer(self) -> bool:
        return self.name in ("smallint", "integer", "bigint")

    @property
    def is_float(self) -> bool:
        return self.name in ("real", "double precision")

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.is_float or self.name == "numeric"


def array_of(element: DataType | None) -> DataType:
    return DataType("array", element=element)


BIGINT = DataType("bigint")
BOOLEAN = DataType("boolean")
INTEGER = DataType("integer")
TEXT = DataType("text")
VARCHAR = DataType("varchar")

NUMERIC_PLACES = 20
"""The decimal places kept of a numeric that declares none: those of PostgreSQL's own quotients."""

ANY_LAYOUT = "any_layout"
"""In the `meta` of a json_build_object whose text must stay as it is on each engine, since a
purged reject is known by the hash of that text."""
