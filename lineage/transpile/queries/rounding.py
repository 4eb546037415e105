"""Finding the numerics whose last digits a rounding takes away before anybody sees them.

Spark and Trino keep 20 places, and compute roots and logarithms as floats. Any other numeric that
would lose digits by that stops the run, or is refused.
"""

from sqlglot import exp

from lineage.model.datatype import NUMERIC_PLACES
from lineage.sql.annotations import type_of
from lineage.sql.types.coercion import places_of
from lineage.sql.types.operator_calls import as_call
from lineage.transpile.unsupported import Unsupported

FIX = "round it where it is computed, to at most 12 places, or cast its operands to float"
_MOST_PLACES = 12
"""Those of a value that was computed from one with lost digits."""
_NO_DIGITS = -38
_ROUNDINGS = ("ceil", "ceiling", "floor", "round", "sign", "trunc")
_PASSING_ON = (exp.Case, exp.Distinct, exp.If, exp.Paren)


def rounded_to(node: exp.Expr | None) -> int | None:
    """The places that are seen of it, or of what is computed from it; None for all."""
    return node.meta_get("rounded_to") if node else None


def is_rounded(node: exp.Expr | None) -> bool:
    return rounded_to(node) is not None


def mark_rounded(tree: exp.Expr) -> None:
    """Later passes merge equal expressions, so it takes all of them to be rounded."""
    numerics = [node for node in tree.walk() if _is_numeric(node) and not is_rounded(node)]
    found = [(node, _places_seen(node)) for node in numerics]
    shown = {node for node, places in found if places is None}
    for node, places in found:
        if node not in shown:
            node.meta["rounded_to"] = places
        elif node.is_number and (places_of(type_of(node)) or (0,))[0] > NUMERIC_PLACES:
            what = f"a number with more than {NUMERIC_PLACES} places"
            raise Unsupported(what, "shorten it", node)


def _is_numeric(node: exp.Expr) -> bool:
    datatype = type_of(node)
    return bool(datatype and datatype.name == "numeric")


def _places_seen(node: exp.Expr) -> int | None:
    most = NUMERIC_PLACES
    while (above := node.parent) and not isinstance(above, exp.Alias):
        datatype, call = type_of(above), as_call(above)
        if isinstance(above, (exp.Ordered, exp.Predicate)) or (datatype and datatype.is_float):
            return _NO_DIGITS
        if not (_is_numeric(above) or isinstance(above, _PASSING_ON)):
            return 0 if datatype and datatype.is_integer else None
        rounds = isinstance(above, exp.Cast) or (call and call.name in _ROUNDINGS)
        if rounds and (places := places_of(datatype)) and places[1] <= most:
            return places[1]
        if not isinstance(above, _PASSING_ON):
            most = _MOST_PLACES
        if (seen := rounded_to(above)) is not None and seen <= most:
            return seen
        node = above
    return None
