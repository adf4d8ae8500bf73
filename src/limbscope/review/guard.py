"""Who may talk to the server: only the page that was opened from the address that it printed.

The token is the first part of every path. A cookie would not do: browsers send those to every
other server on the same computer too.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

#: plotly.js writes its own style rules, and makes pictures as data addresses.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
SAFE_HEADERS = {
    "content-security-policy": POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    # Scans often show a patient's name, so none is left in the browser's cache.
    "cache-control": "no-store",
}


class Guard:
    """Passes a request on only if its Host, its Origin and its token are right.

    Attributes
    ----------
    ticket
        Leads to the token, once. It is what the browser is started with, since other users of a
        computer can read a program's arguments.
    """

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self.token, self.ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request."""

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFE_HEADERS)
            await send(message)

        answer = self._own_answer(scope) or self._app
        await answer({**scope, "root_path": f"/{self.token}"}, receive, send_safely)

    def _own_answer(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host"), headers.get("origin")
        if host not in self._hosts:
            return PlainTextResponse("This server answers only to its own address.", 403)
        if origin != f"http://{host}" and (origin or scope["method"] not in ("GET", "HEAD")):
            return PlainTextResponse("This server answers only to its own page.", 403)
        given, slash, _ = scope["path"].removeprefix("/").partition("/")
        if secrets.compare_digest(given.encode(), self.ticket.encode()):
            self.ticket = secrets.token_urlsafe(24)
            return RedirectResponse(f"/{self.token}/")
        if not secrets.compare_digest(given.encode(), self.token.encode()):
            return PlainTextResponse("Open the whole address that limbscope review printed.", 403)
        return None if slash else RedirectResponse(f"/{self.token}/")
