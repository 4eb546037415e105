"""The dictionary's files, each made when it is asked for, and the socket that reloads pages."""

from pathlib import PurePosixPath
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from tornado.web import RedirectHandler, RequestHandler
from tornado.websocket import WebSocketHandler

from lineage.dictionary.live_model import Edition
from lineage.dictionary.page_addresses import FOLDER
from lineage.dictionary.page_context import Page
from lineage.dictionary.write_pages import assets

_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_SITE = {"site_name": "Data dictionary"}
_THEME = Environment(loader=PackageLoader("lineage.templates", "standalone"), autoescape=True)
_THEME.filters["url"] = "/{}".format


class Preview:
    def __init__(self, edition: Edition) -> None:
        self.edition, self.assets = edition, assets()
        self.listeners: set[_Editions] = set()

    def routes(self) -> list[Any]:
        return [
            (f"/{FOLDER}/editions", _Editions, {"preview": self}),
            (f"/{FOLDER}/(.*)", _Files, {"preview": self}),
            (
                rf"/(?:index\.html|{FOLDER})?",
                RedirectHandler,
                {"url": f"/{FOLDER}/", "permanent": False},
            ),
        ]

    def body(self, page: Page) -> str:
        return page.body

    def close(self) -> None:
        """The server is about to stop."""

    def reload_pages(self) -> None:
        for listener in self.listeners:
            listener.open()


class _Editions(WebSocketHandler):
    """Tells a page the newest edition. Tornado refuses the pages of other sites."""

    def initialize(self, preview: Preview) -> None:
        self._preview = preview

    def open(self, *_: str, **__: str) -> None:
        self._preview.listeners.add(self)
        if self.ws_connection and not self.ws_connection.is_closing():
            self.write_message(self._preview.edition.stamp)

    def on_close(self) -> None:
        self._preview.listeners.discard(self)


class _Files(RequestHandler):
    def initialize(self, preview: Preview) -> None:
        self._edition, self._preview = preview.edition, preview

    def get(self, path: str) -> None:
        dictionary, folder = self._edition.dictionary, path.removesuffix("index.html")
        self.set_header("Cache-Control", "no-cache")
        if text := self._preview.assets.get(path) or dictionary.data.text(path):
            kind = _TYPES.get(PurePosixPath(path).suffix, "text/plain")
            self.set_header("Content-Type", f"{kind}; charset=utf-8")
        elif page := dictionary.page(folder):
            text = self._framed(page)
        elif dictionary.page(f"{path}/"):
            self.redirect(f"{self.request.path}/?{self.request.query}".rstrip("?"))
            return
        else:
            self.set_status(404)
            text = self._framed(dictionary.missing_page(folder))
        self.write(text.encode(errors="replace"))

    head = get

    def _framed(self, page: Page) -> str:
        """In the theme of `lineage build`, with the little that it asks of MkDocs."""
        shown = {"title": page.title, "content": Markup(self._preview.body(page))}
        html = _THEME.get_template("main.html").render(page=shown, config=_SITE)
        return self._edition.with_notice(html)
