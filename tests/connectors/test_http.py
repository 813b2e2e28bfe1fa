import asyncio
import gzip

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from holdgate.connectors.http import BodyTooLargeError, open_transport, send


async def get(handler, *, max_bytes=1000, times=1):
    async with RawTestServer(handler, host="127.0.0.1") as server, open_transport() as transport:
        request = httpx.Request("GET", str(server.make_url("/")))
        calls = [send(transport, request, max_bytes=max_bytes) for _ in range(times)]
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


async def test_a_body_that_breaks_off_is_an_httpx_error():
    async def break_off(request):
        response = web.StreamResponse(headers={"Content-Length": "900000"})
        await response.prepare(request)
        await response.write(b"x" * 300_000)
        request.transport.close()
        return response

    with pytest.raises(httpx.TransportError):
        await get(break_off, max_bytes=10**6)


async def test_hundreds_of_requests_can_be_in_flight_at_once():
    everyone = asyncio.Barrier(200)

    async def wait_for_everyone(request):
        await everyone.wait()
        return web.Response()

    assert {reply.status for reply in await get(wait_for_everyone, times=200)} == {200}
