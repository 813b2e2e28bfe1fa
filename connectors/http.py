"""The HTTP transport that every outgoing call shares.

httpx's own pool spends more CPU on each request the more are in flight, so requests are built
with httpx and carried by pyreqwest.
"""

from datetime import timedelta
from typing import NamedTuple, cast

import httpx
from pyreqwest.client import ClientBuilder
from pyreqwest.compatibility.httpx import HttpxTransport
from pyreqwest.exceptions import PyreqwestError

# Shorter than common load balancers' 60 s, so that we close an idle connection before they do.
_IDLE_CONNECTION_LIFE = timedelta(seconds=30)


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes


class BodyTooLargeError(httpx.TransportError):
    """The reply's body, once decompressed, is longer than the caller allows."""


def open_transport() -> httpx.AsyncBaseTransport:
    """Open a pool that trusts the system's CAs and has no cap on connections. Close it after use.

    Redirects are returned, not followed: they would carry a request to an address nobody chose.
    """
    client = (
        ClientBuilder()
        .follow_redirects(False)
        .http1_only()  # One HTTP/2 connection would cap the calls in flight.
        .pool_idle_timeout(_IDLE_CONNECTION_LIFE)
        .user_agent("holdgate")
        .build()
    )
    return HttpxTransport(client)


async def send(
    transport: httpx.AsyncBaseTransport, request: httpx.Request, *, max_bytes: int
) -> Reply:
    """Send a request and read its reply, at half the CPU cost of an `httpx.AsyncClient`.

    Any status is a reply; any other failure is an `httpx.RequestError`. There is no time limit,
    so call this under `asyncio.timeout`.
    """
    try:
        response = await transport.handle_async_request(request)
        stream = cast(httpx.AsyncByteStream, response.stream)
        try:
            body = bytearray()
            async for chunk in stream:
                body += chunk
                if len(body) > max_bytes:
                    raise BodyTooLargeError(f"the reply is over {max_bytes} bytes", request=request)
        finally:
            await stream.aclose()
    except PyreqwestError as error:
        # pyreqwest's transport translates most errors up to the headers, and none after them.
        raise httpx.TransportError(error.message, request=request) from error
    return Reply(response.status_code, response.headers, bytes(body))


def was_never_sent(error: httpx.RequestError) -> bool:
    """The type does not say: pyreqwest calls a hang-up in mid-request a ConnectError too."""
    return "client error (Connect)" in str(getattr(error.__cause__, "details", ""))
