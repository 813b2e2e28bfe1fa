"""The `api` stage."""

import time

from holdgate.api.app import create_app
from holdgate.client import AsyncClient
from holdgate.connectors import web_server
from holdgate.connectors.http import open_transport
from holdgate.connectors.keys import GRANT
from holdgate.connectors.runtime import Runtime
from holdgate.connectors.sessions import SessionVerifier


async def run(runtime: Runtime) -> None:
    async with AsyncClient(runtime.settings) as client, open_transport() as transport:
        config = runtime.gate().config.sessions
        sessions = SessionVerifier(config, runtime.keys, transport)

        async def authenticate(token: str) -> None:
            nonlocal config, sessions
            if (current := runtime.gate().config.sessions) != config:
                config, sessions = current, SessionVerifier(current, runtime.keys, transport)
            await sessions.verify(token, at_ms=round(time.time() * 1000))

        app = create_app(client, authenticate, runtime.keys.verifier(GRANT))
        await web_server.serve(app, runtime.settings.api_address, runtime)
