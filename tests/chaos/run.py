"""One run: start everything, inject the faults under load, let it settle, and judge it."""

import asyncio
import sys
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from random import Random
from typing import NamedTuple

from holdgate.infra.jev_standin import JevStandIn
from tests.chaos import checker, evidence
from tests.chaos.cluster import running_cluster
from tests.chaos.faults import KINDS, Scene
from tests.chaos.load import Load, jev_script
from tests.chaos.world import World

_PATIENCE_S = 150
"""How long nothing may move. The longest pause between an action's retries is about as long."""
_AT_ONCE = 4
_WARM_UP_ACTIONS = 600
_TAKEOVER_SAMPLE_MS = 2000


class Injected(NamedTuple):
    name: str
    at_ms: int


async def run(folder, *, actions, planned, seed, rate, broken):
    started = time.monotonic()

    def say(news):
        print(f"{time.monotonic() - started:6.1f} s  {news}", file=sys.stderr, flush=True)

    world = World(folder / "effects.jsonl", Random(seed))
    async with world.serving(), JevStandIn(keep_requests=False) as jev:
        jev.script = jev_script
        env = {"WORLD_URL": world.url, "TYPESAFE_API_KEY": "test", "TYPESAFE_BASE_URL": jev.url}
        async with running_cluster(folder, env, broken) as cluster:
            say("the cluster is up")
            with closing(Load(cluster.settings, world, Random(seed))) as load:
                scene = Scene(cluster, world, jev, load, Random(seed))
                injected = await _under_load(scene, planned, actions, rate, say)
            say(
                f"the load has ended, with {load.unanswered} unanswered, {load.unsettled} unsettled"
            )
            for stage in ("execute", "enrich", "enforce"):
                await cluster.stop_stage(stage)
            found = await asyncio.to_thread(
                evidence.gather,
                cluster.kafka.bootstrap,
                cluster.clickhouse_url,
                folder / "effects.jsonl",
            )

    breaches = checker.check(found)
    for name, sentences in breaches.items():
        for sentence in sentences[:10]:
            say(f"{name}: {sentence}")
    return {
        "actions": checker.distinct_actions(found),
        "faults": len(injected),
        **{name: len(sentences) for name, sentences in breaches.items()},
        **_waits(found, injected),
        "crashes": sum(service.crashes for service in cluster.services),
        "records": len(found.proposed),
        "decisions": len(found.decisions),
        "effects": len(found.effects),
        "ended_as": Counter(last.state for last in found.latest().values()),
        "kinds": Counter(fault.name for fault in injected),
        "seed": seed,
        "seconds": round(time.monotonic() - started),
    }


async def _under_load(scene, planned, actions, rate, say):
    """The load goes on, past `actions` if need be, until the last fault has been mended."""
    injected = []
    async with asyncio.TaskGroup() as group:
        faults = group.create_task(_inject(scene, planned, actions, injected, say))
        progress = group.create_task(_report_progress(scene.load, say))
        await scene.load.run(
            rate=rate,
            is_enough=lambda: faults.done() and scene.load.actions >= actions,
            patience_s=_PATIENCE_S,
        )
        faults.cancel()
        progress.cancel()
    return injected


async def _report_progress(load, say):
    while True:
        await asyncio.sleep(10)
        say(f"{load.actions} actions, {load.unanswered} unanswered, {load.unsettled} unsettled")


async def _inject(scene, planned, actions, injected, say):
    """Spreads the faults evenly over the actions. One that must wait holds up only its like."""
    load, waiting, under_way = scene.load, dict(enumerate(planned)), {}

    async def inject(number, name):
        injected.append(Injected(name, time.time_ns() // 1_000_000))
        say(name)
        await KINDS[name].inject(replace(scene, random=Random(seeds[number])))
        say(f"{name} is mended")
        del under_way[number]

    seeds = [scene.random.random() for _ in planned]
    async with asyncio.TaskGroup() as group:
        while waiting:
            taken = {need for needs in under_way.values() for need in needs}
            for number, name in tuple(waiting.items()):
                needs = KINDS[name].needs
                is_due = load.actions >= _WARM_UP_ACTIONS + 0.9 * actions * number / len(planned)
                if is_due and taken.isdisjoint(needs) and len(under_way) < _AT_ONCE:
                    under_way[number] = needs
                    group.create_task(inject(number, waiting.pop(number)))
                taken.update(needs)
            await asyncio.sleep(0.1)


def _waits(found, injected):
    by_kind = {}
    for name, at_ms in injected:
        if KINDS[name].is_takeover or name == "kill_broker":
            wait_s = checker.longest_wait_s(found, at_ms, at_ms + _TAKEOVER_SAMPLE_MS)
            by_kind.setdefault(name, []).append(round(wait_s, 1))
    takeovers = [max(waits) for name, waits in by_kind.items() if KINDS[name].is_takeover]
    return {"slowest_takeover_s": max(takeovers, default=None), "deciding_again_s": by_kind}
