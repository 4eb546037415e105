"""A Tornado server that only this machine can use."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.routing import HostMatches
from tornado.web import Application, ErrorHandler

from lineage.model import fault
from lineage.server.token_guard import Guard, PrivateHeaders, Refusal

# Another site could point a name of its own at 127.0.0.1, and then read our pages.
_LOCAL_HOSTS = r"(127\.0\.0\.1|localhost|\[::1\])"


class LocalServer:
    def __init__(self, port: int, *, is_private: bool = False) -> None:
        """Takes the port at once, or a free one for 0. Raises LineageError if it cannot.

        A private server answers only those who have its `guard`'s token.
        """
        try:
            self._sockets = bind_sockets(port, "127.0.0.1")
        except OSError as error:
            message = f"cannot serve on port {port}: {error.strerror}"
            raise fault(message, fix="choose another port with --port") from None
        port = self._sockets[0].getsockname()[1]
        self.address = f"http://127.0.0.1:{port}/"
        self.guard = Guard(port) if is_private else None

    @contextmanager
    def serving(self, routes: list[Any]) -> Iterator[Callable[[Callable[[], None]], object]]:
        """Answer on a thread of its own. Yields a function that runs a callback there."""
        rules: list[Any] = [
            (self.guard or HostMatches(_LOCAL_HOSTS), routes),
            (".*", Refusal) if self.guard else (".*", ErrorHandler, {"status_code": 403}),
        ]
        transforms: list[Any] = [partial(PrivateHeaders, self.guard)] if self.guard else []
        application = Application(rules, transforms=transforms, log_function=lambda handler: None)
        server = HTTPServer(application)
        loop = asyncio.SelectorEventLoop()
        loop.call_soon(server.add_sockets, self._sockets)
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield loop.call_soon_threadsafe
        finally:
            loop.call_soon_threadsafe(server.stop)
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
