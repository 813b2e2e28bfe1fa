"""Serves a web application as a stage."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from holdgate.connectors.listening import listen
from holdgate.connectors.runtime import Runtime, until_first


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process may hold other stages, so its signals are not this server's to take."""
        yield


async def serve(app: ASGIApp, address: str, runtime: Runtime) -> None:
    # The access log is off because URLs carry sign-in codes.
    config = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=2
    )
    server = _Server(config)
    with listen(address) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        runtime.ready.set()
        await until_first(asyncio.shield(serving), runtime.stopping.wait())
        server.should_exit = True
        await serving
