"""DuckDB's regular expressions, which are RE2's, in the syntax of Java."""

import re

from lineage.transpile.inline.expand_macros import Form, text_of
from lineage.transpile.quoting import text_literal

_REGEX_TOKEN = re.compile(
    r"\\[px]\{\w+\}|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^]\\])*\]|\{\d+(?:,\d*)?\}|.", re.S
)
_IN_CLASS = re.compile(r"\[:(\w+):\]|\\.|[][&]")
# Trino's classes know all of Unicode, so their members are spelt out.
_MEMBERS = {
    **dict.fromkeys((r"\d", "digit"), "0-9"),
    **dict.fromkeys((r"\s", "space"), r" \t-\r"),
    r"\v": r"\x0B",
    r"\w": "0-9A-Za-z_",
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1F\x7F",
    "lower": "a-z",
    "punct": r"!-/:-@\[-`{-~",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_JAVA = {
    **{name: f"[{_MEMBERS[name]}]" for name in (r"\d", r"\s", r"\v", r"\w")},
    **{name.upper(): f"[^{_MEMBERS[name]}]" for name in (r"\d", r"\s", r"\w")},
    "$": r"\z",
    "{": r"\{",
}


def _java(operand: str) -> str:
    """From RE2's syntax to Java's."""
    return "".join(map(_java_token, _REGEX_TOKEN.findall(text_of(operand))))


def _java_token(token: str) -> str:
    def member(found: re.Match[str]) -> str:
        return _MEMBERS.get(found[1] or found[0]) or "\\" + found[0][-1]

    is_class = token[0] == "[" and len(token) > 1
    return f"[{_IN_CLASS.sub(member, token[1:-1])}]" if is_class else _JAVA.get(token, token)


def _replacement(operand: str, shift: int) -> str:
    def escape(found: re.Match[str]) -> str:
        if found[1]:  # the backslash keeps a digit that follows out of the group's number
            return f"${int(found[1]) + shift}" + (f"\\{found[2]}" if found[2] else "")
        return r"\$" if found[0] == "$" else found[0]

    return re.sub(r"\\(\d)(\d?)|\\.|\$", escape, text_of(operand))


def _replace(_: str, pattern: str, new: str, every: str = "") -> str:
    """Java replaces every match, so a pattern for the first one starts at the beginning."""
    java, replacement = _java(pattern), _replacement(new, 0)
    if not every:
        java, replacement = rf"\A((?s:.*?))({java})", "$1" + _replacement(new, 2)
    return f"own.regexp_replace(a, {text_literal(java)}, {text_literal(replacement)})"


def _group(_: str, pattern: str, number: str) -> str:
    """A back reference tells a group that matched empty text from one that took no part."""
    java = _java(pattern)
    took_part = rf"\A(?>(?s:.*?)(?:{java}))" + f"\\{number}" * (number != "0")
    found = f"own.regexp_extract(a, {text_literal(java)}, c)"
    otherwise = f"CASE WHEN own.regexp_like(a, {text_literal(took_part)}) THEN '' END"
    return f"coalesce(nullif({found}, ''), {otherwise})"


def _extract(_: str, pattern: str, number: str = "0") -> str:
    found = f"own.regexp_extract(a, {text_literal(_java(pattern))}, {number})"
    return f"CASE WHEN a IS NOT NULL THEN coalesce({found}, '') END"


def _with_pattern(body: str, around: str = "{}") -> Form:
    return lambda _, pattern, *rest: body.format(text_literal(around.format(_java(pattern))))


FORMS: dict[str, Form] = {
    "regexp_matches": _with_pattern("own.regexp_like(a, {})"),
    "regexp_full_match": _with_pattern("own.regexp_like(a, {})", r"\A(?:{})\z"),
    "regexp_extract_all": _with_pattern("own.regexp_extract_all(a, {}, 0)"),
    "regexp_extract": _extract,
    "regexp_group": _group,
    "regexp_replace": _replace,
    "string_split_regex": _with_pattern("split_at_matches(a, {})"),
}
