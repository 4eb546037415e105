"""Users' descriptions, which are Markdown. Nothing in one can run, or load from anywhere."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from lineage.model.masking import HIDDEN, masked_text

if TYPE_CHECKING:  # many models have no description that needs it
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAY_BE_MARKED = re.compile(r"[\x00-\x1f`*\[<&\\~]|://|\b_|^(?:[-+#>]|\d+[.)])")
_WEB_ADDRESS = re.compile(r"""(https?://[^\s<>"]*[^\s<>"'.,;:!?)])""", re.IGNORECASE)
_LEADS_OUT = re.compile(r"https?://|mailto:", re.IGNORECASE)
# Two hidden secrets would otherwise emphasise what lies between them.
_MASK, _STAND_IN = re.compile(rf"(?<![\w*]){re.escape(HIDDEN)}(?![\w*])"), "\ue000"


@lru_cache(maxsize=20_000)
def prose(text: str) -> Markup:
    """As HTML. A single paragraph comes without its tags, and so fits in a line."""
    text = masked_text(text).strip()
    if not _MAY_BE_MARKED.search(text):
        return escape(text)
    html = _reader().render(_MASK.sub(_STAND_IN, text)).replace(_STAND_IN, HIDDEN).strip()
    is_one = html.startswith("<p>") and html.index("</p>") == len(html) - len("</p>")
    return Markup(html[len("<p>") : -len("</p>")] if is_one else html)


@lru_cache(maxsize=20_000)
def summary(text: str, most: int = 200) -> str:
    """The start of a description, on one line and without its marks."""
    return shortened(prose(text).striptags(), most)


def web_link(address: str) -> Markup:
    """An address that stands alone, in which `_` and `*` are no Markdown."""
    shown = masked_text(address.strip())
    return Markup(f"{_anchor(shown)}{escape(shown)}</a>" if shown else "")


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most].rsplit(' ', 1)[0]}…"


@cache
def _reader() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    reader = MarkdownIt("js-default")  # CommonMark with tables, and without raw HTML
    for kind, rule in _RULES.items():
        reader.add_render_rule(kind, rule)
    return reader


def _anchor(address: object) -> str:
    """An address within the author's own site would be a dead link in this one."""
    is_link = _LEADS_OUT.match(str(address))
    return f'<a href="{escape(address)}" rel="noreferrer">' if is_link else "<a>"


def _is_in_link(tokens: Sequence["Token"], at: int) -> bool:
    return sum(token.nesting for token in tokens[:at] if token.tag == "a") > 0


def _text(_: Any, tokens: Sequence["Token"], at: int, *__: Any) -> str:
    """A bare web address is a link too, as it is in dbt's docs."""
    pieces = _WEB_ADDRESS.split(tokens[at].content)
    if not pieces[1:] or _is_in_link(tokens, at):
        return str(escape(tokens[at].content))
    return "".join(
        f"{_anchor(piece)}{escape(piece)}</a>" if place % 2 else escape(piece)
        for place, piece in enumerate(pieces)
    )


def _image(_: Any, tokens: Sequence["Token"], at: int, *__: Any) -> str:
    """A link to it, since showing it would tell its host who reads the page."""
    label = str(escape(f"[image: {tokens[at].content}]" if tokens[at].content else "[image]"))
    return label if _is_in_link(tokens, at) else f"{_anchor(tokens[at].attrs['src'])}{label}</a>"


_RULES: dict[str, Any] = {
    "text": _text,
    "image": _image,
    "link_open": lambda _, tokens, at, *__: _anchor(tokens[at].attrs["href"]),
    # A description's headings rank below those of the page.
    "heading_open": lambda *_: "<h4>",
    "heading_close": lambda *_: "</h4>\n",
}
