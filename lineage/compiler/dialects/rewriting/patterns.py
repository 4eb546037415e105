"""PostgreSQL's regular expressions in the syntax of RE2, which DuckDB uses."""

import re
from dataclasses import dataclass
from itertools import combinations

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting.templates import text_literal

_TOKEN = re.compile(
    r"\\.?|\[\^?\]?(?:\[:\w+:\]|\\.|[^]\\])*\]|\(\?.?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|.", re.DOTALL
)
_QUANTIFIER = re.compile(r"[*+?]|\{\d")
_SAME_ESCAPES = "dDsSwWnrtfvA"
_OTHER_ESCAPES = {"y": r"\b", "Y": r"\B", "Z": r"\z"}
_CLASSES = set("alpha alnum digit lower upper space blank punct xdigit cntrl".split())


@dataclass(frozen=True)
class Pattern:
    written: str
    source: str
    groups: int
    every: bool

    @property
    def sql(self) -> str:
        return text_literal(self.source.replace("\n", r"\n"))

    def must_advance(self) -> None:
        """The engines move on differently after an empty match."""
        plain = re.sub(r"\[:\w+:\]|\\[bB]", lambda m: "x" * (m[0][0] == "["), self.source)
        if re.search(plain.replace(r"\z", "$"), ""):
            raise _refusal(self.written, "it can match empty text", "use + in place of *")


def _refusal(pattern: str, why: str, fix: str = "") -> Unsupported:
    return Unsupported(f"the regular expression '{pattern}' ({why})", fix)


def translate(pattern: str, ignore_case: bool, *, extracts: bool, every: bool = False) -> Pattern:
    """With `extracts` it matters what is matched, and not only whether something is."""
    rest = pattern.removeprefix("(?i)")
    flags = "is" if ignore_case or rest != pattern else "s"
    tokens = _TOKEN.findall(rest)
    if extracts:
        _check_choices(pattern, tokens)
    source = "".join(_token(pattern, token) for token in tokens)
    return Pattern(pattern, f"(?{flags}){source}", tokens.count("("), every)


def _token(pattern: str, token: str) -> str:
    if token[0] == "\\":
        letter = token[1:]
        if not letter or (letter.isalnum() and letter not in (*_SAME_ESCAPES, *_OTHER_ESCAPES)):
            raise _refusal(pattern, f"it has {token}")
        return _OTHER_ESCAPES.get(letter) or (token if letter.isascii() else letter)
    if token.startswith("(?") and token != "(?:":
        raise _refusal(pattern, f"it has {token}")
    if token[0] == "[":
        escapes = set(re.findall(r"\\(\w)", token.replace("\\\\", "")))
        classes = set(re.findall(r"\[:(\w+):\]", token))
        if (
            escapes - set(_SAME_ESCAPES)
            or classes - _CLASSES
            or re.search(r".\[[.=]|:[<>]:", token)
        ):
            raise _refusal(pattern, f"it has {token}")
    return token


def _check_choices(pattern: str, tokens: list[str]) -> None:
    """PostgreSQL takes the longest alternative and RE2 the first, so at most one may fit."""
    laziness = {len(t) > 1 and t.endswith("?") for t in tokens if _QUANTIFIER.match(t)}
    if len(laziness) > 1:
        raise _refusal(pattern, "it mixes greedy and lazy repeats", "use a class such as [^,]*")
    groups: list[list[list[str]]] = [[[]]]
    for token in [*tokens, ")"]:
        if not groups:
            raise _refusal(pattern, "its parentheses do not pair")
        if token in ("(", "(?:"):
            groups[-1][-1].append(token)
            groups.append([[]])
        elif token == "|":
            groups[-1].append([])
        elif token != ")":
            groups[-1][-1].append(token)
        elif not all(_exclude(*pair) for pair in combinations(groups.pop(), 2)):
            fix = "start each alternative with other characters, or put the longer word first"
            raise _refusal(pattern, "its alternatives may overlap", fix)


def _exclude(first: list[str], second: list[str]) -> bool:
    """Whether the second alternative can never match more than the first, where that one does."""
    if first[:1] == ["^"] and second[-1:] == ["$"] and first[1:] == second[:-1]:
        return True
    for at, token in enumerate(first):
        if at == len(second):
            return True
        ahead = [*first[at : at + 2], *second[at : at + 2]]
        if any(t[0] in "(*?{" for t in ahead) or {token, second[at]} & {"^", "$", "+"}:
            return False
        if token != second[at]:
            return not _characters(token) & _characters(second[at])
    return len(first) == len(second)


def _characters(token: str) -> set[str]:
    sample = "".join(map(chr, range(256))) + token
    if "[:" in token or token[1:] in _OTHER_ESCAPES:
        return set(sample)
    try:
        return set(re.findall(token, sample, re.IGNORECASE | re.DOTALL))
    except re.error:
        return set(sample)


def replacement(text: str, groups: int) -> str:
    def escape(found: re.Match[str]) -> str:
        if found[1] in ("&", "\\"):
            return r"\0" if found[1] == "&" else found[0]
        if found[1] and found[1] in "123456789":
            return found[0] if int(found[1]) <= groups else ""
        return "\\" + found[0]

    return re.sub(r"\\(.?)", escape, text, flags=re.DOTALL)


def from_similar(pattern: str) -> str:
    """The regular expression that SIMILAR TO means."""
    wildcards = {"%": ".*", "_": ".", ".": r"\.", "^": r"\^", "$": r"\$"}
    return "^(?:" + "".join(wildcards.get(token, token) for token in _TOKEN.findall(pattern)) + ")$"
