"""A producer that outlasts a broker's outage."""

import asyncio
import logging
from typing import Self

from aiokafka import AIOKafkaProducer
from aiokafka.errors import (
    KafkaError,
    MessageSizeTooLargeError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
)
from aiokafka.structs import RecordMetadata

from holdgate.connectors.kafka.clients import new_producer, start, stop
from holdgate.connectors.kafka.clock import BrokerClock
from holdgate.schemas.envelope import Headers, StageSecret
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic

log = logging.getLogger(__name__)

_PAUSE_S = 0.5
_HOPELESS = (MessageSizeTooLargeError, TopicAuthorizationFailedError, UnknownTopicOrPartitionError)


class Publisher:
    """Delivers at least once, for however long that takes. Callers set their own time limit."""

    def __init__(self, settings: Settings) -> None:
        self.clock = BrokerClock()
        self._settings = settings
        self._replacing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        self._producer: AIOKafkaProducer = await start(new_producer(self._settings))
        return self

    async def __aexit__(self, *_: object) -> None:
        await stop(self._producer)

    async def send(
        self, topic: Topic, value: bytes, *, partition: int | None = None, headers: Headers = ()
    ) -> RecordMetadata:
        name = self._settings.topic(topic)
        while True:
            producer, sent_ms = self._producer, self.clock.now_ms()
            try:
                queued = await producer.send(name, value, partition=partition, headers=[*headers])
                appended: RecordMetadata = await queued
            except _HOPELESS as error:
                raise SetupError(f"Kafka refuses to write to {name}: {error!r}") from error
            except KafkaError as error:
                await self._replace(producer, error)
            else:
                self.clock.observe(sent_ms=sent_ms, appended_ms=appended.timestamp)
                return appended

    async def send_stamped(
        self, topic: Topic, value: bytes, *, partition: int, secret: StageSecret
    ) -> RecordMetadata:
        headers = secret.stamp(self._settings.topic(topic), partition, value)
        return await self.send(topic, value, partition=partition, headers=headers)

    async def _replace(self, failed: AIOKafkaProducer, cause: KafkaError) -> None:
        # After a batch has expired, aiokafka's sequence numbers never recover:
        # https://github.com/aio-libs/aiokafka/issues/1017
        async with self._replacing:
            if self._producer is not failed:
                return
            log.warning("replacing the producer", extra={"cause": repr(cause)})
            while self._producer is failed:
                await asyncio.sleep(_PAUSE_S)
                try:
                    self._producer = await start(new_producer(self._settings))
                except UnreachableError as error:
                    log.warning("still no Kafka", extra={"cause": str(error)})
            await stop(failed)
