"""What every request must satisfy, and the headers that every response carries."""

from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from holdgate.schemas.updates import MAX_UPDATE_BYTES

# Signing an update makes it a third longer, and the sealed action travels beside it.
MAX_BODY_BYTES = MAX_UPDATE_BYTES // 2

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Protection:
    def __init__(self, app: ASGIApp, origins: Collection[str]) -> None:
        self._app = app
        self._origins = origins
        self._hosts = {origin.partition("://")[2] for origin in origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        app = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        # Any site can point a name of its own at this address, and a browser would call it home.
        if headers.get("host", "").lower() not in self._hosts:
            return 400, "This is not the console's address. HOLDGATE_CONSOLE_URL sets that."
        if scope["method"] in ("GET", "HEAD"):
            return None
        if "origin" in headers and headers["origin"] not in self._origins:
            return 403, "The request came from another site."
        if "transfer-encoding" in headers:
            return 411, "The request must state its length."
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return 413, f"The request is over {MAX_BODY_BYTES} bytes."
        return None
