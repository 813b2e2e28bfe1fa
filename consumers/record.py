"""The record stage: copies decisions, checkpoints and observations into ClickHouse (promise 7).

Offsets are committed after the insert and the tables ignore repeats, so a crash or a rebalance
needs no care: whatever was not committed is read again.
"""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple, TypeVar

import orjson
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import CommitFailedError, KafkaError
from aiokafka.structs import OffsetAndMetadata

from holdgate.connectors import metrics
from holdgate.connectors.checkpoints import RECORD_STAGE, genuine_checkpoint, token_in
from holdgate.connectors.clickhouse import QueryError, embedded
from holdgate.connectors.clickhouse.writer import Writer, open_writer
from holdgate.connectors.kafka.clients import (
    REQUEST_TIMEOUT_S,
    new_consumer,
    poll,
    reconnecting,
    running,
)
from holdgate.connectors.runtime import Runtime
from holdgate.schemas.decisions import Checkpoint
from holdgate.schemas.errors import UnreachableError
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)

# An insert has a fixed cost of tens of milliseconds, so a busy stage makes fewer of them.
_QUIET_WAIT_S = 0.6
_BUSY_WAIT_S = 2.0
_BUSY_RECORDS = 20
_MAX_BATCH_BYTES = 32 * 1024 * 1024
_FETCH_BYTES = 4 * 1024 * 1024
_POLL_S = 0.1
_MAX_BACK_OFF_S = 5.0
_ASK_HEADS_EVERY_S = 5.0
_DRAIN_S = 2.0

T = TypeVar("T")


class _StoppedError(Exception):
    """The stage was told to stop while it waited for ClickHouse."""


class _Waiting(NamedTuple):
    checkpoint: Checkpoint
    token: str
    offset: int


async def run(runtime: Runtime) -> None:
    held = ExitStack()
    try:
        with suppress(_StoppedError):
            writer = await _open(runtime, held)
            await reconnecting(partial(_consume, runtime, writer), runtime.stopping)
    finally:
        await asyncio.to_thread(held.close)


async def _open(runtime: Runtime, held: ExitStack) -> Writer:
    settings = runtime.settings

    def enter_as_writer() -> None:
        held.enter_context(embedded.being_the_writer(settings))

    if settings.clickhouse_url is None:
        # A second worker stands by, outside the group, until the first has gone.
        await _persist(runtime, enter_as_writer)
    return await _persist(runtime, lambda: held.enter_context(open_writer(settings)))


async def _consume(runtime: Runtime, writer: Writer) -> None:
    settings = runtime.settings
    consumer = new_consumer(
        settings, group=settings.group(RECORD_STAGE), max_partition_fetch_bytes=_FETCH_BYTES
    )
    consumer.subscribe(
        [settings.topic(t) for t in (Topic.DECISIONS, Topic.CHECKPOINTS, Topic.OBSERVATIONS)]
    )
    async with running(consumer):
        runtime.ready.set()
        sink = _Sink(runtime, consumer, writer)
        while not runtime.stopping.is_set():
            await sink.fetch()
            if sink.is_due():
                await sink.store()
                await sink.commit()
            elif not sink.is_behind():
                # aiokafka fetches again only once it is asked, so this makes fetches larger.
                await _pause(runtime, _POLL_S)
        await sink.drain()


class _Sink:
    def __init__(self, runtime: Runtime, consumer: AIOKafkaConsumer, writer: Writer) -> None:
        self._runtime = runtime
        self._consumer = consumer
        self._writer = writer
        self._decisions: list[bytes] = []
        self._observations: list[bytes] = []
        self._checkpoints: defaultdict[TopicPartition, deque[_Waiting]] = defaultdict(deque)
        self._offsets: dict[TopicPartition, OffsetAndMetadata] = {}
        self._heads: dict[int, int] = {}
        self._batch_bytes = 0
        self._fetched_bytes = 0
        self._stored_at = 0.0
        self._heads_asked_at = 0.0

    async def fetch(self) -> None:
        self._fetched_bytes = 0
        batches = await poll(self._consumer, wait_ms=round(_POLL_S * 1000))
        for source, records in batches.items():
            if source.topic == self._runtime.settings.topic(Topic.CHECKPOINTS):
                self._take_checkpoints(source, records)
            else:
                self._take(source, records)

    def is_behind(self) -> bool:
        return self._fetched_bytes > _FETCH_BYTES / 2

    def is_due(self) -> bool:
        is_busy = self._fetched_bytes > 0 and len(self._decisions) > _BUSY_RECORDS
        wait_s = _BUSY_WAIT_S if is_busy else _QUIET_WAIT_S
        waited = time.monotonic() - self._stored_at >= wait_s
        has_work = bool(self._offsets) or any(self._checkpoints.values())
        return has_work and (waited or self._batch_bytes >= _MAX_BATCH_BYTES)

    async def store(self) -> None:
        await _persist(self._runtime, self._insert)
        self._stored_at = time.monotonic()

    async def commit(self) -> None:
        assigned = self._consumer.assignment()
        offsets = {source: at for source, at in self._offsets.items() if source in assigned}
        self._offsets = {}
        if offsets:
            with suppress(CommitFailedError):  # A rebalance: the next owner reads them again.
                await asyncio.wait_for(self._consumer.commit(offsets), REQUEST_TIMEOUT_S)

    async def drain(self) -> None:
        """Store what has been decided so far, so that it can be queried once the stack is down."""
        await asyncio.sleep(_POLL_S)  # A commit returns before its markers let readers see it.
        with suppress(TimeoutError, KafkaError):
            ends = await asyncio.wait_for(
                self._consumer.end_offsets(list(self._consumer.assignment())), _DRAIN_S
            )
            await asyncio.wait_for(self._fetch_until(ends), _DRAIN_S)
        await self.store()
        await asyncio.wait_for(self.commit(), _DRAIN_S)

    async def _fetch_until(self, ends: dict[TopicPartition, int]) -> None:
        for source, end in ends.items():
            while await self._consumer.position(source) < end:
                if self._batch_bytes >= _MAX_BATCH_BYTES:
                    return  # A backlog is for the next start.
                await self.fetch()

    def _take(self, source: TopicPartition, records: list[ConsumerRecord]) -> None:
        topic, partition = source
        is_genuine = self._runtime.keys.stage_secret().is_genuine
        values = [r.value for r in records if is_genuine(topic, partition, r.value, r.headers)]
        if forged := len(records) - len(values):
            _note_forged(source, forged)
        if not values:
            return
        size = sum(map(len, values))
        self._fetched_bytes += size
        self._batch_bytes += size
        note = ""
        if source.topic == self._runtime.settings.topic(Topic.DECISIONS):
            self._decisions += values
            self._heads[source.partition] = orjson.loads(values[-1])["link"]["sequence"]
            # An audit reads this to tell rows that were removed from rows that are yet to come.
            note = str(self._heads[source.partition])
        else:
            self._observations += values
        self._offsets[source] = OffsetAndMetadata(records[-1].offset + 1, note)

    def _take_checkpoints(self, source: TopicPartition, records: list[ConsumerRecord]) -> None:
        for record in records:
            token = token_in(record)
            checkpoint = genuine_checkpoint(token, self._runtime.settings, self._runtime.keys)
            if checkpoint and checkpoint.partition == source.partition:
                self._checkpoints[source].append(_Waiting(checkpoint, token, record.offset))
            else:
                _note_forged(source, 1)

    def _insert(self) -> None:
        self._writer.add_decisions(self._decisions)
        self._decisions = []
        self._writer.add_observations(self._observations)
        self._observations = []
        self._batch_bytes = 0
        self._insert_checkpoints()

    def _insert_checkpoints(self) -> None:
        """A checkpoint waits for its decisions. Stored ahead of them, it would prove them lost."""
        is_ahead = any(
            queue and queue[0].checkpoint.sequence > self._heads.get(source.partition, 0)
            for source, queue in self._checkpoints.items()
        )
        if is_ahead and time.monotonic() - self._heads_asked_at > _ASK_HEADS_EVERY_S:
            self._heads = self._writer.heads()  # Another worker may have stored them.
            self._heads_asked_at = time.monotonic()
        ready = {
            source: [
                w for w in queue if w.checkpoint.sequence <= self._heads.get(source.partition, 0)
            ]
            for source, queue in self._checkpoints.items()
        }
        self._writer.add_checkpoints([(w.checkpoint, w.token) for ws in ready.values() for w in ws])
        for source, stored in ready.items():
            if stored:
                self._offsets[source] = OffsetAndMetadata(stored[-1].offset + 1, "")
                done = {waiting.offset for waiting in stored}
                queue = self._checkpoints[source]
                self._checkpoints[source] = deque(w for w in queue if w.offset not in done)


async def _persist(runtime: Runtime, work: Callable[[], T]) -> T:
    """Run `work` off the event loop, again and again for as long as ClickHouse fails it."""
    back_off_s = _POLL_S
    while True:
        try:
            return await asyncio.to_thread(work)
        except (UnreachableError, QueryError, OSError) as error:
            log.warning("waiting for ClickHouse", extra={"error": str(error)})
        await _pause(runtime, back_off_s)
        if runtime.stopping.is_set():
            raise _StoppedError
        back_off_s = min(2 * back_off_s, _MAX_BACK_OFF_S)


async def _pause(runtime: Runtime, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(runtime.stopping.wait(), seconds)


def _note_forged(source: TopicPartition, count: int) -> None:
    metrics.FORGED.labels(source.topic).inc(count)
    log.warning(
        "dropped records that no stage wrote",
        extra={"topic": source.topic, "partition": source.partition, "count": count},
    )
