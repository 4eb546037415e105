"""Bounds on the SQL that one chain or expression stands for. All are far above real use."""

from sqlglot import exp

from lineage.model import Location
from lineage.model.refusals import SpecParseError
from lineage.sql.trees import size

MOST_STEPS = 100
_MOST_LEVELS = 200
_MOST_NODES = 20_000
_FIX = "simplify it, or finish the work in a SQL view over the entity"


def check_size(tree: exp.Expr, at: Location) -> None:
    """A conversion repeats its input, so that each one around another doubles the tree or more."""
    if size(tree) > _MOST_NODES:
        raise SpecParseError.of(f"this stands for SQL of more than {_MOST_NODES:,} terms", at, _FIX)


def check_depth(tree: exp.Expr, at: Location) -> None:
    level = [tree]
    for _ in range(_MOST_LEVELS):
        level = [child for node in level for child in node.iter_expressions()]
    if level:
        raise SpecParseError.of(f"this expression has more than {_MOST_LEVELS} levels", at, _FIX)
