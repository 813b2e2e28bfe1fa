"""AutoMode, CTRLRun, or one around the other, called in this process as an agent would.

The one argument is a job, as JSON. The figures are written to the file that it names.
"""

import asyncio
import gc
import logging
import os
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import ctrlrun
import httpx2
import orjson
import uvloop
from httpx_aiohttp.httpx2 import AiohttpTransport
from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_typesafe.experimental.middleware import AutoModeMiddleware

from benchmarks.compare import workload
from benchmarks.compare.meter import BenchError, Figures, Meter, Window, at_its_best

_STAGGER_S = 0.3

Handler = Callable[[ToolCallRequest], Awaitable[Any]]


def _mail(call_id: str, to: list[str], subject: str, body: str, attachments: list[str]) -> None:
    pass


def _refund(call_id: str, order: str, amount_cents: int, currency: str, note: str) -> None:
    pass


def _share(call_id: str, document: str, recipient: str, access: str, note: str) -> None:
    pass


_TOOLS = {"email.send": _mail, "payment.refund": _refund, "document.share": _share}


def _request(action: workload.Action) -> ToolCallRequest:
    messages = [HumanMessage(action.session.request)]
    messages += [ToolMessage(r["text"], tool_call_id=r["source"]) for r in action.retrieved]
    return ToolCallRequest(
        tool_call={"id": action.id, "name": action.tool, "args": action.arguments},
        tool=None,
        state={"messages": messages, "user": action.session.user},
        runtime=None,
    )


async def _unprotected(_: ToolCallRequest) -> str:
    return "executed"


def _protected(folder: str, threads: int, cleanup: AsyncExitStack) -> Handler:
    """A new SQLite store, and no JSON Lines copy of its events. 0 threads calls it in the loop."""
    store = ctrlrun.SQLiteStateStore(Path(mkdtemp(dir=folder)) / "state.db")
    cleanup.callback(store.close)
    policy = ctrlrun.Policy.from_file(Path(__file__).with_name("ctrlrun.yaml"))
    control = ctrlrun.Control(policy, store)
    tools = {name: ctrlrun.protect(name, control=control)(tool) for name, tool in _TOOLS.items()}
    pool = cleanup.enter_context(ThreadPoolExecutor(threads)) if threads else None

    def call(request: ToolCallRequest) -> str:
        asked = request.tool_call
        try:
            with ctrlrun.context(agent="bench", user=request.state["user"]):
                tools[asked["name"]](call_id=asked["id"], **asked["args"])
        except ctrlrun.ApprovalRequired:
            return "pending_review"
        except ctrlrun.ActionDenied:
            return "denied"
        return "executed"

    async def handle(request: ToolCallRequest) -> str:
        if pool is None:
            return call(request)
        return await asyncio.get_running_loop().run_in_executor(pool, call, request)

    return handle


def _judged(handler: Handler, transport: str, cleanup: AsyncExitStack) -> Handler:
    middleware = AutoModeMiddleware(tools=list(_TOOLS))
    if transport == "aiohttp":
        fast = AiohttpTransport(limits=httpx2.Limits(max_connections=None))
        middleware.classifier.async_client = httpx2.AsyncClient(
            transport=fast, timeout=None, trust_env=False
        )
    cleanup.push_async_callback(middleware.classifier.async_client.aclose)
    return lambda request: middleware.awrap_tool_call(request, handler)


async def _run(
    job: dict[str, Any], requests: list[ToolCallRequest], settings: Figures, window: Window
) -> Figures:
    """`transport` turns AutoMode on, and `threads` CTRLRun."""
    waiting, states = requests[::-1], Counter[str]()
    has_verdict = "transport" in settings
    async with AsyncExitStack() as cleanup:
        handler: Handler = _unprotected
        if "threads" in settings:
            handler = _protected(job["folder"], settings["threads"], cleanup)
        if has_verdict:
            handler = _judged(handler, settings["transport"], cleanup)
        meter = Meter(window, {"library": os.getpid(), **job["bystanders"]})

        async def agent(number: int) -> None:
            # Agents that started together would finish in waves, which a window cuts unevenly.
            await asyncio.sleep(_STAGGER_S * number / settings["in_flight"])
            while meter.keep_going(
                states.total() if has_verdict else states["executed"], is_last=not waiting
            ):
                if not isinstance(state := await handler(waiting.pop()), str):
                    raise BenchError("AutoMode blocked a call that the stand-in called safe")
                states[state] += 1

        await asyncio.gather(*map(agent, range(settings["in_flight"])))
    figures = meter.figures()
    return figures | {"total_cpu_ms": figures["cpu_ms"]["library"], "states": dict(states)}


async def _main(job: dict[str, Any]) -> Figures:
    requests = [_request(action) for action in islice(workload.actions(), job["prepared"])]
    gc.freeze()  # As Holdgate's stages do.
    gc.set_threshold(300_000, 20, 100)
    return await at_its_best(
        lambda settings, window: _run(job, requests, settings, window),
        job["candidates"],
        trial=Window(**job["trial"]),
        window=Window(**job["window"]),
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    asked_for = orjson.loads(sys.argv[1])
    Path(asked_for["figures"]).write_bytes(orjson.dumps(uvloop.run(_main(asked_for))))
