"""The base of every request for data: its work runs on a thread, with a connection of its own."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any, TypeVar

from tornado.web import RequestHandler

from lineage.db import Engine, EngineError, open_database
from lineage.db.engine import DatabaseBusy
from lineage.db.waiting_run import gives_way
from lineage.dictionary.live_model import Edition, LiveModel
from lineage.dictionary.page_context import ProjectFacts
from lineage.model import LineageError, Table, fault
from lineage.process_settings import our_settings
from lineage.server.private_values import Privacy, Vault

_T = TypeVar("_T")
_CONNECTIONS = 4
_WATCH_EVERY = 0.05


class Backend:
    """What the requests of one server share."""

    def __init__(self, model: LiveModel, db: str, hide: Callable[[str], str]) -> None:
        self.db, self.data, self.is_file = db, model.data, "://" not in db
        self.hide = hide
        """Takes the secrets of the model's variables out of a text."""
        self.lock = model.database_lock if self.is_file else nullcontext()
        self.threads = ThreadPoolExecutor(1 if self.is_file else _CONNECTIONS)
        self.is_closed = False
        self._vault = Vault()
        self._privacy: tuple[ProjectFacts, Privacy] | None = None

    def privacy(self, facts: ProjectFacts) -> Privacy:
        if not self._privacy or self._privacy[0] is not facts:
            self._privacy = facts, Privacy(facts, self._vault)
        return self._privacy[1]

    def close(self) -> None:
        self.is_closed = True
        self.threads.shutdown(cancel_futures=True)


class DataHandler(RequestHandler, ABC):
    """Answers a POST of a JSON object. So no value that the browser sends is in an address."""

    def initialize(self, backend: Backend, edition: Callable[[], Edition]) -> None:
        self.backend, self.facts = backend, edition().dictionary.facts
        self.project, self.privacy = self.facts.to_query, backend.privacy(self.facts)
        self.asked: dict[str, Any] = {}
        self._engine: Engine | None = None
        self._is_unwanted = False

    @abstractmethod
    async def respond(self) -> dict[str, Any] | str:
        """JSON, or the text of a file. Raises LineageError."""

    async def post(self) -> None:
        try:
            self.asked = _object(self.request.body)
            found = await self.respond()
        except LineageError as error:
            first = error.diagnostics[0]
            self.set_status(503 if isinstance(error, DatabaseBusy) else 400)
            said = self.backend.hide(first.message)
            if isinstance(error, EngineError) or isinstance(error.__context__, EngineError):
                said = self.privacy.without_values(said)
            found = {"error": said, "fix": first.fix}
        if isinstance(found, str):
            self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.write(found.encode(errors="replace") if isinstance(found, str) else found)

    def field(self, name: str, kind: type[_T], default: _T | None = None) -> _T:
        """A member of the request. Raises LineageError."""
        value = default if self.asked.get(name) is None else self.asked[name]
        if not isinstance(value, kind):
            raise fault(f'the request lacks a valid "{name}"', fix="reload the page")
        return value

    def table(self) -> Table:
        """The one that the request names. Only those with a page can be read."""
        name = self.field("table", str)
        if name not in self.facts.project.tables or name not in self.project.tables:
            raise fault(f'the model has no table "{name}" with rows', fix="reload the page")
        return self.project.tables[name]

    async def with_engine(self, work: Callable[[Engine], _T]) -> _T:
        """The database is open only while `work` runs. Raises DatabaseBusy if a run needs it."""

        def run() -> _T:
            if self._is_unwanted:
                raise fault("the request was cancelled")
            try:
                with (
                    backend.lock,
                    our_settings(allocations=500_000),
                    open_database(backend.db) as self._engine,
                ):
                    return work(self._engine)
            finally:
                self._engine = None

        backend, has_given_way = self.backend, False
        done = asyncio.wrap_future(backend.threads.submit(run))
        while not (await asyncio.wait([done], timeout=_WATCH_EVERY))[0]:
            if engine := self._engine:
                has_given_way |= backend.is_file and gives_way(backend.db)
                # Each time round, since an engine ignores it just before a query starts.
                if has_given_way or self._is_unwanted or backend.is_closed:
                    await asyncio.to_thread(engine.cancel)
        if done.exception() and has_given_way:
            raise DatabaseBusy("a run needs the database", fix="ask again when it has ended")
        return done.result()

    def on_connection_close(self) -> None:
        self._is_unwanted = True


class Reveal(DataHandler):
    """One masked value, which has been clicked."""

    async def respond(self) -> dict[str, Any]:
        if isinstance(value := self.privacy.vault.open(self.field("masked", str)), dict):
            raise fault("this names a row, and no value")  # it may hold what is redacted
        return {"value": value}


def _object(body: bytes) -> dict[str, Any]:
    try:
        if isinstance(found := json.loads(body), dict):
            json.dumps(found, ensure_ascii=False).encode()  # no engine takes half a character
            return found
    except (ValueError, RecursionError):
        pass
    raise fault("the request is not a JSON object", fix="reload the page")
