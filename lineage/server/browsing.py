"""`lineage browse`: the served dictionary, with the scripts and the requests that add its data."""

from typing import Any

from lineage.dictionary.live_model import Edition
from lineage.dictionary.page_addresses import FOLDER
from lineage.dictionary.page_context import Page
from lineage.dictionary.write_pages import assets
from lineage.server.data_requests import Backend, DataHandler, Reveal
from lineage.server.preview_handlers import Preview
from lineage.server.story_handlers import LoadedFiles, Panel, RecordsCsv, Report
from lineage.server.table_rows import Count, Rows

# To add a request, add its handler here. `Lineage.browse.ask(NAME, ...)` calls it.
HANDLERS: dict[str, type[DataHandler]] = {
    "reveal": Reveal,
    "rows": Rows,
    "count": Count,
    "story": Panel,
    "report": Report,
    "records": RecordsCsv,
    "files": LoadedFiles,
}
SCRIPTS = ("session", "rows", "story")
"""Those in templates/browse that every page runs, in order."""


class Browsing(Preview):
    def __init__(self, backend: Backend, edition: Edition) -> None:
        super().__init__(edition)
        self._backend, self.assets = backend, assets("browse")

    def routes(self) -> list[Any]:
        given = {"backend": self._backend, "edition": lambda: self.edition}
        own = [(f"/{FOLDER}/ask/{name}", handler, given) for name, handler in HANDLERS.items()]
        return [*own, *super().routes()]

    def body(self, page: Page) -> str:
        scripts = "".join(f'<template data-script="browse/{name}"></template>' for name in SCRIPTS)
        return page.body.replace('<nav class="bar">', f'{scripts}<nav class="bar">', 1)

    def close(self) -> None:
        self._backend.close()
