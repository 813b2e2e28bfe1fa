"""Runs the peers from the harness."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import orjson

from benchmarks.compare import workload
from benchmarks.compare.load import Saturated, saturate
from benchmarks.compare.meter import BenchError, Figures, Window, at_its_best
from benchmarks.compare.peers import install
from benchmarks.compare.rig import DECIDED, Rig, started
from holdgate.infra.processes import Child
from holdgate.infra.topics import create_topics
from holdgate.schemas.topics import Topic

AUTOMODE_AS_IT_COMES = [{"transport": "default", "in_flight": 100}]
AUTOMODE_TUNED = [{"transport": "aiohttp", "in_flight": n} for n in (600, 1100, 1800)]
CTRLRUN = [{"threads": 0, "in_flight": 1}, {"threads": 2, "in_flight": 4}]
PAIR = [
    *({"transport": "aiohttp", "threads": 0, "in_flight": n} for n in (300, 500, 900)),
    {"transport": "aiohttp", "threads": 1, "in_flight": 500},
]
OPA = [
    {"batch": 1, "in_flight": 32},
    {"batch": 16, "in_flight": 8},
    {"batch": 64, "in_flight": 4},
]

_HERE = Path(__file__).parent
_NO_TRACING = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
_LIBRARY_TIMEOUT_S = 300


async def _peer(rig: Rig, module: str, job: Figures, folder: Path) -> Child:
    python = await asyncio.to_thread(install.peers_python)
    argv = [python, "-m", f"{__package__}.{module}", orjson.dumps(job, default=str).decode()]
    env = rig.jev_env | _NO_TRACING
    return Child(module, argv, log=folder / f"{module}.log", env=env, cwd=_HERE.parents[2])


async def library(rig: Rig, *, candidates: Sequence[Figures]) -> Figures:
    folder = rig.new_folder("library")
    job = {
        "candidates": candidates,
        "trial": asdict(rig.plan.trial),
        "window": asdict(rig.plan.window),
        "prepared": rig.plan.prepared // 2,
        "bystanders": {"stand-in": rig.jev_pid},
        "folder": folder,
        "figures": folder / "figures.json",
    }
    child = await _peer(rig, "library", job, folder)
    await child.start()
    try:
        if await asyncio.wait_for(child.wait(), _LIBRARY_TIMEOUT_S):
            raise BenchError(f"the peer failed:\n{child.log_tail()}")
    finally:
        await child.stop()
    figures: Figures = orjson.loads((folder / "figures.json").read_bytes())
    return figures


async def opa(rig: Rig, holdgate_answers: Mapping[bytes, bytes]) -> Figures:
    """The CPU is that of the consumer and the server together."""
    folder = rig.new_folder("opa")
    socket, facts = folder / "socket", folder / "facts.json"
    facts.write_bytes(orjson.dumps(workload.facts()))
    argv: list[str | Path] = [await asyncio.to_thread(install.opa), "run", "--server"]
    argv += ["--skip-version-check", f"--addr=unix://{socket}", "--log-level=error"]
    argv += ["--optimize-store-for-read-speed", *_HERE.glob("*.rego"), facts]
    server = Child("OPA", argv, log=folder / "opa.log", env={"GOGC": "800"})

    async def measure(settings: Figures, window: Window) -> Figures:
        run = await _consume(rig, server, socket, settings, window)
        return run.figures | {
            "total_cpu_ms": run.figures["cpu_ms"]["consumer"] + run.figures["cpu_ms"]["opa"],
            "agreed_on": check_agreement(holdgate_answers, run.answers),
        }

    async with started(server, socket.exists):
        return await at_its_best(measure, OPA, trial=rig.plan.trial, window=rig.plan.window)


async def _consume(
    rig: Rig, server: Child, socket: Path, tuning: Figures, window: Window
) -> Saturated:
    settings = rig.new_settings()
    await create_topics(settings)
    ready = settings.state / "ready"
    job = tuning | {
        "kafka": settings.kafka,
        "source": settings.topic(Topic.PROPOSED),
        "sink": settings.topic(Topic.STATUS),
        "socket": socket,
        "ready": ready,
    }
    consumer = await _peer(rig, "opa_consumer", job, settings.state)
    async with started(consumer, ready.exists):
        pids = {"consumer": consumer.pid, "opa": server.pid} | rig.bystanders
        proposals = rig.proposals(rig.plan.prepared)
        return await saturate(settings, proposals, window, pids, counted=DECIDED)


def check_agreement(ours: Mapping[bytes, bytes], theirs: Mapping[bytes, bytes]) -> int:
    """How many actions both engines answered. Each must have the same state and reasons."""

    def ruling(answer: bytes) -> tuple[str, list[str]]:
        fields = orjson.loads(answer)
        return fields["state"], sorted(fields["reasons"])

    if not (both := ours.keys() & theirs.keys()):
        raise BenchError("Holdgate and OPA answered no action in common")
    for id in both:
        if (cedar := ruling(ours[id])) != (rego := ruling(theirs[id])):
            raise BenchError(f"for {id.decode()}, Holdgate says {cedar} and OPA {rego}")
    return len(both)
