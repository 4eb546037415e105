"""The one reader of the SQL text that this package writes: templates, macros and finished operands.

Everything else looks at its tokens or its brackets, so a user's text in quotes is never taken for
SQL. A dotted name is one token, and so are a hole (`$1`, `$*`, `$type`) and the head of a lambda.

>>> tokens("f(t.a,'$1')+$1")
['f', '(', 't.a', ',', "'$1'", ')', '+', '$1']
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from lineage.transpile.quoting import QUOTED

_WORD = r'\w+|"(?:[^"]|"")*"'
_NAME = rf"\$(?:\d+|\*|type)|(?:{_WORD}|\.)+"
_TOKEN = re.compile(rf"lambda [\w, ]+:|{_NAME}|{QUOTED}|->|//|\s+|.")
_CLOSING = {"(": ")", "[": "]", "{": "}"}


def tokens(text: str) -> list[str]:
    """Joined, they give the text again."""
    return _TOKEN.findall(text)


def is_name(token: object) -> bool:
    """Whether it is a word, a dotted name, a number or a hole."""
    if not isinstance(token, str) or not token or is_lambda(token):
        return False
    return token[0].isalnum() or token[0] in '_."$'


def split_name_token(token: str) -> tuple[str, str]:
    """Its first word, and the rest. The first is empty if the token starts with no word."""
    first = re.match(_WORD, token)
    return (first[0], token[first.end() :]) if first else ("", token)


def is_lambda(token: object) -> bool:
    return isinstance(token, str) and token.startswith("lambda ")


def lambda_variables(token: str) -> list[str]:
    return token.removeprefix("lambda ").removesuffix(":").replace(",", " ").split()


def has_query(text: str) -> bool:
    return "SELECT" in tokens(text)


@lru_cache(maxsize=1024)
def called_names(text: str) -> Sequence[str]:
    return [name for name, after in pairwise(tokens(text)) if after == "(" and is_name(name)]


def replace_tokens(text: str, new: Mapping[str, str]) -> str:
    return "".join([new.get(token, token) for token in tokens(text)])


def replace_quoted(text: str, new: Callable[[str], str]) -> str:
    """Each quoted text and each quoted name, which `new` is given with its quotes."""
    return re.sub(QUOTED, lambda found: new(found[0]), text)


def outer_tokens(text: str) -> list[str]:
    """Those outside all brackets."""
    depth, outside = 0, []
    for token in tokens(text):
        if token in ("(", "[", ")", "]"):
            depth += 1 if token in _CLOSING else -1
        elif not depth:
            outside.append(token)
    return outside


@lru_cache(maxsize=1024)
def is_term(text: str) -> bool:
    """Whether it has no operator outside its brackets, and so needs no parentheses."""
    outside = outer_tokens(text)
    if outside[:1] == ["CASE"]:
        return "END" in outside and outside.index("END") == len(outside) - 1
    return all(is_name(token) or token[0] == "'" for token in outside)


class Brackets(NamedTuple):
    opening: str
    parts: "list[list[Piece]]"
    """What the commas separate."""


Piece = str | Brackets


def parse(text: str) -> list[list[Piece]]:
    """The tokens between the text's commas, with those in brackets nested."""
    return _parts(iter(tokens(text)))


def _parts(remaining: Iterator[str]) -> list[list[Piece]]:
    parts: list[list[Piece]] = [[]]
    for token in remaining:
        if token in (")", "]", "}"):
            break
        if token == ",":
            parts.append([])
        else:
            parts[-1].append(Brackets(token, _parts(remaining)) if token in _CLOSING else token)
    return parts


NewCall = Callable[[str, list[str]], str | None]
"""From a call's name and operands to its new text. None keeps the call."""


def replace_calls(text: str, new: NewCall, opening: str = "(") -> str:
    """From the inside out.

    >>> replace_calls("f(g(1, 2))", lambda name, operands: operands[1] if name == "g" else None)
    'f(2)'
    """
    return ",".join(written(part, new, opening) for part in parse(text))


def written(pieces: Sequence[Piece], new: NewCall | None = None, opening: str = "(") -> str:
    """The text of parsed pieces."""
    texts: list[str] = []
    for before, piece in pairwise(("", *pieces)):
        if isinstance(piece, str):
            texts.append(piece)
            continue
        operands = [written(part, new, opening) for part in piece.parts]
        is_call = piece.opening == opening and is_name(before)
        if new and is_call and (call := new(str(before), list(map(str.strip, operands)))):
            texts[-1] = call
        else:
            texts.append(piece.opening + ",".join(operands) + _CLOSING[piece.opening])
    return "".join(texts)
