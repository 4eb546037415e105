"""Reading one of PostgreSQL's regular expressions into a tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting.character_sets import Characters, read_characters

TOKEN = re.compile(
    r"\\.?|\[\^?+\]?+(?:\[:\w+:\]|\\.|[^]\\])*\]|\(\?.?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|\{\d|.",
    re.DOTALL,
)
_QUANTIFIER = re.compile(r"(?:([*+?])|\{(\d+)(,?)(\d*)\})(\??)")
_BOUNDS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_MOST_REPEATS = 255
_ANCHORS = {"^": "^", r"\A": "^", "$": "$", r"\Z": "$", r"\y": r"\b", r"\Y": r"\B"}
BOUNDARIES = (r"\b", r"\B")


@dataclass(frozen=True)
class Group:
    branches: "tuple[tuple[Node, ...], ...]"
    number: int = 0
    """Of one that captures."""


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None
    is_lazy: bool | None
    """None for `{3}`, which leaves that to its body."""


Node = Characters | Group | Repeat | str
"""A string is an anchor, as RE2 writes it."""


def refusal(pattern: str, why: str, fix: str = "") -> Unsupported:
    return Unsupported(f"the regular expression '{pattern}' ({why})", fix)


def parse(pattern: str, ignore_case: bool) -> Group:
    rest = pattern.removeprefix("(?i)")
    numbers, any_case = count(1), ignore_case or rest != pattern
    opened: list[tuple[int, list[list[Node]]]] = [(0, [[]])]
    for token in TOKEN.findall(rest):
        branches = opened[-1][1]
        try:
            if token in ("(", "(?:"):
                opened.append((next(numbers) if token == "(" else 0, [[]]))
            elif token == ")":
                group = _group(*opened.pop())
                opened[-1][1][-1].append(group)
            elif token == "|":
                branches.append([])
            elif found := _QUANTIFIER.fullmatch(token):
                branches[-1].append(_repeat(branches[-1].pop(), found))
            else:
                branches[-1].append(_ANCHORS.get(token) or read_characters(token, any_case))
        except (IndexError, ValueError):
            raise refusal(pattern, f"it has {token}") from None
    if len(opened) > 1:
        raise refusal(pattern, "its parentheses do not pair")
    return _group(*opened[0])


def _group(number: int, branches: list[list[Node]]) -> Group:
    return Group(tuple(map(tuple, branches)), number)


def _repeat(body: Node, quantifier: re.Match[str]) -> Repeat:
    sign, low, comma, high, lazy = quantifier.groups()
    least, most = _BOUNDS.get(sign) or (int(low), None if comma and not high else int(high or low))
    highest = least if most is None else most
    if isinstance(body, (Repeat, str)) or not least <= highest <= _MOST_REPEATS:
        raise ValueError
    return Repeat(body, least, most, bool(lazy) if sign or comma else None)


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Repeat):
        yield from walk(node.body)
    elif isinstance(node, Group):
        yield from (inner for branch in node.branches for part in branch for inner in walk(part))


def captures(node: Node) -> set[int]:
    return {part.number for part in walk(node) if isinstance(part, Group) and part.number}


def can_be_empty(node: Node) -> bool:
    if isinstance(node, Group):
        return any(all(map(can_be_empty, branch)) for branch in node.branches)
    if isinstance(node, Repeat):
        return not node.least or can_be_empty(node.body)
    return isinstance(node, str)
