"""Regular expressions, written so that every engine matches the same texts."""

import re
import string
import warnings
from collections.abc import Iterator

from lineage.model import LineageError
from lineage.model.error_classes import SpecParseError
from lineage.readers.yaml.key_schema import Word

_REPEAT = r"[*+?]|\{[0-9]+(?:,[0-9]*)?\}"
_TOKEN = re.compile(
    r"\\.?|\[\^?+\]?+(?:\[:\w+:\]|\\.|[^]\\])*+\]"
    rf"|\(\?(?:P?<\w+>|<[=!]|i\)|.)?|(?:{_REPEAT})[?+]?|.",
    re.DOTALL,
)
_MEMBER = re.compile(r"(\[:\w+:\]|\\.|.)(?:-(\\.|.))?", re.DOTALL)
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r" \t\n\f\r"}
"""PostgreSQL's own classes depend on the server's locale."""
_NAMED_GROUP = re.compile(r"\(\?P?<\w+>")
_BOUNDARIES = {r"\b": r"\y", r"\B": r"\Y"}
_LONGEST = 10_000
_MOST_REPEATS = 1000
_MOST_IN_POSTGRES = 255
_GROUPS = {
    "(": "a capturing group",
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
    tokens = _tokens(regex)
    for token in tokens:
        if construct := _barred(token):
            raise _refusal(regex, f"{construct}, {token}")
    _compiled(regex)
    _check_anchors(regex, tokens)
    return _sequence(regex, iter(tokens))[0]


def extracting(regex: Word, group: int) -> str:
    """A pattern that may match anywhere, with the wanted group as its only capturing one."""
    written = _tokens(regex)
    if group > _compiled(regex).groups:
        fix = "count the groups from 1, by their opening parentheses; 0 is the whole match"
        raise SpecParseError.of(f"this pattern has no group {group}", regex.at, fix)
    count, tokens = 0, []
    for at, token in enumerate(written):
        if construct := _barred_anywhere(token) if at or token != "(?i)" else None:
            fix = "keep to literals, classes, anchors, groups, | and quantifiers"
            raise SpecParseError.of(f"a pattern cannot hold {construct}, {token}", regex.at, fix)
        if token == "(" or _NAMED_GROUP.fullmatch(token):
            count += 1
            tokens.append("(" if count == group else "(?:")
        else:
            tokens.append(_BOUNDARIES.get(token) or _plain(token))
    return "".join(tokens)


def _barred_anywhere(token: str) -> str | None:
    """What some engine would refuse, or read in another way, once the run is under way."""
    if re.fullmatch(_REPEAT + "[?]?", token):
        is_long = any(int(count) > _MOST_IN_POSTGRES for count in re.findall("[0-9]+", token))
        return f"more than {_MOST_IN_POSTGRES} repeats" if is_long else None
    is_group = token in ("(", "(?:") or _NAMED_GROUP.fullmatch(token)
    is_allowed = is_group or token in (*_BOUNDARIES, r"\A", r"\Z") or "[:" in token[1:]
    return None if is_allowed else _barred(token)


def _tokens(regex: Word) -> list[str]:
    if len(regex) > _LONGEST:
        message = f"this pattern is longer than {_LONGEST:,} characters"
        raise SpecParseError.of(message, regex.at, "shorten it; list whole values under in_set")
    # To DuckDB, {02} is no count but four characters.
    tokens = _TOKEN.findall(regex)
    return [re.sub(r"\b0+(?=[0-9])", "", one) if one[0] == "{" else one for one in tokens]


def _compiled(regex: Word) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", regex))
    except (re.error, OverflowError, ValueError, RecursionError) as error:
        message = f"this is not a regular expression: {error}"
        raise SpecParseError.of(message, regex.at, "correct it, in single quotes") from None


def _barred(token: str) -> str | None:
    if _NAMED_GROUP.fullmatch(token):
        return "a named group"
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
            raise SpecParseError.of(
                "this pattern's anchors are missing or misplaced",
                regex.at,
                "open each top-level alternative with ^, close it with $, and use no others",
            )


def _plain(token: str) -> str:
    if token == ".":
        return r"[^\n]"
    if token[0] == "[" and token != "[":
        opening = "[^" if token[1] == "^" else "["
        return opening + _MEMBER.sub(_member, token[len(opening) : -1]) + "]"
    if token[0] == "\\" and token[1:].lower() in _CLASSES:
        return f"[{'^' * token[1].isupper()}{_CLASSES[token[1].lower()]}]"
    return token


def _member(found: re.Match[str]) -> str:
    """Escaped, since the engines read a bare `-`, `[` or `&&` in a class in their own ways."""
    ends = (end for end in found.groups() if end)
    return "-".join(
        _CLASSES.get(end[1:], end) if end[1:] else "\\" * (end in "[]^-&") + end for end in ends
    )


def _sequence(regex: Word, tokens: Iterator[str]) -> tuple[str, int]:
    """Up to the end of a group: its text, and how often its most repeated part repeats."""
    parts: list[tuple[str, int]] = []
    for token in tokens:
        if token == ")":
            break
        if token == "(?:":
            inner, repeats = _sequence(regex, tokens)
            parts.append((f"(?:{inner})", repeats))
        elif re.fullmatch(_REPEAT, token):
            parts.append(_repeated(regex, *parts.pop(), token))
        else:
            parts.append((_plain(token), 0))
    return "".join(text for text, _ in parts), max((count for _, count in parts), default=0)


def _repeated(regex: Word, atom: str, repeats: int, quantifier: str) -> tuple[str, int]:
    is_endless = quantifier in ("*", "+") or quantifier.endswith(",}")
    if repeats and is_endless:
        raise _refusal(regex, f"a nested quantifier, {quantifier} on a group with one")
    counts = [int(count) for count in re.findall("[0-9]+", quantifier)] or [1]
    least, most = counts[0], counts[-1]
    total = max(repeats, 1) * max(most, 1)
    if total > _MOST_REPEATS:
        raise _refusal(regex, f"more than {_MOST_REPEATS} repeats, {quantifier}")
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
