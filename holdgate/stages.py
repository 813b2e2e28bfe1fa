"""Runs stages in this process until it is told to stop."""

import asyncio
import gc
import logging
import pkgutil
import signal
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import uvloop

from holdgate.connectors import health, logs
from holdgate.connectors.gate_watcher import GateWatcher
from holdgate.connectors.keys import Keys
from holdgate.connectors.runtime import Runtime, until_first
from holdgate.infra.stage_names import STAGES
from holdgate.infra.topics import check_topics
from holdgate.schemas.settings import Settings

log = logging.getLogger(__name__)

_GATE_POLL_S = 0.5

Stage = Callable[[Runtime], Awaitable[None]]


def run_stages(names: Sequence[str], folder: Path, settings: Settings) -> None:
    logs.configure(settings.log_level)
    watcher = GateWatcher(folder)
    stages: list[Stage] = [pkgutil.resolve_name(STAGES[name]) for name in names]
    # What is loaded by now stays for good, and a stage's garbage is rarely cyclic.
    gc.freeze()
    gc.set_threshold(300_000, 20, 100)
    uvloop.run(_run(stages, folder, watcher, settings))


async def _run(stages: list[Stage], folder: Path, watcher: GateWatcher, settings: Settings) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    partitions = await check_topics(settings)
    keys = Keys(settings.keys_folder)
    runtimes = [
        Runtime(settings, keys, folder, watcher.current, partitions, stopping=stopping)
        for _ in stages
    ]

    def is_ready() -> bool:
        return all(runtime.ready.is_set() for runtime in runtimes) and not stopping.is_set()

    async def follow_the_gate() -> None:
        while True:
            await asyncio.sleep(_GATE_POLL_S)
            watcher.poll()

    async with health.serving(settings.metrics_address, is_ready):
        running = asyncio.gather(*(run(each) for run, each in zip(stages, runtimes, strict=True)))
        await until_first(running, follow_the_gate())
    log.info("stopped")
