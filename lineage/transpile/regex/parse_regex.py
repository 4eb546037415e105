"""Reading one of PostgreSQL's regular expressions into a tree."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, groupby
from string import ascii_letters, digits, hexdigits

from lineage.transpile.quoting import text_literal
from lineage.transpile.unsupported import Unsupported

_CODE_POINT = r"\\u[0-9A-Fa-f]{4}|\\U00(?:0[0-9A-Fa-f]|10)[0-9A-Fa-f]{4}"
_MEMBER = re.compile(rf"(\[:\w+:\]|{_CODE_POINT}|\\.|.)(?:-({_CODE_POINT}|\\.|.))?", re.DOTALL)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v"}
_LARGE: Mapping[str, Callable[[str], bool]] = {
    "alpha": lambda one: one.isalpha() or (one.isdecimal() and not one.isascii()),
    "lower": str.islower,
    "upper": str.isupper,
    "punct": lambda one: one.isprintable() and not (one.isalnum() or one.isspace()),
}
"""The classes whose members are in macros/letters.sql. These tests are right for `SAMPLES`."""
_ASCII = frozenset(map(chr, range(128)))
SAMPLES = _ASCII | set("éÉ中€\u2003\u0378")
"""A character of each kind that the classes tell apart."""


@dataclass(frozen=True)
class Characters:
    listed: frozenset[str] = frozenset()
    classes: frozenset[str] = frozenset()
    negated: bool = False

    def __contains__(self, one: str) -> bool:
        return (one in self.listed or any(_LARGE[n](one) for n in self.classes)) != self.negated

    def __invert__(self) -> "Characters":
        return replace(self, negated=not self.negated)

    def __or__(self, other: "Characters") -> "Characters":
        """Raises ValueError if no brackets could hold the result."""
        if not (self.negated or other.negated):
            return Characters(self.listed | other.listed, self.classes | other.classes)
        if not self.negated:
            return other | self
        left = Characters(classes=self.classes - other.classes)
        if (
            other.negated
            or (left.classes and other.classes)
            or any(c in left for c in other.listed)
        ):
            raise ValueError
        return Characters(frozenset(c for c in self.listed if c not in other), left.classes, True)

    def in_any_case(self) -> "Characters":
        """PostgreSQL adds a letter's upper and lower case, and no third form such as a final ς."""
        cases = (case for one in self.listed for case in (one, _upper(one), one.lower()[0]))
        classes = ("alpha" if name in ("lower", "upper") else name for name in self.classes)
        return Characters(frozenset(cases), frozenset(classes), self.negated)

    def source(self, *, for_ascii: bool = False) -> str:
        """In RE2's syntax, for `pattern_sql`."""
        listed, classes = self.listed, sorted(self.classes)
        if for_ascii:
            own = replace(self, negated=False)
            listed, classes = frozenset(one for one in _ASCII if one in own), []
        if not (listed or classes):
            return "." if self.negated else r"[^\x{0}-\x{10FFFF}]"
        if len(listed) == 1 and not (classes or self.negated) and min(listed).isprintable():
            return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", min(listed))
        named = "".join(f"\0{name}\0" for name in classes)
        return f"[{'^' * self.negated}{named}{_ranges(listed)}]"


def _of(listed: Iterable[str] = "", *classes: str) -> Characters:
    return Characters(frozenset(listed), frozenset(classes))


def _between(first: str, last: str) -> list[str]:
    return [chr(code) for code in range(ord(first), ord(last) + 1)]


_WIDE_SPACES = (
    "\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2008\u2009\u200a\u2028\u2029\u205f\u3000"
)
_CLASSES = {
    **{name: _of("", name) for name in _LARGE},
    "alnum": _of(digits, "alpha"),
    "blank": _of(" \t"),
    "cntrl": _of([*_between("\0", "\x1f"), *_between("\x7f", "\x9f")]),
    "digit": _of(digits),
    "space": _of(" \t\n\v\f\r" + _WIDE_SPACES),
    "word": _of(digits + "_", "alpha"),
    "xdigit": _of(hexdigits),
}
_SHORTHANDS = {"d": "digit", "s": "space", "w": "word"}
ANY, WORD = ~Characters(), _CLASSES["word"]


def read_characters(token: str, ignore_case: bool) -> Characters:
    """A character, an escape or brackets. Raises ValueError for what we do not read."""
    if token == ".":
        return ANY
    if token[0] != "[":
        found = _member(token)
        return found.in_any_case() if ignore_case else found
    if len(token) == 1 or re.search(r".\[[.=]", token):
        raise ValueError
    is_negated, found = token[1] == "^", Characters()
    for first, last in _MEMBER.findall(token[1 + is_negated : -1]):
        member = _range(first, last) if last else _member(first)
        found |= member.in_any_case() if ignore_case else member
    return ~found if is_negated else found


def _member(written: str) -> Characters:
    if len(written) > 2 and written[2:-2] in _CLASSES:
        return _CLASSES[written[2:-2]]
    letter = written.removeprefix("\\")
    if letter != written and letter.lower() in _SHORTHANDS:
        found = _CLASSES[_SHORTHANDS[letter.lower()]]
        return ~found if letter.isupper() else found
    return _of(_character(written))


def _range(first: str, last: str) -> Characters:
    if not (listed := _between(_character(first), _character(last))):
        raise ValueError
    return _of(listed)


def _character(written: str) -> str:
    if re.fullmatch(_CODE_POINT, written):
        return chr(int(written[2:], 16))
    letter = written.removeprefix("\\")
    if len(letter) != 1 or (letter != written and letter in ascii_letters + digits):
        if letter not in _CONTROLS:
            raise ValueError
        return _CONTROLS[letter]
    return letter


def _upper(one: str) -> str:
    return next((case for case in (one.upper(), one.title()) if len(case) == 1), one)


def _ranges(listed: Iterable[str]) -> str:
    def written(one: str) -> str:
        return "\\" * (one in r"\[]^-&") + one if one.isprintable() else rf"\x{{{ord(one):X}}}"

    runs = groupby(enumerate(sorted(listed)), lambda pair: ord(pair[1]) - pair[0])
    members = ([one for _, one in run] for _, run in runs)
    return "".join(
        f"{written(run[0])}-{written(run[-1])}" if run[2:] else "".join(map(written, run))
        for run in members
    )


def pattern_sql(source: str) -> str:
    """A constant expression, in which macros give the members of the large classes."""
    parts = enumerate(source.split("\0"))
    return " || ".join(f"lineage.class_{p}()" if at % 2 else text_literal(p) for at, p in parts)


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
