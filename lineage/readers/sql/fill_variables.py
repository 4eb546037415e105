"""Filling the placeholders of templated scripts. Every line keeps its number."""

import re
from collections.abc import Mapping
from functools import cache, partial

from sqlglot import Dialect

from lineage.model.masking.secrets_in_text import HIDDEN
from lineage.sql.dialects import traits_of

SLICE = r"\[[^\[\]:'\n]*[\w)]\s*:\w+"
"""As in `a[1:n]`, where the colon starts no variable."""

_ARRAY = r"""'\{[^'{}]*\}'\s*::\s*\w+\[ | \b(?i:ANY|ALL)\s*\(\s*'\{[^'{}]*\}'"""
_BRACED = r"""
      \$\{(?:hivevar:|hiveconf:)?(?P<dollar>[\w.-]+)(?::-[^}\n]*)?\} | \$\((?P<sqlcmd>\w+)\)
    | \{\{-?[ ]*(?:\.?(?P<double>[\w.]+)|var\(['"](?P<call>\w+)['"]\))[ ]*-?\}\}
    | \{(?P<single>[^\W\d][\w.]*)\}
"""
_JINJA = re.compile(r"\{%[-+\s]*(if|for|set|macro)\s|\{\{[-\s]*[A-Za-z_][\w. ]*[|(\[~]")
_TESTED = r"\{%[-+\s]*(?:(?:el)?if(?:\s+not)?|for\s[\w, ]+\sin)\s+(?P<tested>[\w.]+)"
_AT = r"(?<![^\W_])(?<!@)@(?P<at>[^\W\d]\w*)\b"
_COLON = r"""(?<![^\W_])(?<![:\])'"}`]):(?P<quote>['"]?)(?P<colon>[^\W\d]\w*)(?P=quote)"""
_IN_STRING = rf"{_BRACED} | (?<![%.+-]|_(?=@\w+\.\w+')){_AT}(?!\.(?:com|org|net|edu|gov|io)\b)"
_BEFORE_TEXT, _AFTER_TEXT = re.compile(r"(?i)(\|\||IDENTIFIER\s*\()\s*$"), re.compile(r"\s*\|\|")
"""There, `:name` is a parameter, and stands for a string."""
_TYPE = r"""(?:(?:big|small|tiny)?int(?:eger)?|n?(?:var)?char|date(?:time\w*)?|time|bit|decimal
    |numeric|float|real|money|sysname|uniqueidentifier|(?:var)?binary|xml|table)\b"""
_DECLARED = rf"""(?ix)
      \b(?:DECLARE|LET)\s+[@:]?(\w+) | \bSET\s+@(\w+)\s*:?= | \bINTO\s+@(\w+)\s*[;,]
    | @(\w+)\s+(?!date\s*,|time\s*,){_TYPE} | (?<!CAST)[,(]\s*@(\w+)\s+AS\s+{_TYPE} | @(\w+)\s*:=
    | \bEXEC(?:UTE)?\s+[\w.\[\]]+\s+@(\w+)\s*=
"""


def filled(text: str, values: Mapping[str, str], dialect: str) -> str:
    """Only the names that are given. psql's own `:name` is left to its session.

    >>> filled("SELECT a[1:n], 'me@s' FROM @s.t_${n} LIMIT :n", {"s": "cdm", "n": "5"}, "spark")
    "SELECT a[1:n], 'me@s' FROM cdm.t_5 LIMIT 5"
    """
    if "{" in text:
        if _has_jinja(text, dialect):
            from lineage.readers.sql.render_jinja import rendered

            text = rendered(text, values, partial(_without_comments, dialect=dialect))
        defaults = {name: value.strip("'\"") for name, value in _DEFAULT.findall(text)}
        text, values = _DEFAULT.sub(_blank, text), defaults | dict(values)
    if not values:
        return text
    declared, has_session = _declared(text), traits_of(dialect).psql_commands

    def fill(use: re.Match[str], is_code: bool = False) -> str:
        form, name = use.lastgroup or "", use[use.lastgroup or 0]
        is_sqls_own = form in ("at", "colon") and name.lower() in declared
        if not form or name not in values or is_sqls_own or (form == "colon" and has_session):
            return use[0]
        quote = ""
        if form == "colon":
            before = use.string[max(use.start() - 40, 0) : use.start()]
            is_text = _BEFORE_TEXT.search(before) or _AFTER_TEXT.match(use.string, use.end())
            quote = use["quote"] or "'" * bool(is_text and not values[name].startswith("'"))
        return spelt(values[name], quote, is_code)

    def fill_part(part: re.Match[str]) -> str:
        if part["body"]:
            return part["tag"] + _parts(dialect).sub(fill_part, part["body"]) + part["tag"]
        if part["string"] or part["name"]:
            uses = f"{_BRACED}|{_AT}|{_COLON}" if part[0][0] == "`" else _IN_STRING
            return part[0][0] + re.sub(uses, fill, part[0][1:], flags=re.VERBOSE)
        return fill(part, is_code=True)

    return _with_branches_chosen(_parts(dialect).sub(fill_part, text))


def spelt(value: str, quote: str, is_code: bool = True) -> str:
    """On one line, in the quotes of `:'name'` or `:"name"`. A hidden secret is always a string."""
    quote = quote or "'" * (is_code and value == HIDDEN)
    return quote + re.sub(r"\r?\n", " ", value).replace(quote, quote * 2) + quote


def placeholders(text: str, dialect: str) -> list[str]:
    """The names that `filled` could be given, but for those in strings."""
    code = _without_strings(_without_comments(text, dialect), dialect)
    uses = re.finditer(f"{_BRACED}|{_AT}|{_COLON}|{_TESTED}", code, re.VERBOSE)
    others = _declared(text) | {"else", "end"}  # as in Go's templates
    return [n for n in dict.fromkeys(u[u.lastgroup or 0] for u in uses) if n.lower() not in others]


def _has_jinja(text: str, dialect: str) -> bool:
    """More than placeholders, and not only in strings."""
    return bool(_JINJA.search(text) and _JINJA.search(_without_strings(text, dialect)))


def _without_strings(text: str, dialect: str) -> str:
    return _parts(dialect).sub(lambda part: "''" if part["string"] else part[0], text)


def _without_comments(text: str, dialect: str) -> str:
    return _parts(dialect).sub(lambda part: " " if part["comment"] else part[0], text)


def _declared(text: str) -> set[str]:
    """The script's own variables and parameters."""
    return {"".join(names).lower() for names in re.findall(_DECLARED, text)}


@cache
def _parts(dialect: str) -> re.Pattern[str]:
    tokenizer = Dialect.get_or_raise(dialect).tokenizer_class
    escape = r"\\.|" * ("\\" in tokenizer.STRING_ESCAPES)
    marks = "|".join(re.escape(mark) for mark in tokenizer.COMMENTS if isinstance(mark, str))
    return re.compile(
        rf"""(?P<comment>(?:{marks})[^\n]*|/\*.*?\*/) | {SLICE} | {_ARRAY}
        | (?P<string>\b[eE]'(?:\\.|[^'\\])*'|'(?:{escape}[^'])*+'|"(?:{escape}[^"])*+")
        | (?P<name>`[^`\n]*`) | (?<![\w$])(?P<tag>\$\w*\$)(?P<body>.+?)(?P=tag)
        | {_BRACED} | {_AT} | {_COLON}""",
        re.VERBOSE | re.DOTALL,
    )


# OHDSI's SqlRender has `{DEFAULT @name = value}` and `{condition} ? {then} : {else}`.
_DEFAULT = re.compile(r"(?m)^[ \t]*\{DEFAULT\s+@(\w+)\s*=\s*([^{}]*?)\s*\}")
_BRANCH = re.compile(r"\{([^{}@]*)\}\s*\?\s*\{([^{}]*)\}(?:\s*:\s*\{([^{}]*)\}|(?!\s*:\s*\{))")


def _blank(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _with_branches_chosen(text: str) -> str:
    def chosen(branch: re.Match[str]) -> str:
        kept = 2 if _holds(branch[1]) else 3
        if branch[kept] is None:
            return _blank(branch)
        before = branch.string.count("\n", branch.start(), branch.start(kept))
        return (
            "\n" * before
            + branch[kept]
            + "\n" * branch.string.count("\n", branch.end(kept), branch.end())
        )

    count = text.count("?")
    while count:  # from the innermost outwards
        text, count = _BRANCH.subn(chosen, text)
    return text


def _holds(condition: str) -> bool:
    """
    >>> _holds('''(3.3 == "2.7" | 5 IN (4, 5)) & !false & 'a' != 'b' ''')
    True
    """

    def bare(word: str) -> str:
        return word.strip().strip("'\"")

    def is_true(test: str) -> bool:
        if sides := re.fullmatch(r"(?s)(.*?)(==|!=|<>)(.*)", test):
            return (bare(sides[1]) == bare(sides[3])) == (sides[2] == "==")
        word = bare(test).lower()
        return not is_true(word[1:]) if word[:1] == "!" else word not in ("false", "0", "")

    listed = re.compile(r"(?i)([^\s(&|]+)\s+IN\s*\(([^()]*)\)")
    condition = listed.sub(lambda m: str(bare(m[1]) in map(bare, m[2].split(","))), condition)
    while (inner := re.sub(r"\(([^()]*)\)", lambda m: str(_holds(m[1])), condition)) != condition:
        condition = inner
    return any(all(map(is_true, part.split("&"))) for part in condition.split("|"))
