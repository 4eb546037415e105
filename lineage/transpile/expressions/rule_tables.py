"""Tables of rewrites, by the overload that PostgreSQL picks."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import product
from typing import Generic, TypeVar

from lineage.model import DataType

_Rule = TypeVar("_Rule")
CastRule = str | Callable[[DataType, DataType], str]
"""A template, or a function that picks one from the source's type and the target's."""

_FAMILIES = {
    **dict.fromkeys(("smallint", "integer", "bigint"), "int"),
    **dict.fromkeys(("real", "double precision"), "float"),
    **dict.fromkeys(("anyarray", "anycompatiblearray"), "array"),
    **dict.fromkeys(("anyelement", "anycompatible", "anynonarray"), "any"),
    "jsonb": "json",
    "varchar": "text",
}


def family(datatype: DataType | str | None) -> str:
    """The word for a type in the keys of a table."""
    name = datatype.name if isinstance(datatype, DataType) else datatype or "?"
    return _FAMILIES.get(name, name)


class Rules(Generic[_Rule]):
    """Finds a rule under a key such as `substr substring: text, int` or `+: int|float, int`.

    A key lists names, and after a colon the parameters; without them it stands for any overload.
    What none of the tables has is looked up in `otherwise`.
    """

    def __init__(
        self, *tables: Mapping[str, _Rule], otherwise: "Rules[_Rule] | None" = None
    ) -> None:
        self._otherwise = otherwise
        self.find = lru_cache(maxsize=1024)(self._find)
        self._rules: dict[tuple[str, tuple[str, ...] | None], _Rule] = {}
        for key, rule in (entry for table in tables for entry in table.items()):
            names, colon, listed = key.partition(":")
            choices = [choice.strip().split("|") for choice in listed.split(",") if choice]
            for name in names.split():
                for parameters in product(*choices):
                    self._rules[name, parameters if colon else None] = rule

    def _find(self, name: str, parameters: tuple[str, ...]) -> _Rule | None:
        spellings: tuple[Callable[[str], str], ...] = (str, family)
        keys = [(name, tuple(map(spell, parameters))) for spell in spellings]
        own = next(filter(None, map(self._rules.get, [*keys, (name, None)])), None)
        return own or (self._otherwise.find(name, parameters) if self._otherwise else None)
