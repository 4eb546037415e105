"""One call that is being rewritten, as its rule sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Final

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.types.coercion import whole_number
from lineage.transpile.expressions.apply_casts import coerce, kind_of
from lineage.transpile.expressions.template_writer import Writer
from lineage.transpile.expressions.templates import constant
from lineage.transpile.unsupported import Inexpressible, Unsupported

SAME: Final = "same"
"""The rule for what DuckDB spells and computes as PostgreSQL does."""


@dataclass
class Site:
    writer: Writer
    node: exp.Expr
    name: str
    operands: list[exp.Expr]
    """Rewritten, but not yet converted."""
    given: list[DataType | None]
    wanted: list[DataType | None]
    """What each operand is converted to before the template takes it. A rule may change that."""
    result: DataType | None
    escape: exp.Expr | None = None
    finish: Callable[[exp.Expr], exp.Expr] | None = None
    """What is still to be done to the filled template. A rule may set it."""

    def converted(self) -> list[exp.Expr]:
        pairs = zip(self.operands, self.wanted, strict=True)
        return [coerce(self.writer, operand, wanted) for operand, wanted in pairs]

    def text(self, number: int) -> str:
        """The operand `$number`, which must be a quoted literal."""
        text = constant(self.operands[number - 1])
        if text is None:
            raise Unsupported(
                f"{self.name} with a computed operand {number}", "write it as a literal"
            )
        return text

    def whole(self, number: int) -> int | None:
        return whole_number(self.operands[number - 1])

    def holes(self, template: Callable[[DataType | None], str], start: int = 1) -> list[str]:
        """A template of each operand's own type, applied to that operand."""
        return [
            template(kind_of(operand)).replace("$1", f"${number}")
            for number, operand in enumerate(self.operands, 1)
            if number >= start
        ]


def refused(site: Site) -> str:
    """The rule for what one engine cannot do, although a shared rule exists."""
    raise Inexpressible(site.name)


Rule = str | Callable[[Site], str]
"""A template, or a function that picks one. `@` is the call's name and `$type` its result's type.

In `sum{$1}` the braces take the call's DISTINCT, ORDER BY, FILTER and OVER.
"""

Table = Mapping[str, Rule]
