"""Serves `/metrics`, `/health` and `/ready` from the stage's own event loop."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from holdgate.connectors.listening import listen


@asynccontextmanager
async def serving(address: str | None, is_ready: Callable[[], bool]) -> AsyncIterator[None]:
    if address is None:
        yield
        return

    async def handle(request: web.BaseRequest) -> web.Response:
        match request.path:
            case "/metrics":
                headers = {"content-type": CONTENT_TYPE_LATEST}
                return web.Response(body=generate_latest(), headers=headers)
            case "/ready" if not is_ready():
                return web.Response(status=503, text="not ready\n")
            case "/ready" | "/health":
                return web.Response(text="ok\n")
        return web.Response(status=404)

    runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listen(address)).start()
        yield
    finally:
        await runner.cleanup()
