"""How deep SQL may nest.

sqlglot and our own passes recurse over a tree. What passes these checks fits, in every later
step, into the recursion limit of `our_settings`. So only parsing has to refuse anything.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import accumulate
from typing import TypeVar

from sqlglot import TokenType, exp

from lineage.model import LineageError, Location, fault
from lineage.sql.parse.tokens import BRACKETS, QUOTED, Tokens

_Result = TypeVar("_Result")

MOST_BRACKETS = 750
MOST_LEVELS = 1500

_CHAINS = (exp.And, exp.Or, exp.Add, exp.Sub, exp.Mul, exp.DPipe, exp.SetOperation)
"""Every pass goes along a chain of one of these in a loop."""
_SUBSCRIPT_SIGNS = set(TokenType) - {TokenType.DOT, TokenType.NUMBER, TokenType.VAR, *QUOTED}
_STACK_PER_TOKEN = 1024
_TOKENS_ON_ANY_STACK = 2000


def too_deep(at: Location, further_fix: str = "") -> LineageError:
    return fault("this SQL is nested too deeply", at, f"split it into CTEs or views{further_fix}")


def check_brackets(tokens: Tokens, at: Location) -> None:
    """Raises LineageError."""
    if len(tokens) <= 2 * MOST_BRACKETS:
        return
    kinds = [token.token_type for token in tokens]
    if max(accumulate(filter(None, map(BRACKETS.get, kinds))), default=0) > MOST_BRACKETS:
        raise too_deep(at)
    # For each subscript of `a[1].b[2]`, sqlglot walks all those before it.
    if kinds.count(TokenType.L_BRACKET) > MOST_BRACKETS:
        signs = "".join(token.text for token in tokens if token.token_type in _SUBSCRIPT_SIGNS)
        if "[]" * MOST_BRACKETS in signs:
            raise too_deep(at)


def is_shallow(nodes: list[exp.Expr]) -> bool:
    """Whether a tree, given as all its nodes with the root first, is within MOST_LEVELS."""
    counts = Counter(map(type, nodes))
    if sum(_levels(kind) * count for kind, count in counts.items()) <= MOST_LEVELS:
        return True
    stack = [(nodes[0], 0)]
    while stack:
        node, depth = stack.pop()
        kind: type = type(node)
        if not (isinstance(node, _CHAINS) and node.arg_key == "this" and type(node.parent) is kind):
            depth += _levels(kind) + len(node.args.get("joins") or ())
        if depth > MOST_LEVELS:
            return False
        stack += [(child, depth) for child in node.iter_expressions()]
    return True


@cache
def _levels(kind: type) -> int:
    """About how many frames a pass needs for such a node."""
    if issubclass(kind, (exp.Column, exp.Identifier, exp.Literal)):
        return 0
    if issubclass(kind, (exp.Select, exp.Values)):
        return 10
    if issubclass(kind, (exp.Dot, exp.SetOperation, exp.Tuple)):
        return 5
    if issubclass(kind, _CHAINS):
        return 1
    if issubclass(kind, exp.Func):
        return 5
    return 2 if issubclass(kind, (exp.Binary, exp.Predicate)) else 1


def with_stack_for(tokens: Tokens, parse: Callable[[], _Result]) -> _Result:
    """Give a long statement a stack that no order of its tokens can overflow.

    The compiled parser recurses in C, on words as well as on brackets, where Python does not count
    the depth. An overflow would end the process.
    """
    if len(tokens) <= _TOKENS_ON_ANY_STACK:
        return parse()
    import threading
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        usual = threading.stack_size((8 + (len(tokens) * _STACK_PER_TOKEN >> 20)) << 20)
        try:
            parsed = pool.submit(parse)
        finally:
            threading.stack_size(usual)
        return parsed.result()
