"""Asks systems of record: a file, an HTTP service or a Python function (promise 2)."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson

from holdgate.connectors.fact_files import FactFiles, Records
from holdgate.connectors.gate_folder import expand, load_function
from holdgate.connectors.http import Transport
from holdgate.connectors.urls import configured_headers
from holdgate.rules.facts import fact_from, unavailable
from holdgate.rules.gate_checks import PLACEHOLDER
from holdgate.schemas.actions import Key
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.evidence import Fact
from holdgate.schemas.gate import GateConfig, Source

MAX_RECORD_BYTES = 1024 * 1024
_LOOKUPS_IN_FLIGHT = 64
_LONGEST_QUEUEING_S = 5

Lookup = Callable[..., Awaitable[Any]]
"""Takes `id`, `tenant` and `principal`, and gives the record or None."""


class FactSources:
    def __init__(self, config: GateConfig, folder: Path, transport: Transport):
        self.problems: list[SetupError] = []
        """Why sources could not be set up. Each such source answers "unavailable"."""
        self._files: dict[str, FactFiles] = {}
        self._just_checked: dict[tuple[str, str], Records] = {}
        self._services: dict[str, _Service] = {}
        for name, source in config.sources.items():
            try:
                if source.file is not None:
                    self._files[name] = FactFiles(name, source, folder / expand(source.file))
                    continue
                lookup = _python(source, folder) if source.python else _http(source, transport)
            except SetupError as error:
                self.problems.append(error)
                lookup = _not_set_up
            self._services[name] = _Service(name, source, lookup, config.timing.facts_ms / 1000)

    async def fetch(
        self, key: Key, wanted: Iterable[tuple[str, str]]
    ) -> dict[tuple[str, str], Fact]:
        """Each (source, id) once, all at the same time, as the requester. Never raises."""
        await asyncio.sleep(0)  # Until any look at a file from before this call is forgotten.
        facts = {}
        asked = []
        for name, id in dict.fromkeys(wanted):
            if name in self._files:
                facts[name, id] = self._records(name, key.tenant).get(id)
            else:
                asked.append(self._services[name].get(key, id))
        if asked:
            answers = await asyncio.gather(*asked) if len(asked) > 1 else [await asked[0]]
            facts |= {(fact.source, fact.id): fact for fact in answers}
        return facts

    def _records(self, name: str, tenant: str) -> Records:
        """One look at a file serves all the calls of `fetch` that were made before it."""
        if (records := self._just_checked.get((name, tenant))) is None:
            records = self._just_checked[name, tenant] = self._files[name].current(tenant)
            asyncio.get_running_loop().call_soon(self._just_checked.clear)
        return records


class _Service:
    """Has a queue of its own, so that a slow source delays only the actions that need it."""

    def __init__(self, name: str, source: Source, lookup: Lookup, timeout_s: float) -> None:
        self._name = name
        self._source = source
        self._lookup = lookup
        self._timeout_s = timeout_s
        self._slots = asyncio.Semaphore(_LOOKUPS_IN_FLIGHT)

    async def get(self, key: Key, id: str) -> Fact:
        try:
            async with asyncio.timeout(_LONGEST_QUEUEING_S) as limit, self._slots:
                limit.reschedule(asyncio.get_running_loop().time() + self._timeout_s)
                record = await self._lookup(id=id, tenant=key.tenant, principal=key.principal)
            return fact_from(self._name, self._source, id, record)
        except TimeoutError:
            return unavailable(self._name, id, "timed out")
        except UnreachableError as error:
            return unavailable(self._name, id, str(error))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # This task was cancelled, and not just something that the function awaited.
            # A gate's own function may raise anything, and its message may quote a secret.
            return unavailable(self._name, id, f"raised {type(error).__name__}")


async def _not_set_up(**_: str) -> None:
    raise UnreachableError("it could not be set up")


def _python(source: Source, folder: Path) -> Lookup:
    function = load_function(folder, source.python or "")
    if inspect.iscoroutinefunction(function):
        return function
    threads = ThreadPoolExecutor(_LOOKUPS_IN_FLIGHT)

    async def lookup(**query: str) -> Any:
        return await asyncio.get_running_loop().run_in_executor(threads, partial(function, **query))

    return lookup


def _http(source: Source, transport: Transport) -> Lookup:
    template = expand(source.http or "")
    headers = {"accept": "application/json"} | configured_headers(source.headers)

    async def lookup(**query: str) -> Any:
        # Escaping keeps a value inside its own segment, but these three name another path anyway.
        if any(value in ("", ".", "..") for value in query.values()):
            return None
        url = PLACEHOLDER.sub(lambda name: quote(query[name[1]], safe=""), template)
        reply = await transport.send("GET", url, headers, max_bytes=MAX_RECORD_BYTES)
        if reply.status in (404, 410):
            return None
        if reply.status != 200:
            raise UnreachableError(f"answered {reply.status}")
        try:
            # An empty answer is a broken source, not word that the record does not exist.
            return orjson.loads(reply.body) or {}
        except ValueError as error:
            raise UnreachableError("the reply is not JSON") from error

    return lookup
