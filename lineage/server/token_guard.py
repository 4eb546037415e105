"""What keeps a server of private data to the one browser that has its token.

It decides before any route is chosen, and marks every answer, so no handler can forget it.
"""

import secrets
from typing import Any

from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.routing import Matcher
from tornado.web import OutputTransform, RequestHandler

_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard(Matcher):
    def __init__(self, port: int) -> None:
        self.token = secrets.token_urlsafe(32)
        self.cookie = f"lineage-{port}"  # a browser shares its cookies among the ports of a host
        names = ("127.0.0.1", "localhost")
        self._hosts = {f"{name}:{port}" for name in names} | {*(names if port == 80 else ())}

    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
        if host not in self._hosts or origin not in (None, f"http://{host}"):
            return None
        # A page on another port is of the same site: it gets the cookie, and may send no Origin.
        is_ours = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        kept = request.cookies.get(self.cookie)
        has_cookie = is_ours and kept is not None and self._is_token(kept.value.encode())
        return {} if has_cookie or self.is_in_address(request) else None

    def is_in_address(self, request: HTTPServerRequest) -> bool:
        return self._is_token(request.query_arguments.get("token", [b""])[0])

    def _is_token(self, given: bytes) -> bool:
        return secrets.compare_digest(given, self.token.encode())


class PrivateHeaders(OutputTransform):
    """Also sets the cookie. It goes with the page itself, as a client may follow no redirect."""

    def __init__(self, guard: Guard, request: HTTPServerRequest) -> None:
        self._headers = dict(_HEADERS)
        if guard.is_in_address(request) and guard.match(request) is not None:
            cookie = f"{guard.cookie}={guard.token}; Path=/; HttpOnly; SameSite=Strict"
            self._headers["Set-Cookie"] = cookie

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        headers.update(self._headers)
        return status_code, headers, chunk


class Refusal(RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish("This is private. Open the address that `lineage browse` printed.\n")
