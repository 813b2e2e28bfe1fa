"""Serves a web application as a stage."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from holdgate.connectors.runtime import Runtime, until_first
from holdgate.schemas.errors import SetupError


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process may hold other stages, so its signals are not this server's to take."""
        yield


async def serve(app: ASGIApp, address: str, runtime: Runtime) -> None:
    host, _, port = address.rpartition(":")
    try:
        listener = socket.create_server((host or "127.0.0.1", int(port)), backlog=2048)
    except (OSError, ValueError) as error:
        raise SetupError(f"cannot listen on {address}: {error}") from error
    # The access log is off because URLs carry sign-in codes.
    config = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=2
    )
    server = _Server(config)
    with listener:
        serving = asyncio.create_task(server.serve([listener]))
        runtime.ready.set()
        await until_first(asyncio.shield(serving), runtime.stopping.wait())
        server.should_exit = True
        await serving
