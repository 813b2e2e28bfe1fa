"""Overloads Jev through the real pipeline: `python -m benchmarks.overload`. The last line is JSON.

One tenant floods the gate while another goes on as usual. Then the stand-in turns half of all
calls away, first with 429 and then with 529. Then the load stops, and what was held must drain.
"""

import asyncio
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import click
import orjson
import psutil
import uvloop

from benchmarks.environment import forget_settings
from holdgate import SessionSigner, Settings
from holdgate.connectors.kafka.clients import next_records, reading, records_so_far
from holdgate.connectors.kafka.publisher import Publisher
from holdgate.infra.jev_standin import Fault, JevStandIn
from holdgate.infra.local_kafka import LocalKafka
from holdgate.infra.local_stack import LocalStack
from holdgate.schemas.topics import Topic

GATE = Path(__file__).with_name("overload_gate")
_USERS = ("ann", "ben", "cat", "dev", "eli", "fay", "gus", "hal")
_REQUEST = "Post my notes."
_JEV_LATENCY_S = 0.3
_READS_PER_S = 20
_QUIET_SHARE = 0.2
"""Of the limit, which the quiet tenant asks for throughout."""
_SETTLING_S = 2
"""Throughput is counted from this long into a phase, once the one before has left the queue."""
_LONGEST_DRAIN_S = 600
_MOST_GROWTH_MB = 100


class Phase(NamedTuple):
    name: str
    noisy_load: float
    """In multiples of the limit."""
    fault: Fault | None = None
    reads_per_s: int = _READS_PER_S


# A new broker spends its first busy seconds compiling, which would be taken for overload.
WARM_UP = (Phase("warm_up", 0.3, reads_per_s=250), Phase("warm_up_more", 0.3, reads_per_s=250))
PHASES = (
    Phase("calm", 0.3),
    Phase("flood", 10),
    Phase("storm_429", 2, Fault.RATE_LIMITED),
    Phase("storm_529", 2, Fault.OVERLOADED),
)


@dataclass(slots=True)
class Action:
    phase: str
    tenant: str
    tool: str
    sent_at: float
    states: list[tuple[str, float]] = field(default_factory=list)

    @property
    def allowed_at(self) -> float | None:
        return next((at for state, at in self.states if state == "allowed"), None)


class Traffic:
    """Proposes on a fixed schedule, however slowly the answers come."""

    def __init__(self, settings: Settings, publisher: Publisher) -> None:
        self.actions: dict[str, Action] = {}
        self._publisher = publisher
        signer = SessionSigner(settings.keys_folder)
        self._tokens = {
            tenant: itertools.cycle(
                [signer.sign(user=user, tenant=tenant, request=_REQUEST) for user in _USERS]
            )
            for tenant in ("noisy", "quiet")
        }

    async def play(self, phase: Phase, limit: int, seconds: int) -> None:
        streams = (
            ("noisy", "note.post", phase.noisy_load * limit),
            ("quiet", "note.post", _QUIET_SHARE * limit),
            ("noisy", "note.read", phase.reads_per_s),
        )
        schedule = sorted(
            (number / rate, tenant, tool)
            for tenant, tool, rate in streams
            for number in range(round(rate * seconds))
        )
        start = time.monotonic()
        async with asyncio.TaskGroup() as group:
            for due_s, tenant, tool in schedule:
                await asyncio.sleep(start + due_s - time.monotonic())
                group.create_task(self._propose(phase, tenant, tool))

    async def _propose(self, phase: Phase, tenant: str, tool: str) -> None:
        id = str(len(self.actions))
        self.actions[id] = Action(phase.name, tenant, tool, time.monotonic())
        proposal = {"id": id, "session": next(self._tokens[tenant]), "request": _REQUEST}
        call = {"tool": tool, "arguments": {"text": f"Note {id}"}}
        await self._publisher.send(Topic.PROPOSED, orjson.dumps(proposal | call))

    async def follow(self, statuses: Any) -> None:
        while True:
            for record in await next_records(statuses):
                status = orjson.loads(record.value)
                self.actions[status["id"]].states.append((status["state"], time.monotonic()))

    def count_waiting(self) -> int:
        return sum(action.allowed_at is None for action in self.actions.values())


def _figures(actions: list[Action], phase: Phase, start: float, end: float) -> dict[str, float]:
    start += _SETTLING_S
    posts = [action for action in actions if action.tool == "note.post"]
    quiet = [a for a in posts if (a.phase, a.tenant) == (phase.name, "quiet")]
    reads = [a for a in actions if (a.phase, a.tool) == (phase.name, "note.read") and a.states]
    percentiles = statistics.quantiles([a.states[0][1] - a.sent_at for a in reads], n=100)
    allowed = sum(start <= (action.allowed_at or 0) < end for action in posts)
    at_once = sum(bool(a.states) and a.states[0][0] == "allowed" for a in quiet)
    return {
        "useful_per_s": round(allowed / (end - start), 1),
        "no_verdict_p50_ms": round(percentiles[49] * 1000),
        "no_verdict_p95_ms": round(percentiles[94] * 1000),
        "quiet_allowed_at_once": round(at_once / len(quiet), 2),
    }


def _failures(result: dict[str, Any]) -> list[str]:
    calm, flood = result["phases"]["calm"], result["phases"]["flood"]
    loaded = [result["phases"][phase.name] for phase in PHASES if phase.noisy_load > 1]
    checks = {
        "throughput": all(p["useful_per_s"] >= 0.9 * result["limit_per_s"] for p in loaded),
        "memory": all(p["memory_mb"] <= calm["memory_mb"] + _MOST_GROWTH_MB for p in loaded),
        "latency": all(
            p["no_verdict_p95_ms"] <= 2 * calm["no_verdict_p95_ms"] + 25 for p in loaded
        ),
        # In a storm the stand-in itself turns some of the quiet tenant's calls away.
        "fairness": flood["quiet_allowed_at_once"] >= 0.95,
        "drain": result["never_allowed"] == 0,
        "reviewers": result["sent_to_review"] == 0 and result["most_held_events"] <= 1,
    }
    return [name for name, has_passed in checks.items() if not has_passed]


async def _drive(stack: LocalStack, jev: JevStandIn, limit: int, seconds: int) -> dict[str, Any]:
    workers = [psutil.Process(child.pid) for child in stack.processes.values()]
    spans, memory_mb = {}, {}
    async with (
        Publisher(stack.settings) as publisher,
        reading(stack.settings, Topic.STATUS, from_start=True) as statuses,
        asyncio.TaskGroup() as group,
    ):
        traffic = Traffic(stack.settings, publisher)
        following = group.create_task(traffic.follow(statuses))
        jev.fault_share = 0.5
        for phase in (*WARM_UP, *PHASES):
            click.echo(f"{phase.name}, with {traffic.count_waiting()} waiting", err=True)
            jev.fault = phase.fault
            # The stand-in would count a call that a storm turns away against its limit.
            jev.rate_limit = 0 if phase.fault else limit
            start = time.monotonic()
            await traffic.play(phase, limit, seconds)
            spans[phase] = (start, time.monotonic())
            memory_mb[phase] = sum(worker.memory_info().rss for worker in workers) // 2**20

        jev.fault, jev.rate_limit = None, limit
        backlog, start = traffic.count_waiting(), time.monotonic()
        actions = list(traffic.actions.values())
        click.echo(f"draining {backlog}", err=True)
        await asyncio.sleep(_SETTLING_S)
        figures = {
            phase.name: _figures(actions, phase, *spans[phase]) | {"memory_mb": memory_mb[phase]}
            for phase in PHASES
        }
        click.echo(json.dumps(figures), err=True)
        for _ in range(_LONGEST_DRAIN_S):
            if not traffic.count_waiting():
                break
            await asyncio.sleep(1)
        drain_s = round(time.monotonic() - start)
        following.cancel()

    async with reading(stack.settings, Topic.HELD, from_start=True) as consumer:
        held = [orjson.loads(record.value) async for record in records_so_far(consumer)]
    return {
        "limit_per_s": limit,
        "actions": len(actions),
        "phases": figures,
        "backlog": backlog,
        "drain_s": drain_s,
        "never_allowed": traffic.count_waiting(),
        "sent_to_review": sum(event["state"] == "pending_review" for event in held),
        "most_held_events": max(Counter(event["id"] for event in held).values(), default=0),
    }


async def measure(state: Path, limit: int, seconds: int) -> dict[str, Any]:
    async with (
        LocalKafka(state / "kafka", flush=False) as kafka,
        JevStandIn(latency_s=_JEV_LATENCY_S, keep_requests=False) as jev,
    ):
        env = {
            "TYPESAFE_API_KEY": "benchmark",
            "TYPESAFE_BASE_URL": jev.url,
            "HOLDGATE_JEV_RATE_LIMIT": str(limit),
        }
        settings = Settings(state=state, kafka=kafka.bootstrap)
        async with LocalStack(GATE, settings, env=env, stages=("enrich", "enforce")) as stack:
            return await _drive(stack, jev, limit, seconds)


@click.command()
@click.option("--limit", type=click.IntRange(5), default=20, help="Jev's requests per second.")
@click.option("--seconds", type=click.IntRange(5), default=12, help="The length of each phase.")
def main(limit: int, seconds: int) -> None:
    """Overload Jev through the real pipeline. Exits with 1 if a check fails."""
    forget_settings()
    with tempfile.TemporaryDirectory(prefix="holdgate-overload-") as state:
        result = uvloop.run(measure(Path(state), limit, seconds))
    failed = _failures(result)
    click.echo(json.dumps(result | {"failed": failed}))
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
