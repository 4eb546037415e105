"""Filling templates with one engine's SQL."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from sqlglot import exp
from sqlglot.generator import Generator

from lineage.model import DataType
from lineage.sql.annotations import set_type
from lineage.transpile.expressions.rule_tables import CastRule, Rules
from lineage.transpile.sql_text import is_term
from lineage.transpile.templates import leaf, repeated, substitute

Rewrites = Mapping[type[exp.Expr], Callable[[Any, exp.Expr], exp.Expr]]


class Aggregate(NamedTuple):
    """A call of an aggregate or a window function."""

    name: str
    operands: Sequence[str]
    distinct: bool
    order: Sequence[exp.Expr]
    clauses: str
    """FILTER and OVER."""


class Writer(ABC):
    """Turns a template and its operands into a leaf. Each kind of engine has a subclass."""

    casts: ClassVar[Rules[CastRule]] = Rules()
    rewrites: ClassVar[Rewrites] = {}
    """The engine's own entries. They come before the shared ones."""

    def __init__(self, generator: Generator) -> None:
        self._generator = generator

    def write(self, node: exp.Expr) -> str:
        return self._generator.sql(node).strip()

    def fill(
        self, template: str, *operands: exp.Expr, datatype: DataType | None = None
    ) -> exp.Expr:
        """A leaf for the template, which computes each operand once however often it names it."""
        if template == "$1":
            result = operands[0]
            return set_type(result, datatype) if datatype else result
        return set_type(self.fill_translated(self.translate(template), *operands), datatype)

    def fill_translated(self, translated: str, *operands: exp.Expr) -> exp.Expr:
        """As `fill`, for a template that is already in the engine's SQL."""
        given = list(operands)
        bound = self._to_bind(translated, given)
        for number in bound:
            given[number - 1] = leaf(f"_{number}")
        text = substitute(translated, given, self.write)
        if bound:
            text = self._bind({f"_{n}": self.write(operands[n - 1]) for n in bound}, text)
        result = leaf(text)
        result.meta["loose"] = not (bound or is_term(translated))
        return result

    def constant(self, template: str) -> exp.Expr:
        """A leaf for a template without operands, which costs nothing to repeat."""
        result = leaf(self.translate(template), simple=True)
        result.meta["constant"] = True
        return result

    def aggregate(self, call: Aggregate) -> str:
        order = f" ORDER BY {', '.join(map(self.write, call.order))}" if call.order else ""
        operands = "DISTINCT " * call.distinct + ", ".join(call.operands)
        return f"{call.name}({operands}{order}){call.clauses}"

    def sorted_aggregate(self, call: Aggregate, key: exp.Expr) -> str:
        """A call with DISTINCT and no ORDER BY, whose values PostgreSQL still takes in order."""
        return self.aggregate(call._replace(order=[exp.Ordered(this=key, nulls_first=False)]))

    def own_conversion(self, value: exp.Expr, target: DataType) -> exp.Expr | None:
        """The value as a `target`, where that depends on more than the value's type."""
        return None

    def idle_cast(self, column: exp.Expr, datatype: DataType) -> exp.Expr:
        """What stands for a written cast that leaves a column of this type as it is."""
        return column

    def implied_cast(self, converted: exp.Expr) -> exp.Expr:
        """What stands for a column that a UNION or VALUES converts without a written cast."""
        return converted

    def window_key(self, key: exp.Expr) -> exp.Expr:
        """What stands for a key of PARTITION BY or ORDER BY in OVER."""
        return key

    def comparable(self, operands: list[exp.Expr]) -> list[exp.Expr]:
        """Values of one type, in a form that the engine compares as PostgreSQL compares them."""
        return operands

    @abstractmethod
    def translate(self, template: str) -> str:
        """The template in the engine's SQL, with its holes still open. Raises Unsupported."""

    @abstractmethod
    def attempt(self, template: str, value: exp.Expr) -> exp.Expr:
        """A leaf that is NULL where the template of a cast fails."""

    def _to_bind(self, translated: str, operands: Sequence[exp.Expr]) -> list[int]:
        return repeated(translated, operands)

    @abstractmethod
    def _bind(self, values: Mapping[str, str], body: str) -> str:
        """A term in which the names stand for their values, each computed once."""
