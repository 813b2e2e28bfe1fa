"""A producer that outlasts a broker's outage."""

import asyncio
import logging
from typing import Self

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, TopicAuthorizationFailedError
from aiokafka.structs import RecordMetadata

from holdgate.connectors.kafka.clients import REQUEST_TIMEOUT_S, new_producer, start, stop
from holdgate.connectors.kafka.clock import BrokerClock
from holdgate.connectors.kafka.pace import Pace
from holdgate.schemas.envelope import Headers, StageSecret
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)

_PAUSE_S = 0.5
_STUCK_AFTER_S = 10
_APPEND_TIME = 1
_HOPELESS = (MessageSizeTooLargeError, TopicAuthorizationFailedError)


class Publisher:
    """Delivers at least once, for however long that takes. Callers set their own time limit."""

    def __init__(self, settings: Settings) -> None:
        self.clock = BrokerClock()
        self._settings = settings
        self._pace = Pace(longest_beat_s=0.03)
        self._replacing = asyncio.Lock()
        self._waiting = self._delivered = 0
        self._is_closed = False

    async def __aenter__(self) -> Self:
        self._producer = await self._connect()
        self._watching = asyncio.create_task(self._replace_when_stuck())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_closed = True
        self._watching.cancel()
        await stop(self._producer)

    async def send(
        self, topic: Topic, value: bytes, *, partition: int | None = None, headers: Headers = ()
    ) -> RecordMetadata:
        name = self._settings.topic(topic)
        await self._pace.gather()
        while not self._is_closed:
            producer, sent_ms = self._producer, self.clock.now_ms()
            self._waiting += 1
            try:
                queued = await producer.send(name, value, partition=partition, headers=[*headers])
                appended: RecordMetadata = await queued
            except _HOPELESS as error:
                raise SetupError(f"Kafka refuses to write to {name}: {error!r}") from error
            except KafkaError as error:
                # An unknown topic too, as aiokafka says the same when it can reach no broker.
                await self._replace(producer, f"{error!r} on {name}")
            else:
                self._delivered += 1
                self._pace.took((self.clock.now_ms() - sent_ms) / 1000)
                if appended.timestamp_type == _APPEND_TIME:
                    self.clock.observe(sent_ms=sent_ms, appended_ms=appended.timestamp)
                return appended
            finally:
                self._waiting -= 1
        raise UnreachableError(f"the connection was closed before a write to {name} was confirmed")

    async def send_stamped(
        self, topic: Topic, value: bytes, *, partition: int, secret: StageSecret
    ) -> RecordMetadata:
        headers = secret.stamp(self._settings.topic(topic), partition, value)
        return await self.send(topic, value, partition=partition, headers=headers)

    async def _connect(self) -> AIOKafkaProducer:
        try:
            async with asyncio.timeout(2 * REQUEST_TIMEOUT_S):
                return await start(new_producer(self._settings))
        except TimeoutError:
            raise UnreachableError("cannot connect to Kafka: it does not answer") from None

    async def _replace_when_stuck(self) -> None:
        """aiokafka retries in silence and for ever, even at brokers that have been replaced."""
        while True:
            producer, was_waiting, delivered = self._producer, self._waiting, self._delivered
            await asyncio.sleep(_STUCK_AFTER_S)
            if was_waiting and self._waiting and self._delivered == delivered:
                await self._replace(producer, "nothing is being delivered")

    async def _replace(self, failed: AIOKafkaProducer, cause: str) -> None:
        # After a batch has expired, aiokafka's sequence numbers never recover:
        # https://github.com/aio-libs/aiokafka/issues/1017
        if self._producer is not failed:
            return
        async with self._replacing:
            while self._producer is failed and not self._is_closed:
                log.warning("replacing the producer", extra={"cause": cause})
                await asyncio.sleep(_PAUSE_S)
                try:
                    self._producer = await self._connect()
                except UnreachableError as error:
                    cause = str(error)
        await stop(failed)
        if self._is_closed:
            await stop(self._producer)
