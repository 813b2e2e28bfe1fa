"""Follows the group's assignment, and feeds each partition's records to its owner."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import IllegalOperation, KafkaError

from holdgate.connectors.kafka.clients import (
    gather_at_the_broker,
    new_consumer,
    poll,
    reconnecting,
    running,
)
from holdgate.connectors.kafka.clock import BrokerClock
from holdgate.connectors.kafka.pace import Pace
from holdgate.connectors.runtime import Runtime
from holdgate.consumers.enforce.owner import Owner
from holdgate.schemas.errors import UnreachableError
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)

_TICK_MS = 100
_MAX_BATCH = 2000
# Long enough for a worker that was fenced to hear that the partition is no longer its own.
_RETAKE_AFTER_S = 2.0
_REPORT_OFFSETS_EVERY_S = 2.0

# The last two are how aiokafka says that a producer was fenced between two calls.
_TRANSIENT = (KafkaError, TimeoutError, UnreachableError, IllegalOperation, AssertionError)


async def run(runtime: Runtime) -> None:
    await reconnecting(partial(_consume, runtime), runtime.stopping)


async def _consume(runtime: Runtime) -> None:
    settings = runtime.settings
    async with running(new_consumer(settings, group=settings.group("enforce"))) as consumer:
        loop = _Loop(runtime, consumer)
        consumer.subscribe([settings.topic(Topic.ENRICHED)], listener=loop)
        try:
            while not runtime.stopping.is_set():
                await loop.turn()
        finally:
            await loop.close()


class _Loop(ConsumerRebalanceListener):  # type: ignore[misc]
    """The group only says who should own a partition. Fencing says who does."""

    def __init__(self, runtime: Runtime, consumer: AIOKafkaConsumer) -> None:
        self._runtime = runtime
        self._consumer = consumer
        self._clock = BrokerClock()
        self._assigned: set[TopicPartition] | None = None
        """None while the group rebalances."""
        self._takeovers: dict[TopicPartition, asyncio.Task[Owner | None]] = {}
        self._owners: dict[TopicPartition, Owner] = {}
        self._in_position: set[TopicPartition] = set()
        self._closing: set[asyncio.Task[None]] = set()
        self._pace = Pace(longest_beat_s=0.08)
        self._reported_at = time.monotonic()
        self._reporting: asyncio.Task[None] | None = None

    # The listener only takes notes: aiokafka swallows its errors, and blocks reads while it runs.
    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._assigned = None
        self._in_position.clear()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._assigned = set(assigned)
        self._in_position.clear()
        self._consumer.pause(*self._assigned)

    async def turn(self) -> None:
        self._follow_assignment()
        wait_ms = 10 if self._takeovers else _TICK_MS
        batches = await poll(self._consumer, wait_ms=wait_ms, max_records=_MAX_BATCH)
        began = time.monotonic()
        await asyncio.gather(
            *(self._advance(tp, batches.get(tp, [])) for tp in tuple(self._in_position))
        )
        self._report_offsets()
        if batches:
            self._pace.took(time.monotonic() - began)
        self._pace.count(sum(map(len, batches.values())))
        gather_at_the_broker(self._consumer, self._pace.beat_s())

    def _follow_assignment(self) -> None:
        if (assigned := self._assigned) is None:
            return
        for tp in self._owners.keys() - assigned:
            self._close_later(self._owners.pop(tp))
        for tp, takeover in tuple(self._takeovers.items()):
            if tp not in assigned:
                self._drop(self._takeovers.pop(tp))
            elif takeover.done() and (owner := self._takeovers.pop(tp).result()):
                self._owners[tp] = owner
        for tp in assigned - self._owners.keys() - self._takeovers.keys():
            self._takeovers[tp] = asyncio.create_task(self._take_over(tp))
        for tp in (self._owners.keys() & assigned) - self._in_position:
            # The ledger knows the offset, whatever the group's own may have been reset to.
            self._consumer.seek(tp, self._owners[tp].input_offset)
            self._consumer.resume(tp)
            self._in_position.add(tp)
        if not self._takeovers:
            self._runtime.ready.set()

    async def _take_over(self, tp: TopicPartition) -> Owner | None:
        try:
            return await Owner.take_over(self._runtime, tp.partition, self._clock)
        except _TRANSIENT as error:
            log.warning("takeover failed", extra={"partition": tp.partition, "cause": repr(error)})
            await asyncio.sleep(_RETAKE_AFTER_S / 4)
            return None

    async def _advance(self, tp: TopicPartition, records: list[ConsumerRecord]) -> None:
        try:
            await self._owners[tp].advance(records)
        except _TRANSIENT as error:
            # Whether that transaction committed is unknown. Recovery reads what the log says.
            log.warning("commit failed", extra={"partition": tp.partition, "cause": repr(error)})
            if tp in self._in_position:
                self._in_position.remove(tp)
                self._consumer.pause(tp)
            self._close_later(self._owners.pop(tp))
            self._takeovers[tp] = asyncio.create_task(asyncio.sleep(_RETAKE_AFTER_S))

    def _drop(self, takeover: asyncio.Task[Owner | None]) -> None:
        if not takeover.cancel() and (owner := takeover.result()):
            self._close_later(owner)

    def _close_later(self, owner: Owner) -> None:
        """Closing can wait on a dead broker, which must not hold up the other partitions."""
        task = asyncio.create_task(owner.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    def _report_offsets(self) -> None:
        """For lag monitors only."""

        async def commit(offsets: dict[TopicPartition, int]) -> None:
            with suppress(KafkaError):
                await self._consumer.commit(offsets)

        is_due = time.monotonic() > self._reported_at + _REPORT_OFFSETS_EVERY_S
        if is_due and self._in_position and (not self._reporting or self._reporting.done()):
            self._reported_at = time.monotonic()
            offsets = {tp: self._owners[tp].input_offset for tp in self._in_position}
            self._reporting = asyncio.create_task(commit(offsets))

    async def close(self) -> None:
        self._runtime.ready.clear()
        if self._reporting:
            self._reporting.cancel()
        for takeover in self._takeovers.values():
            self._drop(takeover)
        await asyncio.gather(
            *(owner.hand_over() for owner in self._owners.values()),
            *self._takeovers.values(),
            *self._closing,
            return_exceptions=True,
        )
