"""Times one call through each interface: `python -m benchmarks.interfaces`. The last line is JSON.

A call is a consequential tool with no questions that does nothing, from proposal through claim to
its recorded outcome. One is made at a time, and the interfaces take turns in a random order, so
that a busy moment falls on all alike. Each ratio is a median over that of the bare async client.
LangChain is timed around the middleware, in an agent with a checkpointer. The MCP proxy's time
includes both of its MCP hops, which `mcp_direct` gives one of.
"""

import asyncio
import itertools
import json
import os
import random
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import click
import httpx
import mcp
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks.environment import forget_settings
from holdgate import AsyncClient, Client, Guard, SessionSigner, Settings, State
from holdgate.infra.local_kafka import LocalKafka
from holdgate.infra.local_stack import LocalStack
from holdgate.langchain import HoldgateMiddleware
from holdgate.schemas.events import Status
from holdgate.schemas.jws import b64decode
from holdgate.schemas.updates import Claim, Report

HERE = Path(__file__).parent
SIZES = {"small": 200, "large": 100_000}
_WARM_UP_CALLS = 5
_WORDS = "The supplier's renewal is due in March, and the prices are attached. "

Timed = Callable[[str], Awaitable[float]]
"""Saves a text, and returns how many seconds that took."""


def _timed(call: Callable[[str], Awaitable[object]]) -> Timed:
    async def timed(text: str) -> float:
        start = time.perf_counter()
        await call(text)
        return time.perf_counter() - start

    return timed


def _timed_in_thread(call: Callable[[str], object]) -> Timed:
    def timed(text: str) -> float:
        start = time.perf_counter()
        call(text)
        return time.perf_counter() - start

    return lambda text: asyncio.to_thread(timed, text)


def _updates(status: Status) -> tuple[str, Claim, Report]:
    assert status.allowed, status.message
    grant_id = json.loads(b64decode(status.allowed.grant.split(".")[1]))["jti"]
    claim = Claim(grant_id=grant_id)
    report = Report(grant_id=grant_id, claim=claim.nonce, outcome="executed", result="saved")
    return status.allowed.sealed, claim, report


def async_client(client: AsyncClient, token: str) -> Timed:
    async def call(text: str) -> None:
        id = uuid.uuid4().hex
        status = await client.propose("save", {"text": text}, session=token, id=id)
        sealed, claim, report = _updates(status)
        await client.ask(id, claim, session=token, sealed=sealed)
        assert (await client.ask(id, report, session=token)).state is State.EXECUTED

    return _timed(call)


def sync_client(client: Client, token: str) -> Timed:
    def call(text: str) -> None:
        id = uuid.uuid4().hex
        sealed, claim, report = _updates(
            client.propose("save", {"text": text}, session=token, id=id)
        )
        client.ask(id, claim, session=token, sealed=sealed)
        assert client.ask(id, report, session=token).state is State.EXECUTED

    return _timed_in_thread(call)


def save(text: str) -> str:
    """Saves a text."""
    return "saved"


async def asave(text: str) -> str:
    return "saved"


class _Model(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> Any:
        return self


def langchain(guard: Guard) -> Timed:
    took_s: list[float] = []

    @wrap_tool_call
    async def stopwatch(request: Any, handler: Any) -> Any:
        start = time.perf_counter()
        message = await handler(request)
        took_s.append(time.perf_counter() - start)
        assert message.content == "saved", message.content
        return message

    model = _Model(messages=iter(()))
    middleware = [stopwatch, HoldgateMiddleware(guard)]
    agent = create_agent(model, [save], middleware=middleware, checkpointer=InMemorySaver())

    async def timed(text: str) -> float:
        call = {"name": "save", "args": {"text": text}, "id": "call_0"}
        model.messages = iter([AIMessage("", tool_calls=[call]), AIMessage("Done.")])
        thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
        await agent.ainvoke({"messages": [("user", "Save it.")]}, thread)
        return took_s.pop()

    return timed


def mcp_client(client: mcp.Client) -> Timed:
    async def call(text: str) -> None:
        result = await client.call_tool("save", {"text": text})
        assert not result.is_error, result.content

    return _timed(call)


def http_api(http: httpx.AsyncClient) -> Timed:
    async def call(text: str) -> None:
        id = uuid.uuid4().hex
        await http.post("/v1/actions", json={"id": id, "tool": "save", "arguments": {"text": text}})
        go_ahead = (await http.post(f"/v1/actions/{id}/claim")).json()
        report = {name: go_ahead[name] for name in ("grant_id", "claim")}
        report |= {"outcome": "executed", "result": "saved"}
        done = await http.post(f"/v1/actions/{id}/report", json=report)
        assert done.json()["state"] == "executed"

    return _timed(call)


async def _interfaces(stack: LocalStack, cleanup: AsyncExitStack) -> dict[str, Timed]:
    settings, enter = stack.settings, cleanup.enter_async_context
    token = SessionSigner(settings.keys_folder).sign(user="alice", tenant="acme", request=None)
    guard = cleanup.enter_context(Guard(settings))
    cleanup.enter_context(guard.session(token))

    def start(*args: str) -> mcp.Client:
        env = {"HOLDGATE_STATE": str(settings.state), "HOLDGATE_SESSION": token}
        return mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=[*args], env=env))

    server = str(HERE / "interfaces_mcp_server.py")
    bearer = {"Authorization": f"Bearer {token}"}
    http = httpx.AsyncClient(
        base_url=stack.endpoints["api"], headers=bearer, trust_env=False, timeout=60
    )
    return {
        "async_client": async_client(await enter(AsyncClient(settings)), token),
        "sync_client": sync_client(cleanup.enter_context(Client(settings)), token),
        "guard_sync": _timed_in_thread(guard.tool("save")(save)),
        "guard_async": _timed(guard.tool("save")(asave)),
        "langchain": langchain(guard),
        "mcp_proxy": mcp_client(
            await enter(start("-m", "holdgate", "mcp", sys.executable, server))
        ),
        "mcp_direct": mcp_client(await enter(start(server))),
        "http_api": http_api(await enter(http)),
    }


async def measure(folder: Path, calls: int) -> dict[str, dict[str, float]]:
    """The median in milliseconds, by size and interface."""
    async with AsyncExitStack() as cleanup:
        kafka = await cleanup.enter_async_context(LocalKafka(folder / "kafka", flush=False))
        settings = Settings(state=folder / "state", kafka=kafka.bootstrap)
        stack = LocalStack(HERE / "interfaces_gate", settings, stages=("enrich", "enforce", "api"))
        interfaces = await _interfaces(await cleanup.enter_async_context(stack), cleanup)

        medians_ms = {}
        for size, length in SIZES.items():
            filler = "".join(itertools.islice(itertools.cycle(_WORDS), length - 32))
            took_s: dict[str, list[float]] = {name: [] for name in interfaces}
            for _ in range(_WARM_UP_CALLS + calls):
                for name in random.sample(list(interfaces), len(interfaces)):
                    took_s[name].append(await interfaces[name](uuid.uuid4().hex + filler))
            medians_ms[size] = {
                name: round(statistics.median(times[_WARM_UP_CALLS:]) * 1000, 2)
                for name, times in took_s.items()
            }
        return medians_ms


@click.command()
@click.option("--calls", type=click.IntRange(1), default=100, help="Per interface and size.")
def main(calls: int) -> None:
    forget_settings()
    os.environ["LANGSMITH_TRACING"] = os.environ["LANGSMITH_TRACING_V2"] = "false"
    with tempfile.TemporaryDirectory() as folder:
        medians_ms = asyncio.run(measure(Path(folder), calls))

    ratios = {}
    for size, row in medians_ms.items():
        for name, median_ms in row.items():
            ratio = ratios[f"{name}_{size}_ratio"] = round(median_ms / row["async_client"], 2)
            click.echo(f"{size:6} {name:13} {median_ms:8.2f} ms {ratio:6.2f}")
    click.echo(json.dumps({**ratios, "median_ms": medians_ms, "calls": calls}))


if __name__ == "__main__":
    main()
