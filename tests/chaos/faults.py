"""Each kind of fault, and the seeded order in which they come. A fault mends what it broke."""

import asyncio
import itertools
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import NamedTuple

from holdgate.infra.jev_standin import Fault, JevStandIn
from tests.chaos.cluster import STAGES, Cluster
from tests.chaos.load import Load, jev_script
from tests.chaos.worker import ARMED_S
from tests.chaos.world import World

_LONGEST_FULL_REPLAY = 10_000
"""Actions. Enrich and executors take about as long to repeat a history as they took to make it."""
_JEV_LIES = (Fault.MISSING_ANSWER, Fault.WRONG_TYPE, Fault.OUT_OF_RANGE, Fault.NOT_JSON, {})


@dataclass
class Scene:
    cluster: Cluster
    world: World
    jev: JevStandIn
    load: Load
    random: Random

    def a_worker(self, stage):
        return self.random.choice(self.cluster.workers[stage])

    async def linger(self, shortest_s=3, longest_s=7):
        await asyncio.sleep(self.random.uniform(shortest_s, longest_s))


async def kill(stage, scene, *, deleting_its_folder=False):
    worker = scene.a_worker(stage)
    killed_at = time.monotonic()
    await worker.kill()
    if deleting_its_folder:
        worker.delete_home()
    await scene.linger(0, 9)  # It may be back before the group has missed it, or after.
    await worker.start()
    await asyncio.sleep(killed_at + 9 - time.monotonic())


async def kill_broker(scene):
    broker = scene.random.choice(scene.cluster.kafka.brokers)
    await broker.kill()
    await scene.linger(2, 10)
    await broker.start()
    await scene.cluster.wait_for_replicas()
    await scene.linger(2, 3)


async def freeze_enforcer(scene):
    worker = scene.a_worker("enforce")
    if scene.random.random() < 2 / 3:  # Otherwise wherever it is, often in mid-transaction.
        worker.signal(signal.SIGUSR1)
        await asyncio.sleep(ARMED_S)
    worker.signal(signal.SIGSTOP)
    await scene.linger(10, 12)  # Its partitions move after six seconds.
    worker.signal(signal.SIGCONT)
    await scene.linger(3, 4)


async def restart(worker):
    await worker.stop()
    await worker.start()


async def rebalance(scene):
    await asyncio.gather(*(restart(scene.a_worker(stage)) for stage in STAGES))
    await scene.linger(2, 3)


async def reset_offsets(scene):
    async def reset(stage):
        await scene.cluster.stop_stage(stage)
        await scene.cluster.reset_offsets(stage)
        await scene.cluster.start_stage(stage)

    is_short = scene.load.actions <= _LONGEST_FULL_REPLAY
    if is_short:
        await scene.cluster.stop_stage("execute")  # While its claims can still be answered.
    await asyncio.gather(*map(reset, STAGES if is_short else ("enforce", "record")))
    for _ in range(120):  # The replay is part of this fault, not of the next one's takeover.
        await asyncio.sleep(1)
        if scene.load.unanswered < 100:
            break


async def skew_clocks(scene):
    """The clocks jump while the workers run, are still wrong after a restart, and jump back."""
    workers = [scene.a_worker(stage) for stage in ("enrich", "enforce", "execute")]
    for worker in workers:
        seconds = scene.random.choice((30, 600, 7200, 5 * 86400))
        scene.cluster.set_skew(worker, scene.random.choice((-1, 1)) * seconds)
    await scene.linger(2, 3)
    await asyncio.gather(*map(restart, workers))
    await scene.linger(3, 4)
    for worker in workers:
        scene.cluster.set_skew(worker, 0)


async def clickhouse_down(scene):
    await scene.cluster.clickhouse.kill()
    await scene.linger()
    await scene.cluster.clickhouse.start()


async def upset_clickhouse(how, scene):
    scene.cluster.set_clickhouse_fault(how)
    await scene.linger(5, 9)
    scene.cluster.set_clickhouse_fault(None)


async def upset_facts(how, scene):
    scene.world.facts_fault = how
    await scene.linger()
    scene.world.facts_fault = None


async def upset_jev(how, scene):
    jev, choose = scene.jev, scene.random.choice
    match how:
        case "down":
            jev.fault = choose((Fault.DISCONNECT, Fault.UNAVAILABLE, Fault.OVERLOADED))
        case "slow":
            jev.latency_s = choose((9.9, 12))
        case "lying":  # The last of the lies is to call everything safe.
            jev.script = lambda _: choose(_JEV_LIES)
    await scene.linger()
    jev.fault, jev.latency_s, jev.script = None, 0, jev_script


class Kind(NamedTuple):
    inject: Callable
    needs: tuple[str, ...]
    """Faults overlap unless they need the same thing. `flow` is the way to a decision."""
    is_takeover: bool = False


KINDS = {
    "kill_enforce": Kind(partial(kill, "enforce"), ("flow",), is_takeover=True),
    "kill_enrich": Kind(partial(kill, "enrich"), ("flow",), is_takeover=True),
    "kill_execute": Kind(partial(kill, "execute"), ("execute",)),
    "kill_record": Kind(partial(kill, "record"), ("record",)),
    "kill_broker": Kind(kill_broker, ("flow",)),
    "freeze_enforcer": Kind(freeze_enforcer, ("flow",), is_takeover=True),
    "delete_store": Kind(
        partial(kill, "enforce", deleting_its_folder=True), ("flow",), is_takeover=True
    ),
    "rebalance": Kind(rebalance, ("flow", "execute", "record")),
    "reset_offsets": Kind(reset_offsets, ("flow", "execute", "record")),
    "skew_clocks": Kind(skew_clocks, ("flow", "execute")),
    "clickhouse_down": Kind(clickhouse_down, ("clickhouse",)),
    **{
        f"clickhouse_{how}": Kind(partial(upset_clickhouse, how), ("clickhouse",))
        for how in ("slow", "lying")
    },
    **{
        f"{service}_{how}": Kind(partial(upset, how), (service,))
        for service, upset in (("jev", upset_jev), ("facts", upset_facts))
        for how in ("down", "slow", "lying")
    },
}


def plan(names, count, random):
    """Every kind once, in a shuffled order, and then again."""
    rounds = (random.sample(names, len(names)) for _ in itertools.count())
    planned = list(itertools.islice(itertools.chain.from_iterable(rounds), count))
    if "reset_offsets" in planned[3:] and "reset_offsets" not in planned[:3]:
        planned.remove("reset_offsets")  # The first one must come while the history is short.
        planned.insert(2, "reset_offsets")
    return planned
