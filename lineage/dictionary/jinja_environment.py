"""The Jinja environment of templates/, and its filters. All that a template prints is escaped."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, Protocol, cast

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.ext import Extension
from jinja2.runtime import Context
from markupsafe import Markup, escape
from sqlglot import Dialect
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from lineage.dictionary.page_addresses import DEFAULT_SCHEMA
from lineage.graph import Node
from lineage.model.diagnostics import counted
from lineage.model.masking import masked_sql, masked_text
from lineage.model.quality import ROW_ID

NOTHING = Markup()
_WEB_ADDRESS = re.compile(r"""(https?://[^\s<>"]*[^\s<>"'.,;:!?)])""", re.IGNORECASE)


def section(template: str, macro: str) -> Callable[..., Markup]:
    """A section that is one macro, and needs no Python of its own."""
    return lambda *arguments: getattr(macros(template), macro)(*arguments)


class Macros(Protocol):
    def __getattr__(self, name: str) -> Callable[..., Markup]: ...


@cache
def macros(template: str) -> Macros:
    """The macros of templates/NAME.html."""
    return cast(Macros, environment().get_template(f"{template}.html").module)


class _OneLine(Extension):
    """Drops the templates' line breaks and indentation: on 45,000 pages, they add up."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(r"\n\s*", " ", re.sub(r"(?<=[>}])\n\s*(?=[<{])|\n$", "", source))


class _PlainCalls(Context):
    """Jinja asks at every call whether the function wants its context. None of ours does."""

    def call(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        named.pop("_loop_vars", None)
        return function(*arguments, **named)


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("lineage.templates", "."),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=[_OneLine],
    )
    # Jinja's own lookup falls back to items, which no template here needs, and is far slower.
    jinja.getattr = getattr  # type: ignore[method-assign, assignment]
    jinja.context_class = _PlainCalls
    jinja.filters.update(prose=_prose, sql=highlight, summary=summary, masked=masked_sql)
    jinja.filters.update(counted=counted, number="{:,}".format, percent=_percent)
    jinja.globals.update(Node=Node, ROW_ID=ROW_ID, DEFAULT_SCHEMA=DEFAULT_SCHEMA)
    return jinja


@lru_cache(maxsize=4096)
def _prose(text: str) -> Markup:
    """Users' text, as text. Blank lines part it, and only web addresses become links."""
    pieces = [
        f'<a href="{escape(piece)}" rel="noreferrer">{escape(piece)}</a>'
        if place % 2
        else re.sub(r"\n\s*\n", "<br><br>", escape(piece))
        for place, piece in enumerate(_WEB_ADDRESS.split(masked_text(text).strip()))
    ]
    return Markup("".join(pieces))


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def summary(text: str, most: int = 200) -> str:
    """The start of a text, on one line."""
    line = " ".join(masked_text(text).split())
    return line if len(line) <= most else f"{line[:most].rsplit(' ', 1)[0]}…"


_LONGEST = 120_000
"""Longer SQL stays uncoloured, which keeps its page small."""


@lru_cache(maxsize=4096)
def highlight(sql: str, dialect: str) -> Markup:
    try:
        tokens = Dialect.get_or_raise(dialect).tokenize(sql) if len(sql) <= _LONGEST else []
    except TokenError:
        tokens = []
    parts: list[str] = []
    done = 0
    for token in tokens:
        end = token.end + 1
        if token.start >= done and (
            style := _style(token, sql[token.start : end], sql[end : end + 1])
        ):
            text = escape(sql[token.start : end])
            parts += escape(sql[done : token.start]), f'<span class="{style}">{text}</span>'
            done = end
    return Markup("".join((*parts, escape(sql[done:]))))


def _style(token: Token, text: str, following: str) -> str:
    kind = token.token_type
    if kind is TokenType.NUMBER:
        return "number"
    if kind.name.endswith("STRING"):
        return "string"
    if kind is TokenType.IDENTIFIER or not text[:1].isalpha():
        return ""
    if following == "(":
        return "call"
    # Unquoted names are in lower case, and sqlglot writes keywords in upper case.
    return "keyword" if text.isupper() else ""
