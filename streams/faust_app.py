"""A Faust app that is at-least-once under concurrency, which a stock one is not.

Everything here overrides private members of the pinned Faust. Tests hold each in place.
"""

import asyncio
import warnings
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRecord
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from holdgate.connectors.kafka.clients import (
    gather_at_the_broker,
    new_consumer,
    new_producer,
    raise_if_stopped,
)
from holdgate.connectors.kafka.pace import Pace
from holdgate.schemas.settings import Settings

_POLL_S = 0.2
"""Also how long a partition that was paused for a full buffer may wait to be read again."""
_RECORDS_PER_FETCH = 1000
_RECORDS_PER_MESSAGE = 50
"""Faust's handling of a message costs a tenth of all that Enrich does with a record."""
_PAUSE_AT_MESSAGES = 200
_RESUME_AT_MESSAGES = 100
_BUFFER_MESSAGES = 4096
"""Each partition adds up to a fetch before it pauses, and a full buffer would block every topic."""

Ack = Callable[[], object]


class App(faust.App):
    def __init__(self, settings: Settings, stage: str) -> None:
        self.settings = settings
        super().__init__(
            settings.group(stage),
            loop=asyncio.get_running_loop(),
            # Stock Faust serves its tables to the whole network.
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            key_serializer="raw",
            value_serializer="raw",
            stream_buffer_maxsize=_BUFFER_MESSAGES,
            broker_commit_interval=1.0,
            TableManager=_TableManager,
        )

    def on_init_dependencies(self) -> Any:
        services = super().on_init_dependencies()
        # Its statistics are served nowhere, and keeping them costs as much as a policy check.
        self.sensors.remove(self.monitor)
        return services

    def on_rebalance_start(self) -> None:
        super().on_rebalance_start()
        # With no sensor to fill this in, Faust would warn twice at each rebalance.
        self._rebalancing_sensor_state = {None: None}

    def FlowControlQueue(self, *args: Any, **options: Any) -> Any:  # noqa: N802
        """A topic's buffer. Faust would pause its partitions only once it is nearly full."""
        queue = super().FlowControlQueue(*args, **options)
        queue.pressure_high_size, queue.pressure_drop_size = _PAUSE_AT_MESSAGES, _RESUME_AT_MESSAGES
        return queue

    def _new_transport(self) -> "_Transport":
        return _Transport(self.conf.broker_consumer, self)

    _new_producer_transport = _new_transport

    def _create_directories(self) -> None:
        """There are no tables to store."""

    async def abort(self) -> None:
        """Stops without waiting for the messages in progress, which will be read again."""
        with warnings.catch_warnings(action="ignore"):  # It objects to a setting changed so late.
            self.conf.stream_wait_empty = False
        await self.stop()

    def follow(
        self, topic: str, start: Callable[[list[ConsumerRecord], Ack], Awaitable[None]]
    ) -> None:
        """Hands `start` a few records at a time. They are read again unless they are acked."""

        async def agent(stream: Any) -> None:
            async for event in stream.noack().events():
                assert isinstance(self.consumer, _Consumer)
                self.consumer.in_progress[event.message.tp].append(event.message)
                await start(event.message.value, event.ack)

        self.agent(self.topic(topic), name=topic)(agent)


class _TableManager(TableManager):
    async def on_start(self) -> None:
        """As Faust's, less the second that it waits for tables to be declared."""
        await self._update_channels()
        await self.recovery.start()


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._pace = Pace(longest_beat_s=0.04)

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        # Faust has no setting for read_committed, and would deliver aborted proposals.
        app = transport.app
        return new_consumer(app.settings, group=app.conf.id, max_poll_records=_RECORDS_PER_FETCH)

    async def _fetch_records(self, consumer: AIOKafkaConsumer, *args: Any, **options: Any) -> Any:
        raise_if_stopped(consumer)  # Faust's own fetch would leave it alive but idle.
        fetched = await super()._fetch_records(consumer, *args, **options)
        self._pace.count(sum(map(len, fetched.values())))
        gather_at_the_broker(consumer, self._pace.beat_s())
        return fetched

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would report each quiet partition as an error."""


class _Consumer(driver.Consumer):
    """Commits only up to the oldest message in progress.

    Faust's own rule can commit past one: https://github.com/faust-streaming/faust/issues/606
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.in_progress: defaultdict[TP, deque[Message]] = defaultdict(deque)

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def _new_offset(self, tp: TP) -> int | None:
        self._acked[tp].clear()
        self._acked_index[tp].clear()
        offset = None
        in_progress = self.in_progress[tp]
        while in_progress and in_progress[0].acked:
            offset = in_progress.popleft().offset + 1
        return offset

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """A message is the last of a run of records, and has them all as its value."""
        fetched = await super()._getmany(active_partitions, timeout)
        return {
            tp: [replace(run[-1], value=run) for run in _runs(records)]
            for tp, records in fetched.items()
        }

    async def _drain_messages(self, fetcher: Any) -> None:
        # Faust's own loop starts three tasks for each message, and tracks the gaps that
        # transaction markers leave, which the rule above has no need of.
        while not (self.should_stop or fetcher.should_stop):
            async for _, message in self.getmany(timeout=_POLL_S):
                await self.callback(message)
            await asyncio.sleep(0)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        self.in_progress.clear()
        return await super().seek_to_committed()


def _runs(records: list[ConsumerRecord]) -> list[list[ConsumerRecord]]:
    starts = range(0, len(records), _RECORDS_PER_MESSAGE)
    return [records[start : start + _RECORDS_PER_MESSAGE] for start in starts]


class _Producer(driver.Producer):
    def _new_producer(self, transactional_id: str | None = None) -> Any:
        # Faust starts one whether or not it is used, so it needs the credentials.
        assert isinstance(self.app, App)
        return new_producer(self.app.settings, enable_idempotence=False)


class _Transport(driver.Transport):
    Consumer = _Consumer
    Producer = _Producer
