"""Keep other web pages, and oversized requests, away from the local server."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from opal_keras.layout_format import MAX_BYTES

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)  # any port, as a tunnel changes it
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Guard:
    """ASGI middleware. A foreign `Host` is a rebound DNS name, and a foreign `Origin` is another page's script."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self.app
        if scope["type"] == "http" and (refusal := _refusal(Headers(scope=scope))):
            app = JSONResponse({"error": refusal[1]}, refusal[0])
        await app(scope, receive, send_with_headers)


def _refusal(headers: Headers) -> tuple[int, str] | None:
    host, length = headers.get("host", ""), headers.get("content-length", "0")
    if not _LOOPBACK.fullmatch(host):
        return 403, "The studio answers at localhost only."
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return 403, "The studio answers its own page only."
    if "transfer-encoding" in headers or not length.isdecimal():
        return 411, "A request must state its length."
    if int(length) > MAX_BYTES:
        return 413, f"A layout is at most {MAX_BYTES >> 20} MB."
    return None
