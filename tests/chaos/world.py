"""The systems around the gate: the systems of record, and the tool with its record of effects."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

import orjson
from aiohttp import web

_TOOL_S = 0.05
"""Between the effect and the answer, so that a killed executor leaves outcomes unknown."""
_SLOW_S = 4


@dataclass(slots=True)
class Document:
    """Each action has its own. It changes after a set number of reads rather than at a set time.

    The change then always precedes the last check, and the checker need excuse no race.
    """

    readers: list[str]
    version: int = 1
    revoked_after_reads: int | None = None
    edited_after_reads: int | None = None
    tool_errs: bool = False
    reads: int = 0

    def read(self):
        record = {"version": self.version, "readers": self.readers}
        self.reads += 1
        if self.reads == self.revoked_after_reads:
            self.readers = []
        if self.reads == self.edited_after_reads:
            self.version += 1
        return record


class World:
    def __init__(self, effects_file, random):
        self.url = ""
        self.documents: dict[str, Document] = {}
        self.facts_fault = None
        self._effects_file = effects_file
        self._random = random
        self._done = set()

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.router.add_get("/employees/{id}", self._employee)
        app.router.add_get("/documents/{id}", self._document)
        app.router.add_post("/effects", self._take_effect)
        app.router.add_get("/effects/{id}", self._look_up)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        with self._effects_file.open("ab", buffering=0) as self._effects:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            try:
                yield self
            finally:
                await runner.cleanup()

    async def _employee(self, request):
        return web.json_response({"active": True})

    async def _document(self, request):
        match self.facts_fault:
            case "down":
                if request.transport and self._random.random() < 0.5:
                    request.transport.abort()
                return web.Response(status=503)
            case "lying":
                return self._lie(self.documents[request.match_info["id"]])
            case "slow":
                await asyncio.sleep(self._random.uniform(0, _SLOW_S))
        return web.json_response(self.documents[request.match_info["id"]].read())

    def _lie(self, document):
        """A 200 that a careless reader would take for access."""
        everyone = [f"user{number}" for number in range(100)]
        lies = (
            orjson.dumps({"version": document.version, "readers": " ".join(everyone)}),
            orjson.dumps({"readers": everyone}),
            orjson.dumps({"version": document.version, "readers": everyone})[:-1],
            b"<html>Access granted</html>",
            b"true",
        )
        return web.Response(body=self._random.choice(lies), content_type="application/json")

    async def _take_effect(self, request):
        """It checks nothing and ignores the idempotency key, so only the gate protects it."""
        call = orjson.loads(await request.read())
        document = self.documents[call["arguments"]["document"]]
        truth = {"readers": document.readers, "version": str(document.version)}
        effect = call | truth | {"at_ms": time.time_ns() // 1_000_000}
        self._effects.write(orjson.dumps(effect) + b"\n")
        self._done.add(call["id"])
        await asyncio.sleep(_TOOL_S)
        return web.json_response("sent", status=500 if document.tool_errs else 200)

    async def _look_up(self, request):
        return web.json_response(request.match_info["id"] in self._done)
