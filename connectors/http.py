"""The HTTP transport that the stages' outgoing calls share.

httpx's own pool spends more CPU on each request the more are in flight, and its request and
response objects cost as much again as the call, so pyreqwest carries these.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import NamedTuple, Self

from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import BuilderError, PyreqwestError

from holdgate.schemas.errors import UnreachableError

# Shorter than common load balancers' 60 s, so that we close an idle connection before they do.
_IDLE_CONNECTION_LIFE = timedelta(seconds=30)
_DURATION = re.compile(r"[0-9]+(\.[0-9]+)?")


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class NoReplyError(UnreachableError):
    """Its message never quotes the address, which can hold a credential."""


class NotSentError(NoReplyError):
    """No connection was made, so the request is certain to have had no effect."""


class BodyTooLargeError(NoReplyError):
    """The reply's body, once decompressed, is longer than the caller allows."""


class Transport:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._client.close()

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes = b"",
        *,
        max_bytes: int,
    ) -> Reply:
        """Any status is a reply. There is no time limit, so call this under `asyncio.timeout`."""
        try:
            request = self._client.request(method, url).headers(headers).body_bytes(body)
        except ValueError:
            # Its message quotes the header, which is most often a key.
            raise NotSentError("the address or a header is not valid") from None
        content = bytearray()
        try:
            async with request.build_streamed() as response:
                while (chunk := await response.body_reader.read_chunk()) is not None:
                    content += chunk
                    if len(content) > max_bytes:
                        raise BodyTooLargeError(f"the reply is over {max_bytes} bytes")
        except BuilderError:
            raise NotSentError("the address is not valid") from None
        except PyreqwestError as error:
            # The type does not say: pyreqwest calls a hang-up in mid-request a ConnectError too.
            if "client error (Connect)" in str(getattr(error, "details", "")):
                raise NotSentError("could not connect") from error
            raise NoReplyError(f"no usable reply ({type(error).__name__})") from error
        return Reply(response.status, response.headers, bytes(content))


def open_transport() -> Transport:
    """A pool that trusts the system's CAs and has no cap on connections. Close it after use."""
    return Transport(
        ClientBuilder()
        .follow_redirects(False)  # They would carry a request to an address nobody chose.
        .http1_only()  # One HTTP/2 connection would cap the calls in flight.
        .pool_idle_timeout(_IDLE_CONNECTION_LIFE)
        .user_agent("holdgate")
        .build()
    )


def header_text(headers: Mapping[str, str], name: str) -> str:
    """Empty if it is absent, or if it is not ASCII, on which pyreqwest raises."""
    try:
        return headers.get(name, "")
    except ValueError:
        return ""


def retry_after_s(headers: Mapping[str, str], *, now: datetime) -> float | None:
    """How long the server asks us to wait, if it says so in a form we can read."""
    if _DURATION.fullmatch(milliseconds := header_text(headers, "retry-after-ms")):
        return float(milliseconds) / 1000
    if _DURATION.fullmatch(written := header_text(headers, "retry-after")):
        return float(written)
    try:
        moment = parsedate_to_datetime(written)
    except (ValueError, OverflowError):
        return None
    return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds())
