"""Templates: SQL with holes, which are filled with the finished SQL of the operands.

`$1` is the first operand and `$*` all of them. A filled template is a leaf of the tree.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

from sqlglot import exp

from lineage.sql.trees import without_parentheses
from lineage.sql.types.infer_type import STRINGS
from lineage.transpile.quoting import is_operation
from lineage.transpile.sql_text import is_lambda, replace_tokens, tokens

_BEFORE_VALUE = frozenset({"", "(", "[", ",", ":", "WHEN", "THEN", "ELSE", "DISTINCT"})
_AFTER_VALUE = frozenset({"", ")", "]", ",", "AS", "WHEN", "THEN", "ELSE", "END", "ORDER"})
_SIMPLE = (exp.Column, exp.Literal, exp.Null, exp.Boolean)


def constant(node: exp.Expr) -> str | None:
    """The text of a quoted literal."""
    node = without_parentheses(node)
    return node.name if node.is_string or isinstance(node, STRINGS) else None


def leaf(text: str, *, simple: bool = False) -> exp.Expr:
    """Finished SQL that needs no parentheses. A `simple` one costs nothing to repeat."""
    node = exp.Var(this=text)
    node.meta["simple"] = simple
    return node


def is_simple(node: exp.Expr) -> bool:
    return isinstance(node, _SIMPLE) or bool(node.meta_get("simple"))


def is_loose(node: exp.Expr) -> bool:
    """Whether it needs parentheses to be an operand."""
    return is_operation(node) or bool(node.meta_get("loose"))


def holes(count: int) -> list[str]:
    return [f"${number}" for number in range(1, count + 1)]


def _hole_number(token: str) -> int | None:
    return int(token[1:]) if token[0] == "$" and token[1:].isdecimal() else None


@lru_cache(maxsize=1024)
def within(outer: str, *inner: str) -> str:
    """One template applied to the results of others, each of which must be a term.

    >>> within("f($1, '$1', $2)", "g($2)")
    "f(g($2), '$1', $2)"
    """
    return replace_tokens(outer, dict(zip(holes(len(inner)), inner, strict=True)))


@lru_cache(maxsize=1024)
def hole_counts(template: str) -> Counter[int]:
    """How often the template names each operand."""
    return Counter(filter(None, map(_hole_number, tokens(template))))


@lru_cache(maxsize=1024)
def holes_in_lambda(template: str) -> set[int]:
    """The operands that are named after the start of a lambda, in DuckDB's or Spark's syntax."""
    found = tokens(template)
    start = next((at for at, token in enumerate(found) if token == "->" or is_lambda(token)), None)
    return set() if start is None else set(filter(None, map(_hole_number, found[start:])))


def repeated(template: str, operands: Sequence[exp.Expr]) -> list[int]:
    """The operands that the template would compute more than once, or inside a lambda."""
    return [
        number
        for number, count in hole_counts(template).items()
        if not is_simple(operands[number - 1])
        and (count > 1 or number in holes_in_lambda(template))
    ]


def substitute(
    template: str, operands: Sequence[exp.Expr], write: Callable[[exp.Expr], str]
) -> str:
    found, places = _hole_places(template)
    texts = list(found)
    for at, number, stands_alone in places:
        if number is None:
            texts[at] = ", ".join(map(write, operands))
        else:
            node = operands[number - 1]
            texts[at] = f"({write(node)})" if not stands_alone and is_loose(node) else write(node)
    return "".join(texts)


@lru_cache(maxsize=1024)
def _hole_places(template: str) -> tuple[list[str], list[tuple[int, int | None, bool]]]:
    found = tokens(template)
    places = (at for at, token in enumerate(found) if token == "$*" or _hole_number(token))
    return found, [(at, _hole_number(found[at]), _stands_alone(found, at)) for at in places]


def _stands_alone(found: list[str], at: int) -> bool:
    """Whether no operator is beside this token."""
    before, after = (
        next((token for token in side if not token.isspace()), "")
        for side in (reversed(found[:at]), found[at + 1 :])
    )
    return (before in _BEFORE_VALUE or is_lambda(before)) and after in _AFTER_VALUE
