"""Regular expressions, written so that every engine matches the same texts."""

import re
import string
import warnings
from collections.abc import Iterator

from lineage.model import LineageError
from lineage.model.refusals import SpecParseError
from lineage.readers.shapes import Word

_REPEAT = r"[*+?]|\{[0-9]+(?:,[0-9]*)?\}"
_TOKEN = re.compile(
    rf"\\.?|\[\^?\]?(?:\[:\w+:\]|\\.|[^]\\])*\]|\(\?(?:P?<[=!]?|.)?|(?:{_REPEAT})[?+]?|.", re.DOTALL
)
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r" \t\n\f\r"}
"""PostgreSQL's own classes depend on the server's locale."""
_MOST_REPEATS = 1000
_MOST_IN_POSTGRES = 255
_GROUPS = {
    "(": "a capturing group",
    "(?P<": "a named group",
    "(?<": "a named group",
    "(?=": "a lookahead",
    "(?!": "a lookahead",
    "(?<=": "a lookbehind",
    "(?<!": "a lookbehind",
    "(?>": "an atomic group",
}


def escaped(text: str) -> str:
    return "".join(f"\\{c}" if c in r"\.^$*+?()[]{}|" else c for c in text)


def portable(regex: Word) -> str:
    """The pattern of a rule. Raises SpecParseError, naming what is outside the portable subset."""
    tokens = _TOKEN.findall(regex)
    for token in tokens:
        if construct := _barred(token):
            raise _refusal(regex, f"{construct}, {token}")
    _compiled(regex)
    _check_anchors(regex, tokens)
    return _Rewriter(regex).rewritten(tokens)


def extracting(regex: Word, group: int) -> str:
    """Any pattern, with the wanted group as its only capturing one."""
    if group > _compiled(regex).groups:
        fix = "count the groups from 1, by their opening parentheses; 0 is the whole match"
        raise SpecParseError.of(f"this pattern has no group {group}", regex.at, fix)
    count, tokens = 0, []
    for token in _TOKEN.findall(re.sub(r"(?<!\\)\(\?P?<\w+>", "(", regex)):
        count += token == "("
        is_other = token == "(" and count != group
        tokens.append("(?:" if is_other else {r"\b": r"\y", r"\B": r"\Y"}.get(token, _plain(token)))
    return "".join(tokens)


def _compiled(regex: Word) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", regex))
    except (re.error, OverflowError, RecursionError) as error:
        message = f"this is not a regular expression: {error}"
        raise SpecParseError.of(message, regex.at, "correct it, in single quotes") from None


def _barred(token: str) -> str | None:
    if token[0] == "(" and token != "(?:":
        return _GROUPS.get(token, "an inline flag")
    if re.fullmatch(rf"(?:{_REPEAT})[?+]", token):
        return "a lazy quantifier" if token[-1] == "?" else "a possessive quantifier"
    if token == "{":
        return "a brace that is no quantifier"
    is_class = token[0] == "["
    if is_class and re.search(r".\[[:.=]", token):
        return "a POSIX class"
    allowed = string.punctuation + " tnrdws" + ("" if is_class else "DWS")
    for letter in re.findall(r"\\(.)", token, re.DOTALL):
        if letter not in allowed:
            return "a backreference" if letter.isdigit() else f"the escape \\{letter}"
    return None


def _check_anchors(regex: Word, tokens: list[str]) -> None:
    alternatives: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token == "(?:") - (token == ")")
        if token == "|" and not depth:
            alternatives.append([])
        else:
            alternatives[-1].append(token)
    for one in alternatives:
        if one[:1] != ["^"] or one[-1:] != ["$"] or {"^", "$"}.intersection(one[1:-1]):
            fix = (
                "open each top-level alternative with ^, close it with $, and use them nowhere else"
            )
            raise SpecParseError.of(
                "this pattern's anchors are missing or misplaced", regex.at, fix
            )


def _plain(token: str) -> str:
    if token == ".":
        return r"[^\n]"
    if token[0] == "[":
        return re.sub(r"\\(.)", lambda found: _CLASSES.get(found[1], found[0]), token)
    if token[0] == "\\" and token[1:].lower() in _CLASSES:
        return f"[{'^' * token[1].isupper()}{_CLASSES[token[1].lower()]}]"
    return token


class _Rewriter:
    def __init__(self, regex: Word) -> None:
        self._regex = regex

    def rewritten(self, tokens: list[str]) -> str:
        return self._sequence(iter(tokens))[0]

    def _sequence(self, tokens: Iterator[str]) -> tuple[str, int]:
        """Up to the end of a group: its text, and how often its most repeated part repeats."""
        parts: list[tuple[str, int]] = []
        for token in tokens:
            if token == ")":
                break
            if token == "(?:":
                inner, repeats = self._sequence(tokens)
                parts.append((f"(?:{inner})", repeats))
            elif re.fullmatch(_REPEAT, token):
                parts.append(self._repeated(*parts.pop(), token))
            else:
                parts.append((_plain(token), 0))
        return "".join(text for text, _ in parts), max((count for _, count in parts), default=0)

    def _repeated(self, atom: str, repeats: int, quantifier: str) -> tuple[str, int]:
        is_endless = quantifier in ("*", "+") or quantifier.endswith(",}")
        if repeats and is_endless:
            raise _refusal(self._regex, f"a nested quantifier, {quantifier} on a group with one")
        counts = [int(count) for count in re.findall("[0-9]+", quantifier)] or [1]
        least, most = counts[0], counts[-1]
        total = max(repeats, 1) * max(most, 1)
        if total > _MOST_REPEATS:
            raise _refusal(self._regex, f"more than {_MOST_REPEATS} repeats, {quantifier}")
        if most <= _MOST_IN_POSTGRES:
            return atom + quantifier, total
        text = "".join(f"{atom}{{{size}}}" for size in _chunks(least))
        text += "".join(f"{atom}{{0,{size}}}" for size in _chunks(most - least))
        return text + f"{atom}*" * is_endless, total


def _chunks(count: int) -> list[int]:
    return [min(count - done, _MOST_IN_POSTGRES) for done in range(0, count, _MOST_IN_POSTGRES)]


def _refusal(regex: Word, construct: str) -> LineageError:
    fix = r"keep to literals, classes, \d \w \s, greedy quantifiers, | and (?:...)"
    return SpecParseError.of(f"a portable pattern cannot hold {construct}", regex.at, fix)
