"""The requests of the panel: why this value, what became of this line, and their files."""

import asyncio
from collections.abc import Iterator
from itertools import product, starmap
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup

from lineage.db import Engine
from lineage.dictionary import trace_report
from lineage.dictionary.page_addresses import FOLDER, folder_of
from lineage.dictionary.trace_report import MASK, Columns, Story
from lineage.graph import Node
from lineage.graph.exports.csv import inert
from lineage.model import Table, fault
from lineage.server.data_requests import DataHandler
from lineage.tracer.results import Journey, Listing, Paging, Part, Record, Trace, Values
from lineage.tracer.stored_tables import Warehouse
from lineage.tracer.trace_cell import WalkedCell, trace_cell
from lineage.tracing import Tracer

_VIEW = ("table", "row", "why", "via", "file", "line")
"""The members of an address that name a story. With `list` and `start`, it is a page of one."""
_PAGE, _CSV_PAGE = 50, 100_000


class _Telling(DataHandler):
    def view(self) -> dict[str, str]:
        return {name: self.field(name, str) for name in _VIEW if self.asked.get(name)}

    def number(self, name: str) -> int:
        text = self.field(name, str, "0")
        if not (text.isascii() and text.isdigit() and len(text) < 16):
            raise fault(f"the {name} is not a whole number", fix="write one such as 7")
        return int(text)

    def row(self) -> Values:
        return self.privacy.row_values(self.field("row", str))

    def cell(self, tracer: Tracer) -> tuple[Warehouse, str, Values]:
        table, column = self.table(), self.field("why", str)
        if column not in tracer.project.tables[table.name].by_name:
            raise fault(f'{table.name} has no column "{column}"', fix="choose the cell again")
        return tracer.behind(cell := f"{table.name}.{column}"), cell, self.row()

    async def told(self, story: Story) -> Trace | Journey:
        """Files are read once the database is closed again, so a run need not wait for that."""
        paging, via, data = story.paging, self.field("via", str, "").split(), self.backend.data

        def ask(engine: Engine) -> tuple[Tracer, Trace | Journey]:
            tracer = Tracer(engine, self.project)
            if self.asked.get("why"):
                return tracer, trace_cell(*self.cell(tracer), paging, via)
            if self.asked.get("row"):
                return tracer, tracer.follow_row(self.table().name, self.row(), paging)
            return tracer, tracer.follow_record(
                self.field("file", str), self.number("line"), paging
            )

        tracer, told = await self.with_engine(ask)
        story.project, story.row = tracer.project, self.row() if self.asked.get("row") else {}
        if isinstance(told, Trace):
            return await asyncio.to_thread(tracer.with_lines, told, data)
        name = told.table or (told.reached or told.stopped)[0].table
        first = Record(name, told.file, told.record, {})
        (story.start,) = await asyncio.to_thread(tracer.lines(data).with_lines, [first])
        return told


class _Private(Story):
    """It has personal values only if the request asks for them all."""

    def __init__(self, handler: _Telling, paging: Paging) -> None:
        super().__init__(handler.project, handler.facts.graph, paging)
        self._privacy, self._is_open = handler.privacy, handler.asked.get("personal") is True
        self.file_names = handler.facts.file_names

    def is_masked(self, columns: Columns) -> bool:
        return not self._is_open and any(starmap(self._privacy.is_masked, columns))

    def shown(self, table: str, column: str, text: str | None) -> str | None:
        return self._privacy.without_redacted(table, column, text)

    def reason(self, text: str) -> str:
        ours, colon, theirs = text.partition(": ")
        return ours + colon + self._privacy.without_values(theirs)


class _Live(_Private):
    def __init__(self, handler: _Telling, paging: Paging) -> None:
        super().__init__(handler, paging)
        self._view = handler.view()

    def mask(self, text: str | None) -> Markup:
        return Markup('<span data-masked="{masked}"></span>').format(**self._privacy.masked(text))

    def href(self, **view: Any) -> str:
        via = self._view.get("via", "").split()
        if "row" in view:
            if view["table"] not in self.graph.project.tables:
                return ""
            view["row"] = self._privacy.row_name(view["table"], view["row"])
        elif "file" not in view:
            via = [*via, view["via"]] if "via" in view else via[: view.pop("back", None)]
            view = {**self._view, **view, "via": " ".join(via)}
        return f"?{urlencode({name: value for name, value in view.items() if value})}"

    def page(self, node: Node, only: Values | None = None) -> str:
        if node.table not in self.graph.project.tables:
            return ""
        view = only and urlencode({**self._view, "only": self._privacy.row_name(node.table, only)})
        return f"/{FOLDER}/{folder_of(node)}index.html" + (f"?{view}" if view else "")


class Panel(_Telling):
    async def respond(self) -> dict[str, Any]:
        kind, _, table = self.field("list", str, "").partition(":")
        only = Paging(_PAGE, only=(kind, table), start=self.number("start"))
        story = _Live(self, only if kind else Paging())
        told = await self.told(story)
        return {"html": self.backend.hide(await asyncio.to_thread(story.body, told))}


class Report(_Telling):
    async def respond(self) -> str:
        story = _Private(self, trace_report.PAGING)
        return self.backend.hide(await asyncio.to_thread(story.report, await self.told(story)))


class LoadedFiles(DataHandler):
    async def respond(self) -> dict[str, Any]:
        loads = await self.with_engine(lambda engine: Tracer(engine, self.project).files())
        return {"files": sorted({name for files in loads.values() for name in files})}


class RecordsCsv(_Telling):
    """It is sent when it is whole, so a slow browser does not keep the database open."""

    async def respond(self) -> str:
        hide = self.backend.hide
        return await self.with_engine(lambda engine: hide("".join(self._pages(engine))))

    def _pages(self, engine: Engine) -> Iterator[str]:
        tracer, paging = Tracer(engine, self.project), Paging(_CSV_PAGE, whole=_CSV_PAGE)
        walked = WalkedCell(*self.cell(tracer), paging, self.field("via", str, "").split())
        story = _Private(self, paging)
        names = [*dict.fromkeys(name for found in walked.tables for name in found.columns)]
        yield (
            ",".join(map(_quoted, ["part", "table", "file", "line", "supplying", *names])) + "\r\n"
        )
        for part, found in product(Part, walked.tables):
            for page in found.pages(part, _CSV_PAGE):
                yield "".join(_csv_lines(story, found.table, page, names))


def _csv_lines(story: Story, table: Table, page: Listing, names: list[str]) -> Iterator[str]:
    masked = {name for name in names if story.is_masked([(table.name, name)])}
    numbers = {one.name for one in table.columns if one.type and one.type.is_number} - masked
    start = f"{page.part},{_quoted(table.name)}"

    def cell(name: str, text: str | None) -> str:
        if name in numbers:
            return text or ""
        return _quoted(MASK if name in masked else story.shown(table.name, name, text))

    for one in page.records:
        row, supplying = {**one.key, **one.values}, " ".join(one.supplying) or None
        values = "".join([f",{cell(name, row[name])}" if name in row else "," for name in names])
        yield f"{start},{_quoted(one.file)},{one.record or ''},{_quoted(supplying)}{values}\r\n"


def _quoted(text: str | None) -> str:
    """Text is quoted, and numbers and NULL are not, which is all that CSV has to tell them by."""
    return "" if text is None else '"{}"'.format(inert(text).replace('"', '""'))
