"""The Execute stage: runs the tools whose `run` the gate itself declares."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import httpx
import orjson

from holdgate.connectors.gate_folder import expand, load_function
from holdgate.connectors.http import NotSentError, Transport, open_transport
from holdgate.connectors.keys import EXECUTOR_PREFIX
from holdgate.connectors.runtime import Runtime, until_first
from holdgate.connectors.urls import configured_headers
from holdgate.consumers.execution import Call, ToolFailedError
from holdgate.consumers.executor import Executor
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.gate import Run, Tool
from holdgate.schemas.updates import MAX_RESULT_BYTES

log = logging.getLogger(__name__)

_POLL_S = 0.5


async def run(runtime: Runtime) -> None:
    async with open_transport() as transport:
        while not runtime.stopping.is_set():
            await _serve_until_the_tools_change(runtime, transport)


def _runnable(runtime: Runtime) -> dict[str, Tool]:
    return {name: tool for name, tool in runtime.gate().config.tools.items() if tool.run}


async def _serve_until_the_tools_change(runtime: Runtime, transport: Transport) -> None:
    tools = _runnable(runtime)
    executors: dict[str, Executor] = {}
    for name, tool in tools.items():
        try:
            _register(name, tool, executors, runtime, transport)
        except SetupError as error:
            if not runtime.ready.is_set():
                raise
            log.error(
                "a tool of the new gate cannot run", extra={"tool": name, "cause": str(error)}
            )

    async def change() -> None:
        while _runnable(runtime) == tools:  # noqa: ASYNC110 - the gate is polled anyway
            await asyncio.sleep(_POLL_S)

    stopping = asyncio.Event()
    async with asyncio.TaskGroup() as group:
        for executor in executors.values():
            ready = asyncio.Event()
            group.create_task(executor.serve(stopping=stopping, ready=ready))
            await ready.wait()
        runtime.ready.set()
        await until_first(change(), runtime.stopping.wait())
        stopping.set()


def _register(
    name: str,
    tool: Tool,
    executors: dict[str, Executor],
    runtime: Runtime,
    transport: Transport,
) -> None:
    assert tool.run
    owner, folder = tool.executor_name, runtime.folder
    if runtime.settings.is_local:
        runtime.keys.ensure(EXECUTOR_PREFIX + owner)
    runtime.keys.signing_key(EXECUTOR_PREFIX + owner)
    lookup = load_function(folder, tool.run.lookup) if tool.run.lookup else None
    if tool.run.python:
        function = load_function(folder, tool.run.python)
    else:
        function = _endpoint(tool.run, tool.timeout_ms / 1000, transport)
    executor = executors.setdefault(owner, Executor(owner, settings=runtime.settings))
    executor.tool(name, lookup=lookup, concurrency=tool.run.concurrency)(function)


def _endpoint(
    config: Run, timeout_s: float, transport: Transport
) -> Callable[[Call], Awaitable[Any]]:
    try:
        url = str(httpx.URL(expand(config.http or "")))
    except httpx.InvalidURL as error:
        raise SetupError(f"a tool's URL is not valid: {error}") from error
    headers = configured_headers(config.headers)

    async def post(call: Call) -> Any:
        body = {
            name: getattr(call, name) for name in ("id", "tenant", "principal", "tool", "hints")
        }
        body |= {"arguments": call.arguments, "resources": [r.model_dump() for r in call.resources]}
        about = {"content-type": "application/json", "idempotency-key": call.idempotency_key}
        if call.traceparent:
            about["traceparent"] = call.traceparent
        try:
            async with asyncio.timeout(timeout_s):
                reply = await transport.send(
                    "POST", url, headers | about, orjson.dumps(body), max_bytes=8 * MAX_RESULT_BYTES
                )
        except NotSentError as error:
            raise ToolFailedError(f"the tool was not called: {error}") from error
        # A 4xx is a refusal. A redirect or a 5xx may come after the effect.
        if 400 <= reply.status < 500 and reply.status != httpx.codes.REQUEST_TIMEOUT:
            raise ToolFailedError(f"the tool answered {reply.status}")
        if not httpx.codes.is_success(reply.status):
            raise UnreachableError(f"the tool answered {reply.status}")
        try:
            return orjson.loads(reply.body)
        except ValueError:
            return reply.body.decode(errors="replace") or None

    return post
