"""Saying what a target cannot express."""

from sqlglot import exp

from lineage.model import Diagnostic, Function, LineageError, Location, Table
from lineage.sql.trees import line_of

Owner = Table | Function | None

_WIDTH = 70


class Unsupported(Exception):
    """Raised by a rewrite. Whoever applies it knows the place."""

    def __init__(self, what: str, fix: str = "", node: exp.Expr | None = None) -> None:
        super().__init__(what)
        self.what, self.fix, self.node = what, fix, node


class Inexpressible(Unsupported):
    """A template uses a word that the engine lacks. Whoever chose the template can say more."""


def refusal(found: Unsupported, target: str, owner: Owner) -> LineageError:
    subject = owner.name if owner else "this SQL"
    what = found.what if len(found.what) <= 2 * _WIDTH else found.what[: 2 * _WIDTH] + "…"
    return LineageError(
        Diagnostic(
            f"{subject} uses {what}, which we cannot run on {target} with the same result",
            _place(found.node, owner.location) if owner else None,
            found.fix or "write it another way, or run the model on PostgreSQL",
            code="UnsupportedByTarget",
        )
    )


def _place(node: exp.Expr | None, start: Location) -> Location:
    """The line of a node's first word, which is in its owner's file unless it was inherited."""
    while node:
        if line := line_of(node):
            return Location(start.file, max(line, start.line))
        node = node.parent
    return start
