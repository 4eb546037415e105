"""SQLMesh parses every statement as Jinja, though it renders none. Users' text must survive."""

import re

from jinja2 import Environment, TemplateSyntaxError

from lineage.compiler.dialects.rewriting.templates import QUOTED

_QUOTES = rf"\b[eE]'(?:[^'\\]|\\.|'')*'|{QUOTED}"
_OPENING = re.compile(r"(?<=\{)(?=[{%#])")
_MACRO = re.compile(
    r"@([@{]|(start|end|latest|execution|this|runtime|model|default|engine)_|gateway|snapshot)",
    re.IGNORECASE,
)


def with_parted_braces(sql: str) -> str:
    """Cut each string between the two characters of a Jinja tag.

    >>> with_parted_braces("SELECT 'a {% b'")
    "SELECT ('a {' || '% b')"
    """

    def parted(found: re.Match[str]) -> str:
        if found[0].startswith('"') or not _OPENING.search(found[0]):
            return found[0]
        prefix = found[0].partition("'")[0]
        return "(" + _OPENING.sub(f"' || {prefix}'", found[0]) + ")"

    return re.sub(_QUOTES, parted, sql, flags=re.DOTALL)


def is_misread(name: str) -> bool:
    """Whether SQLMesh would replace a part of this name, or fail to parse it."""
    try:
        if _OPENING.search(name):
            Environment().parse(name)
    except TemplateSyntaxError:
        return True
    return bool(_MACRO.search(name))
