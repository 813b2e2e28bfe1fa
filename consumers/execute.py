"""The Execute stage: runs the tools whose `run` the gate itself declares."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import httpx
import orjson

from holdgate.connectors import http
from holdgate.connectors.gate_folder import expand, load_function
from holdgate.connectors.runtime import Runtime, until_first
from holdgate.consumers.execution import Call, ToolFailedError
from holdgate.consumers.executor import Executor
from holdgate.schemas.errors import UnreachableError
from holdgate.schemas.gate import Run, Tool
from holdgate.schemas.updates import MAX_RESULT_BYTES

_POLL_S = 0.5


async def run(runtime: Runtime) -> None:
    async with http.open_transport() as transport:
        while not runtime.stopping.is_set():
            await _serve_until_the_tools_change(runtime, transport)


def _runnable(runtime: Runtime) -> dict[str, Tool]:
    return {name: tool for name, tool in runtime.gate().config.tools.items() if tool.run}


async def _serve_until_the_tools_change(
    runtime: Runtime, transport: httpx.AsyncBaseTransport
) -> None:
    tools = _runnable(runtime)
    executors: dict[str, Executor] = {}
    for name, tool in tools.items():
        assert tool.run
        owner = tool.executor_name
        executor = executors.setdefault(owner, Executor(owner, settings=runtime.settings))
        python, lookup = tool.run.python, tool.run.lookup
        executor.tool(name, lookup=load_function(runtime.folder, lookup) if lookup else None)(
            load_function(runtime.folder, python)
            if python
            else _endpoint(tool.run, tool.timeout_ms / 1000, transport)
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


def _endpoint(
    config: Run, timeout_s: float, transport: httpx.AsyncBaseTransport
) -> Callable[[Call], Awaitable[Any]]:
    url = httpx.URL(expand(config.http or ""))
    headers = {name: expand(value) for name, value in config.headers.items()}

    async def post(call: Call) -> Any:
        body = {
            name: getattr(call, name) for name in ("id", "tenant", "principal", "tool", "hints")
        }
        body |= {"arguments": call.arguments, "resources": [r.model_dump() for r in call.resources]}
        about = {"content-type": "application/json", "idempotency-key": call.idempotency_key}
        if call.traceparent:
            about["traceparent"] = call.traceparent
        request = httpx.Request("POST", url, headers=headers | about, content=orjson.dumps(body))
        try:
            async with asyncio.timeout(timeout_s):
                reply = await http.send(transport, request, max_bytes=8 * MAX_RESULT_BYTES)
        except httpx.ConnectError as error:
            raise ToolFailedError("could not connect to the tool") from error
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
