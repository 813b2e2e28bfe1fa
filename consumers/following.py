"""The loop under the stages that only watch: idle until the gate wants them, then one reader."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError

from holdgate.connectors.kafka.clients import reconnecting
from holdgate.connectors.kafka.feed import Feed, Reader
from holdgate.connectors.kafka.sole_reader import take_turns
from holdgate.connectors.runtime import Runtime, until_first
from holdgate.connectors.wall_clock import now_ms
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.gate import GateConfig
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)

_GATE_POLL_S = 0.5
_REPAIR_PAUSE_S = 60.0

Entry = TypeVar("Entry", bound=Hashable)
Event = TypeVar("Event")


async def finishing(step: Coroutine[Any, Any, None], *, grace_s: float) -> None:
    """Runs `step`, and gives it a moment to finish if a stop or a rebalance cancels the caller."""
    task = asyncio.create_task(step)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(TimeoutError, KafkaError, UnreachableError):
            await asyncio.wait_for(task, grace_s)
        raise


async def serve_each(
    runtime: Runtime,
    entries: Callable[[GateConfig], Iterable[Entry]],
    serve: Callable[[Entry], Coroutine[Any, Any, None]],
) -> None:
    """Runs one task for each entry that the gate lists, as the gate changes, until told to stop."""
    tasks: dict[Entry, asyncio.Task[None]] = {}

    async def keep_serving(entry: Entry) -> None:
        # Other entries, and on a local stack the console, share this process and must live on.
        while True:
            try:
                await serve(entry)
            except SetupError as error:
                log.error("cannot start", extra={"cause": str(error)})
            except Exception:
                log.exception("stopped unexpectedly")
            await asyncio.sleep(_REPAIR_PAUSE_S)

    async def keep_only(wanted: set[Entry]) -> None:
        ending = [tasks.pop(entry) for entry in tasks.keys() - wanted]
        for task in ending:
            task.cancel()
        await asyncio.gather(*ending, return_exceptions=True)
        for entry in wanted - tasks.keys():
            tasks[entry] = asyncio.create_task(keep_serving(entry))

    runtime.ready.set()
    try:
        while not runtime.stopping.is_set():
            await keep_only(set(entries(runtime.gate().config)))
            await until_first(runtime.stopping.wait(), asyncio.sleep(_GATE_POLL_S))
    finally:
        await keep_only(set())


async def follow(
    runtime: Runtime,
    topic: Topic,
    group: str,
    read: Reader[Event],
    work: Callable[[Feed[Event]], Awaitable[None]],
) -> None:
    """Runs `work` whenever this worker is the group's reader, afresh from the last commit."""
    wanted_since_ms = now_ms()

    async def resume(consumer: AIOKafkaConsumer) -> None:
        feed = Feed(consumer, read, runtime.keys.stage_secret)
        await feed.resume(wanted_since_ms)
        await work(feed)

    await reconnecting(lambda: take_turns(runtime.settings, topic, group, resume))
