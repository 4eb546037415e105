"""Finding the numerics whose last digits a rounding takes away before anybody sees them.

Spark and Trino keep 20 places, and compute roots and logarithms as floats. Any other numeric that
would lose digits by that stops the run, or is refused.
"""

from sqlglot import exp

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting.types import NUMERIC_PLACES, scale_of
from lineage.sql.annotations import type_of
from lineage.sql.builtins.calls import as_call
from lineage.sql.coercion import places_of

FIX = "round it where it is computed, to at most 10 places, or cast its operands to float"
_MOST_PLACES = 10
_ROUNDINGS = ("ceil", "ceiling", "floor", "round", "sign", "trunc")
_PASSING_ON = (exp.Case, exp.Distinct, exp.If, exp.Paren)


def is_rounded(node: exp.Expr | None) -> bool:
    return bool(node and node.meta_get("is_rounded"))


def mark_rounded(tree: exp.Expr) -> None:
    """Later passes merge equal expressions, so it takes all of them to be rounded."""
    numerics = [node for node in tree.walk() if _is_numeric(node) and not is_rounded(node)]
    shown = {node for node in numerics if not _ends_in_rounding(node)}
    for node in numerics:
        node.meta["is_rounded"] = node not in shown
        is_long = node.is_number and (places_of(type_of(node)) or (0,))[0] > NUMERIC_PLACES
        if is_long and node in shown:
            raise Unsupported(
                f"a number with more than {NUMERIC_PLACES} places", "shorten it", node
            )


def _is_numeric(node: exp.Expr) -> bool:
    datatype = type_of(node)
    return bool(datatype and datatype.name == "numeric")


def _ends_in_rounding(node: exp.Expr) -> bool:
    while (above := node.parent) and not isinstance(above, exp.Alias):
        datatype, call = type_of(above), as_call(above)
        if isinstance(above, (exp.Ordered, exp.Predicate)) or (datatype and datatype.is_float):
            return True
        if not (_is_numeric(above) or isinstance(above, _PASSING_ON)):
            return bool(datatype and datatype.is_integer)
        rounds = isinstance(above, exp.Cast) or (call and call.name in _ROUNDINGS)
        if is_rounded(above) or (rounds and scale_of(datatype) <= _MOST_PLACES):
            return True
        node = above
    return False
