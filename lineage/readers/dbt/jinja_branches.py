"""A model's Jinja as pieces, each with the conditions around it. Nothing is rendered."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lineage.readers.dbt.manifest_format import JINJA_TAG

ASIDE = re.compile(r"\{#.*?#\}|\{\{[-\s]*config\s*\(.*?\)[-\s]*\}\}", re.DOTALL)
"""Comments, and the config with its hooks."""
_QUOTED_OR_SPACE = re.compile(r"""('[^']*'|"[^"]*")|(?:--[^\n]*|/\*.*?\*/|\s)+""", re.DOTALL)
_KEYWORD = re.compile(r"\{%[-+\s]*(\w+)")
_WORD = re.compile(r"\w")


class Piece(NamedTuple):
    conditions: str
    text: str
    """A tag, or the SQL between two, without layout and comments."""

    @property
    def is_sql(self) -> bool:
        return not JINJA_TAG.match(self.text)


def pieces(code: str) -> Iterator[Piece]:
    """All but its comments and its call of `config`."""
    conditions: list[str] = []
    for part in JINJA_TAG.split(ASIDE.sub("", code)):
        keyword, text = found[1] if (found := _KEYWORD.match(part)) else "", bare(part)
        if keyword == "if":
            conditions.append(text)
        elif keyword in ("elif", "else", "endif") and conditions:
            conditions[-1:] = [] if keyword == "endif" else [conditions[-1] + text]
        elif text:
            yield Piece("".join(conditions), text)


def bare(sql: str) -> str:
    """
    >>> bare("select a ,  'b  c' -- why\\n from t")
    "select a,'b  c'from t"
    """

    def kept(found: re.Match[str]) -> str:
        start, end = found.span()
        parts_words = start and _WORD.match(sql, start - 1) and _WORD.match(sql, end)
        return found[1] or " " * bool(parts_words)

    return _QUOTED_OR_SPACE.sub(kept, sql)
