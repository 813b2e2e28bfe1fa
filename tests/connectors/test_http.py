import asyncio
import gzip
import traceback
from datetime import UTC, datetime

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from holdgate.connectors.http import (
    BodyTooLargeError,
    NoReplyError,
    NotSentError,
    open_transport,
    retry_after_s,
)
from holdgate.connectors.jev.replies import read_verdict
from holdgate.infra.processes import free_port


async def get(handler, *, max_bytes=1000, times=1):
    async with RawTestServer(handler, host="127.0.0.1") as server, open_transport() as transport:
        url = str(server.make_url("/"))
        calls = [transport.send("GET", url, {}, max_bytes=max_bytes) for _ in range(times)]
        return await asyncio.gather(*calls)


async def test_a_redirect_is_returned_and_not_followed():
    async def redirect(request):
        return web.Response(status=307, headers={"Location": "/elsewhere"})

    [reply] = await get(redirect)
    assert (reply.status, reply.headers["location"]) == (307, "/elsewhere")


async def test_the_size_limit_counts_decompressed_bytes():
    async def compressed(request):
        return web.Response(body=gzip.compress(b"x" * 5000), headers={"Content-Encoding": "gzip"})

    [reply] = await get(compressed, max_bytes=5000)
    assert reply.body == b"x" * 5000
    with pytest.raises(BodyTooLargeError):
        await get(compressed, max_bytes=4999)


async def test_a_body_that_breaks_off_is_no_reply():
    async def break_off(request):
        response = web.StreamResponse(headers={"Content-Length": "900000"})
        await response.prepare(request)
        await response.write(b"x" * 300_000)
        request.transport.close()
        return response

    with pytest.raises(NoReplyError):
        await get(break_off, max_bytes=10**6)


async def test_a_body_that_comes_in_pieces_is_read_whole():
    async def in_pieces(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for _ in range(5):
            await response.write(b"x" * 100_000)
            await asyncio.sleep(0.01)
        return response

    [reply] = await get(in_pieces, max_bytes=500_000)
    assert reply.body == b"x" * 500_000


async def test_only_a_failure_to_connect_counts_as_never_sent():
    async def hang_up(request):
        request.transport.close()
        return web.Response()

    with pytest.raises(NoReplyError) as hung_up:
        await get(hang_up)
    assert not isinstance(hung_up.value, NotSentError)
    async with open_transport() as transport:
        with pytest.raises(NotSentError):
            await transport.send("GET", f"http://127.0.0.1:{free_port()}/", {}, max_bytes=1)


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        ("http://127.0.0.1:{port}/", {"authorization": "Bearer secret\n"}),
        ("http://127.0.0.1:{port}/", {"no name": "secret"}),
        ("http://127.0.0.1:99999/secret", {}),
        ("ftp://127.0.0.1:{port}/secret", {}),
        ("127.0.0.1/secret", {}),
    ],
)
async def test_a_request_that_cannot_be_written_is_never_sent_and_never_quoted(url, headers):
    async with open_transport() as transport:
        with pytest.raises(NotSentError, match="not valid") as raised:
            await transport.send("GET", url.format(port=free_port()), headers, max_bytes=1)
    assert "secret" not in "".join(traceback.format_exception(raised.value))


async def test_a_header_that_is_not_ascii_counts_as_absent():
    async def garbled(request):
        names = ("Retry-After", "Retry-After-Ms", "X-TypeSafe-Request-Id")
        return web.Response(status=429, headers=dict.fromkeys(names, "bientôt"))

    [reply] = await get(garbled)
    assert retry_after_s(reply.headers, now=datetime.now(UTC)) is None
    assert read_verdict(reply, {}, latency_ms=0).request_id == ""


async def test_a_get_announces_no_body():
    async def echo_length(request):
        return web.Response(text=request.headers.get("Content-Length", "none"))

    assert [reply.body for reply in await get(echo_length)] == [b"none"]


async def test_hundreds_of_requests_can_be_in_flight_at_once():
    everyone = asyncio.Barrier(200)

    async def wait_for_everyone(request):
        await everyone.wait()
        return web.Response()

    assert {reply.status for reply in await get(wait_for_everyone, times=200)} == {200}
