"""The Jinja environment of templates/, and its filters. All that a template prints is escaped."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from typing import Any, Protocol, cast

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from jinja2.ext import Extension
from jinja2.runtime import Context, Macro
from markupsafe import Markup, escape

from lineage.dictionary.markdown_text import prose, summary, web_link
from lineage.dictionary.page_addresses import DEFAULT_SCHEMA
from lineage.graph import Node
from lineage.model.diagnostics import counted
from lineage.model.masking import masked_sql, masked_text
from lineage.model.quality import ROW_ID

NOTHING = Markup()
as_html: Callable[[str], Markup] = partial(str.__new__, Markup)
"""As `Markup`, without its checks, which a large site would make 300,000 times."""


def section(template: str, macro: str) -> Callable[..., Markup]:
    """A section that is one macro, and needs no Python of its own."""
    return lambda *arguments: getattr(macros(template), macro)(*arguments)


class Macros(Protocol):
    def __getattr__(self, name: str) -> Callable[..., Markup]: ...


@cache
def macros(template: str) -> Macros:
    """The macros of templates/NAME.html."""
    return cast(Macros, environment().get_template(f"{template}.html").module)


@lru_cache(maxsize=50_000)
def escaped(text: str) -> str:
    return str(escape(text))


def joined(parts: Iterable[Markup]) -> Markup:
    """Parts that are HTML already. `join` would escape each of them again."""
    return as_html("".join(parts))


def _printed(value: object) -> str:
    """As Jinja's own `escape`, which makes a new Markup of each of a million values."""
    if type(value) is Markup:
        return value
    return escaped(value) if type(value) is str else escape(value)


class _OneLine(Extension):
    """Drops the templates' line breaks and indentation: on 45,000 pages, they add up."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(r"\n\s*", " ", re.sub(r"(?<=[>}])\n\s*(?=[<{])|\n$", "", source))


class _PlainCalls(Context):
    """Jinja asks at every call whether the function wants its context. None of ours does."""

    def call(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        named.pop("_loop_vars", None)
        return function(*arguments, **named)


class _PlainMacro(Macro):
    """Most calls give each argument in order, and so need none of Jinja's matching."""

    def __call__(self, *given: Any, **named: Any) -> str:
        if named or len(given) != len(self.arguments) or self.catch_varargs or self.caller:
            return super().__call__(*given, **named)
        return as_html(self._func(*given))


class _Loader(PackageLoader):
    def load(self, *given: Any, **named: Any) -> Template:
        loaded = super().load(*given, **named)
        quicker = {"escape": _printed, "Markup": as_html, "Macro": _PlainMacro}
        loaded.root_render_func.__globals__.update(quicker)
        return loaded


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=_Loader("lineage.templates", "."),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=[_OneLine],
        optimized=False,  # folding constants takes longer than it ever saves
    )
    # Jinja's own lookup falls back to items, which no template here needs, and is far slower.
    jinja.getattr = getattr  # type: ignore[method-assign, assignment]
    jinja.context_class = _PlainCalls
    jinja.filters.update(prose=prose, summary=summary, masked=masked_sql, plain=masked_text)
    jinja.filters.update(counted=counted, number="{:,}".format, percent=_percent, joined=joined)
    jinja.filters.update(address=web_link)
    jinja.globals.update(Node=Node, ROW_ID=ROW_ID, DEFAULT_SCHEMA=DEFAULT_SCHEMA)
    return jinja


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
