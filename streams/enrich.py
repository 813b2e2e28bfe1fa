"""The Enrich stage: proposals and updates in, enriched events out."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from aiokafka import ConsumerRecord

from holdgate.connectors import metrics
from holdgate.connectors.http import Transport, open_transport
from holdgate.connectors.jev import Jev
from holdgate.connectors.kafka.publisher import Publisher
from holdgate.connectors.runtime import Runtime, until_first
from holdgate.schemas.errors import UnreachableError
from holdgate.schemas.topics import Topic
from holdgate.streams.enricher import Enricher, FreeSlot, Result
from holdgate.streams.faust_app import Ack, App
from holdgate.streams.intake import Record

log = logging.getLogger(__name__)

_SLOTS = 2048
"""Records of one topic that may be waiting for facts or for Kafka."""

Enrich = Callable[[Enricher, Record, FreeSlot], Awaitable[Result | None]]


async def run(runtime: Runtime) -> None:
    settings = runtime.settings
    async with (
        Publisher(settings) as publisher,
        Jev.from_settings(settings) as jev,
        open_transport() as transport,
    ):
        app = App(settings, "enrich")
        stage = _Stage(runtime, app, publisher, jev, transport)
        stage.follow(Topic.PROPOSED, Enricher.proposal)
        stage.follow(Topic.UPDATES, Enricher.update)
        try:
            await until_first(app.start(), runtime.stopping.wait())
            runtime.ready.set()
            failure = asyncio.shield(stage.failure)
            await until_first(app.wait_until_stopped(), failure, runtime.stopping.wait())
        finally:
            # A record that could not be delivered is never acked, so Faust must not wait for it.
            await (app.abort() if stage.failure.done() else app.stop())
        if app.crash_reason:
            raise UnreachableError(f"Faust stopped: {app.crash_reason!r}")


class _Stage:
    def __init__(
        self,
        runtime: Runtime,
        app: App,
        publisher: Publisher,
        jev: Jev,
        transport: Transport,
    ) -> None:
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._runtime = runtime
        self._app = app
        self._publisher = publisher
        self._new_enricher = partial(
            Enricher, runtime=runtime, transport=transport, jev=jev, now_ms=publisher.clock.now_ms
        )
        self._enricher = self._new_enricher(runtime.gate())
        if self._enricher.problems:
            raise self._enricher.problems[0]
        self._acking: set[asyncio.Task[None]] = set()

    def follow(self, topic: Topic, enrich: Enrich) -> None:
        slots = asyncio.Semaphore(_SLOTS)

        async def start(records: list[ConsumerRecord], ack: Ack) -> None:
            tasks = []
            for record in records:
                await slots.acquire()
                tasks.append(asyncio.create_task(self._process(record, enrich, _Slot(slots))))
            acking = asyncio.create_task(self._ack_when_done(tasks, ack))
            self._acking.add(acking)
            acking.add_done_callback(self._acking.discard)

        self._app.follow(self._runtime.settings.topic(topic), start)

    async def _ack_when_done(self, tasks: list[asyncio.Task[None]], ack: Ack) -> None:
        try:
            for task in tasks:
                await task
            ack()
        except Exception as error:
            if not self.failure.done():
                self.failure.set_exception(error)

    async def _process(self, read: ConsumerRecord, enrich: Enrich, slot: "_Slot") -> None:
        record = Record(
            read.topic, read.partition, read.offset, read.timestamp, read.value or b"", read.headers
        )
        try:
            if result := await enrich(self._current_enricher(), record, slot.free):
                await self._deliver(result, record)
        finally:
            slot.free()

    async def _deliver(self, result: Result, record: Record) -> None:
        secret = self._runtime.keys.stage_secret()
        for partition in result.partitions:
            await self._publisher.send_stamped(
                Topic.ENRICHED, result.value, partition=partition, secret=secret
            )
        metrics.ENRICH_SECONDS.observe((self._publisher.clock.now_ms() - record.appended_ms) / 1000)

    def _current_enricher(self) -> Enricher:
        if (gate := self._runtime.gate()) is not self._enricher.gate:
            # Enforce has moved on to this gate, so only what needs a broken source may wait.
            self._enricher = self._new_enricher(gate)
            for problem in self._enricher.problems:
                log.error("a source of the new gate is unusable", extra={"cause": str(problem)})
        return self._enricher


class _Slot:
    def __init__(self, slots: asyncio.Semaphore) -> None:
        self._slots: asyncio.Semaphore | None = slots

    def free(self) -> None:
        if self._slots:
            self._slots.release()
            self._slots = None
