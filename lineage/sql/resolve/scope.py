"""The names that are visible at one place in a query."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Diagnostics, Location
from lineage.sql.dialects import Traits, traits_of
from lineage.sql.resolve.relation import Catalog, Field, Relation
from lineage.sql.trees import line_of

_MOST_ROUNDS = 1000


class Slot(NamedTuple):
    """A column as a query can name it."""

    field: Field
    origins: tuple[tuple[Source, Field], ...] = ()
    """The FROM items' columns behind it: more than one for the key of a FULL JOIN."""
    expression: exp.Expr | None = None
    """Or the select list's expression behind it."""


@dataclass(slots=True, eq=False)
class Source:
    """One item of FROM."""

    alias: str
    relation: Relation
    node: exp.Expr | None = None
    table: str = ""
    """The stored table's name, if it is one."""
    schema: str = ""
    """Set when it has no alias, and so may be named with its schema."""
    joined: list[Slot] | None = None
    """For an aliased join: what each column stands for."""
    is_optional: bool = False
    """An outer join may give no row of it."""
    cte: exp.CTE | None = None

    def slot(self, position: int) -> Slot:
        one = self.relation.fields[position]
        if self.joined is not None:
            return Slot(one, self.joined[position].origins)
        return Slot(one, ((self, one),))

    def find(self, name: str, exact: bool) -> list[Slot]:
        positions = self.relation.positions.get(name.lower())
        if positions is None:
            return []
        fields = self.relation.fields
        if len(positions) == 1 and self.joined is None:
            one = fields[positions[0]]
            return [] if exact and one.name != name else [Slot(one, ((self, one),))]
        return [self.slot(at) for at in positions if not exact or fields[at].name == name]

    def star(self) -> list[Slot]:
        if self.joined is None:
            return [Slot(one, ((self, one),)) for one in self.relation.fields if not one.hidden]
        return [self.slot(at) for at, one in enumerate(self.relation.fields) if not one.hidden]

    def star_in_join(self) -> list[Slot]:
        """A join shows even the columns of SEARCH and CYCLE that its CTE's own star leaves out."""
        return list(map(self.slot, range(len(self.relation.fields)))) if self.cte else self.star()

    def sources(self) -> list[Source]:
        return [self]


@dataclass(slots=True, eq=False)
class Joined:
    """Two items of FROM and the columns that USING merges."""

    left: FromItem
    right: FromItem
    merged: list[Slot] = field(default_factory=list)
    key_names: set[str] = field(default_factory=set)
    """The merged columns, as each side spells them."""
    using: Source | None = None
    """The merged columns under the name of `USING (...) AS name`."""
    _sources: list[Source] = field(default_factory=list)

    def find(self, name: str, exact: bool) -> list[Slot]:
        merged = self.merged and [s for s in self.merged if same_name(s.field.name, name, exact)]
        return merged or self.left.find(name, exact) + self.right.find(name, exact)

    def star(self) -> list[Slot]:
        sides = self.left.star_in_join() + self.right.star_in_join()
        return self.merged + [slot for slot in sides if slot.field.name not in self.key_names]

    star_in_join = star

    def sources(self) -> list[Source]:
        if not self._sources:
            self._sources = self.left.sources() + self.right.sources()
        return [*self._sources, self.using] if self.using else self._sources


FromItem = Source | Joined


def same_name(one: str, other: str, exact: bool) -> bool:
    return one == other if exact else one.lower() == other.lower()


def possible(item: FromItem, name: str) -> list[Slot]:
    """The columns of this name that the item's unknown tables might have."""
    slots = []
    for slot in item.find(UNKNOWN_COLUMNS, exact=True):
        one = slot.field.column(name)
        slots.append(Slot(one, tuple((source, one) for source, _ in slot.origins)))
    return slots


@dataclass(slots=True)
class Bindings:
    """What each part of a tree turned out to mean, by the node's id, for making it explicit."""

    sources: dict[int, Source] = field(default_factory=dict)
    columns: dict[int, tuple[exp.Expr, Slot, list[str]]] = field(default_factory=dict)
    """With the members that are taken from it, as in `column.a.b`."""
    rows: dict[int, tuple[exp.Expr, list[Slot]]] = field(default_factory=dict)
    cte_columns: dict[int, list[str]] = field(default_factory=dict)
    outputs: dict[int, tuple[exp.Select, list[Slot]]] = field(default_factory=dict)
    keys: dict[int, tuple[exp.Join, list[tuple[Slot, Slot]]]] = field(default_factory=dict)
    windows: dict[int, tuple[exp.Window, list[exp.Window]]] = field(default_factory=dict)
    positions: dict[int, tuple[exp.Expr, int]] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Context:
    """What stays the same throughout one query."""

    catalog: Catalog
    subject: str
    """What messages call the thing being defined."""
    location: Location
    dialect: str
    search_path: tuple[str, ...]
    diagnostics: Diagnostics
    resolve_query: Callable[[exp.Expr, Scope], Relation]
    bindings: Bindings | None = None
    rounds: Counter[int] = field(default_factory=Counter)
    """How often each query or call was resolved, by its node's id."""
    kinds: set[type] = field(default_factory=set)
    """Those of the nodes resolved so far. Looking for a rare kind is needless until it is here."""
    traits: Traits = field(init=False)
    exact: bool = field(init=False)
    """Whether letter case tells names apart."""

    def __post_init__(self) -> None:
        self.traits = traits_of(self.dialect)
        self.exact = self.traits.case_sensitive

    def count(self, node: exp.Expr) -> None:
        """Raises RecursionError where the work grows exponentially with the nesting.

        A recursive CTE inside another, for one, is resolved in each of the outer one's rounds.
        """
        self.rounds[id(node)] += 1
        if self.rounds[id(node)] > _MOST_ROUNDS:
            raise RecursionError

    def error(self, node: exp.Expr, message: str, fix: str) -> None:
        """Report "<subject> <message>" at the node's line."""
        subject, top = self.subject, node
        while top.parent and not (_is_output(top) and not top.parent.parent_select):
            top = top.parent
        if isinstance(top, (exp.Alias, exp.Column)) and top.parent:
            subject += f".{top.alias_or_name}"
        at = Location(self.location.file, line_of(node) or self.location.line)
        self.diagnostics.error(f"{subject} {message}", at, fix)


def _is_output(node: exp.Expr) -> bool:
    return isinstance(node.parent, exp.Select) and node.arg_key == "expressions"


@dataclass(slots=True, eq=False)
class Scope:
    context: Context
    parent: Scope | None = None
    items: list[FromItem] = field(default_factory=list)
    ctes: dict[str, tuple[exp.CTE, Callable[[], Relation]]] = field(default_factory=dict)
    aliases: list[Slot] = field(default_factory=list)
    """The select list's outputs, where an expression may name them."""
    prefers_aliases: bool = False
    """An output hides an input of its name, except inside an aggregate."""
    windows: dict[str, exp.Window] = field(default_factory=dict)
    tables: tuple[str, ...] = ()
    """What COUNT(*) reads."""
    parameters: dict[str, Field] = field(default_factory=dict)
    """Those of the lambdas around an expression that stand for structs."""

    def inner(self, items: list[FromItem] | None = None) -> Scope:
        return Scope(self.context, self, items or [])

    def outward(self) -> list[Scope]:
        """This one and those around it."""
        levels, scope = [self], self.parent
        while scope:
            levels.append(scope)
            scope = scope.parent
        return levels

    def sources(self) -> list[Source]:
        if len(self.items) == 1:
            return self.items[0].sources()
        return [source for item in self.items for source in item.sources()]

    def visible_sources(self) -> list[Source]:
        """Also those of the queries around it, nearest first."""
        return [source for level in self.outward() for source in level.sources()]
