"""Delay under open-loop load: calls start on schedule, whether or not earlier ones have ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from random import Random
from statistics import median, quantiles
from typing import TypeVar

import aiohttp
import orjson

from benchmarks.compare.meter import BenchError, Figures
from benchmarks.compare.rig import DECIDING, GATE, Rig, warm_rig
from holdgate import AsyncClient, Settings
from holdgate.connectors.gate_folder import load_gate
from holdgate.connectors.kafka.clients import next_records, reading
from holdgate.schemas.base import JsonObject
from holdgate.schemas.states import State
from holdgate.schemas.topics import Topic

RATE_PER_S = 80
_DRAIN_S = 60

T = TypeVar("T")


def _prepared(rig: Rig) -> list[JsonObject]:
    """A tenth more than the samples, for connections and caches to warm up on."""
    return [orjson.loads(p) for p in rig.proposals(rig.plan.delay_samples * 11 // 10)]


async def _timed(
    rig: Rig, call: Callable[[JsonObject], Awaitable[T]], inputs: Sequence[JsonObject]
) -> list[tuple[float, T]]:
    """Poisson arrivals, the same each time. A call that starts late is charged for that too."""

    async def one(each: JsonObject, due: float) -> tuple[float, T]:
        started = min(due, time.perf_counter())
        result = await call(each)
        return 1000 * (time.perf_counter() - started), result

    draw, due, calls = Random(2), time.perf_counter(), []
    async with asyncio.TaskGroup() as group:
        for each in inputs:
            due += draw.expovariate(RATE_PER_S)
            await asyncio.sleep(due - time.perf_counter())
            calls.append(group.create_task(one(each, due)))
    return [task.result() for task in calls[-rig.plan.delay_samples :]]


def _summary(delays_ms: Sequence[float]) -> Figures:
    p99_ms = quantiles(delays_ms, n=100, method="inclusive")[-1]
    return {"p50_ms": median(delays_ms), "p99_ms": p99_ms, "samples": len(delays_ms)}


async def bare_call(rig: Rig) -> Figures:
    """The same questions about the same actions, through aiohttp and nothing else."""
    gate = load_gate(GATE)
    bodies = [
        {
            "model": gate.config.model.name,
            "state": {name: each[name] for name in ("request", "tool", "arguments", "retrieved")},
            "questions": gate.tools[each["tool"]].asked,
        }
        for each in _prepared(rig)
    ]
    headers = {"Authorization": "Bearer bench", "Content-Type": "application/json"}
    async with aiohttp.ClientSession(rig.jev_url, headers=headers, raise_for_status=True) as http:

        async def ask(body: JsonObject) -> object:
            async with http.post("/v1/systemone", data=orjson.dumps(body)) as reply:
                return orjson.loads(await reply.read())["answers"]

        return _summary([delay_ms for delay_ms, _ in await _timed(rig, ask, bodies)])


async def _propose_all(rig: Rig, settings: Settings) -> list[tuple[float, tuple[str, State]]]:
    async with AsyncClient(settings) as client:

        async def propose(proposal: JsonObject) -> tuple[str, State]:
            status = await client.propose(**proposal)
            if status.state is State.REJECTED:
                raise BenchError(f"a proposal was rejected: {status.reasons}")
            return proposal["id"], status.state

        return await _timed(rig, propose, _prepared(rig))


async def to_decision(rig: Rig, *, verdict: bool) -> Figures:
    async with rig.stack(rig.write_gate(verdict=verdict)) as stack:
        timed = await _propose_all(rig, stack.settings)
    if missed := sum(state is State.UNAVAILABLE for _, (_, state) in timed):
        rig.warnings.append(f"{missed} actions were unavailable; their waits are in the delay")
    # A denied action skips the verdict, and would flatter the median.
    return _summary([ms for ms, (_, state) in timed if not (verdict and state is State.DENIED)])


async def to_decision_when_flushing(rig: Rig) -> Figures:
    async with warm_rig(rig.plan, rig.new_folder("flushing"), flush=True) as flushing:
        figures = await to_decision(flushing, verdict=False)
    rig.warnings += flushing.warnings
    return figures


async def allowed_to_start(rig: Rig) -> Figures:
    """From the broker's append of the allowed status to the time that the tool reports."""
    async with rig.stack(rig.write_gate(verdict=False), (*DECIDING, "execute")) as stack:
        timed = await _propose_all(rig, stack.settings)
        wanted = {id for _, (id, state) in timed if state is State.ALLOWED}
        allowed_ms, started_ms = {}, {}
        async with (
            asyncio.timeout(_DRAIN_S),
            reading(stack.settings, Topic.STATUS, from_start=True) as statuses,
        ):
            while wanted - started_ms.keys():
                for record in await next_records(statuses):
                    status = orjson.loads(record.value)
                    if status["state"] == State.ALLOWED:
                        allowed_ms.setdefault(status["id"], record.timestamp)
                    elif status["state"] == State.EXECUTED:
                        started_ms[status["id"]] = 1000 * status["result"]
    return _summary([started_ms[id] - allowed_ms[id] for id in wanted])
